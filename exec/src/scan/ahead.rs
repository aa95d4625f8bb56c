//! Prunes the next segments of a remote table while the scan is busy with earlier ones.
//!
//! Pruning a segment is a few rounds of requests and little work, so each gets a thread to wait on.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::Scan;
use super::read::SegmentScan;
use crate::storage::Mask;
use crate::{Error, Result};

const SEGMENTS_AHEAD: usize = 16;

type Planned = Result<(SegmentScan, Mask)>;

pub(super) struct Ahead {
    scan: Arc<Scan>,
    state: Mutex<State>,
}

struct State {
    unstarted: VecDeque<usize>,
    started: HashMap<usize, JoinHandle<Planned>>,
}

impl Ahead {
    /// For a scan that will want the segments at `positions`, in about that order.
    pub fn new(scan: Arc<Scan>, positions: &[usize]) -> Self {
        let state =
            State { unstarted: positions.iter().copied().collect(), started: HashMap::new() };
        Self { scan, state: Mutex::new(state) }
    }

    /// The plan of the segment at `position`, unless that is left to the caller.
    pub fn take(&self, position: usize) -> Option<Planned> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = state.started.remove(&position);
        if taken.is_none() {
            state.unstarted.retain(|&other| other != position);
        }
        while state.started.len() < SEGMENTS_AHEAD
            && let Some(next) = state.unstarted.pop_front()
        {
            let scan = Arc::clone(&self.scan);
            // If no thread can be had, the segment is planned when its turn comes.
            let started = thread::Builder::new().spawn(move || scan.plan_segment(next));
            state.started.extend(started.map(|planning| (next, planning)));
        }
        drop(state);
        Some(taken?.join().unwrap_or_else(|_| Err(Error::internal("a thread panicked"))))
    }
}
