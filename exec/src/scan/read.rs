//! Reads the pages of one segment that survived pruning: filters first, then the other columns.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use arrow_array::{ArrayRef, new_null_array};

use super::fetch::row_ids;
use super::prune::{Pruned, Pruner};
use super::rows::Check;
use super::{Conjunct, MORSEL_PAGES, Scan};
use crate::Result;
use crate::filter::{KeyTest, Leaf};
use crate::profile::{Fate, add, load};
use crate::run::{Batch, Sharing, Source, Step};
use crate::storage::encoding::Scratch;
use crate::storage::segment::{Reads, Selection};
use crate::storage::{Mask, Segment};

pub(super) fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    thread_local!(static SCRATCH: RefCell<Box<Scratch>> = RefCell::new(Scratch::new()));
    SCRATCH.with_borrow_mut(|scratch| work(scratch))
}

/// What the threads that read one segment share.
pub(super) struct SegmentScan {
    scan: Arc<Scan>,
    position: usize,
    segment: Segment,
    /// How many filters had arrived when it was planned.
    filters_arrived: u64,
    checks: Vec<Check>,
    /// For each stored output column, its position in the segment, and its dictionary once decoded.
    outputs: Vec<(Option<usize>, Mutex<Option<ArrayRef>>)>,
    deleted: Option<Arc<[Mask]>>,
    /// How many rounds of reads it has waited for.
    rounds: AtomicU64,
    pages_kept: usize,
    batch_rows: usize,
}

impl SegmentScan {
    /// Opens the segment at `position`, and narrows `pages` to those that must be read.
    pub fn plan(
        scan: &Arc<Scan>,
        position: usize,
        mut pages: Mask,
        scratch: &mut Scratch,
    ) -> Result<(Self, Mask)> {
        let (entry, segment) =
            (&scan.table.segments()[position], scan.table.open_segment(position)?);
        let (filters_arrived, mut conjuncts) = (scan.filters_arrived(), scan.current_conjuncts()?);
        // Indexes cost by the key, and the pages that one conjunct removes need no others'.
        conjuncts.sort_by_cached_key(|conjunct| key_count(conjunct));
        let predicates: Vec<_> =
            conjuncts.iter().map(|conjunct| scan.suited(entry, &conjunct.predicate)).collect();
        scan.fetch_for_pruning(entry, &segment, &predicates);
        let (mut checks, mut probed_together) = (Vec::new(), Vec::new());
        let (all, mut by_bloom) = (pages, Mask::NONE);
        for (conjunct, predicate) in conjuncts.iter().zip(&predicates) {
            let (started, counters) = (Instant::now(), &conjunct.counters);
            let mut pruner = Pruner {
                scan,
                entry,
                segment: &segment,
                counters,
                scratch,
                probed_together: &mut probed_together,
            };
            let Pruned { test, zoned, kept, certain } = pruner.prune(predicate, pages)?;
            add(&counters.pages_pruned_by_zone_map, (pages - zoned).count());
            add(&counters.pages_pruned_by_bloom, (zoned - kept).count());
            add(&counters.nanos, started.elapsed().as_nanos());
            (pages, by_bloom) = (kept, by_bloom | (zoned - kept));
            let located = |column| Ok((column, scan.position(entry, column)?));
            let columns =
                predicate.columns().into_iter().map(located).collect::<Result<Vec<_>>>()?;
            checks.push(Check::new(Arc::clone(conjunct), test, certain, columns, &segment));
        }
        segment.check_intact()?;
        let fates =
            [(Fate::PrunedByZoneMap, all - pages - by_bloom), (Fate::PrunedByBloom, by_bloom)];
        scan.counters.fates.add(position, fates);
        let output = |column| (scan.stored(entry, column).map(|found| found.0), Mutex::new(None));
        let outputs = scan.stored_output().map(output).collect();
        let batch_rows = scan.batch_rows(entry, &segment);
        let (pages_kept, deleted) =
            (pages.count(), if pages.is_empty() { None } else { scan.table.deleted(position)? });
        let planned = Self {
            scan: Arc::clone(scan),
            position,
            segment,
            filters_arrived,
            checks,
            outputs,
            deleted,
            rounds: AtomicU64::new(0),
            pages_kept,
            batch_rows,
        };
        planned.count_reads();
        Ok((planned, pages))
    }

