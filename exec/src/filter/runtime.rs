//! Runtime filters: a join's build keys, in a form that a scan can prune with.
//!
//! Every key that went into a filter passes it. Others may too, unless it is an in-list.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;
use std::time::Duration;

use arrow_array::Array;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::summary::{Summary, range_test};
use super::{KeySet, KeyTest};
use crate::storage::index::Bloom;
use crate::storage::{KeyArray, envelope};
use crate::{ColumnType, Error, FilterScope, Result, Value};

/// About one absent key in 750 passes.
pub(super) const BLOOM_BITS_PER_KEY: usize = 16;
const MAGIC: &[u8; 8] = b"SKIP.FLT";

/// How a runtime filter holds its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FilterKind {
    /// Only the smallest and the largest.
    MinMax,
    /// All of them, exactly.
    InList,
    /// The smallest, the largest, and a bloom filter of all.
    Bloom,
}

impl fmt::Display for FilterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["min/max", "in-list", "bloom"][*self as usize])
    }
}

/// A complete filter on one key column. It is cheap to clone.
#[derive(Clone)]
pub struct RuntimeFilter {
    pub(crate) ty: ColumnType,
    pub(crate) kind: FilterKind,
    pub(crate) test: KeyTest,
    /// Whether NULL passes.
    pub(crate) nulls: bool,
    /// How many distinct keys went in; 0 for a range that was given as such.
    pub(crate) keys: usize,
    pub(crate) origin: Option<Arc<FilterOrigin>>,
}

/// How a caller's filter was made, for the profile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilterOrigin {
    /// Where its keys came from.
    pub source: String,
    /// Whether it was merged from parts.
    pub scope: FilterScope,
    /// How long that took.
    pub build_time: Duration,
}

impl RuntimeFilter {
    /// A filter that passes the values of `keys`, NULL aside.
    pub fn new(kind: FilterKind, keys: &dyn Array) -> Result<Self> {
        let (keys, ty) = KeyArray::typed(keys).map_err(Error::bad_column("keys"))?;
        Ok(Self::from_set(kind, KeySet::of(keys), ty))
    }

    pub(crate) fn from_set(kind: FilterKind, set: KeySet, ty: ColumnType) -> Self {
        let range = || range_test(set.keys().min().zip(set.keys().max()));
        let keys = set.len();
        let test = match kind {
            FilterKind::MinMax => range(),
            FilterKind::InList => set.into(),
            FilterKind::Bloom => {
                let mut bloom = Bloom::with_bits(keys * BLOOM_BITS_PER_KEY);
                set.keys().for_each(|key| bloom.insert(key.hash()));
                KeyTest::Bloom(Arc::new((range(), bloom)))
            }
        };
        Self { ty, kind, test, nulls: false, keys, origin: None }
    }

    /// A min/max filter that passes the keys of type `ty` within `range`, which may be open.
    pub fn range(ty: ColumnType, range: impl RangeBounds<Value>) -> Result<Self> {
        let place = |value: &Value| {
            ty.locate(value)
                .ok_or_else(|| Error::InvalidFilter(format!("{value} cannot bound {ty} keys")))
        };
        let locate = |bound: Bound<&Value>| match bound {
            Bound::Included(value) => place(value).map(Bound::Included),
            Bound::Excluded(value) => place(value).map(Bound::Excluded),
            Bound::Unbounded => Ok(Bound::Unbounded),
        };
        let test = KeyTest::between(locate(range.start_bound())?, locate(range.end_bound())?);
        Ok(Self { ty, kind: FilterKind::MinMax, test, nulls: false, keys: 0, origin: None })
    }

    /// Its bytes, versioned and checksummed, for another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(MAGIC, &Summary::of(self))
    }

    /// Reads what [`RuntimeFilter::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let summary = envelope::open(MAGIC, bytes).and_then(Summary::validated);
        summary.map(Summary::into_filter).map_err(Error::damaged_filter)
    }

    /// The same filter, passing NULL too, as a null-safe join with a NULL build key needs.
    #[must_use]
    pub fn with_null(self) -> Self {
        Self { nulls: true, ..self }
    }

    /// The same filter, which the profile will describe by its `origin`.
    #[must_use]
    pub fn with_origin(self, origin: FilterOrigin) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    /// How many distinct keys went into it, or, once parts have been merged inexactly, at most.
    pub fn key_count(&self) -> u64 {
        self.keys as u64
    }

    /// How it holds its keys.
    pub fn kind(&self) -> FilterKind {
        self.kind
    }

    /// The type of its keys. It can filter a column of any type that compares with this one.
    pub fn key_type(&self) -> &ColumnType {
        &self.ty
    }

    /// The memory that it takes.
    pub fn size_bytes(&self) -> usize {
        match &self.test {
            KeyTest::Set(set) => set.size_bytes(),
            KeyTest::Bloom(parts) => parts.1.as_bytes().len(),
            _ => 16,
        }
    }
}

impl Serialize for RuntimeFilter {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (Summary::of(self), self.origin.as_deref()).serialize(out)
    }
}

impl<'de> Deserialize<'de> for RuntimeFilter {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (summary, origin) = <(Summary, Option<FilterOrigin>)>::deserialize(from)?;
        let filter = summary.validated().map_err(de::Error::custom)?.into_filter();
        Ok(Self { origin: origin.map(Arc::new), ..filter })
    }
}

impl fmt::Debug for RuntimeFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RuntimeFilter({} of {} {} keys)", self.kind, self.keys, self.ty)
    }
}
