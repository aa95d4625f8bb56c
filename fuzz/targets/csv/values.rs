//! Does every typed value say what its text says?
//!
//! The text is read again here by plain string operations that share nothing with the loader. They
//! are lenient about spelling: the question is whether a value changed, not whether it was typed.

use skipstone_loader::{DateOrder, DecimalMark, LoadOptions};
use skipstone_storage::ColumnType;

use crate::table::{Table, Value};

const DATE_SEPARATORS: [char; 3] = ['/', '.', '-'];

pub fn check(typed: &Table, text: &Table, options: &LoadOptions) {
    assert_eq!(typed.columns.len(), text.columns.len());
    assert_eq!(typed.rejects, text.rejects);
    for (index, column) in typed.columns.iter().enumerate() {
        let (values, texts) = (&typed.values[index], &text.values[index]);
        assert_eq!((&column.name, values.len()), (&text.columns[index].name, texts.len()));
        if column.column_type == ColumnType::Text {
            assert_eq!(values, texts);
            continue;
        }
        let inferred = options.types.iter().all(|(name, _)| *name != column.name);
        let cells: Vec<_> = texts.iter().map(|text| present(text, options)).collect();
        let reading = Reading {
            inferred,
            zoned: matches!(column.column_type, ColumnType::Timestamp { zone: Some(_), .. }),
            orders: DATE_SEPARATORS
                .map(|separator| options.date_order.or_else(|| only_order(&cells, separator))),
            mark: options.decimal_mark,
        };
        // One decimal mark must explain the whole column. Given types may mix two, where each
        // cell has one reading.
        let agrees = |(value, cell): (&Value, &Option<&str>), mark| {
            cell.map_or(*value == Value::Null, |cell| reading.agrees(cell, value, mark))
        };
        let pairs = || values.iter().zip(&cells);
        let marks = reading.mark.map_or(vec![DecimalMark::Point, DecimalMark::Comma], |m| vec![m]);
        let is_same = match inferred {
            true => marks.iter().any(|&mark| pairs().all(|pair| agrees(pair, mark))),
            false => pairs().all(|pair| marks.iter().any(|&mark| agrees(pair, mark))),
        };
        assert!(is_same, "{cells:?} became {values:?} in a column of {}", column.column_type);
    }
}

/// The trimmed text, unless it means NULL outside a text column.
fn present<'a>(text: &'a Value, options: &LoadOptions) -> Option<&'a str> {
    let Value::Text(text) = text else { return None };
    let text = text.trim_ascii();
    let is_null = ["", "NA", "NULL", "null", "N/A", "n/a", "#N/A", "\\N"].contains(&text)
        || options.null_texts.iter().any(|null| null == text);
    (!is_null).then_some(text)
}

/// The index in [`DATE_SEPARATORS`] of the first one in `text`.
fn find_date_format(text: &str) -> Option<usize> {
    text.chars().find_map(|c| DATE_SEPARATORS.iter().position(|&separator| separator == c))
}

/// The order of day and month, if just one of the two makes a date of every cell with `separator`.
fn only_order(cells: &[Option<&str>], separator: char) -> Option<DateOrder> {
    let has_separator =
        |cell: &&&str| find_date_format(cell).is_some_and(|index| DATE_SEPARATORS[index] == separator);
    let fits = |order: &DateOrder| {
        cells.iter().flatten().filter(has_separator).all(|c| moment(c, Some(*order)).is_some())
    };
    let mut orders = [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().filter(fits);
    orders.next().filter(|_| orders.next().is_none())
}

struct Reading {
    inferred: bool,
    zoned: bool,
    orders: [Option<DateOrder>; 3],
    mark: Option<DecimalMark>,
}

impl Reading {
    fn agrees(&self, text: &str, value: &Value, mark: DecimalMark) -> bool {
        let order = find_date_format(text).and_then(|index| self.orders[index]);
        match *value {
            Value::Null | Value::Text(_) => false,
            Value::Boolean(value) => text.eq_ignore_ascii_case(&value.to_string()),
            Value::Exact(digits, scale) => (self.number(text, mark))
                .is_some_and(|text| normal(&text) == normal(&format!("{digits}e-{scale}"))),
            Value::FloatBits(bits) => {
                self.number(text, mark).is_some_and(|text| self.is_float(&text, f64::from_bits(bits)))
            }
            Value::Nanos(nanos) => moment(text, order).is_some_and(|(written, zoned)| {
                written == nanos && (zoned == self.zoned || (self.zoned && !self.inferred))
            }),
        }
    }

    /// The text as a plain number with a point for `mark`, unless it is a code such as `007`.
    fn number(&self, text: &str, mark: DecimalMark) -> Option<String> {
        let (mark, group_separator) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
        let is_format = |c: char| c == group_separator || c.is_whitespace() || "$€£¥₹'’)".contains(c);
        let plain = text.replace(is_format, "").replace(['(', '\u{2212}'], "-").replace(mark, ".");
        let plain = plain.strip_suffix('-').map_or(plain.clone(), |digits| format!("-{digits}"));
        let is_code =
            matches!(plain.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..]);
        (!(is_code && self.inferred)).then_some(plain)
    }

    /// A given float is the nearest. An inferred one also prints as the digits that were written.
    fn is_float(&self, text: &str, value: f64) -> bool {
        let is_nearest =
            text.parse().is_ok_and(|nearest: f64| nearest.to_bits() == value.to_bits());
        let Some(written) = normal(text) else { return is_nearest };
        let places = written.digits.len().saturating_sub(1);
        let printed = [format!("{value:e}"), format!("{value:.places$e}")];
        let prints_back = printed.iter().any(|text| normal(text).as_ref() == Some(&written));
        is_nearest && value.is_finite() && (prints_back || !self.inferred)
    }
}

