//! A table at a glance: its size, its columns, and what would make it prune better.

use rayon::prelude::*;
use serde::Serialize;

use super::{ColumnReport, Inspector};
use crate::Advice;
use crate::storage::Column;
use crate::storage::table::SegmentEntry;

/// Checking this many bytes against their checksums takes a twentieth of a second.
const MAX_CHECKED_BYTES: u64 = 256 << 20;

/// A table at a glance. The figures of its columns include deleted rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The table's directory, or the segment's file.
    pub path: String,
    /// Its rows, leaving out deleted ones.
    pub rows: u64,
    /// Those that are deleted, and still stored.
    pub deleted_rows: u64,
    /// How many columns it has.
    pub column_count: u64,
    /// How many segments it has.
    pub segment_count: u64,
    /// How many pages they have.
    pub page_count: u64,
    /// The columns that it is sorted by.
    pub sort_by: Vec<String>,
    /// What its segment files are made of.
    pub bytes: Sizes,
    /// Whether every block was checked against its checksum, as those of a small table are.
    pub all_checksums_checked: bool,
    /// Its columns.
    pub columns: Vec<ColumnReport>,
    /// What would make it prune better, or take less room.
    pub advice: Vec<Advice>,
}

/// The bytes of segment files. The parts add up to the total.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Sizes {
    /// The files' sizes.
    pub total: u64,
    /// Pages and dictionaries, with their directories.
    pub data: u64,
    /// Segment filters and page blooms.
    pub index: u64,
    /// Page zone maps.
    pub zone_maps: u64,
    /// Footers, checksums and trailers.
    pub framing: u64,
    /// Files that cannot be opened.
    pub unreadable: u64,
}

impl Inspector {
    /// Describes all the columns, with advice on those that look like keys; or `only` one, with
    /// advice on it whatever it looks like.
    pub fn overview(&self, only: Option<&Column>) -> Overview {
        let bytes = self.sizes(0..self.entries.len());
        let all_checksums_checked = bytes.total <= MAX_CHECKED_BYTES || self.table.is_none();
        if all_checksums_checked {
            (0..self.entries.len()).into_par_iter().for_each(|number| self.check_blocks(number));
        }
        let mut columns: Vec<_> =
            (0..self.columns.len()).into_par_iter().map(|at| self.describe_column(at)).collect();
        let advice = self.advice(&columns, only);
        columns.retain(|column| only.is_none_or(|only| only.name == column.name));
        let sum =
            |of: fn(&SegmentEntry) -> usize| self.entries.iter().map(of).sum::<usize>() as u64;
        Overview {
            path: self.path.to_string_lossy().into_owned(),
            rows: sum(SegmentEntry::live_rows),
            deleted_rows: sum(|entry| entry.rows - entry.live_rows()),
            column_count: self.columns.len() as u64,
            segment_count: self.entries.len() as u64,
            page_count: self.page_count() as u64,
            sort_by: self
                .table
                .as_ref()
                .map(|table| table.write_options().sort_by)
                .unwrap_or_default(),
            bytes,
            all_checksums_checked,
            columns,
            advice,
        }
    }

    fn check_blocks(&self, number: usize) {
        self.deleted(number);
        if let Some(error) =
            self.segments[number].as_ref().and_then(|s| s.checksum_failures().next())
        {
            self.report(Some(number), error.into());
        }
    }

    /// What the segments with these numbers are made of.
    pub(super) fn sizes(&self, numbers: std::ops::Range<usize>) -> Sizes {
        let mut sizes = Sizes::default();
        let add = |sum: &mut u64, bytes: u64| *sum = sum.saturating_add(bytes);
        for (entry, segment) in self.entries[numbers.clone()].iter().zip(&self.segments[numbers]) {
            add(&mut sizes.total, entry.size_bytes);
            let Some(segment) = segment else {
                add(&mut sizes.unreadable, entry.size_bytes);
                continue;
            };
            add(&mut sizes.framing, segment.size_bytes() - segment.footer_extent().offset);
            for column in &segment.meta().columns {
                add(&mut sizes.data, column.data_bytes());
                add(&mut sizes.index, column.index_bytes());
                add(&mut sizes.zone_maps, column.zones.len);
            }
        }
        sizes
    }
}
