//! The shuffle join: both sides are split by hash, and joined a partition at a time.
//!
//! A partition that is too large for memory is split again. If that cannot help, because one key
//! has most of its rows, its build rows are taken a chunk at a time past all its probe rows.
//!
//! Under NOT IN, rows with a NULL key are partitioned by which columns are NULL. Each such build
//! partition is an anti join of its own, ahead of the main one. A pair of partitions is split by the
//! columns that are NULL in neither, so the work stays linear in the rows.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::not_in::Pattern;
use super::partition::{PARTITIONS, Part, Partitioner, Routing, Splitting};
use super::probe::Probing;
use super::{HashJoin, JoinShape, JoinTable, table_bytes};
use crate::Result;
use crate::profile::add;
use crate::run::{Batch, Batches, Collector, Operator, Pipeline, Sharing, Source, Step};

/// Up to this many passes over the probe rows cost less than splitting both sides again.
const MAX_CHUNKS: usize = 3;

/// A build side that has been split.
pub(crate) struct SplitBuild {
    pub parts: Vec<Arc<Part>>,
    pub splitting: Splitting,
    /// The most that the partitions being joined may take together.
    pub max_table_bytes: usize,
}

impl SplitBuild {
    /// Adds the operators that join the rows of `pipeline` with this build side.
    pub fn add_joins(mut self, mut pipeline: Pipeline, shape: Arc<JoinShape>) -> Result<Pipeline> {
        let mut null_parts = self.parts.split_off(PARTITIONS);
        null_parts.retain(|part| part.rows > 0);
        for part in null_parts {
            let filter_shape = Arc::new(JoinShape {
                probe_output: (0..shape.probe_types.len()).collect(),
                counters: Arc::default(),
                ..JoinShape::clone(&shape)
            });
            pipeline = if part.table_bytes <= self.max_table_bytes / PARTITIONS {
                let rows = Collector::concat(&part.batches().collect::<Result<Vec<_>>>()?)?;
                let table = Arc::new(JoinTable::new(&rows, &shape.build_keys)?);
                pipeline.then(HashJoin::new(filter_shape, table, rows))
            } else {
                let splitting =
                    Splitting { routing: Routing::NullPattern, ..self.splitting.clone() };
                let build = Self { parts: vec![part], splitting, ..self };
                pipeline.then(ShuffleJoin::new(filter_shape, build))
            };
        }
        Ok(pipeline.then(ShuffleJoin::new(shape, self)))
    }
}

struct ShuffleJoin {
    shape: Arc<JoinShape>,
    build: SplitBuild,
    probe: Partitioner,
}

impl ShuffleJoin {
    fn new(shape: Arc<JoinShape>, build: SplitBuild) -> Self {
        Self {
            probe: Partitioner::new(shape.probe_keys.clone(), build.splitting.clone()),
            shape,
            build,
        }
    }

    /// A source for each partition that can give rows.
    fn partitions(&self) -> Vec<Box<dyn Source>> {
        let (parts, kind) = (&self.build.parts, self.shape.kind);
        let total_rows: usize = parts.iter().map(|part| part.rows).sum();
        let mut probe_parts = self.probe.finish();
        let null_parts = probe_parts.split_off(PARTITIONS);
        let hashed_ignored = match self.build.splitting.routing {
            Routing::Hash { ignored } => ignored,
            Routing::NullPattern | Routing::HashUnlessNull => 0,
        };
        let mut sources = Vec::new();
        for (build, probe) in parts.iter().zip(probe_parts) {
            let needed = match probe.rows {
                0 => build.rows > 0 && kind.keeps_unmatched_build(),
                _ => build.rows > 0 || kind.keeps_unmatched_probe(),
            };
            if needed {
                let splittable = build.rows * 2 < total_rows;
                let build = vec![Arc::clone(build)];
                sources.push(self.create_source(build, probe, hashed_ignored, splittable));
            }
        }
        let key_count = self.shape.probe_keys.len() as u32;
        // With more key columns, one partition holds rows of several NULL patterns.
        let has_exact_patterns = key_count <= PARTITIONS.ilog2();
        for probe in null_parts.into_iter().filter(|part| part.rows > 0) {
            let ignored = parts.iter().fold(probe.null_keys, |all, part| all | part.null_keys);
            let splittable = ignored.count_ones() < key_count;
            let matches_every_row = !splittable
                && has_exact_patterns
                && total_rows > 0
                && self.shape.condition.is_none();
            if !matches_every_row {
                sources.push(self.create_source(parts.clone(), probe, ignored, splittable));
            }
        }
        sources
    }

    /// If it must be split, that is by the key columns that are not `ignored`.
    fn create_source(
        &self,
        build: Vec<Arc<Part>>,
        probe: Arc<Part>,
        ignored: Pattern,
        splittable: bool,
    ) -> Box<dyn Source> {
        Box::new(Partition {
            shape: Arc::clone(&self.shape),
            splittable,
            splitting: Splitting {
                routing: Routing::Hash { ignored },
                ..self.build.splitting.clone()
            },
            max_table_bytes: self.build.max_table_bytes,
            build,
            probe,
            chunks: None,
        })
    }
}

