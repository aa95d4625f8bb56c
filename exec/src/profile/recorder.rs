//! The counters that a running query adds to, and how they become a [`Profile`].

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::page_map::FateLog;
use super::{
    FilterEffect, JoinProfile, PredicateProfile, Profile, RuntimeFilterProfile, ScanProfile,
};
use crate::scan::{Conjunct, Origin, Scan};
use crate::storage::segment::Reads;
use crate::{FilterScope, RuntimeFilter, format_count};

#[inline]
pub(crate) fn add(counter: &AtomicU64, amount: impl TryInto<u64>) {
    counter.fetch_add(amount.try_into().unwrap_or(0), Relaxed);
}

#[inline]
pub(crate) fn load(counter: &AtomicU64) -> u64 {
    counter.load(Relaxed)
}

fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

#[derive(Default)]
pub(crate) struct ScanCounters {
    pub segments_opened: AtomicU64,
    pub segments_read: AtomicU64,
    pub pages_read: AtomicU64,
    pub pages_with_match: AtomicU64,
    pub rows_read: AtomicU64,
    pub rows_out: AtomicU64,
    pub bytes_read: AtomicU64,
    /// The most rounds of reads that a segment took: in the scan, and for columns fetched after it.
    pub scan_rounds: AtomicU64,
    pub later_rounds: AtomicU64,
    read_requests: AtomicU64,
    bytes_fetched: AtomicU64,
    pub fates: FateLog,
}

impl ScanCounters {
    pub fn add_fetches(&self, other: &Self) {
        add(&self.read_requests, load(&other.read_requests));
        add(&self.bytes_fetched, load(&other.bytes_fetched));
    }

    pub fn record(&self, most_rounds: &AtomicU64, reads: Reads) {
        most_rounds.fetch_max(reads.rounds, Relaxed);
        add(&self.read_requests, reads.requests);
        add(&self.bytes_fetched, reads.bytes);
    }
}

#[derive(Default)]
pub(crate) struct FilterCounters {
    pub segments_pruned_by_zone_map: AtomicU64,
    pub segments_pruned_by_segment_filter: AtomicU64,
    pub segments_pruned_by_dictionary: AtomicU64,
    pub segments_with_too_many_keys: AtomicU64,
    pub pages_pruned_by_zone_map: AtomicU64,
    pub pages_pruned_by_bloom: AtomicU64,
    pub pages_without_index: AtomicU64,
    pub input_rows: AtomicU64,
    pub output_rows: AtomicU64,
    pub rows_while_off: AtomicU64,
    pub nanos: AtomicU64,
}

#[derive(Default)]
pub(crate) struct JoinCounters {
    pub probe_rows: AtomicU64,
    pub output_rows: AtomicU64,
    pub spilled_bytes: AtomicU64,
}

impl JoinCounters {
    pub fn has_spilled(&self) -> bool {
        load(&self.spilled_bytes) > 0
    }
}

pub(crate) struct Recorder {
    started: Instant,
    elapsed: OnceLock<Duration>,
    rows: AtomicU64,
    scans: Mutex<Vec<(String, Arc<Scan>)>>,
    joins: Mutex<Vec<(JoinProfile, Arc<JoinCounters>)>>,
}

impl Recorder {
    pub fn new() -> Self {
        let (scans, joins) = Default::default();
        Self {
            started: Instant::now(),
            elapsed: OnceLock::new(),
            rows: AtomicU64::new(0),
            scans,
            joins,
        }
    }

    pub fn add_scan(&self, name: String, scan: Arc<Scan>) {
        let mut scans = self.scans.lock().unwrap_or_else(PoisonError::into_inner);
        let place = scans.partition_point(|(_, earlier)| earlier.first_column < scan.first_column);
        scans.insert(place, (name, scan));
    }

    pub fn add_join(&self, join: JoinProfile, counters: Arc<JoinCounters>) {
        self.joins.lock().unwrap_or_else(PoisonError::into_inner).push((join, counters));
    }

    pub fn add_rows(&self, rows: u64) {
        add(&self.rows, rows);
    }

    pub fn finish(&self) {
        self.elapsed.get_or_init(|| self.started.elapsed());
    }

    pub fn snapshot(&self) -> Profile {
        let scans = self.scans.lock().unwrap_or_else(PoisonError::into_inner);
        let joins = self.joins.lock().unwrap_or_else(PoisonError::into_inner);
        let join = |(join, counters): &(JoinProfile, Arc<JoinCounters>)| JoinProfile {
            probe_rows: load(&counters.probe_rows),
            output_rows: load(&counters.output_rows),
            spilled_bytes: load(&counters.spilled_bytes),
            ..join.clone()
        };
        Profile {
            rows: load(&self.rows),
            time_ms: millis(self.elapsed.get().copied().unwrap_or_else(|| self.started.elapsed())),
            scans: scans.iter().map(|(name, scan)| scan_profile(name, scan)).collect(),
            joins: joins.iter().map(join).collect(),
        }
    }
}

