//! A caller's Arrow batches or stream, as a source of the engine's own batches.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use arrow_array::RecordBatch;

use super::compile::{Layout, Planner};
use super::node::ColumnSet;
use crate::filter::ColumnId;
use crate::query::SharedReader;
use crate::run::{Batch, Pipeline, pieces_of};
use crate::storage::KeyArray;
use crate::{Error, Result};

/// What a stream is taken to hold if it is a query's first source: too much to build.
const ENDLESS_ROWS: f64 = 1e15;
/// How much of any other stream is read to learn whether it is small.
const READ_AHEAD_ROWS: usize = 1 << 20;

pub(crate) struct InputNode {
    pub name: Arc<str>,
    pub columns: Range<ColumnId>,
    pub batches: Vec<RecordBatch>,
    /// The rows that follow `batches`, unless they are known to be none.
    pub stream: Option<SharedReader>,
    /// Whether the query gives it as, or within, a build side.
    pub is_build: bool,
}

impl InputNode {
    pub fn estimate(&self) -> f64 {
        let rows = self.batches.iter().map(|batch| batch.num_rows() as f64).sum();
        match self.stream {
            None => rows,
            Some(_) if rows == 0.0 => ENDLESS_ROWS,
            Some(_) => rows * 2.0,
        }
    }

    fn already_read(&self) -> Error {
        Error::InvalidQuery(format!(
            "the stream {} has been read already, and can be only once",
            self.name
        ))
    }

    /// Reads the start of a build side's stream, within `max_bytes`.
    pub fn read_ahead(&mut self, max_bytes: usize) -> Result<()> {
        let Some(stream) = self.stream.clone().filter(|_| self.is_build && self.batches.is_empty())
        else {
            return Ok(());
        };
        let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
        let reader = stream.as_mut().ok_or_else(|| self.already_read())?;
        let (mut rows, mut bytes) = (0, 0);
        while rows < READ_AHEAD_ROWS && (bytes <= max_bytes || rows == 0) {
            let Some(batch) = reader.next() else {
                (*stream, self.stream) = (None, None);
                break;
            };
            let batch =
                batch.map_err(|cause| Error::Input { name: self.name.to_string(), cause })?;
            (rows, bytes) = (rows + batch.num_rows(), bytes + batch.get_array_memory_size());
            self.batches.push(batch);
        }
        Ok(())
    }
}

impl Planner<'_> {
    pub(super) fn input(&self, input: InputNode, needed: &ColumnSet) -> Result<(Pipeline, Layout)> {
        let take = |stream: &SharedReader| {
            stream
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take()
                .ok_or_else(|| input.already_read())
        };
        let rest = input.stream.as_ref().map(take).transpose()?;
        let InputNode { name, columns, batches, .. } = input;

        let layout: Layout = needed.range(columns.clone()).copied().collect();
        let described = layout.iter().zip(self.arrow_types(&layout));
        let wanted: Vec<_> = described
            .map(|(&id, ty)| (id - columns.start, self.columns[id].name.clone(), ty))
            .collect();
        let batches =
            batches.into_iter().map(Ok).chain(rest.into_iter().flatten()).map(move |batch| {
                let batch =
                    batch.map_err(|cause| Error::Input { name: name.to_string(), cause })?;
                let column = |(at, name, data_type): &(usize, String, _)| {
                    let array = batch.columns().get(*at).map(KeyArray::narrow).transpose();
                    let array = array
                        .map_err(Error::bad_column(name))?
                        .filter(|array| array.data_type() == data_type);
                    array.ok_or_else(|| {
                        Error::bad_column(name)(
                            "has another type in a batch than in the schema".to_owned(),
                        )
                    })
                };
                Ok(Batch {
                    columns: wanted.iter().map(column).collect::<Result<_>>()?,
                    rows: batch.num_rows(),
                })
            });
        Ok((Pipeline::new(pieces_of(batches)), layout))
    }
}
