//! Casts to text, in DuckDB's formats.

use std::fmt::{Debug, Write};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewBuilder};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType,
};
use datafusion::common::{exec_datafusion_err, exec_err, internal_err};
use datafusion::error::Result;
use jiff::SignedDuration;
use uuid::Uuid;

use super::temporal::{self, DAY_NANOS, SECOND_NANOS};

pub(super) fn format_values(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Float32 => format_all(values.as_primitive::<Float32Type>(), write_float),
        DataType::Float64 => format_all(values.as_primitive::<Float64Type>(), write_float),
        // A decimal with no integer digits has no leading zero.
        DataType::Decimal128(..) => {
            format_all(cast(values, &DataType::Utf8View)?.as_string_view(), |out, text| {
                Ok(out.write_str(&text.replacen("0.", ".", 1))?)
            })
        }
        DataType::Date32 => format_all(values.as_primitive::<Date32Type>(), write_date),
        DataType::Time32(unit) | DataType::Time64(unit) => {
            let ticks = cast(values, &DataType::Int64)?;
            format_all(ticks.as_primitive::<Int64Type>(), |out, ticks| {
                write_time(out, temporal::to_nanos(ticks, *unit))
            })
        }
        DataType::Timestamp(unit, zone) => {
            let zone = zone.as_deref().map(temporal::get_time_zone).transpose()?;
            format_all(&temporal::get_ticks(values)?, |out, ticks| {
                let instant = temporal::to_nanos(ticks, *unit);
                let local = zone.as_ref().map(|zone| zone.convert_to_local(instant));
                write_timestamp(out, local.unwrap_or(instant))?;
                local.map_or(Ok(()), |local| write_offset(out, (local - instant) / SECOND_NANOS))
            })
        }
        DataType::Interval(_) => {
            format_all(values.as_primitive::<IntervalMonthDayNanoType>(), write_interval)
        }
        DataType::FixedSizeBinary(16) => format_all(values.as_fixed_size_binary(), write_uuid),
        binary if binary.is_binary() => {
            format_all(cast(values, &DataType::BinaryView)?.as_binary_view(), write_binary)
        }
        other => internal_err!("cannot format {other}"),
    }
}

fn format_all<T>(
    values: impl IntoIterator<Item = Option<T>>,
    write: impl Fn(&mut String, T) -> Result<()>,
) -> Result<ArrayRef> {
    let (mut texts, mut buffer) = (StringViewBuilder::new(), String::new());
    for value in values {
        buffer.clear();
        let written = value.map(|value| write(&mut buffer, value)).transpose()?;
        texts.append_option(written.map(|()| &buffer));
    }
    Ok(Arc::new(texts.finish()))
}

/// Rust switches to an exponent at the same magnitudes as DuckDB, but does not pad it.
fn write_float(out: &mut String, value: impl Debug) -> Result<()> {
    let text = format!("{value:?}").to_lowercase();
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => Ok(write!(out, "{digits}e{exponent:+03}")?),
        _ => Ok(out.write_str(&text)?),
    }
}

fn write_date(out: &mut String, day: i32) -> Result<()> {
    let date = temporal::EPOCH
        .checked_add(SignedDuration::from_hours(i64::from(day) * 24))
        .map_err(|_| exec_datafusion_err!("cannot cast a date past the year 9999 to text"))?;
    let (year, era) = if date.year() > 0 { (date.year(), "") } else { (1 - date.year(), " (BC)") };
    Ok(write!(out, "{year:04}-{:02}-{:02}{era}", date.month(), date.day())?)
}

fn write_time(out: &mut String, nanos: i128) -> Result<()> {
    let (seconds, fraction) = (nanos / SECOND_NANOS, nanos % SECOND_NANOS);
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    Ok(out.write_str(format!(".{fraction:09}").trim_end_matches('0').trim_end_matches('.'))?)
}

fn write_timestamp(out: &mut String, nanos: i128) -> Result<()> {
    write_date(out, nanos.div_euclid(DAY_NANOS).try_into().unwrap_or(i32::MAX))?;
    out.push(' ');
    write_time(out, nanos.rem_euclid(DAY_NANOS))
}

fn write_offset(out: &mut String, seconds: i128) -> Result<()> {
    out.push(if seconds < 0 { '-' } else { '+' });
    let seconds = seconds.abs();
    write!(out, "{:02}", seconds / 3600)?;
    if seconds % 3600 != 0 {
        write!(out, ":{:02}", seconds / 60 % 60)?;
    }
    if seconds % 60 != 0 {
        write!(out, ":{:02}", seconds % 60)?;
    }
    Ok(())
}

fn write_interval(out: &mut String, interval: IntervalMonthDayNano) -> Result<()> {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
        if count != 0 {
            write!(out, "{count} {unit}{} ", if count.unsigned_abs() == 1 { "" } else { "s" })?;
        }
    }
    if nanoseconds == 0 && out.pop().is_some() {
        return Ok(());
    }
    out.extend((nanoseconds < 0).then_some('-'));
    write_time(out, i128::from(nanoseconds).abs())
}

fn write_uuid(out: &mut String, bytes: &[u8]) -> Result<()> {
    Ok(write!(out, "{}", Uuid::from_slice(bytes).unwrap_or_default())?)
}

fn write_binary(out: &mut String, bytes: &[u8]) -> Result<()> {
    let is_printable = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\\'\"".contains(byte);
    // A table stores UUIDs as binary, and the two have different formats.
    if bytes.len() == 16 && !bytes.iter().all(is_printable) {
        return exec_err!(
            "a binary value of 16 bytes may be a UUID: write x::uuid::varchar, or encode(x, 'hex')"
        );
    }
    for byte in bytes {
        match is_printable(byte) {
            true => out.push(char::from(*byte)),
            false => write!(out, "\\x{byte:02X}")?,
        }
    }
    Ok(())
}
