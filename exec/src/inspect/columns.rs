//! One column over all the segments: its values, its sizes, and how well its indexes work.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ranges::{PageRange, overlap};
use super::{Inspector, bounds};
use crate::scan::spread;
use crate::storage::key::{Place, hash_int};
use crate::storage::segment::{ColumnMeta, ColumnReader, FilterKind};
use crate::storage::{Column, Key, KeyRef, Mask};
use crate::{Result, Value};

/// How many segments' blooms are measured, and with how many absent keys in all. A full segment
/// then shows some 800 false positives.
const MEASURED_SEGMENTS: usize = 4;
const ABSENT_KEYS: usize = 4096;

/// One column of a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnReport {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: String,
    /// How many rows are NULL.
    pub nulls: u64,
    /// About how many distinct values it has.
    pub distinct: u64,
    /// Its least value. That of long text is cut short.
    pub min: Value,
    /// Its greatest value. That of long text is cut short, and raised.
    pub max: Value,
    /// How many pages have each encoding.
    pub encodings: BTreeMap<String, u64>,
    /// The bytes of its pages and dictionaries.
    pub data_bytes: u64,
    /// Of its segment filters and page blooms.
    pub index_bytes: u64,
    /// Of its page zone maps.
    pub zone_map_bytes: u64,
    /// The share of pairs of pages whose ranges overlap: near 0 if zone maps prune, and near 1 if they
    /// cannot. `None` unless two pages have values.
    pub overlap: Option<f64>,
    /// Its page blooms, if it has any.
    pub blooms: Option<BloomReport>,
    /// The ranges of up to about 1,024 pages, evenly spread, from which the overlap is worked out.
    #[serde(skip)]
    pub ranges: Vec<PageRange>,
}

/// A column's key indexes, as measured in up to four segments.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct BloomReport {
    /// How many segments have them.
    pub segments: u64,
    /// About how many distinct keys a page has.
    pub keys_per_page: u64,
    /// The share of the page blooms' bits that are set.
    pub fill: f64,
    /// The share of pages that they keep for an absent key.
    pub false_positive_rate: f64,
    /// The share of absent keys that a segment filter lets in.
    pub segment_filter_false_positive_rate: f64,
}

impl Inspector {
    pub(super) fn describe_column(&self, position: usize) -> ColumnReport {
        let column = &self.columns[position];
        let metas: Vec<_> =
            (0..self.entries.len()).filter_map(|at| self.meta(at, column)).collect();
        let total = |of: fn(&ColumnMeta) -> u64| {
            metas.iter().fold(0, |sum: u64, meta| sum.saturating_add(of(meta)))
        };
        let (mut nulls, mut values) = (0u64, Vec::new());
        for entry in &self.entries {
            let stored = entry.column(column.id).map(|found| found.1);
            nulls =
                nulls.saturating_add(stored.map_or(entry.rows as u64, |stored| stored.zone.nulls));
            values.extend(
                stored.into_iter().flat_map(|stored| bounds(stored.zone.as_ref(), &stored.ty)),
            );
        }
        values.retain(|value| *value != Value::Null);
        values.sort_by(super::ranges::order);
        let ranges = self.sample_ranges(column);
        // A lone segment knows its own count better than the table's sketch does.
        let distinct = match &self.table {
            Some(table) if self.entries.len() > 1 || metas.is_empty() => {
                table.distinct_estimate(position)
            }
            _ => total(|meta| meta.distinct),
        };
        let [min, max] =
            [values.first(), values.last()].map(|end| end.cloned().unwrap_or(Value::Null));
        ColumnReport {
            name: column.name.clone(),
            ty: column.ty.to_string(),
            nulls,
            distinct: distinct.min(values_between(column, [&min, &max]).unwrap_or(u64::MAX)),
            min,
            max,
            encodings: encodings(&metas),
            data_bytes: total(ColumnMeta::data_bytes),
            index_bytes: total(ColumnMeta::index_bytes),
            zone_map_bytes: total(|meta| meta.zones.len),
            overlap: overlap(&ranges),
            blooms: self.measure_blooms(column),
            ranges,
        }
    }

