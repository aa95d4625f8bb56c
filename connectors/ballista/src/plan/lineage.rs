//! Which scan does a column come from, and may a filter go there? Can a side be run twice?

use std::sync::Arc;

use datafusion::common::JoinSide;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use skipstone::{JoinKind, RuntimeFilter, Table};
use skipstone_datafusion::SkipstoneExec;
use skipstone_datafusion::plan::{Plan, input_column, kind_of};

/// The inputs of `plan` that `column` comes from, by number, each with its place there. A side that
/// an outer join pads is left out, since a row dropped from it would come back as NULLs.
fn sources(plan: &Plan, column: usize) -> Vec<(usize, usize)> {
    if plan.is::<UnionExec>() {
        return (0..plan.children().len()).map(|input| (input, column)).collect();
    }
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else {
        return input_column(plan, column).map(|(_, column)| (0, column)).into_iter().collect();
    };
    let Some(kind) = kind_of(*join.join_type()).filter(|_| join.projection.is_none()) else {
        return Vec::new();
    };
    let (_, columns) =
        build_join_schema(&join.left().schema(), &join.right().schema(), join.join_type());
    let (side, kind) = match columns[column].side {
        JoinSide::Left => (0, kind),
        _ => (1, kind.swapped()),
    };
    let is_padded = matches!(kind, JoinKind::Right | JoinKind::Full);
    (!is_padded).then_some((side, columns[column].index)).into_iter().collect()
}

/// The stored column, of the largest table, that a filter on `column` of `plan` would reach.
pub(super) fn origin(plan: &Plan, column: usize) -> Option<(Table, usize)> {
    if let Some(ours) = plan.downcast_ref::<SkipstoneExec>() {
        return ours.fragment().origin(column).map(|(table, position)| (table.clone(), position));
    }
    let origins = sources(plan, column)
        .into_iter()
        .filter_map(|(at, column)| origin(plan.children()[at], column));
    origins.max_by_key(|(table, _)| table.row_count())
}

/// `plan`, free to leave out the rows whose `column` does not pass `filter`.
pub(super) fn filtered(plan: &Plan, column: usize, filter: &RuntimeFilter) -> Result<Plan> {
    if let Some(ours) = plan.downcast_ref::<SkipstoneExec>() {
        return Ok(Arc::new(ours.with_runtime_filter(column, filter.clone())));
    }
    let mut inputs: Vec<Plan> = plan.children().into_iter().cloned().collect();
    for (at, column) in sources(plan, column) {
        inputs[at] = filtered(&inputs[at], column, filter)?;
    }
    replace_children_if_necessary(Arc::clone(plan), inputs)
}

/// Whether `plan` is sure to give the same rows each time. A filter from other rows would lose some.
pub(super) fn is_repeatable(plan: &Plan) -> bool {
    plan.exists(|node| Ok(!repeats(node))).is_ok_and(|varies| !varies)
}

fn repeats(node: &Plan) -> bool {
    let is_known = if let Some(ours) = node.downcast_ref::<SkipstoneExec>() {
        ours.fragment().is_repeatable()
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        // A sum of floats depends on their order.
        aggregate.aggr_expr().iter().all(|call| match call.fun().name() {
            "count" | "min" | "max" => true,
            "sum" | "avg" => !call.field().data_type().is_floating(),
            _ => false,
        })
    } else {
        node.is::<ProjectionExec>()
            || node.is::<FilterExec>()
            || node.is::<HashJoinExec>()
            || node.is::<CrossJoinExec>()
            || node.is::<NestedLoopJoinExec>()
            || node.is::<UnionExec>()
            || node.is::<DataSourceExec>()
            || node.is::<PlaceholderRowExec>()
            || node.is::<EmptyExec>()
    };
    let search = node.apply_expressions(&mut |expr| {
        Ok(if is_volatile(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    is_known && node.fetch().is_none() && search.is_ok_and(|end| end != TreeNodeRecursion::Stop)
}
