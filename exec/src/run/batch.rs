//! Rows in flight. Which column is at which position is settled when the pipeline is made.
//!
//! A column has its narrow Arrow type, or is a dictionary array over that; batches may differ.

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_schema::DataType;

use crate::filter::{ColumnId, Predicate};
use crate::storage::footprint::{compact_strings, row_bytes};
use crate::storage::{KeyArray, Mask};
use crate::{Error, Result};

/// The most rows in a batch that the engine makes: few enough to stay in a core's own cache.
pub(crate) const BATCH_ROWS: usize = 16 * 1024;
/// Batches of wide rows end at about this size.
pub(crate) const BATCH_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub(crate) struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl Batch {
    /// NULLs of the `types` at these `positions`.
    pub fn nulls(types: &[DataType], positions: &[usize], rows: usize) -> Self {
        Self {
            columns: positions.iter().map(|&at| new_null_array(&types[at], rows)).collect(),
            rows,
        }
    }

    /// About what its rows take, leaving out dictionaries, which batches share.
    pub fn size_bytes(&self) -> usize {
        self.columns.iter().map(|array| row_bytes(array)).sum()
    }

    /// The same rows in a form to keep: with no dictionary arrays, and holding on to little more
    /// memory than [`Batch::size_bytes`] says.
    pub fn settled(self) -> Result<Self> {
        let settle = |array| KeyArray::narrow(array).map(|array| compact_strings(&array, 2));
        let columns = self.columns.iter().map(settle).collect::<Result<_, _>>();
        Ok(Self { columns: columns.map_err(Error::internal)?, ..self })
    }

    pub fn project(&self, positions: &[usize]) -> Self {
        Self {
            columns: positions.iter().map(|&at| self.columns[at].clone()).collect(),
            rows: self.rows,
        }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(),
            rows,
        }
    }

    pub fn first(self, rows: usize) -> Self {
        if rows >= self.rows { self } else { self.slice(0, rows) }
    }

    /// The batch in pieces of at most `rows` rows.
    pub fn pieces(self, rows: usize) -> impl Iterator<Item = Self> {
        (0..self.rows)
            .step_by(rows)
            .map(move |start| self.slice(start, rows.min(self.rows - start)))
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        let take = |column: &ArrayRef| arrow_select::take::take(column, rows, None);
        let columns = self.columns.iter().map(take).collect::<Result<_, _>>();
        Ok(Self { columns: columns.map_err(Error::internal)?, rows: rows.len() })
    }

    /// Like `take`, for rows that are distinct and ascending.
    pub fn keep(self, rows: Vec<u32>) -> Result<Self> {
        if rows.len() == self.rows { Ok(self) } else { self.take(&rows.into()) }
    }

    /// This batch's columns, and then those of `right`.
    pub fn beside(mut self, right: Self) -> Self {
        self.columns.extend(right.columns);
        self
    }

    pub fn keys(&self, position: usize) -> Result<KeyArray> {
        KeyArray::new(&self.columns[position]).map_err(Error::bad_column("key"))
    }
}

/// A predicate on batches of one layout.
#[derive(Clone)]
pub(crate) struct BatchFilter {
    predicate: Predicate,
    /// The predicate's columns in ascending order, each with its position in a batch.
    columns: Vec<(ColumnId, usize)>,
}

impl BatchFilter {
    pub fn new(predicate: Predicate, layout: &[ColumnId]) -> Self {
        let used = predicate.columns();
        let mut columns: Vec<_> =
            layout.iter().copied().zip(0..).filter(|(column, _)| used.contains(column)).collect();
        columns.sort_unstable();
        Self { predicate, columns }
    }

    /// The rows that pass.
    pub fn rows(&self, batch: &Batch) -> Result<Vec<u32>> {
        let keys =
            self.columns.iter().map(|&(_, at)| batch.keys(at)).collect::<Result<Vec<_>>>()?;
        let keys_of = |column| &keys[self.columns.partition_point(|entry| entry.0 < column)];
        let mut rows = Vec::new();
        for start in (0..batch.rows).step_by(Mask::BITS) {
            let passed =
                self.predicate.select(Mask::first(batch.rows - start), &mut |leaf, rows| {
                    Ok::<_, Error>(leaf.select(keys_of, start, rows))
                })?;
            rows.extend(passed.iter().map(|row| (start + row) as u32));
        }
        Ok(rows)
    }
}
