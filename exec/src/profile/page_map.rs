//! Where in a table did each thing happen? The fate of its pages, added up over equal stretches.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::storage::Mask;
use crate::storage::table::SegmentEntry;

const MAX_STRETCHES: usize = 512;
const STRIP_WIDTH: usize = 56;

/// What became of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// A zone map or a dictionary ruled it out.
    PrunedByZoneMap,
    /// A page bloom or a segment filter did.
    PrunedByBloom,
    /// It was read, and no row passed.
    ReadForNothing,
    /// It was read, and a row passed.
    Matched,
}

impl Fate {
    /// Every fate, cheapest first.
    pub const ALL: [Self; 4] =
        [Self::PrunedByZoneMap, Self::PrunedByBloom, Self::ReadForNothing, Self::Matched];
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PrunedByZoneMap => "pruned by zone map",
            Self::PrunedByBloom => "pruned by bloom",
            Self::ReadForNothing => "read for nothing",
            Self::Matched => "matched",
        })
    }
}

/// A segment's pages of each fate, in the order of [`Fate::ALL`].
pub(crate) type Fates = [Mask; 4];

/// A table's pages in up to 512 stretches, in order. Each list has a count for each stretch.
///
/// Pages that a query stopped short of have no fate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "as in `Fate`")]
pub struct PageMap {
    /// All the pages.
    pub pages: Vec<u64>,
    pub pruned_by_zone_map: Vec<u64>,
    pub pruned_by_bloom: Vec<u64>,
    pub read_for_nothing: Vec<u64>,
    pub matched: Vec<u64>,
}

impl PageMap {
    /// The map of `segments`, given the fates in the one at each position.
    pub(crate) fn new(segments: &[SegmentEntry], fates: impl Fn(usize) -> Fates) -> Self {
        let total: usize = segments.iter().map(SegmentEntry::page_count).sum();
        let stretches = total.min(MAX_STRETCHES);
        let end_of = |stretch: usize| (stretch + 1) * total / stretches;
        let mut counts = [(); 5].map(|()| vec![0; stretches]);
        let (mut stretch, mut first) = (0, 0);
        for (position, segment) in segments.iter().enumerate() {
            let (fates, mut start) = (fates(position), 0);
            while start < segment.page_count() {
                let end = segment.page_count().min(end_of(stretch) - first);
                let part = Mask::range(start..end);
                for (counts, pages) in counts.iter_mut().zip([&part].into_iter().chain(&fates)) {
                    counts[stretch] += (part & *pages).count() as u64;
                }
                (start, stretch) = (end, stretch + usize::from(first + end == end_of(stretch)));
            }
            first += segment.page_count();
        }
        let [pages, pruned_by_zone_map, pruned_by_bloom, read_for_nothing, matched] = counts;
        Self { pages, pruned_by_zone_map, pruned_by_bloom, read_for_nothing, matched }
    }

    /// For each stretch, its pages of one fate.
    pub fn of(&self, fate: Fate) -> &[u64] {
        match fate {
            Fate::PrunedByZoneMap => &self.pruned_by_zone_map,
            Fate::PrunedByBloom => &self.pruned_by_bloom,
            Fate::ReadForNothing => &self.read_for_nothing,
            Fate::Matched => &self.matched,
        }
    }

    /// How many pages are left after each step, with its name.
    pub fn funnel(&self) -> [(&'static str, u64); 5] {
        let total: u64 = self.pages.iter().sum();
        let [zone_map, bloom, nothing, matched] = Fate::ALL.map(|f| self.of(f).iter().sum::<u64>());
        [
            ("pages in the table", total),
            ("after zone maps", total.saturating_sub(zone_map)),
            ("after blooms", total.saturating_sub(zone_map + bloom)),
            ("read", nothing + matched),
            ("with a match", matched),
        ]
    }

    /// A line of bars, each as high as the share of `fate` in its part of the table.
    fn strip(&self, fate: Fate) -> String {
        const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let (len, cells) = (self.pages.len(), self.pages.len().min(STRIP_WIDTH));
        let bar = |cell: usize| {
            let sum = |counts: &[u64]| -> u64 {
                counts.iter().take((cell + 1) * len / cells).skip(cell * len / cells).sum()
            };
            match (sum(self.of(fate)), sum(&self.pages)) {
                (0, _) => BARS[0],
                (some, all) if some >= all => BARS[8],
                (some, all) => BARS[(some * 8 / all).max(1) as usize],
            }
        };
        (0..cells).map(bar).collect()
    }
}

/// The funnel, and then a strip for each fate that runs from the table's first page to its last.
impl fmt::Display for PageMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BAR_WIDTH: u64 = 24;
        let funnel = self.funnel();
        let (total, count) = (funnel[0].1, crate::format_count);
        let width = count(total).len();
        for (stage, pages) in funnel {
            let bar = "█".repeat((pages * BAR_WIDTH / total.max(1)) as usize);
            let bar = if bar.is_empty() && pages > 0 { "▏" } else { &bar };
            writeln!(f, "{}", format!("  {stage:<19}{:>width$}  {bar}", count(pages)).trim_end())?;
        }
        if total > 1 {
            writeln!(f, "  from the first page to the last:")?;
            for fate in Fate::ALL.into_iter().filter(|&fate| self.of(fate).iter().any(|&n| n > 0)) {
                writeln!(f, "  {fate:<19}│{}│", self.strip(fate))?;
            }
        }
        Ok(())
    }
}

/// The fates of a running scan's pages.
#[derive(Default)]
pub(crate) struct FateLog(Mutex<Logged>);

#[derive(Default)]
struct Logged {
    /// The segments that were never opened.
    skipped: Vec<usize>,
    opened: HashMap<usize, Fates>,
}

impl FateLog {
    fn lock(&self) -> MutexGuard<'_, Logged> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The manifest's zone maps ruled out the segments at these positions.
    pub fn skip(&self, positions: Vec<usize>) {
        self.lock().skipped.extend(positions);
    }

    pub fn add(&self, position: usize, fates: [(Fate, Mask); 2]) {
        let mut logged = self.lock();
        let known = logged.opened.entry(position).or_default();
        fates.into_iter().for_each(|(fate, pages)| known[fate as usize] |= pages);
    }

    pub fn map(&self, segments: &[SegmentEntry]) -> PageMap {
        let mut logged = self.lock();
        logged.skipped.sort_unstable();
        PageMap::new(segments, |position| match logged.skipped.binary_search(&position) {
            Ok(_) => [Mask::first(Mask::BITS), Mask::NONE, Mask::NONE, Mask::NONE],
            Err(_) => logged.opened.get(&position).copied().unwrap_or_default(),
        })
    }
}
