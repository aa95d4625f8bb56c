//! Reads a join's build side: into one table while that fits in memory, and otherwise into
//! partitions.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::compile::{Layout, Planner, position};
use super::node::{ColumnSet, KeyPair, Node};
use crate::filter::ColumnId;
use crate::join::{JoinKey, JoinTable, Partitioner, Routing, SplitBuild, Splitting, table_bytes};
use crate::profile::JoinCounters;
use crate::run::{
    BATCH_ROWS, Batch, Batches, Collector, Delivery, Driver, Operator, Reservation, one,
};
use crate::storage::spill::SpillFile;
use crate::{Error, JoinStrategy, Result, format_bytes};

/// A build side that has been read.
pub(crate) struct BuildSide {
    pub rows: usize,
    pub layout: Layout,
    /// The columns of `layout`, for membership tests.
    pub columns: ColumnSet,
    pub keys: Vec<JoinKey>,
    pub form: BuildForm,
    pub memory: Reservation,
    /// The time taken to index its keys.
    pub index_time: Duration,
}

pub(crate) enum BuildForm {
    Whole(Arc<JoinTable>, Batch),
    Split(SplitBuild),
}

impl BuildSide {
    pub fn strategy(&self) -> JoinStrategy {
        match self.form {
            BuildForm::Whole(..) => JoinStrategy::Broadcast,
            BuildForm::Split(_) => JoinStrategy::Shuffle,
        }
    }

    /// How many distinct keys it has, or at most.
    pub fn distinct_keys(&self) -> usize {
        match &self.form {
            BuildForm::Whole(table, _) => table.index.len(),
            BuildForm::Split(_) => self.rows,
        }
    }
}

/// Passes batches on until it is given a partitioner, which then gets them on the threads that made them.
struct Divert(Arc<OnceLock<(Partitioner, Splitting)>>);

impl Operator for Divert {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        match self.0.get() {
            None => batch.settled().map(one),
            Some((partitioner, _)) => partitioner.push(batch).map(|()| one(Batch::default())),
        }
    }
}

impl Planner<'_> {
    /// The `keys` of one side of a join, whose columns `side` picks, in batches of this `layout`.
    pub(super) fn join_keys(
        &self,
        keys: &[KeyPair],
        side: fn(&KeyPair) -> ColumnId,
        layout: &[ColumnId],
    ) -> Result<Vec<JoinKey>> {
        let key = |key: &KeyPair| {
            let ty = self.columns[key.probe].ty.clone();
            Ok(JoinKey { position: position(layout, side(key))?, ty, null_safe: key.null_safe })
        };
        keys.iter().map(key).collect()
    }

    pub(super) fn read_build(
        &self,
        (side, columns): (Node, &ColumnSet),
        keys: &[KeyPair],
        not_in: bool,
        counters: &Arc<JoinCounters>,
    ) -> Result<BuildSide> {
        let expected_rows = side.estimate() as usize;
        let (pipeline, layout) = self.compile(side, columns)?;
        let keys = self.join_keys(keys, |key| key.build, &layout)?;
        let diverted = Arc::new(OnceLock::new());
        let start_shuffle = || {
            let splitting = self.splitting(not_in, counters);
            (Partitioner::new(keys.clone(), splitting.clone()), splitting)
        };
        if self.options.strategy == Some(JoinStrategy::Shuffle) {
            diverted.get_or_init(start_shuffle);
        }
        let delivery = Delivery::Collected { max_waiting_bytes: self.memory.for_waiting() };
        let driver = Driver::new(
            pipeline.then(Divert(Arc::clone(&diverted))),
            delivery,
            (self.threads, self.threads),
            self.options,
        );
        let (mut collector, mut bytes) =
            (Collector::new(self.arrow_types(&layout), expected_rows), 0);
        while let Some(batch) = driver.next()? {
            if let Some((partitioner, _)) = diverted.get() {
                partitioner.push(batch)?;
                continue;
            }
            bytes += table_bytes(&batch);
            collector.push(batch);
            if !self.memory.has_room_for(bytes) {
                if self.options.strategy == Some(JoinStrategy::Broadcast) {
                    return Err(Error::InvalidQuery(format!(
                        "a broadcast join's build side does not fit a memory limit of {}: raise the limit, or let it shuffle",
                        format_bytes(self.memory.limit() as u64)
                    )));
                }
                let (partitioner, _) = diverted.get_or_init(start_shuffle);
                let collected = std::mem::take(&mut collector).finish()?;
                collected.pieces(BATCH_ROWS).try_for_each(|piece| partitioner.push(piece))?;
            }
        }

        let started = Instant::now();
        let (rows, form) = match diverted.get() {
            None => {
                let rows = collector.finish()?;
                (rows.rows, BuildForm::Whole(Arc::new(JoinTable::new(&rows, &keys)?), rows))
            }
            Some((partitioner, splitting)) => {
                // Once some is on disk, the rest may as well be, and leave its room to the probe side.
                if counters.has_spilled() || !self.memory.has_room_for(partitioner.held_bytes()) {
                    partitioner.spill()?;
                }
                bytes = partitioner.held_bytes();
                let (parts, max_table_bytes) = (partitioner.finish(), self.memory.for_partitions());
                let rows = parts.iter().map(|part| part.rows).sum();
                (
                    rows,
                    BuildForm::Split(SplitBuild {
                        parts,
                        splitting: splitting.clone(),
                        max_table_bytes,
                    }),
                )
            }
        };
        Ok(BuildSide {
            rows,
            columns: layout.iter().copied().collect(),
            layout,
            keys,
            form,
            memory: self.memory.reserve(bytes),
            index_time: started.elapsed(),
        })
    }

    fn splitting(&self, not_in: bool, counters: &Arc<JoinCounters>) -> Splitting {
        let directory = self.options.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        Splitting {
            routing: if not_in { Routing::HashUnlessNull } else { Routing::Hash { ignored: 0 } },
            depth: 0,
            max_held_bytes: self.memory.for_shuffling(),
            file: Arc::new(SpillFile::new(directory)),
            counters: Arc::clone(counters),
        }
    }
}
