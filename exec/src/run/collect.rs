//! Gathers batches into one.
//!
//! Fixed-width values are copied as they arrive, so that a batch's memory is used again for the
//! next. Fresh memory costs more to get from the operating system than to fill.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, make_array, new_empty_array};
use arrow_buffer::{MutableBuffer, NullBufferBuilder};
use arrow_schema::DataType;

use super::Batch;
use crate::{Error, Result};

/// An estimate is trusted for at most this many rows.
const MAX_RESERVED_ROWS: usize = 1 << 24;

#[derive(Default)]
pub(crate) struct Collector {
    columns: Vec<(DataType, Collected)>,
    rows: usize,
    expected_rows: usize,
}

enum Collected {
    Fixed { width: usize, values: MutableBuffer, nulls: NullBufferBuilder },
    Parts(Vec<ArrayRef>),
}

impl Collector {
    pub fn new(types: impl Iterator<Item = DataType>, expected_rows: usize) -> Self {
        let column = |data_type: DataType| {
            let collected =
                data_type.primitive_width().map_or(Collected::Parts(Vec::new()), |width| {
                    Collected::Fixed {
                        width,
                        values: MutableBuffer::new(0),
                        nulls: NullBufferBuilder::new(0),
                    }
                });
            (data_type, collected)
        };
        Self {
            columns: types.map(column).collect(),
            rows: 0,
            expected_rows: expected_rows.min(MAX_RESERVED_ROWS),
        }
    }

    /// `batches`, of which there must be some, and none with a dictionary array, as one.
    pub fn concat(batches: &[Batch]) -> Result<Batch> {
        let column = |at: usize| {
            arrow_select::concat::concat(
                &batches.iter().map(|batch| &*batch.columns[at]).collect::<Vec<_>>(),
            )
        };
        let columns = (0..batches[0].columns.len()).map(column).collect::<Result<_, _>>();
        Ok(Batch {
            columns: columns.map_err(Error::internal)?,
            rows: batches.iter().map(|batch| batch.rows).sum(),
        })
    }

    /// `batch` must have no dictionary array.
    pub fn push(&mut self, batch: Batch) {
        for ((_, collected), array) in self.columns.iter_mut().zip(&batch.columns) {
            match collected {
                Collected::Parts(parts) => parts.push(Arc::clone(array)),
                Collected::Fixed { width, values, nulls } => {
                    // A few small batches are likelier to be all there is than the estimate is to be right.
                    if self.rows > super::BATCH_ROWS {
                        values.reserve(self.expected_rows.saturating_sub(self.rows) * *width);
                    }
                    let data = array.to_data();
                    values.extend_from_slice(
                        &data.buffers()[0][data.offset() * *width..][..batch.rows * *width],
                    );
                    match array.nulls() {
                        Some(some) => nulls.append_buffer(some),
                        None => nulls.append_n_non_nulls(batch.rows),
                    }
                }
            }
        }
        self.rows += batch.rows;
    }

    pub fn finish(self) -> Result<Batch> {
        let column = |(data_type, collected): (DataType, Collected)| match collected {
            Collected::Parts(parts) if parts.is_empty() => Ok(new_empty_array(&data_type)),
            Collected::Parts(parts) => arrow_select::concat::concat(
                &parts.iter().map(|part| &**part).collect::<Vec<&dyn Array>>(),
            ),
            Collected::Fixed { values, mut nulls, .. } => {
                let data = new_empty_array(&data_type).into_data().into_builder().len(self.rows);
                data.buffers(vec![values.into()]).nulls(nulls.finish()).build().map(make_array)
            }
        };
        let columns = self.columns.into_iter().map(column).collect::<Result<_, _>>();
        Ok(Batch { columns: columns.map_err(Error::internal)?, rows: self.rows })
    }
}
