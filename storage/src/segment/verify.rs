//! Is every byte of this segment intact, and does every index tell the truth about its values?
//!
//! Damage to one part hides no other part, unless that is found through it. An index that is only
//! looser than it need be loses no row, and passes.

use std::collections::HashSet;

use arrow_array::{Array, ArrayRef};

use super::{BLOCK_BYTES, ColumnReader, Dictionary, Extent, Segment, Selection};
use crate::encoding::Scratch;
use crate::index::{PageZones, Zone, ZoneRef};
use crate::{Damage, Error, KeyArray, KeyRef, MAX_PAGE_ROWS, Mask, Result};

impl Segment {
    /// All that is wrong with the column at `position`.
    pub(crate) fn column_damage(&self, position: usize) -> Vec<Error> {
        match self.column(position) {
            Ok(column) => Audit { column, scratch: Scratch::new(), damage: Vec::new() }.run(),
            Err(error) => vec![error],
        }
    }

    /// An error for each block that does not match its checksum. Nothing is decoded.
    pub fn checksum_failures(&self) -> impl Iterator<Item = Error> {
        self.will_read_all();
        (0..self.file.footer().end()).step_by(BLOCK_BYTES).filter_map(|offset| {
            self.file.bytes(Extent { offset, len: 1 }).err().map(|damage| self.file.error(damage))
        })
    }

    /// The checksum failures that `known` does not have.
    pub(crate) fn other_damage(&self, known: &[Error]) -> Vec<Error> {
        let offset = |error: &Error| match error {
            Error::Corrupt { damage: Damage::ChecksumMismatch(offset), .. } => Some(*offset),
            _ => None,
        };
        let reported: HashSet<u64> = known.iter().filter_map(offset).collect();
        self.checksum_failures()
            .filter(|error| offset(error).is_none_or(|offset| !reported.contains(&offset)))
            .collect()
    }
}

/// A dictionary's entries, as values and as keys.
type Entries = (ArrayRef, KeyArray);

struct Audit<'a> {
    column: ColumnReader<'a>,
    scratch: Box<Scratch>,
    damage: Vec<Error>,
}

