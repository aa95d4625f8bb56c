//! Reads Parquet files as Arrow batches, in order, decoding groups of columns in parallel.
//!
//! It holds one page and one dictionary for each column, however large the row groups are.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader, new_null_array};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use rayon::prelude::*;
use skipstone_storage::{ColumnType, KeyArray};

use super::ParquetProblem;
use super::columns::{FileLayout, Survey, is_int96, row_count};
use super::file::ParquetFile;
use crate::columns::Matching;
use crate::error::Quoted;
use crate::partition::repeat_value;
use crate::{Column, Decision, Error, Input, Period, Result};

const BATCH_BYTES: u64 = 8 << 20;
const BATCH_ROWS: u64 = 64 << 10;
const COLUMN_GROUPS: usize = 32;

/// Batches whose Arrow types are those of [`ColumnType::to_arrow`](skipstone_storage::ColumnType).
///
/// A failure is an [`ArrowError::ExternalError`] that holds an [`Error`].
pub struct ParquetReader {
    survey: Survey,
    columns: Vec<Column>,
    schema: SchemaRef,
    size: u64,
    unread: std::vec::IntoIter<(ParquetFile, FileLayout)>,
    current: Option<OpenFile>,
}

struct OpenFile {
    file: ParquetFile,
    /// Each reads the next few columns of the file.
    groups: Vec<ParquetRecordBatchReader>,
    layout: FileLayout,
    /// One for each of the file's columns.
    periods: Vec<Option<Period>>,
    rows_read: u64,
    rows_left: u64,
}

impl ParquetReader {
    /// Matches the columns of `inputs` by name, and widens their types. Pipes are copied to `spool_dir`.
    pub fn open(inputs: Vec<Input>, spool_dir: &Path) -> Result<Self> {
        Self::open_with(inputs, spool_dir, Matching::Overlapping, &[])
    }

    /// A partition column in `declared_types` is read as that type.
    pub(super) fn open_with(
        inputs: Vec<Input>,
        spool_dir: &Path,
        matching: Matching,
        declared_types: &[(String, ColumnType)],
    ) -> Result<Self> {
        let files = inputs.into_iter().map(|input| ParquetFile::new(input, spool_dir));
        let files = files.collect::<Result<Vec<_>>>()?;
        let mut survey = Survey::default();
        files.iter().try_for_each(|file| survey.add(file, matching))?;
        let columns = survey.finish(declared_types)?;
        let fields = columns.iter().map(|c| Field::new(&c.name, c.column_type.to_arrow(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let size = files.iter().map(|file| file.size).sum();
        let unread: Vec<_> = files.into_iter().zip(std::mem::take(&mut survey.layouts)).collect();
        Ok(Self { survey, columns, schema, size, unread: unread.into_iter(), current: None })
    }

    /// What was done to fit the files together.
    pub fn decisions(&self) -> &[Decision] {
        &self.survey.decisions
    }

    /// The columns, as a table would have them.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows that all the batches hold.
    pub fn row_count(&self) -> u64 {
        self.survey.rows
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(open) = self.current.as_mut().filter(|open| open.rows_left > 0) {
                return open.next_batch(&self.schema, &self.columns).map(Some);
            }
            let Some((file, layout)) = self.unread.next() else { return Ok(None) };
            self.current = Some(self.start(file, layout)?);
        }
    }

    fn start(&self, file: ParquetFile, layout: FileLayout) -> Result<OpenFile> {
        let (bytes, footer) = file.open()?;
        let mut decoded: Vec<_> = footer.schema().fields().to_vec();
        if decoded.len() + usize::from(layout.range_index.is_some()) != layout.types.len() {
            return Err(Error::InputChanged);
        }
        let periods = decoded.iter().map(|field| Period::from_field(field));
        let periods = periods.collect::<Result<Vec<_>, _>>()?;
        for (field, column) in layout.fields.iter().zip(self.schema.fields()) {
            let Some(field) = field.filter(|&field| field < decoded.len()) else { continue };
            let data_type = match is_int96(&footer, field) {
                true => column.data_type().clone(),
                false => decoded_type(decoded[field].data_type()),
            };
            decoded[field] = Arc::new(Field::clone(&decoded[field]).with_data_type(data_type));
        }
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(decoded)));
        let places: Vec<usize> = (0..periods.len()).collect();
        let groups = file.decode(|| {
            let footer = ArrowReaderMetadata::try_new(Arc::clone(footer.metadata()), options)?;
            let reader = |group: &[usize]| {
                let mask = ProjectionMask::roots(footer.parquet_schema(), group.iter().copied());
                ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), footer.clone())
                    .with_projection(mask)
                    .with_batch_size(batch_rows(&footer))
                    .build()
            };
            places.chunks(places.len().div_ceil(COLUMN_GROUPS)).map(reader).collect()
        })?;
        Ok(OpenFile { file, groups, layout, periods, rows_read: 0, rows_left: row_count(&footer) })
    }
}

