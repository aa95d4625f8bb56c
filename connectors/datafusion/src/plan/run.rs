//! One execution of a fragment: its query, shared out among DataFusion's partitions.
//!
//! A step blocks until it has a batch, which takes long if few rows match. So it runs on a thread
//! that may block, and stops when its stream is dropped. In a [`Session`](crate::Session)'s own
//! runtime it runs on DataFusion's threads, where the next operator finds each batch in the cache,
//! unless it must wait for one of DataFusion's streams.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::arrow::array::{
    ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions, UInt64Array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};
use skipstone::storage::footprint::compact_strings;
use skipstone::{Interrupt, Profile, Profiler, Query, QueryOptions, Rows};
use tokio::runtime::Handle;

use super::dynamic::DynamicFilter;
use super::{Plan, SkipstoneExec};
use crate::external;

/// The extension of a `SessionConfig` whose runtime has no other tasks, and is stopped by an [`Interrupt`].
pub(crate) struct OwnRuntime {
    /// Whether batches must be cut to the configured size, and own no more memory than they use.
    pub is_spilling: bool,
}

/// Counts its stream out of the run's open partitions when it is dropped.
struct PartitionGuard(Arc<AtomicUsize>);

impl Drop for PartitionGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) struct Run {
    query: Query,
    partitions: usize,
    /// The query is interrupted when it reaches 0.
    open_partition_count: Arc<AtomicUsize>,
    uses_blocking_threads: bool,
    max_batch_rows: Option<usize>,
    filters: Vec<DynamicFilter>,
    /// The partitions that no stream has taken yet, once the build sides have been read.
    started: OnceLock<Result<Mutex<Vec<Rows>>, Arc<DataFusionError>>>,
    profiler: OnceLock<Profiler>,
}

impl Run {
    pub fn new(exec: &SkipstoneExec, context: Arc<TaskContext>) -> Result<Self> {
        let mut inputs = exec.inputs.iter();
        let runtime = Handle::try_current().map_err(external)?;
        let (mut query, names) = exec.fragment.query(&exec.runtime_filters, &mut |schema| {
            let batches = inputs.next().map(|plan| batches_of(plan, &context, &runtime));
            Query::from_reader(
                "input",
                RecordBatchIterator::new(batches.into_iter().flatten(), schema),
            )
        });
        let mut filters = Vec::new();
        for (filter, arriving) in
            exec.dynamic_filters.iter().flat_map(|expr| DynamicFilter::of(expr, &exec.schema()))
        {
            query = query.arriving_filter(&names[filter.column], arriving);
            filters.push(filter);
        }
        let config = context.session_config();
        let options =
            config.get_extension::<QueryOptions>().map(Arc::unwrap_or_clone).unwrap_or_default();
        let threads = options.threads.or(Some(config.target_partitions()));
        let own_runtime = config.get_extension::<OwnRuntime>();
        let open_partition_count = Arc::new(AtomicUsize::new(exec.partitions()));
        let (open_count, callers) = (Arc::clone(&open_partition_count), options.interrupt.clone());
        let interrupt = Some(Interrupt::new(move || {
            open_count.load(Ordering::Relaxed) == 0
                || callers.as_ref().is_some_and(Interrupt::is_due)
        }));
        Ok(Self {
            query: query.select(names).options(QueryOptions { threads, interrupt, ..options }),
            open_partition_count,
            partitions: exec.partitions(),
            uses_blocking_threads: !exec.inputs.is_empty() || own_runtime.is_none(),
            max_batch_rows: own_runtime.filter(|own| own.is_spilling).map(|_| config.batch_size()),
            filters,
            started: OnceLock::new(),
            profiler: OnceLock::new(),
        })
    }

    pub fn profile(&self) -> Option<Profile> {
        self.profiler.get().map(Profiler::profile)
    }

