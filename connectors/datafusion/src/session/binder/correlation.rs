//! Gives the inner columns of a subquery's correlated conditions unique names.
//!
//! DataFusion moves those columns up under one qualifier, and then cannot tell `u.id` from `w.id`.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    BinaryExpr, Expr, Filter, LogicalPlan, LogicalPlanBuilder, Operator, Projection,
};

use super::{Binder, Bound};

/// Returns the terms of `condition` without outer references, and those with them.
fn split_terms(condition: Option<Expr>) -> (Option<Expr>, Option<Expr>) {
    let terms = condition.into_iter().flat_map(split_conjunction_owned);
    let (correlated, local): (Vec<_>, Vec<_>) = terms.partition(Expr::contains_outer);
    (conjunction(local), conjunction(correlated))
}

/// Returns the inner side of `term`, if it equates an inner expression with an outer one. Rows can be
/// grouped by that side as a whole, but not by its columns, which it may map to one value.
fn get_inner_key(term: &mut Expr) -> Option<&mut Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = term else { return None };
    let (inner, outer) = if left.contains_outer() { (right, left) } else { (left, right) };
    let is_key = inner.any_column_refs() && !inner.contains_outer() && !outer.any_column_refs();
    is_key.then_some(inner)
}

/// Returns true for an aggregate without groups.
pub(super) fn is_total(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty())
}

fn is_correlated_total(plan: &LogicalPlan) -> Result<bool> {
    Ok(is_total(plan) && !plan.all_out_ref_exprs().is_empty())
}

/// Refuses a filter on a correlated aggregate without groups, which DataFusion can drop.
pub(super) fn check_filtered_totals(subquery: &LogicalPlan) -> Result<()> {
    match subquery.exists(|plan| {
        Ok(matches!(plan, LogicalPlan::Filter(_)) && plan.exists(is_correlated_total)?)
    })? {
        true => plan_err!(
            "this subquery cannot filter the result of a correlated aggregate: write a CASE in its SELECT list"
        ),
        false => Ok(()),
    }
}

/// Refuses a lateral subquery that groups rows below a correlated condition other than an equality.
/// DataFusion would group by that condition's columns too, and so repeat groups.
pub(super) fn check_lateral(subquery: &LogicalPlan) -> Result<()> {
    check_filtered_totals(subquery)?;
    let is_equality = |term: &Expr| get_inner_key(&mut term.clone()).is_some();
    let has_other_condition = |plan: &LogicalPlan| {
        let conditions = plan.expressions();
        Ok(conditions
            .iter()
            .flat_map(split_conjunction)
            .any(|term| term.contains_outer() && !is_equality(term)))
    };
    let is_unsound = subquery.exists(|plan| {
        Ok(matches!(plan, LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_))
            && plan.exists(has_other_condition)?)
    })?;
    match is_unsound {
        true => plan_err!(
            "a LATERAL subquery with DISTINCT or GROUP BY can use outer columns only as inner = outer: write a JOIN"
        ),
        false => Ok(()),
    }
}

impl Binder {
    pub(super) fn rename_correlated_columns(&mut self, plan: LogicalPlan) -> Bound {
        let (input, correlated) = match plan {
            LogicalPlan::Filter(filter) if filter.predicate.contains_outer() => {
                let (local, correlated) = split_terms(Some(filter.predicate));
                let input = LogicalPlanBuilder::from(filter.input);
                (
                    local.into_iter().try_fold(input, LogicalPlanBuilder::filter)?.build()?,
                    correlated,
                )
            }
            LogicalPlan::Join(mut join)
                if join.join_type == JoinType::Inner
                    && join.filter.as_ref().is_some_and(Expr::contains_outer) =>
            {
                let correlated;
                (join.filter, correlated) = split_terms(join.filter.take());
                (LogicalPlan::Join(join), correlated)
            }
            other => return Ok(Transformed::no(other)),
        };
        correlated
            .into_iter()
            .try_fold(input, |input, condition| self.filter_by_copies(input, condition))
            .map(Transformed::yes)
    }

    fn filter_by_copies(&mut self, input: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
        let columns: Vec<_> = input.schema().columns().into_iter().map(Expr::Column).collect();
        let (mut items, mut copy_names) = (columns.clone(), HashMap::new());
        let mut copy_value = |value: Expr| {
            let name = copy_names.entry(value).or_insert_with_key(|value: &Expr| {
                let name = self.generate_name();
                items.push(value.clone().alias(&name));
                name
            });
            Expr::Column(Column::from_name(&*name))
        };
        let mut terms = Vec::new();
        for mut term in split_conjunction_owned(condition) {
            if let Some(key) = get_inner_key(&mut term) {
                *key = copy_value(std::mem::take(key));
                terms.push(term);
                continue;
            }
            let term = term.transform_up(|node| match node {
                Expr::Column(_) => Ok(Transformed::yes(copy_value(node))),
                other => Ok(Transformed::no(other)),
            })?;
            terms.push(term.data);
        }
        let condition = conjunction(terms).unwrap_or_default();
        let copies = LogicalPlan::Projection(Projection::try_new(items, Arc::new(input))?);
        let filter = LogicalPlan::Filter(Filter::try_new(condition, copies.into())?);
        Projection::try_new(columns, filter.into()).map(LogicalPlan::Projection)
    }
}
