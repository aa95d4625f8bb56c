//! A planned SQL query, and its result, pulled a batch at a time by a caller that is not async.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::internal_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::StreamExt;
use skipstone::{Interrupt, Profile, QueryOptions};
use tokio::runtime::Runtime;

use super::limits::run_with_stack;
use super::memory;
use super::spellings::{renamed, with_names};
use super::spilling_rewrites::rewrite_for_spilling;
use crate::external;
use crate::plan::{OwnRuntime, interruptible};

/// How long DataFusion may work before the caller is asked whether to go on.
const PATIENCE: Duration = Duration::from_millis(50);

/// The rows of a SQL query, as an Arrow [`RecordBatchReader`]. Dropping it stops the query.
pub struct SqlRows {
    plan: Arc<dyn ExecutionPlan>,
    /// `None` once they have ended.
    batches: Option<SendableRecordBatchStream>,
    schema: SchemaRef,
    query: SqlQuery,
    options: QueryOptions,
    /// Whether it has been started again with operators that spill.
    is_spilling: bool,
    tables: Vec<skipstone::Table>,
    rows: u64,
    started: Instant,
    elapsed: Duration,
}

/// A query on the versions that its tables had when it was planned. It can be run many times.
#[derive(Clone)]
pub struct SqlQuery {
    pub(super) plan: LogicalPlan,
    pub(super) state: Arc<SessionState>,
    pub(super) names: Vec<String>,
    pub(super) notes: Vec<String>,
    pub(super) runtime: Arc<Runtime>,
    /// The operators and expression nodes of `plan`, which bound its depth.
    pub(super) node_count: usize,
}

/// Runs `work` on a stack that fits `node_count` nodes, and returns a panic as an error.
pub(super) fn run_guarded<T>(node_count: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    run_with_stack(node_count, || catch_unwind(AssertUnwindSafe(work))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        internal_err!("panicked: {}", text.or(panic.downcast_ref().copied()).unwrap_or_default())
    })
}

impl SqlQuery {
    /// The columns that it will yield.
    pub fn schema(&self) -> SchemaRef {
        self.named(self.plan.schema().as_arrow())
    }

    /// Its logical plan, before it is optimized.
    pub fn plan(&self) -> &LogicalPlan {
        &self.plan
    }

    /// What was guessed about the files that it reads, in words.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn named(&self, schema: &Schema) -> SchemaRef {
        let mut names = self.names.iter().cloned();
        with_names(schema, |_| names.next())
    }

    /// The same query, keeping only its first `rows` rows.
    pub fn limit(self, rows: u64) -> Result<Self> {
        if matches!(self.plan, LogicalPlan::Explain(_) | LogicalPlan::Analyze(_)) {
            return Ok(self);
        }
        let limited = LogicalPlanBuilder::from(self.plan)
            .limit(0, Some(rows.min(i64::MAX as u64) as usize))?;
        Ok(Self { plan: limited.build()?, ..self })
    }

    /// The same query, to be planned in the state that `change` makes of its own.
    pub fn with_state(self, change: impl FnOnce(SessionState) -> SessionState) -> Self {
        Self { state: Arc::new(change(Arc::unwrap_or_clone(self.state))), ..self }
    }

    /// Starts the query. `options` say how Skipstone runs its joins.
    pub fn execute(&self, options: QueryOptions) -> Result<SqlRows> {
        let started = Instant::now();
        let (plan, batches) = self.start(&options, OwnRuntime { is_spilling: false })?;
        Ok(SqlRows {
            schema: self.named(&plan.schema()),
            plan,
            batches: Some(batches),
            query: self.clone(),
            options,
            is_spilling: false,
            tables: run_guarded(self.node_count, || crate::SkipstoneTable::find_all(&self.plan))?,
            rows: 0,
            started,
            elapsed: started.elapsed(),
        })
    }

    fn start(
        &self,
        options: &QueryOptions,
        own_runtime: OwnRuntime,
    ) -> Result<(Arc<dyn ExecutionPlan>, SendableRecordBatchStream)> {
        let config = self.state.config().clone().with_extension(Arc::new(options.clone()));
        let config = config.with_extension(Arc::new(own_runtime));
        let context = Arc::new(TaskContext::from(&*self.state).with_session_config(config));
        let start = async {
            let plan = interruptible(self.state.create_physical_plan(&self.plan).await?)?;
            execute_stream(Arc::clone(&plan), context).map(|batches| (plan, batches))
        };
        run_guarded(self.node_count, || self.runtime.block_on(start))
    }
}

impl SqlRows {
    fn poll_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batches) = self.batches.as_mut() else { return Ok(None) };
        let poll = async {
            while !self.options.interrupt.as_ref().is_some_and(Interrupt::is_due) {
                if let Ok(next) = tokio::time::timeout(PATIENCE, batches.next()).await {
                    return next.transpose();
                }
            }
            Err(external(skipstone::Error::from(skipstone::storage::Error::Interrupted)))
        };
        run_guarded(self.query.node_count, || self.query.runtime.block_on(poll))
    }

    fn restart_spilling(&mut self) -> Result<Option<RecordBatch>> {
        (self.batches, self.is_spilling) = (None, true);
        let SqlQuery { plan, state, node_count, .. } = self.query.clone();
        let plan = run_guarded(node_count, || rewrite_for_spilling(plan))?;
        let state = memory::create_spilling_state(Arc::unwrap_or_clone(state))?.into();
        let (plan, batches) = SqlQuery { plan, state, ..self.query.clone() }
            .start(&self.options, OwnRuntime { is_spilling: true })?;
        (self.plan, self.batches) = (plan, Some(batches));
        self.poll_batch()
    }

    /// Like `next`, with DataFusion's own error type.
    pub fn next_batch(&mut self) -> Option<Result<RecordBatch>> {
        self.batches.as_ref()?;
        self.tables.iter().for_each(|table| table.record_read());
        let mut next = self.poll_batch();
        if let Err(DataFusionError::ResourcesExhausted(_)) =
            next.as_ref().map_err(DataFusionError::find_root)
            && self.rows == 0
            && !self.is_spilling
        {
            next = self.restart_spilling();
        }
        let next = next.transpose();
        self.elapsed = self.started.elapsed();
        match &next {
            Some(Ok(batch)) => self.rows += batch.num_rows() as u64,
            _ => self.batches = None,
        }
        Some(next?.and_then(|batch| renamed(batch, &self.schema)))
    }

    /// The physical plan that is being run.
    pub fn plan(&self) -> &Arc<dyn ExecutionPlan> {
        &self.plan
    }

    /// What Skipstone has read and skipped so far; once the rows have ended, in all.
    pub fn profile(&self) -> Profile {
        let mut profile = crate::profile(&self.plan);
        (profile.rows, profile.time_ms) = (self.rows, self.elapsed.as_secs_f64() * 1e3);
        profile
    }
}

impl Drop for SqlRows {
    fn drop(&mut self) {
        // The optimizer can turn a wide condition into a deep one, whose `drop` recurses.
        let plan =
            std::mem::replace(&mut self.plan, Arc::new(EmptyExec::new(Arc::clone(&self.schema))));
        let tree = (self.batches.take(), plan);
        run_with_stack(self.query.node_count, || drop(tree));
    }
}

impl Iterator for SqlRows {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_batch()?.map_err(|error| {
            ArrowError::ExternalError(match error.find_root() {
                DataFusionError::External(_) => error.into(),
                _ => crate::message(&error).into(),
            })
        }))
    }
}

impl RecordBatchReader for SqlRows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}
