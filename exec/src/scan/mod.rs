//! Scans a table: decide first, read second.
//!
//! Cheapest step first: segment zone maps, segment filters and dictionaries, page zone maps, page
//! blooms, the filters' own columns from most to least selective, and payload columns last, for
//! the surviving rows only.

mod ahead;
mod conjunct;
mod evolved;
mod fetch;
mod index;
mod prune;
mod read;
mod rows;
mod translate;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use conjunct::{CallerColumn, Conjunct, Origin};
pub(crate) use fetch::{Fetch, locate_row};

use crate::filter::{ColumnId, ColumnTest, KeyTest, Leaf, Predicate, Verdict};
use crate::profile::{ScanCounters, add};
use crate::run::{BATCH_BYTES, BATCH_ROWS, Sharing, Source, Step};
use crate::storage::encoding::Scratch;
use crate::storage::table::{Column, SegmentColumn, SegmentEntry};
use crate::storage::{Mask, Segment};
use crate::{Error, Result, Table};
use ahead::Ahead;
use read::{Pages, SegmentScan};

/// How many pages are filtered, and can be handed to a thread, at a time.
const MORSEL_PAGES: usize = 128;

/// One scan of one table.
pub(crate) struct Scan {
    pub table: Table,
    /// The query's ID for the table's first column; the others follow it, and then the row ID.
    pub first_column: ColumnId,
    pub conjuncts: Vec<Arc<Conjunct>>,
    pub output: Vec<ColumnId>,
    pub page_blooms: bool,
    pub counters: Arc<ScanCounters>,
}

impl Scan {
    /// The column that has each row's ID.
    fn row_id(&self) -> ColumnId {
        self.first_column + self.table.columns().len()
    }

    fn stored_output(&self) -> impl Iterator<Item = ColumnId> {
        self.output.iter().copied().filter(|&column| column != self.row_id())
    }

    /// How many of a segment's rows make a batch.
    fn batch_rows(&self, entry: &SegmentEntry, segment: &Segment) -> usize {
        let row_bytes = self.stored_output().fold(1usize, |sum, column| {
            let string_bytes = self
                .stored(entry, column)
                .map_or(0, |(at, _)| segment.meta().columns[at].string_bytes);
            sum.saturating_add(string_bytes as usize / entry.rows).saturating_add(16)
        });
        BATCH_ROWS.min(BATCH_BYTES / row_bytes)
    }

    /// Fetches in one round what pruning a segment starts with. What the output needs comes with the
    /// next round, which never happens if the segment has none of the keys.
    fn fetch_for_pruning(
        &self,
        entry: &SegmentEntry,
        segment: &Segment,
        predicates: &[Cow<'_, Predicate>],
    ) {
        let mut will_prune = |leaf: &Leaf| {
            for (at, stored) in
                leaf.columns().iter().filter_map(|&column| self.stored(entry, column))
            {
                let keys = match (leaf, stored.zone.as_ref().bounds) {
                    (Leaf::Test(ColumnTest { keys: KeyTest::Set(set), .. }), Some(bounds))
                        if self.page_blooms =>
                    {
                        Some(set.candidates(bounds)).filter(|keys| keys.0 <= index::ALWAYS_PROBED)
                    }
                    _ => None,
                };
                segment.will_prune(at, keys.into_iter().flat_map(|keys| keys.1));
            }
        };
        predicates.iter().for_each(|predicate| predicate.for_each_leaf(&mut will_prune));
        segment.fetch_wanted();
        let output = self.stored_output().filter_map(|column| self.stored(entry, column));
        output.for_each(|(at, _)| segment.will_read(at));
    }

    pub fn column(&self, column: ColumnId) -> &Column {
        &self.table.columns()[column - self.first_column]
    }

    /// One of the query's columns in a segment, with its position, unless it has no value there.
    fn stored<'e>(
        &self,
        entry: &'e SegmentEntry,
        column: ColumnId,
    ) -> Option<(usize, &'e SegmentColumn)> {
        entry.values_of(self.column(column).id)
    }

    /// The position of a column that a predicate, made to suit the segment, still tests.
    fn position(&self, entry: &SegmentEntry, column: ColumnId) -> Result<usize> {
        self.stored(entry, column)
            .map(|found| found.0)
            .ok_or_else(|| Error::internal("a column is missing"))
    }

    /// What a segment's zone maps, which the manifest holds, say of a conjunct.
    fn judge_segment(&self, entry: &SegmentEntry, conjunct: &Conjunct) -> Verdict {
        let zone = |column| self.stored(entry, column).map(|found| found.1.zone.as_ref());
        self.suited(entry, &conjunct.predicate).judge(&|leaf| {
            let verdict = match leaf {
                Leaf::Test(test) => zone(test.column).map(|zone| test.judge(zone)),
                Leaf::Compare(compare) => zone(compare.columns[0])
                    .zip(zone(compare.columns[1]))
                    .map(|(a, b)| compare.judge([a, b])),
                Leaf::Tuples(_) => None,
            };
            verdict.unwrap_or(Verdict::MayMatch)
        })
    }

    /// The conjuncts as they now stand, with the filters that have arrived.
    fn current_conjuncts(&self) -> Result<Vec<Arc<Conjunct>>> {
        self.conjuncts.iter().filter_map(|conjunct| conjunct.current().transpose()).collect()
    }

