//! Asks a column's segment filter and page blooms which pages can hold some keys.
//!
//! With many keys, every page ends up kept. Probing stops as soon as the keys tried so far show
//! that what could still be saved is less than the rest would cost.

use crate::Result;
use crate::filter::{FewKeys, KeySet, PageKeys, TupleTest};
use crate::storage::encoding::Scratch;
use crate::storage::index::{PageBlooms, SegmentFilter};
use crate::storage::segment::ColumnReader;
use crate::storage::{KeyRef, Mask};

/// Rough costs in nanoseconds; only their ratios matter.
pub(super) const FILTER_PROBE_COST: usize = 6;
const BLOOM_PROBE_COST: usize = 120;
const PAGE_READ_COST: usize = 600;
/// Probing this many keys is cheap whatever it saves, and pages on a cold disk cost far more.
pub(super) const ALWAYS_PROBED: usize = 256;
/// How many keys' parts of an index are asked of the processor's cache before the first is waited for.
const GROUP_KEYS: usize = 32;

/// A key as the pages store it, with its value's hash.
pub(super) type Hashed<'k> = (KeyRef<'k>, u64);

pub(super) enum Probed {
    /// No key is in the segment.
    NoKey,
    /// The pages that may hold a key, and which keys each may hold.
    Pages(Mask, PageKeys),
    NoIndex,
    TooManyKeys,
}

/// The keys of `set` within `bounds` that `filter` lets in, or `None` if they are more than `most`.
pub(super) fn admitted<'k>(
    filter: &SegmentFilter<'_, '_>,
    (set, bounds): (&'k KeySet, (KeyRef<'_>, KeyRef<'_>)),
    most: usize,
) -> Result<Option<Vec<Hashed<'k>>>> {
    const SAMPLE: usize = 128;
    let (count, mut candidates) = set.candidates(bounds);
    filter.will_test(set.candidates(bounds).1);
    let (mut keys, mut group, mut done) = (Vec::new(), Vec::with_capacity(GROUP_KEYS), 0);
    while done < count {
        group.extend(candidates.by_ref().take(GROUP_KEYS));
        group.iter().for_each(|&(key, hash)| filter.prefetch(key, hash));
        for (key, hash) in group.drain(..) {
            if filter.may_hold(key, hash)? {
                keys.push((key, hash));
            }
        }
        done += GROUP_KEYS;
        if keys.len() > most || (keys.len() >= SAMPLE && keys.len() * count > most * done * 2) {
            return Ok(None);
        }
    }
    Ok(Some(keys))
}

/// Those of `pages` that may hold a key of `set`, in a column with no dictionary and these bounds.
pub(super) fn probe_set(
    reader: &ColumnReader<'_>,
    (set, bounds): (&KeySet, (KeyRef<'_>, KeyRef<'_>)),
    pages: Mask,
) -> Result<Probed> {
    let Some((filter, _)) = reader.index() else { return Ok(Probed::NoIndex) };
    let (count, budget) = (set.candidates(bounds).0, pages.count() * PAGE_READ_COST);
    if count > ALWAYS_PROBED && count * FILTER_PROBE_COST > budget {
        return Ok(Probed::TooManyKeys);
    }
    match admitted(&filter, (set, bounds), ALWAYS_PROBED.max(budget / BLOOM_PROBE_COST))? {
        Some(keys) => probe(reader, &keys, pages),
        None => Ok(Probed::TooManyKeys),
    }
}