impl RuntimeFilter {
    /// How the profile describes it, before it has had any effect.
    pub(crate) fn profile(
        &self,
        column: &str,
        source: &str,
        scope: FilterScope,
        build_time: Duration,
    ) -> RuntimeFilterProfile {
        RuntimeFilterProfile {
            column: column.to_owned(),
            source: source.to_owned(),
            kind: self.kind,
            scope,
            keys: self.keys as u64,
            size_bytes: self.size_bytes() as u64,
            build_ms: millis(build_time),
            effect: FilterEffect::default(),
        }
    }
}

fn scan_profile(name: &str, scan: &Scan) -> ScanProfile {
    let (table, counters) = (&scan.table, &scan.counters);
    let mut profile = ScanProfile {
        table: name.to_owned(),
        path: table.path().to_string_lossy().into_owned(),
        page_map: counters.fates.map(table.segments()),
        segments_total: table.segments().len() as u64,
        segments_opened: load(&counters.segments_opened),
        segments_read: load(&counters.segments_read),
        pages_total: table.segments().iter().map(|entry| entry.page_count() as u64).sum(),
        pages_read: load(&counters.pages_read),
        pages_with_match: load(&counters.pages_with_match),
        rows_total: table.row_count(),
        rows_read: load(&counters.rows_read),
        rows_out: load(&counters.rows_out),
        bytes_total: table.size_bytes(),
        bytes_read: load(&counters.bytes_read),
        read_rounds: load(&counters.scan_rounds) + load(&counters.later_rounds),
        read_requests: load(&counters.read_requests),
        bytes_fetched: load(&counters.bytes_fetched),
        ..ScanProfile::default()
    };
    for conjunct in &scan.conjuncts {
        let mut effect = effect(conjunct, &profile);
        let arrived = conjunct.current().ok().flatten();
        if arrived.is_none() {
            effect.notes.push("it did not arrive".to_owned());
        }
        profile.pages_pruned_by_zone_map += effect.pages_pruned_by_zone_map;
        profile.pages_pruned_by_bloom += effect.pages_pruned_by_bloom;
        match arrived.as_ref().unwrap_or(conjunct).origin.clone() {
            Origin::Condition(condition) => {
                profile.predicates.push(PredicateProfile { condition, effect })
            }
            Origin::Runtime(filter) => {
                profile.runtime_filters.push(RuntimeFilterProfile { effect, ..filter })
            }
        }
    }
    let filtered: BTreeSet<_> =
        scan.conjuncts.iter().flat_map(|one| one.predicate.columns()).collect();
    profile.filtered_columns =
        filtered.into_iter().map(|id| scan.column(id).name.clone()).collect();
    ScanProfile { advice: super::advice::for_scan(scan, &profile), ..profile }
}

fn effect(conjunct: &Conjunct, scan: &ScanProfile) -> FilterEffect {
    let counters = &conjunct.counters;
    let mut notes = Vec::new();
    let unindexed = load(&counters.pages_without_index);
    // A missing index is worth a word only if it could have saved a fair share of the pages.
    if unindexed > 4 && scan.pages_with_match * 2 < scan.pages_read {
        notes.push(format!(
            "no page blooms on this column for {} of the pages kept",
            format_count(unindexed)
        ));
    }
    if let segments @ 1.. = load(&counters.segments_with_too_many_keys) {
        notes.push(format!(
            "page blooms skipped in {} of {} segments: so many keys would keep nearly every page",
            format_count(segments),
            format_count(scan.segments_opened),
        ));
    }
    if let rows @ 1.. = load(&counters.rows_while_off) {
        notes.push(format!(
            "switched off for {} rows: it removed too few to pay",
            format_count(rows)
        ));
    }
    FilterEffect {
        segments_pruned_by_zone_map: load(&counters.segments_pruned_by_zone_map),
        segments_pruned_by_segment_filter: load(&counters.segments_pruned_by_segment_filter),
        segments_pruned_by_dictionary: load(&counters.segments_pruned_by_dictionary),
        pages_pruned_by_zone_map: load(&counters.pages_pruned_by_zone_map),
        pages_pruned_by_bloom: load(&counters.pages_pruned_by_bloom),
        input_rows: load(&counters.input_rows),
        output_rows: load(&counters.output_rows),
        time_ms: millis(Duration::from_nanos(load(&counters.nanos))),
        notes,
    }
}
