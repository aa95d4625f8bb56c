//! Rewrites the parts of a bound plan that DataFusion can run only in memory.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{merge_schema, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, exists, lit, when,
};

const LISTED_VALUE: &str = "__listed_value";

pub(super) fn rewrite_for_spilling(plan: LogicalPlan) -> Result<LogicalPlan> {
    replace_distinct_aggregates(plan)?.transform_up_with_subqueries(replace_in_subqueries).data()
}

/// Only a hash join can give the NULL of `IN`, while any join can run `EXISTS`.
fn replace_in_subqueries(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let semi_joins: Vec<Expr> = match &plan {
        LogicalPlan::Filter(filter) => split_conjunction(&filter.predicate)
            .into_iter()
            .filter(|term| matches!(term, Expr::InSubquery(test) if !test.negated))
            .cloned()
            .collect(),
        _ => Vec::new(),
    };
    let (input, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    plan.map_expressions(|expr| {
        let name = names.save(&expr);
        let replaced = expr.transform_up(|node| match &node {
            Expr::InSubquery(test)
                if test.subquery.subquery.schema().fields().len() == 1
                    && !semi_joins.contains(&node) =>
            {
                build_exists_tests(test, &input).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(node)),
        })?;
        Ok(replaced.update_data(|expr| name.restore(expr)))
    })
}

fn build_exists_tests(test: &InSubquery, input: &DFSchema) -> Result<Expr> {
    let rows = Arc::clone(&test.subquery.subquery);
    let value = Expr::Column(rows.schema().qualified_field(0).into()).alias(LISTED_VALUE);
    let (rows, value) = (
        LogicalPlanBuilder::from(rows).project([value])?,
        Expr::Column(Column::from_name(LISTED_VALUE)),
    );
    let outer_value = (*test.expr).clone().transform_up(|node| {
        let Expr::Column(column) = node else { return Ok(Transformed::no(node)) };
        let (_, field) = input.qualified_field_from_column(&column)?;
        Ok(Transformed::yes(Expr::OuterReferenceColumn(Arc::clone(field), column)))
    })?;
    let has_row = |condition: Expr| -> Result<Expr> {
        Ok(exists(rows.clone().filter(condition)?.limit(0, Some(1))?.build()?.into()))
    };
    let is_unknown = has_row(value.clone().is_null())?
        .or((*test.expr).clone().is_null().and(has_row(lit(true))?));
    when(has_row(value.eq(outer_value.data))?, lit(!test.negated))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(test.negated))
}

/// Returns `plan` with each distinct aggregate as a plain one over the first row of each value.
///
/// A distinct aggregate holds all of a group's values, while the sort that numbers rows can spill.
fn replace_distinct_aggregates(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut column_count = 0;
    let replace_aggregate = |plan: LogicalPlan| {
        let LogicalPlan::Aggregate(Aggregate { mut input, group_expr, aggr_expr, .. }) =
            plan.clone()
        else {
            return Ok(Transformed::no(plan));
        };
        if group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
            return Ok(Transformed::no(plan));
        }
        let mut calls = Vec::new();
        for item in aggr_expr {
            let name = item.qualified_name().1;
            let mut call = match item.clone().unalias_nested().data {
                Expr::AggregateFunction(call) if call.params.distinct => call,
                _ => {
                    calls.push(item);
                    continue;
                }
            };
            let filter = call.params.filter.take().map(|filter| *filter);
            let keys = group_expr.iter().chain(&call.params.args).chain(&filter);
            let keys =
                keys.map(|key| super::binder::to_sort_key(key.clone().unalias(), input.schema()));
            column_count += 1;
            let rank_name = format!("__value_rank_{column_count}");
            let rank = row_number().partition_by(keys.collect::<Result<_>>()?).build()?;
            input =
                LogicalPlanBuilder::from(input).window([rank.alias(&rank_name)])?.build()?.into();
            let is_first = Expr::Column(Column::from_name(rank_name)).eq(lit(1_u64));
            call.params.filter = Some(filter.into_iter().fold(is_first, Expr::and).into());
            call.params.distinct = false;
            calls.push(Expr::AggregateFunction(call).alias(name));
        }
        Ok(Transformed::yes(LogicalPlan::Aggregate(Aggregate::try_new(input, group_expr, calls)?)))
    };
    plan.transform_up_with_subqueries(replace_aggregate).data()
}
