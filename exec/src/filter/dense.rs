//! Integer keys that lie close together, as a bitmap that also numbers them.
//!
//! A key's ordinal is the count of set bits before its own, so the same few cache lines serve as
//! a runtime filter, a zone map test and a join's hash table.

use multiversion::multiversion;

use super::{NO_KEY, Verdict, Verdicts};
use crate::storage::Mask;

/// A bitmap is used while it spans at most this many integers a key, about a hash table's size...
const MAX_BITS_PER_KEY: u64 = 320;
/// ...or while it is this small anyway.
const ALWAYS_DENSE_BITS: u64 = 1 << 16;
/// A bitmap that fits the second-level cache is worth clearing for far fewer keys.
const CACHED_BITS: u64 = 1 << 21;
const MAX_CACHED_BITS_PER_KEY: u64 = 1 << 13;

const CELL_KEYS: usize = 32;

pub(crate) struct DenseKeys {
    min: i64,
    /// Each cell has a bit for each of 32 keys, and above those the count of keys in earlier cells.
    /// The last is empty, and stands for all keys out of range.
    cells: Vec<u64>,
}

impl DenseKeys {
    /// Whether `count` keys between these bounds are dense enough.
    pub fn suits(count: usize, (min, max): (i64, i64)) -> bool {
        let cached = (count as u64 * MAX_CACHED_BITS_PER_KEY).clamp(ALWAYS_DENSE_BITS, CACHED_BITS);
        max.abs_diff(min) < cached.max(count as u64 * MAX_BITS_PER_KEY).min(1 << 32)
    }

    /// `keys` must lie within the bounds.
    pub fn new(keys: impl Iterator<Item = i64>, (min, max): (i64, i64)) -> Self {
        let mut cells = vec![0u64; max.abs_diff(min) as usize / CELL_KEYS + 2];
        for offset in keys.map(|key| key.wrapping_sub(min) as usize) {
            cells[offset / CELL_KEYS] |= 1 << (offset % CELL_KEYS);
        }
        add_ranks(&mut cells);
        Self { min, cells }
    }

    /// The keys `min + n` for each set bit `n` of `masks`, taken end to end.
    pub fn from_masks(min: i64, masks: &[Mask]) -> Self {
        let words = masks.iter().flat_map(|mask| mask.0);
        let mut cells: Vec<u64> =
            words.flat_map(|word| [u64::from(word as u32), word >> 32]).chain([0]).collect();
        add_ranks(&mut cells);
        Self { min, cells }
    }

    pub fn len(&self) -> usize {
        (self.cells[self.cells.len() - 1] >> 32) as usize
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&self.cells[..])
    }

    /// The offset of `key`, held within the bitmap.
    #[inline]
    fn clamped(&self, key: i128) -> usize {
        (key - i128::from(self.min)).clamp(0, ((self.cells.len() - 1) * CELL_KEYS) as i128) as usize
    }

    #[inline]
    fn keys_before(&self, offset: usize) -> usize {
        let cell = self.cells[offset / CELL_KEYS];
        (cell >> 32) as usize + (cell & ((1 << (offset % CELL_KEYS)) - 1)).count_ones() as usize
    }

    /// How many keys lie from `low` to `high`.
    #[inline]
    pub fn count_within(&self, low: i64, high: i64) -> usize {
        let [start, end] = [i128::from(low), i128::from(high) + 1].map(|key| self.clamped(key));
        self.keys_before(end).saturating_sub(self.keys_before(start))
    }

    /// What these keys say of keys from `min` to `max`.
    #[inline(always)]
    pub fn judge(&self, min: i64, max: i64) -> Verdict {
        match self.count_within(min, max) as u64 {
            0 => Verdict::Skip,
            count if count > max.abs_diff(min) => Verdict::AllMatch,
            _ => Verdict::MayMatch,
        }
    }

    /// The same for each of `pages`, which have these lower and upper bounds.
    pub fn judge_pages(&self, [mins, maxes]: [&[i64]; 2], pages: Mask) -> Verdicts {
        judge_ranges(self, mins, maxes, pages)
    }

    /// The last key below `target`, and the first from it on.
    pub fn keys_around(&self, target: i64) -> [Option<i64>; 2] {
        let next = self.keys_before(self.clamped(target.into()));
        [next.wrapping_sub(1), next].map(|ordinal| {
            let at = self.cells.partition_point(|cell| (cell >> 32) as usize <= ordinal) - 1;
            let first = self.min.wrapping_add((at * CELL_KEYS) as i64);
            let earlier = (self.cells[at] >> 32) as usize;
            (ordinal < self.len()).then(|| self.within(first, i64::MAX).nth(ordinal - earlier))?
        })
    }

    /// The keys from `low` to `high`, ascending.
    pub fn within(&self, low: i64, high: i64) -> impl Iterator<Item = i64> {
        let start = self.clamped(low.into());
        let mut at = start / CELL_KEYS;
        let mut bits = self.cells[at] as u32 & u32::MAX << (start % CELL_KEYS);
        (0..self.count_within(low, high)).map(move |_| {
            while bits == 0 {
                at += 1;
                bits = self.cells[at] as u32;
            }
            let offset = at * CELL_KEYS + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            self.min.wrapping_add(offset as i64)
        })
    }

    /// Which of up to 1,024 `keys` are present.
    #[inline]
    pub fn test(&self, keys: &[i64]) -> Mask {
        test_bits(&self.cells, self.min, keys)
    }

    /// Each key's ordinal, or [`NO_KEY`].
    pub fn ordinals(&self, keys: &[i64]) -> Vec<u32> {
        let mut ordinals = vec![0; keys.len()];
        find_ordinals(&self.cells, self.min, keys, &mut ordinals);
        ordinals
    }
}

#[multiversion(targets("x86_64+popcnt"))]
fn judge_ranges(keys: &DenseKeys, mins: &[i64], maxes: &[i64], pages: Mask) -> Verdicts {
    Verdicts::of(pages, |page| keys.judge(mins[page], maxes[page]))
}

#[multiversion(targets("x86_64+popcnt"))]
fn add_ranks(cells: &mut [u64]) {
    let mut seen = 0;
    for cell in cells {
        let keys = u64::from(cell.count_ones());
        *cell |= seen << 32;
        seen += keys;
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn test_bits(cells: &[u64], min: i64, keys: &[i64]) -> Mask {
    let Some(last) = cells.len().checked_sub(1) else { return Mask::NONE };
    Mask::of(keys, |key| {
        let offset = key.wrapping_sub(min) as usize;
        cells[(offset / CELL_KEYS).min(last)] >> (offset % CELL_KEYS) & 1 == 1
    })
}

#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512vpopcntdq",
    "x86_64+avx2+bmi2+popcnt"
))]
fn find_ordinals(cells: &[u64], min: i64, keys: &[i64], ordinals: &mut [u32]) {
    let Some(last) = cells.len().checked_sub(1) else { return };
    for (ordinal, key) in ordinals.iter_mut().zip(keys) {
        let offset = key.wrapping_sub(min) as usize;
        let cell = cells[(offset / CELL_KEYS).min(last)];
        // The key's own bit becomes the top one, with those of earlier keys below it.
        let shifted = (cell as u32) << (CELL_KEYS - 1 - offset % CELL_KEYS);
        let found = ((cell >> 32) as u32).wrapping_add(shifted.count_ones()).wrapping_sub(1);
        *ordinal = std::hint::select_unpredictable(shifted >> 31 == 1, found, NO_KEY);
    }
}
