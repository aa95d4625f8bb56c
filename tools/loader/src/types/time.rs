//! Is this text a date or a timestamp, and which?
//!
//! Years have four digits and come first or last. Months are numbers or English names. Zones are
//! offsets: their names are not understood.

use jiff::civil::Date;
use skipstone_storage::TimeUnit;

use super::number::{leading_digits, small_value};
use crate::DateOrder;

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Each makes a date format of its own: `05/28/2024` shows nothing about `03.05.2024`.
pub const DATE_SEPARATORS: [u8; 3] = *b"/.-";

/// The order of day and month for each of [`DATE_SEPARATORS`], where it is known.
pub type DateOrders = [Option<DateOrder>; 3];

/// A date, as days since 1970.
#[derive(Clone, Copy)]
pub enum Day {
    Certain(i32),
    /// At least one reading is a real date.
    YearLast {
        day_first: Option<i32>,
        month_first: Option<i32>,
        /// The index of its separator in [`DATE_SEPARATORS`].
        format: usize,
    },
}

pub struct Moment {
    pub day: Day,
    pub time: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Time {
    /// From the date's midnight, in UTC if `zoned`.
    pub seconds: i64,
    pub nanos: i64,
    pub zoned: bool,
}

#[inline]
pub fn days_since_epoch(year: i64, month: i64, day: i64) -> Option<i32> {
    let date =
        Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let seconds = date.duration_since(Date::constant(1970, 1, 1)).as_secs();
    (seconds / SECONDS_PER_DAY).try_into().ok()
}

pub fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Milli => 1_000,
        TimeUnit::Micro => 1_000_000,
        TimeUnit::Nano => NANOS_PER_SECOND,
    }
}

impl Day {
    pub fn read(self, order: Option<DateOrder>) -> Option<i32> {
        match (self, order) {
            (Self::Certain(days), _) => Some(days),
            (Self::YearLast { day_first, .. }, Some(DateOrder::DayFirst)) => day_first,
            (Self::YearLast { month_first, .. }, Some(DateOrder::MonthFirst)) => month_first,
            (Self::YearLast { .. }, None) => None,
        }
    }

    /// The order that applies to this date's format.
    pub fn select_order(self, orders: DateOrders) -> Option<DateOrder> {
        match self {
            Self::Certain(_) => None,
            Self::YearLast { format, .. } => orders[format],
        }
    }

    /// The date in digits at the start of `text`, and what follows it.
    fn numbered(text: &[u8]) -> Option<(Self, &[u8])> {
        let (first, rest) = leading_digits(text);
        let (separator, rest) = rest.split_first()?;
        let format = DATE_SEPARATORS.iter().position(|known| known == separator)?;
        let (second, rest) = leading_digits(rest);
        let (third, rest) = leading_digits(rest.strip_prefix(&[*separator])?);
        let days = |year, month, day| {
            days_since_epoch(small_value(year), small_value(month), small_value(day))
        };
        let day = match (first.len(), second.len(), third.len(), separator) {
            // `2024.1.2` and `1234-5-6` are more often versions and part numbers than dates.
            (4, 2, 2, b'-') | (4, 1..=2, 1..=2, b'/') => Day::Certain(days(first, second, third)?),
            (1..=2, 1..=2, 4, _) if matches!(third, [b'1' | b'2' | b'9', ..]) => {
                let (day_first, month_first) =
                    (days(third, second, first), days(third, first, second));
                day_first.or(month_first)?;
                Day::YearLast { day_first, month_first, format }
            }
            _ => return None,
        };
        Some((day, rest))
    }

    /// The same for `27 Apr 2024`, `27-APR-2024` and `April 27, 2024`.
    fn named(text: &[u8]) -> Option<(Self, &[u8])> {
        let (day, month, rest) = match leading_digits(text) {
            ([], _) => {
                let (month, rest) = month_name(text)?;
                let (day, rest) = leading_digits(rest.strip_prefix(b" ")?);
                (day, month, rest.strip_prefix(b", ").or(rest.strip_prefix(b" "))?)
            }
            (day, [separator @ (b' ' | b'-'), rest @ ..]) => {
                let (month, rest) = month_name(rest)?;
                (day, month, rest.strip_prefix(&[*separator])?)
            }
            _ => return None,
        };
        let (year, rest) = leading_digits(rest);
        let is_date = matches!((day, year), ([_] | [_, _], [b'1' | b'2' | b'9', _, _, _]));
        let days =
            is_date.then(|| days_since_epoch(small_value(year), month, small_value(day)))??;
        Some((Self::Certain(days), rest))
    }
}

