//! Column types: their names, and their Arrow counterparts.

use std::fmt;
use std::str::FromStr;

use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use serde::{Deserialize, Serialize};

/// The widest decimal whose keys fit 64 bits.
pub(crate) const NARROW_DECIMAL_DIGITS: u8 = 18;
const MAX_DECIMAL_DIGITS: u8 = 38;

/// What a column holds. Any column may also hold NULL.
// The order of the variants is part of the file format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ColumnType {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    /// An exact number of `precision` digits (at most 38), `scale` of them after the point.
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    /// An instant if it has a zone, and otherwise a wall-clock time.
    Timestamp {
        unit: TimeUnit,
        zone: Option<String>,
    },
    Text,
    Binary,
}

/// The step between a timestamp column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum TimeUnit {
    Second,
    Milli,
    Micro,
    Nano,
}

impl TimeUnit {
    const ALL: [(Self, ArrowUnit, &str); 4] = [
        (Self::Second, ArrowUnit::Second, "s"),
        (Self::Milli, ArrowUnit::Millisecond, "ms"),
        (Self::Micro, ArrowUnit::Microsecond, "us"),
        (Self::Nano, ArrowUnit::Nanosecond, "ns"),
    ];

    /// The unit's length in nanoseconds.
    pub fn nanos(self) -> i64 {
        1000i64.pow(3 - self as u32)
    }
}

/// The types without parameters.
static SIMPLE: [(ColumnType, DataType, &str); 14] = [
    (ColumnType::Boolean, DataType::Boolean, "boolean"),
    (ColumnType::Int8, DataType::Int8, "int8"),
    (ColumnType::Int16, DataType::Int16, "int16"),
    (ColumnType::Int32, DataType::Int32, "int32"),
    (ColumnType::Int64, DataType::Int64, "int64"),
    (ColumnType::UInt8, DataType::UInt8, "uint8"),
    (ColumnType::UInt16, DataType::UInt16, "uint16"),
    (ColumnType::UInt32, DataType::UInt32, "uint32"),
    (ColumnType::UInt64, DataType::UInt64, "uint64"),
    (ColumnType::Float32, DataType::Float32, "float32"),
    (ColumnType::Float64, DataType::Float64, "float64"),
    (ColumnType::Date, DataType::Date32, "date"),
    (ColumnType::Text, DataType::Utf8View, "text"),
    (ColumnType::Binary, DataType::BinaryView, "binary"),
];

impl ColumnType {
    /// The type of the arrays that a query yields for this column.
    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Self::Timestamp { unit, zone } => DataType::Timestamp(
                TimeUnit::ALL[*unit as usize].1,
                zone.as_deref().map(Into::into),
            ),
            simple => SIMPLE
                .iter()
                .find(|entry| entry.0 == *simple)
                .map_or(DataType::Null, |entry| entry.1.clone()),
        }
    }

    /// Like [`ColumnType::to_arrow`], but with decimals in 64 bits where they fit.
    ///
    /// Readers yield this, so that joins move half the bytes. Few other programs read `Decimal64`.
    pub fn to_narrow_arrow(&self) -> DataType {
        match *self {
            Self::Decimal { precision, scale } if !self.has_byte_keys() => {
                DataType::Decimal64(precision, scale as i8)
            }
            _ => self.to_arrow(),
        }
    }

    /// Skipstone's name for an Arrow type, or else Arrow's.
    pub fn name_of(data_type: &DataType) -> String {
        Self::from_arrow(data_type).map_or_else(|| data_type.to_string(), |ty| ty.to_string())
    }

    /// The column type that holds every value of an Arrow type, if there is one.
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        use DataType as A;
        match data_type {
            A::Utf8 | A::LargeUtf8 | A::Null => Some(Self::Text),
            A::Binary | A::LargeBinary | A::FixedSizeBinary(_) => Some(Self::Binary),
            A::Dictionary(_, values) => Self::from_arrow(values),
            A::Decimal32(precision, scale)
            | A::Decimal64(precision, scale)
            | A::Decimal128(precision, scale) => {
                Self::decimal(*precision, (*scale).try_into().ok()?)
            }
            A::Date64 => Some(Self::Timestamp { unit: TimeUnit::Milli, zone: None }),
            A::Timestamp(unit, zone) => Some(Self::Timestamp {
                unit: TimeUnit::ALL.iter().find(|entry| entry.1 == *unit)?.0,
                zone: zone.as_deref().map(str::to_owned),
            }),
            simple => SIMPLE.iter().find(|entry| entry.1 == *simple).map(|entry| entry.0.clone()),
        }
    }

    fn decimal(precision: u8, scale: u8) -> Option<Self> {
        Some(Self::Decimal { precision, scale }).filter(Self::is_valid)
    }

    /// Whether its parameters are in range, as they may not be in stored or received bytes.
    pub fn is_valid(&self) -> bool {
        match *self {
            Self::Decimal { precision, scale } => {
                (1..=MAX_DECIMAL_DIGITS).contains(&precision) && scale <= precision
            }
            _ => true,
        }
    }

    /// Whether this type's keys are byte strings rather than 64-bit integers.
    #[inline]
    pub fn has_byte_keys(&self) -> bool {
        match self {
            Self::Decimal { precision, .. } => *precision > NARROW_DECIMAL_DIGITS,
            other => matches!(other, Self::Text | Self::Binary),
        }
    }

    /// Whether this is `float32` or `float64`.
    #[inline]
    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => f.pad(&format!("decimal({precision},{scale})")),
            Self::Timestamp { unit, zone } => {
                let name = if zone.is_some() { "timestamptz" } else { "timestamp" };
                match unit {
                    TimeUnit::Micro => f.pad(name),
                    unit => f.pad(&format!("{name}({})", TimeUnit::ALL[*unit as usize].2)),
                }
            }
            simple => f.pad(SIMPLE.iter().find(|entry| entry.0 == *simple).map_or("", |e| e.2)),
        }
    }
}

