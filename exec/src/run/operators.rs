//! The operators that keep nothing from one batch to the next.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};

use super::{BATCH_BYTES, Batch, BatchFilter, Batches, Operator, one};
use crate::expr::Conversion;
use crate::storage::KeyArray;
use crate::storage::footprint::long_string_bytes;
use crate::{Error, Result};

/// Keeps the rows that pass a predicate, and of those the columns at `output`.
pub(crate) struct Filter {
    pub filter: BatchFilter,
    pub output: Vec<usize>,
}

impl Operator for Filter {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        batch.project(&self.output).keep(self.filter.rows(&batch)?).map(one)
    }
}

/// Keeps the columns at these positions.
pub(crate) struct Project(pub Vec<usize>);

impl Operator for Project {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        Ok(one(batch.project(&self.0)))
    }
}

/// Gives the columns at these positions the Arrow types that callers are promised.
pub(crate) struct Output(pub Vec<usize>);

impl Operator for Output {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        let columns = self.0.iter().map(|&at| KeyArray::widen(&batch.columns[at]));
        let columns: Vec<ArrayRef> = columns.collect::<Result<_, _>>().map_err(Error::internal)?;
        // A join repeats a long string for the price of a view, but the caller may copy each one.
        let pieces = columns
            .iter()
            .map(|array| long_string_bytes(array))
            .sum::<usize>()
            .div_ceil(BATCH_BYTES);
        Ok(Box::new(Batch { columns, ..batch }.pieces(batch.rows.div_ceil(pieces.max(1))).map(Ok)))
    }
}

/// Adds a column that is the first of two where that is not NULL, and otherwise the second.
pub(crate) struct Coalesce(pub [usize; 2]);

impl Operator for Coalesce {
    fn apply(self: Arc<Self>, mut batch: Batch) -> Result<Batches> {
        let [first, second] =
            self.0.map(|at| KeyArray::narrow(&batch.columns[at]).map_err(Error::internal));
        let (first, second) = (&first?, &second?);
        let merged = match first.nulls() {
            None => Arc::clone(first),
            Some(nulls) => {
                let valid = BooleanArray::new(nulls.inner().clone(), None);
                arrow_select::zip::zip(&valid, first, second).map_err(Error::internal)?
            }
        };
        batch.columns.push(merged);
        Ok(one(batch))
    }
}

/// Adds a converted copy of the column at `index`.
pub(crate) struct Convert {
    pub index: usize,
    pub column_name: String,
    pub conversion: Conversion,
}

impl Operator for Convert {
    fn apply(self: Arc<Self>, mut batch: Batch) -> Result<Batches> {
        let converted =
            self.conversion.convert_array(&batch.columns[self.index], &self.column_name)?;
        batch.columns.push(converted);
        Ok(one(batch))
    }
}