impl Operator for ShuffleJoin {
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches> {
        add(&self.shape.counters.probe_rows, batch.rows);
        self.probe.push(batch)?;
        Ok(Box::new(std::iter::empty()))
    }

    fn finish(self: Arc<Self>) -> Result<Vec<Box<dyn Source>>> {
        Ok(self.partitions())
    }
}

struct Partition {
    shape: Arc<JoinShape>,
    build: Vec<Arc<Part>>,
    probe: Arc<Part>,
    /// Whether splitting it again could make it smaller.
    splittable: bool,
    splitting: Splitting,
    max_table_bytes: usize,
    chunks: Option<Chunks>,
}

impl Partition {
    fn build_batches(&self) -> Batches {
        Box::new(self.build.clone().into_iter().flat_map(|part| part.batches()))
    }

    fn split_again(&self, workers: usize) -> Result<Vec<Box<dyn Source>>> {
        let (depth, max_held_bytes) =
            (self.splitting.depth + 1, self.splitting.max_held_bytes / workers);
        let splitting = Splitting { depth, max_held_bytes, ..self.splitting.clone() };
        let build = Partitioner::new(self.shape.build_keys.clone(), splitting.clone());
        self.build_batches().try_for_each(|batch| build.push(batch?))?;
        build.spill()?;
        let build =
            SplitBuild { parts: build.finish(), splitting, max_table_bytes: self.max_table_bytes };
        let join = ShuffleJoin::new(Arc::clone(&self.shape), build);
        self.probe.batches().try_for_each(|batch| join.probe.push(batch?))?;
        join.probe.spill()?;
        Ok(join.partitions())
    }
}

impl Source for Partition {
    fn step(&mut self, sharing: Sharing) -> Result<Step> {
        let max_bytes = self.max_table_bytes / sharing.workers;
        if self.chunks.is_none() {
            let bytes: usize = self.build.iter().map(|part| part.table_bytes).sum();
            if self.splittable && bytes / MAX_CHUNKS > max_bytes {
                return self.split_again(sharing.workers).map(Step::Split);
            }
            self.chunks = Some(Chunks::new(self.build_batches()));
        }
        self.chunks
            .as_mut()
            .map_or(Ok(Step::Done), |chunks| chunks.step(&self.shape, &self.probe, max_bytes))
    }
}

/// One partition's join, part of the way through.
struct Chunks {
    unbuilt: Peekable<Batches>,
    stage: Stage,
    /// For each probe batch, in the order in which they are next needed, which rows have matched.
    matched: VecDeque<BooleanBuffer>,
    chunks_built: usize,
}

enum Stage {
    Building,
    Probing { join: Arc<HashJoin>, batches: Batches, current: Option<Box<Probing>> },
    Finishing(Batches),
}

impl Chunks {
    fn new(build: Batches) -> Self {
        Self {
            unbuilt: build.peekable(),
            stage: Stage::Building,
            matched: VecDeque::new(),
            chunks_built: 0,
        }
    }

    fn step(
        &mut self,
        shape: &Arc<JoinShape>,
        probe: &Arc<Part>,
        max_bytes: usize,
    ) -> Result<Step> {
        let last = self.unbuilt.peek().is_none();
        match &mut self.stage {
            Stage::Building if last && self.chunks_built > 0 => return Ok(Step::Done),
            Stage::Building => {
                let (mut rows, mut bytes) =
                    (Collector::new(shape.build_types.iter().cloned(), 0), 0);
                while let Some(batch) = self.unbuilt.next_if(|_| bytes <= max_bytes).transpose()? {
                    bytes += table_bytes(&batch);
                    rows.push(batch);
                }
                let rows = rows.finish()?;
                let table = Arc::new(JoinTable::new(&rows, &shape.build_keys)?);
                let join = Arc::new(HashJoin::new(Arc::clone(shape), table, rows));
                self.chunks_built += 1;
                self.stage = Stage::Probing { join, batches: probe.batches(), current: None };
            }
            Stage::Probing { current: current @ Some(_), .. } => {
                if let Some(batch) =
                    current.as_mut().map(|probing| probing.next()).transpose()?.flatten()
                {
                    return Ok(Step::Batch(batch));
                }
                self.matched
                    .extend(current.take().filter(|_| !last).map(|probing| probing.matched()));
            }
            Stage::Probing { join, batches, current } => match batches.next().transpose()? {
                Some(batch) => {
                    let earlier =
                        if self.chunks_built > 1 { self.matched.pop_front() } else { None };
                    *current =
                        Some(Box::new(Probing::new(Arc::clone(join), batch, earlier, last)?));
                }
                None => {
                    self.stage =
                        Stage::Finishing(Box::new(Arc::clone(join).build_rows_left().flatten()))
                }
            },
            Stage::Finishing(batches) => match batches.next().transpose()? {
                Some(batch) => return Ok(Step::Batch(batch)),
                None => self.stage = Stage::Building,
            },
        }
        Ok(Step::Continue)
    }
}
