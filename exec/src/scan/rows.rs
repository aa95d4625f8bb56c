//! Puts the rows of one segment's surviving pages to one conjunct.

use std::sync::Arc;

use super::Conjunct;
use super::prune::RowTest;
use crate::filter::{ColumnId, KeyTest, Leaf, Tree};
use crate::run::BATCH_ROWS;
use crate::storage::encoding::{KeyFilter, Scratch};
use crate::storage::segment::{ColumnReader, Selection};
use crate::storage::{KeyArray, Mask, Segment};
use crate::{Error, Result};

/// How many pages ahead of the one being filtered are loaded into the processor's cache.
const PREFETCH_PAGES: usize = 2;

/// A conjunct, made ready for one segment.
pub(super) struct Check {
    pub conjunct: Arc<Conjunct>,
    test: Tree<RowTest>,
    /// Pages in which every row passes.
    certain: Mask,
    /// Its columns in ascending order, each with its position in the segment.
    columns: Vec<(ColumnId, usize)>,
    /// About how many nanoseconds a row takes.
    pub cost: f64,
}

impl Check {
    pub fn new(
        conjunct: Arc<Conjunct>,
        test: Tree<RowTest>,
        certain: Mask,
        columns: Vec<(ColumnId, usize)>,
        segment: &Segment,
    ) -> Self {
        let mut check = Self { conjunct, test, certain, columns, cost: 0.0 };
        let mut cost = 0.0;
        check.test.for_each_leaf(&mut |leaf| cost += check.leaf_cost(leaf, segment));
        check.cost = cost;
        check
    }

    fn slot(&self, column: ColumnId) -> usize {
        self.columns.partition_point(|entry| entry.0 < column)
    }

    fn leaf_cost(&self, leaf: &RowTest, segment: &Segment) -> f64 {
        match leaf {
            RowTest::Decoded(Leaf::Compare(compare)) if !compare.types[0].has_byte_keys() => 1.5,
            RowTest::Decoded(_) => 50.0,
            RowTest::Stored(test, _) => {
                let meta = &segment.meta().columns[self.columns[self.slot(test.column)].1];
                let testing = match test.keys {
                    _ if meta.ty.has_byte_keys() && meta.dictionary.is_none() => 20.0,
                    KeyTest::Bloom(_) => 2.0,
                    KeyTest::Set(_) => 0.45,
                    _ => 0.2,
                };
                testing + 0.1 * meta.pages.data.len as f64 / segment.meta().rows as f64
            }
        }
    }

    /// Returns the indices in the segment of the columns that it reads in `page`.
    pub fn list_read_columns(&self, page: usize) -> impl Iterator<Item = usize> {
        let columns = if self.certain.contains(page) { &[] } else { &self.columns[..] };
        columns.iter().map(|entry| entry.1)
    }

    /// Narrows `selections` to the rows that pass, and returns the bytes read.
    pub fn apply(
        &self,
        segment: &Segment,
        selections: &mut [Selection],
        scratch: &mut Scratch,
    ) -> Result<u64> {
        let mut doubtful: Vec<&mut Selection> = selections
            .iter_mut()
            .filter(|selection| !self.certain.contains(selection.page))
            .collect();
        if doubtful.is_empty() {
            return Ok(0);
        }
        let readers = self
            .columns
            .iter()
            .map(|&(_, at)| segment.column(at))
            .collect::<Result<Vec<_>, _>>()?;
        match &self.test {
            Tree::Leaf(RowTest::Decoded(leaf)) => {
                let fullest = doubtful.iter().map(|selection| selection.count).max().unwrap_or(1);
                for some in doubtful.chunks_mut(BATCH_ROWS / fullest) {
                    self.decode_and_test(leaf, &readers, some, scratch)?;
                }
            }
            _ => self.test_page_by_page(&readers, &mut doubtful, scratch)?,
        }
        Ok(readers.iter().map(ColumnReader::bytes_read).sum())
    }

    fn test_page_by_page(
        &self,
        readers: &[ColumnReader<'_>],
        selections: &mut [&mut Selection],
        scratch: &mut Scratch,
    ) -> Result<()> {
        readers.iter().for_each(|reader| reader.will_need(selections.iter().map(|rows| rows.page)));
        for at in 0..selections.len() {
            if let Some(ahead) = selections.get(at + PREFETCH_PAGES) {
                readers.iter().for_each(|reader| reader.prefetch(ahead));
            }
            let Selection { page, rows, .. } = *selections[at];
            let passed = self.test.select(rows, &mut |test, rows| match test {
                RowTest::Stored(test, page_keys) => {
                    let keys: &dyn KeyFilter =
                        match page_keys.as_ref().and_then(|keys| keys.get(page)) {
                            Some(few) => few,
                            None => &test.keys,
                        };
                    let (passed, nulls) =
                        readers[self.slot(test.column)].filter((page, rows), scratch, keys)?;
                    Ok(test.with_nulls(passed, nulls))
                }
                RowTest::Decoded(leaf) => {
                    let mut selection = Selection::new(page, *rows);
                    self.decode_and_test(leaf, readers, &mut [&mut selection], scratch)
                        .map(|()| selection.rows)
                }
            })?;
            *selections[at] = Selection::new(page, passed);
        }
        Ok(())
    }

    fn decode_and_test(
        &self,
        leaf: &Leaf,
        readers: &[ColumnReader<'_>],
        selections: &mut [&mut Selection],
        scratch: &mut Scratch,
    ) -> Result<()> {
        let wanted: Vec<Selection> = selections.iter().map(|selection| **selection).collect();
        let decode = |&column: &ColumnId| {
            KeyArray::new(&readers[self.slot(column)].read(&wanted, None, scratch)?)
                .map_err(Error::internal)
        };
        let keys = leaf.columns().iter().map(decode).collect::<Result<Vec<_>>>()?;
        let keys_of =
            |column| &keys[leaf.columns().iter().take_while(|&&other| other != column).count()];
        let (rows, mut passed) = (keys[0].len(), Vec::new());
        for start in (0..rows).step_by(Mask::BITS) {
            passed.extend(leaf.select(keys_of, start, &Mask::first(rows - start)).to_bytes());
        }
        let (passed, mut start) = (arrow_buffer::Buffer::from(passed), 0);
        for selection in selections {
            let own = Mask::from_bytes(&passed.bit_slice(start, selection.count));
            start += selection.count;
            **selection = Selection::new(selection.page, selection.rows.choose(&own));
        }
        Ok(())
    }
}
