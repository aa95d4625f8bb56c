//! Keeps tables open between queries, with their mappings and verified blocks, but not their locks.
//!
//! An idle entry holds no file descriptor, and does not stop a writer from removing its files. Its
//! mappings would still keep their disk space, so a superseded entry is evicted: at once if the
//! writer is in this process, and otherwise by a background thread.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use super::{Snapshot, Table, lock_manifest};
use crate::Result;
use crate::fs::{Guard, Location};

/// Past this many tables, the least recently used is evicted.
const MAX_CACHED_TABLES: usize = 1024;
const EVICTION_INTERVAL: Duration = Duration::from_secs(5);

type Entries = Mutex<HashMap<PathBuf, Entry>>;

/// The caches of this process, and whether the thread that checks them is running.
static REGISTRY: Mutex<(Vec<Weak<Entries>>, bool)> = Mutex::new((Vec::new(), false));

/// Open tables by path, for a connection that outlives its queries. Clones share their entries.
#[derive(Clone)]
pub struct TableCache(Arc<Entries>);

#[derive(Clone)]
struct Entry {
    snapshot: Arc<Snapshot>,
    /// The lock that the handles in use share, if there are any.
    pin: Weak<Guard>,
    last_used: Instant,
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for TableCache {
    fn default() -> Self {
        let cache = Self(Arc::default());
        let (caches, is_running) = &mut *lock_mutex(&REGISTRY);
        caches.push(Arc::downgrade(&cache.0));
        if !*is_running {
            let builder = thread::Builder::new().name("skipstone-cache".to_owned());
            *is_running = builder.spawn(run_eviction_loop).is_ok();
        }
        cache
    }
}

impl TableCache {
    /// Like [`Table::open`], but reuses what was read of the table if it has not changed.
    pub fn open_table(&self, location: impl Into<Location>) -> Result<Table> {
        let location = location.into();
        let table = match self.pin_if_latest(location.path()) {
            Some(table) => table,
            None => {
                lock_mutex(&self.0).remove(location.path());
                Table::open(location)?
            }
        };
        let pin = table.1.as_ref().map_or_else(Weak::new, Arc::downgrade);
        let entry = Entry { snapshot: Arc::clone(&table.0), pin, last_used: Instant::now() };
        let mut entries = lock_mutex(&self.0);
        entries.insert(table.path().to_owned(), entry);
        if entries.len() > MAX_CACHED_TABLES {
            let oldest = entries.values().map(|entry| entry.last_used).min();
            entries.retain(|_, entry| Some(entry.last_used) != oldest);
        }
        Ok(table)
    }

    /// A version that is still the latest after the manifest was locked is the one that was locked.
    fn pin_if_latest(&self, path: &Path) -> Option<Table> {
        let Entry { snapshot, pin, .. } = lock_mutex(&self.0).get(path)?.clone();
        let pin = match pin.upgrade() {
            Some(pin) => Some(pin),
            None => lock_manifest(&snapshot.location).ok()?.map(Arc::new),
        };
        Some(Table(snapshot, pin)).filter(Table::is_latest)
    }

    /// Evicts the local tables that have changed. A background thread does so every five seconds.
    pub fn evict_superseded(&self) {
        let cached: Vec<_> = lock_mutex(&self.0)
            .values()
            .map(|entry| Table(Arc::clone(&entry.snapshot), None))
            .collect();
        for table in
            cached.iter().filter(|table| !table.0.location.is_remote() && !table.is_latest())
        {
            self.evict_version(table.0.manifest.id);
        }
    }

    fn evict_version(&self, manifest_id: u64) {
        lock_mutex(&self.0).retain(|_, entry| entry.snapshot.manifest.id != manifest_id);
    }
}

fn list_caches() -> Vec<TableCache> {
    lock_mutex(&REGISTRY).0.iter().filter_map(Weak::upgrade).map(TableCache).collect()
}

/// Evicts the version with this `manifest_id` from every cache of the process.
pub(super) fn evict_from_all_caches(manifest_id: u64) {
    list_caches().iter().for_each(|cache| cache.evict_version(manifest_id));
}

/// Runs until the process has no cache left.
fn run_eviction_loop() {
    loop {
        thread::sleep(EVICTION_INTERVAL);
        list_caches().iter().for_each(TableCache::evict_superseded);
        let (caches, is_running) = &mut *lock_mutex(&REGISTRY);
        caches.retain(|cache| cache.strong_count() > 0);
        if caches.is_empty() {
            *is_running = false;
            return;
        }
    }
}

impl fmt::Debug for TableCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableCache").finish_non_exhaustive()
    }
}
