//! Binds subqueries, and rewrites some that DataFusion would refuse or run in quadratic time.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchemaRef, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{count, max, min};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{
    Distinct, Expr, FetchType, GroupingSet, LogicalPlan, LogicalPlanBuilder, Operator, SkipType,
    Subquery, binary_expr, lit, out_ref_col, when,
};

use super::correlation::{check_filtered_totals, is_total};
use super::{Binder, map_columns};

fn to_subquery(plan: Arc<LogicalPlan>) -> Subquery {
    Subquery {
        outer_ref_columns: plan.all_out_ref_exprs(),
        subquery: plan,
        spans: Default::default(),
    }
}

fn get_first_column(plan: &LogicalPlan) -> Expr {
    Expr::Column(Column::from(plan.schema().qualified_field(0)))
}

fn skip_projections(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::Projection(projection) => skip_projections(&projection.input),
        other => other,
    }
}

/// Skips the operators that have a row if and only if their input has one.
fn skip_for_exists(plan: &LogicalPlan) -> Result<&LogicalPlan> {
    match skip_projections(plan) {
        LogicalPlan::SubqueryAlias(alias) => skip_for_exists(&alias.input),
        LogicalPlan::Distinct(Distinct::All(input)) => skip_for_exists(input),
        LogicalPlan::Limit(limit)
            if matches!(
                (limit.get_skip_type()?, limit.get_fetch_type()?),
                (SkipType::Literal(0), FetchType::Literal(None | Some(1..)))
            ) =>
        {
            skip_for_exists(&limit.input)
        }
        other => Ok(other),
    }
}

/// Returns the scalar subquery of one aggregate `call` over `rows`.
fn aggregate_rows(rows: &Arc<LogicalPlan>, call: Expr) -> Result<Expr> {
    let plan = LogicalPlanBuilder::from(Arc::clone(rows)).aggregate(Vec::<Expr>::new(), [call])?;
    Ok(Expr::ScalarSubquery(to_subquery(plan.build()?.into())))
}

/// Returns true if `rows` are exactly one row of one column, whatever their input.
fn is_one_value(rows: &LogicalPlan) -> bool {
    rows.schema().fields().len() == 1 && is_total(skip_projections(rows))
}

fn negate_if(is_negated: bool, condition: Expr) -> Expr {
    if is_negated { !condition } else { condition }
}

impl Binder {
    pub(super) fn bind_subquery(
        &mut self,
        subquery: Subquery,
        outer: &DFSchemaRef,
    ) -> Result<Subquery> {
        self.outer_schemas.push(Arc::clone(outer));
        let plan = self.bind(Arc::unwrap_or_clone(subquery.subquery))?.data;
        self.outer_schemas.pop();
        Ok(to_subquery(plan.into()))
    }

    pub(super) fn bind_scalar_subquery(
        &mut self,
        mut subquery: Subquery,
        input: &DFSchemaRef,
    ) -> Result<Expr> {
        // One row or none is a value or NULL, so HAVING can be a CASE.
        if let LogicalPlan::Projection(projection) = &*subquery.subquery
            && let LogicalPlan::Filter(having) = &*projection.input
            && is_total(&having.input)
            && let [item] = &projection.expr[..]
        {
            let value = when(having.predicate.clone(), item.clone().unalias()).end()?;
            let value = value.alias(item.qualified_name().1);
            subquery.subquery = LogicalPlanBuilder::from(Arc::clone(&having.input))
                .project([value])?
                .build()?
                .into();
        }
        check_filtered_totals(&subquery.subquery)?;
        Ok(Expr::ScalarSubquery(self.bind_subquery(subquery, input)?))
    }

    pub(super) fn bind_exists(&mut self, exists: Exists, input: &DFSchemaRef) -> Result<Expr> {
        // An aggregate without groups has one row, unless HAVING removes it.
        match skip_for_exists(&exists.subquery.subquery)? {
            total if is_total(total) => return Ok(lit(!exists.negated)),
            having @ LogicalPlan::Filter(filter) if is_total(&filter.input) => {
                let row = LogicalPlanBuilder::from(having.clone()).project([lit(true)])?.build()?;
                let row = self.bind_scalar_subquery(to_subquery(row.into()), input)?;
                return Ok(negate_if(exists.negated, row.is_not_null()));
            }
            _ => {}
        }
        check_filtered_totals(&exists.subquery.subquery)?;
        let subquery = self.bind_subquery(exists.subquery, input)?;
        match skip_projections(&subquery.subquery) {
            LogicalPlan::Limit(limit) => {
                if let SkipType::Literal(offset @ 1..) = limit.get_skip_type()?
                    && let FetchType::Literal(None | Some(1..)) = limit.get_fetch_type()?
                {
                    let row_count = aggregate_rows(&limit.input, count(lit(1)))?;
                    return Ok(negate_if(exists.negated, row_count.gt(lit(offset as i64))));
                }
            }
            // The empty grouping set gives a row for any input.
            LogicalPlan::Aggregate(aggregate) => {
                if let [Expr::GroupingSet(sets)] = &aggregate.group_expr[..]
                    && !matches!(sets, GroupingSet::GroupingSets(sets) if !sets.iter().any(Vec::is_empty))
                {
                    return Ok(lit(!exists.negated));
                }
            }
            _ => {}
        }
        Ok(Expr::Exists(Exists { subquery, negated: exists.negated }))
    }

