//! Takes one batch of probe rows through its matches.
//!
//! The matches come out in pieces, so a key with a million of them takes no more memory than any
//! other.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::UInt32Array;
use arrow_array::cast::AsArray;
use arrow_buffer::BooleanBuffer;

use super::{HashJoin, JoinKind, JoinTable};
use crate::Result;
use crate::filter::NO_KEY;
use crate::run::{BATCH_ROWS, Batch};

pub(super) struct Probing {
    join: Arc<HashJoin>,
    batch: Batch,
    /// For each row, whether it has had a match; empty if the kind does not care.
    matched: Vec<bool>,
    round: Round,
    later_rounds: Box<dyn Iterator<Item = Result<Round>> + Send>,
    /// Whether the rows that come out alone, with or without a match, are still to be output.
    lone_rows_due: bool,
}

/// Some probe rows, looked up in a table of some build rows. Only NOT IN needs more than one.
pub(super) struct Round {
    table: Arc<JoinTable>,
    ordinals: Vec<u32>,
    /// The probe rows that the ordinals are of, and the build rows that the table is of, unless all.
    rows: Option<[Arc<Vec<u32>>; 2]>,
    /// The next ordinal to pair up, and how many of its rows are done.
    next: usize,
    skip: usize,
}

/// Probe rows and the build rows that they are paired with. No probe rows means all, in order.
struct Pairs {
    probe: Option<UInt32Array>,
    build: UInt32Array,
}

impl Probing {
    /// If the build side comes in chunks, `earlier` is what [`Probing::matched`] said after the
    /// chunk before, and `last` whether this is the last.
    pub fn new(
        join: Arc<HashJoin>,
        batch: Batch,
        earlier: Option<BooleanBuffer>,
        last: bool,
    ) -> Result<Self> {
        let shape = &join.shape;
        let mut later_rounds: Box<dyn Iterator<Item = _> + Send> = Box::new(std::iter::empty());
        let ordinals = match &shape.probe_keys[..] {
            [only]
                if !shape.not_in
                    && let Some(coded) = batch.columns[only.position].as_dictionary_opt() =>
            {
                join.coded.find(coded, &join.table)?
            }
            keys => {
                let keys =
                    keys.iter().map(|key| batch.keys(key.position)).collect::<Result<Vec<_>>>()?;
                let ordinals = join.table.index.find(&keys);
                if let Some(unknown) = &join.unknown_matches {
                    later_rounds = Box::new(Arc::clone(unknown).rounds(keys));
                }
                ordinals
            }
        };
        let tracked = shape.kind.keeps_unmatched_probe() || shape.kind == JoinKind::Semi;
        let matched = match earlier {
            Some(earlier) => earlier.iter().collect(),
            None => vec![false; if tracked { batch.rows } else { 0 }],
        };
        let round =
            Round { table: Arc::clone(&join.table), ordinals, rows: None, next: 0, skip: 0 };
        Ok(Self { join, batch, matched, round, later_rounds, lone_rows_due: tracked && last })
    }

    pub fn matched(&self) -> BooleanBuffer {
        self.matched[..].into()
    }

