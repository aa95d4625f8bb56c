//! Partial filters: the keys of part of a build side, which can be merged but never applied.
//!
//! A scan given only some of the keys would lose rows. So a [`PartialFilter`] knows which parts it
//! covers, and the one way to a [`RuntimeFilter`] checks that it covers them all. The result is the
//! same in whatever order they are merged.

use std::collections::BTreeSet;

use arrow_array::Array;
use serde::{Deserialize, Serialize};

use super::runtime::BLOOM_BITS_PER_KEY;
use super::summary::{Form, Summary};
use super::{FilterKind, RuntimeFilter};
use crate::storage::index::Bloom;
use crate::storage::{Damage, Key, KeyArray, KeyRef, envelope};
use crate::{ColumnType, Error, Result};

const MAGIC: &[u8; 8] = b"SKIP.PRT";
/// The largest bloom filter: 512 MiB.
const MAX_BLOOM_BITS: u64 = 1 << 32;

/// What the makers of one global filter's parts must agree on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilterSpec {
    /// The type of the column to be filtered. Keys of other types are converted to it.
    pub key_type: ColumnType,
    /// How many parts the build side has.
    pub parts: u32,
    /// Whether a NULL key matches NULL.
    pub null_safe: bool,
    /// Past this many keys, an in-list becomes a bloom filter.
    pub max_exact_keys: usize,
    /// The size of that bloom filter.
    pub bloom_bits: u64,
}

impl FilterSpec {
    /// For a build side of `parts` parts that have about `expected_keys` distinct keys in all.
    pub fn new(key_type: ColumnType, parts: u32, expected_keys: u64) -> Self {
        let bloom_bits =
            expected_keys.saturating_mul(BLOOM_BITS_PER_KEY as u64).min(MAX_BLOOM_BITS);
        Self { key_type, parts, null_safe: false, max_exact_keys: 1 << 20, bloom_bits }
    }

    /// The filter of part number `part`, counted from 0, whose keys are all the values of `arrays`.
    pub fn partial(
        &self,
        part: u32,
        arrays: impl IntoIterator<Item = impl AsRef<dyn Array>>,
    ) -> Result<PartialFilter> {
        self.try_partial(part, arrays.into_iter().map(Ok))
    }

    fn check_part(&self, part: u32) -> Result<()> {
        let unknown = || Error::InvalidFilter(format!("there is no part {part} of {}", self.parts));
        (part < self.parts).then_some(()).ok_or_else(unknown)
    }

    /// Like [`FilterSpec::partial`], for arrays that may fail to come.
    pub fn try_partial(
        &self,
        part: u32,
        arrays: impl Iterator<Item = Result<impl AsRef<dyn Array>>>,
    ) -> Result<PartialFilter> {
        self.check_part(part)?;
        let (ty, form) = (self.key_type.clone(), Form::Exact(Vec::new()));
        let summary = Summary { ty, nulls: false, keys: 0, bounds: None, form };
        let mut partial = PartialFilter { spec: self.clone(), parts: [part].into(), summary };
        let mut unsorted = Vec::new();
        for array in arrays {
            let (keys, ty) = KeyArray::typed(array?.as_ref()).map_err(Error::bad_column("keys"))?;
            if !ty.compares_with(&self.key_type) && keys.iter().any(|key| key.is_some()) {
                return Err(Error::InvalidFilter(format!(
                    "{ty} keys cannot filter a {} column",
                    self.key_type
                )));
            }
            partial.summary.nulls |= self.null_safe && keys.nulls.is_some();
            unsorted.extend(keys.convert(&ty, &self.key_type).iter().flatten().map(KeyRef::to_key));
            if unsorted.len() > self.max_exact_keys {
                partial.add(std::mem::take(&mut unsorted));
            }
        }
        partial.add(unsorted);
        if let Form::Exact(keys) = &partial.summary.form {
            partial.summary.keys = keys.len() as u64;
        }
        Ok(partial)
    }
}

/// The keys of some of a build side's parts. Only once it has them all can it filter a scan.
///
/// ```compile_fail
/// # fn scan(table: skipstone::Table, partial: skipstone::PartialFilter) {
/// table.scan().runtime_filter("key", partial); // It takes only a complete filter.
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct PartialFilter {
    spec: FilterSpec,
    parts: BTreeSet<u32>,
    summary: Summary,
}

