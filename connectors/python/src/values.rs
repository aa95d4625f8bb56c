//! Rows on their way in: Arrow streams and plain lists. And single values on their way out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, Float64Array, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyString};
use pyo3_arrow::PyArrayReader;
use skipstone::storage::KeyArray;
use skipstone::{ColumnType, TimeUnit, Value};
use skipstone_loader::Period;

use crate::errors::{input, raise};

pub type Reader = Box<dyn RecordBatchReader + Send>;

/// The stream of an object with `__arrow_c_stream__`. One of bare values gives a column called `name`.
pub fn reader_of(stream: &Bound<'_, PyAny>, name: &str) -> PyResult<Reader> {
    let arrays = stream.extract::<PyArrayReader>()?.into_reader()?;
    let root = arrays.field();
    let (fields, is_table) = match root.data_type() {
        DataType::Struct(fields) => {
            (fields.iter().map(|field| Field::clone(field)).collect(), true)
        }
        _ => (vec![Field::clone(root).with_name(name)], false),
    };
    let periods =
        fields.iter().map(Period::from_field).collect::<Result<Vec<_>, _>>().map_err(raise)?;
    let convert_field = |(field, period): (Field, &Option<Period>)| match period {
        Some(period) => Field::new(field.name(), period.get_column_type().to_arrow(), true),
        None => field.with_nullable(true),
    };
    let schema = Arc::new(Schema::new(
        fields.into_iter().zip(&periods).map(convert_field).collect::<Vec<_>>(),
    ));
    let of_batches = Arc::clone(&schema);
    let batch = move |array: ArrayRef| {
        let mut columns = if is_table { array.as_struct().flatten().1 } else { vec![array] };
        for (column, period) in columns.iter_mut().zip(&periods) {
            if let Some(period) = period {
                *column = period.convert_ordinals(column)?;
            }
        }
        RecordBatch::try_new(Arc::clone(&of_batches), columns)
    };
    Ok(Box::new(RecordBatchIterator::new(arrays.map(move |array| batch(array?)), schema)))
}

/// Rows that are all in memory, so that a query on them can be run again.
#[pyclass(frozen, module = "skipstone._native")]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Batches {
    pub fn reader(&self) -> Reader {
        Box::new(RecordBatchIterator::new(
            self.batches.clone().into_iter().map(Ok),
            Arc::clone(&self.schema),
        ))
    }
}

#[pymethods]
impl Batches {
    #[staticmethod]
    fn of_stream(py: Python<'_>, stream: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let reader = reader_of(stream, name)?;
        let schema = reader.schema();
        let batches = py.detach(|| reader.collect::<Result<_, _>>()).map_err(raise)?;
        Ok(Self { schema, batches })
    }