    /// A number that grows each time that a filter arrives.
    fn filters_arrived(&self) -> u64 {
        self.conjuncts
            .iter()
            .flat_map(|conjunct| &conjunct.arriving)
            .map(|late| late.filter.version())
            .sum()
    }

    /// Those of the segments at `positions` that their zone maps do not rule out.
    pub fn surviving_segments(&self, positions: std::ops::Range<usize>) -> Result<Vec<usize>> {
        let conjuncts = self.current_conjuncts()?;
        let survives = |&position: &usize| {
            let entry = &self.table.segments()[position];
            let skips =
                |conjunct: &&Arc<Conjunct>| self.judge_segment(entry, conjunct) == Verdict::Skip;
            let Some(conjunct) = conjuncts.iter().find(skips) else { return true };
            add(&conjunct.counters.segments_pruned_by_zone_map, 1);
            add(&conjunct.counters.pages_pruned_by_zone_map, entry.page_count());
            false
        };
        let (survivors, skipped) = positions.partition(survives);
        self.counters.fates.skip(skipped);
        Ok(survivors)
    }

    /// Opens the segment at `position`, and finds the pages that must be read.
    fn plan_segment(self: &Arc<Self>, position: usize) -> Result<(SegmentScan, Mask)> {
        let all = Mask::first(self.table.segments()[position].page_count());
        read::with_scratch(|scratch| SegmentScan::plan(self, position, all, scratch))
    }

    /// Estimates how many rows pass, by pruning a few segments and filtering a few of their pages.
    pub fn estimate_rows(self: &Arc<Self>) -> Result<f64> {
        const SEGMENTS: usize = 3;
        const PAGES: usize = 12;
        let survivors = self.surviving_segments(0..self.table.segments().len())?;
        let entries = self.table.segments();
        let chosen: Vec<usize> =
            spread(survivors.len(), SEGMENTS).map(|at| survivors[at]).collect();
        let (mut seen, mut passing, mut scratch) = (0, 0.0, Scratch::new());
        for &position in &chosen {
            let (segment, kept) = self.plan_segment(position)?;
            let tried = kept.choose(&spread(kept.count(), PAGES / chosen.len()).collect());
            let passed: usize =
                segment.filter(&tried, &mut scratch)?.iter().map(|rows| rows.count).sum();
            segment.count_reads();
            // Finding none shows only that they are rare.
            passing +=
                (passed as f64).max(0.1) * kept.count().max(1) as f64 / tried.count().max(1) as f64;
            seen += entries[position].rows;
        }
        let rows: usize = survivors.iter().map(|&position| entries[position].rows).sum();
        Ok(passing * rows as f64 / seen.max(1) as f64)
    }
}

/// Up to `count` positions, evenly spread below `len`.
pub(crate) fn spread(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |at| (2 * at + 1) * len / (2 * count))
}

/// The whole scan as a source, which becomes one source for each segment.
impl Source for Arc<Scan> {
    fn step(&mut self, sharing: Sharing) -> Result<Step> {
        let started = Instant::now();
        self.conjuncts
            .iter()
            .flat_map(|conjunct| &conjunct.arriving)
            .for_each(|late| late.filter.wait(started));
        let survivors = self.surviving_segments(0..self.table.segments().len())?;
        let count = survivors.len();
        // A thread is fastest with a segment to itself, but the last few must be shared out.
        let shared_from = if sharing.in_step { 0 } else { count.saturating_sub(sharing.workers) };
        let is_remote = self.table.location().is_remote();
        let ahead = is_remote.then(|| Arc::new(Ahead::new(Arc::clone(self), &survivors)));
        let source = |(at, position)| -> Box<dyn Source> {
            let split = sharing.workers > 1 && at >= shared_from;
            let (scan, ahead) = (Arc::clone(self), ahead.clone());
            Box::new(SegmentSource { scan, position, split, ahead, pages: None })
        };
        Ok(Step::Split(survivors.into_iter().enumerate().map(source).collect()))
    }
}

struct SegmentSource {
    scan: Arc<Scan>,
    position: usize,
    split: bool,
    ahead: Option<Arc<Ahead>>,
    pages: Option<Pages>,
}

impl Source for SegmentSource {
    fn step(&mut self, sharing: Sharing) -> Result<Step> {
        if let Some(pages) = &mut self.pages {
            return pages.step(sharing);
        }
        let alone = self.position..self.position + 1;
        let (segment, kept) = match self.ahead.take().and_then(|ahead| ahead.take(self.position)) {
            Some(planned) => planned?,
            None if self.scan.filters_arrived() > 0
                && self.scan.surviving_segments(alone)?.is_empty() =>
            {
                return Ok(Step::Done);
            }
            None => self.scan.plan_segment(self.position)?,
        };
        add(&self.scan.counters.segments_opened, 1);
        add(&self.scan.counters.segments_read, usize::from(!kept.is_empty()));
        let segment = Arc::new(segment);
        if self.split && kept.count() > MORSEL_PAGES {
            let pages: Vec<usize> = kept.iter().collect();
            let morsel = |pages: &[usize]| -> Box<dyn Source> {
                Box::new(Pages::new(Arc::clone(&segment), pages.iter().copied().collect()))
            };
            return Ok(Step::Split(pages.chunks(MORSEL_PAGES).map(morsel).collect()));
        }
        self.pages.insert(Pages::new(segment, kept)).step(sharing)
    }
}
