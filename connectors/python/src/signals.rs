//! Notices Ctrl-C while Rust code runs without the GIL.
//!
//! Only the thread that started the work asks Python, and only now and then. Any other that took
//! the GIL could wait forever on a caller that holds it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use skipstone::Interrupt;

pub const INTERVAL: Duration = Duration::from_millis(50);

pub struct Watch {
    thread: ThreadId,
    asked: Mutex<Instant>,
    /// What a signal's handler raised.
    raised: OnceLock<PyErr>,
}

impl Watch {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current().id(),
            asked: Mutex::new(Instant::now()),
            raised: OnceLock::new(),
        })
    }

    pub fn interrupt(self: &Arc<Self>) -> Option<Interrupt> {
        let watch = Arc::clone(self);
        Some(Interrupt::new(move || watch.is_due()))
    }

    fn is_due(&self) -> bool {
        if thread::current().id() == self.thread {
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            if asked.elapsed() >= INTERVAL {
                *asked = Instant::now();
                if let Err(error) = Python::attach(|py| py.check_signals()) {
                    self.raised.get_or_init(|| error);
                }
            }
        }
        self.was_interrupted()
    }

    pub fn was_interrupted(&self) -> bool {
        self.raised.get().is_some()
    }

    /// Runs `work` here without the GIL. If a signal stopped it, that is what is raised.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> PyResult<T> + Send,
    ) -> PyResult<T> {
        py.detach(work)
            .map_err(|error| self.raised.get().map_or(error, |raised| raised.clone_ref(py)))
    }
}

/// Whether work that is interrupted is waited for, as a writer must be while it cleans up.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Awaited,
    Abandoned,
}

/// Runs `work` on another thread, so that this one is free to watch for signals.
pub fn watched<T: Send + 'static>(
    py: Python<'_>,
    ending: Ending,
    work: impl FnOnce(Option<Interrupt>) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let (watch, (sender, outcome)) = (Watch::new(), channel());
    let interrupt = watch.interrupt();
    thread::Builder::new().spawn(move || sender.send(work(interrupt)).is_ok())?;
    let wait = |outcome: std::sync::mpsc::Receiver<_>| loop {
        match outcome.recv_timeout(INTERVAL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) if !(watch.is_due() && ending == Ending::Abandoned) => {}
            Err(_) => return Err(PyRuntimeError::new_err("the work ended without a result")),
        }
    };
    let outcome = watch.run(py, || wait(outcome));
    watch.raised.get().map_or(outcome, |raised| Err(raised.clone_ref(py)))
}
