//! Turns a test on values into a test on a segment's dictionary codes, by the cheapest way.
//!
//! A range takes two searches and an in-list one for each key; any test can instead be run on
//! every entry. If few rows are left to test, it is cheaper not to translate at all.

use std::ops::Bound;

use super::index::{ALWAYS_PROBED, FILTER_PROBE_COST, Hashed, admitted};
use crate::filter::{DenseKeys, KeySet, KeyTest};
use crate::storage::encoding::{Encoding, Scratch};
use crate::storage::segment::{ColumnReader, Dictionary};
use crate::storage::{KeyArray, KeyRef, KeyValues};
use crate::{Error, Result};

/// Rough costs in nanoseconds, for integers and for byte strings.
const SEARCH_COST: [usize; 2] = [80, 250];
const ENTRY_TEST_COST: [usize; 2] = [2, 12];

pub(super) enum Translated {
    /// The segment filter turned away every key.
    NoKey,
    /// The test on codes, and each passing code with its key's hash, if blooms could use them.
    Codes(KeyTest, Option<Vec<Hashed<'static>>>),
    NotWorthIt,
}

pub(super) struct Translator<'t, 'a> {
    pub reader: &'t ColumnReader<'a>,
    pub dictionary: Dictionary<'t, 'a>,
    /// How many rows are still to be tested.
    pub rows: usize,
    pub use_index: bool,
}

impl Translator<'_, '_> {
    pub fn translate(&self, test: &KeyTest, scratch: &mut Scratch) -> Result<Translated> {
        if let Some(bounds) = test.bounds() {
            return Ok(Translated::Codes(self.range(bounds, scratch)?, None));
        }
        match test {
            KeyTest::Nothing | KeyTest::Everything => {
                return Ok(Translated::Codes(test.clone(), None));
            }
            KeyTest::Not(inner) => {
                return Ok(match self.translate(inner, scratch)? {
                    Translated::NoKey => Translated::Codes(KeyTest::Everything, None),
                    Translated::Codes(codes, _) => Translated::Codes(codes.negated_if(true), None),
                    Translated::NotWorthIt => Translated::NotWorthIt,
                });
            }
            KeyTest::Set(set) => {
                if let Some(searched) = self.search(set, scratch)? {
                    return Ok(searched);
                }
            }
            _ => {}
        }
        if self.dictionary.entries() > self.rows * 2 + ALWAYS_PROBED {
            return Ok(Translated::NotWorthIt);
        }
        let passed = self.dictionary.filter(scratch, test)?;
        self.codes(DenseKeys::from_masks(0, &passed))
    }

    fn range(
        &self,
        (low, high): (Bound<KeyRef<'_>>, Bound<KeyRef<'_>>),
        scratch: &mut Scratch,
    ) -> Result<KeyTest> {
        // The first code past `key`, or at it too unless `past`.
        let mut first_code = |key, past: bool| {
            let found = self.dictionary.search(&[key], scratch)?;
            Ok::<_, Error>(found[0].map_or_else(|next| next, |code| code + usize::from(past)) as i64)
        };
        let start = match low {
            Bound::Included(key) => first_code(key, false)?,
            Bound::Excluded(key) => first_code(key, true)?,
            Bound::Unbounded => 0,
        };
        let end = match high {
            Bound::Included(key) => first_code(key, true)?,
            Bound::Excluded(key) => first_code(key, false)?,
            Bound::Unbounded => self.dictionary.entries() as i64,
        };
        Ok(KeyTest::ints(start, end - 1))
    }

    /// Looks up each key that the segment filter lets in, unless testing every entry is cheaper.
    fn search(&self, set: &KeySet, scratch: &mut Scratch) -> Result<Option<Translated>> {
        let meta = self.reader.meta();
        let Some(bounds) = meta.zone.as_ref().bounds else { return Ok(Some(Translated::NoKey)) };
        let kind = usize::from(meta.ty.has_byte_keys());
        // Templated entries are tested as integers.
        let templated = meta
            .dictionary
            .iter()
            .flat_map(|d| &d.pages.encodings)
            .any(|e| e.0 == Encoding::Template);
        let entry_cost = ENTRY_TEST_COST[if templated { 0 } else { kind }];
        let budget = self.dictionary.entries().min(self.rows * 2) * entry_cost;
        let affordable = (budget / SEARCH_COST[kind]).max(16);

        let index = self.reader.index().filter(|_| self.use_index);
        let (count, candidates) = set.candidates(bounds);
        let hashed = match &index {
            None => (count <= affordable).then(|| candidates.collect()),
            Some(_) if count > affordable && count * FILTER_PROBE_COST > budget.max(4096) => None,
            Some((filter, _)) => admitted(filter, (set, bounds), affordable)?,
        };
        let Some(hashed) = hashed else { return Ok(None) };
        if let Some((_, blooms)) = &index {
            match hashed.len() {
                0 => return Ok(Some(Translated::NoKey)),
                // Their rows can come in the same round as the dictionary's pages.
                1..=ALWAYS_PROBED => blooms.will_probe(hashed.iter().map(|key| key.1)),
                _ => {}
            }
        }
        let keys: Vec<_> = hashed.iter().map(|key| key.0).collect();
        let found = self.dictionary.search(&keys, scratch)?;
        let codes = found.iter().flatten().map(|&code| code as i64);
        let bounds = (codes.clone().min().unwrap_or(0), codes.clone().max().unwrap_or(0));
        // Blooms will tell each page's few keys, so a wide bitmap would hardly be used.
        let codes = match index.is_some() && !DenseKeys::suits(found.len(), bounds) {
            true => KeySet::of(KeyArray { values: KeyValues::Ints(codes.collect()), nulls: None })
                .into(),
            false => code_test(DenseKeys::new(codes, bounds)),
        };
        let present = (hashed.iter().zip(&found))
            .filter_map(|(key, code)| Some((KeyRef::Int(code.ok()? as i64), key.1)));
        let present = index.map(|_| present.collect());
        Ok(Some(Translated::Codes(codes, present)))
    }

    fn codes(&self, codes: DenseKeys) -> Result<Translated> {
        let worth_probing = codes.len() <= ALWAYS_PROBED.max(self.dictionary.entries() / 256);
        let keys = if self.use_index && self.reader.meta().index.is_some() && worth_probing {
            let codes: Vec<i64> = codes.within(0, i64::MAX).collect();
            let entries =
                KeyArray::new(&self.dictionary.fetch(&codes, None)?).map_err(Error::internal)?;
            Some(
                codes
                    .into_iter()
                    .map(KeyRef::Int)
                    .zip(entries.iter().flatten().map(KeyRef::hash))
                    .collect(),
            )
        } else {
            None
        };
        Ok(Translated::Codes(code_test(codes), keys))
    }
}

/// Neighbouring codes are a range, which is the faster test.
fn code_test(codes: DenseKeys) -> KeyTest {
    let Some(first) = codes.within(0, i64::MAX).next() else { return KeyTest::Nothing };
    let last = first + codes.len() as i64 - 1;
    match codes.count_within(first, last) == codes.len() {
        true => KeyTest::ints(first, last),
        false => KeySet::dense(codes).into(),
    }
}
