//! A test on one column's keys, asked of a range (for pruning) or of the keys themselves.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use multiversion::multiversion;

use super::{KeySet, Like, Verdict, Verdicts};
use crate::ColumnType;
use crate::storage::encoding::{KeyFilter, Template};
use crate::storage::index::Bloom;
use crate::storage::key::{Place, Strings, hash_bytes, hash_int};
use crate::storage::{Key, KeyArray, KeyRef, KeyValues, Mask};

/// A bloom filter is asked about each integer of a range up to this wide.
const NARROW_RANGE: u64 = 128;

type ByteBounds = (Bound<Vec<u8>>, Bound<Vec<u8>>);

#[derive(Clone)]
pub(crate) enum KeyTest {
    Nothing,
    /// The lowest and the highest key that passes.
    Ints([i64; 2]),
    Bytes(Arc<ByteBounds>),
    Set(Arc<KeySet>),
    /// Keys that pass a range and a bloom filter.
    Bloom(Arc<(KeyTest, Bloom)>),
    Like(Arc<Like>),
    Not(Arc<KeyTest>),
    Everything,
}

impl From<KeySet> for KeyTest {
    fn from(set: KeySet) -> Self {
        if set.len() == 0 { Self::Nothing } else { Self::Set(Arc::new(set)) }
    }
}

impl KeyTest {
    pub fn ints(low: i64, high: i64) -> Self {
        if low <= high { Self::Ints([low, high]) } else { Self::Nothing }
    }

    /// The keys between two places.
    pub fn between(low: Bound<Place>, high: Bound<Place>) -> Self {
        use Bound::*;
        let low = match low {
            Included(Place::Above) | Excluded(Place::Above) => return Self::Nothing,
            Included(Place::At(key)) => Included(key),
            Included(Place::After(key)) | Excluded(Place::At(key) | Place::After(key)) => {
                Excluded(key)
            }
            _ => Unbounded,
        };
        let high = match high {
            Included(Place::Below) | Excluded(Place::Below) => return Self::Nothing,
            Excluded(Place::At(key)) => Excluded(key),
            Excluded(Place::After(key)) | Included(Place::At(key) | Place::After(key)) => {
                Included(key)
            }
            _ => Unbounded,
        };
        let int = |bound: &Bound<Key>, end: i64, inwards: i64| match bound {
            Included(Key::Int(key)) => Some(*key),
            Excluded(Key::Int(key)) => key.checked_add(inwards),
            _ => Some(end),
        };
        match (&low, &high) {
            (Unbounded, Unbounded) => Self::Everything,
            (Included(Key::Int(_)) | Excluded(Key::Int(_)), _)
            | (_, Included(Key::Int(_)) | Excluded(Key::Int(_))) => {
                let bounds = int(&low, i64::MIN, 1).zip(int(&high, i64::MAX, -1));
                bounds.map_or(Self::Nothing, |(low, high)| Self::ints(low, high))
            }
            _ => {
                let bytes = |key| if let Key::Bytes(bytes) = key { bytes } else { Vec::new() };
                Self::Bytes(Arc::new((low.map(bytes), high.map(bytes))))
            }
        }
    }

    /// The bounds of a range test.
    pub fn bounds(&self) -> Option<(Bound<KeyRef<'_>>, Bound<KeyRef<'_>>)> {
        match self {
            &Self::Ints([low, high]) => {
                Some((Bound::Included(KeyRef::Int(low)), Bound::Included(KeyRef::Int(high))))
            }
            Self::Bytes(bounds) => Some((
                bounds.0.as_ref().map(|low| KeyRef::Bytes(low)),
                bounds.1.as_ref().map(|high| KeyRef::Bytes(high)),
            )),
            _ => None,
        }
    }

    pub fn negated_if(self, negate: bool) -> Self {
        match self {
            test if !negate => test,
            Self::Nothing => Self::Everything,
            Self::Everything => Self::Nothing,
            Self::Not(inner) => (*inner).clone(),
            test => Self::Not(Arc::new(test)),
        }
    }

