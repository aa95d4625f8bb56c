//! Decides which of a segment's pages a predicate needs, from indexes alone. No page is read.

use std::sync::Arc;

use super::Scan;
use super::index::{Probed, probe, probe_set, probe_tuples};
use super::translate::{Translated, Translator};
use crate::Result;
use crate::filter::{
    ColumnId, ColumnTest, Comparison, DenseKeys, KeySet, KeyTest, Leaf, PageKeys, Predicate, Tree,
    TupleTest, Verdict, Verdicts,
};
use crate::profile::{FilterCounters, add};
use crate::storage::encoding::{KeyFilter, Scratch};
use crate::storage::index::{PageZones, ZoneRef};
use crate::storage::segment::ColumnReader;
use crate::storage::table::SegmentEntry;
use crate::storage::{KeyRef, Mask, Segment};

/// A leaf of a predicate, made ready for the pages of one segment.
pub(super) enum RowTest {
    /// A test on what the column's pages hold: its keys, or its codes. The blooms may have said
    /// which keys alone could pass on each page.
    Stored(ColumnTest, Option<PageKeys>),
    /// A leaf for which the rows must be decoded first.
    Decoded(Leaf),
}

/// What the indexes proved of a predicate on some pages.
pub(super) struct Pruned {
    pub test: Tree<RowTest>,
    /// The pages that zone maps alone would keep.
    pub zoned: Mask,
    pub kept: Mask,
    /// Pages in which every row passes.
    pub certain: Mask,
}

impl Pruned {
    fn constant(holds: bool, pages: Mask) -> Self {
        let pages = if holds { pages } else { Mask::NONE };
        let test = if holds { Tree::All(Vec::new()) } else { Tree::Any(Vec::new()) };
        Self { test, zoned: pages, kept: pages, certain: pages }
    }

    fn by_zones(test: RowTest, Verdicts { kept, certain }: Verdicts) -> Self {
        Self { test: Tree::Leaf(test), zoned: kept, kept, certain }
    }

    /// `test` on the keys or codes that the pages store, and the pages that it keeps for their NULLs.
    fn by_stored_zones(test: ColumnTest, zones: &PageZones<'_>, pages: Mask) -> (Self, Mask) {
        let verdicts = test.judge_pages(zones, pages);
        let spared = if test.nulls { verdicts.kept & zones.with_nulls() } else { Mask::NONE };
        (Self::by_zones(RowTest::Stored(test, None), verdicts), spared)
    }
}

pub(super) struct Pruner<'a> {
    pub scan: &'a Scan,
    pub entry: &'a SegmentEntry,
    pub segment: &'a Segment,
    pub counters: &'a FilterCounters,
    pub scratch: &'a mut Scratch,
    /// The key columns whose blooms a filter of several columns has already asked.
    pub probed_together: &'a mut Vec<ColumnId>,
}

impl<'a> Pruner<'a> {
    pub fn prune(&mut self, predicate: &Predicate, pages: Mask) -> Result<Pruned> {
        let (terms, all) = match predicate {
            _ if pages.is_empty() => return Ok(Pruned::constant(false, pages)),
            Tree::Leaf(Leaf::Test(test)) => return self.column_test(test, pages),
            Tree::Leaf(Leaf::Compare(comparison)) => return self.comparison(comparison, pages),
            Tree::Leaf(Leaf::Tuples(tuples)) => return self.tuples(tuples, pages),
            Tree::All(terms) => (terms, true),
            Tree::Any(terms) => (terms, false),
        };
        let mut whole = Pruned::constant(all, pages);
        let mut tests = Vec::new();
        for term in terms {
            if all {
                let part = self.prune(term, whole.kept)?;
                whole.zoned = whole.zoned - (whole.kept - part.zoned);
                (whole.kept, whole.certain) = (part.kept, whole.certain & part.certain);
                tests.push(part.test);
            } else {
                let part = self.prune(term, pages)?;
                whole.zoned |= part.zoned;
                whole.kept |= part.kept;
                whole.certain |= part.certain;
                tests.push(part.test);
            }
        }
        Ok(Pruned { test: if all { Tree::All(tests) } else { Tree::Any(tests) }, ..whole })
    }

