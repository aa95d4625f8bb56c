//! A handful of integer keys, compared in vector registers: several times faster than any lookup.

use multiversion::multiversion;

use crate::storage::encoding::KeyFilter;
use crate::storage::key::Strings;
use crate::storage::{KeyRef, Mask};

#[derive(Clone, Copy, Default)]
pub(crate) struct FewKeys {
    /// The keys, each as a range, with the first again in each place left over.
    keys: [[i64; 2]; Self::MOST],
    /// How many were pushed, or more than `MOST` if one was not an integer.
    len: usize,
}

impl FewKeys {
    pub const MOST: usize = 4;

    #[inline]
    pub fn push(&mut self, key: KeyRef<'_>) {
        match (key, self.len) {
            (KeyRef::Int(key), 0) => self.keys = [[key; 2]; Self::MOST],
            (KeyRef::Int(key), len @ ..Self::MOST) => self.keys[len] = [key; 2],
            _ => self.len = Self::MOST,
        }
        self.len += 1;
    }

    /// Whether it has some keys, and all that were pushed.
    #[inline]
    pub fn is_complete(&self) -> bool {
        (1..=Self::MOST).contains(&self.len)
    }
}

/// For some of a segment's pages, the only keys that could be there.
pub(crate) struct PageKeys {
    /// For each page, where its keys are, or 0.
    places: Box<[u16; Mask::BITS]>,
    keys: Vec<FewKeys>,
}

impl PageKeys {
    pub fn new() -> Self {
        Self { places: Box::new([0; Mask::BITS]), keys: vec![FewKeys::default()] }
    }

    #[inline]
    pub fn push(&mut self, page: usize, key: KeyRef<'_>) {
        if self.places[page] == 0 {
            self.places[page] = self.keys.len() as u16;
            self.keys.push(FewKeys::default());
        }
        self.keys[usize::from(self.places[page])].push(key);
    }

    /// The keys of `page`, if it was given some, and they are few.
    #[inline]
    pub fn get(&self, page: usize) -> Option<&FewKeys> {
        Some(&self.keys[usize::from(self.places[page])]).filter(|few| few.is_complete())
    }
}

impl KeyFilter for FewKeys {
    #[inline]
    fn test_ints(&self, keys: &[i64]) -> Mask {
        equal_any(self.keys.map(|range| range[0]), self.len, keys)
    }

    #[inline]
    fn ranges(&self) -> Option<&[[i64; 2]]> {
        self.keys.get(..self.len)
    }

    fn test_strings(&self, _: &Strings) -> Mask {
        Mask::NONE
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn equal_any([a, b, c, d]: [i64; FewKeys::MOST], len: usize, keys: &[i64]) -> Mask {
    match len {
        1 => Mask::of(keys, |key| key == a),
        2 => Mask::of(keys, |key| (key == a) | (key == b)),
        _ => Mask::of(keys, |key| (key == a) | (key == b) | (key == c) | (key == d)),
    }
}
