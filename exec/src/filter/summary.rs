//! A filter's keys in the form in which they are merged and sent: sorted, or as a bloom filter.
//!
//! The order of fields and variants is part of the wire format.

use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FilterKind, KeySet, KeyTest, RuntimeFilter};
use crate::ColumnType;
use crate::storage::index::Bloom;
use crate::storage::key::Place;
use crate::storage::{Damage, Key, KeyArray, KeyRef};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Summary {
    pub ty: ColumnType,
    /// Whether NULL passes.
    pub nulls: bool,
    /// How many distinct keys went in; after a merge that is not exact, at most this many.
    pub keys: u64,
    pub bounds: Option<(Key, Key)>,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Form {
    Bounds,
    /// Distinct and ascending.
    Exact(#[serde(serialize_with = "write_keys", deserialize_with = "read_keys")] Vec<Key>),
    Bloom(Bloom),
    /// A range that was given as such, in place of `bounds`: its ends may be open or excluded.
    Range(Bound<Key>, Bound<Key>),
}

/// Integers go as their distances from the one before, which are mostly a byte or two.
fn write_keys<S: Serializer>(keys: &[Key], out: S) -> Result<S::Ok, S::Error> {
    let (mut gaps, mut strings, mut last) = (Vec::new(), Vec::new(), i64::MIN);
    for key in keys {
        match key {
            Key::Int(key) => gaps.push(key.wrapping_sub(std::mem::replace(&mut last, *key)) as u64),
            Key::Bytes(key) => strings.push(key),
        }
    }
    (gaps, strings).serialize(out)
}

fn read_keys<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Key>, D::Error> {
    let (gaps, strings) = <(Vec<u64>, Vec<Vec<u8>>)>::deserialize(from)?;
    let ints = gaps.into_iter().scan(i64::MIN, |last, gap| {
        *last = last.wrapping_add(gap as i64);
        Some(Key::Int(*last))
    });
    Ok(ints.chain(strings.into_iter().map(Key::Bytes)).collect())
}

/// The test that passes the keys within `bounds`, and nothing if there are none.
pub(super) fn range_test(bounds: Option<(KeyRef<'_>, KeyRef<'_>)>) -> KeyTest {
    let at = |key: KeyRef<'_>| Bound::Included(Place::At(key.to_key()));
    bounds.map_or(KeyTest::Nothing, |(min, max)| KeyTest::between(at(min), at(max)))
}

impl Summary {
    pub fn of(filter: &RuntimeFilter) -> Self {
        let bounds = |range: &KeyTest| match range.bounds()? {
            (Bound::Included(min), Bound::Included(max)) => Some((min.to_key(), max.to_key())),
            _ => None,
        };
        let (bounds, form) = match (&filter.test, filter.kind) {
            (KeyTest::Bloom(parts), _) => (bounds(&parts.0), Form::Bloom(parts.1.clone())),
            (KeyTest::Set(set), _) => {
                let mut keys: Vec<Key> = set.keys().map(KeyRef::to_key).collect();
                keys.sort_unstable();
                (keys.first().cloned().zip(keys.last().cloned()), Form::Exact(keys))
            }
            (_, FilterKind::InList) => (None, Form::Exact(Vec::new())),
            (KeyTest::Nothing, _) => (None, Form::Bounds),
            (range, _) => {
                let (low, high) = range.bounds().unwrap_or((Bound::Unbounded, Bound::Unbounded));
                (None, Form::Range(low.map(KeyRef::to_key), high.map(KeyRef::to_key)))
            }
        };
        Self { ty: filter.ty.clone(), nulls: filter.nulls, keys: filter.keys as u64, bounds, form }
    }

    pub fn kind(&self) -> FilterKind {
        match self.form {
            Form::Bounds | Form::Range(..) => FilterKind::MinMax,
            Form::Exact(_) => FilterKind::InList,
            Form::Bloom(_) => FilterKind::Bloom,
        }
    }

    pub fn into_filter(self) -> RuntimeFilter {
        let (kind, mut keys) = (self.kind(), self.keys as usize);
        let range = range_test(self.bounds.as_ref().map(|(min, max)| (min.as_ref(), max.as_ref())));
        let test = match self.form {
            Form::Bounds => range,
            Form::Range(low, high) => KeyTest::between(low.map(Place::At), high.map(Place::At)),
            Form::Bloom(bloom) => KeyTest::Bloom(Arc::new((range, bloom))),
            Form::Exact(exact) => {
                keys = exact.len();
                KeySet::of(KeyArray::from_refs(
                    &self.ty,
                    exact.iter().map(|key| Some(key.as_ref())),
                ))
                .into()
            }
        };
        RuntimeFilter { ty: self.ty, kind, test, nulls: self.nulls, keys, origin: None }
    }

    /// Checks what came off the wire.
    pub fn validated(self) -> Result<Self, Damage> {
        fn end(bound: &Bound<Key>) -> Option<&Key> {
            if let Bound::Included(key) | Bound::Excluded(key) = bound { Some(key) } else { None }
        }
        let (exact, ends) = match &self.form {
            Form::Exact(keys) => (&keys[..], [None; 2]),
            Form::Range(low, high) => (&[][..], [end(low), end(high)]),
            Form::Bounds | Form::Bloom(_) => (&[][..], [None; 2]),
        };
        let bounds = self.bounds.iter().flat_map(|(min, max)| [min, max]);
        let typed = bounds
            .clone()
            .chain(exact)
            .chain(ends.into_iter().flatten())
            .all(|key| matches!(key, Key::Bytes(_)) == self.ty.has_byte_keys());
        let sorted = bounds.is_sorted() && exact.is_sorted();
        match self.ty.is_valid() && typed && sorted {
            true => Ok(self),
            false => Err(Damage::Malformed("its keys do not suit its type")),
        }
    }
}