    /// The same test on keys of type `to`. A bloom filter keeps only its bounds.
    pub fn convert(&self, from: &ColumnType, to: &ColumnType) -> Self {
        if from.shares_keys_with(to) {
            return self.clone();
        }
        if let Some((low, high)) = self.bounds() {
            let place = |bound: Bound<KeyRef<'_>>, end: i64, beyond: Place| {
                bound.map(|key| match key == KeyRef::Int(end) && from.is_float() {
                    // An open end, which is no float's key.
                    true => beyond,
                    false => to.locate(&from.value_of(key)).unwrap_or(beyond),
                })
            };
            return Self::between(
                place(low, i64::MIN, Place::Below),
                place(high, i64::MAX, Place::Above),
            );
        }
        match self {
            Self::Set(set) => {
                KeySet::of(KeyArray::from_keys(to, set.keys().map(|key| to.convert_key(key, from))))
                    .into()
            }
            Self::Bloom(parts) => parts.0.convert(from, to),
            Self::Not(inner) => inner.convert(from, to).negated_if(true),
            other => other.clone(),
        }
    }

    /// What the test says of keys that all lie from `min` to `max`.
    #[inline]
    pub fn judge(&self, min: KeyRef<'_>, max: KeyRef<'_>) -> Verdict {
        match (self, min, max) {
            (Self::Nothing, ..) => Verdict::Skip,
            (Self::Everything, ..) => Verdict::AllMatch,
            (&Self::Ints([low, high]), KeyRef::Int(min), KeyRef::Int(max)) => {
                judge_range(&(low..=high), min, max)
            }
            (Self::Bytes(bounds), KeyRef::Bytes(min), KeyRef::Bytes(max)) => {
                judge_range(&byte_range(bounds), min, max)
            }
            (Self::Set(set), ..) => set.judge(min, max),
            (Self::Bloom(parts), ..) => match (parts.0.judge(min, max), min, max) {
                (Verdict::Skip, ..) => Verdict::Skip,
                _ if min == max && !parts.1.may_hold(min.hash()) => Verdict::Skip,
                (_, KeyRef::Int(min), KeyRef::Int(max))
                    if max.abs_diff(min) < NARROW_RANGE
                        && !(min..=max).any(|key| parts.1.may_hold(hash_int(key))) =>
                {
                    Verdict::Skip
                }
                _ => Verdict::MayMatch,
            },
            (Self::Like(like), _, KeyRef::Bytes(only)) if min == max => {
                Verdict::certain(like.matches(only))
            }
            (Self::Like(like), ..) if like.prefix.judge(min, max) == Verdict::Skip => Verdict::Skip,
            (Self::Not(inner), ..) => match inner.judge(min, max) {
                Verdict::MayMatch => Verdict::MayMatch,
                certain => Verdict::certain(certain == Verdict::Skip),
            },
            _ => Verdict::MayMatch,
        }
    }

    /// What it says of each of `pages`, whose integer keys have these lower and upper bounds.
    pub fn judge_pages(&self, bounds @ [mins, maxes]: [&[i64]; 2], pages: Mask) -> Verdicts {
        match *self {
            Self::Ints([low, high]) => Verdicts {
                kept: pages & test_range(i64::MIN, high, mins) & test_range(low, i64::MAX, maxes),
                certain: pages & test_range(low, high, mins) & test_range(low, high, maxes),
            },
            Self::Set(ref set) => set.judge_pages(bounds, pages),
            _ => {
                Verdicts::of(pages, |at| self.judge(KeyRef::Int(mins[at]), KeyRef::Int(maxes[at])))
            }
        }
    }

    #[inline]
    fn test_bytes(&self, key: &[u8]) -> bool {
        match self {
            Self::Nothing | Self::Ints(_) => false,
            Self::Everything => true,
            Self::Bytes(bounds) => RangeBounds::<&[u8]>::contains(&byte_range(bounds), &key),
            Self::Set(set) => set.test_bytes(key),
            Self::Bloom(parts) => parts.1.may_hold(hash_bytes(key)) && parts.0.test_bytes(key),
            Self::Like(like) => like.matches(key),
            Self::Not(inner) => !inner.test_bytes(key),
        }
    }

    /// Which of `rows`, counted from row `start` of `keys`, pass. None may be NULL.
    pub fn test_array(&self, keys: &KeyArray, start: usize, rows: &Mask) -> Mask {
        match &keys.values {
            KeyValues::Ints(keys) => {
                *rows & self.test_ints(&keys[start..keys.len().min(start + Mask::BITS)])
            }
            KeyValues::Bytes(keys) => rows.filter(|row| self.test_bytes(keys.value(start + row))),
        }
    }
}

