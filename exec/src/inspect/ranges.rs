//! The ranges of a column's pages as values, and how much they overlap.

use std::cmp::Ordering;

use super::{Inspector, bounds};
use crate::scan::spread;
use crate::storage::encoding::Scratch;
use crate::storage::index::ZoneRef;
use crate::storage::segment::ColumnReader;
use crate::storage::{Column, KeyArray, KeyRef};
use crate::{Error, Result, Value};

const SAMPLED_PAGES: usize = 1024;
/// The zone maps of at most this many segments are read, of a column and of all columns together.
const SAMPLED_SEGMENTS: [usize; 2] = [128, 2048];

/// The range of one page's values.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PageRange {
    /// The page's number in the whole table.
    pub page: usize,
    /// Its least and greatest value, or bounds on them.
    pub bounds: [Value; 2],
    /// Where those come among the distinct bounds of all the pages sampled.
    pub ranks: [usize; 2],
}

/// The order of one column's values, which are not NULL.
pub(super) fn order(a: &Value, b: &Value) -> Ordering {
    a.compare(b).unwrap_or(Ordering::Equal)
}

impl Inspector {
    /// The ranges of an even spread of pages, leaving out those that are all NULL.
    pub(super) fn sample_ranges(&self, column: &Column) -> Vec<PageRange> {
        let most = (SAMPLED_SEGMENTS[1] / self.columns.len()).clamp(2, SAMPLED_SEGMENTS[0]);
        let chosen: Vec<usize> = spread(self.entries.len(), most).collect();
        let chosen_pages: usize = chosen.iter().map(|&at| self.entries[at].page_count()).sum();
        let (mut ranges, mut first_page, mut scratch) = (Vec::new(), 0, Scratch::new());
        for (number, entry) in self.entries.iter().enumerate() {
            let count = entry.page_count();
            if chosen.binary_search(&number).is_ok() {
                let pages: Vec<_> =
                    spread(count, (count * SAMPLED_PAGES).div_ceil(chosen_pages)).collect();
                let zones =
                    self.read((number, column), |reader| page_zones(reader, &pages, &mut scratch));
                for (page, (_, bounds)) in pages.iter().zip(zones.unwrap_or_default()) {
                    if !bounds.contains(&Value::Null) {
                        ranges.push(PageRange { page: first_page + page, bounds, ranks: [0; 2] });
                    }
                }
            }
            first_page += count;
        }
        let mut distinct: Vec<Value> =
            ranges.iter().flat_map(|range| range.bounds.clone()).collect();
        distinct.sort_by(order);
        distinct.dedup_by(|a, b| order(a, b).is_eq());
        for range in &mut ranges {
            range.ranks = range
                .bounds
                .each_ref()
                .map(|bound| distinct.partition_point(|v| order(v, bound).is_lt()));
        }
        ranges
    }
}

/// The NULL count and the bounds of each of `pages`, with dictionary codes turned into values.
pub(super) fn page_zones(
    reader: &ColumnReader<'_>,
    pages: &[usize],
    scratch: &mut Scratch,
) -> Result<Vec<(u64, [Value; 2])>> {
    let (zones, ty) = (reader.zones(scratch)?, &reader.meta().ty);
    let zones = pages.iter().map(|&page| zones.get(page));
    let Some(dictionary) = reader.dictionary()? else {
        return Ok(zones.map(|zone| (zone.nulls, bounds(zone, ty))).collect());
    };
    let codes = zones.clone().filter_map(|zone| zone.bounds).flat_map(<[_; 2]>::from);
    let codes: Vec<i64> = codes.filter_map(KeyRef::as_int).collect();
    let entries = KeyArray::new(&dictionary.fetch(&codes, None)?).map_err(Error::internal)?;
    let mut entries = entries.iter().flatten();
    let in_values = |zone: ZoneRef<'_>| {
        let keys = zone.bounds.and_then(|_| entries.next().zip(entries.next()));
        (zone.nulls, bounds(ZoneRef { nulls: zone.nulls, bounds: keys }, ty))
    };
    Ok(zones.map(in_values).collect())
}

/// The share of pairs of `ranges` in which neither ends where the other starts, or before.
pub(super) fn overlap(ranges: &[PageRange]) -> Option<f64> {
    let mut ranks: Vec<[usize; 2]> = ranges.iter().map(|range| range.ranks).collect();
    ranks.sort_unstable_by_key(|&[min, max]| (max, min));
    // In this order, a range that ends where another starts comes first, or they are one value.
    let before = |(at, [min, _]): (usize, &[usize; 2])| {
        ranks[..at].partition_point(|other| other[1] <= *min)
    };
    let apart: usize = ranks.iter().enumerate().map(before).sum();
    let pairs = ranks.len() * ranks.len().saturating_sub(1) / 2;
    (pairs > 0).then(|| 1.0 - apart as f64 / pairs as f64)
}
