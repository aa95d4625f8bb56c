//! The segments that an open table keeps, so that what one query fetched serves the next.
//!
//! A mapped file costs nothing to keep, and one past the process's limit on mappings is not kept.
//! What came from an object store is in memory, so only the most recently used of those segments stay.

use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::Segment;

const MAX_RECENT_BYTES: usize = 256 << 20;

pub(super) enum Opened {
    All(Vec<OnceLock<Segment>>),
    /// With their positions, the latest first.
    Recent(Mutex<VecDeque<(usize, Segment)>>),
}

impl Opened {
    pub fn new(segments: usize, is_remote: bool) -> Self {
        match is_remote {
            true => Self::Recent(Mutex::default()),
            false => Self::All((0..segments).map(|_| OnceLock::new()).collect()),
        }
    }

    pub fn get(&self, position: usize) -> Option<Segment> {
        match self {
            Self::All(all) => all[position].get().map(Segment::share),
            Self::Recent(recent) => {
                let mut recent = recent.lock().unwrap_or_else(PoisonError::into_inner);
                let at = recent.iter().position(|kept| kept.0 == position)?;
                let (_, segment) = recent.remove(at)?;
                drop(recent);
                self.keep(position, &segment);
                Some(segment)
            }
        }
    }

    pub fn keep(&self, position: usize, segment: &Segment) {
        match self {
            Self::All(_) if segment.accumulates_copies() => {}
            Self::All(all) => _ = all[position].get_or_init(|| segment.share()),
            Self::Recent(recent) => {
                let mut recent = recent.lock().unwrap_or_else(PoisonError::into_inner);
                recent.push_front((position, segment.share()));
                let mut room = MAX_RECENT_BYTES;
                recent.retain(|(_, kept)| {
                    room = room.saturating_sub(kept.held_bytes());
                    room > 0
                });
            }
        }
    }
}
