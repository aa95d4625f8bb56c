//! Shares a query's memory limit out between its joins.
//!
//! Half is for build sides that stay in memory, a quarter for the partitions being joined, and an
//! eighth for each set of batches that waits to be collected or spilled.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Any machine has this much, so a query that needs less never asks what the machine has.
const ALWAYS_THERE: usize = 256 << 20;

/// What a thread of a join needs for its batches in flight, its decoding buffers and its heap.
const BYTES_PER_THREAD: usize = 8 << 20;
/// This many threads are allowed under any memory limit.
const MIN_THREAD_LIMIT: usize = 4;

/// Half the memory of the machine, or of the control group that this process runs in.
pub fn default_memory_limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        let Some(total_bytes) = read_total_memory() else { return ALWAYS_THERE * 8 };
        usize::try_from(total_bytes / 2).unwrap_or(usize::MAX).max(ALWAYS_THERE)
    });
    *LIMIT
}

/// A container limits its root control group, whereas systemd and Slurm limit a nested one.
fn read_total_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let process_limits = sysinfo::get_current_pid().ok().and_then(|pid| {
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
        system.process(pid)?.cgroup_limits()
    });
    let limits = [process_limits, system.cgroup_limits()].into_iter().flatten();
    Some(limits.map(|limits| limits.total_memory).fold(system.total_memory(), u64::min))
}

/// Returns how many of `thread_count` threads a join can use under `memory_limit`.
pub fn limit_thread_count(thread_count: usize, memory_limit: Option<usize>) -> usize {
    if memory_limit.is_none() && thread_count <= ALWAYS_THERE / BYTES_PER_THREAD {
        return thread_count;
    }
    thread_count.min((Memory::new(memory_limit).limit() / BYTES_PER_THREAD).max(MIN_THREAD_LIMIT))
}

pub(crate) struct Memory {
    limit: Option<usize>,
    resident: Arc<AtomicUsize>,
}

/// Memory that a build side holds, until this is dropped.
pub(crate) struct Reservation(Arc<AtomicUsize>, usize);

impl Memory {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, resident: Arc::default() }
    }

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or_else(default_memory_limit)
    }

    /// Whether `bytes` more can stay in memory.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        let needed = self.resident.load(Relaxed).saturating_add(bytes);
        needed <= self.limit.unwrap_or(ALWAYS_THERE) / 2 || needed <= self.limit() / 2
    }

    pub fn reserve(&self, bytes: usize) -> Reservation {
        self.resident.fetch_add(bytes, Relaxed);
        Reservation(Arc::clone(&self.resident), bytes)
    }

    /// The most that batches may take while they wait.
    pub fn for_waiting(&self) -> usize {
        self.limit.unwrap_or(ALWAYS_THERE * 2) / 8
    }

    /// The most that one side of a shuffle holds before it spills.
    pub fn for_shuffling(&self) -> usize {
        self.limit() / 8
    }

    /// The most that the partitions being joined take together.
    pub fn for_partitions(&self) -> usize {
        self.limit() / 4
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::fs::read_to_string;

    use super::*;

    #[test]
    fn thread_count_is_bounded_by_memory_limit() {
        let limits = [Some(0), Some(64 << 20), Some(1 << 30)];
        assert_eq!(limits.map(|limit| limit_thread_count(64, limit)), [4, 8, 64]);
        assert_eq!(limit_thread_count(2, Some(0)), 2);
    }

    #[test]
    fn total_memory_is_within_limit_of_own_control_group() {
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        let read_limit = |line: &str| {
            let path = match line.split_once(':')?.1.split_once(':')? {
                ("", group) => format!("/sys/fs/cgroup{group}/memory.max"),
                ("memory", group) => format!("/sys/fs/cgroup/memory{group}/memory.limit_in_bytes"),
                _ => return None,
            };
            read_to_string(path).ok()?.trim().parse::<u64>().ok()
        };
        let limit = groups.lines().filter_map(read_limit).min().unwrap_or(u64::MAX);
        assert!((1..=limit).contains(&read_total_memory().unwrap()));
    }
}
