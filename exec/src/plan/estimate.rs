//! About how many rows will a node give? Estimates choose the order of joins, never their answer.

use std::sync::Arc;

use super::compile::Planner;
use super::node::{ColumnInfo, KeyPair, Node, ScanNode};
use crate::filter::ColumnId;
use crate::scan::{Conjunct, Origin, Scan};
use crate::{JoinKind, Result};

/// A side this small is quicker to build than to think about.
pub(super) const SMALL_ROWS: f64 = 16_384.0;

impl ColumnInfo {
    fn distinct(&self) -> Option<f64> {
        self.stored
            .as_ref()
            .map(|(table, position)| table.distinct_estimate(*position).max(1) as f64)
    }

    /// About how many distinct keys some of its rows have, which is no more than `most`.
    pub(super) fn distinct_at_most(&self, most: usize) -> usize {
        self.distinct().map_or(most, |distinct| most.min(distinct as usize))
    }

    /// The share of its rows expected to have one of `keys` keys.
    pub(super) fn pass_rate(&self, keys: usize) -> f64 {
        self.stored.as_ref().map_or(0.5, |(table, at)| table.pass_rate(*at, keys as u64))
    }
}

impl Node {
    pub fn estimate(&self) -> f64 {
        match self {
            Self::Scan(scan) => {
                let runtime =
                    scan.conjuncts.iter().filter(|c| matches!(c.origin, Origin::Runtime(_)));
                let rows = scan.sampled_rows.unwrap_or_else(|| scan.table.row_count() as f64);
                runtime.fold(rows, |rows, filter| rows * filter.expected_pass_rate)
            }
            Self::Input(input) => input.estimate(),
            Self::Filter(input, _) => input.estimate() / 2.0,
            Self::Limit(input, rows) => input.estimate().min(*rows as f64),
            Self::Coalesce { input, .. } | Self::Convert(input, _) | Self::Fetch(input, _) => {
                input.estimate()
            }
            Self::Group(group) => group.inputs.iter().map(Self::estimate).fold(0.0, f64::max),
            Self::Full(probe, join) => probe.estimate() + join.side.estimate(),
            Self::Probe(probe, built) => {
                let (pairs, build_rows) =
                    (probe.estimate() * built.fanout, built.build.rows as f64);
                match built.kind {
                    JoinKind::RightSemi => pairs.min(build_rows),
                    JoinKind::RightAnti => build_rows,
                    JoinKind::Right | JoinKind::Full => pairs.max(build_rows),
                    _ => pairs,
                }
            }
        }
    }
}

impl Planner<'_> {
    /// Improves the estimate of `node` by trying the query's conditions on a few pages.
    pub(super) fn sample(&self, node: &mut Node) -> Result<()> {
        match node {
            Node::Scan(scan) if scan.sampled_rows.is_none() => {
                scan.sampled_rows = Some(self.sample_scan(scan)?)
            }
            Node::Input(input) => input.read_ahead(self.memory.for_waiting())?,
            Node::Filter(input, _)
            | Node::Fetch(input, _)
            | Node::Limit(input, _)
            | Node::Coalesce { input, .. }
            | Node::Convert(input, _)
            | Node::Probe(input, _) => {
                self.sample(input)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn sample_scan(&self, node: &ScanNode) -> Result<f64> {
        let conditions = node.conjuncts.iter().filter(|c| matches!(c.origin, Origin::Condition(_)));
        let conditions: Vec<Conjunct> = conditions.map(Conjunct::duplicate).collect();
        if conditions.is_empty() {
            return Ok(node.table.row_count() as f64);
        }
        // The pages of a sample are no part of the profile, but what it fetches is.
        let sample =
            Arc::new(Scan { counters: Arc::default(), ..self.scan(node, conditions, Vec::new()) });
        sample.estimate_rows().inspect(|_| node.counters.add_fetches(&sample.counters))
    }

    /// About how many rows an inner join of sides of these sizes gives.
    pub(super) fn join_rows(&self, keys: &[KeyPair], probe_rows: f64, build_rows: f64) -> f64 {
        let domain = |key: &KeyPair| {
            let [a, b] = [key.probe, key.build].map(|column| self.columns[column].distinct());
            // A side of unknown keys is taken to be unique in them, as lists and dimensions are.
            a.unwrap_or(probe_rows.min(build_rows)).max(b.unwrap_or(probe_rows.min(build_rows)))
        };
        // Several columns together are taken to be a key of the smaller of their tables.
        let stored =
            [keys[0].probe, keys[0].build].map(|column| self.columns[column].stored.as_ref());
        let tables = stored.into_iter().flatten().map(|(table, _)| table.row_count() as f64);
        let together =
            keys.iter().map(domain).product::<f64>().min(tables.fold(f64::INFINITY, f64::min));
        probe_rows * build_rows / keys.iter().map(domain).fold(together, f64::max).max(1.0)
    }

    /// Whether a side of this many `rows` has many to each of its `keys`.
    pub(super) fn repeats_keys(&self, keys: impl Iterator<Item = ColumnId>, rows: f64) -> bool {
        rows > 16.0 * keys.map(|key| self.columns[key].distinct().unwrap_or(rows)).product::<f64>()
    }
}
