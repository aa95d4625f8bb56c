//! Detects a lost update: a table that is replaced with rows from a superseded version of itself.
//!
//! Rows can pass through any number of Arrow streams and iterators on their way to a writer, and
//! carry no provenance. But pulling them runs the query on the writer's thread. So a writer collects
//! the versions that its thread reads while it is open, and validates them when it commits.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::Table;
use crate::{Error, Result};

/// Table directories, each with the ID of a manifest.
type Versions = Mutex<HashSet<(PathBuf, u64)>>;

thread_local!(static OPEN_READ_SETS: RefCell<Vec<Weak<Versions>>> = const { RefCell::new(Vec::new()) });

/// The table versions that the thread which created this has read since.
pub(super) struct ReadSet(Arc<Versions>);

impl ReadSet {
    pub fn new() -> Self {
        let versions = Arc::default();
        OPEN_READ_SETS.with_borrow_mut(|sets| {
            sets.retain(|set| set.strong_count() > 0);
            sets.push(Arc::downgrade(&versions));
        });
        Self(versions)
    }

    /// Fails if the table at `path` was read in another version than `latest_manifest_id`.
    pub fn validate(&self, path: &Path, latest_manifest_id: u64) -> Result<()> {
        let resolve_path = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let versions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_superseded = |(read_path, manifest_id): &(PathBuf, u64)| {
            *manifest_id != latest_manifest_id && resolve_path(read_path) == resolve_path(path)
        };
        match versions.iter().any(is_superseded) {
            true => Err(Error::Conflict { path: path.to_owned() }),
            false => Ok(()),
        }
    }
}

impl Table {
    /// Records that the calling thread is receiving rows of this version, for any
    /// [`TableWriter::replace`](super::TableWriter::replace) that it has open. Queries call this.
    pub fn record_read(&self) {
        OPEN_READ_SETS.with_borrow(|sets| {
            for versions in sets.iter().filter_map(Weak::upgrade) {
                let version = (self.path().to_owned(), self.0.manifest.id);
                versions.lock().unwrap_or_else(PoisonError::into_inner).insert(version);
            }
        });
    }
}