    pub fn count_reads(&self) {
        let (counters, reads) = (&self.scan.counters, self.segment.take_reads());
        if reads.rounds > 0 {
            let rounds = self.rounds.fetch_add(reads.rounds, Relaxed) + reads.rounds;
            counters.record(&counters.scan_rounds, Reads { rounds, ..reads });
        }
    }

    /// Has the output columns' `pages` fetched in the next round of reads.
    fn will_output(&self, pages: Mask) -> Result<()> {
        let data = |at: &usize| self.segment.meta().columns[*at].pages.data;
        let stored = self.outputs.iter().filter_map(|output| output.0);
        let due = stored.filter(|at| !pages.is_empty() && !self.segment.has_fetched(data(at)));
        for at in due {
            self.segment.column(at)?.will_need(pages.iter());
        }
        Ok(())
    }

    /// A disk is kept busy only by large rounds of reads. They grow with the scan, which may end early.
    fn morsel_pages(&self) -> usize {
        match self.rounds.load(Relaxed) {
            0 | 1 => MORSEL_PAGES,
            _ => MORSEL_PAGES.max(load(&self.scan.counters.pages_read) as usize),
        }
    }

    /// Whether the indexes left so few pages that nearly all will have a match.
    fn expects_matches(&self) -> bool {
        self.checks.len() == 1 && self.pages_kept <= 1.max(self.segment.meta().page_count() / 8)
    }

    /// The rows of `pages` that pass every conjunct, the best of which are run first.
    pub fn filter(&self, pages: &Mask, scratch: &mut Scratch) -> Result<Vec<Selection>> {
        let whole_page = |page| {
            let count = self.segment.meta().rows_in_page(page);
            Selection { page, rows: Mask::first(count), count }
        };
        let mut selections: Vec<Selection> = pages.iter().map(whole_page).collect();
        let count =
            |selections: &[Selection]| selections.iter().map(|rows| rows.count).sum::<usize>();
        let counters = &self.scan.counters;
        add(&counters.pages_read, selections.len());
        add(&counters.rows_read, count(&selections));
        if let Some(deleted) = &self.deleted {
            selections
                .iter_mut()
                .for_each(|all| *all = Selection::new(all.page, all.rows - deleted[all.page]));
            selections.retain(|live| live.count > 0);
        }

        let mut checks: Vec<_> = self
            .checks
            .iter()
            .map(|check| (check.cost / check.conjunct.benefit(), check))
            .collect();
        checks.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, check) in checks {
            let (started, input_rows) = (Instant::now(), count(&selections));
            if input_rows > 0 && check.conjunct.rests(pages.count()) {
                add(&check.conjunct.counters.rows_while_off, input_rows);
                continue;
            }
            add(&counters.bytes_read, check.apply(&self.segment, &mut selections, scratch)?);
            selections.retain(|selection| selection.count > 0);
            check.conjunct.record(input_rows, count(&selections));
            add(&check.conjunct.counters.nanos, started.elapsed().as_nanos());
        }
        let matched: Mask = selections.iter().map(|selection| selection.page).collect();
        counters.fates.add(
            self.position,
            [(Fate::ReadForNothing, *pages - matched), (Fate::Matched, matched)],
        );
        add(&counters.pages_with_match, selections.len());
        add(&counters.rows_out, count(&selections));
        Ok(selections)
    }

    /// The output columns of `selections`. The whole segment should yield `expected_rows`.
    fn read(
        &self,
        selections: &[Selection],
        expected_rows: usize,
        scratch: &mut Scratch,
    ) -> Result<Batch> {
        let rows = selections.iter().map(|selection| selection.count).sum();
        let mut filtered_columns: Vec<usize> = self
            .checks
            .iter()
            .flat_map(|check| check.list_read_columns(selections[0].page))
            .collect();
        filtered_columns.sort_unstable();
        let mut begun = Vec::with_capacity(self.outputs.len());
        for (position, decoded) in &self.outputs {
            let Some(position) = *position else { continue };
            let reader = self.segment.column(position)?;
            // An entry decoded alone costs several times as much as one decoded with the rest.
            let entries = match reader.meta().dictionary.as_ref() {
                Some(dictionary) if dictionary.entries <= expected_rows * 3 => {
                    let mut decoded = decoded.lock().unwrap_or_else(PoisonError::into_inner);
                    if decoded.is_none() {
                        *decoded = reader
                            .dictionary()?
                            .map(|dictionary| dictionary.values(scratch))
                            .transpose()?;
                    }
                    decoded.clone()
                }
                _ => None,
            };
            let counted = filtered_columns.binary_search(&position).is_ok();
            let new_bytes = counted.then(|| reader.bytes_read());
            begun.push((
                reader.begin_read(selections, entries.as_ref(), scratch)?,
                reader,
                new_bytes,
            ));
        }
        let mut begun = begun.into_iter();
        let finish = |((position, _), column): (&(Option<usize>, _), _)| {
            let ty = &self.scan.column(column).ty;
            let Some((reading, reader, new_bytes)) = position.and_then(|_| begun.next()) else {
                return Ok(new_null_array(&ty.to_narrow_arrow(), rows));
            };
            let array = reader.finish_read(reading)?;
            add(&self.scan.counters.bytes_read, new_bytes.unwrap_or(reader.bytes_read()));
            ty.cast(array).map_err(crate::Error::internal)
        };
        let mut columns: Vec<_> = self
            .outputs
            .iter()
            .zip(self.scan.stored_output())
            .map(finish)
            .collect::<Result<_>>()?;
        if self.scan.output.last() == Some(&self.scan.row_id()) {
            columns.push(row_ids(self.position, selections));
        }
        Ok(Batch { columns, rows })
    }
}

