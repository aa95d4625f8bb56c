//! Remembers which directory a table name resolved to, so that a lookup need not list the database.
//!
//! A new directory whose name differs only in letter case makes a name ambiguous, so an entry is
//! valid only while the database directory is unchanged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use skipstone::storage::Location;

/// File systems round modification times by up to this much, so a more recent one proves nothing.
const MODIFICATION_TIME_RESOLUTION: Duration = Duration::from_secs(2);
/// An object store has no modification time for a directory.
const REMOTE_TIME_TO_LIVE: Duration = Duration::from_secs(5);

/// The state of a database directory, taken before it is listed.
#[derive(Clone, Copy, Debug)]
pub(super) enum DirectoryVersion {
    ModifiedAt(SystemTime),
    ListedAt(Instant),
    Unknown,
}

impl DirectoryVersion {
    pub fn read(directory: &Path) -> Self {
        if Location::from(directory).is_remote() {
            return Self::ListedAt(Instant::now());
        }
        let is_stable =
            |time: &SystemTime| time.elapsed().is_ok_and(|age| age > MODIFICATION_TIME_RESOLUTION);
        let modified = directory.metadata().and_then(|metadata| metadata.modified());
        modified.ok().filter(is_stable).map_or(Self::Unknown, Self::ModifiedAt)
    }

    fn is_valid_at(self, current: Self) -> bool {
        match (self, current) {
            (Self::ModifiedAt(cached), Self::ModifiedAt(current)) => cached == current,
            (Self::ListedAt(cached), Self::ListedAt(now)) => now - cached < REMOTE_TIME_TO_LIVE,
            _ => false,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct NameCache(Mutex<HashMap<String, (PathBuf, DirectoryVersion)>>);

impl NameCache {
    pub fn get_path(&self, name: &str, current: DirectoryVersion) -> Option<PathBuf> {
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (path, version) = entries.get(name)?;
        version.is_valid_at(current).then(|| path.clone())
    }

    pub fn insert_path(&self, name: &str, path: PathBuf, version: DirectoryVersion) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.to_owned(), (path, version));
    }
}
