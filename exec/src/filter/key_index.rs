//! Numbers the distinct keys of some rows, of one column or several, and finds those numbers again.
//!
//! A join's hash table and an in-list filter are both views of one such index.

use arrow_buffer::NullBuffer;
use multiversion::multiversion;

use super::DenseKeys;
use crate::storage::encoding::min_max;
use crate::storage::key::{HashIndex, NO_KEY, hash_bytes, hash_int};
use crate::storage::{KeyArray, KeyRef, KeyValues, Mask};

const NULL_HASH: u64 = 0x6e75_6c6c_6e75_6c6c;

pub(crate) enum KeyIndex {
    /// One integer column, numbered in ascending order.
    Dense(DenseKeys),
    /// Any columns, numbered in order of first appearance.
    Hashed(HashedKeys),
}

pub(crate) struct HashedKeys {
    table: HashIndex,
    columns: Vec<KeyArray>,
    /// For each ordinal, the first row that has its key.
    first_rows: Vec<u32>,
    /// Whether equal hashes prove equal keys.
    hash_is_key: bool,
}

impl KeyIndex {
    /// Indexes the `wanted` rows of `columns` (all, if `None`), in which NULL equals NULL.
    ///
    /// Also gives each row's ordinal, or `None` if that is simply the row's number.
    pub fn new(columns: Vec<KeyArray>, wanted: Option<&NullBuffer>) -> (Self, Option<Vec<u32>>) {
        let is_wanted = |row: usize| wanted.is_none_or(|wanted| wanted.is_valid(row));
        let single_ints = match &columns[..] {
            [KeyArray { values: KeyValues::Ints(keys), nulls }] => nulls
                .as_ref()
                .is_none_or(|nulls| wanted.is_some_and(|wanted| wanted.contains(nulls)))
                .then_some(keys),
            _ => None,
        };
        if let Some(keys) = single_ints
            && let Some(indexed) = dense(keys, wanted)
        {
            return indexed;
        }

        let (hash_is_key, hashes) = (single_ints.is_some(), hash_rows(&columns));
        let mut table = HashIndex::with_capacity(hashes.len());
        let mut first_rows: Vec<u32> = Vec::with_capacity(hashes.len());
        let mut ordinals = vec![NO_KEY; hashes.len()];
        for (row, ordinal) in ordinals.iter_mut().enumerate().filter(|(row, _)| is_wanted(*row)) {
            table.prefetch_ahead(&hashes, row);
            let next = first_rows.len() as u32;
            *ordinal = table.insert(hashes[row], next, |seen| {
                hash_is_key
                    || rows_equal((&columns, first_rows[seen as usize] as usize), (&columns, row))
            });
            if *ordinal == next {
                first_rows.push(row as u32);
            }
        }
        let ordinals = (first_rows.len() < hashes.len()).then_some(ordinals);
        (Self::Hashed(HashedKeys { table, columns, first_rows, hash_is_key }), ordinals)
    }

    /// How many distinct keys there are.
    pub fn len(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.len(),
            Self::Hashed(hashed) => hashed.first_rows.len(),
        }
    }

    pub fn size_bytes(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.size_bytes(),
            Self::Hashed(hashed) => hashed.table.size_bytes() + hashed.first_rows.len() * 4,
        }
    }

    /// The ordinal of each row of `columns`, or [`NO_KEY`].
    pub fn find(&self, columns: &[KeyArray]) -> Vec<u32> {
        let (mut ordinals, nulls_checked) = match (self, &columns[0].values) {
            (Self::Dense(dense), KeyValues::Ints(keys)) => (dense.ordinals(keys), false),
            (Self::Dense(_), KeyValues::Bytes(_)) => (vec![NO_KEY; columns[0].len()], true),
            (Self::Hashed(hashed), _) => (hashed.find(columns), !hashed.hash_is_key),
        };
        if !nulls_checked {
            clear_unwanted(&mut ordinals, columns[0].nulls.as_ref());
        }
        ordinals
    }
}

fn dense(keys: &[i64], wanted: Option<&NullBuffer>) -> Option<(KeyIndex, Option<Vec<u32>>)> {
    let some: Option<Vec<i64>> =
        wanted.map(|rows| rows.valid_indices().map(|row| keys[row]).collect());
    let kept = some.as_deref().unwrap_or(keys);
    let bounds = if kept.is_empty() { (0, 0) } else { min_max(kept) };
    if !DenseKeys::suits(kept.len(), bounds) {
        return None;
    }
    let dense = DenseKeys::new(kept.iter().copied(), bounds);
    let ordinals = (dense.len() < keys.len() || !keys.is_sorted()).then(|| {
        let mut ordinals = dense.ordinals(keys);
        clear_unwanted(&mut ordinals, wanted);
        ordinals
    });
    Some((KeyIndex::Dense(dense), ordinals))
}

