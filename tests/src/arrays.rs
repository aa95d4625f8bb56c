//! Plain values as Arrow arrays and back, without the engine's own conversions.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryViewArray, BooleanArray, PrimitiveArray, StringViewArray,
};
use skipstone::{ColumnType, TimeUnit, Value};

/// Runs `$with!(ArrowType)` for a type whose values are whole numbers of some unit.
macro_rules! whole_number_type {
    ($ty:expr, $with:ident) => {
        match $ty {
            ColumnType::Int8 => $with!(Int8Type),
            ColumnType::Int16 => $with!(Int16Type),
            ColumnType::Int32 => $with!(Int32Type),
            ColumnType::Int64 => $with!(Int64Type),
            ColumnType::UInt8 => $with!(UInt8Type),
            ColumnType::UInt16 => $with!(UInt16Type),
            ColumnType::UInt32 => $with!(UInt32Type),
            ColumnType::UInt64 => $with!(UInt64Type),
            ColumnType::Date => $with!(Date32Type),
            ColumnType::Timestamp { unit, .. } => match unit {
                TimeUnit::Second => $with!(TimestampSecondType),
                TimeUnit::Milli => $with!(TimestampMillisecondType),
                TimeUnit::Micro => $with!(TimestampMicrosecondType),
                TimeUnit::Nano => $with!(TimestampNanosecondType),
            },
            _ => $with!(Decimal128Type),
        }
    };
}

/// The value that is `units` of the smallest step of `ty`.
pub(crate) fn from_units(ty: &ColumnType, units: i128) -> Value {
    match ty {
        ColumnType::Date => Value::Date(units.try_into().unwrap()),
        ColumnType::Timestamp { unit, zone } => {
            Value::Timestamp { nanos: units * i128::from(unit.nanos()), zoned: zone.is_some() }
        }
        ColumnType::Decimal { scale, .. } => Value::Number { digits: units, scale: *scale },
        _ => units.into(),
    }
}

fn to_units(ty: &ColumnType, value: &Value) -> Option<i128> {
    let units = match (value, ty) {
        (Value::Null, _) => return None,
        (Value::Date(days), _) => (*days).into(),
        (Value::Number { digits, .. }, _) => *digits,
        (Value::Timestamp { nanos, .. }, ColumnType::Timestamp { unit, .. }) => {
            nanos / i128::from(unit.nanos())
        }
        _ => 0,
    };
    assert!(from_units(ty, units) == *value, "{value:?} is not a {ty}");
    Some(units)
}

pub(crate) fn to_array<'a>(ty: &ColumnType, values: impl Iterator<Item = &'a Value>) -> ArrayRef {
    macro_rules! plain {
        ($array:ty, $variant:ident($inner:ident) => $native:expr) => {
            Arc::new(<$array>::from_iter(values.map(|value| match value {
                Value::$variant($inner) => Some($native),
                Value::Null => None,
                _ => panic!("{value:?} is not a {ty}"),
            })))
        };
    }
    macro_rules! whole {
        ($arrow:ty) => {
            Arc::new(primitives::<$arrow>(ty, values))
        };
    }
    match ty {
        ColumnType::Boolean => plain!(BooleanArray, Boolean(value) => *value),
        ColumnType::Float32 => plain!(PrimitiveArray<Float32Type>, Float(value) => *value as f32),
        ColumnType::Float64 => plain!(PrimitiveArray<Float64Type>, Float(value) => *value),
        ColumnType::Text => plain!(StringViewArray, Text(value) => value),
        ColumnType::Binary => plain!(BinaryViewArray, Binary(value) => value),
        _ => whole_number_type!(ty, whole),
    }
}

fn primitives<'a, T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
    ty: &ColumnType,
    values: impl Iterator<Item = &'a Value>,
) -> PrimitiveArray<T> {
    let native = |value| to_units(ty, value).map(|units| T::Native::try_from(units).ok().unwrap());
    PrimitiveArray::<T>::from_iter(values.map(native)).with_data_type(ty.to_arrow())
}

pub(crate) fn from_array(ty: &ColumnType, array: &dyn Array) -> Vec<Value> {
    array.to_data().validate_full().unwrap();
    macro_rules! whole {
        ($arrow:ty) => {{
            let units = array.as_primitive::<$arrow>().iter();
            units.map(|units| units.map(|units| from_units(ty, units.into())).into()).collect()
        }};
    }
    match ty {
        ColumnType::Boolean => crate::values(array.as_boolean()),
        ColumnType::Float32 => crate::values(array.as_primitive::<Float32Type>()),
        ColumnType::Float64 => crate::values(array.as_primitive::<Float64Type>()),
        ColumnType::Text => crate::values(array.as_string_view()),
        ColumnType::Binary => crate::values(array.as_binary_view()),
        _ => whole_number_type!(ty, whole),
    }
}
