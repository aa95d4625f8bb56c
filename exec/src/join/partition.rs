//! Splits one side of a join by the hash of its keys, spilling once it holds too much.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::not_in::{Pattern, compute_null_patterns};
use super::{JoinKey, table_bytes};
use crate::Result;
use crate::filter::hash_rows;
use crate::profile::{JoinCounters, add};
use crate::run::{BATCH_BYTES, BATCH_ROWS, Batch, Batches, Collector, pieces_of};
use crate::storage::key::hash_int;
use crate::storage::spill::SpillFile;

pub(super) const PARTITIONS: usize = 64;
/// What one slice of an array takes besides its values.
const PIECE_BYTES: usize = 128;

/// The rows of one partition.
#[derive(Default)]
pub(crate) struct Part {
    spilled: Vec<(Arc<SpillFile>, Range<u64>)>,
    held: Vec<Batch>,
    pub rows: usize,
    /// What its rows would take as a join's table.
    pub table_bytes: usize,
    /// The key columns that are NULL in any of its rows, if it is a partition by NULL pattern.
    pub null_keys: Pattern,
}

impl Part {
    /// Its rows, in the same batches every time.
    pub fn batches(self: &Arc<Self>) -> Batches {
        let (on_disk, in_memory) = (Arc::clone(self), Arc::clone(self));
        let spilled = (0..self.spilled.len()).map(move |at| {
            let (file, extent) = &on_disk.spilled[at];
            let columns = file.read(extent)?;
            Ok(Batch { rows: columns[0].len(), columns })
        });
        let held = groups(&self.held)
            .into_iter()
            .map(move |group| Collector::concat(&in_memory.held[group]));
        pieces_of(spilled.chain(held))
    }
}

/// Which partition a row goes to.
#[derive(Clone, Copy)]
pub(crate) enum Routing {
    /// One of the first [`PARTITIONS`], by the hash of the key columns that are not `ignored`.
    Hash { ignored: Pattern },
    /// One of the second [`PARTITIONS`], by which of its first key columns are NULL.
    NullPattern,
    /// By hash if no key column is NULL, and otherwise by NULL pattern, as NOT IN needs.
    HashUnlessNull,
}

/// How rows are split, and where they go when memory is short.
#[derive(Clone)]
pub(crate) struct Splitting {
    pub routing: Routing,
    /// How many times these rows have been split before; each time uses another hash.
    pub depth: u64,
    pub max_held_bytes: usize,
    pub file: Arc<SpillFile>,
    pub counters: Arc<JoinCounters>,
}

pub(crate) struct Partitioner {
    keys: Vec<JoinKey>,
    splitting: Splitting,
    state: Mutex<State>,
}

struct State {
    parts: Vec<Part>,
    /// The bytes that `parts` hold in memory.
    held_bytes: usize,
    /// Rows that are waiting to be written, each with the index of its partition.
    spill_queue: Vec<(usize, Vec<Batch>)>,
}

