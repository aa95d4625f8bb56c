//! The profile of a query on a cluster, added up from what its tasks report.
//!
//! Pages that several tasks scan, as they do a broadcast table's, count once. Their bytes count each time.

use std::collections::HashSet;

use ballista_core::serde::protobuf::JobStageMetrics;
use ballista_core::serde::protobuf::operator_metric::Metric;
use skipstone::{JoinProfile, ScanProfile};
use skipstone_datafusion::plan::Plan;

use crate::plan::SharedScan;
use crate::task::{BYTES_SHUFFLED, ShareReport};

/// What a job is run for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Keys,
    Rows,
}

#[derive(Default)]
pub(super) struct Report {
    scans: Vec<Scan>,
    /// The shuffle joins.
    pub joins: Vec<JoinProfile>,
    pub last_plan: Option<Plan>,
}

struct Scan {
    shared: SharedScan,
    purpose: Purpose,
    /// The number of the first page of each of the table's segments.
    first_pages: Vec<u64>,
    counted_shares: HashSet<usize>,
    broadcast_scans: Vec<ScanProfile>,
    broadcast_joins: Vec<JoinProfile>,
}

impl Report {
    pub fn scan_count(&self) -> usize {
        self.scans.len()
    }

    pub fn add_scan(&mut self, shared: SharedScan, purpose: Purpose) {
        let pages = shared.table.segments().iter().map(|entry| entry.page_count() as u64);
        let first_pages =
            pages.scan(0, |next, pages| Some(std::mem::replace(next, *next + pages))).collect();
        let (counted_shares, broadcast_scans, broadcast_joins) = Default::default();
        self.scans.push(Scan {
            shared,
            purpose,
            first_pages,
            counted_shares,
            broadcast_scans,
            broadcast_joins,
        });
    }

    /// The bytes that a stage wrote go to the first of its scans.
    pub fn add_stage(&mut self, stage: &JobStageMetrics) {
        let (mut bytes, mut first_scan) = (0, None);
        for metric in stage.operators.iter().flat_map(|operator| &operator.metrics) {
            let Some(Metric::Count(count)) = &metric.metric else { continue };
            if count.name == BYTES_SHUFFLED {
                bytes += count.value;
            } else if let Ok(report) = serde_json::from_str::<ShareReport>(&count.name)
                && let Some(scan) = self.scans.get_mut(report.scan)
            {
                first_scan.get_or_insert(report.scan);
                scan.add(report);
            }
        }
        if let Some(scan) = first_scan {
            self.scans[scan].shared.profile.bytes_shuffled += bytes;
        }
    }

    pub fn totals(&self) -> (Vec<ScanProfile>, Vec<JoinProfile>) {
        let (mut scans, mut joins) = (Vec::new(), Vec::new());
        for scan in &self.scans {
            for mut profile in
                [&scan.shared.profile].into_iter().chain(&scan.broadcast_scans).cloned()
            {
                if scan.purpose == Purpose::Keys {
                    profile.table += " (for its keys)";
                }
                scans.push(profile);
            }
            joins.extend(
                scan.broadcast_joins.iter().filter(|_| scan.purpose == Purpose::Rows).cloned(),
            );
        }
        (scans, [joins, self.joins.clone()].concat())
    }
}

impl Scan {
    fn add(&mut self, ShareReport { share, profile, .. }: ShareReport) {
        let SharedScan { table, shares, profile: total } = &mut self.shared;
        let (is_new, mut broadcast) = (self.counted_shares.insert(share), 0);
        for scan in profile.scans {
            match shares.get(share).filter(|_| scan.path == total.path) {
                Some(positions) if is_new => {
                    let place = |&at: &usize| (self.first_pages[at], &table.segments()[at]);
                    total.add_part(&scan, &positions.iter().map(place).collect::<Vec<_>>());
                }
                Some(_) => total.add_reads(&scan),
                None => {
                    match self
                        .broadcast_scans
                        .get_mut(broadcast)
                        .filter(|known| known.path == scan.path)
                    {
                        Some(known) => known.add_reads(&scan),
                        None => self.broadcast_scans.push(scan),
                    }
                    broadcast += 1;
                }
            }
        }
        for join in profile.joins.into_iter().filter(|_| is_new) {
            let mut all = self.broadcast_joins.iter_mut();
            match all.find(|known| (&known.build, &known.keys) == (&join.build, &join.keys)) {
                Some(known) => known.add_part(&join),
                None => self.broadcast_joins.push(join),
            }
        }
    }
}
