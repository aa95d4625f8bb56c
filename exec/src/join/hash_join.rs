//! The broadcast join: one table of build rows, probed by every thread, for every kind of join.
//!
//! Build rows whose fate depends on all the probe rows come out at the end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::UInt32Array;
use arrow_schema::DataType;

use super::coded::CodedLookups;
use super::not_in::UnknownMatches;
use super::probe::Probing;
use super::{JoinKey, JoinKind, JoinTable};
use crate::Result;
use crate::profile::{JoinCounters, add};
use crate::run::{BATCH_ROWS, Batch, BatchFilter, Batches, Operator, Reservation, Source};

/// What a join does with its two sides' columns, which are given by position.
#[derive(Clone)]
pub(crate) struct JoinShape {
    pub kind: JoinKind,
    pub not_in: bool,
    pub probe_keys: Vec<JoinKey>,
    pub build_keys: Vec<JoinKey>,
    pub probe_types: Vec<DataType>,
    pub build_types: Vec<DataType>,
    /// The output is these probe columns, and then these build columns.
    pub probe_output: Vec<usize>,
    pub build_output: Vec<usize>,
    /// A further test of each pair, on these probe columns and then these build columns.
    pub condition: Option<(BatchFilter, Vec<usize>, Vec<usize>)>,
    pub counters: Arc<JoinCounters>,
    pub _memory: Arc<Reservation>,
}

impl JoinShape {
    pub(super) fn outputs_pairs(&self) -> bool {
        self.kind.outputs_probe_columns() && self.kind.outputs_build_columns()
    }

    pub(super) fn counted(&self, batch: Batch) -> Batch {
        add(&self.counters.output_rows, batch.rows);
        batch
    }
}

pub(crate) struct HashJoin {
    pub(super) shape: Arc<JoinShape>,
    pub(super) table: Arc<JoinTable>,
    pub(super) build: Batch,
    /// For each build row, whether it has had a match; empty if the kind does not care.
    pub(super) build_matched: Vec<AtomicBool>,
    pub(super) unknown_matches: Option<Arc<UnknownMatches>>,
    pub(super) coded: CodedLookups,
}

impl HashJoin {
    pub fn new(shape: Arc<JoinShape>, table: Arc<JoinTable>, build: Batch) -> Self {
        let tracked = shape.kind.keeps_unmatched_build() || shape.kind == JoinKind::RightSemi;
        let build_matched =
            (0..if tracked { table.rows } else { 0 }).map(|_| AtomicBool::new(false)).collect();
        let unknown_matches =
            shape.not_in.then(|| Arc::new(UnknownMatches::new(Arc::clone(&table))));
        Self { shape, table, build, build_matched, unknown_matches, coded: CodedLookups::default() }
    }

    pub(super) fn mark(&self, build_rows: &[u32]) {
        if !self.build_matched.is_empty() {
            // Writing only what is not yet set keeps threads from fighting over a cache line.
            let flags = build_rows.iter().map(|&row| &self.build_matched[row as usize]);
            flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
        }
    }

    /// The build rows that come out once all probe rows are done, in parts that any thread can make.
    pub(super) fn build_rows_left(self: Arc<Self>) -> impl Iterator<Item = Batches> + Send {
        (0..self.build_matched.len()).step_by(BATCH_ROWS).map(move |start| -> Batches {
            let join = Arc::clone(&self);
            Box::new(std::iter::once_with(move || {
                let (shape, wanted) = (&join.shape, join.shape.kind == JoinKind::RightSemi);
                let flags = (start as u32..).zip(&join.build_matched[start..]).take(BATCH_ROWS);
                let rows: UInt32Array = flags
                    .filter(|(_, flag)| flag.load(Relaxed) == wanted)
                    .map(|(row, _)| row)
                    .collect();
                let padding = Batch::nulls(&shape.probe_types, &shape.probe_output, rows.len());
                Ok(shape
                    .counted(padding.beside(join.build.project(&shape.build_output).take(&rows)?)))
            }))
        })
    }
}

impl Operator for HashJoin {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        add(&self.shape.counters.probe_rows, batch.rows);
        let mut probing = Probing::new(self, batch, None, true)?;
        Ok(Box::new(std::iter::from_fn(move || probing.next().transpose())))
    }

    fn finish(self: Arc<Self>) -> Result<Vec<Box<dyn Source>>> {
        Ok(self.build_rows_left().map(|batches| Box::new(batches) as Box<dyn Source>).collect())
    }
}
