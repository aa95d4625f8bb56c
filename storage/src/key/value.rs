//! Single values of any type, compared exactly: 1.50 equals 1.5, and 2^53 + 1 equals no float.

use std::cmp::Ordering;
use std::fmt;

use arrow_buffer::i256;
use serde::{Deserialize, Serialize};

use crate::ColumnType;

pub(super) const DAY_NANOS: i128 = 86_400_000_000_000;
const EPOCH: jiff::civil::DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// One value, apart from any column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Value {
    Null,
    Boolean(bool),
    /// `digits` / 10^`scale`, with a scale of at most 38. Integers have scale 0.
    Number {
        digits: i128,
        scale: u8,
    },
    Float(f64),
    /// Days since 1970-01-01.
    Date(i32),
    /// Nanoseconds since 1970-01-01 00:00, in UTC if `zoned`.
    Timestamp {
        nanos: i128,
        zoned: bool,
    },
    Text(String),
    Binary(Vec<u8>),
}

impl Value {
    /// The order of two values, or `None` if one is NULL or their types do not compare.
    ///
    /// NaN equals NaN and follows all other numbers. A date is its midnight, in UTC if need be.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        use Value::*;
        Some(match (self, other) {
            (Boolean(a), Boolean(b)) => a.cmp(b),
            (Text(a), Text(b)) => a.cmp(b),
            (Binary(a), Binary(b)) => a.cmp(b),
            (Float(a), Float(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
            (Number { .. } | Float(_), &Number { digits, scale }) => {
                let (floor, exact) = self.scaled(scale)?;
                floor.cmp(&i256::from_i128(digits)).then(true.cmp(&exact))
            }
            (Number { .. }, Float(_)) => other.compare(self)?.reverse(),
            (Timestamp { zoned: a, .. }, Timestamp { zoned: b, .. }) if a != b => return None,
            _ => self.nanos()?.cmp(&other.nanos()?),
        })
    }

    /// The floor of this number times 10^`to`, and whether that lost nothing.
    ///
    /// A float too large for any decimal, or NaN, gives an end of the range.
    pub(super) fn scaled(&self, to: u8) -> Option<(i256, bool)> {
        let power = |exponent: u8| 10i128.checked_pow(exponent.into());
        let times = |number: i128, factor: i128| i256::from_i128(number) * i256::from_i128(factor);
        Some(match *self {
            Self::Number { digits, scale } if scale <= to => {
                (times(digits, power(to - scale)?), true)
            }
            Self::Number { digits, scale } => {
                let divisor = power(scale - to)?;
                (i256::from_i128(digits.div_euclid(divisor)), digits.rem_euclid(divisor) == 0)
            }
            Self::Float(value) if value <= -2e38 => (i256::MIN, false),
            Self::Float(value) if value >= 2e38 || value.is_nan() => (i256::MAX, false),
            Self::Float(value) => {
                let (mantissa, exponent) = decompose(value);
                let product = times(mantissa.into(), power(to)?);
                let shift = exponent.unsigned_abs().min(200) as u8;
                if exponent >= 0 {
                    (product << shift, true)
                } else {
                    (product >> shift, (product >> shift) << shift == product)
                }
            }
            _ => return None,
        })
    }

    pub(super) fn nanos(&self) -> Option<i128> {
        match *self {
            Self::Date(days) => Some(i128::from(days) * DAY_NANOS),
            Self::Timestamp { nanos, .. } => Some(nanos),
            _ => None,
        }
    }

    /// Reads an ISO 8601 date, or date and time. An offset or `Z` makes it a zoned timestamp.
    pub fn parse_time(text: &str) -> Option<Self> {
        let pieces = jiff::fmt::temporal::Pieces::parse(text.trim()).ok()?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let nanos = local.duration_since(EPOCH).as_nanos();
        let offset = pieces.to_numeric_offset().map(|offset| i128::from(offset.seconds()));
        match (pieces.time(), offset) {
            _ if pieces.time_zone_annotation().is_some() && offset.is_none() => None,
            (None, _) => Some(Self::Date((nanos / DAY_NANOS).try_into().ok()?)),
            (Some(_), offset) => Some(Self::Timestamp {
                nanos: nanos - offset.unwrap_or(0) * 1_000_000_000,
                zoned: offset.is_some(),
            }),
        }
    }

    /// The kind of value, as error messages name it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Boolean(_) => "boolean",
            Self::Number { .. } | Self::Float(_) => "number",
            Self::Date(_) => "date",
            Self::Timestamp { zoned: false, .. } => "timestamp",
            Self::Timestamp { zoned: true, .. } => "timestamptz",
            Self::Text(_) => "text",
            Self::Binary(_) => "binary",
        }
    }
}

impl ColumnType {
    /// Whether values of the two types can be compared and joined.
    pub fn compares_with(&self, other: &Self) -> bool {
        self.example().compare(&other.example()).is_some()
    }

