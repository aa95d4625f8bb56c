//! Replaces a column's values by their ranks among its distinct values.

use super::pages::{EncodedPages, PageShape, Stored, encode_pages};
use crate::key::HashIndex;
use crate::{KeyRef, MAX_PAGE_ROWS, Mask};

pub(super) struct EncodedDictionary {
    pub entries: usize,
    pub pages: EncodedPages,
    pub fences: Vec<u8>,
}

/// The distinct values in ascending order, and each value's code.
pub(super) fn rank<T: Stored>(
    values: &[T],
    hashes: &[u64],
    distinct: usize,
    codec: &T::Codec,
) -> (Vec<T>, Vec<i64>) {
    // Equal hashes are nearly always equal values. Checking that afterwards, in a loop of its own,
    // lets the cache misses overlap.
    let (mut entries, mut codes) = number(values, hashes, distinct, |_, _| true);
    if !values.iter().zip(&codes).all(|(value, &code)| value.same(entries[code as usize])) {
        (entries, codes) = number(values, hashes, distinct, T::same);
    }

    let mut order: Vec<(u128, u32)> =
        (0..).zip(&entries).map(|(at, entry)| (sort_prefix(entry.key(codec)), at)).collect();
    let entry = |at: u32| entries[at as usize];
    order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| entry(a.1).cmp(&entry(b.1))));
    let mut ranks = vec![0u32; entries.len()];
    (0..).zip(&order).for_each(|(rank, &(_, at))| ranks[at as usize] = rank);
    codes.iter_mut().for_each(|code| *code = ranks[*code as usize].into());
    (order.iter().map(|&(_, at)| entry(at)).collect(), codes)
}

/// Numbers values in order of first appearance, taking those with one hash that are the `same` as one.
fn number<T: Stored>(
    values: &[T],
    hashes: &[u64],
    distinct: usize,
    same: impl Fn(T, T) -> bool,
) -> (Vec<T>, Vec<i64>) {
    let capacity = (distinct + distinct / 3 + 16).min(values.len());
    let (mut seen, mut entries) =
        (HashIndex::with_capacity(capacity), Vec::with_capacity(capacity));
    let mut codes = vec![0; values.len()];
    for (row, (code, &value)) in codes.iter_mut().zip(values).enumerate() {
        seen.prefetch_ahead(hashes, row);
        let next = entries.len() as u32;
        *code = seen.insert(hashes[row], next, |at| same(entries[at as usize], value)).into();
        if *code == i64::from(next) {
            // The estimate was far too low, which is rare enough to start again for.
            if entries.len() == capacity {
                return number(values, hashes, values.len(), same);
            }
            entries.push(value);
        }
    }
    (entries, codes)
}

/// Sorts as the key does, up to ties, so that sorting seldom has to follow a pointer.
fn sort_prefix(key: KeyRef<'_>) -> u128 {
    match key {
        KeyRef::Int(key) => ((key ^ i64::MIN) as u64).into(),
        KeyRef::Bytes(key) => {
            let (mut prefix, len) = ([0; 16], key.len().min(16));
            prefix[..len].copy_from_slice(&key[..len]);
            u128::from_be_bytes(prefix)
        }
    }
}

pub(super) fn encode_dictionary<T: Stored>(
    entries: &[T],
    codec: &T::Codec,
    fence_codec: &T::Codec,
) -> EncodedDictionary {
    let pages = entries.chunks(MAX_PAGE_ROWS);
    let shapes: Vec<_> =
        pages.clone().map(|page| PageShape::new(page.len(), Mask::first(page.len()))).collect();
    let mut fences = Vec::new();
    T::encode(&pages.map(|page| page[0]).collect::<Vec<_>>(), fence_codec, &mut fences);
    EncodedDictionary {
        entries: entries.len(),
        pages: encode_pages(entries, &shapes, codec),
        fences,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::TextCodec;

    #[test]
    fn values_with_one_hash_keep_their_own_codes() {
        let values: [&[u8]; 4] = [b"b", b"a", b"b", b"c"];
        let (entries, codes) = rank(&values, &[7; 4], 1, &TextCodec::Plain);
        assert_eq!((entries, codes), (vec![&b"a"[..], b"b", b"c"], vec![1, 0, 1, 2]));

        let many: Vec<i64> = (0..100).collect();
        let hashes: Vec<u64> = many.iter().map(|&value| crate::key::hash_int(value)).collect();
        assert_eq!(
            rank(&many, &hashes, 1, &super::super::pages::IntCodec::Integers),
            (many.clone(), many)
        );
    }
}
