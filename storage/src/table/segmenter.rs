//! Gathers rows until they fill a segment, and encodes it.

use arrow_array::ArrayRef;

use super::{Column, IndexChoice, WriteOptions};
use crate::footprint::row_bytes;
use crate::segment::{EncodedSegment, IndexRule, encode_segment};
use crate::{Error, KeyArray, MAX_SEGMENT_PAGES, Result};

/// Pages get fewer rows, by halves, until no column's average twice this before compression.
const MAX_PAGE_BYTES: usize = 128 << 10;

pub(super) struct Segmenter {
    columns: Vec<(Column, IndexRule)>,
    page_rows: usize,
    max_rows: usize,
    max_bytes: usize,
    /// For each column, the arrays of the rows that are in no segment yet.
    pending: Vec<Vec<KeyArray>>,
    rows: usize,
    bytes: usize,
}

impl Segmenter {
    pub fn new(columns: &[Column], options: &WriteOptions) -> Self {
        let rule = |column: &Column| match &options.index {
            IndexChoice::Auto => IndexRule::IfUseful,
            IndexChoice::Columns(names) if names.contains(&column.name) => IndexRule::Always,
            IndexChoice::Columns(_) | IndexChoice::None => IndexRule::Never,
        };
        Self {
            columns: columns.iter().map(|column| (column.clone(), rule(column))).collect(),
            page_rows: options.page_rows,
            max_rows: options.max_segment_rows(),
            max_bytes: options.segment_bytes(),
            pending: vec![Vec::new(); columns.len()],
            rows: 0,
            bytes: 0,
        }
    }

    /// Takes as many rows from `start` on as there is room for, and says how many. The arrays have
    /// their narrow Arrow types.
    pub fn push(&mut self, arrays: &[ArrayRef], start: usize) -> Result<usize> {
        let total = arrays[0].len();
        let row_bytes =
            arrays.iter().map(|array| row_bytes(array).max(total * 8)).sum::<usize>() / total;
        let fitting = self.max_bytes.saturating_sub(self.bytes).div_ceil(row_bytes).max(1);
        let rows = (self.max_rows - self.rows).min(fitting).min(total - start);
        for ((pending, array), (column, _)) in
            self.pending.iter_mut().zip(arrays).zip(&self.columns)
        {
            pending.push(
                KeyArray::stored(&array.slice(start, rows))
                    .map_err(Error::bad_column(&column.name))?
                    .0,
            );
        }
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + rows * row_bytes);
        Ok(rows)
    }

    pub fn is_full(&self) -> bool {
        self.rows == self.max_rows || self.bytes >= self.max_bytes
    }

    /// The segment of the rows taken since the last, if there are any.
    pub fn finish(&mut self, id: u64) -> Option<EncodedSegment> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let arrays: Vec<_> = self.pending.iter_mut().map(std::mem::take).collect();
        let widest =
            arrays.iter().map(|arrays| arrays.iter().map(KeyArray::string_bytes).sum()).max();
        let page_rows = self.page_rows_for(rows, widest.unwrap_or(0));
        (rows > 0).then(|| encode_segment(id, &self.columns, arrays, (rows, page_rows)))
    }

    /// A row is fetched and checked with all its page, so long values need short pages.
    fn page_rows_for(&self, rows: usize, column_bytes: usize) -> usize {
        let pages = column_bytes.div_ceil(MAX_PAGE_BYTES).clamp(1, MAX_SEGMENT_PAGES);
        if pages == 1 {
            self.page_rows
        } else {
            self.page_rows.min(rows.div_ceil(pages).next_power_of_two())
        }
    }
}