    /// The next of the batches that this one gives, which may be empty.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        let join = Arc::clone(&self.join);
        let shape = &join.shape;
        loop {
            if self.round.next >= self.round.ordinals.len() {
                let Some(round) = self.later_rounds.next() else { break };
                self.round = round?;
            } else if shape.condition.is_none() && !shape.outputs_pairs() {
                self.match_by_key_alone();
            } else {
                let pairs = self.matching_pairs()?;
                if shape.outputs_pairs() && !pairs.build.is_empty() {
                    return Ok(Some(shape.counted(self.columns(
                        &pairs,
                        &shape.probe_output,
                        &shape.build_output,
                    )?)));
                }
                // A condition can reject billions of pairs, so let the driver check its interrupt.
                if self.round.next < self.round.ordinals.len() {
                    return Ok(Some(Batch::nulls(&[], &[], 0)));
                }
            }
        }
        if !std::mem::take(&mut self.lone_rows_due) {
            return Ok(None);
        }
        let wanted = shape.kind == JoinKind::Semi;
        let rows =
            (0..).zip(&self.matched).filter(|(_, matched)| **matched == wanted).map(|(row, _)| row);
        let probe = self.batch.project(&shape.probe_output).keep(rows.collect())?;
        let padding = Batch::nulls(&shape.build_types, &shape.build_output, probe.rows);
        Ok(Some(shape.counted(probe.beside(padding))))
    }

    /// The next pairs that have equal keys and pass the condition. Their rows are marked as matched.
    fn matching_pairs(&mut self) -> Result<Pairs> {
        let shape = &self.join.shape;
        let mut pairs = if self.round.table.has_unique_keys() && self.round.rows.is_none() {
            self.round.unique_pairs()
        } else {
            // One match settles a row of a semi or anti join.
            self.round.some_pairs(if shape.outputs_pairs() { &[] } else { &self.matched })
        };
        if let Some((filter, probe, build)) = &shape.condition {
            let passed = filter.rows(&self.columns(&pairs, probe, build)?)?;
            let of =
                |rows: &UInt32Array| passed.iter().map(|&at| rows.value(at as usize)).collect();
            let probe = pairs.probe.as_ref().map_or_else(|| passed.clone().into(), of);
            pairs = Pairs { build: of(&pairs.build), probe: Some(probe) };
        }
        self.join.mark(pairs.build.values());
        match &pairs.probe {
            _ if self.matched.is_empty() => {}
            Some(rows) => rows.values().iter().for_each(|&row| self.matched[row as usize] = true),
            None => self.matched.fill(true),
        }
        Ok(pairs)
    }

    fn columns(&self, pairs: &Pairs, probe: &[usize], build: &[usize]) -> Result<Batch> {
        let probe = self.batch.project(probe);
        let probe = match &pairs.probe {
            Some(rows) => probe.take(rows)?,
            None => probe,
        };
        Ok(probe.beside(self.join.build.project(build).take(&pairs.build)?))
    }

    /// Settles a semi or anti join without making pairs, so that repeated keys cost nothing more.
    fn match_by_key_alone(&mut self) {
        let (join, ordinals) = (&self.join, std::mem::take(&mut self.round.ordinals));
        let found = ordinals.iter().map(|&ordinal| ordinal != NO_KEY);
        match &self.round.rows {
            None => {
                self.matched.iter_mut().zip(found).for_each(|(matched, found)| *matched |= found)
            }
            Some([rows, _]) => {
                rows.iter().zip(found).for_each(|(&row, found)| self.matched[row as usize] |= found)
            }
        }
        if !join.build_matched.is_empty() {
            for rows in ordinals.iter().map(|ordinal| join.table.rows_of(ordinal)) {
                if rows
                    .first()
                    .is_some_and(|&first| !join.build_matched[first as usize].load(Relaxed))
                {
                    join.mark(rows);
                }
            }
        }
    }
}

impl Round {
    pub fn of_some_rows(
        table: Arc<JoinTable>,
        ordinals: Vec<u32>,
        rows: [Arc<Vec<u32>>; 2],
    ) -> Self {
        Self { table, ordinals, rows: Some(rows), next: 0, skip: 0 }
    }

    /// All the pairs at once, where each row has at most one.
    fn unique_pairs(&mut self) -> Pairs {
        let mut build = std::mem::take(&mut self.ordinals);
        let probe =
            build.iter().fold(false, |any, &ordinal| any | (ordinal == NO_KEY)).then(|| {
                let (mut probe, mut kept) = (vec![0; build.len()], 0);
                for row in 0..build.len() {
                    let ordinal = build[row];
                    (probe[kept], build[kept]) = (row as u32, ordinal);
                    kept += usize::from(ordinal != NO_KEY);
                }
                probe.truncate(kept);
                build.truncate(kept);
                probe.into()
            });
        self.table.unique_rows(&mut build);
        Pairs { probe, build: build.into() }
    }

    /// The next batch's worth of pairs, leaving out the probe rows that are `settled`.
    fn some_pairs(&mut self, settled: &[bool]) -> Pairs {
        let (mut probe, mut build) = (Vec::new(), Vec::new());
        while self.next < self.ordinals.len() && build.len() < BATCH_ROWS {
            let row = self.rows.as_ref().map_or(self.next as u32, |rows| rows[0][self.next]);
            let rest = match settled.get(row as usize) {
                Some(true) => &[],
                _ => &self.table.rows_of(&self.ordinals[self.next])[self.skip..],
            };
            // A few at first, in case one of them settles the row; the rest only if none does.
            let most = if settled.is_empty() { BATCH_ROWS } else { self.skip + BATCH_ROWS / 16 };
            let taken = &rest[..rest.len().min(most).min(BATCH_ROWS - build.len())];
            build.extend_from_slice(taken);
            probe.resize(build.len(), row);
            if taken.len() < rest.len() {
                self.skip += taken.len();
                break;
            }
            (self.next, self.skip) = (self.next + 1, 0);
        }
        if let Some([_, rows]) = &self.rows {
            build.iter_mut().for_each(|row| *row = rows[*row as usize]);
        }
        Pairs { probe: Some(probe.into()), build: build.into() }
    }
}
