//! Shares a pipeline's work between the threads that ask for its batches and helpers in a pool.
//!
//! A caller with no batch to take does a step of work itself, so a query makes progress even if
//! the pool is busy. Helpers never block: with enough batches waiting, they go back to the pool.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::{Batch, Batches, Operator, Pipeline, Sharing, Source, Step};
use crate::{Error, Interrupt, QueryOptions, Result};

/// How many batches may wait to be taken, for each worker.
const WAITING_PER_WORKER: usize = 4;
/// Waking a thread takes longer than most steps do, so a waiting caller spins for about that long.
const SPINS: usize = 4000;

/// How batches are handed over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    InOrder,
    AnyOrder,
    /// In order, to a caller that keeps them all, so work may run well ahead of it.
    Collected {
        max_waiting_bytes: usize,
    },
}

/// A running pipeline. Dropping it stops the work.
pub(crate) struct Driver(Arc<Shared>);

struct Shared {
    operators: Vec<Arc<dyn Operator>>,
    delivery: Delivery,
    sharing: Sharing,
    max_helpers: usize,
    max_waiting: usize,
    interrupt: Option<Interrupt>,
    state: Mutex<State>,
    changed: Condvar,
    steps_done: AtomicU64,
}

#[derive(Default)]
struct State {
    /// The unfinished tasks, in the order of their rows.
    slots: VecDeque<Slot>,
    slots_made: u64,
    operators_finished: usize,
    /// The weight of the batches that are ready: their bytes if collected, and otherwise their number.
    waiting: usize,
    helpers: usize,
    sleepers: usize,
    error: Option<Error>,
    stopped: bool,
}

struct Slot {
    id: u64,
    /// Batches, each with its weight.
    ready: VecDeque<(Batch, usize)>,
    /// `None` while a thread runs it, and once it is done.
    task: Option<Task>,
    done: bool,
}

/// A source, and the batches of it that are part of the way through the operators.
struct Task {
    source: Box<dyn Source>,
    first_operator: usize,
    /// Operators' pending output, each with the operator that it goes to next.
    pending: Vec<(usize, Batches)>,
}

impl Task {
    fn step(&mut self, shared: &Shared) -> Result<Step> {
        let (mut next, mut batch) = match self.pending.last_mut() {
            None => match self.source.step(shared.sharing)? {
                Step::Batch(batch) => (self.first_operator, batch),
                other => return Ok(other),
            },
            Some((next, batches)) => match batches.next().transpose()? {
                Some(batch) => (*next, batch),
                None => {
                    self.pending.pop();
                    return self.step(shared);
                }
            },
        };
        while batch.rows > 0 {
            let Some(operator) = shared.operators.get(next) else { return Ok(Step::Batch(batch)) };
            let mut output = Arc::clone(operator).apply(batch)?;
            let Some(first) = output.next().transpose()? else { break };
            (next, batch) = (next + 1, first);
            self.pending.push((next, output));
        }
        Ok(Step::Continue)
    }
}

/// Asks an operator for what it has left.
struct Finish(Arc<dyn Operator>);

impl Source for Finish {
    fn step(&mut self, _: Sharing) -> Result<Step> {
        Arc::clone(&self.0).finish().map(Step::Split)
    }
}

impl Driver {
    /// Runs `pipeline` on up to `threads` threads, cut up for `workers` threads in all.
    pub fn new(
        pipeline: Pipeline,
        delivery: Delivery,
        (threads, workers): (usize, usize),
        options: &QueryOptions,
    ) -> Self {
        let mut state = State::default();
        let slot = state.slot(pipeline.source, 0);
        state.slots.push_back(slot);
        let max_waiting = match delivery {
            Delivery::Collected { max_waiting_bytes } => max_waiting_bytes.max(1),
            _ => WAITING_PER_WORKER.saturating_mul(workers),
        };
        Self(Arc::new(Shared {
            operators: pipeline.operators,
            delivery,
            sharing: Sharing { workers, in_step: delivery == Delivery::InOrder },
            max_helpers: threads - 1,
            max_waiting,
            interrupt: options.interrupt.clone(),
            state: Mutex::new(state),
            changed: Condvar::new(),
            steps_done: AtomicU64::new(0),
        }))
    }

    /// The next batch, which is never empty, or `None` at the end.
    pub fn next(&self) -> Result<Option<Batch>> {
        let shared = &self.0;
        let mut state = shared.lock();
        loop {
            if let Some(error) = state.error.take() {
                return Err(error);
            }
            if state.stopped {
                return Ok(None);
            }
            if let Some(batch) = state.take_batch(shared.delivery) {
                shared.call_helpers(&mut state);
                return Ok(Some(batch));
            }
            if state.slots.is_empty() {
                let Some(operator) = shared.operators.get(state.operators_finished) else {
                    return Ok(None);
                };
                state.operators_finished += 1;
                let next = state.operators_finished;
                let slot = state.slot(Box::new(Finish(Arc::clone(operator))), next);
                state.slots.push_back(slot);
            }
            // The first task is the one being waited for, so it runs however many batches wait.
            let limit = if state.waiting < shared.max_waiting { usize::MAX } else { 1 };
            state = match state.slots.iter().take(limit).position(|slot| slot.task.is_some()) {
                Some(at) => shared.run(state, at),
                None => shared.wait(state),
            };
        }
    }

