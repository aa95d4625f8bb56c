//! The parts of a query that are run before its job, and whose rows then travel in the plan.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::{ExecutionPlanProperties, collect};
use futures::TryStreamExt;
use futures::future::BoxFuture;
use skipstone_datafusion::plan::{Plan, scan_joins};

use super::Run;
use super::wire::evaluate_to_literal;
use crate::plan::{can_broadcast, optimized};

/// `plan`, once its scalar subqueries have their values, and what only the client can run has run.
pub(super) fn with_client_parts(plan: Plan, run: &Run) -> BoxFuture<'_, Result<Plan>> {
    Box::pin(async move {
        if let Some(exec) = plan.downcast_ref::<ScalarSubqueryExec>() {
            run_subqueries(exec, run).await?;
            return with_client_parts(Arc::clone(exec.input()), run).await;
        }
        if needs_client(&plan) {
            let plan = optimized(plan, run.context.session_config().options())?;
            return in_memory(run.execute(plan).await?, run).await;
        }
        let mut inputs = Vec::new();
        for input in plan.children() {
            inputs.push(with_client_parts(Arc::clone(input), run).await?);
        }
        push_down_subquery_values(replace_children_if_necessary(plan, inputs)?, run)
    })
}

/// If `plan` is a filter on scalar subqueries, passes their values to its scan, which can then prune.
fn push_down_subquery_values(plan: Plan, run: &Run) -> Result<Plan> {
    let Some(filter) = plan.downcast_ref::<FilterExec>() else { return Ok(plan) };
    let predicate = Arc::clone(filter.predicate()).transform_up(|expr| {
        Ok(match expr.is::<ScalarSubqueryExpr>() {
            true => Transformed::yes(evaluate_to_literal(&*expr)?),
            false => Transformed::no(expr),
        })
    })?;
    if !predicate.transformed {
        return Ok(plan);
    }
    let filter = FilterExecBuilder::from(filter).with_predicate(predicate.data).build()?;
    let config = run.context.session_config().options();
    scan_joins(Arc::new(filter), config, &|fragment| can_broadcast(fragment, &run.options))
}

/// A file is the client's alone. Ballista cannot send a recursive query, or a series of no columns,
/// and cannot partition the join of a `NOT IN` that it has not rewritten.
fn needs_client(plan: &Plan) -> bool {
    plan.is::<StreamingTableExec>()
        || plan.is::<RecursiveQueryExec>()
        || plan.downcast_ref::<HashJoinExec>().is_some_and(|join| join.null_aware)
        || plan.is::<LazyMemoryExec>() && plan.schema().fields().is_empty()
}

/// DataFusion is left to take the values from their rows, of which a second is an error.
async fn run_subqueries(exec: &ScalarSubqueryExec, run: &Run) -> Result<()> {
    let mut subqueries = exec.subqueries().to_vec();
    for subquery in &mut subqueries {
        let first_two = GlobalLimitExec::new(Arc::clone(&subquery.plan), 0, Some(2));
        subquery.plan = in_memory(run.query(Arc::new(first_two)).await?, run).await?;
    }
    let nothing = Arc::new(EmptyExec::new(exec.input().schema()));
    let values = ScalarSubqueryExec::new(nothing, subqueries, exec.results().clone());
    collect(Arc::new(values), Arc::clone(&run.context)).await.map(drop)
}

/// The optimized `plan`, in which all the tasks of a join without keys have the same left rows.
/// Each would run whatever stands after that side's last shuffle, such as a limit or `random()`.
pub(super) fn with_shared_sides(plan: Plan, run: &Run) -> BoxFuture<'_, Result<Plan>> {
    Box::pin(async move {
        let mut inputs = Vec::new();
        for input in plan.children() {
            inputs.push(with_shared_sides(Arc::clone(input), run).await?);
        }
        let is_keyless = plan.is::<CrossJoinExec>() || plan.is::<NestedLoopJoinExec>();
        if let [left, right] = &mut inputs[..]
            && is_keyless
            && right.output_partitioning().partition_count() > 1
            && !(left.is::<CoalescePartitionsExec>() && left.fetch().is_none())
        {
            *left = in_memory(run.execute(Arc::clone(left)).await?, run).await?;
        }
        replace_children_if_necessary(plan, inputs)
    })
}

/// Collects `rows`, or fails if they exceed the client's memory limit.
async fn in_memory(mut rows: SendableRecordBatchStream, run: &Run) -> Result<Plan> {
    let reservation =
        MemoryConsumer::new("rows collected by the client").register(run.context.memory_pool());
    let mut batches = Vec::new();
    while let Some(batch) = rows.try_next().await? {
        reservation.try_grow(get_record_batch_memory_size(&batch))?;
        batches.push(batch);
    }
    Ok(MemorySourceConfig::try_new_exec(&[batches], rows.schema(), None)?)
}