    fn reader(&self, column: ColumnId) -> Result<ColumnReader<'a>> {
        Ok(self.segment.column(self.scan.position(self.entry, column)?)?)
    }

    fn column_test(&mut self, test: &ColumnTest, pages: Mask) -> Result<Pruned> {
        let reader = self.reader(test.column)?;
        let pruned = match test.judge(reader.meta().zone.as_ref()) {
            Verdict::MayMatch if reader.meta().dictionary.is_some() => {
                self.coded(&reader, test, pages)
            }
            Verdict::MayMatch => self.plain(&reader, test, pages),
            certain => Ok(Pruned::constant(certain == Verdict::AllMatch, pages)),
        };
        add(&self.scan.counters.bytes_read, reader.bytes_read());
        pruned
    }

    fn plain(
        &mut self,
        reader: &ColumnReader<'_>,
        test: &ColumnTest,
        pages: Mask,
    ) -> Result<Pruned> {
        let Some(bounds) = reader.meta().zone.as_ref().bounds else {
            return Ok(Pruned::constant(test.nulls, pages));
        };
        let listed = list_keys(&test.keys, bounds, pages.count() * self.entry.page_rows);
        let test = ColumnTest { keys: listed.unwrap_or_else(|| test.keys.clone()), ..*test };
        let (mut pruned, spared) =
            Pruned::by_stored_zones(test.clone(), &reader.zones(self.scratch)?, pages);
        if let KeyTest::Set(set) = &test.keys
            && !self.probed_together.contains(&test.column)
        {
            self.by_blooms(
                reader,
                |pages| probe_set(reader, (set, bounds), pages),
                spared,
                &mut pruned,
            )?;
        }
        Ok(pruned)
    }

    fn coded(
        &mut self,
        reader: &ColumnReader<'_>,
        test: &ColumnTest,
        pages: Mask,
    ) -> Result<Pruned> {
        let Some(dictionary) = reader.dictionary()? else { return self.plain(reader, test, pages) };
        let rows = pages.count() * self.entry.page_rows;
        let translator = Translator { reader, dictionary, rows, use_index: self.scan.page_blooms };
        let (codes, keys) = match translator.translate(&test.keys, self.scratch)? {
            Translated::Codes(codes, keys) => (codes, keys),
            Translated::NoKey if test.nulls => (KeyTest::Nothing, None),
            Translated::NoKey => {
                add(&self.counters.segments_pruned_by_segment_filter, 1);
                return Ok(Pruned { zoned: pages, ..Pruned::constant(false, pages) });
            }
            Translated::NotWorthIt => {
                let test = RowTest::Decoded(Leaf::Test(test.clone()));
                return Ok(Pruned::by_zones(test, Verdicts::unknown(pages)));
            }
        };
        if matches!(codes, KeyTest::Nothing) && !test.nulls {
            add(&self.counters.segments_pruned_by_dictionary, 1);
            return Ok(Pruned::constant(false, pages));
        }
        let coded = ColumnTest { keys: codes, ..*test };
        let (mut pruned, spared) =
            Pruned::by_stored_zones(coded, &reader.zones(self.scratch)?, pages);
        if self.probed_together.contains(&test.column) {
            return Ok(pruned);
        }
        if let Some(keys) = keys {
            self.by_blooms(reader, |pages| probe(reader, &keys, pages), spared, &mut pruned)?;
        } else if matches!(test.keys, KeyTest::Set(_) | KeyTest::Bloom(_)) {
            self.note(
                reader,
                if reader.index().is_some() { &Probed::TooManyKeys } else { &Probed::NoIndex },
                &pruned,
            );
        }
        Ok(pruned)
    }

    /// Narrows `pruned` to the pages that `probe` keeps, and those that are `spared`.
    fn by_blooms(
        &self,
        reader: &ColumnReader<'_>,
        probe: impl FnOnce(Mask) -> Result<Probed>,
        spared: Mask,
        pruned: &mut Pruned,
    ) -> Result<()> {
        let spared = spared | pruned.certain;
        let doubtful = pruned.kept - spared;
        if self.scan.page_blooms && !doubtful.is_empty() {
            let probed = probe(doubtful)?;
            self.note(reader, &probed, pruned);
            match probed {
                Probed::NoKey => pruned.kept = spared,
                Probed::Pages(pages, found) => {
                    pruned.kept = spared | pages;
                    if let Tree::Leaf(RowTest::Stored(_, page_keys)) = &mut pruned.test {
                        *page_keys = Some(found);
                    }
                }
                Probed::NoIndex | Probed::TooManyKeys => {}
            }
        }
        Ok(())
    }

    fn note(&self, reader: &ColumnReader<'_>, probed: &Probed, pruned: &Pruned) {
        match probed {
            Probed::NoKey => add(&self.counters.segments_pruned_by_segment_filter, 1),
            // No index could help a column that has all its values on every page.
            Probed::NoIndex if reader.meta().distinct <= self.entry.page_rows as u64 => {}
            Probed::NoIndex => {
                add(&self.counters.pages_without_index, (pruned.kept - pruned.certain).count())
            }
            Probed::TooManyKeys => add(&self.counters.segments_with_too_many_keys, 1),
            Probed::Pages(..) => {}
        }
    }

    fn tuples(&mut self, tuples: &Arc<TupleTest>, pages: Mask) -> Result<Pruned> {
        let test = RowTest::Decoded(Leaf::Tuples(Arc::clone(tuples)));
        let mut pruned = Pruned::by_zones(test, Verdicts::unknown(pages));
        if self.scan.page_blooms {
            let readers = tuples
                .columns
                .iter()
                .map(|&column| self.reader(column))
                .collect::<Result<Vec<_>>>()?;
            if let Some(kept) = probe_tuples(&readers, tuples, pages, self.scratch)? {
                pruned.kept = kept;
                self.probed_together.extend(&tuples.columns);
            }
            add(
                &self.scan.counters.bytes_read,
                readers.iter().map(ColumnReader::bytes_read).sum::<u64>(),
            );
        }
        Ok(pruned)
    }

    fn comparison(&mut self, comparison: &Comparison, pages: Mask) -> Result<Pruned> {
        let readers = [self.reader(comparison.columns[0])?, self.reader(comparison.columns[1])?];
        let zones = [readers[0].zones(self.scratch)?, readers[1].zones(self.scratch)?];
        add(&self.scan.counters.bytes_read, readers[0].bytes_read() + readers[1].bytes_read());
        let zone = |side: usize, page| {
            let (zone, meta) = (zones[side].get(page), readers[side].meta());
            // The bounds of a page of codes say nothing of another column's keys.
            let bounds = if meta.dictionary.is_some() {
                zone.bounds.and(meta.zone.as_ref().bounds)
            } else {
                zone.bounds
            };
            ZoneRef { bounds, ..zone }
        };
        let test = RowTest::Decoded(Leaf::Compare(comparison.clone()));
        Ok(Pruned::by_zones(
            test,
            Verdicts::of(pages, |page| comparison.judge([zone(0, page), zone(1, page)])),
        ))
    }
}

/// A bloom filter as an in-list, if the segment's integers span few enough to try each.
fn list_keys(test: &KeyTest, bounds: (KeyRef<'_>, KeyRef<'_>), rows: usize) -> Option<KeyTest> {
    const ALWAYS_TRIED: usize = 1 << 14;
    let (KeyTest::Bloom(parts), (KeyRef::Int(min), KeyRef::Int(max))) = (test, bounds) else {
        return None;
    };
    let KeyTest::Ints([low, high]) = parts.0 else { return None };
    let (low, high) = (low.max(min), high.min(max));
    (low <= high && high.abs_diff(low) < rows.max(ALWAYS_TRIED) as u64).then(|| {
        let passing = (low..=high).step_by(Mask::BITS).map(|start| {
            let keys: Vec<i64> = (start..=high).take(Mask::BITS).collect();
            test.test_ints(&keys)
        });
        KeySet::dense(DenseKeys::from_masks(low, &passing.collect::<Vec<_>>())).into()
    })
}
