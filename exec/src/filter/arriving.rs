//! Filters that another engine hands to a scan after it was planned, or while it runs.
//!
//! The scan waits a bounded time for the first, starts without it if need be, and prunes whatever
//! it has not yet read each time that one arrives.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::RuntimeFilter;

#[derive(Default)]
struct Slot {
    state: Mutex<State>,
    changed: Condvar,
    /// How many filters have been sent.
    version: AtomicU64,
}

#[derive(Default)]
struct State {
    filter: Option<RuntimeFilter>,
    sender_gone: bool,
}

impl Slot {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The end at which filters are sent. Dropping it ends any wait, and the last filter stays.
pub struct FilterSender(Arc<Slot>);

/// The end that goes to [`Query::arriving_filter`](crate::Query::arriving_filter).
#[derive(Clone)]
pub struct ArrivingFilter {
    slot: Arc<Slot>,
    wait: Duration,
}

impl ArrivingFilter {
    /// Both ends. A scan waits at most `wait` for the first filter before it starts.
    pub fn channel(wait: Duration) -> (FilterSender, Self) {
        let slot = Arc::<Slot>::default();
        (FilterSender(Arc::clone(&slot)), Self { slot, wait })
    }

    /// Returns once a filter has come, none can, or the wait that began at `since` is over.
    pub(crate) fn wait(&self, since: Instant) {
        let left = self.wait.saturating_sub(since.elapsed());
        let waiting = |state: &mut State| state.filter.is_none() && !state.sender_gone;
        drop(self.slot.changed.wait_timeout_while(self.slot.state(), left, waiting));
    }

    pub(crate) fn version(&self) -> u64 {
        self.slot.version.load(Ordering::Acquire)
    }

    pub(crate) fn latest(&self) -> Option<RuntimeFilter> {
        self.slot.state().filter.clone()
    }
}

impl FilterSender {
    /// Replaces any earlier filter. Each must pass every row that is still of use.
    pub fn send(&self, filter: RuntimeFilter) {
        self.0.state().filter = Some(filter);
        self.0.version.fetch_add(1, Ordering::Release);
        self.0.changed.notify_all();
    }
}

impl Drop for FilterSender {
    fn drop(&mut self) {
        self.0.state().sender_gone = true;
        self.0.changed.notify_all();
    }
}