fn key_count(conjunct: &Conjunct) -> usize {
    let mut count = 0usize;
    conjunct.predicate.for_each_leaf(&mut |leaf| {
        count = count.saturating_add(match leaf {
            Leaf::Test(test) => match &test.keys {
                KeyTest::Set(set) => set.len(),
                KeyTest::Bloom(_) | KeyTest::Like(_) => usize::MAX,
                _ => 0,
            },
            Leaf::Compare(_) => 0,
            // Ahead of the filters on its single columns, whose blooms it stands in for.
            Leaf::Tuples(_) => 1,
        });
    });
    count
}

/// Some pages of a segment, as a source of batches.
pub(super) struct Pages {
    segment: Arc<SegmentScan>,
    unfiltered: Mask,
    /// The rows of the last morsel that passed, of which those from `next` on are still to be read.
    selections: Vec<Selection>,
    next: usize,
    expected_rows: usize,
}

impl Pages {
    pub fn new(segment: Arc<SegmentScan>, pages: Mask) -> Self {
        Self { segment, unfiltered: pages, selections: Vec::new(), next: 0, expected_rows: 0 }
    }
}

impl Source for Pages {
    fn step(&mut self, _: Sharing) -> Result<Step> {
        let step = with_scratch(|scratch| {
            if self.next == self.selections.len() {
                let SegmentScan { scan, position, filters_arrived, .. } = &*self.segment;
                if scan.filters_arrived() != *filters_arrived {
                    let (segment, pages) =
                        SegmentScan::plan(scan, *position, self.unfiltered, scratch)?;
                    (self.segment, self.unfiltered) = (Arc::new(segment), pages);
                }
                let morsel = self.unfiltered.choose(&Mask::first(self.segment.morsel_pages()));
                if morsel.is_empty() {
                    return Ok(Step::Done);
                }
                self.unfiltered = self.unfiltered - morsel;
                if self.segment.expects_matches() {
                    self.segment.will_output(morsel)?;
                }
                (self.selections, self.next) = (self.segment.filter(&morsel, scratch)?, 0);
                if !self.segment.expects_matches() {
                    self.segment
                        .will_output(self.selections.iter().map(|rows| rows.page).collect())?;
                }
                let rows: usize = self.selections.iter().map(|selection| selection.count).sum();
                self.expected_rows = rows * self.segment.pages_kept / morsel.count();
            }
            let mut room = self.segment.batch_rows;
            let fitting = self.selections[self.next..].iter().take_while(|selection| {
                room.checked_sub(selection.count).map(|left| room = left).is_some()
            });
            let end = (self.next + fitting.count().max(1)).min(self.selections.len());
            match &self.selections[std::mem::replace(&mut self.next, end)..end] {
                [] => Ok(Step::Continue),
                selections => {
                    self.segment.read(selections, self.expected_rows, scratch).map(Step::Batch)
                }
            }
        });
        self.segment.count_reads();
        self.segment.segment.check_intact()?;
        step
    }
}