impl FromStr for ColumnType {
    type Err = String;

    /// Reads the names that `Display` writes, and SQL's usual names for the same types.
    fn from_str(text: &str) -> Result<Self, String> {
        parse(&text.to_ascii_lowercase().replace(' ', "")).ok_or_else(|| {
            format!(
                "{text:?} is not a type. The types are boolean, int8 to int64, uint8 to uint64, \
                 float32, float64, decimal(DIGITS,SCALE) with up to 38 digits, date, timestamp, \
                 timestamptz, text and binary"
            )
        })
    }
}

fn parse(text: &str) -> Option<ColumnType> {
    let (name, arguments) = match text.split_once('(') {
        Some((name, rest)) => (name, Some(rest.strip_suffix(')')?)),
        None => (text, None),
    };
    match (name, arguments) {
        ("decimal" | "numeric", Some(arguments)) => {
            let (precision, scale) = arguments.split_once(',').unwrap_or((arguments, "0"));
            ColumnType::decimal(precision.parse().ok()?, scale.parse().ok()?)
        }
        ("timestamp" | "timestamptz", unit) => Some(ColumnType::Timestamp {
            unit: TimeUnit::ALL.iter().find(|entry| entry.2 == unit.unwrap_or("us"))?.0,
            zone: (name == "timestamptz").then(|| "+00:00".to_owned()),
        }),
        ("bool", None) => Some(ColumnType::Boolean),
        ("int" | "integer" | "bigint", None) => Some(ColumnType::Int64),
        ("float" | "double", None) => Some(ColumnType::Float64),
        ("string" | "varchar", None) => Some(ColumnType::Text),
        ("blob", None) => Some(ColumnType::Binary),
        (name, None) => SIMPLE.iter().find(|entry| entry.2 == name).map(|entry| entry.0.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_arrow_types_lead_back_to_the_type() {
        let others = ["decimal(38,4)", "timestamp", "timestamp(s)", "timestamptz(ns)"];
        for name in SIMPLE.iter().map(|entry| entry.2).chain(others) {
            let parsed: ColumnType = name.parse().unwrap();
            assert_eq!(parsed.to_string(), name);
            assert_eq!(ColumnType::from_arrow(&parsed.to_arrow()), Some(parsed));
        }
        for name in ["decimal(39,0)", "decimal(2,3)", "timestamp(h)", "text(", "money"] {
            assert!(name.parse::<ColumnType>().is_err(), "{name}");
        }
    }
}
