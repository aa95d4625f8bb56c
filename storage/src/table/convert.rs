//! Conversions between column types that keep every value as it prints.
//!
//! Unlike widening, these treat the float nearest to 0.1 and the decimal 0.1 as one value.

use arrow_array::ArrayRef;

use super::widen::exact_range;
use crate::key::Place;
use crate::{ColumnType, KeyArray, TimeUnit, Value};

const MAX_DECIMAL_SCALE: u8 = 38;

impl ColumnType {
    /// The type for values of both types, or `None` if they are of different kinds.
    ///
    /// It may not hold their most extreme values, which [`ColumnType::convert_exactly`] detects.
    pub fn get_supertype(&self, other: &Self) -> Option<Self> {
        use ColumnType::*;
        Some(match (self, other, exact_range(self), exact_range(other)) {
            _ if self == other => self.clone(),
            (.., Some(first), Some(second)) => {
                let scale = first.2.max(second.2);
                let holds = |wide: (i128, i128, u8), (low, high, own_scale): (i128, i128, u8)| {
                    let factor = 10i128.pow((wide.2 - own_scale).into());
                    low.saturating_mul(factor) >= wide.0 && high.saturating_mul(factor) <= wide.1
                };
                let holds_both = |ty: &Self| {
                    exact_range(ty)
                        .is_some_and(|r| r.2 == scale && holds(r, first) && holds(r, second))
                };
                let narrow = [self.clone(), other.clone(), Int64, Decimal { precision: 18, scale }];
                let mut narrow = narrow.into_iter().filter(Self::is_valid);
                narrow.find(holds_both).unwrap_or(Decimal { precision: 38, scale })
            }
            (Float32 | Float64, Float32 | Float64, ..)
            | (Float32 | Float64, _, _, Some(_))
            | (_, Float32 | Float64, Some(_), _) => Float64,
            (Date, Timestamp { unit, zone: None }, ..)
            | (Timestamp { unit, zone: None }, Date, ..) => Timestamp { unit: *unit, zone: None },
            (Timestamp { unit, zone }, Timestamp { unit: other_unit, zone: other_zone }, ..)
                if zone.is_some() == other_zone.is_some() =>
            {
                Timestamp { unit: TimeUnit::max(*unit, *other_unit), zone: zone.clone() }
            }
            _ => return None,
        })
    }

    /// Converts `array`, as a reader yields it, to this type. No other type becomes `float32`.
    ///
    /// The error names a value that would change, and is worded to follow a column's name.
    pub fn convert_exactly(&self, array: ArrayRef) -> Result<ArrayRef, String> {
        let source = crate::key::column_type(array.data_type())?;
        let is_supertype = || self.get_supertype(&source).as_ref() == Some(self);
        if source == *self || (source.shares_keys_with(self) && is_supertype()) {
            return self.cast(array);
        }
        let convert = |value: Value| {
            let converted = match (&value, exact_range(self)) {
                (&Value::Float(float), Some(_)) => to_decimal(float, &source),
                (&Value::Number { digits, scale }, None)
                    if matches!(source, Self::Decimal { .. }) =>
                {
                    let float = format!("{digits}e-{scale}").parse().ok();
                    let prints_back = |float: &f64| {
                        let printed =
                            to_decimal(*float, self).and_then(|printed| printed.compare(&value));
                        printed.is_some_and(|order| order.is_eq())
                    };
                    float.filter(prints_back).map(Value::Float)
                }
                _ => Some(value.clone()),
            };
            let is_in_range = |converted: &Value| {
                exact_range(self).is_none_or(|(low, high, scale)| {
                    let compare = |digits| converted.compare(&Value::Number { digits, scale });
                    compare(low).is_none_or(|o| o.is_ge())
                        && compare(high).is_none_or(|o| o.is_le())
                })
            };
            let is_exact = |converted: &Value| {
                *converted == Value::Null || matches!(self.locate(converted), Some(Place::At(_)))
            };
            converted
                .filter(is_in_range)
                .filter(is_exact)
                .ok_or_else(|| format!("holds {value}, which does not fit {self}"))
        };
        let values =
            read_values(&array)?.into_iter().map(convert).collect::<Result<Vec<_>, _>>()?;
        self.array_of(&values)
    }
}

fn read_values(array: &ArrayRef) -> Result<Vec<Value>, String> {
    let (keys, column_type) = KeyArray::typed(array)?;
    Ok(keys.iter().map(|key| key.map_or(Value::Null, |key| column_type.value_of(key))).collect())
}

/// The shortest decimal that identifies `float` among the values of `float_type`.
fn to_decimal(float: f64, float_type: &ColumnType) -> Option<Value> {
    let text = match float_type {
        ColumnType::Float32 => (float as f32).to_string(),
        _ => float.to_string(),
    };
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let scale = u8::try_from(fraction.len()).ok().filter(|&scale| scale <= MAX_DECIMAL_SCALE)?;
    Some(Value::Number { digits: [whole, fraction].concat().parse().ok()?, scale })
}

/// The longest fraction among those of `floats` that print as decimals.
pub(super) fn measure_decimal_scale(floats: &ArrayRef) -> u8 {
    let float_type = ColumnType::from_arrow(floats.data_type()).unwrap_or(ColumnType::Float64);
    let get_scale = |value| match value {
        Value::Float(float) => match to_decimal(float, &float_type)? {
            Value::Number { scale, .. } => Some(scale),
            _ => None,
        },
        _ => None,
    };
    read_values(floats).unwrap_or_default().into_iter().filter_map(get_scale).max().unwrap_or(0)
}