#[derive(Deserialize)]
struct Unchecked {
    spec: FilterSpec,
    parts: BTreeSet<u32>,
    summary: Summary,
}

impl TryFrom<Unchecked> for PartialFilter {
    type Error = Damage;

    fn try_from(Unchecked { spec, parts, summary }: Unchecked) -> Result<Self, Damage> {
        let mergeable = summary.ty == spec.key_type && !matches!(summary.form, Form::Range(..));
        match mergeable && parts.last().is_some_and(|&last| last < spec.parts) {
            true => Ok(Self { spec, parts, summary: summary.validated()? }),
            false => Err(Damage::Malformed("its parts do not suit its specification")),
        }
    }
}

impl PartialFilter {
    fn widen_bounds(&mut self, other: Option<(Key, Key)>) {
        let both = self.summary.bounds.take().into_iter().chain(other);
        self.summary.bounds = both.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    fn add(&mut self, mut keys: Vec<Key>) {
        keys.sort_unstable();
        keys.dedup();
        self.summary.keys = self.summary.keys.saturating_add(keys.len() as u64);
        self.widen_bounds(keys.first().cloned().zip(keys.last().cloned()));
        self.insert(keys);
    }

    /// Adds sorted keys to the form.
    fn insert(&mut self, keys: Vec<Key>) {
        match &mut self.summary.form {
            Form::Bounds | Form::Range(..) => {}
            Form::Bloom(bloom) => keys.iter().for_each(|key| bloom.insert(key.as_ref().hash())),
            Form::Exact(exact) => {
                exact.extend(keys);
                // The stable sort merges two sorted runs in one pass.
                exact.sort();
                exact.dedup();
                if exact.len() > self.spec.max_exact_keys {
                    self.reduce_to(FilterKind::Bloom);
                }
            }
        }
    }

    /// Makes it a bloom filter, or only bounds, unless it is as coarse already. That is less to send.
    pub fn reduce_to(&mut self, kind: FilterKind) {
        match (kind, &mut self.summary.form) {
            (FilterKind::MinMax, form) => *form = Form::Bounds,
            (FilterKind::Bloom, Form::Exact(keys)) => {
                let keys = std::mem::take(keys);
                self.summary.form = Form::Bloom(Bloom::with_bits(
                    self.spec.bloom_bits.min(MAX_BLOOM_BITS) as usize,
                ));
                self.insert(keys);
            }
            _ => {}
        }
    }

    /// The same keys as part number `part` of `parts`, for makers that cannot tell which is theirs.
    pub fn numbered(mut self, part: u32, parts: u32) -> Result<Self> {
        self.spec.parts = parts;
        self.spec.check_part(part).map(|()| Self { parts: [part].into(), ..self })
    }

    /// The filter of both's parts, which must differ, and have the same [`FilterSpec`].
    pub fn merge(mut self, other: Self) -> Result<Self> {
        let mismatch =
            || Error::InvalidFilter("the partial filters are of different filters".to_owned());
        if self.spec != other.spec {
            return Err(mismatch());
        }
        if let Some(part) = self.parts.intersection(&other.parts).next() {
            return Err(Error::InvalidFilter(format!("part {part} was given twice")));
        }
        self.reduce_to(other.summary.kind());
        self.parts.extend(other.parts);
        self.summary.nulls |= other.summary.nulls;
        self.summary.keys = self.summary.keys.saturating_add(other.summary.keys);
        self.widen_bounds(other.summary.bounds);
        match (other.summary.form, &mut self.summary.form) {
            (Form::Exact(keys), _) => self.insert(keys),
            (Form::Bloom(theirs), Form::Bloom(ours)) => ours.union(&theirs).ok_or_else(mismatch)?,
            _ => {}
        }
        Ok(self)
    }

    /// The filter of the whole build side, unless a part is missing.
    pub fn complete(self) -> Result<RuntimeFilter> {
        match (0..self.spec.parts).find(|part| !self.parts.contains(part)) {
            None => Ok(self.summary.into_filter()),
            Some(part) => Err(Error::InvalidFilter(format!(
                "part {part} of {} is missing, and a filter without it could lose rows",
                self.spec.parts
            ))),
        }
    }

    /// Its bytes, versioned and checksummed, for another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(MAGIC, self)
    }

    /// Reads what [`PartialFilter::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        envelope::open(MAGIC, bytes).map_err(Error::damaged_filter)
    }
}
