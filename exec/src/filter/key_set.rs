//! An exact set of one column's keys: the in-list.
//!
//! It answers for a range (is any key inside?), for a page of keys, and lists its keys for the
//! page blooms. What only some of those need is made the first time that it is.

use std::sync::{Arc, OnceLock};

use multiversion::multiversion;

use super::key_index::HashedKeys;
use super::key_test::test_range;
use super::ordered::OrderedKeys;
use super::{DenseKeys, FewKeys, KeyIndex, Verdict, Verdicts};
use crate::storage::encoding::{KeyFilter, Template};
use crate::storage::key::{Strings, hash_bytes, hash_int};
use crate::storage::{KeyArray, KeyRef, KeyValues, Mask};

/// How many keys are tried against a range before all of them are sorted.
const WITNESSES: usize = 64;

pub(crate) struct KeySet {
    index: Arc<KeyIndex>,
    /// The keys, if they are few integers.
    few: Option<FewKeys>,
    /// The keys of a hashed index: a spread of them, and all of them.
    witnesses: OnceLock<OrderedKeys>,
    sorted: OnceLock<OrderedKeys>,
    hashes: OnceLock<Vec<(u64, u32)>>,
    /// The keys of a sparse bitmap, which are slow to find in it.
    listed: OnceLock<Vec<i64>>,
    /// One bit for each key of a hashed index, which turns away most absent keys from the cache.
    sieve: OnceLock<Vec<u64>>,
    /// The set as prefixes under the first template that it met, which segments mostly share.
    prefixes: OnceLock<Box<(Template, KeySet)>>,
}

impl KeySet {
    /// The set of the keys that are not NULL.
    pub fn of(keys: KeyArray) -> Self {
        let wanted = keys.nulls.clone();
        Self::new(Arc::new(KeyIndex::new(vec![keys], wanted.as_ref()).0))
    }

    pub fn dense(keys: DenseKeys) -> Self {
        Self::new(Arc::new(KeyIndex::Dense(keys)))
    }

