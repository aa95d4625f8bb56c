//! Reads columns for rows that a scan passed earlier, known by their row IDs.
//!
//! A build side that a join will mostly throw away carries these IDs instead of its payload.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};

use super::Scan;
use super::read::with_scratch;
use crate::Result;
use crate::filter::ColumnId;
use crate::profile::add;
use crate::run::{Batch, Batches, Collector, Operator};
use crate::storage::Mask;
use crate::storage::segment::Selection;

const PAGE_SHIFT: u32 = Mask::BITS.ilog2();
const SEGMENT_SHIFT: u32 = 2 * PAGE_SHIFT;

/// The segment position, the page and the row of a row ID.
pub(crate) fn locate_row(id: usize) -> (usize, usize, usize) {
    (id >> SEGMENT_SHIFT, (id >> PAGE_SHIFT) % Mask::BITS, id % Mask::BITS)
}

/// The IDs of the selected rows of the segment at `position`.
pub(super) fn row_ids(position: usize, selections: &[Selection]) -> ArrayRef {
    let of_page = |selection: &Selection| {
        let first = position << SEGMENT_SHIFT | selection.page << PAGE_SHIFT;
        selection.rows.iter().map(move |row| (first | row) as i64)
    };
    Arc::new(Int64Array::from(selections.iter().flat_map(of_page).collect::<Vec<_>>()))
}

/// Adds the output columns of `scan` to batches that have row IDs, never NULL, at `row_id`.
pub(crate) struct Fetch {
    scan: Scan,
    row_id: usize,
    /// For each segment and column, the pages whose bytes have been counted.
    counted: Mutex<HashMap<(usize, ColumnId), Mask>>,
}

impl Fetch {
    pub fn new(scan: Scan, row_id: usize) -> Self {
        Self { scan, row_id, counted: Mutex::default() }
    }

    /// The rows of one segment with these distinct, ascending IDs.
    fn read(&self, ids: &[usize]) -> Result<Batch> {
        let position = ids[0] >> SEGMENT_SHIFT;
        let selection = |ids: &[usize]| Selection {
            page: locate_row(ids[0]).1,
            rows: ids.iter().map(|id| id % Mask::BITS).collect(),
            count: ids.len(),
        };
        let selections: Vec<_> =
            ids.chunk_by(|a, b| a >> PAGE_SHIFT == b >> PAGE_SHIFT).map(selection).collect();
        let (entry, segment) =
            (&self.scan.table.segments()[position], self.scan.table.open_segment(position)?);
        let stored = self.scan.output.iter().filter_map(|&column| self.scan.stored(entry, column));
        stored.clone().for_each(|(at, _)| segment.will_read(at));
        for (at, _) in stored {
            segment.column(at)?.will_need(selections.iter().map(|selection| selection.page));
        }
        let column = |&column| {
            let ty = &self.scan.column(column).ty;
            let Some((at, _)) = self.scan.stored(entry, column) else {
                return Ok(arrow_array::new_null_array(&ty.to_narrow_arrow(), ids.len()));
            };
            let reader = segment.column(at)?;
            let array = with_scratch(|scratch| reader.read(&selections, None, scratch))?;
            let pages: Mask = selections.iter().map(|selection| selection.page).collect();
            let mut counted = self.counted.lock().unwrap_or_else(PoisonError::into_inner);
            let counted = counted.entry((position, column)).or_default();
            let bytes = (pages - *counted).iter().map(|page| reader.page_extent(page).len);
            add(&self.scan.counters.bytes_read, bytes.sum::<u64>());
            *counted |= pages;
            ty.cast(array).map_err(crate::Error::internal)
        };
        let columns = self.scan.output.iter().map(column).collect::<Result<_>>();
        segment.check_intact()?;
        let columns = columns?;
        let counters = &self.scan.counters;
        counters.record(&counters.later_rounds, segment.take_reads());
        Ok(Batch { columns, rows: ids.len() })
    }

    fn extend(&self, batch: Batch) -> Result<Batch> {
        let ids = batch.columns[self.row_id].as_primitive::<Int64Type>().values();
        let mut order: Vec<(usize, u32)> = ids.iter().map(|&id| id as usize).zip(0..).collect();
        order.sort_unstable();
        let (mut distinct, mut places) = (Vec::with_capacity(batch.rows), vec![0; batch.rows]);
        for (id, row) in order {
            if distinct.last() != Some(&id) {
                distinct.push(id);
            }
            places[row as usize] = distinct.len() as u32 - 1;
        }
        let by_segment = distinct.chunk_by(|a, b| a >> SEGMENT_SHIFT == b >> SEGMENT_SHIFT);
        let fetched = by_segment.map(|ids| self.read(ids)).collect::<Result<Vec<_>>>()?;
        Ok(batch.beside(Collector::concat(&fetched)?.take(&places.into())?))
    }
}

impl Operator for Fetch {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        let first = batch.columns[self.row_id].as_primitive::<Int64Type>().value(0) as usize;
        let (table, position) = (&self.scan.table, first >> SEGMENT_SHIFT);
        let rows = self
            .scan
            .batch_rows(&table.segments()[position], &table.open_segment(position)?)
            .max(1);
        Ok(Box::new(batch.pieces(rows).map(move |piece| self.extend(piece))))
    }
}