    fn measure_blooms(&self, column: &Column) -> Option<BloomReport> {
        let is_indexed =
            |&at: &usize| self.meta(at, column).is_some_and(|meta| meta.index.is_some());
        let indexed: Vec<usize> = (0..self.entries.len()).filter(is_indexed).collect();
        let keys = ABSENT_KEYS / indexed.len().clamp(1, MEASURED_SEGMENTS);
        let trial = |at: usize| {
            let pages = self.entries[indexed[at]].page_count();
            self.read((indexed[at], column), |reader| {
                try_absent_keys(reader, (at * keys..(at + 1) * keys, pages))
            })?
        };
        let trials: Vec<_> = spread(indexed.len(), MEASURED_SEGMENTS).filter_map(trial).collect();
        let pages: f64 = trials.iter().map(|trial| trial.0).sum();
        let mean = |of: fn(&BloomReport) -> f64| {
            trials.iter().map(|(weight, trial)| weight * of(trial)).sum::<f64>() / pages
        };
        (!trials.is_empty()).then(|| BloomReport {
            segments: indexed.len() as u64,
            keys_per_page: mean(|trial| trial.keys_per_page as f64).round() as u64,
            fill: mean(|trial| trial.fill),
            false_positive_rate: mean(|trial| trial.false_positive_rate),
            segment_filter_false_positive_rate: mean(|trial| {
                trial.segment_filter_false_positive_rate
            }),
        })
    }
}

/// How many values of its type `column` can have between two of them, if they can be counted.
pub(super) fn values_between(column: &Column, ends: [&Value; 2]) -> Option<u64> {
    match ends.map(|end| column.ty.locate(end)) {
        [Some(Place::At(Key::Int(min))), Some(Place::At(Key::Int(max)))] => {
            max.abs_diff(min).checked_add(1)
        }
        _ => None,
    }
}

/// The pages of one segment, and what its indexes make of the made-up keys with these numbers.
fn try_absent_keys(
    reader: &ColumnReader<'_>,
    (keys, pages): (std::ops::Range<usize>, usize),
) -> Result<Option<(f64, BloomReport)>> {
    let Some(((filter, blooms), index)) = reader.index().zip(reader.meta().index.as_ref()) else {
        return Ok(None);
    };
    // Hashed twice, so as not to be the hashes of small integers, which columns do hold.
    let hashes = keys.clone().map(|key| hash_int(hash_int(key as i64) as i64 ^ 0x5ca1_ab1e));
    let absent = hashes.map(|hash| (KeyRef::Bytes(&[]), hash));
    filter.will_test(absent.clone());
    let (fill, mut kept, mut admitted) = (blooms.fill()?, 0, 0);
    for (key, hash) in absent {
        kept += blooms.pages_that_may_hold(hash, Mask::first(pages))?.count();
        admitted +=
            usize::from(index.filter_kind == FilterKind::Bloom && filter.may_hold(key, hash)?);
    }
    let report = BloomReport {
        segments: 1,
        keys_per_page: blooms.keys_per_page() as u64,
        fill,
        false_positive_rate: kept as f64 / (keys.len() * pages) as f64,
        segment_filter_false_positive_rate: admitted as f64 / keys.len() as f64,
    };
    Ok(Some((pages as f64, report)))
}

/// How many of these segments' pages have each encoding.
pub(super) fn encodings(metas: &[&ColumnMeta]) -> BTreeMap<String, u64> {
    let mut pages = BTreeMap::new();
    for meta in metas {
        for &(encoding, count) in &meta.pages.encodings {
            *pages.entry(super::segments::encoding_name(meta, encoding)).or_default() +=
                u64::from(count);
        }
    }
    pages
}
