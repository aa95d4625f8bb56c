//! What can be told of a scan before it runs, for a caller that shares its segments out.

use std::sync::Arc;

use super::compile::Planner;
use super::node::{Node, ScanNode};
use super::resolve::{Resolved, resolve};
use crate::profile::Recorder;
use crate::run::Memory;
use crate::{Error, Query, Result, ScanProfile};

impl Query {
    /// About how many rows a filtered table gives, from a sample of its pages.
    pub fn estimate_rows(&self) -> Result<f64> {
        self.preview(|planner, scan| {
            let mut node = Node::Scan(scan);
            planner.sample(&mut node).map(|()| node.estimate())
        })
    }

    /// The positions of the segments that a filtered table's manifest does not rule out, and the
    /// profile of having skipped the others. It opens none.
    pub fn prune_segments(&self) -> Result<(Vec<usize>, ScanProfile)> {
        self.preview(|planner, mut node| {
            let conjuncts = std::mem::take(&mut node.conjuncts);
            let scan = Arc::new(planner.scan(&node, conjuncts, Vec::new()));
            let survivors = scan.surviving_segments(0..node.table.segments().len())?;
            planner.recorder.add_scan(node.name.to_string(), scan);
            Ok((survivors, planner.recorder.snapshot().scans.pop().unwrap_or_default()))
        })
    }

    fn preview<T>(&self, look: impl FnOnce(Planner<'_>, ScanNode) -> Result<T>) -> Result<T> {
        let Resolved { root: Node::Scan(scan), columns, .. } = resolve(self)? else {
            return Err(Error::InvalidQuery(
                "only one table and its filters can be previewed".into(),
            ));
        };
        let (options, memory, recorder) = (&self.options, Memory::new(Some(0)), &Recorder::new());
        look(Planner { columns: &columns, options, threads: 1, memory, recorder }, scan)
    }
}
