//! The keys of a join on several columns, tested together.
//!
//! One filter for each column passes any mixture of the columns' values. This passes only the
//! combinations that the build side has.

use std::sync::{Arc, OnceLock};

use super::{ColumnId, KeyIndex, NO_KEY};
use crate::storage::{KeyArray, KeyRef, Mask};

pub(crate) struct TupleTest {
    pub columns: Vec<ColumnId>,
    /// An index of that many columns, none of whose keys is NULL.
    index: Arc<KeyIndex>,
    /// For each tuple in turn, the hash of each of its keys.
    hashes: OnceLock<Vec<u64>>,
}

impl TupleTest {
    pub fn new(columns: Vec<ColumnId>, index: Arc<KeyIndex>) -> Self {
        Self { columns, index, hashes: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// One tuple's key in one of the columns, and its hash.
    #[inline]
    pub fn key(&self, tuple: usize, column: usize) -> (KeyRef<'_>, u64) {
        let key = |tuple: usize, column| match &*self.index {
            KeyIndex::Hashed(hashed) => hashed.key_in(column, tuple as u32),
            KeyIndex::Dense(_) => unreachable!("only an index of one column is dense"),
        };
        let width = self.columns.len();
        let hashes = self.hashes.get_or_init(|| {
            (0..self.len() * width).map(|at| key(at / width, at % width).hash()).collect()
        });
        (key(tuple, column), hashes[tuple * width + column])
    }

    /// Those of `rows`, counted from row `start` of `keys`, that have one of the tuples.
    pub fn select<'a>(
        &self,
        keys_of: impl Fn(ColumnId) -> &'a KeyArray,
        start: usize,
        rows: &Mask,
    ) -> Mask {
        let window = |&column: &ColumnId| {
            let keys = keys_of(column);
            keys.slice(start, Mask::BITS.min(keys.len() - start))
        };
        let ordinals = self.index.find(&self.columns.iter().map(window).collect::<Vec<_>>());
        *rows & Mask::of(&ordinals, |ordinal| ordinal != NO_KEY)
    }
}
