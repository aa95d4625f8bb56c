//! Runs pipelines: sources that make batches, and operators that batches then flow through.
//!
//! All work comes in steps of about one batch that never wait on each other, so any thread can do
//! any step: ours, or a caller's own.

mod batch;
mod collect;
mod driver;
mod memory;
mod operators;

use std::sync::Arc;

pub(crate) use batch::{BATCH_BYTES, BATCH_ROWS, Batch, BatchFilter};
pub(crate) use collect::Collector;
pub(crate) use driver::{Delivery, Driver};
pub(crate) use memory::{Memory, Reservation};
pub use memory::{default_memory_limit, limit_thread_count};
pub(crate) use operators::{Coalesce, Convert, Filter, Output, Project};

use crate::Result;

pub(crate) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// What a source did in one step.
pub(crate) enum Step {
    Batch(Batch),
    /// It ended, and these sources take its place, in this order.
    Split(Vec<Box<dyn Source>>),
    /// It has more to do.
    Continue,
    Done,
}

/// How the driver wants work cut up.
#[derive(Clone, Copy)]
pub(crate) struct Sharing {
    pub workers: usize,
    /// Whether workers must stay close together, because results wait for earlier ones.
    pub in_step: bool,
}

pub(crate) trait Source: Send {
    fn step(&mut self, sharing: Sharing) -> Result<Step>;
}

impl Source for Batches {
    fn step(&mut self, _: Sharing) -> Result<Step> {
        Ok(self.next().transpose()?.map_or(Step::Done, Step::Batch))
    }
}

pub(crate) trait Operator: Send + Sync {
    /// The batches that `batch` becomes.
    fn apply(self: Arc<Self>, batch: Batch) -> Result<Batches>;

    /// The sources of what is left to output once all input has been applied.
    fn finish(self: Arc<Self>) -> Result<Vec<Box<dyn Source>>> {
        Ok(Vec::new())
    }
}

pub(crate) struct Pipeline {
    pub source: Box<dyn Source>,
    pub operators: Vec<Arc<dyn Operator>>,
}

impl Pipeline {
    pub fn new(source: impl Source + 'static) -> Self {
        Self { source: Box::new(source), operators: Vec::new() }
    }

    pub fn then(mut self, operator: impl Operator + 'static) -> Self {
        self.operators.push(Arc::new(operator));
        self
    }
}

pub(crate) fn one(batch: Batch) -> Batches {
    Box::new(std::iter::once(Ok(batch)))
}

/// `batches`, with any that are longer than [`BATCH_ROWS`] cut up.
pub(crate) fn pieces_of(batches: impl Iterator<Item = Result<Batch>> + Send + 'static) -> Batches {
    Box::new(batches.flat_map(|batch| -> Batches {
        match batch {
            Ok(batch) => Box::new(batch.pieces(BATCH_ROWS).map(Ok)),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }))
}
