//! A fragment, run on some of the segments of its largest table.
//!
//! The shares of segments are the rows of an in-memory input, one to a partition, because that is a
//! leaf which Ballista knows how to cut up. So a task is sent only its own segments.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{Count, Metric, MetricValue, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{TryStreamExt, future, stream};
use serde::{Deserialize, Serialize};
use skipstone::{Interrupt, Profile, QueryOptions, RuntimeFilter, Table};
use skipstone_datafusion::SkipstoneExec;
use skipstone_datafusion::plan::{Fragment, Plan, properties};

use super::{decode, encode};
use crate::plan::with_table;

/// What is done with each share.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScanWork {
    /// Its number among the query's scans.
    pub id: usize,
    /// With no segments in the table that is shared out.
    pub fragment: Fragment,
    pub filters: Vec<(usize, RuntimeFilter)>,
    pub runtime_filters: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    pub number: usize,
    pub table: Table,
}

/// It travels as the name of a metric, since Ballista keeps those of the tasks that count.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShareReport {
    pub scan: usize,
    pub share: usize,
    pub profile: Profile,
}

/// All that the scheduler needs to know. The work stays encoded, so its filters are only copied there.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Outline {
    description: String,
    estimated_rows: usize,
    work: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct ScanExec {
    shares: Plan,
    pub(super) outline: Arc<Outline>,
    properties: Arc<PlanProperties>,
    started: Arc<Mutex<Vec<Started>>>,
    resources: TaskResources,
}

/// What a scan gets from the executor that runs it.
#[derive(Clone, Debug, Default)]
struct TaskResources {
    /// The spill directory and the interrupt.
    options: QueryOptions,
    /// How many scan partitions share the task's memory pool.
    partition_count: usize,
}

/// Returns a task's `plan`, with scans that spill to `spill_directory` and stop on `interrupt`.
pub(super) fn assign_resources(
    plan: Plan,
    spill_directory: &Path,
    interrupt: &Interrupt,
) -> Result<Plan> {
    let options = QueryOptions {
        temp_dir: Some(spill_directory.to_owned()),
        interrupt: Some(interrupt.clone()),
        ..QueryOptions::default()
    };
    let resources = TaskResources { options, partition_count: count_scan_partitions(&plan) };
    let assign = |node: Plan| {
        let Some(scan) = node.downcast_ref::<ScanExec>() else { return Ok(Transformed::no(node)) };
        let resources = resources.clone();
        let scan = ScanExec { resources, ..scan.with_shares(Arc::clone(&scan.shares)) };
        Ok(Transformed::yes(Arc::new(scan) as Plan))
    };
    plan.transform_up(assign).data()
}

fn count_scan_partitions(plan: &Plan) -> usize {
    match plan.is::<ScanExec>() {
        true => plan.output_partitioning().partition_count(),
        false => plan.children().into_iter().map(count_scan_partitions).sum(),
    }
}

#[derive(Debug)]
struct Started {
    partition: usize,
    scan: usize,
    share: usize,
    exec: Arc<SkipstoneExec>,
}

impl ScanExec {
    pub fn plan(
        work: &ScanWork,
        shares: &[Share],
        schema: SchemaRef,
        estimated_rows: usize,
    ) -> Result<Self> {
        let column = Arc::new(Schema::new(vec![Field::new("share", DataType::Binary, false)]));
        let partition = |share: &Share| {
            let row = BinaryArray::from_vec(vec![&encode(share)?]);
            Ok(vec![RecordBatch::try_new(Arc::clone(&column), vec![Arc::new(row)])?])
        };
        let partitions = shares.iter().map(partition).collect::<Result<Vec<_>>>()?;
        let segments: usize = shares.iter().map(|share| share.table.segments().len()).sum();
        let description = format!(
            "{}, segments={segments}, global_filters={}",
            work.fragment,
            work.filters.len()
        );
        let outline = Outline { description, estimated_rows, work: encode(work)? };
        Ok(Self::new(
            MemorySourceConfig::try_new_exec(&partitions, column, None)?,
            schema,
            outline.into(),
        ))
    }

    pub(super) fn new(shares: Plan, schema: SchemaRef, outline: Arc<Outline>) -> Self {
        let properties = properties(schema, shares.output_partitioning().partition_count());
        Self {
            shares,
            outline,
            properties,
            started: Arc::default(),
            resources: TaskResources::default(),
        }
    }

    fn with_shares(&self, shares: Plan) -> Self {
        let resources = self.resources.clone();
        Self { resources, ..Self::new(shares, self.schema(), Arc::clone(&self.outline)) }
    }

    /// Returns the memory limit of one partition's joins. The task's scans get half of its pool,
    /// and the operators above them get the rest.
    fn get_memory_limit(&self, context: &TaskContext) -> Option<usize> {
        let MemoryLimit::Finite(pool_bytes) = context.memory_pool().memory_limit() else {
            return None;
        };
        Some(pool_bytes / 2 / self.resources.partition_count.max(1))
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ScanExec: {}", self.outline.description)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.shares]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(self.with_shares(inputs.swap_remove(0))))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let num_rows = Precision::Inexact(self.outline.estimated_rows);
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema()) }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let mut metrics = MetricsSet::new();
        for Started { partition, scan, share, exec } in
            &*self.started.lock().unwrap_or_else(PoisonError::into_inner)
        {
            let report =
                exec.profile().map(|profile| ShareReport { scan: *scan, share: *share, profile });
            let Some(text) = report.and_then(|report| serde_json::to_string(&report).ok()) else {
                continue;
            };
            let value = MetricValue::Count { name: text.into(), count: Count::new() };
            metrics.push(Arc::new(Metric::new(value, Some(*partition))));
        }
        Some(metrics)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let work: ScanWork = decode(&self.outline.work)?;
        let rows = self.shares.execute(partition, Arc::clone(&context))?;
        let options = QueryOptions {
            threads: Some(1),
            runtime_filters: work.runtime_filters,
            memory_limit: self.get_memory_limit(&context),
            ..self.resources.options.clone()
        };
        let reservation = MemoryConsumer::new(self.name()).register(context.memory_pool());
        if work.fragment.sources().len() > 1 {
            reservation.grow(options.memory_limit.unwrap_or(0));
        }
        let config = context.session_config().clone().with_extension(Arc::new(options));
        let context = Arc::new(
            TaskContext::default().with_session_config(config).with_runtime(context.runtime_env()),
        );
        let (schema, started) = (self.schema(), Arc::clone(&self.started));
        let start = move |Share { number, table }| {
            let _held_until_stream_is_dropped = &reservation;
            let (fragment, config) = (with_table(&work.fragment, &table), context.session_config());
            let exec =
                SkipstoneExec::new(fragment, Vec::new(), Arc::clone(&schema), config.options());
            let filter = |exec: SkipstoneExec, (at, filter): (usize, _)| {
                exec.with_runtime_filter(at, filter)
            };
            let exec = Arc::new(work.filters.iter().cloned().fold(exec.in_one_partition(), filter));
            let batches = exec.execute(0, Arc::clone(&context));
            let mut started = started.lock().unwrap_or_else(PoisonError::into_inner);
            started.push(Started { partition, scan: work.id, share: number, exec });
            future::ready(batches)
        };
        let shares = |batch: RecordBatch| {
            let encoded = batch.column(0).as_binary::<i32>().iter().flatten();
            stream::iter(encoded.map(decode).collect::<Vec<_>>())
        };
        let batches = rows.map_ok(shares).try_flatten().and_then(start).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