fn clear_unwanted(ordinals: &mut [u32], wanted: Option<&NullBuffer>) {
    if let Some(wanted) = wanted {
        (!wanted.inner()).set_indices().for_each(|row| ordinals[row] = NO_KEY);
    }
}

impl HashedKeys {
    fn find(&self, columns: &[KeyArray]) -> Vec<u32> {
        self.find_hashed(&hash_rows(columns), |ordinal, row| {
            rows_equal((&self.columns, self.row_of(ordinal)), (columns, row))
        })
    }

    /// Looks up all the hashes and only then compares keys, so that cache misses overlap in both.
    #[inline(always)]
    fn find_hashed(&self, hashes: &[u64], same_key: impl Fn(u32, usize) -> bool) -> Vec<u32> {
        let mut ordinals = self.table.find_all(hashes);
        if !self.hash_is_key {
            for (row, ordinal) in ordinals.iter_mut().enumerate() {
                if *ordinal != NO_KEY && !same_key(*ordinal, row) {
                    *ordinal = self.table.find(hashes[row], |other| same_key(other, row));
                }
            }
        }
        ordinals
    }

    /// Those of `rows` whose keys an index of one column has.
    #[inline]
    pub fn confirm<'k>(
        &self,
        rows: &Mask,
        hash: impl Fn(usize) -> u64,
        key: impl Fn(usize) -> KeyRef<'k>,
    ) -> Mask {
        if rows.count() <= 8 {
            return rows.filter(|row| self.contains(key(row)));
        }
        let (listed, hashes): (Vec<usize>, Vec<u64>) =
            rows.iter().map(|row| (row, hash(row))).unzip();
        let ordinals =
            self.find_hashed(&hashes, |ordinal, at| self.key(ordinal) == key(listed[at]));
        rows.choose(&Mask::of(&ordinals, |ordinal| ordinal != NO_KEY))
    }

    #[inline(always)]
    fn row_of(&self, ordinal: u32) -> usize {
        self.first_rows[ordinal as usize] as usize
    }

    /// Whether an index of one column has `key`.
    #[inline(always)]
    pub fn contains(&self, key: KeyRef<'_>) -> bool {
        self.table.find(key.hash(), |at| self.hash_is_key || self.key(at) == key) != NO_KEY
    }

    /// The key with this ordinal, in an index of one column without NULL.
    #[inline(always)]
    pub fn key(&self, ordinal: u32) -> KeyRef<'_> {
        self.key_in(0, ordinal)
    }

    /// One column of the key with this ordinal, which must not be NULL.
    #[inline(always)]
    pub fn key_in(&self, column: usize, ordinal: u32) -> KeyRef<'_> {
        match &self.columns[column].values {
            KeyValues::Ints(keys) => KeyRef::Int(keys[self.row_of(ordinal)]),
            KeyValues::Bytes(keys) => KeyRef::Bytes(keys.value(self.row_of(ordinal))),
        }
    }

    /// Every key's hash and ordinal, nearly in ascending order of hash.
    pub fn hashes(&self) -> impl Iterator<Item = (u64, u32)> {
        self.table.entries()
    }
}

#[inline]
fn rows_equal((left, a): (&[KeyArray], usize), (right, b): (&[KeyArray], usize)) -> bool {
    left.iter().zip(right).all(|(left, right)| left.get(a) == right.get(b))
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn hash_ints(keys: &[i64]) -> Vec<u64> {
    let mut hashes = vec![0; keys.len()];
    for (hash, &key) in hashes.iter_mut().zip(keys) {
        *hash = hash_int(key);
    }
    hashes
}

/// A hash for each row. That of a single key is the one that stored blooms use.
pub(crate) fn hash_rows(columns: &[KeyArray]) -> Vec<u64> {
    let hash_column = |column: &KeyArray| {
        let mut hashes = match &column.values {
            KeyValues::Ints(keys) => hash_ints(keys),
            KeyValues::Bytes(keys) => keys.bytes_iter().map(hash_bytes).collect(),
        };
        if let Some(nulls) = &column.nulls {
            (!nulls.inner()).set_indices().for_each(|row| hashes[row] = NULL_HASH);
        }
        hashes
    };
    let combine = |mut all: Vec<u64>, next: Vec<u64>| {
        for (all, next) in all.iter_mut().zip(next) {
            *all = all.rotate_left(23).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ next;
        }
        all
    };
    columns.iter().map(hash_column).reduce(combine).unwrap_or_default()
}
