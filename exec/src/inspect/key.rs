//! Follows one key through a table: which pages does each index keep for it, and which hold it?
//!
//! Each index is asked alone, even where a scan would have stopped earlier. Only the pages that
//! all of them keep are read.

use rayon::prelude::*;
use serde::Serialize;

use super::Inspector;
use crate::expr::adapt;
use crate::filter::{ColumnTest, KeySet, KeyTest};
use crate::profile::Fates;
use crate::storage::encoding::Scratch;
use crate::storage::key::Place;
use crate::storage::segment::ColumnReader;
use crate::storage::{Column, Key, KeyArray, Mask};
use crate::{Error, Fate, PageMap, Result, Value};

/// What the indexes say of one key, and where it really is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeyReport {
    /// The column.
    pub column: String,
    /// The key.
    pub value: Value,
    /// How many rows have it, leaving out deleted ones and damaged segments.
    pub rows: u64,
    /// What a scan for it does with each stretch of the table.
    pub page_map: PageMap,
    /// Every segment.
    pub segments: Vec<KeyInSegment>,
}

/// One key in one segment. Pages are given by their numbers there.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct KeyInSegment {
    /// The segment's number.
    pub segment: usize,
    /// What spares a scan the whole segment, if anything does.
    pub ruled_out_by: Option<RuledOutBy>,
    /// Whether the segment cannot be read far enough to tell.
    pub damaged: bool,
    /// The pages that their zone maps keep; `None` if the segment is ruled out.
    pub kept_by_zone_maps: Option<Vec<usize>>,
    /// Those that their blooms keep; also `None` if there are none.
    pub kept_by_blooms: Option<Vec<usize>>,
    /// Those that really hold the key.
    pub holding: Vec<usize>,
    /// How many of their rows have it.
    pub rows: u64,
}

/// What proved that a segment lacks a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RuledOutBy {
    /// Its zone map, in the manifest.
    ZoneMap,
    /// Its segment filter.
    SegmentFilter,
    /// Its dictionary.
    Dictionary,
}

impl Inspector {
    /// Follows `value`, which is read as a condition would read it, through the indexes of `column`.
    pub fn key(&self, column: &Column, value: &Value) -> Result<KeyReport> {
        let value = adapt(value, &column.name, &column.ty, &crate::TimeZone::default())?;
        if column.ty.locate(&value).is_none() {
            let (name, ty, kind) = (&column.name, &column.ty, value.kind());
            return Err(Error::InvalidQuery(format!(
                "{name} is {ty}, so a key of it cannot be {kind}"
            )));
        }
        let follow = |number| self.key_in_segment((number, column), &value);
        let (segments, fates): (Vec<_>, Vec<_>) =
            (0..self.entries.len()).into_par_iter().map(follow).unzip();
        Ok(KeyReport {
            column: column.name.clone(),
            value,
            rows: segments.iter().map(|segment| segment.rows).sum(),
            page_map: PageMap::new(&self.entries, |number| fates[number]),
            segments,
        })
    }

    fn key_in_segment(
        &self,
        (number, column): (usize, &Column),
        value: &Value,
    ) -> (KeyInSegment, Fates) {
        let entry = &self.entries[number];
        let all = Mask::first(entry.page_count());
        let key =
            entry.values_of(column.id).and_then(|(_, stored)| match stored.ty.locate(value)? {
                Place::At(key) => Some(key).filter(|key| {
                    stored.zone.bounds.as_ref().is_some_and(|(min, max)| (min..=max).contains(&key))
                }),
                _ => None,
            });
        let (found, fates) = match key {
            None => ruled_out(RuledOutBy::ZoneMap, all),
            Some(key) => {
                let deleted = self.deleted(number);
                let live = |page| {
                    let rows = Mask::first(entry.rows_in_page(page));
                    deleted.as_ref().map_or(rows, |deleted| rows - deleted[page])
                };
                let followed = self.read((number, column), |reader| follow(reader, key, all, live));
                (followed.filter(|_| deleted.is_some() == entry.deleted.is_some())).unwrap_or_else(
                    || {
                        (
                            KeyInSegment { damaged: true, ..KeyInSegment::default() },
                            Fates::default(),
                        )
                    },
                )
            }
        };
        (KeyInSegment { segment: number, ..found }, fates)
    }
}

fn ruled_out(index: RuledOutBy, pages: Mask) -> (KeyInSegment, Fates) {
    let mut fates = Fates::default();
    let by_bloom = index == RuledOutBy::SegmentFilter;
    fates[if by_bloom { Fate::PrunedByBloom } else { Fate::PrunedByZoneMap } as usize] = pages;
    (KeyInSegment { ruled_out_by: Some(index), ..KeyInSegment::default() }, fates)
}

/// Follows `key` through one segment with `all` these pages, each of which has some `live` rows.
fn follow(
    reader: &ColumnReader<'_>,
    key: Key,
    all: Mask,
    live: impl Fn(usize) -> Mask,
) -> Result<(KeyInSegment, Fates)> {
    let (index, hash, mut scratch) = (reader.index(), key.as_ref().hash(), Scratch::new());
    if let Some((filter, _)) = &index
        && !filter.may_hold(key.as_ref(), hash)?
    {
        return Ok(ruled_out(RuledOutBy::SegmentFilter, all));
    }
    let keys = match reader.dictionary()? {
        None => KeySet::of(KeyArray::from_keys(&reader.meta().ty, [Some(key)])).into(),
        Some(dictionary) => match dictionary.search(&[key.as_ref()], &mut scratch)?[..] {
            [Ok(code)] => KeyTest::ints(code as i64, code as i64),
            _ => return Ok(ruled_out(RuledOutBy::Dictionary, all)),
        },
    };
    let test = ColumnTest { column: 0, keys, nulls: false };
    let zoned = test.judge_pages(&reader.zones(&mut scratch)?, all).kept;
    let bloomed = index.map(|(_, blooms)| blooms.pages_that_may_hold(hash, all)).transpose()?;
    let read = zoned & bloomed.unwrap_or(all);
    reader.will_need(read.iter());
    let (mut holding, mut rows) = (Mask::NONE, 0);
    for page in read.iter() {
        let passed = reader.filter((page, &live(page)), &mut scratch, &test.keys)?.0;
        if !passed.is_empty() {
            holding.insert(page);
            rows += passed.count() as u64;
        }
    }
    let listed = |pages: Mask| pages.iter().collect();
    let found = KeyInSegment {
        kept_by_zone_maps: Some(listed(zoned)),
        kept_by_blooms: bloomed.map(listed),
        holding: listed(holding),
        rows,
        ..KeyInSegment::default()
    };
    Ok((found, [all - zoned, zoned - read, read - holding, holding]))
}
