//! The types in which another library receives a result. No conversion here changes a value.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_cast::{CastOptions, can_cast_types, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};

/// `schema` with offset-based text and binary. Many of pyarrow's kernels take no view arrays.
pub fn replace_view_types(schema: &Schema) -> Schema {
    Schema::new(schema.fields().iter().map(replace_field_views).collect::<Vec<_>>())
}

fn replace_field_views(field: &FieldRef) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(replace_views(field.data_type())))
}

fn replace_views(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(item) => DataType::List(replace_field_views(item)),
        DataType::LargeList(item) => DataType::LargeList(replace_field_views(item)),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(replace_field_views).collect())
        }
        other => other.clone(),
    }
}

/// `requested` if the columns of `own` can be cast to it. The protocol lets a producer decline.
pub fn choose_schema(own: &SchemaRef, requested: Option<SchemaRef>) -> SchemaRef {
    let is_castable = |requested: &SchemaRef| {
        let mut pairs = own.fields().iter().zip(requested.fields());
        own.fields().len() == requested.fields().len()
            && pairs.all(|(from, to)| {
                let (source, target) = (from.data_type(), to.data_type());
                from.name() == to.name()
                    && can_cast_types(source, target)
                    && can_cast_types(target, source)
            })
    };
    requested.filter(is_castable).unwrap_or_else(|| Arc::clone(own))
}

/// Casts `batch` to `schema`, and fails if that would round, truncate or drop a value.
pub fn cast_batch(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    if batch.schema_ref().fields() == schema.fields() {
        return Ok(batch);
    }
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let cast_column = |(array, field): (&ArrayRef, &FieldRef)| {
        let (source, target) = (array.data_type(), field.data_type());
        let converted = cast_with_options(array, target, &options)?;
        let is_layout_change = replace_views(source) == replace_views(target);
        if is_layout_change || *cast_with_options(&converted, source, &options)? == **array {
            return Ok(converted);
        }
        let name = field.name();
        Err(ArrowError::CastError(format!("column {name:?} has a value that {target} cannot hold")))
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(cast_column);
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns.collect::<Result<_, _>>()?,
        &options,
    )
}

/// `error` with any NUL escaped, since the C stream interface passes it on as a C string.
pub fn escape_error(error: ArrowError) -> ArrowError {
    match error.to_string() {
        message if message.contains('\0') => {
            ArrowError::ExternalError(skipstone::printable(&message).into_owned().into())
        }
        _ => error,
    }
}
