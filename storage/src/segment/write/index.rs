//! Decides whether a segment's column gets a key index, and builds it.
//!
//! An index is worth its bytes where the column looks like a key, a key lies on few pages, and
//! zone maps cannot find those pages.

use super::pages::{PageShape, Stored, split_pages};
use crate::index::{Zone, bitmap_filter, bloom_filter, build_page_blooms, distinct_in_page};
use crate::segment::FilterKind;
use crate::{Column, ColumnType, Key, KeyRef};

const SAMPLES: usize = 64;
const MAX_KEY_BYTES: usize = 256;
const KEY_WORDS: [&str; 14] = [
    "id", "key", "code", "num", "number", "no", "sku", "uuid", "guid", "ref", "hash", "user",
    "session", "email",
];

/// Whether a column is indexed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IndexRule {
    Always,
    Never,
    IfUseful,
}

pub(super) struct EncodedIndex {
    pub filter_kind: FilterKind,
    pub filter: Vec<u8>,
    pub blooms: Vec<u8>,
}

/// A column's non-NULL values in one segment, and what is known of them.
pub(super) struct Keys<'a, T: Stored> {
    pub values: &'a [T],
    pub codec: &'a T::Codec,
    pub shapes: &'a [PageShape],
    pub distinct: usize,
}

impl<T: Stored> Keys<'_, T> {
    /// `zones` and `zoned` are the pages' zone maps and a sample of keys in the same terms.
    pub fn index_is_useful(&self, column: &Column, zones: &[Zone], zoned: &[KeyRef<'_>]) -> bool {
        let named = named_like_a_key(&column.name);
        if self.values.is_empty() || !self.look_like_keys(&column.ty, named) {
            return false;
        }
        let pages = split_pages(self.values, self.shapes);
        let sampled = pages.iter().step_by(pages.len().div_ceil(8));
        let per_page = sampled
            .map(|page| {
                distinct_in_page(
                    &page.iter().map(|value| value.hash(self.codec)).collect::<Vec<_>>(),
                )
            })
            .max()
            .unwrap_or(0);
        // A short segment cannot show how rare its keys are, only that they seldom repeat.
        let rare =
            self.distinct >= (per_page * if named { 3 } else { 32 }).min(self.values.len() / 3);

        let encloses = |zone: &Zone, key: &KeyRef<'_>| {
            zone.as_ref().bounds.is_some_and(|(min, max)| (min..=max).contains(key))
        };
        let kept: usize =
            zoned.iter().map(|key| zones.iter().filter(|zone| encloses(zone, key)).count()).sum();
        let holding = (pages.len() * per_page).div_ceil(self.distinct.max(1));
        let zones_suffice = match pages.len() {
            ..=4 => self.values.is_sorted(),
            _ => kept <= zoned.len() * (2 * holding).min(pages.len() / 2).max(2),
        };
        rare && !zones_suffice
    }

    fn look_like_keys(&self, ty: &ColumnType, named: bool) -> bool {
        let prose = |key: &KeyRef<'_>| match key {
            KeyRef::Bytes(text) => {
                text.len() > MAX_KEY_BYTES || (*ty == ColumnType::Text && text.contains(&b' '))
            }
            KeyRef::Int(_) => false,
        };
        let sample = sample_keys(self.values, self.codec);
        could_be_keys(ty)
            && (named || sample.iter().copied().filter(prose).count() * 8 <= sample.len())
    }

    pub fn build_index(&self, zone: &Zone, hashes: &[u64]) -> EncodedIndex {
        let blooms = build_page_blooms(&split_pages(hashes, self.shapes));
        if let Some((Key::Int(min), Key::Int(max))) = zone.bounds {
            let ints = self.values.iter().filter_map(|value| value.key(self.codec).as_int());
            if let Some(filter) = bitmap_filter(ints, (min, max), self.distinct) {
                return EncodedIndex { filter_kind: FilterKind::Bitmap { min }, filter, blooms };
            }
        }
        let filter = bloom_filter(hashes, self.distinct);
        EncodedIndex { filter_kind: FilterKind::Bloom, filter, blooms }
    }
}

/// Whether a type is one that keys have, and not one for amounts or times.
pub fn could_be_keys(ty: &ColumnType) -> bool {
    use ColumnType::*;
    !matches!(
        ty,
        Boolean | Float32 | Float64 | Date | Timestamp { .. } | Decimal { scale: 1.., .. }
    )
}

/// Whether the name ends as `user_id`, `partkey` or `tailnum` do.
pub fn named_like_a_key(name: &str) -> bool {
    let lower = name.to_lowercase();
    let last_word = lower.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    // Too many ordinary words end in two given letters: "paid", "volcano".
    KEY_WORDS.iter().any(|word| last_word == *word || (word.len() > 2 && lower.ends_with(word)))
        || name.ends_with("Id")
        || name.ends_with("ID")
}

pub(super) fn sample_keys<'v, T: Stored>(values: &'v [T], codec: &T::Codec) -> Vec<KeyRef<'v>> {
    let step = values.len().div_ceil(SAMPLES).max(1);
    values.iter().step_by(step).map(|value| value.key(codec)).collect()
}
