//! Gives an operator that depends on the order of its rows the ORDER BY of the subquery that it reads.
//!
//! DataFusion drops a sort that no operator requires, so the order must become a requirement.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Distinct, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, SortExpr, WindowFrameUnits,
};

use super::{Binder, Bound};

const ORDERED_AGGREGATES: [&str; 5] =
    ["any_value", "array_agg", "first_value", "last_value", "string_agg"];
/// These would tell apart rows that are peers as written.
const PEER_FUNCTIONS: [&str; 4] = ["rank", "dense_rank", "percent_rank", "cume_dist"];

fn is_sorted(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Sort(_) => true,
        LogicalPlan::Projection(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Limit(_) => plan.inputs().into_iter().all(is_sorted),
        _ => false,
    }
}

fn get_last_column(plan: &LogicalPlan) -> Expr {
    plan.schema().iter().last().map(Expr::from).unwrap_or_default()
}

/// Returns a sorted `plan` with one more column, `name`, that numbers its rows in order.
fn append_row_number(plan: LogicalPlan, name: &str) -> Result<LogicalPlan> {
    if let LogicalPlan::Sort(mut sort) = plan {
        let number = row_number().order_by(sort.expr.clone()).build()?.alias(name);
        sort.input = LogicalPlanBuilder::from(sort.input).window([number])?.build()?.into();
        return Ok(LogicalPlan::Sort(sort));
    }
    let mut plan =
        plan.map_children(|input| append_row_number(input, name).map(Transformed::yes))?.data;
    if let LogicalPlan::Projection(projection) = &mut plan {
        projection.expr.push(get_last_column(&projection.input));
    }
    plan.recompute_schema()
}

/// Returns the empty ORDER BY of `call`, if its result can depend on the order of its rows.
fn get_missing_order(call: &mut Expr) -> Option<&mut Vec<SortExpr>> {
    let order = match call {
        Expr::Alias(alias) => return get_missing_order(&mut alias.expr),
        Expr::AggregateFunction(call)
            if ORDERED_AGGREGATES.contains(&call.func.name()) && !call.params.distinct =>
        {
            &mut call.params.order_by
        }
        Expr::WindowFunction(call)
            if call.params.window_frame.units == WindowFrameUnits::Rows
                && !PEER_FUNCTIONS.contains(&call.fun.name()) =>
        {
            &mut call.params.order_by
        }
        _ => return None,
    };
    Some(order).filter(|order| order.is_empty())
}

impl Binder {
    pub(super) fn require_input_order(&mut self, mut plan: LogicalPlan) -> Bound {
        let (input, calls) = match &mut plan {
            LogicalPlan::Aggregate(aggregate) if is_sorted(&aggregate.input) => {
                (&mut aggregate.input, &mut aggregate.aggr_expr)
            }
            LogicalPlan::Window(window) if is_sorted(&window.input) => {
                // The calls of one operator must share their order.
                if !window.window_expr.iter_mut().all(|call| get_missing_order(call).is_some()) {
                    return Ok(Transformed::no(plan));
                }
                (&mut window.input, &mut window.window_expr)
            }
            LogicalPlan::Distinct(Distinct::On(distinct)) if is_sorted(&distinct.input) => {
                let number = self.number_rows(&mut distinct.input)?;
                let keys =
                    distinct.on_expr.iter().map(|key| key.clone().sort(true, false)).collect();
                distinct.sort_expr.get_or_insert(keys).push(number);
                return Ok(Transformed::yes(plan));
            }
            _ => return Ok(Transformed::no(plan)),
        };
        if !calls.iter_mut().any(|call| get_missing_order(call).is_some()) {
            return Ok(Transformed::no(plan));
        }
        let number = self.number_rows(input)?;
        for call in calls {
            let name = call.qualified_name().1;
            if let Some(order) = get_missing_order(call) {
                order.push(number.clone());
                *call = std::mem::take(call).unalias().alias(name);
            }
        }
        plan.recompute_schema().map(Transformed::yes)
    }

    fn number_rows(&mut self, input: &mut Arc<LogicalPlan>) -> Result<SortExpr> {
        *input = append_row_number((**input).clone(), &self.generate_name())?.into();
        Ok(get_last_column(input).sort(true, false))
    }
}
