//! The node of a DataFusion plan that stands for a Skipstone query.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::tree_node::{TreeNode, TreeNodeIterator, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, DynamicFilterTracking, EquivalenceProperties};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, Partitioning,
    PlanProperties,
};
use skipstone::{Profile, RuntimeFilter, format_count};

use super::run::Run;
use super::{Fragment, PhysicalExprRef, Plan};

/// Tables with fewer pages than this in all are not worth a second partition.
const MIN_SHARED_PAGES: usize = 64;
const ONE_BATCH_ROWS: usize = 16 << 10;

/// Scans, filters and joins that Skipstone runs. Its children are the build sides that DataFusion computes.
///
/// Its partitions share the work, so a row may come out of any.
#[derive(Clone, Debug)]
pub struct SkipstoneExec {
    pub(super) fragment: Arc<Fragment>,
    pub(super) inputs: Vec<Plan>,
    /// Filters on the columns of the output, which only prune.
    pub(super) runtime_filters: Vec<(usize, RuntimeFilter)>,
    /// Filters on the output that DataFusion fills in, and applies too, while it runs.
    pub(super) dynamic_filters: Vec<PhysicalExprRef>,
    properties: Arc<PlanProperties>,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    /// The latest run, and the partitions that have been asked of it.
    run: Mutex<Option<(Arc<Run>, Vec<usize>)>>,
    metrics: ExecutionPlanMetricsSet,
}

/// Those of a node whose rows stream out of this many `partitions`, in no set order.
pub fn properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (equivalences, partitioning) =
        (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(
        equivalences,
        partitioning,
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

impl SkipstoneExec {
    /// The rows of `fragment` in the types of `schema`, with one of `inputs` for each input that it has.
    pub fn new(
        fragment: Fragment,
        inputs: Vec<Plan>,
        schema: SchemaRef,
        config: &ConfigOptions,
    ) -> Self {
        let pages: usize = fragment
            .tables()
            .flat_map(|table| table.segments())
            .map(|entry| entry.page_count())
            .sum();
        // Skipstone's own threads share a short result's scan, and what follows is little work.
        let is_shared = pages >= MIN_SHARED_PAGES && !fragment.is_short(ONE_BATCH_ROWS);
        let properties =
            properties(schema, if is_shared { config.execution.target_partitions } else { 1 });
        Self {
            fragment: fragment.into(),
            inputs,
            runtime_filters: Vec::new(),
            dynamic_filters: Vec::new(),
            properties,
            state: Arc::default(),
        }
    }

    /// A copy that has not run.
    fn fresh(&self) -> Self {
        Self { state: Arc::default(), ..self.clone() }
    }

    /// What it runs.
    pub fn fragment(&self) -> &Fragment {
        &self.fragment
    }

    /// The filters that it has been given, each with the position of its column.
    pub fn runtime_filters(&self) -> &[(usize, RuntimeFilter)] {
        &self.runtime_filters
    }

    /// The same, free to leave out the rows whose `column` does not pass `filter`.
    pub fn with_runtime_filter(&self, column: usize, filter: RuntimeFilter) -> Self {
        let mut filtered = self.fresh();
        filtered.runtime_filters.push((column, filter));
        filtered
    }

    /// The same, with all its rows in one partition.
    pub fn in_one_partition(&self) -> Self {
        Self { properties: properties(self.schema(), 1), ..self.fresh() }
    }

    pub(super) fn partitions(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    fn run(&self) -> MutexGuard<'_, Option<(Arc<Run>, Vec<usize>)>> {
        self.state.run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What it has read and skipped, if it has started.
    pub fn profile(&self) -> Option<Profile> {
        self.run().as_ref()?.0.profile()
    }
}

/// The scans and joins of all the [`SkipstoneExec`] nodes in a plan that has run.
///
/// The rows and the time are those of the whole query, so they are left to the caller.
pub fn profile(plan: &Plan) -> Profile {
    let mut all = Profile::default();
    let _ = plan.apply(|node| {
        if let Some(part) = node.downcast_ref().and_then(SkipstoneExec::profile) {
            all.scans.extend(part.scans);
            all.joins.extend(part.joins);
        }
        Ok(TreeNodeRecursion::Continue)
    });
    all
}

impl DisplayAs for SkipstoneExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if format == DisplayFormatType::TreeRender { "" } else { "SkipstoneExec: " };
        write!(f, "{name}{}", self.fragment)?;
        if !self.dynamic_filters.is_empty() {
            write!(f, ", dynamic_filters={}", self.dynamic_filters.len())?;
        }
        for scan in self.profile().into_iter().flat_map(|profile| profile.scans) {
            let funnel = scan
                .page_map
                .funnel()
                .map(|(stage, pages)| format!("{} {stage}", format_count(pages)));
            write!(f, ", {}=[{}]", scan.table, funnel.join(" > "))?;
        }
        Ok(())
    }
}

impl ExecutionPlan for SkipstoneExec {
    fn name(&self) -> &str {
        "SkipstoneExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![Distribution::SinglePartition; self.inputs.len()])
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { inputs, ..self.fresh() }))
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(Arc::new(Self { dynamic_filters: Vec::new(), ..self.fresh() }))
    }

    /// A join fills in its filter only if it finds it here.
    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.dynamic_filters.iter().apply_until_stop(visit)
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Plan>> {
        // An aggregate's filter can drop rows that its other aggregates need, and looks like any other.
        if config.optimizer.enable_aggregate_dynamic_filter_pushdown {
            return Ok(FilterPushdownPropagation::all_unsupported(offered));
        }
        let filters = offered.parent_filters.iter().map(|parent| Arc::clone(&parent.filter));
        let mut updated = self.fresh();
        updated
            .dynamic_filters
            .extend(filters.filter(|filter| {
                DynamicFilterTracking::classify(filter).contains_dynamic_filter()
            }));
        // They only prune, so whoever offered them must still apply them.
        let outcome = FilterPushdownPropagation::all_unsupported(offered);
        Ok(match updated.dynamic_filters.len() > self.dynamic_filters.len() {
            true => outcome.with_updated_node(Arc::new(updated)),
            false => outcome,
        })
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(match args.partition() {
            Some(_) if self.partitions() > 1 => Statistics::new_unknown(&self.schema()),
            _ => self.fragment.statistics(&self.schema()),
        }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.state.metrics.clone_inner())
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut latest = self.run();
        // A partition that is asked for twice starts the query again.
        let (run, asked) = match latest.take().filter(|(_, asked)| !asked.contains(&partition)) {
            Some(going) => latest.insert(going),
            None => latest.insert((Arc::new(Run::new(self, context)?), Vec::new())),
        };
        asked.push(partition);
        Ok(Arc::clone(run)
            .stream(self.schema(), BaselineMetrics::new(&self.state.metrics, partition)))
    }
}
