//! The profile: a funnel for each scan, saying what each filter and index removed, and why not.
//!
//! Pages count ranges of rows, however many of their columns were read.

mod advice;
mod page_map;
mod recorder;
mod sum;
mod text;

use serde::{Deserialize, Serialize};

pub(crate) use page_map::Fates;
pub use page_map::{Fate, PageMap};
pub(crate) use recorder::{FilterCounters, JoinCounters, Recorder, ScanCounters, add, load};

use crate::{Advice, FilterKind, JoinKind, JoinStrategy};

/// What a query read and skipped. It displays as text, and serializes for scripts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The rows that came out.
    pub rows: u64,
    /// The time from starting the query to its last batch, the caller's own work included.
    pub time_ms: f64,
    /// The scans of tables, in the order in which the query names them.
    pub scans: Vec<ScanProfile>,
    /// The joins, in the order in which they were built.
    pub joins: Vec<JoinProfile>,
}

/// What one scan of a table read and skipped.
///
/// Unless the query stopped early, the pages read and those pruned add up to the total.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScanProfile {
    /// The table's name in the query.
    pub table: String,
    /// Its directory.
    pub path: String,
    /// The table's segments.
    pub segments_total: u64,
    /// Those that the manifest's zone maps did not rule out.
    pub segments_opened: u64,
    /// Those of which a page was read.
    pub segments_read: u64,
    /// The table's pages.
    pub pages_total: u64,
    /// Those ruled out by their own zone maps, their segment's, or its dictionary.
    pub pages_pruned_by_zone_map: u64,
    /// Those ruled out by page blooms or a segment filter.
    pub pages_pruned_by_bloom: u64,
    /// Those that were read.
    pub pages_read: u64,
    /// Those in which a row passed all the filters that were run on it.
    pub pages_with_match: u64,
    /// The table's rows.
    pub rows_total: u64,
    /// Those on the pages read.
    pub rows_read: u64,
    /// Those that passed the filters.
    pub rows_out: u64,
    /// The size of the table's files.
    pub bytes_total: u64,
    /// The bytes of pages, dictionaries and indexes that were used.
    pub bytes_read: u64,
    /// The most times that any one segment waited for reads before it could ask for more. What the
    /// open table has fetched before is not fetched, or counted, again; nor is its manifest.
    pub read_rounds: u64,
    /// The ranges of bytes asked for in all segments and rounds, after merging those that lie close.
    pub read_requests: u64,
    /// Their total length.
    pub bytes_fetched: u64,
    /// On a cluster, the bytes of rows that its tasks wrote for later stages to read.
    pub bytes_shuffled: u64,
    /// The query's own conditions on this table.
    pub predicates: Vec<PredicateProfile>,
    /// The filters that joins, or the caller, pushed into the scan.
    pub runtime_filters: Vec<RuntimeFilterProfile>,
    /// The columns that those conditions and filters test.
    pub filtered_columns: Vec<String>,
    /// What became of the pages, from the first to the last.
    pub page_map: PageMap,
    /// A change of layout that would have let a filter prune far more.
    pub advice: Option<Advice>,
}

/// One of a query's own conditions, in one scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PredicateProfile {
    /// The condition.
    pub condition: String,
    /// What it did.
    #[serde(flatten)]
    pub effect: FilterEffect,
}

/// One runtime filter, in one scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuntimeFilterProfile {
    /// The column that it tests.
    pub column: String,
    /// Where its keys came from.
    pub source: String,
    /// How it holds them.
    pub kind: FilterKind,
    /// How it was made.
    pub scope: FilterScope,
    /// How many distinct keys it has.
    pub keys: u64,
    /// The memory that it takes.
    pub size_bytes: u64,
    /// The time to make it from the build side's rows.
    pub build_ms: f64,
    /// What it did.
    #[serde(flatten)]
    pub effect: FilterEffect,
}

/// How a runtime filter was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FilterScope {
    /// From a small build side in one hash table.
    Local,
    /// From a build side in parts: a shuffle's partitions, the threads' shares of a large table, or
    /// the caller's own.
    Global,
}

/// What a condition or a runtime filter removed from a scan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FilterEffect {
    /// Segments ruled out by the manifest's zone maps, and so never opened.
    pub segments_pruned_by_zone_map: u64,
    /// Segments whose filter had none of the keys.
    pub segments_pruned_by_segment_filter: u64,
    /// Segments whose dictionary had no entry that passes.
    pub segments_pruned_by_dictionary: u64,
    /// Pages ruled out by zone maps or a dictionary, those of whole segments included.
    pub pages_pruned_by_zone_map: u64,
    /// Pages ruled out by page blooms or a segment filter.
    pub pages_pruned_by_bloom: u64,
    /// The rows that it was run on.
    pub input_rows: u64,
    /// Those that passed.
    pub output_rows: u64,
    /// The time spent on its indexes and rows, added up over threads.
    pub time_ms: f64,
    /// Why it, or an index, was not used where it was not.
    pub notes: Vec<String>,
}

/// One join, as it was run. The engine may have exchanged the sides that the query gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JoinProfile {
    /// Its kind.
    pub kind: JoinKind,
    /// How it brought matching rows together.
    pub strategy: JoinStrategy,
    /// The table of the streamed side's keys.
    pub probe: String,
    /// The table of the indexed side's keys.
    pub build: String,
    /// The keys, as `probe = build`.
    pub keys: Vec<String>,
    /// The rows of the build side.
    pub build_rows: u64,
    /// The time to read and index them.
    pub build_ms: f64,
    /// The rows that were looked up; none if a filter did the join's work.
    pub probe_rows: u64,
    /// The rows that the lookups gave.
    pub output_rows: u64,
    /// The bytes that it wrote to its temporary file.
    pub spilled_bytes: u64,
    /// What is special about it, such as why it made no filter.
    pub notes: Vec<String>,
}

impl JoinProfile {
    /// A join that another engine shuffled, of which no counts are known.
    pub fn shuffled(kind: JoinKind, [probe, build]: [String; 2], keys: Vec<String>) -> Self {
        Self {
            kind,
            strategy: JoinStrategy::Shuffle,
            probe,
            build,
            keys,
            build_rows: 0,
            build_ms: 0.0,
            probe_rows: 0,
            output_rows: 0,
            spilled_bytes: 0,
            notes: Vec::new(),
        }
    }
}