    pub(super) fn bind_in_subquery(
        &mut self,
        test: InSubquery,
        input: &DFSchemaRef,
    ) -> Result<Expr> {
        let InSubquery { mut expr, subquery, negated } = test;
        let rows = self.bind_compared_rows(&mut expr, subquery, input)?;
        Ok(match is_one_value(&rows) {
            true => negate_if(negated, (*expr).eq(Expr::ScalarSubquery(to_subquery(rows)))),
            false => Expr::InSubquery(InSubquery::new(expr, to_subquery(rows), negated)),
        })
    }

    pub(super) fn bind_set_comparison(
        &mut self,
        comparison: SetComparison,
        input: &DFSchemaRef,
    ) -> Result<Expr> {
        let SetComparison { mut expr, subquery, op, quantifier } = comparison;
        // `x op ALL` is `NOT (x inverse ANY)`.
        let is_negated = quantifier == SetQuantifier::All;
        let any_op = if is_negated { op.negate().unwrap_or(op) } else { op };
        if any_op == Operator::Eq {
            return self.bind_in_subquery(InSubquery::new(expr, subquery, is_negated), input);
        }
        let rows = self.bind_compared_rows(&mut expr, subquery, input)?;
        if is_one_value(&rows) {
            return Ok(binary_expr(*expr, op, Expr::ScalarSubquery(to_subquery(rows))));
        }
        // DataFusion would take an outer column for an inner one of the same name.
        let value = get_first_column(&rows).alias(self.generate_name());
        let rows = Arc::new(LogicalPlanBuilder::from(rows).project([value])?.build()?);
        let subquery = to_subquery(Arc::clone(&rows));
        if !subquery.outer_ref_columns.is_empty() {
            return Ok(Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }));
        }
        // Only the extremes of the values matter, and whether any is NULL.
        let value = get_first_column(&rows);
        let mut compare_with = |extreme: fn(Expr) -> Expr| -> Result<Expr> {
            Ok(binary_expr(
                self.duplicate(&expr)?,
                any_op,
                aggregate_rows(&rows, extreme(value.clone()))?,
            ))
        };
        let holds_for_any = match any_op {
            Operator::Gt | Operator::GtEq => compare_with(min)?,
            Operator::Lt | Operator::LtEq => compare_with(max)?,
            _ => compare_with(min)?.or(compare_with(max)?),
        };
        // NULL if there are no rows.
        let has_null = aggregate_rows(&rows, max(value.is_null()))?;
        let result = when(has_null.clone().is_null(), lit(false))
            .when(has_null, holds_for_any.clone().or(lit(ScalarValue::Boolean(None))))
            .otherwise(holds_for_any)?;
        self.duplicate(&result)?;
        Ok(negate_if(is_negated, result))
    }

    /// Binds `subquery`, and gives its columns and those of `value` their common types.
    fn bind_compared_rows(
        &mut self,
        value: &mut Expr,
        subquery: Subquery,
        input: &DFSchemaRef,
    ) -> Result<Arc<LogicalPlan>> {
        let rows = self.bind_subquery(subquery, input)?.subquery;
        let column_count = rows.schema().fields().len();
        let mut values: Vec<&mut Expr> = match value {
            Expr::ScalarFunction(tuple) if column_count > 1 => tuple.args.iter_mut().collect(),
            other => vec![other],
        };
        map_columns(rows, |index, column, column_type| {
            let Some(value) = values.get_mut(index) else { return Ok(column) };
            // The column is not in `input`, so a typed placeholder is converted in its place.
            let name = Column::from_name(self.generate_name());
            let placeholder = out_ref_col(column_type.clone(), name);
            let mut converted = placeholder.clone();
            self.unify_compared(vec![value, &mut converted], input)?;
            converted
                .transform_up(|node| {
                    Ok(if node == placeholder {
                        Transformed::yes(column.clone())
                    } else {
                        Transformed::no(node)
                    })
                })
                .data()
        })
    }
}
