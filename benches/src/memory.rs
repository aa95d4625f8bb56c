//! How much memory does the process hold, leaving out the files that it has mapped?
//!
//! Linux keeps no peak of that figure, so a thread samples it every millisecond.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub struct Peak(Arc<AtomicU64>);

fn anonymous_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}

impl Peak {
    /// Samples until this is dropped.
    pub fn watch() -> Self {
        let peak = Arc::new(AtomicU64::new(0));
        let watched = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            while let Some((peak, now)) = watched.upgrade().zip(anonymous_kib()) {
                peak.fetch_max(now, Relaxed);
                drop(peak);
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        Self(peak)
    }

    /// The most since the last call.
    pub fn take_mebibytes(&self) -> f64 {
        self.0.swap(0, Relaxed).max(anonymous_kib().unwrap_or(0)) as f64 / 1024.0
    }
}