/// A number without leading or trailing zeros, so that equal numbers compare equal.
#[derive(Default, PartialEq)]
struct Normal {
    negative: bool,
    digits: String,
    power: i64,
}

fn normal(text: &str) -> Option<Normal> {
    let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all = format!("{whole}{fraction}");
    if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let zeros = all.len() - all.trim_end_matches('0').len();
    let power = power.parse::<i64>().ok()? + zeros as i64 - fraction.len() as i64;
    Some(match all.trim_matches('0') {
        "" => Normal::default(),
        digits => Normal { negative: text.starts_with('-'), digits: digits.into(), power },
    })
}

/// Nanoseconds from the start of 1970, and whether the text has an offset.
fn moment(text: &str, order: Option<DateOrder>) -> Option<(i128, bool)> {
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "0"));
    let unsigned = date.strip_prefix(['+', '-']).unwrap_or(date);
    let parts: Vec<_> = unsigned.split(['-', '/', '.']).collect();
    let (year, month, day) = match (&parts[..], order) {
        (&[year, month, day], _) if year.len() >= 4 => (year, month, day),
        (&[day, month, year], Some(DateOrder::DayFirst)) => (year, month, day),
        (&[month, day, year], Some(DateOrder::MonthFirst)) => (year, month, day),
        _ => return None,
    };
    let year = i128::from(year.parse::<i64>().ok()?) * if date.starts_with('-') { -1 } else { 1 };
    let days = day_number(year, month.parse().ok()?, day.parse().ok()?)? - day_number(1970, 1, 1)?;
    let midnight = days * 86_400_000_000_000;

    let (clock, zone) = time.split_at(time.find(['Z', 'U', '+', '-']).unwrap_or(time.len()));
    let offset = match zone {
        "" | "Z" | "UTC" => 0,
        _ => {
            let digits = format!("{:0<4}", zone[1..].replace(':', ""));
            let span = clock_nanos(&format!("{}:{}", digits.get(..2)?, digits.get(2..)?))?;
            if zone.starts_with('-') { -span } else { span }
        }
    };
    Some((midnight + clock_nanos(&clock.to_ascii_lowercase())? - offset, !zone.is_empty()))
}

/// Counts days in the Gregorian calendar, for a year of any size.
fn day_number(year: i128, month: usize, day: i128) -> Option<i128> {
    let leap_years =
        |until: i128| until.div_euclid(4) - until.div_euclid(100) + until.div_euclid(400);
    let february = 28 + leap_years(year) - leap_years(year - 1);
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let (length, earlier) = lengths.get(..month)?.split_last()?;
    let days_before = 365 * year + leap_years(year - 1) + earlier.iter().sum::<i128>();
    (1..=*length).contains(&day).then_some(days_before + day)
}

fn clock_nanos(clock: &str) -> Option<i128> {
    let clock = clock.trim_ascii();
    let digits = clock.trim_end_matches(['a', 'p', 'm']);
    let half = &clock[digits.len()..];
    let (whole, fraction) =
        digits.trim_ascii().split_once('.').unwrap_or((digits.trim_ascii(), ""));
    let mut parts = whole.split(':').map(str::parse::<i128>);
    let mut part = |limit| parts.next().unwrap_or(Ok(0)).ok().filter(|&part| part < limit);
    let hour = match (part(24)?, half) {
        (12, "am") => 0,
        (hour @ 1..=11, "pm") => hour + 12,
        (hour, "") | (hour @ 1..=12, "am" | "pm") => hour,
        _ => return None,
    };
    let seconds = (hour * 60 + part(60)?) * 60 + part(60)?;
    let nanos: i128 = format!("{:0<9}", fraction.trim_end_matches('0')).parse().ok()?;
    (fraction.trim_end_matches('0').len() <= 9).then_some(seconds * 1_000_000_000 + nanos)
}