impl OpenFile {
    /// The next `row_count` values of the column at `index`, given the file's decoded `arrays`.
    fn read_column(
        layout: &FileLayout,
        periods: &[Option<Period>],
        (index, column): (usize, &Column),
        arrays: &[&ArrayRef],
        rows: std::ops::Range<u64>,
    ) -> Result<ArrayRef, ParquetProblem> {
        let row_count = (rows.end - rows.start) as usize;
        let unconvertible = |error: ArrowError| ParquetProblem::Unconvertible(error.to_string());
        let field = layout.fields.get(index).copied().flatten();
        let Some((field, file_type)) = field.and_then(|f| Some((f, layout.types[f].as_ref()?)))
        else {
            return match layout.partition_values.iter().find(|(column, _)| *column == index) {
                Some((_, value)) => repeat_value(value, 0, row_count).map_err(unconvertible),
                None => Ok(new_null_array(&column.column_type.to_arrow(), row_count)),
            };
        };
        let array = match (&layout.range_index, periods.get(field)) {
            (Some(range), None) => range.generate_values(rows.start, row_count),
            (_, Some(Some(period))) => {
                period.convert_ordinals(arrays[field]).map_err(unconvertible)?
            }
            _ => Arc::clone(arrays[field]),
        };
        convert_array(&array, file_type, column)
    }

    fn next_batch(&mut self, schema: &SchemaRef, columns: &[Column]) -> Result<RecordBatch> {
        let file = &self.file;
        let damaged = |cause: String| ParquetProblem::Damaged(cause).of(&file.name);
        let miscounted = || damaged("its pages and its footer count different rows".to_owned());
        let decode =
            |group: &mut ParquetRecordBatchReader| file.decode(|| Ok(group.next().transpose()?));
        let parts = self.groups.par_iter_mut().map(|group| decode(group)?.ok_or_else(miscounted));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let arrays: Vec<&ArrayRef> = parts.iter().flat_map(RecordBatch::columns).collect();
        let row_count = arrays.first().map_or(0, |array| array.len());
        let rows = self.rows_read..self.rows_read + row_count as u64;
        let read_column = |column| {
            Self::read_column(&self.layout, &self.periods, column, &arrays, rows.clone())
                .map_err(|problem| problem.of(&file.name))
        };
        let columns = columns.par_iter().enumerate().map(read_column).collect::<Result<_>>()?;
        self.rows_read = rows.end;
        let batch = RecordBatch::try_new(Arc::clone(schema), columns)
            .map_err(|error| damaged(error.to_string()))?;
        let rows_left = self.rows_left.checked_sub(batch.num_rows() as u64);
        self.rows_left = rows_left.ok_or_else(miscounted)?;
        if self.rows_left == 0 {
            for group in &mut self.groups {
                decode(group)?.map_or(Ok(()), |_| Err(miscounted()))?;
            }
        }
        Ok(batch)
    }
}

/// Converts the file's `array` to the type of `column`. `file_type` is the type that it represents.
fn convert_array(
    array: &ArrayRef,
    file_type: &ColumnType,
    column: &Column,
) -> Result<ArrayRef, ParquetProblem> {
    let array = match (file_type, array.as_binary_view_opt()) {
        (ColumnType::Text, Some(bytes)) => bytes
            .clone()
            .to_string_view()
            .map(|text| Arc::new(text) as _)
            .map_err(|e| e.to_string()),
        _ if *array.data_type() == column.column_type.to_arrow() => return Ok(Arc::clone(array)),
        _ => KeyArray::narrow(array),
    };
    let converted = column.column_type.convert_exactly(array.map_err(ParquetProblem::Damaged)?);
    converted.and_then(|array| KeyArray::widen(&array)).map_err(|problem| {
        ParquetProblem::Unconvertible(format!(
            "the column {} {problem}, its type across the files; export them with the same types",
            Quoted(&column.name)
        ))
    })
}

/// Strings are decoded as views of their page, so a long one that repeats is not copied.
fn decoded_type(stored: &DataType) -> DataType {
    match stored {
        DataType::Dictionary(_, values) => decoded_type(values),
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        other => other.clone(),
    }
}

/// Few enough that a batch of the file's widest rows stays near [`BATCH_BYTES`].
fn batch_rows(footer: &ArrowReaderMetadata) -> usize {
    let groups = footer.metadata().row_groups().iter();
    let stored = groups.filter_map(|group| group.total_byte_size().checked_div(group.num_rows()));
    let decoded = 8 * footer.schema().fields().len() as u64;
    let row_bytes = stored.max().unwrap_or(0).unsigned_abs().max(decoded);
    (BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS) as usize
}

impl Iterator for ParquetReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_batch().map_err(|error: Error| {
            (self.current, self.unread) = Default::default();
            ArrowError::ExternalError(Box::new(error))
        });
        next.transpose()
    }
}

impl RecordBatchReader for ParquetReader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}
