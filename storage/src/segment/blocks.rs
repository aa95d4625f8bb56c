//! Sets and ranges of a file's blocks.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The fewest ranges that cover `blocks`, and between them no more than `gap`, in ascending order.
pub(super) fn merged(mut blocks: Vec<Range<usize>>, gap: usize) -> Vec<Range<usize>> {
    blocks.sort_unstable_by_key(|range| range.start);
    blocks.dedup_by(|next, last| {
        let touches = next.start <= last.end + gap;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    blocks
}

/// A set of a file's blocks, which threads add to together.
pub(super) struct Blocks(Box<[AtomicU64]>);

impl Blocks {
    pub fn with_room(blocks: usize) -> Self {
        Self((0..blocks.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    #[inline(always)]
    pub fn contains(&self, block: usize) -> bool {
        self.0.get(block / 64).is_some_and(|word| word.load(Relaxed) >> (block % 64) & 1 == 1)
    }

    /// Each word that has some of `blocks`, with their bits in it.
    #[inline]
    fn words(&self, blocks: Range<usize>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let first = blocks.start / 64;
        self.0.get(first..).unwrap_or_default().iter().zip(first..blocks.end.div_ceil(64)).map(
            move |(word, at)| {
                let below = |block: usize| {
                    !u64::MAX.unbounded_shl(block.saturating_sub(at * 64).min(64) as u32)
                };
                (word, below(blocks.end) & !below(blocks.start))
            },
        )
    }

    /// How many of `blocks` the set lacks.
    #[inline]
    pub fn missing(&self, blocks: Range<usize>) -> usize {
        self.words(blocks)
            .map(|(word, bits)| (bits & !word.load(Relaxed)).count_ones() as usize)
            .sum()
    }

    /// Whether the set has all of `blocks`.
    #[inline]
    pub fn covers(&self, blocks: Range<usize>) -> bool {
        self.words(blocks).all(|(word, bits)| bits & !word.load(Relaxed) == 0)
    }

    pub fn add(&self, blocks: Range<usize>) {
        self.words(blocks).for_each(|(word, bits)| _ = word.fetch_or(bits, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ranges_within_the_gap_merge() {
        let ranges = vec![9..10, 0..4, 1..2, 5..7, 10..11];
        assert_eq!(merged(ranges.clone(), 0), [0..4, 5..7, 9..11]);
        assert_eq!(merged(ranges, 1), [0..7, 9..11]);
    }

    #[test]
    fn a_set_of_blocks_has_exactly_what_was_added() {
        for added in [0..0, 0..64, 3..5, 63..65, 60..200] {
            let blocks = Blocks::with_room(200);
            blocks.add(added.clone());
            assert!((0..200).all(|block| blocks.contains(block) == added.contains(&block)));
            assert_eq!(blocks.missing(0..200), 200 - added.len());
            assert!(
                blocks.covers(added.clone())
                    && !blocks.covers(added.start.max(1) - 1..added.end + 1)
            );
        }
    }
}
