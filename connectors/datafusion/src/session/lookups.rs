//! Lookups: the columns of two tables joined on their keys, picked or aggregated.
//!
//! Planning is most of a lookup's time, so it takes only the optimizer rules that can change one.

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use crate::ScanJoinRule;

const LOGICAL_RULES: [&str; 4] = [
    "extract_equijoin_predicate",
    "single_distinct_aggregation_to_group_by",
    "eliminate_duplicated_expr",
    "optimize_projections",
];
const PHYSICAL_RULES: [&str; 7] = [
    ScanJoinRule::NAME,
    "OutputRequirements",
    "join_selection",
    "EnsureRequirements",
    "CombinePartialFinalAggregate",
    "EnsureCooperative",
    "SanityCheckPlan",
];

/// `state`, fit for lookups alone.
pub(super) fn for_lookups(mut state: SessionState) -> SessionState {
    state.config_mut().options_mut().optimizer.max_passes = 1;
    let (mut logical, mut physical) =
        (state.optimizers().to_vec(), state.physical_optimizers().to_vec());
    logical.retain(|rule| LOGICAL_RULES.contains(&rule.name()));
    physical.retain(|rule| PHYSICAL_RULES.contains(&rule.name()));
    let builder = SessionStateBuilder::new_from_existing(state);
    builder.with_optimizer_rules(logical).with_physical_optimizer_rules(physical).build()
}

pub(super) fn is_lookup(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(top) => top.expr.iter().all(is_bare) && is_lookup(&top.input),
        LogicalPlan::Aggregate(top) => {
            top.group_expr.iter().all(is_bare)
                && top.aggr_expr.iter().all(is_plain_aggregate)
                && is_lookup(&top.input)
        }
        LogicalPlan::Join(join) => {
            join.filter.as_ref().is_none_or(is_equality) && plan.inputs().into_iter().all(is_scan)
        }
        _ => false,
    }
}

fn is_bare(expr: &Expr) -> bool {
    match expr {
        Expr::Alias(named) => is_bare(&named.expr),
        other => matches!(other, Expr::Column(_) | Expr::Literal(..)),
    }
}

fn is_plain_aggregate(expr: &Expr) -> bool {
    let Expr::AggregateFunction(call) = expr else { return false };
    ["count", "sum", "min", "max", "avg"].contains(&call.func.name())
        && call.params.args.iter().all(is_bare)
        && call.params.filter.is_none()
        && call.params.order_by.is_empty()
}

fn is_equality(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
        if matches!((&**left, &**right), (Expr::Column(a), Expr::Column(b)) if a.relation != b.relation))
}

fn is_scan(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(named) => is_scan(&named.input),
        other => matches!(other, LogicalPlan::TableScan(_)),
    }
}