/// The number of the month named, in full or by three letters, at the start of `text`.
fn month_name(text: &[u8]) -> Option<(i64, &[u8])> {
    const MONTHS: &str =
        "january february march april may june july august september october november december";
    let (word, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_alphabetic())?);
    let is_named =
        |name: &[u8]| word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3]);
    let (month, _) = (1..).zip(MONTHS.split(' ')).find(|(_, name)| is_named(name.as_bytes()))?;
    Some((month, rest))
}

impl Moment {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (day, rest) = Day::numbered(text).or_else(|| Day::named(text))?;
        let time = match rest {
            [] => None,
            [b'T' | b' ', time @ ..] => Some(Time::parse(time)?),
            _ => return None,
        };
        Some(Self { day, time })
    }

    /// Reads a year with a sign, as in `+10000-01-01`, which only a given type accepts. The calendar
    /// repeats every 400 years, so this returns a like moment in our time, and the days to add to it.
    pub fn parse_far(text: &[u8]) -> Option<(Self, i64)> {
        const CYCLE_DAYS: i64 = 146_097;
        let (sign, unsigned) = text.split_first().filter(|(sign, _)| b"+-".contains(sign))?;
        let (digits, rest) = leading_digits(unsigned);
        let year = matches!(digits.len(), 4..=12).then(|| small_value(digits))?;
        let since_2000 = if *sign == b'-' { -year } else { year } - 2000;
        let near_year = (2000 + since_2000.rem_euclid(400)).to_string();
        let near = Self::parse(&[near_year.as_bytes(), rest].concat())?;
        Some((near, since_2000.div_euclid(400) * CYCLE_DAYS))
    }
}

impl Time {
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (hour, rest) = leading_digits(text);
        let mut hour = matches!(hour.len(), 1..=2).then(|| small_value(hour))?;
        let (minute, mut rest) = two_digits(rest.strip_prefix(b":")?, 59)?;
        let (mut second, mut nanos) = (0, 0);
        if let [b':', more @ ..] = rest {
            (second, rest) = two_digits(more, 59)?;
            if let [b'.', more @ ..] = rest {
                let digits;
                (digits, rest) = leading_digits(more);
                let missing = 9usize.checked_sub(digits.len()).filter(|&missing| missing < 9)?;
                nanos = small_value(digits) * 10i64.pow(missing as u32);
            }
        }
        if let [half @ (b'A' | b'P' | b'a' | b'p'), b'M' | b'm', more @ ..] =
            rest.trim_ascii_start()
        {
            let afternoon = half.eq_ignore_ascii_case(&b'p');
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * i64::from(afternoon))?;
            rest = more;
        }
        let offset = match rest.trim_ascii_start() {
            [] => None,
            b"Z" | b"UTC" => Some(0),
            [b'+', offset @ ..] => Some(offset_seconds(offset)?),
            [b'-', offset @ ..] => Some(-offset_seconds(offset)?),
            _ => return None,
        };
        let seconds = hour * 3600 + minute * 60 + second - offset.unwrap_or(0);
        (hour < 24).then_some(Self { seconds, nanos, zoned: offset.is_some() })
    }

    /// This time on the given day, if `unit` is fine enough and reaches that far.
    #[inline]
    pub fn ticks(self, days: impl Into<i128>, unit: TimeUnit) -> Option<i64> {
        let rate = ticks_per_second(unit);
        let fraction = self.nanos * rate;
        let seconds = days.into() * i128::from(SECONDS_PER_DAY) + i128::from(self.seconds);
        let ticks = seconds * i128::from(rate) + i128::from(fraction / NANOS_PER_SECOND);
        ticks.try_into().ok().filter(|_| fraction % NANOS_PER_SECOND == 0)
    }
}

fn offset_seconds(text: &[u8]) -> Option<i64> {
    let (hours, rest) = two_digits(text, 23)?;
    let (minutes, rest) = match rest {
        [] => (0, rest),
        _ => two_digits(rest.strip_prefix(b":").unwrap_or(rest), 59)?,
    };
    rest.is_empty().then_some(hours * 3600 + minutes * 60)
}

#[inline]
fn two_digits(text: &[u8], max: i64) -> Option<(i64, &[u8])> {
    let (digits, rest) = text.split_first_chunk::<2>()?;
    let value = digits.iter().all(u8::is_ascii_digit).then(|| small_value(digits))?;
    (value <= max).then_some((value, rest))
}
