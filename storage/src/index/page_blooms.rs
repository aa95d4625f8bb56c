//! Page blooms: which pages of this segment can hold this key?
//!
//! Every page has a bloom of one shared size, stored transposed: row `i` holds bit `i` of every
//! page's bloom, so a key's few rows, ANDed, are its pages. False positives add up across a join's
//! keys, which is why these blooms spend 20 bits on a key, for about 1 wrong page in 5,000.

use crate::segment::{BLOCK_BYTES, ColumnReader, Extent};
use crate::{Mask, Result};

const BITS_PER_KEY: usize = 20;
/// Fourteen probes would halve the false positives, and nearly double the reads.
const PROBES: usize = 8;
/// A key's rows come in pairs from groups of this many, which in a full segment are one block of
/// the file. That halves the blocks to fetch, for half as many false positives again.
const GROUP_ROWS: usize = 32;

#[inline(always)]
fn rows_of(hash: u64, rows: usize) -> [usize; PROBES] {
    let (first, stride) = (hash as u32, (hash >> 32) as u32);
    let places = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    std::array::from_fn(|probe| {
        let spot = first.wrapping_add(stride.wrapping_mul(probe as u32 / 2));
        let group = ((u64::from(spot) * (rows / GROUP_ROWS) as u64) >> 32) as usize;
        group * GROUP_ROWS + probe % 2 * 16 + (places >> (4 * probe)) as usize % 16
    })
}

/// Estimates how many of a page's hashes differ, by linear counting.
pub(crate) fn distinct_in_page(hashes: &[u64]) -> usize {
    const BITS: usize = 8192;
    let mut seen = [0u64; BITS / 64];
    for bit in hashes.iter().map(|&hash| hash as usize % BITS) {
        seen[bit / 64] |= 1 << (bit % 64);
    }
    let unseen: u32 = seen.iter().map(|word| word.count_zeros()).sum();
    (BITS as f64 * (BITS as f64 / f64::from(unseen)).ln()).round() as usize
}

/// Every one of a page's hashes, and few of them twice.
fn without_most_repeats<'r>(hashes: &[u64], room: &'r mut [u64; Mask::BITS]) -> &'r [u64] {
    // Each slot starts with a number that no hash of that slot can be.
    let mut recent: [u64; 512] = std::array::from_fn(|slot| !(slot as u64));
    let mut kept = 0;
    for &hash in hashes {
        room[kept % Mask::BITS] = hash;
        kept += usize::from(std::mem::replace(&mut recent[hash as usize % 512], hash) != hash);
    }
    &room[..kept]
}

/// The transposed blooms of `pages`, each given as the hashes of its keys.
pub(crate) fn build_page_blooms(pages: &[&[u64]]) -> Vec<u8> {
    let distinct: Vec<usize> = pages.iter().map(|hashes| distinct_in_page(hashes)).collect();
    let mean = distinct.iter().sum::<usize>().div_ceil(pages.len());
    // However much the pages differ, the fullest keeps 16 bits a key.
    let fullest = distinct.iter().max().map_or(0, |most| most * 4 / 5);
    let rows = (mean.max(fullest) * BITS_PER_KEY).max(256).next_multiple_of(GROUP_ROWS);

    let row_bytes = pages.len().div_ceil(8);
    let mut blooms = vec![0; rows * row_bytes];
    // Eight pages at a time stay in the fastest cache; the whole index would not.
    let (mut stripe, mut fresh) = (vec![0u8; rows], [0; Mask::BITS]);
    for (byte, pages) in pages.chunks(8).enumerate() {
        stripe.fill(0);
        for (bit, hashes) in pages.iter().enumerate() {
            for &hash in without_most_repeats(hashes, &mut fresh) {
                rows_of(hash, rows).into_iter().for_each(|row| stripe[row] |= 1 << bit);
            }
        }
        blooms.chunks_exact_mut(row_bytes).zip(&stripe).for_each(|(row, bits)| row[byte] = *bits);
    }
    blooms
}

/// A segment's stored page blooms for one column, read in place.
pub struct PageBlooms<'r, 'a> {
    column: &'r ColumnReader<'a>,
    extent: Extent,
    rows: usize,
    row_bytes: usize,
    pages: usize,
}

impl<'r, 'a> PageBlooms<'r, 'a> {
    /// About the share of pages that blooms keep for a key that they lack.
    pub const FALSE_POSITIVE_RATE: f64 = 1.0 / 5000.0;
    pub(crate) const GROUP_ROWS: usize = GROUP_ROWS;

    pub(crate) fn new(column: &'r ColumnReader<'a>, extent: Extent, pages: usize) -> Self {
        let row_bytes = pages.div_ceil(8);
        Self { column, extent, rows: extent.len as usize / row_bytes, row_bytes, pages }
    }

    /// The share of the bits that are set, in the blooms of all the segment's pages.
    pub fn fill(&self) -> Result<f64> {
        let rows = self.column.index_bytes(self.extent)?.chunks(self.row_bytes);
        let set: usize = rows.map(|row| Mask::from_bytes(row).count()).sum();
        Ok(set as f64 / (self.rows * self.pages) as f64)
    }

    #[inline(always)]
    fn rows_of(&self, hash: u64) -> [Extent; PROBES] {
        rows_of(hash, self.rows)
            .map(|row| self.extent.part((row * self.row_bytes) as u64, self.row_bytes))
    }

    /// About how many distinct keys a page has.
    pub fn keys_per_page(&self) -> usize {
        self.rows / BITS_PER_KEY
    }

    /// About how many bytes this process has yet to fetch and verify to probe for `keys` keys.
    pub fn unfetched_bytes(&self, keys: usize) -> usize {
        self.column.unfetched_bytes(self.extent).min(keys * PROBES / 2 * BLOCK_BYTES)
    }

    /// Has the rows of the keys with these hashes fetched in the segment's next round of reads.
    pub fn will_probe(&self, hashes: impl Iterator<Item = u64>) {
        self.column.will_need_parts(self.extent, hashes.flat_map(|hash| self.rows_of(hash)));
    }

    /// Starts loading the rows of the key with this hash into the processor's cache.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.rows_of(hash).into_iter().for_each(|row| self.column.prefetch_index(row));
    }

    /// Those of `pages` that may hold the key with this hash.
    #[inline]
    pub fn pages_that_may_hold(&self, hash: u64, mut pages: Mask) -> Result<Mask> {
        for row in self.rows_of(hash) {
            pages &= Mask::from_bytes(self.column.index_bytes(row)?);
        }
        Ok(pages)
    }
}
