//! The keys of a hashed index in ascending order, which tell whether any lies within a range.

use super::key_index::HashedKeys;
use super::{Verdict, Verdicts};
use crate::storage::{KeyRef, Mask};

pub(super) enum OrderedKeys {
    Ints(Vec<i64>),
    /// The ordinals of byte strings.
    Bytes(Vec<u32>),
}

impl OrderedKeys {
    /// Sorts the keys with these ordinals.
    pub fn new(hashed: &HashedKeys, ordinals: impl Iterator<Item = u32> + Clone) -> Self {
        let ints: Option<Vec<i64>> = ordinals.clone().map(|at| hashed.key(at).as_int()).collect();
        if let Some(mut ints) = ints {
            ints.sort_unstable();
            return Self::Ints(ints);
        }
        let mut keys: Vec<_> = ordinals.map(|at| (hashed.key(at), at)).collect();
        keys.sort_unstable();
        Self::Bytes(keys.into_iter().map(|(_, at)| at).collect())
    }

    /// The keys, or none if they are byte strings.
    pub fn ints(&self) -> &[i64] {
        if let Self::Ints(keys) = self { keys } else { &[] }
    }

    #[inline]
    pub fn any_within(&self, hashed: &HashedKeys, min: KeyRef<'_>, max: KeyRef<'_>) -> bool {
        let next = match self {
            Self::Ints(keys) => {
                let at = keys.partition_point(|&key| KeyRef::Int(key) < min);
                keys.get(at).map(|&key| KeyRef::Int(key))
            }
            Self::Bytes(ordinals) => {
                let at = ordinals.partition_point(|&at| hashed.key(at) < min);
                ordinals.get(at).map(|&at| hashed.key(at))
            }
        };
        next.is_some_and(|next| next <= max)
    }

    /// What all the keys of a set say of `pages` with these bounds.
    pub fn judge_pages(&self, [mins, maxes]: [&[i64]; 2], pages: Mask) -> Verdicts {
        let keys = self.ints();
        let mut next = 0;
        Verdicts::of(pages, |page| {
            let (min, max) = (mins[page], maxes[page]);
            // In a sorted column, most pages lie in the same gap between keys as the page before.
            if keys.get(next).is_some_and(|&key| key < min) || (next > 0 && keys[next - 1] >= min) {
                next = keys.partition_point(|&key| key < min);
            }
            match keys.get(next) {
                Some(&key) if key <= max && min == max => Verdict::AllMatch,
                Some(&key) if key <= max => Verdict::MayMatch,
                _ => Verdict::Skip,
            }
        })
    }
}
