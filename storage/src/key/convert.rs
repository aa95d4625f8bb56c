//! From keys to values and back: where does a value fall among another type's keys?
//!
//! Nothing is rounded and nothing wraps. A value that the type cannot hold is reported as lying
//! between two keys or beyond them all, so that ranges stay right and equality finds no match.

use std::cmp::Ordering;

use arrow_buffer::i256;

use super::value::DAY_NANOS;
use super::{Key, KeyRef, Value, load_float, store_float, stored_float_key, wide_key, wide_number};
use crate::ColumnType;

/// Where a value falls among the keys of a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// Before every key.
    Below,
    /// Exactly on this key.
    At(Key),
    /// After this key and before the next.
    After(Key),
    /// After every key.
    Above,
}

/// What a key stands for. Types with the same meaning can share keys unchanged.
#[derive(PartialEq)]
enum Meaning {
    Boolean,
    Number {
        scale: u8,
    },
    WideNumber {
        scale: u8,
    },
    /// The number less 2^63.
    Unsigned,
    Float,
    Time {
        nanos: i128,
    },
    Bytes,
}

impl ColumnType {
    fn meaning(&self) -> Meaning {
        match *self {
            Self::Boolean => Meaning::Boolean,
            Self::UInt64 => Meaning::Unsigned,
            Self::Float32 | Self::Float64 => Meaning::Float,
            Self::Decimal { scale, .. } if self.has_byte_keys() => Meaning::WideNumber { scale },
            Self::Decimal { scale, .. } => Meaning::Number { scale },
            Self::Date => Meaning::Time { nanos: DAY_NANOS },
            Self::Timestamp { unit, .. } => Meaning::Time { nanos: unit.nanos().into() },
            Self::Text | Self::Binary => Meaning::Bytes,
            _ => Meaning::Number { scale: 0 },
        }
    }

    /// Whether equal values of the two types have equal keys, as `int32` and `int64` do.
    pub fn shares_keys_with(&self, other: &Self) -> bool {
        self.meaning() == other.meaning()
    }

    /// The value that `key` stands for. Bytes that are not UTF-8 are replaced in text.
    pub fn value_of(&self, key: KeyRef<'_>) -> Value {
        match (self.meaning(), key) {
            (Meaning::Boolean, KeyRef::Int(key)) => Value::Boolean(key != 0),
            (Meaning::Number { scale }, KeyRef::Int(key)) => {
                Value::Number { digits: key.into(), scale }
            }
            (Meaning::WideNumber { scale }, KeyRef::Bytes(key)) => {
                wide_number(key).map_or(Value::Null, |digits| Value::Number { digits, scale })
            }
            (Meaning::Unsigned, KeyRef::Int(key)) => ((key ^ i64::MIN) as u64).into(),
            (Meaning::Float, KeyRef::Int(key)) => Value::Float(load_float(key)),
            (Meaning::Time { nanos }, KeyRef::Int(key)) => match (self, i32::try_from(key)) {
                (Self::Date, Ok(days)) => Value::Date(days),
                _ => Value::Timestamp {
                    nanos: i128::from(key) * nanos,
                    zoned: matches!(self, Self::Timestamp { zone: Some(_), .. }),
                },
            },
            (Meaning::Bytes, KeyRef::Bytes(key)) if *self == Self::Text => {
                Value::Text(String::from_utf8_lossy(key).into_owned())
            }
            (Meaning::Bytes, KeyRef::Bytes(key)) => key.into(),
            _ => Value::Null,
        }
    }

    /// Places `value` among this type's keys; `None` if it is NULL or does not compare with them.
    pub fn locate(&self, value: &Value) -> Option<Place> {
        value.compare(&self.example())?;
        let narrow = |number: i128| Some(Key::Int(number.try_into().ok()?));
        Some(match (self.meaning(), value) {
            (_, Value::Boolean(value)) => Place::At(Key::Int((*value).into())),
            (_, Value::Text(text)) => Place::At(Key::Bytes(text.clone().into_bytes())),
            (_, Value::Binary(bytes)) => Place::At(Key::Bytes(bytes.clone())),
            (Meaning::Number { scale }, _) => place(value.scaled(scale)?, narrow),
            (Meaning::WideNumber { scale }, _) => {
                place(value.scaled(scale)?, |number| Some(Key::Bytes(wide_key(number).to_vec())))
            }
            (Meaning::Unsigned, _) => place(value.scaled(0)?, |number| {
                Some(Key::Int(u64::try_from(number).ok()? as i64 ^ i64::MIN))
            }),
            (Meaning::Time { nanos: unit }, _) => {
                let nanos = value.nanos()?;
                place((i256::from_i128(nanos.div_euclid(unit)), nanos % unit == 0), narrow)
            }
            _ => place_among_floats(value)?,
        })
    }

    /// The key in this type of `key` of type `from`, if this type has an equal value.
    pub fn convert_key(&self, key: KeyRef<'_>, from: &Self) -> Option<Key> {
        match self.locate(&from.value_of(key))? {
            Place::At(key) => Some(key),
            _ => None,
        }
    }
}

fn place((floor, exact): (i256, bool), key_of: impl Fn(i128) -> Option<Key>) -> Place {
    match floor.to_i128().and_then(key_of) {
        Some(key) if exact => Place::At(key),
        Some(key) => Place::After(key),
        None if floor.is_negative() => Place::Below,
        None => Place::Above,
    }
}

fn place_among_floats(value: &Value) -> Option<Place> {
    let mut floor = match *value {
        Value::Float(value) => value,
        Value::Number { digits, scale } => digits as f64 / 10f64.powi(scale.into()),
        _ => return None,
    };
    // The division is within a few steps of the answer; exact comparisons walk the rest.
    let key = |float: f64| Key::Int(stored_float_key(store_float(float)));
    let mut stepped_down = false;
    loop {
        match Value::Float(floor).compare(value)? {
            Ordering::Equal => return Some(Place::At(key(floor))),
            Ordering::Less if stepped_down => return Some(Place::After(key(floor))),
            Ordering::Less => floor = floor.next_up(),
            Ordering::Greater => (floor, stepped_down) = (floor.next_down(), true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(ty: &str, value: impl Into<Value>) -> Option<Place> {
        ty.parse::<ColumnType>().unwrap().locate(&value.into())
    }

    #[test]
    fn values_land_on_between_or_beyond_keys() {
        assert_eq!(locate("decimal(9,2)", 1.5), Some(Place::At(Key::Int(150))));
        assert_eq!(locate("int32", -1.5), Some(Place::After(Key::Int(-2))));
        assert_eq!(locate("int64", u64::MAX), Some(Place::Above));
        assert_eq!(locate("uint64", -1), Some(Place::Below));
        assert_eq!(locate("uint64", 0), Some(Place::At(Key::Int(i64::MIN))));
        assert_eq!(locate("int64", f64::NAN), Some(Place::Above));
        let below = Key::Int(store_float(9_007_199_254_740_992.0));
        assert_eq!(locate("float64", 9_007_199_254_740_993i64), Some(Place::After(below)));
        assert_eq!(locate("timestamp(s)", Value::Date(-1)), Some(Place::At(Key::Int(-86_400))));
        let late = Value::Timestamp { nanos: -1, zoned: false };
        assert_eq!(locate("date", late.clone()), Some(Place::After(Key::Int(-1))));
        assert_eq!(locate("timestamptz", late), None);
        assert_eq!(locate("text", 1), None);
    }
}