impl Partitioner {
    pub fn new(keys: Vec<JoinKey>, splitting: Splitting) -> Self {
        let is_hash_only = matches!(splitting.routing, Routing::Hash { .. });
        let part_count = if is_hash_only { PARTITIONS } else { 2 * PARTITIONS };
        let parts = (0..part_count).map(|_| Part::default()).collect();
        Self {
            keys,
            splitting,
            state: Mutex::new(State { parts, held_bytes: 0, spill_queue: Vec::new() }),
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the partition of each row, and for each partition the key columns that have a NULL.
    fn route_rows(&self, batch: &Batch) -> Result<(Vec<u8>, [Pattern; 2 * PARTITIONS])> {
        let Splitting { routing, depth, .. } = self.splitting;
        let keys = self.keys.iter().map(|key| key.read(batch)).collect::<Result<Vec<_>>>()?;
        let route_by_hash = |ignored: Pattern| -> Vec<u8> {
            let hashed = keys.iter().enumerate().filter(|(column, _)| ignored >> column & 1 == 0);
            let hashes = hash_rows(&hashed.map(|(_, key)| key.keys.clone()).collect::<Vec<_>>());
            // Hashed again, because a partition's table needs its keys' own hashes to be spread out.
            let rehash = |hash: u64| hash_int(hash.wrapping_add(depth) as i64);
            hashes.into_iter().map(|hash| rehash(hash) as u8 % PARTITIONS as u8).collect()
        };
        let mut null_keys = [0; 2 * PARTITIONS];
        let mut partitions = match routing {
            Routing::Hash { ignored } => return Ok((route_by_hash(ignored), null_keys)),
            Routing::NullPattern => vec![PARTITIONS as u8; batch.rows],
            Routing::HashUnlessNull => route_by_hash(0),
        };
        let patterns = compute_null_patterns(keys.iter().map(|key| key.nulls.as_ref()), batch.rows);
        for (row, pattern) in patterns.into_iter().enumerate().filter(|(_, pattern)| *pattern != 0)
        {
            let partition = PARTITIONS + pattern as usize % PARTITIONS;
            partitions[row] = partition as u8;
            null_keys[partition] |= pattern;
        }
        Ok((partitions, null_keys))
    }

    pub fn push(&self, batch: Batch) -> Result<()> {
        let batch = batch.settled()?;
        let (partitions, null_keys) = self.route_rows(&batch)?;
        let mut starts = [0; 2 * PARTITIONS + 1];
        partitions.iter().for_each(|&partition| starts[usize::from(partition) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let (mut order, mut next) = (vec![0; batch.rows], starts);
        for (row, &partition) in (0..).zip(&partitions) {
            order[next[usize::from(partition)]] = row;
            next[usize::from(partition)] += 1;
        }
        let sorted = batch.take(&order.into())?;
        let piece = |bounds: &[usize]| {
            (bounds[1] > bounds[0]).then(|| sorted.slice(bounds[0], bounds[1] - bounds[0]))
        };
        let pieces: Vec<_> =
            starts.windows(2).map(piece).map(|piece| piece.map(|p| (table_bytes(&p), p))).collect();

        let mut state = self.state();
        state.held_bytes += sorted.size_bytes() + sorted.columns.len() * PARTITIONS * PIECE_BYTES;
        for ((part, piece), null_keys) in state.parts.iter_mut().zip(pieces).zip(null_keys) {
            let Some((bytes, piece)) = piece else { continue };
            part.rows += piece.rows;
            part.table_bytes += bytes;
            part.null_keys |= null_keys;
            part.held.push(piece);
        }
        if state.held_bytes > self.splitting.max_held_bytes {
            state.enqueue_held_rows();
        }
        drop(state);
        // Every thread helps before it adds more, so rows cannot pile up faster than they are written.
        self.drain_spill_queue()
    }

    pub fn held_bytes(&self) -> usize {
        self.state().held_bytes
    }

    /// Writes out all that is held.
    pub fn spill(&self) -> Result<()> {
        self.state().enqueue_held_rows();
        self.drain_spill_queue()
    }

    fn drain_spill_queue(&self) -> Result<()> {
        for (partition, pieces) in std::iter::from_fn(|| self.state().spill_queue.pop()) {
            // A skewed partition is written in several parts, so that none is large to read back.
            for group in groups(&pieces) {
                let extent =
                    self.splitting.file.write(&Collector::concat(&pieces[group])?.columns)?;
                add(&self.splitting.counters.spilled_bytes, extent.end - extent.start);
                self.state().parts[partition]
                    .spilled
                    .push((Arc::clone(&self.splitting.file), extent));
            }
        }
        Ok(())
    }

    /// The [`PARTITIONS`] partitions, and then any that are by NULL pattern.
    pub fn finish(&self) -> Vec<Arc<Part>> {
        std::mem::take(&mut self.state().parts).into_iter().map(Arc::new).collect()
    }
}

impl State {
    fn enqueue_held_rows(&mut self) {
        self.held_bytes = 0;
        let held = self.parts.iter_mut().map(|part| std::mem::take(&mut part.held));
        self.spill_queue.extend(held.enumerate());
    }
}

/// Neighbouring pieces that together make a batch of ordinary size.
fn groups(pieces: &[Batch]) -> Vec<Range<usize>> {
    let (mut groups, mut start, mut rows, mut bytes) = (Vec::new(), 0, 0, 0);
    for (end, piece) in (1..).zip(pieces) {
        (rows, bytes) = (rows + piece.rows, bytes + piece.size_bytes());
        if rows >= BATCH_ROWS / 2 || bytes >= BATCH_BYTES / 8 || end == pieces.len() {
            groups.push(start..end);
            (start, rows, bytes) = (end, 0, 0);
        }
    }
    groups
}
