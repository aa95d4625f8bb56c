//! Casts from text, with DuckDB's grammar.
//!
//! A form that DuckDB accepts and this module does not is an error under `TRY_CAST` too, since a
//! NULL would be a different answer.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray, Float32Array,
    Float64Array, Int64Array, IntervalMonthDayNanoArray, StringViewArray,
};
use datafusion::arrow::compute::kernels::cast_utils::{
    IntervalParseConfig, IntervalUnit, parse_interval_month_day_nano_config,
};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::exec_err;
use datafusion::error::Result;
use jiff::civil::Date;
use regex::{Captures, Regex};
use skipstone::{ColumnType, TimeZone};
use uuid::Uuid;

use super::cast::OnFailure;
use super::temporal::{self, DAY_NANOS, SECOND_NANOS};

/// Why a text has no value of the target type.
enum ParseError {
    Invalid,
    /// DuckDB may accept it.
    Unsupported,
}

use ParseError::{Invalid, Unsupported};

struct TextParser<'a> {
    texts: &'a StringViewArray,
    target_type: &'a DataType,
    on_failure: OnFailure,
}

impl TextParser<'_> {
    fn parse_all<T, Output: FromIterator<Option<T>>>(
        &self,
        parse: impl Fn(&str) -> Result<T, ParseError>,
    ) -> Result<Output> {
        let parse_one = |text: Option<&str>| match text.map(&parse).transpose() {
            Ok(value) => Ok(value),
            Err(Invalid) if self.on_failure == OnFailure::Null => Ok(None),
            Err(_) => {
                let text: String = text.unwrap_or_default().chars().take(100).collect();
                exec_err!("cannot cast {text:?} to {}", ColumnType::name_of(self.target_type))
            }
        };
        self.texts.iter().map(parse_one).collect()
    }
}

pub(super) fn parse_text(
    texts: &StringViewArray,
    target_type: &DataType,
    on_failure: OnFailure,
) -> Result<ArrayRef> {
    let parser = TextParser { texts, target_type, on_failure };
    let parsed: ArrayRef = match target_type {
        DataType::Boolean => Arc::new(parser.parse_all::<_, BooleanArray>(parse_boolean)?),
        DataType::Float32 => Arc::new(parser.parse_all::<f32, Float32Array>(parse_float)?),
        DataType::Float64 => Arc::new(parser.parse_all::<f64, Float64Array>(parse_float)?),
        integer if integer.is_integer() => {
            let parse = |text: &str| parse_integer(text, integer.is_signed_integer());
            let wide: Decimal128Array = parser.parse_all(parse)?;
            Arc::new(wide.with_data_type(DataType::Decimal128(38, 0)))
        }
        &DataType::Decimal128(precision, scale) => {
            let parse = |text: &str| parse_decimal(text, precision, scale);
            let decimals: Decimal128Array = parser.parse_all(parse)?;
            Arc::new(decimals.with_data_type(target_type.clone()))
        }
        DataType::Date32 => {
            let parse = |text: &str| Ok(parse_timestamp(text)?.day);
            let days: Int64Array = parser.parse_all(parse)?;
            cast(&days, &DataType::Int32)?
        }
        DataType::Timestamp(unit, zone) => {
            let zone = zone.as_deref().map(temporal::get_time_zone).transpose()?;
            let ticks = parser.parse_all(|text| {
                let ParsedTimestamp { day, nanos, own_zone } = parse_timestamp(text)?;
                // Digits past a microsecond are dropped, and the rest are rounded.
                let nanos = if *unit == TimeUnit::Nanosecond { nanos } else { nanos / 1000 * 1000 };
                let local = i128::from(day) * DAY_NANOS + nanos;
                let instant = match &zone {
                    Some(zone) => own_zone.as_ref().unwrap_or(zone).convert_to_utc(local),
                    None => local,
                };
                temporal::round_to_ticks(instant, *unit).ok_or(Invalid)
            })?;
            return temporal::create_timestamps(&ticks, target_type);
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            Arc::new(parser.parse_all::<_, Int64Array>(parse_time_micros)?)
        }
        DataType::Interval(_) => {
            let config = IntervalParseConfig::new(IntervalUnit::Second);
            Arc::new(parser.parse_all::<_, IntervalMonthDayNanoArray>(|text| {
                parse_interval_month_day_nano_config(text, config.clone()).map_err(|_| Unsupported)
            })?)
        }
        DataType::FixedSizeBinary(16) => {
            let ids: Vec<_> =
                parser.parse_all(|text| parse_uuid(text.as_bytes()).ok_or(Invalid))?;
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(ids.into_iter(), 16)?)
        }
        binary if binary.is_binary() => {
            Arc::new(parser.parse_all::<_, BinaryViewArray>(parse_binary)?)
        }
        _ => Arc::new(texts.clone()),
    };
    let options = CastOptions { safe: on_failure == OnFailure::Null, ..CastOptions::default() };
    Ok(cast_with_options(&parsed, target_type, &options)?)
}

