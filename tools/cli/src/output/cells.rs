//! One column's values as text, the same in every format.
//!
//! Nothing is rounded: a float has the fewest digits that read back as itself. The usual types
//! take a path that allocates nothing, and the rest go through `Value`.

use std::io::Write;

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::ArrowError;
use jiff::civil::{Date, date};
use skipstone::storage::{KeyArray, KeyRef};
use skipstone::{ColumnType, Value};

const DAY_SECONDS: i64 = 86_400;

pub struct Cells {
    keys: KeyArray,
    column_type: ColumnType,
    /// Kept for floats, since their keys do not tell -0.0 from 0.0.
    array: ArrayRef,
}

/// A value, sorted by how a format must guard it.
pub enum Cell<'a> {
    Null,
    /// Users' text, which may hold anything. It has not been written.
    Text(&'a [u8]),
    /// A finite number or a boolean, written as JSON spells it.
    Bare,
    /// Any other value, written in ASCII with nothing to escape.
    Word,
}

/// `array`, or its values as text if it has a type that only SQL can give, such as an interval.
pub fn printable_array(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    #[cfg(feature = "sql")]
    if ColumnType::from_arrow(array.data_type()).is_none() {
        use arrow_cast::display::{ArrayFormatter, DurationFormat, FormatOptions};
        let options = FormatOptions::new().with_duration_format(DurationFormat::Pretty);
        let formatter = ArrayFormatter::try_new(array, &options)?;
        let nulls = array.logical_nulls();
        let text = |row| {
            nulls
                .as_ref()
                .is_none_or(|nulls| nulls.is_valid(row))
                .then(|| formatter.value(row).try_to_string())
        };
        let texts = (0..array.len()).map(|row| text(row).transpose());
        return Ok(std::sync::Arc::new(
            texts.collect::<Result<arrow_array::StringViewArray, _>>()?,
        ));
    }
    // A dictionary's floats must be found in the array itself.
    KeyArray::narrow(array).map_err(ArrowError::InvalidArgumentError)
}

impl Cells {
    pub fn of_batch(batch: &RecordBatch) -> Result<Vec<Self>> {
        let cells = |array: &ArrayRef| {
            let array = printable_array(array)?;
            let (keys, column_type) =
                KeyArray::typed(&array).map_err(|e| anyhow!("a column {e}"))?;
            Ok(Self { keys, column_type, array })
        };
        batch.columns().iter().map(cells).collect()
    }

    /// Appends the value of `row` to `out`, unless it is NULL or text.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Cell<'_> {
        use ColumnType::*;
        let Some(key) = self.keys.get(row) else { return Cell::Null };
        match (&self.column_type, key) {
            (Text, KeyRef::Bytes(text)) => Cell::Text(text),
            (Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32, KeyRef::Int(number)) => {
                decimal(number, 0, out)
            }
            (Decimal { scale, .. }, KeyRef::Int(digits)) => decimal(digits, (*scale).into(), out),
            (Float32, _) => float(self.array.as_primitive::<Float32Type>().value(row), out),
            (Float64, _) => float(self.array.as_primitive::<Float64Type>().value(row), out),
            (Date, KeyRef::Int(days)) if write_date(days, out).is_some() => Cell::Word,
            (Timestamp { unit, zone }, KeyRef::Int(ticks))
                if write_timestamp(ticks, unit.nanos(), out).is_some() =>
            {
                out.extend(zone.as_ref().map(|_| b'Z'));
                Cell::Word
            }
            (column_type, key) => {
                let value = column_type.value_of(key);
                let _ = write!(out, "{value}"); // Writing to a vector cannot fail.
                let bare = matches!(value, Value::Number { .. } | Value::Boolean(_));
                if bare { Cell::Bare } else { Cell::Word }
            }
        }
    }
}

#[inline]
fn decimal(number: i64, scale: usize, out: &mut Vec<u8>) -> Cell<'static> {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if number < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
    Cell::Bare
}

fn float(value: impl zmij::Float + Into<f64> + Copy, out: &mut Vec<u8>) -> Cell<'static> {
    out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
    if value.into().is_finite() { Cell::Bare } else { Cell::Word }
}

#[inline]
fn padded<const WIDTH: usize>(mut number: i64) -> [u8; WIDTH] {
    let mut digits = [0; WIDTH];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    digits
}

/// A year outside 0000 to 9999 gets a sign, as in ISO 8601.
fn write_date(days: i64, out: &mut Vec<u8>) -> Option<()> {
    const EPOCH: Date = date(1970, 1, 1);
    /// The calendar repeats every 400 years, which brings any day within `jiff`'s range.
    const CYCLE_DAYS: i64 = 146_097;
    let since = jiff::SignedDuration::from_secs(days.rem_euclid(CYCLE_DAYS) * DAY_SECONDS);
    let day = EPOCH.checked_add(since).ok()?;
    match i64::from(day.year()) + 400 * days.div_euclid(CYCLE_DAYS) {
        year @ 0..=9999 => out.extend_from_slice(&padded::<4>(year)),
        year => write!(out, "{year:+05}").ok()?,
    }
    for part in [day.month(), day.day()] {
        let [tens, ones] = padded(part.into());
        out.extend_from_slice(&[b'-', tens, ones]);
    }
    Some(())
}

fn write_timestamp(ticks: i64, tick_nanos: i64, out: &mut Vec<u8>) -> Option<()> {
    let per_second = 1_000_000_000 / tick_nanos;
    let (seconds, nanos) =
        (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) * tick_nanos);
    write_date(seconds.div_euclid(DAY_SECONDS), out)?;
    let time = seconds.rem_euclid(DAY_SECONDS);
    for (separator, part) in [(b' ', time / 3600), (b':', time / 60 % 60), (b':', time % 60)] {
        let [tens, ones] = padded(part);
        out.extend_from_slice(&[separator, tens, ones]);
    }
    if nanos > 0 {
        out.push(b'.');
        out.extend_from_slice(&padded::<9>(nanos));
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn far_years_have_a_sign() {
        for (days, expected) in [(2_932_897, "+10000-01-01"), (-719_529, "-0001-12-31")] {
            let mut text = Vec::new();
            write_date(days, &mut text);
            assert_eq!(text, expected.as_bytes());
        }
    }

    #[test]
    fn quick_paths_write_what_values_display() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = [0, 1, -1, i64::MIN, i64::MAX];
        let spread = (0..4000).map(|at| random.i64(..) >> (at % 64));
        let numbers: Vec<i64> = edges.into_iter().chain(spread).collect();
        let array = arrow_array::Int64Array::from(numbers.clone());
        let types =
            "int64 decimal(18,1) decimal(18,18) date timestamp(s) timestamptz timestamp(ns)";
        for name in types.split(' ') {
            let (keys, column_type) = (KeyArray::new(&array).unwrap(), name.parse().unwrap());
            let cells = Cells { keys, column_type, array: Arc::new(array.clone()) };
            for (row, &number) in numbers.iter().enumerate() {
                let mut text = Vec::new();
                cells.write(row, &mut text);
                let expected = cells.column_type.value_of(KeyRef::Int(number)).to_string();
                // `Value` spells far years in its own way.
                if text.starts_with(b"+") || (text.starts_with(b"-") && text[1..].contains(&b'-')) {
                    continue;
                }
                assert_eq!(String::from_utf8(text).unwrap(), expected, "{number} as {name}");
            }
        }
    }
}
