//! Rows as a Parquet file compressed with zstd, its columns encoded in parallel.
//!
//! One row group is held in memory. Parquet has no seconds, so those become milliseconds.

use std::sync::Arc;

use super::ResultRows;
use anyhow::{Context, Result};
use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMillisecondType, TimestampSecondType};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowLeafColumn, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::Destination;

/// A row group ends with the batch that takes it past either bound.
const GROUP_ROWS: usize = 512 << 10;
const GROUP_BYTES: usize = 64 << 20;

/// Each dictionary encoder allocates tens of kilobytes, and a wider row group is too short to gain.
const MAX_DICTIONARY_COLUMNS: usize = 1024;

pub fn write(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let fields: Vec<Field> = rows.schema().fields().iter().map(written_field).collect();
    let zstd = Compression::ZSTD(ZstdLevel::default());
    let properties = WriterProperties::builder()
        .set_compression(zstd)
        .set_dictionary_enabled(fields.len() <= MAX_DICTIONARY_COLUMNS)
        .build();
    let schema = Arc::new(Schema::new(fields.clone()));
    let (mut file, groups) =
        ArrowWriter::try_new(Vec::new(), schema, Some(properties))?.into_serialized_writer()?;

    let (mut columns, mut group_rows) = (Vec::new(), 0);
    while let Some(batch) = rows.next_batch() {
        let batch = batch?;
        if columns.is_empty() {
            columns = groups.create_column_writers(file.flushed_row_groups().len())?;
        }
        // A nested column has a writer for each of its leaves.
        let leaves = (&fields, batch.columns()).into_par_iter();
        let leaves = leaves.map(|(field, array)| split_into_leaves(array, field));
        let leaves: Vec<_> = leaves.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        (&mut columns, &leaves)
            .into_par_iter()
            .try_for_each(|(column, leaf)| column.write(leaf))?;
        group_rows += batch.num_rows();
        let bytes: usize = columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum();
        if group_rows >= GROUP_ROWS || bytes >= GROUP_BYTES {
            end_group(std::mem::take(&mut columns), &mut file)?;
            group_rows = 0;
            out.drain(file.inner_mut())?;
        }
    }
    if group_rows > 0 {
        end_group(columns, &mut file)?;
    }
    out.write(&file.into_inner()?)
}

/// Readers take the file's Arrow types as a hint, and many do less with views than with strings.
fn written_field(field: &FieldRef) -> Field {
    Field::clone(field).with_data_type(match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        other => other.clone(),
    })
}

fn split_into_leaves(array: &ArrayRef, field: &Field) -> Result<Vec<ArrowLeafColumn>> {
    let array = match array.as_primitive_opt::<TimestampSecondType>() {
        None => Arc::clone(array),
        Some(seconds) => {
            let millis = seconds.try_unary::<_, TimestampMillisecondType, _>(|second| {
                second.checked_mul(1000).with_context(|| {
                    let name = field.name();
                    format!(
                        "{name:?} has a time too far off for Parquet; use --format arrow or csv"
                    )
                })
            })?;
            Arc::new(millis.with_data_type(field.data_type().clone()))
        }
    };
    let field = field.clone().with_data_type(array.data_type().clone());
    Ok(compute_leaves(&field, &array)?)
}

fn end_group(
    columns: Vec<ArrowColumnWriter>,
    file: &mut SerializedFileWriter<Vec<u8>>,
) -> Result<()> {
    let chunks: Vec<_> = columns.into_par_iter().map(ArrowColumnWriter::close).collect();
    let mut group = file.next_row_group()?;
    chunks.into_iter().try_for_each(|chunk| chunk?.append_to_row_group(&mut group))?;
    group.close()?;
    Ok(())
}
