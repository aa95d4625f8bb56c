//! How is a run made cold, and what did it really read from the disk? Only Linux tells.
//!
//! The page cache drops a file's pages on request, except those that are dirty or mapped. Caches
//! below the kernel, such as a hypervisor's, are out of reach.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// Drops every file under `directory` from the page cache. Its tables must have been closed.
pub fn evict(directory: &Path) -> Result<()> {
    let directory = directory.canonicalize()?;
    // A worker thread can hold a segment for a moment after its query has ended.
    for _ in 0..1000 {
        let maps = fs::read_to_string("/proc/self/maps").context("cold runs need Linux")?;
        if !maps.contains(&format!("{}/", directory.display())) {
            return evict_under(&directory);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    bail!("files in {} are still mapped, so they cannot be evicted", directory.display())
}

fn evict_under(path: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| evict_under(&entry?.path()));
    }
    let file = File::open(path)?;
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

/// What the kernel has fetched from storage for this process so far, read-ahead included.
pub fn bytes_read() -> Result<u64> {
    let io = fs::read_to_string("/proc/self/io").context("cannot read /proc/self/io")?;
    let bytes = io.lines().find_map(|line| line.strip_prefix("read_bytes: "));
    Ok(bytes.context("/proc/self/io has no read_bytes")?.parse()?)
}
