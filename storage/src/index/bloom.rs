//! A split-block bloom filter: a key sets one bit in each of the eight words of one block.
//!
//! A probe touches one cache line. Segment filters and runtime filters both use it.

use serde::{Deserialize, Serialize};

use crate::Damage;

pub(super) const BLOCK_BYTES: usize = 32;
type Block = [u32; 8];

/// Odd multipliers that pick each word's bit; the same as Parquet's.
const SALTS: Block = [
    0x47b6_137b,
    0x4497_4d91,
    0x8824_ad5b,
    0xa2b7_289d,
    0x7054_95c7,
    0x2df1_424b,
    0x9efc_4947,
    0x5c6b_fb31,
];

#[inline(always)]
pub(super) fn block_of(hash: u64, blocks: usize) -> usize {
    (((hash >> 32) * blocks as u64) >> 32) as usize
}

#[inline(always)]
fn bits_of(hash: u64) -> Block {
    SALTS.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27))
}

#[inline(always)]
pub(super) fn block_may_hold(block: &[u8; BLOCK_BYTES], hash: u64) -> bool {
    let words = bytemuck::cast::<_, Block>(*block).map(u32::from_le);
    bits_of(hash).iter().zip(words).fold(0, |missing, (bit, word)| missing | (bit & !word)) == 0
}

/// A set of hashes that may answer "yes" wrongly, and never "no".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<[u8; BLOCK_BYTES]>")]
pub struct Bloom {
    /// Never empty.
    blocks: Vec<[u8; BLOCK_BYTES]>,
}

impl TryFrom<Vec<[u8; BLOCK_BYTES]>> for Bloom {
    type Error = Damage;

    fn try_from(blocks: Vec<[u8; BLOCK_BYTES]>) -> Result<Self, Damage> {
        Damage::unless(!blocks.is_empty(), "a bloom filter has no bits").map(|()| Self { blocks })
    }
}

impl Bloom {
    /// An empty filter of at least `bits` bits.
    pub fn with_bits(bits: usize) -> Self {
        Self { blocks: vec![[0; BLOCK_BYTES]; bits.div_ceil(BLOCK_BYTES * 8).max(1)] }
    }

    /// Adds a key by its hash.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64) {
        let at = block_of(hash, self.blocks.len());
        let words = self.blocks[at].as_chunks_mut::<4>().0;
        for (word, bit) in words.iter_mut().zip(bits_of(hash)) {
            *word = (u32::from_le_bytes(*word) | bit).to_le_bytes();
        }
    }

    /// Whether a key with this hash may have been added.
    #[inline(always)]
    pub fn may_hold(&self, hash: u64) -> bool {
        let block = self.blocks.get(block_of(hash, self.blocks.len()));
        block.is_none_or(|block| block_may_hold(block, hash))
    }

    /// Adds the keys of `other`, or returns `None` if it has another size.
    pub fn union(&mut self, other: &Self) -> Option<()> {
        let pairs = (self.blocks.len() == other.blocks.len())
            .then(|| self.blocks.as_flattened_mut().iter_mut().zip(other.as_bytes()))?;
        pairs.for_each(|(ours, theirs)| *ours |= theirs);
        Some(())
    }

    /// The filter's bits.
    pub fn as_bytes(&self) -> &[u8] {
        self.blocks.as_flattened()
    }
}

#[cfg(test)]
mod tests {
    use super::Bloom;

    #[test]
    fn a_bloom_is_read_back_unless_it_has_no_blocks() {
        let bloom = Bloom::with_bits(1);
        assert_eq!(postcard::from_bytes(&postcard::to_vec(&bloom).unwrap()), Ok(bloom));
        assert!(postcard::from_bytes::<Bloom>(&[0]).is_err());
    }
}
