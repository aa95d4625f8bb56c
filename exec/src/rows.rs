//! A running query's result: Arrow batches, made a few ahead of the caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::profile::Recorder;
use crate::run::{Delivery, Driver, limit_thread_count};
use crate::{Error, Profile, Query, Result, plan};

/// The rows of a query, as an Arrow [`RecordBatchReader`]. Dropping it stops the query.
///
/// Text comes as `Utf8View`, binary data as `BinaryView`, and decimals as `Decimal128`.
pub struct Rows(Arc<Running>);

struct Running {
    driver: Driver,
    schema: SchemaRef,
    rows_left: AtomicU64,
    recorder: Arc<Recorder>,
    tables: Vec<crate::Table>,
}

impl Rows {
    pub(crate) fn start(query: &Query, threads: usize) -> Result<Self> {
        Self::run(plan::resolve(query)?, query, threads, threads)
    }

    /// The ID in `table`, with which `query` starts, of each row that it gives.
    pub(crate) fn row_ids(query: &Query, table: &crate::Table) -> Result<Self> {
        let threads = query.options.thread_count();
        Self::run(plan::resolve(query)?.row_ids_of(table)?, query, threads, threads)
    }

    pub(crate) fn partitions(query: &Query, count: usize) -> Result<Vec<Self>> {
        let Self(running) = Self::run(plan::resolve(query)?, query, 1, count)?;
        Ok((0..count).map(|_| Self(Arc::clone(&running))).collect())
    }

    /// Runs on `threads` threads of ours, with work enough for `workers` threads in all.
    fn run(
        mut resolved: plan::Resolved,
        query: &Query,
        threads: usize,
        workers: usize,
    ) -> Result<Self> {
        let recorder = Arc::new(Recorder::new());
        let in_order = resolved.keeps_order && threads == workers;
        let delivery = if in_order { Delivery::InOrder } else { Delivery::AnyOrder };
        let (schema, limit) = (Arc::clone(&resolved.schema), resolved.limit);
        let builders = threads.max(query.options.threads.unwrap_or(1));
        let has_joins = !resolved.keeps_order;
        let has_own_workers = threads == workers;
        let [threads, builders] = [threads, builders].map(|count| {
            if has_joins { limit_thread_count(count, query.options.memory_limit) } else { count }
        });
        let workers = if has_own_workers { threads } else { workers };
        let tables = std::mem::take(&mut resolved.tables);
        let pipeline = plan::compile(resolved, &query.options, builders, &recorder)?;
        Ok(Self(Arc::new(Running {
            driver: Driver::new(pipeline, delivery, (threads, workers), &query.options),
            schema,
            rows_left: AtomicU64::new(limit),
            recorder,
            tables,
        })))
    }

    /// Reads to the end, and says how many rows were left.
    pub fn count_rows(&mut self) -> Result<u64> {
        std::iter::from_fn(|| self.next_batch()).map(|batch| Ok(batch?.num_rows() as u64)).sum()
    }

    /// Like `next`, with Skipstone's own error type.
    pub fn next_batch(&mut self) -> Option<Result<RecordBatch>> {
        let next = self.pull().transpose();
        if !matches!(next, Some(Ok(_))) {
            self.0.recorder.finish();
        }
        next
    }

    fn pull(&self) -> Result<Option<RecordBatch>> {
        let Running { driver, schema, rows_left, recorder, tables } = &*self.0;
        tables.iter().for_each(|table| table.record_read());
        let Some(batch) =
            (rows_left.load(Relaxed) > 0).then(|| driver.next()).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let left =
            rows_left.update(Relaxed, Relaxed, |left| left.saturating_sub(batch.rows as u64));
        let rows = (batch.rows as u64).min(left) as usize;
        if left <= batch.rows as u64 {
            driver.stop();
        }
        recorder.add_rows(rows as u64);
        let batch = batch.first(rows);
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(schema), batch.columns, &options);
        Ok((rows > 0).then_some(batch.map_err(Error::internal)?))
    }

    /// What the query has read and skipped so far; once the rows have ended, in all.
    pub fn profile(&self) -> Profile {
        self.0.recorder.snapshot()
    }

    /// A way to get the profile after the rows have been given away.
    pub fn profiler(&self) -> Profiler {
        Profiler(Arc::clone(&self.0.recorder))
    }
}

/// Gives the profile of a query whose [`Rows`] are elsewhere, or gone.
pub struct Profiler(Arc<Recorder>);

impl Profiler {
    /// As [`Rows::profile`].
    pub fn profile(&self) -> Profile {
        self.0.snapshot()
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_batch()?.map_err(Into::into))
    }
}

impl RecordBatchReader for Rows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rows").field("schema", &self.0.schema).finish_non_exhaustive()
    }
}
