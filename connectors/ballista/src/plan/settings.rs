//! DataFusion's settings and optimizer, held to the plans that Ballista splits into stages rightly.
//!
//! DataFusion's own joins always shuffle. Ballista can turn a broadcast into a shuffle after the
//! nodes above have been planned for one partition.

use std::sync::Arc;

use ballista_core::extension::SessionConfigExt;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_empty_array};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::prelude::SessionConfig;
use skipstone_datafusion::plan::Plan;

use crate::MAX_MESSAGE_BYTES;

/// `config`, for a cluster whose shuffles have this many `partitions`.
pub(crate) fn for_cluster(config: SessionConfig, partitions: usize) -> SessionConfig {
    let mut config = config
        .upgrade_for_ballista()
        .with_target_partitions(partitions.max(2))
        .with_ballista_adaptive_query_planner(false)
        .with_ballista_broadcast_join_threshold_bytes(0)
        .with_ballista_grpc_client_max_message_size(MAX_MESSAGE_BYTES);
    let options = config.options_mut();
    options.optimizer.prefer_hash_join = true;
    // As joins, scalar subqueries would give all their rows. The client runs them first.
    options.optimizer.enable_physical_uncorrelated_scalar_subquery = true;
    options.optimizer.hash_join_single_partition_threshold = 0;
    options.optimizer.hash_join_single_partition_threshold_rows = 0;
    options.execution.use_row_number_estimates_to_optimize_partitioning = false;
    config
}

pub(crate) fn optimized(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let mut rules = PhysicalOptimizer::new().rules.into_iter();
    let plan = rules.try_fold(plan, |plan, rule| rule.optimize(plan, config))?;
    plan.transform_up(|node| in_one_task(node)?.transform_data(as_memory)).data()
}

/// A leaf of no rows or one, as rows in memory. Ballista puts those in its place for the tasks of a
/// union's other branches, and then discards their metrics, which do not line up with this one's.
fn as_memory(plan: Plan) -> Result<Transformed<Plan>> {
    let (schema, rows) = match (plan.is::<EmptyExec>(), plan.is::<PlaceholderRowExec>()) {
        (true, _) => (plan.schema(), 0),
        (_, true) => (Arc::new(Schema::empty()), 1),
        _ => return Ok(Transformed::no(plan)),
    };
    let columns = schema.fields().iter().map(|field| new_empty_array(field.data_type())).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options)?;
    let partitions = vec![vec![batch]; plan.output_partitioning().partition_count()];
    Ok(Transformed::yes(MemorySourceConfig::try_new_exec(&partitions, schema, None)?))
}

/// A join without keys learns which left rows matched only if one task sees all the right ones.
/// Ballista ensures that too, but by running the whole right side, scans included, in one task.
fn in_one_task(plan: Plan) -> Result<Transformed<Plan>> {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() else {
        return Ok(Transformed::no(plan));
    };
    if !matches!(join.join_type(), Left | Full | LeftSemi | LeftAnti | LeftMark)
        || join.right().output_partitioning().partition_count() == 1
    {
        return Ok(Transformed::no(plan));
    }
    // A limit of all the rows, because the scheduler removes a merge that no node asks for.
    let merged = Arc::new(CoalescePartitionsExec::new(Arc::clone(join.right())));
    let inputs =
        vec![Arc::clone(join.left()), Arc::new(GlobalLimitExec::new(merged, 0, None)) as Plan];
    replace_children_if_necessary(plan, inputs).map(Transformed::yes)
}