    #[staticmethod]
    fn of_lists(columns: Vec<(String, Vec<Bound<'_, PyAny>>)>) -> PyResult<Self> {
        let array = |(name, items): &(String, Vec<Bound<'_, PyAny>>)| {
            let values = items.iter().map(value_of).collect::<PyResult<Vec<_>>>()?;
            let array =
                type_of(&values).array_of(&values).map(|array| restore_zero_signs(array, &values));
            Ok((
                name.clone(),
                array.map_err(|problem| input(format!("the list for {name:?} {problem}")))?,
                true,
            ))
        };
        let arrays = columns.iter().map(array).collect::<PyResult<Vec<_>>>()?;
        let batch = RecordBatch::try_from_iter_with_nullable(arrays).map_err(raise)?;
        Ok(Self { schema: batch.schema(), batches: vec![batch] })
    }
}

/// `array` is built from keys, which do not tell -0.0 from 0.0.
fn restore_zero_signs(array: ArrayRef, values: &[Value]) -> ArrayRef {
    let Some(floats) = array.as_primitive_opt::<Float64Type>() else { return array };
    let restore = |(stored, value): (Option<f64>, &Value)| match value {
        Value::Float(original) => Some(*original),
        _ => stored,
    };
    Arc::new(floats.iter().zip(values).map(restore).collect::<Float64Array>())
}

/// Dates and times come as a tuple of their ISO text, and decimals as one of digits and scale.
pub fn value_of(item: &Bound<'_, PyAny>) -> PyResult<Value> {
    if item.is_none() {
        Ok(Value::Null)
    } else if let Ok(flag) = item.cast::<PyBool>() {
        Ok(flag.is_true().into())
    } else if let Ok(float) = item.cast::<PyFloat>() {
        Ok(float.value().into())
    } else if let Ok(text) = item.cast::<PyString>() {
        Ok(text.to_cow()?.into_owned().into())
    } else if let Ok(bytes) = item.cast::<PyBytes>() {
        Ok(bytes.as_bytes().into())
    } else if let Ok(digits) = item.extract::<i64>().map(i128::from).or_else(|_| item.extract()) {
        Ok(digits.into())
    } else if let Ok((digits, scale)) = item.extract() {
        Ok(Value::Number { digits, scale })
    } else {
        let time = item.extract::<(String,)>().ok().and_then(|(text,)| Value::parse_time(&text));
        time.ok_or_else(|| input(format!("{item:?} is not a value that Skipstone can hold")))
    }
}

/// The type that best holds `values`. If they differ in kind, some will not fit it.
fn type_of(values: &[Value]) -> ColumnType {
    let any = |test: fn(&Value) -> bool| values.iter().any(test);
    let scale = |value: &Value| if let Value::Number { scale, .. } = *value { scale } else { 0 };
    match values.iter().find(|value| **value != Value::Null) {
        Some(Value::Boolean(_)) => ColumnType::Boolean,
        Some(Value::Binary(_)) => ColumnType::Binary,
        None | Some(Value::Null | Value::Text(_)) => ColumnType::Text,
        Some(Value::Date(_) | Value::Timestamp { .. })
            if any(|value| matches!(value, Value::Timestamp { .. })) =>
        {
            let zoned = any(|value| matches!(value, Value::Timestamp { zoned: true, .. }));
            ColumnType::Timestamp { unit: TimeUnit::Micro, zone: zoned.then(|| "UTC".to_owned()) }
        }
        Some(Value::Date(_) | Value::Timestamp { .. }) => ColumnType::Date,
        _ if any(|value| matches!(value, Value::Float(_))) => ColumnType::Float64,
        _ if any(
            |value| matches!(*value, Value::Number { digits, scale } if scale > 0 || i64::try_from(digits).is_err()),
        ) =>
        {
            ColumnType::Decimal {
                precision: 38,
                scale: values.iter().map(scale).max().unwrap_or(0).min(38),
            }
        }
        _ => ColumnType::Int64,
    }
}

/// A column as Python objects. Decimals, dates and times are text, which the package converts.
pub fn objects<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Bound<'py, PyAny>>> {
    // Keys do not tell -0.0 from 0.0.
    if let Some(floats) = array.as_primitive_opt::<Float64Type>() {
        return floats.iter().map(|float| float.into_bound_py_any(py)).collect();
    } else if let Some(floats) = array.as_primitive_opt::<Float32Type>() {
        return floats.iter().map(|float| float.into_bound_py_any(py)).collect();
    }
    let (keys, ty) =
        KeyArray::typed(&skipstone_cli::printable_array(array).map_err(raise)?).map_err(input)?;
    let object = |value| match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Boolean(flag) => flag.into_bound_py_any(py),
        Value::Number { digits, .. } if !matches!(ty, ColumnType::Decimal { .. }) => {
            digits.into_bound_py_any(py)
        }
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Binary(bytes) => PyBytes::new(py, &bytes).into_bound_py_any(py),
        other => other.to_string().into_bound_py_any(py),
    };
    keys.iter().map(|key| object(key.map_or(Value::Null, |key| ty.value_of(key)))).collect()
}