    /// `index` must be of one column, without NULL.
    pub fn new(index: Arc<KeyIndex>) -> Self {
        let mut set = Self {
            index,
            few: None,
            witnesses: OnceLock::new(),
            sorted: OnceLock::new(),
            hashes: OnceLock::new(),
            listed: OnceLock::new(),
            sieve: OnceLock::new(),
            prefixes: OnceLock::new(),
        };
        if set.len() <= FewKeys::MOST {
            let mut few = FewKeys::default();
            set.keys().for_each(|key| few.push(key));
            set.few = few.is_complete().then_some(few);
        }
        set
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn size_bytes(&self) -> usize {
        self.index.size_bytes()
    }

    /// Every key.
    pub fn keys(&self) -> Box<dyn Iterator<Item = KeyRef<'_>> + '_> {
        match &*self.index {
            KeyIndex::Dense(dense) => Box::new(dense.within(i64::MIN, i64::MAX).map(KeyRef::Int)),
            KeyIndex::Hashed(hashed) => Box::new((0..self.len() as u32).map(|at| hashed.key(at))),
        }
    }

    /// Keys with their hashes, including all those within the bounds, and how many they are.
    pub fn candidates<'a>(
        &'a self,
        bounds: (KeyRef<'_>, KeyRef<'_>),
    ) -> (usize, Box<dyn Iterator<Item = (KeyRef<'a>, u64)> + 'a>) {
        match (&*self.index, bounds) {
            (KeyIndex::Dense(dense), (KeyRef::Int(low), KeyRef::Int(high))) => {
                let (count, hashed) =
                    (dense.count_within(low, high), |key| (KeyRef::Int(key), hash_int(key)));
                if self.len() * 64 > dense.size_bytes() {
                    return (count, Box::new(dense.within(low, high).map(hashed)));
                }
                let lazily = std::iter::once(()).flat_map(move |()| {
                    let keys =
                        self.listed.get_or_init(|| dense.within(i64::MIN, i64::MAX).collect());
                    &keys[keys.partition_point(|&key| key < low)..][..count]
                });
                (count, Box::new(lazily.copied().map(hashed)))
            }
            (KeyIndex::Dense(_), _) => (0, Box::new(std::iter::empty())),
            (KeyIndex::Hashed(hashed), _) => {
                // In order of hash, the probes walk through a segment filter from end to end.
                let lazily = std::iter::once(())
                    .flat_map(|()| self.hashes.get_or_init(|| hashed.hashes().collect()));
                (self.len(), Box::new(lazily.map(|&(hash, at)| (hashed.key(at), hash))))
            }
        }
    }

    /// What the set says of keys from `min` to `max`.
    #[inline]
    pub fn judge(&self, min: KeyRef<'_>, max: KeyRef<'_>) -> Verdict {
        match (&*self.index, min, max) {
            (KeyIndex::Dense(dense), KeyRef::Int(min), KeyRef::Int(max)) => dense.judge(min, max),
            (KeyIndex::Dense(_), ..) => Verdict::Skip,
            (KeyIndex::Hashed(hashed), ..) if min == max => Verdict::certain(hashed.contains(min)),
            (KeyIndex::Hashed(hashed), ..) => {
                let found = self.witnesses(hashed).any_within(hashed, min, max)
                    || self.sorted(hashed).any_within(hashed, min, max);
                if found { Verdict::MayMatch } else { Verdict::Skip }
            }
        }
    }

    /// What it says of each of `pages`, whose integer keys have these lower and upper bounds.
    pub fn judge_pages(&self, bounds @ [mins, maxes]: [&[i64]; 2], pages: Mask) -> Verdicts {
        // Where ranges overlap, one key and its absent successor lie inside nearly all of them.
        let middle = mins[mins.len() / 2].midpoint(maxes[maxes.len() / 2]);
        let mut rest = pages;
        for key in self.keys_around(middle).into_iter().flatten().filter(|&key| key < i64::MAX) {
            if !rest.is_empty()
                && self.judge(KeyRef::Int(key + 1), KeyRef::Int(key + 1)) == Verdict::Skip
            {
                rest =
                    rest - (test_range(i64::MIN, key, mins) & test_range(key + 1, i64::MAX, maxes));
            }
        }
        let Verdicts { kept, certain } = match &*self.index {
            KeyIndex::Dense(dense) => dense.judge_pages(bounds, rest),
            KeyIndex::Hashed(hashed) if rest.count() > WITNESSES => {
                self.sorted(hashed).judge_pages(bounds, rest)
            }
            KeyIndex::Hashed(_) => Verdicts::of(rest, |page| {
                self.judge(KeyRef::Int(mins[page]), KeyRef::Int(maxes[page]))
            }),
        };
        Verdicts { kept: kept | (pages - rest), certain }
    }

    /// Up to two integer keys that lie about as close to `target` as any.
    fn keys_around(&self, target: i64) -> [Option<i64>; 2] {
        match &*self.index {
            KeyIndex::Dense(dense) => dense.keys_around(target),
            KeyIndex::Hashed(hashed) => {
                let keys = self.witnesses(hashed).ints();
                let (below, above) = keys.split_at(keys.partition_point(|&key| key < target));
                [below.last().copied(), above.first().copied()]
            }
        }
    }

    fn witnesses(&self, hashed: &HashedKeys) -> &OrderedKeys {
        let ordinals = (0..self.len() as u32).step_by(self.len().div_ceil(WITNESSES).max(1));
        self.witnesses.get_or_init(|| OrderedKeys::new(hashed, ordinals))
    }

    fn sorted(&self, hashed: &HashedKeys) -> &OrderedKeys {
        self.sorted.get_or_init(|| OrderedKeys::new(hashed, 0..self.len() as u32))
    }

    fn make_sieve(&self) -> Vec<u64> {
        // Generous while it fits the second-level cache, and 8 bits a key after that.
        let words = (self.len() * 8).clamp(2, 1 << 16).max(self.len() / 8).next_power_of_two();
        let mut sieve = vec![0; words];
        for bit in
            self.keys().map(|key| sieve_bit(key.as_int().unwrap_or_else(|| key.hash() as i64)))
        {
            sieve[(bit / 64) & (words - 1)] |= 1 << (bit % 64);
        }
        sieve
    }

    #[inline]
    pub fn test_bytes(&self, key: &[u8]) -> bool {
        matches!(&*self.index, KeyIndex::Hashed(hashed) if hashed.contains(KeyRef::Bytes(key)))
    }
}

impl KeyFilter for KeySet {
    #[inline]
    fn test_ints(&self, keys: &[i64]) -> Mask {
        match (&self.few, &*self.index) {
            (Some(few), _) => few.test_ints(keys),
            (None, KeyIndex::Dense(dense)) => dense.test(keys),
            (None, KeyIndex::Hashed(hashed)) => {
                let sifted = sift(self.sieve.get_or_init(|| self.make_sieve()), keys);
                hashed.confirm(&sifted, |row| hash_int(keys[row]), |row| KeyRef::Int(keys[row]))
            }
        }
    }

    #[inline]
    fn ranges(&self) -> Option<&[[i64; 2]]> {
        self.few.as_ref()?.ranges()
    }

    fn test_strings(&self, keys: &Strings) -> Mask {
        let KeyIndex::Hashed(hashed) = &*self.index else { return Mask::NONE };
        let hashes: Vec<i64> = keys.iter().map(|key| hash_bytes(key) as i64).collect();
        let sifted = sift(self.sieve.get_or_init(|| self.make_sieve()), &hashes);
        hashed.confirm(&sifted, |row| hashes[row] as u64, |row| KeyRef::Bytes(keys.get(row)))
    }

    fn of_prefixes(&self, template: &Template) -> Option<&dyn KeyFilter> {
        let convert = || {
            let prefix =
                |key| if let KeyRef::Bytes(key) = key { template.prefix_of(key) } else { None };
            let values = KeyValues::Ints(self.keys().filter_map(prefix).collect());
            Box::new((template.clone(), Self::of(KeyArray { values, nulls: None })))
        };
        let (known, prefixes) = &**self.prefixes.get_or_init(convert);
        (known == template).then_some(prefixes)
    }
}

#[inline(always)]
fn sieve_bit(key: i64) -> usize {
    ((key ^ (key >> 32)).wrapping_mul(0x2545_f491_4f6c_dd1d) as u64 >> 32) as usize
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+bmi2"))]
fn sift(sieve: &[u64], keys: &[i64]) -> Mask {
    let Some(last) = sieve.len().checked_sub(1) else { return Mask::NONE };
    Mask::of(keys, |key| {
        let bit = sieve_bit(key);
        sieve[(bit / 64) & last] >> (bit % 64) & 1 == 1
    })
}
