//! Rows as an Arrow IPC stream or file, with the types that a query yields.

use std::sync::Arc;

use super::ResultRows;
use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::DataType;

use super::Destination;

pub fn write_stream(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let mut stream = StreamWriter::try_new(Vec::new(), &rows.schema())?;
    while let Some(batch) = rows.next_batch() {
        stream.write(&compact_batch(&batch?)?)?;
        out.drain(stream.get_mut())?;
    }
    out.write(&stream.into_inner()?)
}

/// Writes the random-access format, also known as Feather version 2.
pub fn write_file(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let mut file = FileWriter::try_new(Vec::new(), &rows.schema())?;
    while let Some(batch) = rows.next_batch() {
        file.write(&compact_batch(&batch?)?)?;
        out.drain(file.get_mut())?;
    }
    out.write(&file.into_inner()?)
}

fn compact_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?)
}

/// Views may point into a whole dictionary or build side, which every batch would then repeat.
fn compact(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => Arc::clone(array),
    }
}