    pub(super) fn example(&self) -> Value {
        match self {
            Self::Boolean => Value::Boolean(false),
            Self::Date => Value::Date(0),
            Self::Timestamp { zone, .. } => Value::Timestamp { nanos: 0, zoned: zone.is_some() },
            Self::Text => Value::Text(String::new()),
            Self::Binary => Value::Binary(Vec::new()),
            _ => Value::Float(0.0),
        }
    }
}

/// A finite float as mantissa times a power of two.
fn decompose(value: f64) -> (i64, i32) {
    let fraction = (value.to_bits() & ((1 << 52) - 1)) as i64;
    let (magnitude, exponent) = match (value.to_bits() >> 52 & 0x7ff) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | 1 << 52, biased - 1075),
    };
    (if value < 0.0 { -magnitude } else { magnitude }, exponent)
}

impl fmt::Display for Value {
    /// Writes the value bare, without quotes; binary data is written in hexadecimal.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let civil = |nanos: i128| {
            let seconds = i64::try_from(nanos.div_euclid(1_000_000_000)).ok()?;
            let since = jiff::SignedDuration::new(seconds, nanos.rem_euclid(1_000_000_000) as i32);
            EPOCH.checked_add(since).ok()
        };
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Number { digits, scale: 0 } => write!(f, "{digits}"),
            Self::Number { digits, scale } => {
                let scale = usize::from(*scale);
                let text = format!("{:0>1$}", digits.unsigned_abs(), scale + 1);
                let (whole, fraction) = text.split_at(text.len() - scale);
                write!(f, "{}{whole}.{fraction}", if *digits < 0 { "-" } else { "" })
            }
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Date(days) => match self.nanos().and_then(civil) {
                Some(time) => write!(f, "{}", time.date()),
                None => write!(f, "1970-01-01 {days:+} days"),
            },
            Self::Timestamp { nanos, zoned } => match civil(*nanos) {
                Some(time) => {
                    write!(f, "{} {}{}", time.date(), time.time(), if *zoned { "Z" } else { "" })
                }
                None => write!(f, "1970-01-01 {nanos:+} ns"),
            },
            Self::Text(text) => f.write_str(text),
            Self::Binary(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
        }
    }
}

/// Reads what a binary format wrote.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)
    }
}

/// Exact in a binary format. In a report, integers, finite floats and booleans are themselves, and
/// all else is as it displays.
impl Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            _ if !serializer.is_human_readable() => Self::serialize(self, serializer),
            Self::Null => serializer.serialize_none(),
            Self::Boolean(value) => serializer.serialize_bool(value),
            Self::Number { digits, scale: 0 } => serializer.serialize_i128(digits),
            Self::Float(value) if value.is_finite() => serializer.serialize_f64(value),
            _ => serializer.collect_str(self),
        }
    }
}

macro_rules! value_from {
    ($($source:ty),* => |$value:ident| $convert:expr) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $convert
            }
        }
    )*};
}

value_from!(i8, i16, i32, i64, u8, u16, u32, u64 => |n| Self::Number { digits: n.into(), scale: 0 });
value_from!(i128 => |digits| Self::Number { digits, scale: 0 });
value_from!(bool => |value| Self::Boolean(value));
value_from!(f32 => |value| Self::Float(value.into()));
value_from!(f64 => |value| Self::Float(value));
value_from!(&str, &String => |text| Self::Text(text.to_owned()));
value_from!(String => |text| Self::Text(text));
value_from!(&[u8] => |bytes| Self::Binary(bytes.to_vec()));
value_from!(Vec<u8> => |bytes| Self::Binary(bytes));

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(digits: i128, scale: u8) -> Value {
        Value::Number { digits, scale }
    }

    #[test]
    fn numbers_of_every_kind_compare_by_exact_value() {
        let ascending = [
            Value::Float(f64::NEG_INFINITY),
            number(-(10i128.pow(38) - 1), 0),
            number(-15, 1),
            Value::Float(-5e-324),
            number(0, 38),
            Value::Float(5e-324),
            number(1, 1),
            Value::Float(0.1), // The float nearest 0.1 is a little above it.
            Value::Float(9_007_199_254_740_992.0),
            number(9_007_199_254_740_993, 0),
            Value::Float(1e300),
            Value::Float(f64::NAN),
        ];
        for (i, a) in ascending.iter().enumerate() {
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(a.compare(b), Some(i.cmp(&j)), "{a} against {b}");
            }
        }
        assert_eq!(number(150, 2).compare(&Value::Float(1.5)), Some(Ordering::Equal));
        assert_eq!(Value::from("1").compare(&number(1, 0)), None);
    }

    #[test]
    fn values_print_as_people_write_them() {
        assert_eq!(number(-5, 2).to_string(), "-0.05");
        assert_eq!(Value::Date(-1).to_string(), "1969-12-31");
        let instant = Value::Timestamp { nanos: 1_500_000_000, zoned: true };
        assert_eq!(instant.to_string(), "1970-01-01 00:00:01.5Z");
    }
}
