//! What a literal means beside a column of some type.
//!
//! Columns compare with each other by exact value. A literal is what someone typed, so `0.1`
//! beside a float column is the float nearest 0.1, and `'2024-02-29'` beside dates is a date.

use super::TimeZone;
use super::conversion::parse_uuid;
use crate::{ColumnType, Error, Result, Value};

/// `value` as it is meant beside `column`, of type `ty`, in a query that runs in `time_zone`.
pub(crate) fn adapt(
    value: &Value,
    column: &str,
    ty: &ColumnType,
    time_zone: &TimeZone,
) -> Result<Value> {
    Ok(match (value, ty) {
        (Value::Number { scale: 39.., .. }, _) => {
            return Err(Error::InvalidQuery(format!("{value} has more than 38 decimal places")));
        }
        (Value::Number { .. } | Value::Float(_), ColumnType::Float32) => {
            let rounded = value.to_string().parse::<f32>().ok().filter(|float| float.is_finite());
            rounded.map_or_else(|| value.clone(), Value::from)
        }
        (Value::Number { .. }, ColumnType::Float64) => {
            value.to_string().parse().map_or_else(|_| value.clone(), Value::Float)
        }
        (&Value::Float(float), ColumnType::Decimal { .. }) => {
            shortest_decimal(float).unwrap_or(Value::Float(float))
        }
        (Value::Text(text), ColumnType::Date | ColumnType::Timestamp { .. }) => {
            let time = Value::parse_time(text).ok_or_else(|| {
                Error::InvalidQuery(format!(
                    "{text:?} cannot be compared with {column} ({ty}): write a date as 2024-02-29, \
                     and a time as 2024-02-29 13:45:00"
                ))
            })?;
            adapt(&time, column, ty, time_zone)?
        }
        (_, ColumnType::Timestamp { zone: Some(_), .. }) => {
            time_zone.convert_to_instant(value.clone())
        }
        (&Value::Timestamp { nanos, zoned: true }, ColumnType::Date) => {
            time_zone.locate_among_dates(nanos)
        }
        // SQL has no other way to write NaN or an infinity.
        (Value::Text(text), ColumnType::Float32 | ColumnType::Float64)
            if !text.contains(|c: char| c.is_ascii_digit()) =>
        {
            text.parse().map_or_else(|_| value.clone(), Value::Float)
        }
        (Value::Text(text), ColumnType::Binary) => {
            parse_uuid(text).unwrap_or_else(|| text.as_bytes().into())
        }
        _ => value.clone(),
    })
}

/// The decimal that `float` prints as.
fn shortest_decimal(float: f64) -> Option<Value> {
    let text = float.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let scale = u8::try_from(fraction.len()).ok().filter(|&scale| scale <= 38)?;
    Some(Value::Number { digits: format!("{whole}{fraction}").parse().ok()?, scale })
}