fn parse_boolean(text: &str) -> Result<bool, ParseError> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match (is_among(["true", "t", "yes", "y", "1"]), is_among(["false", "f", "no", "n", "0"])) {
        (false, false) => Err(Invalid),
        (value, _) => Ok(value),
    }
}

fn trim_spaces(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\x0B', '\x0C', '\r'])
}

/// Returns `text` without surrounding spaces, or underscores between digits.
fn clean_number(text: &str) -> Result<Cow<'_, str>, ParseError> {
    let text = trim_spaces(text);
    if !text.contains('_') {
        return Ok(text.into());
    }
    let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
    let is_separator = |(index, _): (usize, &str)| {
        is_digit(text.as_bytes()[..index].last()) && is_digit(text.as_bytes().get(index + 1))
    };
    text.match_indices('_').all(is_separator).then(|| text.replace('_', "").into()).ok_or(Invalid)
}

fn parse_float<T: std::str::FromStr>(text: &str) -> Result<T, ParseError> {
    let text = clean_number(text)?;
    // A NaN has no sign here.
    if text.eq_ignore_ascii_case("-nan") { "nan" } else { &text }.parse().map_err(|_| Invalid)
}

fn parse_integer(text: &str, is_signed: bool) -> Result<i128, ParseError> {
    let text = trim_spaces(text);
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some(("-0" | "-.", rest)) if !is_signed && rest.contains(|digit| digit != '0') => {
            return Err(Invalid);
        }
        _ => return text.parse::<i64>().map(Into::into).or_else(|_| parse_decimal(text, 38, 0)),
    };
    let digits = digits.replace('_', "");
    let value = u64::from_str_radix(&digits, radix).ok().filter(|_| !digits.starts_with('+'));
    value.map(Into::into).ok_or(Invalid)
}

/// Returns the digits of `text` at `scale`, rounded half away from zero.
fn parse_decimal(text: &str, precision: u8, scale: i8) -> Result<i128, ParseError> {
    let text = clean_number(text)?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let exponent: i16 = exponent.parse().map_err(|_| Invalid)?;
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|byte| byte.is_ascii_digit()) {
        return Err(Invalid);
    }
    let kept_count = whole.len() as isize + isize::from(exponent) + isize::from(scale);
    let Ok(kept_count) = usize::try_from(kept_count) else { return Ok(0) };
    let mut digits = digits.map(|byte| i128::from(byte - b'0')).chain(std::iter::repeat(0));
    let append = |value: i128, digit| value.checked_mul(10)?.checked_add(digit);
    let value = digits.by_ref().take(kept_count).try_fold(0, append).ok_or(Invalid)?;
    let value = value.saturating_add((digits.next() >= Some(5)).into());
    let sign = if mantissa.starts_with('-') { -1 } else { 1 };
    (value < 10_i128.pow(precision.into())).then_some(sign * value).ok_or(Invalid)
}

struct ParsedTimestamp {
    /// Days since 1970.
    day: i64,
    /// Nanoseconds since midnight.
    nanos: i128,
    own_zone: Option<TimeZone>,
}

