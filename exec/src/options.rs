//! How a query is run. No option but the time zone changes its answer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{FilterKind, FilterScope, Interrupt, format_count};

/// Settings for one query. The defaults suit nearly all.
#[derive(Clone, Debug)]
pub struct QueryOptions {
    /// The most threads to use, the caller's included; by default, one for each core.
    pub threads: Option<usize>,
    /// About the most bytes that joins hold before they spill; by default, half the machine's.
    pub memory_limit: Option<usize>,
    /// Where joins spill; by default, the system's temporary directory.
    pub temp_dir: Option<PathBuf>,
    /// The one strategy that joins use; by default, they shuffle only if memory is short.
    pub strategy: Option<JoinStrategy>,
    /// Whether joins push filters into scans.
    pub runtime_filters: bool,
    /// The one kind of filter that joins make; by default, the most exact kind that fits.
    pub filter_kind: Option<FilterKind>,
    /// A broadcast join with fewer build rows than this always makes a filter.
    pub local_filter_max_rows: u64,
    /// Any other join makes one only if it has at most this many build rows...
    pub global_filter_max_rows: u64,
    /// ...and the filter is estimated to remove at least this share of the probe rows.
    pub global_filter_min_removed: f64,
    /// Whether scans use segment filters and page blooms as well as zone maps.
    pub page_blooms: bool,
    /// The zone of a date or a time without an offset that is compared with a `timestamptz`: an
    /// IANA name, or an offset such as `+09:00`. By default, UTC.
    pub time_zone: Option<String>,
    /// What stops the query early.
    pub interrupt: Option<Interrupt>,
}

/// How a join brings matching rows together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JoinStrategy {
    /// One table of the whole build side, which all threads probe.
    Broadcast,
    /// Both sides are partitioned by hash, spilling if need be, and joined a partition at a time.
    Shuffle,
}

impl Default for QueryOptions {
    fn default() -> Self {
        Self {
            threads: None,
            memory_limit: None,
            temp_dir: None,
            strategy: None,
            runtime_filters: true,
            filter_kind: None,
            local_filter_max_rows: 1_024_000,
            global_filter_max_rows: 64 << 20,
            global_filter_min_removed: 0.5,
            page_blooms: true,
            time_zone: None,
            interrupt: None,
        }
    }
}

impl QueryOptions {
    /// How many threads a query uses.
    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(rayon::current_num_threads).max(1)
    }

    /// The scope of the filter that a join makes, or, in words, why it makes none.
    ///
    /// `pass_rate` is the share of probe rows that the filter is estimated to keep.
    pub fn filter_scope(
        &self,
        strategy: JoinStrategy,
        build_rows: u64,
        pass_rate: f64,
    ) -> Result<FilterScope, String> {
        if !self.runtime_filters {
            Err("runtime filters are off".to_owned())
        } else if strategy == JoinStrategy::Broadcast && build_rows < self.local_filter_max_rows {
            Ok(FilterScope::Local)
        } else if build_rows > self.global_filter_max_rows {
            Err(format!(
                "the build side is past the limit of {} rows",
                format_count(self.global_filter_max_rows)
            ))
        } else if 1.0 - pass_rate < self.global_filter_min_removed {
            Err(format!(
                "it would remove about {:.0}% of the rows, and a global filter must remove {:.0}%",
                100.0 * (1.0 - pass_rate),
                100.0 * self.global_filter_min_removed
            ))
        } else {
            Ok(FilterScope::Global)
        }
    }
}
