//! Reads inputs as typed Arrow batches, writing no table.
//!
//! A schema must be known before the first batch, so the input is always read twice: once in
//! [`read`], to settle the types and find malformed rows, and again as the batches are pulled.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{ArrayRef, BinaryViewArray, RecordBatch, RecordBatchReader, StringViewArray};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use skipstone_storage::ColumnType;

use crate::job::Job;
use crate::pass::{Pass, Plans, Wave, guess_types};
use crate::rejects::Rejects;
use crate::spellings::preserve_spellings;
use crate::typing::Typing;
use crate::{Column, Decision, Input, LoadOptions, Result};

/// Settles the types of `inputs`, and returns a reader of their rows, in order.
pub fn read(inputs: Vec<Input>, options: &LoadOptions) -> Result<BatchReader> {
    let spool_dir = options.spool_dir.clone().unwrap_or_else(std::env::temp_dir);
    let rejects = Rejects::open(options, &inputs, &spool_dir)?;
    let job = Job::new(inputs, options, &spool_dir, &[])?;
    let survey = survey_input(&job, options, rejects)?;
    Ok(BatchReader::new(job, survey))
}

/// Reads all the input of `job` to settle its types. Returns them, and the finished pass.
pub(crate) fn survey_input(
    job: &Job,
    options: &LoadOptions,
    rejects: Option<Rejects>,
) -> Result<(Typing, Pass)> {
    let mut typing = Typing::new(job, options);
    guess_types(job, &mut typing)?;
    let mut survey = Pass::new(Plans::Guessed);
    survey.rejects = rejects;
    while !matches!(survey.next_wave(job, &mut typing)?, Wave::End) {}
    preserve_spellings(job, &mut typing, options)?;
    survey.rejects.take().map(Rejects::finish).transpose()?;
    Ok((typing, survey))
}

/// Batches whose Arrow types are those of [`ColumnType::to_arrow`].
///
/// A failure is an [`ArrowError::ExternalError`] that holds an [`Error`](crate::Error).
pub struct BatchReader {
    job: Job,
    typing: Typing,
    schema: SchemaRef,
    rows: u64,
    rejected_rows: u64,
    /// `None` after the end or an error.
    pass: Option<Pass>,
    ready: std::vec::IntoIter<RecordBatch>,
}

impl BatchReader {
    pub(crate) fn new(job: Job, (typing, survey): (Typing, Pass)) -> Self {
        Self {
            schema: typing.schema(ColumnType::to_arrow),
            rows: survey.count_rows(&typing),
            rejected_rows: survey.rejected_rows,
            pass: Some(Pass::new(Plans::Final)),
            ready: Vec::new().into_iter(),
            job,
            typing,
        }
    }

    /// The columns, as a table would have them.
    pub fn columns(&self) -> Vec<Column> {
        self.typing.to_columns()
    }

    /// The rows that all the batches hold.
    pub fn row_count(&self) -> u64 {
        self.rows
    }

    /// The bad rows left out under [`LoadOptions::rejects`].
    pub fn rejected_rows(&self) -> u64 {
        self.rejected_rows
    }

    /// The guesses made about the input.
    pub fn decisions(&self) -> Vec<Decision> {
        self.typing.decisions(&self.job)
    }
}

impl Iterator for BatchReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(batch) = self.ready.next() {
                return Some(RecordBatch::try_new(
                    self.schema(),
                    batch.columns().iter().map(widen).collect(),
                ));
            }
            let mut pass = self.pass.take()?;
            match pass.next_wave(&self.job, &mut self.typing) {
                Ok(Wave::Batches(batches)) => {
                    (self.ready, self.pass) = (batches.into_iter(), Some(pass))
                }
                Ok(Wave::End | Wave::Overturned) => return None,
                Err(error) => return Some(Err(ArrowError::ExternalError(Box::new(error)))),
            }
        }
    }
}

impl RecordBatchReader for BatchReader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

/// From the layouts that are cheapest to build to those that a table's scan returns.
fn widen(array: &ArrayRef) -> ArrayRef {
    match *array.data_type() {
        DataType::Utf8 => Arc::new(StringViewArray::from(array.as_string::<i32>())),
        DataType::Binary => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
        DataType::Decimal64(precision, scale) => {
            let wide = array.as_primitive::<Decimal64Type>().unary::<_, Decimal128Type>(i128::from);
            Arc::new(wide.with_data_type(DataType::Decimal128(precision, scale)))
        }
        _ => Arc::clone(array),
    }
}
