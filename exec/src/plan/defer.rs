//! Leaves a build side's payload undecoded where the join will throw most of its rows away.
//!
//! The side carries row IDs instead, and the payload is fetched for the rows that come out.

use super::compile::Planner;
use super::node::{Attachment, ColumnSet, Deferred, Node, ScanNode};
use crate::JoinKind;

/// Fetching a row alone costs about three times as much as scanning it with its neighbours.
const MAX_SURVIVING_SHARE: f64 = 0.3;
const MIN_ROWS: f64 = 64.0;

impl Node {
    /// The scan that every row of this node has one row of.
    fn streamed_scan(&self) -> Option<&ScanNode> {
        match self {
            Self::Scan(scan) => Some(scan),
            Self::Filter(input, _) | Self::Fetch(input, _) => input.streamed_scan(),
            Self::Probe(input, built)
                if built.kind.outputs_probe_columns() && !built.kind.keeps_unmatched_build() =>
            {
                input.streamed_scan()
            }
            _ => None,
        }
    }
}

impl Planner<'_> {
    /// Replaces columns of `payload` by row IDs, and returns what must be fetched after the join.
    pub(super) fn defer_payload(
        &self,
        probe: &Node,
        join: &mut Attachment,
        payload: &mut ColumnSet,
    ) -> Vec<Deferred> {
        let mut deferred = Vec::new();
        if !matches!(join.kind, JoinKind::Inner | JoinKind::RightSemi) {
            return deferred;
        }
        let rows = join.side.estimate();
        if rows < MIN_ROWS
            || self.join_rows(&join.keys, probe.estimate(), rows) > rows * MAX_SURVIVING_SHARE
        {
            return deferred;
        }
        // What an earlier join deferred can wait for this one too.
        let tested: ColumnSet = join.tested_columns().collect();
        while matches!(&join.side, Node::Fetch(_, earlier) if earlier.columns.is_disjoint(&tested))
            && let Node::Fetch(input, earlier) = std::mem::take(&mut join.side)
        {
            join.side = *input;
            deferred.push(earlier);
        }
        if let Some(scan) = join.side.streamed_scan() {
            let columns: ColumnSet = payload
                .range(scan.columns.clone())
                .filter(|id| !tested.contains(id))
                .copied()
                .collect();
            if !columns.is_empty() {
                deferred.push(Deferred { source: scan.without_conditions(), columns });
            }
        }
        for Deferred { source, columns } in &deferred {
            payload.retain(|column| !columns.contains(column));
            payload.insert(source.row_id());
        }
        deferred
    }
}
