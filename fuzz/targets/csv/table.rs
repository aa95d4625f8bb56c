//! What the loader made of a file, as plain values that can be compared and printed.

use std::fs;
use std::io::Cursor;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float64Type, Int8Type, Int64Type, TimestampMicrosecondType,
    TimestampNanosecondType, TimestampSecondType, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType};
use skipstone_loader::{Column, Decision, Input, LoadOptions, read};
use skipstone_storage::{ColumnType, TimeUnit};

#[derive(Debug, PartialEq)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Column by column.
    pub values: Vec<Vec<Value>>,
    /// The file of bad rows, if one was asked for.
    pub rejects: String,
    decisions: Vec<Decision>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    /// Digits, and how many of them follow the point.
    Exact(i128, u8),
    FloatBits(u64),
    /// A date or a timestamp, from the start of 1970.
    Nanos(i128),
    Text(String),
}

impl Table {
    /// Fails with the loader's message.
    pub fn read(file: &[u8], options: &LoadOptions) -> Result<Self, String> {
        let input = Input::reader("fuzz", Cursor::new(file.to_vec()));
        let reader = read(vec![input], options).map_err(|error| error.to_string())?;
        let (columns, decisions, rows) = (reader.columns(), reader.decisions(), reader.row_count());
        let mut rejects = String::new();
        if let Some(path) = &options.rejects {
            rejects = fs::read_to_string(path).unwrap();
            fs::remove_file(path).unwrap();
        }
        assert_eq!(rejects.lines().count() as u64, reader.rejected_rows());
        let mut values = vec![Vec::new(); columns.len()];
        for batch in reader {
            // A given type may fail only now, if the column never settles how to read a value.
            let batch = batch.map_err(|error| error.to_string())?;
            for ((values, column), array) in values.iter_mut().zip(&columns).zip(batch.columns()) {
                values.extend((0..array.len()).map(|row| value(array, row, &column.column_type)));
            }
        }
        assert!(values.iter().all(|values| values.len() as u64 == rows), "wrong row count");
        Ok(Self { columns, values, rejects, decisions })
    }
}

fn value(array: &dyn Array, row: usize, column_type: &ColumnType) -> Value {
    fn wide<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, row: usize) -> i128 {
        array.as_primitive::<T>().value(row).into()
    }
    match *column_type {
        _ if array.is_null(row) => Value::Null,
        ColumnType::Boolean => Value::Boolean(array.as_boolean().value(row)),
        ColumnType::Int8 => Value::Exact(wide::<Int8Type>(array, row), 0),
        ColumnType::Int64 => Value::Exact(wide::<Int64Type>(array, row), 0),
        ColumnType::UInt64 => Value::Exact(wide::<UInt64Type>(array, row), 0),
        ColumnType::Decimal { precision, scale } => {
            let digits = wide::<Decimal128Type>(array, row);
            assert!(digits.abs() < 10i128.pow(precision.into()), "{digits} in {column_type}");
            Value::Exact(digits, scale)
        }
        ColumnType::Float64 => {
            Value::FloatBits(array.as_primitive::<Float64Type>().value(row).to_bits())
        }
        ColumnType::Date => Value::Nanos(wide::<Date32Type>(array, row) * 86_400_000_000_000),
        ColumnType::Timestamp { unit, .. } => {
            let ticks = match unit {
                TimeUnit::Second => wide::<TimestampSecondType>(array, row),
                TimeUnit::Micro => wide::<TimestampMicrosecondType>(array, row),
                _ => wide::<TimestampNanosecondType>(array, row),
            };
            Value::Nanos(ticks * i128::from(unit.nanos()))
        }
        ColumnType::Text => Value::Text(array.as_string_view().value(row).into()),
        _ => panic!("{column_type} was neither given nor should be inferred"),
    }
}