const TIME_PATTERN: &str = r"(?<hour>\d{1,2}):(?<minute>\d{1,2})(?::(?<second>\d{1,2})(?:\.(?<fraction>\d*))?)?(?:(?<offset>[+-]\d\d(?::?\d\d)?)|Z| (?<zone>[A-Za-z][\w/+-]*))?";

#[expect(clippy::expect_used, reason = "the patterns are constants, which the tests compile")]
fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u)^{pattern}$")).expect("the pattern is valid")
}

fn parse_timestamp(text: &str) -> Result<ParsedTimestamp, ParseError> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        compile_pattern(&format!(
            r"(?<year>\d{{1,4}})(?<first>[-/ \\])(?<month>\d\d?)(?<second_separator>[-/ \\])(?<day>\d\d?)(?:(?:T| +){TIME_PATTERN})?"
        ))
    });
    /// The start of anything else that DuckDB may accept.
    static NEAR_MISS: LazyLock<Regex> = LazyLock::new(|| {
        compile_pattern(r"(?i:-?inf(inity)?|epoch|-?\d+[-/ \\]\d\d?[-/ \\]\d\d?([ T][ -~]*)?)")
    });
    let text = trim_spaces(text);
    let Some(fields) = PATTERN.captures(text) else {
        return Err(if NEAR_MISS.is_match(text) { Unsupported } else { Invalid });
    };
    let [year, month, day] = ["year", "month", "day"].map(|name| get_number(&fields, name));
    let date = Date::new(year as i16, month as i8, day as i8).map_err(|_| Invalid)?;
    if fields["first"] != fields["second_separator"] {
        return Err(Invalid);
    }
    let own_zone = match fields.name("offset").or(fields.name("zone")) {
        Some(name) => Some(temporal::get_time_zone(name.as_str()).map_err(|_| Unsupported)?),
        None => fields.name("hour").and(text.ends_with('Z').then_some(TimeZone::default())),
    };
    let day = date.duration_since(temporal::EPOCH).as_hours() / 24;
    Ok(ParsedTimestamp { day, nanos: get_time_nanos(&fields)?, own_zone })
}

fn parse_time_micros(text: &str) -> Result<i64, ParseError> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| compile_pattern(TIME_PATTERN));
    let nanos = match PATTERN.captures(trim_spaces(text)) {
        // PM would be taken for a zone.
        Some(fields) if fields.name("zone").is_some() => return Err(Unsupported),
        Some(fields) => get_time_nanos(&fields)?,
        None if text.contains(':') => parse_timestamp(text).map_err(|_| Unsupported)?.nanos,
        None => parse_timestamp(text)?.nanos,
    };
    Ok((nanos / 1000) as i64)
}

/// Returns 0 for a group that did not match.
fn get_number(fields: &Captures, name: &str) -> i128 {
    fields.name(name).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0)
}

fn get_time_nanos(fields: &Captures) -> Result<i128, ParseError> {
    let [hour, minute, second] = ["hour", "minute", "second"].map(|name| get_number(fields, name));
    let digits = fields.name("fraction").map_or("", |digits| digits.as_str()).bytes();
    let digits = digits.chain(std::iter::repeat(b'0')).take(9);
    let fraction = digits.fold(0, |nanos, digit| nanos * 10 + i128::from(digit - b'0'));
    let nanos = ((hour * 60 + minute) * 60 + second) * SECOND_NANOS + fraction;
    (minute < 60 && second < 60 && nanos <= DAY_NANOS).then_some(nanos).ok_or(Invalid)
}

pub(super) fn parse_uuid(text: &[u8]) -> Option<[u8; 16]> {
    Uuid::try_parse_ascii(text).ok().map(Uuid::into_bytes)
}

/// `\xFF` is one byte.
fn parse_binary(text: &str) -> Result<Vec<u8>, ParseError> {
    let mut parts = text.split('\\');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let escape = part.strip_prefix('x').and_then(|rest| rest.split_at_checked(2));
        let (digits, rest) = escape.ok_or(Invalid)?;
        bytes.push(u8::from_str_radix(digits, 16).map_err(|_| Invalid)?);
        bytes.extend(rest.bytes());
    }
    text.is_ascii().then_some(bytes).ok_or(Invalid)
}
