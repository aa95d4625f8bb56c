//! A hash table from 64-bit hashes to ordinals, probed a batch at a time so that misses overlap.
//!
//! It holds whole hashes and no keys. An integer's hash is a bijection, so for one integer column
//! equal hashes are equal keys; other callers confirm a hit themselves.

use crate::simd::prefetch;

/// The ordinal of a key that an index does not have.
pub const NO_KEY: u32 = u32::MAX;

/// How many probes ahead a slot is loaded into the cache.
const LOOKAHEAD: usize = 24;

/// The hash's two halves, then the ordinal plus one, or 0 if the slot is free.
type Slot = [u32; 3];

/// Numbers for hashes.
pub struct HashIndex {
    slots: Vec<Slot>,
}

#[inline(always)]
fn hash_in(slot: Slot) -> u64 {
    u64::from(slot[0]) | u64::from(slot[1]) << 32
}

impl HashIndex {
    /// A table for at most `keys` keys.
    pub fn with_capacity(keys: usize) -> Self {
        // Room is cheap while the table stays in the cache, and spares most probes a second slot.
        let slots = (keys * 2).max((keys * 8).min(1 << 16)) + 1;
        Self { slots: vec![[0; 3]; slots] }
    }

    /// The memory that it takes.
    pub fn size_bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// Starts loading the slot of a hash some way after `row`.
    #[inline(always)]
    pub fn prefetch_ahead(&self, hashes: &[u64], row: usize) {
        if let Some(&hash) = hashes.get(row + LOOKAHEAD) {
            prefetch(&self.slots[self.home(hash)]);
        }
    }

    /// The slot that holds the key, or the free one where it belongs, and its ordinal.
    #[inline(always)]
    fn seek(&self, hash: u64, confirm: impl Fn(u32) -> bool) -> (usize, u32) {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            let ordinal = slot[2].wrapping_sub(1);
            if ordinal == NO_KEY || (hash_in(slot) == hash && confirm(ordinal)) {
                return (at, ordinal);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    /// The key's ordinal, or [`NO_KEY`].
    #[inline(always)]
    pub fn find(&self, hash: u64, confirm: impl Fn(u32) -> bool) -> u32 {
        self.seek(hash, confirm).1
    }

    /// For each hash, the ordinal of the first key that has it, or [`NO_KEY`].
    pub fn find_all(&self, hashes: &[u64]) -> Vec<u32> {
        hashes.iter().take(LOOKAHEAD).for_each(|&hash| prefetch(&self.slots[self.home(hash)]));
        let find = |(row, &hash)| {
            self.prefetch_ahead(hashes, row);
            self.find(hash, |_| true)
        };
        hashes.iter().enumerate().map(find).collect()
    }

    /// The key's ordinal, which is `next` if it is new.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, next: u32, confirm: impl Fn(u32) -> bool) -> u32 {
        match self.seek(hash, confirm) {
            (at, NO_KEY) => {
                self.slots[at] = [hash as u32, (hash >> 32) as u32, next + 1];
                next
            }
            (_, ordinal) => ordinal,
        }
    }

    /// Every hash with its ordinal, nearly in ascending order of hash.
    pub fn entries(&self) -> impl Iterator<Item = (u64, u32)> {
        self.slots.iter().filter(|slot| slot[2] != 0).map(|&slot| (hash_in(slot), slot[2] - 1))
    }
}