impl KeyFilter for KeyTest {
    #[inline]
    fn test_ints(&self, keys: &[i64]) -> Mask {
        match self {
            Self::Nothing | Self::Bytes(_) | Self::Like(_) => Mask::NONE,
            Self::Everything => Mask::first(keys.len()),
            &Self::Ints([low, high]) => test_range(low, high, keys),
            Self::Set(set) => set.test_ints(keys),
            Self::Bloom(parts) => parts.0.test_ints(keys) & test_bloom(&parts.1, keys),
            Self::Not(inner) => Mask::first(keys.len()) - inner.test_ints(keys),
        }
    }

    #[inline]
    fn ranges(&self) -> Option<&[[i64; 2]]> {
        match self {
            Self::Ints(range) => Some(std::slice::from_ref(range)),
            Self::Set(set) => set.ranges(),
            _ => None,
        }
    }

    fn test_strings(&self, keys: &Strings) -> Mask {
        match self {
            Self::Set(set) => set.test_strings(keys),
            Self::Like(like) => like.test_strings(keys),
            Self::Not(inner) => Mask::first(keys.iter().len()) - inner.test_strings(keys),
            _ => Mask::first(keys.iter().len()).filter(|row| self.test_bytes(keys.get(row))),
        }
    }

    fn of_prefixes(&self, template: &Template) -> Option<&dyn KeyFilter> {
        if let Self::Set(set) = self { set.of_prefixes(template) } else { None }
    }
}

#[inline]
fn byte_range((low, high): &ByteBounds) -> (Bound<&[u8]>, Bound<&[u8]>) {
    (low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice))
}

#[inline(always)]
fn judge_range<T: Ord>(range: &impl RangeBounds<T>, min: T, max: T) -> Verdict {
    let reaches_low = (range.start_bound(), Bound::Unbounded).contains(&max);
    let reaches_high = (Bound::Unbounded, range.end_bound()).contains(&min);
    if !(reaches_low && reaches_high) {
        Verdict::Skip
    } else if range.contains(&min) && range.contains(&max) {
        Verdict::AllMatch
    } else {
        Verdict::MayMatch
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn test_range(low: i64, high: i64, keys: &[i64]) -> Mask {
    let span = high.abs_diff(low);
    Mask::of(keys, |key| key.wrapping_sub(low) as u64 <= span)
}

#[multiversion(targets("x86_64+avx2"))]
fn test_bloom(bloom: &Bloom, keys: &[i64]) -> Mask {
    Mask::of(keys, |key| bloom.may_hold(hash_int(key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn judging_pages_together_agrees_with_judging_each() {
        for seed in 0..400 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (origin, spread) =
                ([0, i64::MIN, i64::MAX - 300][rng.usize(..3)], rng.u32(..2) * 40);
            let (pages, width) = (rng.usize(1..300), rng.i64(0..300));
            let mut mins: Vec<i64> = (0..pages).map(|_| rng.i64(0..=300 - width)).collect();
            if rng.bool() {
                mins.sort_unstable();
            }
            let maxes: Vec<i64> = mins.iter().map(|min| min + rng.i64(0..=width)).collect();
            let keys: Vec<i64> =
                (0..[1, 5, 900][rng.usize(..3)]).map(|_| rng.i64(0..=300)).collect();
            // Spreading the keys out makes their set a hash table instead of a bitmap.
            let place = |n: i64| if spread == 0 { origin + n } else { n << spread };
            let [mins, maxes, keys] =
                [mins, maxes, keys].map(|all| all.into_iter().map(place).collect::<Vec<_>>());
            let range = KeyTest::ints(keys[0], keys[keys.len() - 1]);
            let set = KeySet::of(KeyArray { values: KeyValues::Ints(keys.into()), nulls: None });
            let some = Mask::first(pages).filter(|_| rng.u8(..8) > 0);
            for test in [range, set.into()] {
                let each = Verdicts::of(some, |at| {
                    test.judge(KeyRef::Int(mins[at]), KeyRef::Int(maxes[at]))
                });
                assert_eq!(test.judge_pages([&mins, &maxes], some), each, "seed {seed}");
            }
        }
    }
}