impl Audit<'_> {
    fn run(mut self) -> Vec<Error> {
        let (segment, meta) = (self.column.segment, self.column.meta());
        let pages = segment.meta.page_count();
        self.column.will_need(0..pages);
        let zones = self.column.zones(&mut self.scratch);
        let zones = self.note(zones);
        let entries = self.entries();
        let Some(entries) = self.note(entries) else {
            self.damage.extend((0..pages).filter_map(|page| self.column.page(page).err()));
            return self.damage;
        };
        let mut indexed = true;
        for part in meta.index.iter().flat_map(|index| [index.filter, index.blooms]) {
            segment.file.will_need([part]);
            indexed &= self.note(self.column.index_bytes(part)).is_some();
        }
        let mut found = Vec::new();
        for page in 0..pages {
            let keys = self.page_keys(page, entries.as_ref());
            let Some(keys) = self.note(keys) else { continue };
            let real = Zone::union(keys.iter().map(|key| ZoneRef {
                nulls: key.is_none().into(),
                bounds: key.map(|key| (key, key)),
            }));
            if let Some(zones) = &zones {
                let zone = page_zone(zones, page, entries.as_ref());
                let holds = zone.is_some_and(|zone| describes(zone, real.as_ref()));
                self.note(self.require(
                    holds,
                    Some(page),
                    "its zone map does not match its values",
                ));
            }
            if indexed {
                self.note(self.check_index(page, &keys));
            }
            found.push(real);
        }
        if found.len() == pages {
            let real = Zone::union(found.iter().map(Zone::as_ref));
            let holds = describes(meta.zone.as_ref(), real.as_ref());
            self.note(self.require(
                holds,
                None,
                "the segment's zone map does not match its values",
            ));
        }
        self.damage
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.damage.push(error)).ok()
    }

    fn require(&self, holds: bool, page: Option<usize>, broken: &'static str) -> Result<()> {
        Damage::unless(holds, broken).map_err(|damage| self.column.damaged(page, damage))
    }

    fn keys(&self, values: &dyn Array) -> Result<KeyArray> {
        let invalid = |_| self.column.damaged(None, Damage::Malformed("a value is out of range"));
        KeyArray::new(values).map_err(invalid)
    }

    fn entries(&mut self) -> Result<Option<Entries>> {
        let Some(dictionary) = self.column.dictionary()? else { return Ok(None) };
        let values = dictionary.values(&mut self.scratch)?;
        let keys = self.keys(&values)?;
        let ascending = keys.iter().is_sorted_by(|earlier, later| earlier < later);
        self.require(ascending, None, "its dictionary is out of order")?;
        let one_by_one = dictionary.fetch(&(0..keys.len() as i64).collect::<Vec<_>>(), None)?;
        self.require(*one_by_one == *values, None, "its dictionary's pages are out of place")?;
        let fenced = fences_hold(&dictionary, &keys, &mut self.scratch)?;
        self.require(fenced, None, "its dictionary's fences do not match the entries")?;
        Ok(Some((values, keys)))
    }

    fn page_keys(&mut self, page: usize, entries: Option<&Entries>) -> Result<KeyArray> {
        let all = Selection::new(page, Mask::first(self.column.segment.meta.rows_in_page(page)));
        let values = self.column.read(&[all], entries.map(|e| &e.0), &mut self.scratch);
        values.and_then(|values| self.keys(&values)).map_err(|mut error| {
            if let Error::Corrupt { page: place, .. } = &mut error {
                *place = Some(page);
            }
            error
        })
    }

    fn check_index(&self, page: usize, keys: &KeyArray) -> Result<()> {
        let Some((filter, blooms)) = self.column.index() else { return Ok(()) };
        let only = Mask::range(page..page + 1);
        keys.iter().flatten().try_for_each(|key| {
            let hash = key.hash();
            let passes = filter.may_hold(key, hash)?;
            self.require(passes, Some(page), "the segment filter lacks one of its keys")?;
            let passes = blooms.pages_that_may_hold(hash, only)?.contains(page);
            self.require(passes, Some(page), "its bloom lacks one of its keys")
        })
    }
}

/// Whether a search finds both ends of each page of `entries`, and so all that lies between.
fn fences_hold(
    dictionary: &Dictionary<'_, '_>,
    entries: &KeyArray,
    scratch: &mut Scratch,
) -> Result<bool> {
    let ends = |first: usize| [first, entries.len().min(first + MAX_PAGE_ROWS) - 1];
    let codes = (0..entries.len()).step_by(MAX_PAGE_ROWS).flat_map(ends);
    let keys: Vec<_> = codes.clone().filter_map(|code| entries.get(code)).collect();
    Ok(dictionary.search(&keys, scratch)?.into_iter().eq(codes.map(Ok)))
}

/// A page's zone in keys, or `None` if a bound is a code with no entry.
fn page_zone<'z>(
    zones: &'z PageZones<'_>,
    page: usize,
    entries: Option<&'z Entries>,
) -> Option<ZoneRef<'z>> {
    let zone = zones.get(page);
    let (Some((_, keys)), Some((min, max))) = (entries, zone.bounds) else { return Some(zone) };
    let key = |code: KeyRef<'_>| {
        keys.get(usize::try_from(code.as_int()?).ok().filter(|&code| code < keys.len())?)
    };
    Some(ZoneRef { bounds: Some((key(min)?, key(max)?)), ..zone })
}

fn describes(stored: ZoneRef<'_>, real: ZoneRef<'_>) -> bool {
    let encloses = match (stored.bounds, real.bounds) {
        (Some(stored), Some(real)) => stored.0 <= real.0 && real.1 <= stored.1,
        (stored, real) => stored == real,
    };
    encloses && stored.nulls == real.nulls
}