/// Those of `pages` that may hold one of `keys`, which the segment probably has.
pub(super) fn probe(reader: &ColumnReader<'_>, keys: &[Hashed<'_>], pages: Mask) -> Result<Probed> {
    let Some((_, blooms)) = reader.index() else { return Ok(Probed::NoIndex) };
    if keys.is_empty() {
        return Ok(Probed::NoKey);
    }
    if keys.len() > ALWAYS_PROBED && costs_more_to_fetch(reader, &blooms, keys.len()) {
        return Ok(Probed::TooManyKeys);
    }
    blooms.will_probe(keys.iter().map(|key| key.1));
    let (total, mut unclaimed) = (pages.count() as f64, pages);
    let mut page_keys = PageKeys::new();
    for (done, group) in (0..).step_by(GROUP_KEYS).zip(keys.chunks(GROUP_KEYS)) {
        if done > 0 && keys.len() - done > ALWAYS_PROBED {
            let progress = done as f64 / keys.len() as f64;
            let keys_a_page = -(unclaimed.count() as f64 / total).ln() / progress;
            // Knowing a page's few keys halves the cost of reading it, even if it must be read.
            let halved = if keys_a_page < FewKeys::MOST as f64 { 0.4 } else { 0.0 };
            let saving = (-keys_a_page).exp().max(halved) * total * PAGE_READ_COST as f64;
            if saving < ((keys.len() - done) * BLOOM_PROBE_COST) as f64 {
                return Ok(Probed::TooManyKeys);
            }
        }
        group.iter().for_each(|key| blooms.prefetch(key.1));
        for &(key, hash) in group {
            let holding = blooms.pages_that_may_hold(hash, pages)?;
            unclaimed = unclaimed - holding;
            holding.iter().for_each(|page| page_keys.push(page, key));
        }
    }
    Ok(Probed::Pages(pages - unclaimed, page_keys))
}

/// Whether, in a column that this process has hardly read, probing for `keys` typical keys would
/// fetch more bytes of blooms than it would spare of pages.
fn costs_more_to_fetch(
    reader: &ColumnReader<'_>,
    blooms: &PageBlooms<'_, '_>,
    keys: usize,
) -> bool {
    let meta = reader.meta();
    let unfetched = reader.unfetched_bytes(meta.pages.data) as f64;
    let keys_a_page = (keys * blooms.keys_per_page()) as f64 / meta.distinct.max(1) as f64;
    unfetched * 2.0 > meta.pages.data.len as f64
        && blooms.unfetched_bytes(keys) as f64 > unfetched * (-keys_a_page).exp()
}

/// Those of `pages` that may hold a whole tuple: each tuple's columns' pages are ANDed before the
/// union is taken. `None` if no column is indexed, or the tuples are too many.
pub(super) fn probe_tuples(
    readers: &[ColumnReader<'_>],
    tuples: &TupleTest,
    pages: Mask,
    scratch: &mut Scratch,
) -> Result<Option<Mask>> {
    let indexes: Vec<_> =
        readers.iter().enumerate().filter_map(|(at, reader)| Some((at, reader.index()?))).collect();
    let cost = tuples.len() * indexes.len() * BLOOM_PROBE_COST;
    if indexes.is_empty() || (tuples.len() > ALWAYS_PROBED && cost > pages.count() * PAGE_READ_COST)
    {
        return Ok(None);
    }
    let mut zoned = Vec::new();
    for (column, reader) in readers.iter().enumerate() {
        if reader.meta().index.is_none() && reader.meta().dictionary.is_none() {
            zoned.push((column, reader.zones(scratch)?));
        }
    }
    let mut present: Vec<usize> = (0..tuples.len()).collect();
    for (column, (filter, _)) in &indexes {
        filter.will_test(present.iter().map(|&tuple| tuples.key(tuple, *column)));
    }
    for (column, (filter, _)) in &indexes {
        let admit = |&tuple: &usize| {
            let (key, hash) = tuples.key(tuple, *column);
            filter.may_hold(key, hash).map(|admitted| admitted.then_some(tuple)).transpose()
        };
        present = present.iter().filter_map(admit).collect::<Result<_, _>>()?;
    }
    for (column, (_, blooms)) in &indexes {
        blooms.will_probe(present.iter().map(|&tuple| tuples.key(tuple, *column).1));
    }
    let mut kept = Mask::NONE;
    for group in present.chunks(GROUP_KEYS.div_ceil(indexes.len())) {
        for (column, (_, blooms)) in &indexes {
            group.iter().for_each(|&tuple| blooms.prefetch(tuples.key(tuple, *column).1));
        }
        for &tuple in group {
            let mut holding = pages - kept;
            for (column, (_, blooms)) in &indexes {
                holding = blooms.pages_that_may_hold(tuples.key(tuple, *column).1, holding)?;
            }
            for (column, zones) in &zoned {
                let key = tuples.key(tuple, *column).0;
                holding = holding.filter(|page| {
                    zones.get(page).bounds.is_some_and(|(min, max)| (min..=max).contains(&key))
                });
            }
            kept |= holding;
        }
    }
    Ok(Some(kept))
}