    /// One partition's batches, in the types of `schema`.
    pub fn stream(
        self: Arc<Self>,
        schema: SchemaRef,
        metrics: BaselineMetrics,
    ) -> SendableRecordBatchStream {
        let (run, output) = (Arc::clone(&self), Arc::clone(&schema));
        let guard = PartitionGuard(Arc::clone(&self.open_partition_count));
        let next = move |mut rows: Rows| {
            let _owned_by_stream = &guard;
            let (run, schema, metrics) = (Arc::clone(&run), Arc::clone(&output), metrics.clone());
            async move {
                let pull = move || {
                    let _timer = metrics.elapsed_compute().timer();
                    let Some(batch) = rows.next_batch().transpose().map_err(unwrapped)? else {
                        return Ok(None);
                    };
                    Ok(Some((conformed(batch, schema)?.record_output(&metrics), rows)))
                };
                run.step(pull).await
            }
        };
        let max_batch_rows = self.max_batch_rows;
        let batches = stream::once(async move {
            let run = Arc::clone(&self);
            self.step(move || run.take_partition()).await.map(|rows| stream::try_unfold(rows, next))
        });
        let batches = batches.try_flatten();
        let Some(max_rows) = max_batch_rows else {
            return Box::pin(RecordBatchStreamAdapter::new(schema, batches));
        };
        let pieces = batches.map_ok(move |batch| stream::iter(split_batch(batch, max_rows)));
        Box::pin(RecordBatchStreamAdapter::new(schema, pieces.try_flatten()))
    }

    /// The others block while the first starts the query. If they awaited it, Tokio would wake
    /// them on the first one's thread, where they would sit until it had done all the work.
    fn take_partition(&self) -> Result<Rows> {
        let start = || {
            let partitions = match self.partitions {
                1 => self.query.clone().execute().map(|rows| vec![rows]),
                count => self.query.clone().partitions(count),
            };
            let partitions = partitions.map_err(|error| Arc::new(unwrapped(error)))?;
            partitions.iter().for_each(|rows| _ = self.profiler.set(rows.profiler()));
            Ok(Mutex::new(partitions))
        };
        let partitions = self.started.get_or_init(start).as_ref().map_err(DataFusionError::from)?;
        let taken = partitions.lock().unwrap_or_else(PoisonError::into_inner).pop();
        taken.ok_or_else(|| internal_datafusion_err!("Skipstone was asked for too many partitions"))
    }

    /// Passes on any filter that has changed, and then does some `work`.
    async fn step<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.filters.iter().for_each(DynamicFilter::refresh);
        match self.uses_blocking_threads {
            true => tokio::task::spawn_blocking(work).await.map_err(external)?,
            false => work(),
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.query).finish()
    }
}

/// The batches of `plan`, which starts when the first is asked for.
fn batches_of(
    plan: &Plan,
    context: &Arc<TaskContext>,
    runtime: &Handle,
) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + use<> {
    let (plan, context, runtime) = (Arc::clone(plan), Arc::clone(context), runtime.clone());
    let mut batches =
        stream::once(async { execute_stream(plan, context) }).try_flatten().boxed().fuse();
    std::iter::from_fn(move || Some(runtime.block_on(batches.next())?.map_err(ArrowError::from)))
}

/// Copies `batch` in pieces. A slice would be charged for all the buffers that it shares.
fn split_batch(batch: RecordBatch, max_rows: usize) -> impl Iterator<Item = Result<RecordBatch>> {
    (0..batch.num_rows()).step_by(max_rows).map(move |start| {
        let end = batch.num_rows().min(start + max_rows);
        let indices = UInt64Array::from_iter_values(start as u64..end as u64);
        let copy = |column: &ArrayRef| Ok(compact_strings(&take(column, &indices, None)?, 1));
        let columns = batch.columns().iter().map(copy).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(indices.len()));
        Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
    })
}

/// An input's error is DataFusion's own, and goes back as it came.
fn unwrapped(error: skipstone::Error) -> DataFusionError {
    match error {
        skipstone::Error::Input { cause: ArrowError::ExternalError(cause), .. } => cause.into(),
        skipstone::Error::Input { cause, .. } => cause.into(),
        other => external(other),
    }
}

/// `batch` in the types of `schema`. A column that has its type already is not copied.
fn conformed(batch: RecordBatch, schema: SchemaRef) -> Result<RecordBatch> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        match column.data_type() == field.data_type() {
            true => Ok(Arc::clone(column)),
            false => cast_with_options(column, field.data_type(), &strictly),
        }
    });
    let columns = columns.collect::<Result<_, _>>()?;
    Ok(RecordBatch::try_new_with_options(
        schema,
        columns,
        &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
    )?)
}
