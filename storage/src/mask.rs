//! A set of rows within a page, or of pages within a segment.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Range, Sub};

use crate::simd;

const WORDS: usize = 16;

/// A set of positions below 1,024.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mask(pub [u64; WORDS]);

impl Mask {
    /// One more than the highest position.
    pub const BITS: usize = WORDS * 64;
    /// The empty set.
    pub const NONE: Self = Self([0; WORDS]);

    /// The positions below `len`.
    #[inline]
    pub fn first(len: usize) -> Self {
        if len >= Self::BITS {
            return Self([u64::MAX; WORDS]);
        }
        let mut mask = Self::NONE;
        mask.0[..len / 64].fill(u64::MAX);
        mask.0[len / 64] = (1 << (len % 64)) - 1;
        mask
    }

    /// The positions in `range`.
    pub fn range(range: Range<usize>) -> Self {
        Self::first(range.end) - Self::first(range.start)
    }

    /// The positions of the first 1,024 `values` that pass `test`, found without branching.
    #[inline(always)]
    pub fn of<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Self {
        #[inline(always)]
        fn word<T: Copy>(values: &[T], test: &impl Fn(T) -> bool) -> u64 {
            let mut word = 0;
            for (bit, &value) in values.iter().enumerate() {
                word |= u64::from(test(value)) << bit;
            }
            word
        }
        let mut mask = Self::NONE;
        let (whole, tail) = values.as_chunks::<64>();
        for (bits, values) in mask.0.iter_mut().zip(whole) {
            *bits = word(values, &test);
        }
        if let Some(bits) = mask.0.get_mut(whole.len()) {
            *bits = word(tail, &test);
        }
        mask
    }

    /// Reads up to 128 bytes, lowest position first.
    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Self {
        #[cold]
        fn padded(bytes: &[u8]) -> Mask {
            let mut padded = [0; WORDS * 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            Mask::from_bytes(&padded)
        }
        match bytes.first_chunk::<{ WORDS * 8 }>() {
            Some(full) => Self(bytemuck::cast::<_, [u64; WORDS]>(*full).map(u64::from_le)),
            None => padded(bytes),
        }
    }

    /// The inverse of [`Mask::from_bytes`].
    pub fn to_bytes(self) -> [u8; WORDS * 8] {
        bytemuck::cast(self.0.map(u64::to_le_bytes))
    }

    /// Whether `position` is in the set.
    #[inline]
    pub fn contains(&self, position: usize) -> bool {
        self.0[position / 64] >> (position % 64) & 1 == 1
    }

    /// Adds `position`.
    #[inline]
    pub fn insert(&mut self, position: usize) {
        self.0[position / 64] |= 1 << (position % 64);
    }

    /// Whether the set has no position.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// How many positions the set has.
    #[inline]
    pub fn count(&self) -> usize {
        simd::count_ones(&self.0)
    }

    /// The positions, in ascending order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> + use<> {
        let words = self.0;
        // Walking only the occupied words saves a mispredicted branch for each empty one.
        let mut occupied = (0..WORDS).fold(0u32, |bits, at| bits | u32::from(words[at] != 0) << at);
        let (mut start, mut word) = (0, 0u64);
        std::iter::from_fn(move || {
            if word == 0 {
                let at = occupied.trailing_zeros() as usize;
                (start, word) = (at * 64, *words.get(at)?);
                occupied &= occupied - 1;
            }
            let position = start + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(position)
        })
    }

    /// The positions that pass `keep`.
    #[inline]
    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self::NONE;
        for position in self.iter() {
            kept.0[position / 64] |= u64::from(keep(position)) << (position % 64);
        }
        kept
    }

    /// Keeps this set's k-th position if `chosen` contains k.
    #[inline]
    pub fn choose(&self, chosen: &Self) -> Self {
        if chosen.is_empty() { Self::NONE } else { Self(simd::deposit(&chosen.0, &self.0)) }
    }

    /// The inverse of [`Mask::choose`]: k, for each k-th position of this set that `subset` has.
    #[inline]
    pub fn extract(&self, subset: &Self) -> Self {
        let (count, mut kept) = (self.count(), Self::NONE);
        if *self == Self::first(count) {
            return *subset;
        }
        for (k, position) in self.iter().enumerate() {
            kept.0[k / 64] |= u64::from(subset.contains(position)) << (k % 64);
        }
        kept
    }

    /// With `self` as the first positions of runs, every position of the `chosen` runs.
    pub(crate) fn whole_runs(&self, chosen: &Self) -> Self {
        let mut rows = self.choose(chosen);
        let mut continues = 0;
        for (word, &starts) in rows.0.iter_mut().zip(&self.0) {
            // Adding a run's first bit carries through the run, up to the next unchosen start.
            let open = !starts | *word;
            let seeds = *word | (continues & !starts);
            *word = ((open.wrapping_add(seeds) ^ open) | seeds) & open;
            continues = *word >> 63;
        }
        rows
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|at| combine(self.0[at], other.0[at])))
    }
}

impl BitAnd for Mask {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl BitOr for Mask {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl Sub for Mask {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

impl BitAndAssign for Mask {
    #[inline]
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl BitOrAssign for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl FromIterator<usize> for Mask {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let mut mask = Self::NONE;
        positions.into_iter().for_each(|position| mask.insert(position));
        mask
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng) -> Mask {
        let one_in = [1, 2, 5, 90, 700][rng.usize(..5)];
        (0..Mask::BITS).filter(|_| rng.usize(..one_in) == 0).collect()
    }

    #[test]
    fn choosing_and_filling_runs_match_a_plain_loop() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (starts, chosen) = (random(&mut rng) | Mask::first(1), random(&mut rng));
            let kept = starts.iter().enumerate().filter(|(k, _)| chosen.contains(*k));
            assert_eq!(starts.choose(&chosen), kept.map(|(_, at)| at).collect());
            let run_of = |row: usize| (starts & Mask::first(row + 1)).count() - 1;
            let rows = (0..Mask::BITS).filter(|&row| chosen.contains(run_of(row)));
            assert_eq!(starts.whole_runs(&chosen), rows.collect());
        }
    }
}