    pub fn stop(&self) {
        self.0.lock().stopped = true;
        self.0.changed.notify_all();
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.stopped = true;
        // Frees what the tasks hold now, instead of whenever the last helper gets to leave.
        let slots = std::mem::take(&mut state.slots);
        drop(state);
        drop(slots);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&'a self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let seen = self.steps_done.load(Ordering::Relaxed);
        let unchanged = || self.steps_done.load(Ordering::Relaxed) == seen;
        drop(state);
        (0..SPINS).take_while(|_| unchanged()).for_each(|_| std::hint::spin_loop());
        let mut state = self.lock();
        state.sleepers += 1;
        let waited = self.changed.wait_while(state, |state| unchanged() && !state.stopped);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        state
    }

    /// Does one step of the task in slot `at`, without the lock.
    fn run<'a>(
        self: &'a Arc<Self>,
        mut state: MutexGuard<'a, State>,
        at: usize,
    ) -> MutexGuard<'a, State> {
        let (id, Some(mut task)) = (state.slots[at].id, state.slots[at].task.take()) else {
            return state;
        };
        self.call_helpers(&mut state);
        drop(state);
        let step = catch_unwind(AssertUnwindSafe(|| {
            Interrupt::check(self.interrupt.as_ref())?;
            task.step(self)
        }))
        .unwrap_or_else(|_| Err(Error::internal("a thread panicked")));
        let weight = match (&step, self.delivery) {
            (Ok(Step::Batch(batch)), Delivery::Collected { .. }) => batch.size_bytes().max(1),
            _ => 1,
        };
        let first_operator = task.first_operator;
        let task = matches!(step, Ok(Step::Batch(_) | Step::Continue)).then_some(task);

        let mut state = self.lock();
        if let Some(at) = state.slots.iter().position(|slot| slot.id == id) {
            state.slots[at].done = task.is_none();
            state.slots[at].task = task;
            state.record(at, step, first_operator, weight);
        }
        self.steps_done.fetch_add(1, Ordering::Relaxed);
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
        state
    }

    fn call_helpers(self: &Arc<Self>, state: &mut State) {
        if state.helpers < self.max_helpers && state.waiting <= self.max_waiting / 2 {
            let idle_tasks = state.slots.iter().filter(|slot| slot.task.is_some());
            // A lone task is the caller's: handing it over would only add a wait.
            let wanted =
                (self.max_helpers - state.helpers).min(state.slots.len().saturating_sub(1));
            for _ in 0..idle_tasks.take(wanted).count() {
                state.helpers += 1;
                let shared = Arc::clone(self);
                rayon::spawn(move || shared.help());
            }
        }
    }

    fn help(self: Arc<Self>) {
        let mut state = self.lock();
        let mut last = None;
        while !state.stopped && state.waiting < self.max_waiting {
            // Staying with one task keeps its segment's filters and dictionaries in this core's cache.
            let idle = |slot: &Slot| slot.task.is_some();
            let own =
                last.and_then(|id| state.slots.iter().position(|slot| slot.id == id && idle(slot)));
            let Some(at) = own.or_else(|| state.slots.iter().position(idle)) else { break };
            let id = state.slots[at].id;
            state = self.run(state, at);
            last = state.slots.iter().take(at + 64).any(|slot| slot.id == id).then_some(id);
        }
        state.helpers -= 1;
    }
}

impl State {
    fn slot(&mut self, source: Box<dyn Source>, first_operator: usize) -> Slot {
        self.slots_made += 1;
        let task = Task { source, first_operator, pending: Vec::new() };
        Slot { id: self.slots_made, ready: VecDeque::new(), task: Some(task), done: false }
    }

    fn record(&mut self, at: usize, step: Result<Step>, first_operator: usize, weight: usize) {
        match step {
            Ok(Step::Batch(batch)) => {
                self.slots[at].ready.push_back((batch, weight));
                self.waiting += weight;
            }
            Ok(Step::Split(sources)) => {
                for (place, source) in (at + 1..).zip(sources) {
                    let slot = self.slot(source, first_operator);
                    self.slots.insert(place, slot);
                }
            }
            Ok(Step::Continue | Step::Done) => {}
            Err(error) if !self.stopped => (self.error, self.stopped) = (Some(error), true),
            Err(_) => {}
        }
        self.remove_if_spent(at);
    }

    fn remove_if_spent(&mut self, at: usize) {
        if self.slots[at].done && self.slots[at].ready.is_empty() {
            self.slots.remove(at);
        }
    }

    fn take_batch(&mut self, delivery: Delivery) -> Option<Batch> {
        let reach = if delivery == Delivery::AnyOrder && self.waiting > 0 { usize::MAX } else { 1 };
        let at = self.slots.iter().take(reach).position(|slot| !slot.ready.is_empty())?;
        let (batch, weight) = self.slots[at].ready.pop_front()?;
        self.waiting -= weight;
        self.remove_if_spent(at);
        Some(batch)
    }
}
