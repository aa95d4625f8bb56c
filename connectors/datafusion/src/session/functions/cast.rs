//! The casts whose result in Arrow differs from DuckDB's.
//!
//! The second argument is a NULL of the target type, and the third is that type's name. DataFusion
//! takes timestamps of different zones for one literal, and so would take two casts for one.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float32Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{exec_err, internal_err};
use datafusion::error::Result;

use super::ReturnType::Argument;
use super::{Call, Function, format, parse, temporal};

pub(super) const FUNCTIONS: &[Function] = &[CONVERT, TRY_CONVERT];

pub const CONVERT: Function = Function {
    name: "convert_value",
    return_type: Argument(1),
    invoke: |call| convert_values(call, OnFailure::Error),
};

pub const TRY_CONVERT: Function = Function {
    name: "try_convert_value",
    return_type: Argument(1),
    invoke: |call| convert_values(call, OnFailure::Null),
};

/// What a cast gives for a value that the target type cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Error,
    Null,
}

fn convert_values(call: &Call, on_failure: OnFailure) -> Result<ArrayRef> {
    let values = call.get_array(0)?;
    match (values.data_type(), call.return_type) {
        (from, to) if from.is_string() => parse::parse_text(&call.get_text(0)?, to, on_failure),
        (_, DataType::Utf8View) => format::format_values(&values),
        (DataType::Timestamp(..), to) => temporal::convert_timestamps(&values, to),
        (DataType::Float64, DataType::Float32) => {
            let narrow = |value: Option<f64>| match value {
                Some(value) if value.is_finite() && (value as f32).is_infinite() => {
                    match on_failure {
                        OnFailure::Error => exec_err!("{value:e} is out of range for float32"),
                        OnFailure::Null => Ok(None),
                    }
                }
                _ => Ok(value.map(|value| value as f32)),
            };
            let values = values.as_primitive::<Float64Type>();
            Ok(Arc::new(values.iter().map(narrow).collect::<Result<Float32Array>>()?))
        }
        (from, to) => internal_err!("convert_value cannot convert {from} to {to}"),
    }
}
