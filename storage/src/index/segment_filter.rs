//! Segment filters: can this segment hold this key at all?
//!
//! They thin a join's keys before those meet the page blooms, whose false positives add up with
//! every key. Integers that lie close together get an exact bitmap, and all else a bloom.

use multiversion::multiversion;

use super::Bloom;
use super::bloom::{BLOCK_BYTES, block_may_hold, block_of};
use crate::segment::{ColumnReader, Extent, FilterKind, IndexMeta};
use crate::{KeyRef, Result};

/// About one absent key in a hundred passes.
const BITS_PER_KEY: usize = 10;

/// A bit for each integer from `min` to `max`, unless a bloom would be much smaller.
pub(crate) fn bitmap_filter(
    keys: impl Iterator<Item = i64>,
    (min, max): (i64, i64),
    distinct: usize,
) -> Option<Vec<u8>> {
    let span = max.abs_diff(min);
    (span < (distinct * BITS_PER_KEY) as u64).then(|| {
        let mut bitmap = vec![0; span as usize / 8 + 1];
        for offset in keys.map(|key| key.abs_diff(min) as usize) {
            bitmap[offset / 8] |= 1 << (offset % 8);
        }
        bitmap
    })
}

#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn bloom_filter(hashes: &[u64], distinct: usize) -> Vec<u8> {
    let mut bloom = Bloom::with_bits(distinct * BITS_PER_KEY);
    for &hash in hashes {
        bloom.insert(hash);
    }
    bloom.as_bytes().to_vec()
}

/// A stored segment filter, read in place.
pub struct SegmentFilter<'r, 'a> {
    pub(crate) column: &'r ColumnReader<'a>,
    pub(crate) index: &'a IndexMeta,
}

impl SegmentFilter<'_, '_> {
    /// The bytes of the filter that say whether it holds `key`; none if it is outside a bitmap.
    #[inline(always)]
    pub(crate) fn part_for(index: &IndexMeta, key: KeyRef<'_>, hash: u64) -> Extent {
        let filter = index.filter;
        match (index.filter_kind, key) {
            (FilterKind::Bitmap { min }, KeyRef::Int(key)) => {
                let byte = key.wrapping_sub(min) as u64 / 8;
                if byte < filter.len { filter.part(byte, 1) } else { Extent::default() }
            }
            (FilterKind::Bitmap { .. }, KeyRef::Bytes(_)) => Extent::default(),
            (FilterKind::Bloom, _) => {
                let block = block_of(hash, filter.len as usize / BLOCK_BYTES);
                filter.part((block * BLOCK_BYTES) as u64, BLOCK_BYTES)
            }
        }
    }

    /// Has what `keys`, with their hashes, will be tested against fetched in the next round.
    pub fn will_test<'k>(&self, keys: impl Iterator<Item = (KeyRef<'k>, u64)>) {
        let parts = keys.map(|(key, hash)| Self::part_for(self.index, key, hash));
        self.column.will_need_parts(self.index.filter, parts);
    }

    /// Starts loading what `key` will be tested against into the processor's cache.
    #[inline(always)]
    pub fn prefetch(&self, key: KeyRef<'_>, hash: u64) {
        self.column.prefetch_index(Self::part_for(self.index, key, hash));
    }

    /// Whether the segment may hold `key`, whose hash is `hash`.
    #[inline(always)]
    pub fn may_hold(&self, key: KeyRef<'_>, hash: u64) -> Result<bool> {
        let part = self.column.index_bytes(Self::part_for(self.index, key, hash))?;
        Ok(match (self.index.filter_kind, key) {
            (FilterKind::Bitmap { min }, KeyRef::Int(key)) => {
                part.first().is_some_and(|byte| byte >> (key.wrapping_sub(min) & 7) & 1 == 1)
            }
            (FilterKind::Bitmap { .. }, KeyRef::Bytes(_)) => true,
            (FilterKind::Bloom, _) => {
                part.first_chunk().is_none_or(|block| block_may_hold(block, hash))
            }
        })
    }
}
