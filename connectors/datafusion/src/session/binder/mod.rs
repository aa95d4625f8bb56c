//! Gives a planned statement DuckDB's types and meanings.
//!
//! It runs once, bottom-up, between DataFusion's SQL planner and its analyzer, whose coercions would
//! round a float to the decimal that it is compared with. It keeps the name of every column.
//!
//! In a bound plan every zoned timestamp has the session time zone, and every NaN has the same bits.

mod aggregates;
mod arithmetic;
mod coercion;
mod correlation;
mod expressions;
mod input_order;
mod scalar_functions;
mod sources;
mod subqueries;
mod windows;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, DFSchemaRef, NullEquality, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Distinct, Expr, Join, LogicalPlan, MaterializedCtePlan, Projection, Union,
};

use super::limits::{PlanBudget, run_with_stack};
use super::order_by;
use coercion::Usage;
pub(super) use expressions::to_sort_key;

type Bound = Result<Transformed<LogicalPlan>>;

pub(super) fn bind_plan(
    plan: LogicalPlan,
    time_zone: &str,
    budget: &mut PlanBudget,
) -> Result<LogicalPlan> {
    let mut binder = Binder {
        time_zone: time_zone.into(),
        outer_schemas: Vec::new(),
        lateral_schema: None,
        cte_schemas: Vec::new(),
        generated_name_count: 0,
        budget: *budget,
    };
    let plan = binder.bind(plan)?.data;
    *budget = binder.budget;
    Ok(plan)
}

struct Binder {
    time_zone: Arc<str>,
    /// The columns of the queries around the current subquery, innermost last.
    outer_schemas: Vec<DFSchemaRef>,
    /// The columns to the left of the current join input, which a lateral subquery can read.
    lateral_schema: Option<DFSchemaRef>,
    /// The recursive and materialized CTEs in scope, innermost last.
    cte_schemas: Vec<(String, DFSchemaRef)>,
    generated_name_count: usize,
    budget: PlanBudget,
}

impl Binder {
    fn bind(&mut self, plan: LogicalPlan) -> Bound {
        self.budget.add_plan_node()?;
        // A view can be deeper than the statement that names it.
        run_with_stack(0, || match plan {
            LogicalPlan::TableScan(scan) => self.bind_scan(scan),
            LogicalPlan::Values(values) => self.bind_values(values),
            LogicalPlan::RecursiveQuery(query) => self.bind_recursive_query(query),
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(cte)) => self.bind_cte(cte),
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan)) => {
                self.bind_cte_scan(scan)
            }
            LogicalPlan::Subquery(subquery) => {
                correlation::check_lateral(&subquery.subquery)?;
                let outer = self.lateral_schema.take().unwrap_or_else(|| DFSchema::empty().into());
                Ok(Transformed::yes(LogicalPlan::Subquery(self.bind_subquery(subquery, &outer)?)))
            }
            other => self.bind_operator(other),
        })
    }

    fn bind_operator(&mut self, plan: LogicalPlan) -> Bound {
        let is_join = matches!(plan, LogicalPlan::Join(_));
        let plan = plan.map_children(|input| {
            let input = self.bind(input)?;
            if is_join {
                self.lateral_schema = Some(Arc::clone(input.data.schema()));
            }
            Ok(input)
        })?;
        let plan = plan.transform_data(|plan| self.require_input_order(plan))?;
        let plan = plan.transform_data(|plan| self.bind_expressions(plan))?;
        check_grouped_types(&plan.data)?;
        let plan = plan.transform_data(|plan| match plan {
            LogicalPlan::Union(union) => self.bind_union(union),
            LogicalPlan::Join(join) if !join.on.is_empty() => self.bind_join_keys(join),
            other => Ok(Transformed::no(other)),
        })?;
        let is_changed = plan.transformed;
        let plan = plan.map_data(|plan| match plan {
            _ if !is_changed => Ok(plan),
            LogicalPlan::Aggregate(aggregate) => self.rebuild_aggregate(aggregate),
            LogicalPlan::Window(window) => self.rebuild_window(window),
            other => other.recompute_schema(),
        })?;
        match self.outer_schemas.is_empty() {
            true => Ok(plan),
            false => plan.transform_data(|plan| self.rename_correlated_columns(plan)),
        }
    }

    fn bind_expressions(&mut self, mut plan: LogicalPlan) -> Bound {
        let input = match plan.inputs()[..] {
            [input] => Arc::clone(input.schema()),
            _ if matches!(plan, LogicalPlan::Union(_)) => return Ok(Transformed::no(plan)),
            ref inputs => merge_schema(inputs).into(),
        };
        match &mut plan {
            LogicalPlan::Sort(sort) => {
                order_by::check_sort(sort)?;
                for key in &mut sort.expr {
                    key.expr = self.bind_sort_key(std::mem::take(&mut key.expr), &input)?;
                }
                Ok(Transformed::no(plan))
            }
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                let sort_keys = distinct.sort_expr.iter_mut().flatten().map(|key| &mut key.expr);
                for key in distinct.on_expr.iter_mut().chain(sort_keys) {
                    *key = self.bind_sort_key(std::mem::take(key), &input)?;
                }
                let names = NamePreserver::new_for_projection();
                for item in &mut distinct.select_expr {
                    *item = self.bind_named(std::mem::take(item), &input, &names)?.data;
                }
                Ok(Transformed::yes(plan))
            }
            _ => {
                let names = NamePreserver::new(&plan);
                plan.map_expressions(|expr| self.bind_named(expr, &input, &names))
            }
        }
    }

    fn bind_sort_key(&mut self, key: Expr, input: &DFSchemaRef) -> Result<Expr> {
        to_sort_key(self.bind_expression(key, input)?, input)
    }

    fn bind_named(
        &mut self,
        expr: Expr,
        input: &DFSchemaRef,
        names: &NamePreserver,
    ) -> Result<Transformed<Expr>> {
        match expr {
            Expr::Column(_) => Ok(Transformed::no(expr)),
            Expr::GroupingSet(_) => expr.map_children(|key| self.bind_named(key, input, names)),
            _ => Ok(match self.bind_expression(expr.clone(), input)? {
                bound if bound == expr => Transformed::no(expr),
                bound => Transformed::yes(names.save(&expr).restore(bound)),
            }),
        }
    }

    fn bind_union(&mut self, mut union: Union) -> Bound {
        self.unify_columns(&mut union.inputs)?;
        Ok(Transformed::yes(LogicalPlan::Union(Union::try_new_with_loose_types(union.inputs)?)))
    }

    /// Binds the keys of USING, and of INTERSECT and EXCEPT, which are joins on all columns.
    fn bind_join_keys(&mut self, mut join: Join) -> Bound {
        if join.null_equality == NullEquality::NullEqualsNull {
            let mut inputs = [join.left, join.right];
            self.unify_columns(&mut inputs)?;
            [join.left, join.right] = inputs;
        } else {
            let input = merge_schema(&[&join.left, &join.right]);
            for (left, right) in &mut join.on {
                self.unify_compared(vec![left, right], &input)?;
            }
        }
        Ok(Transformed::yes(LogicalPlan::Join(join)))
    }

    /// Gives the `inputs` of a set operation the same column types.
    fn unify_columns(&self, inputs: &mut [Arc<LogicalPlan>]) -> Result<()> {
        let column_count = inputs.iter().map(|input| input.schema().fields().len()).min();
        let get_common_type = |index: usize| {
            let types = inputs.iter().map(|input| input.schema().field(index).data_type().clone());
            self.get_common_type(types, Usage::Choice)
        };
        let types: Vec<_> =
            (0..column_count.unwrap_or(0)).map(get_common_type).collect::<Result<_>>()?;
        for input in inputs {
            *input = self.convert_columns(Arc::clone(input), &types)?;
        }
        Ok(())
    }

    fn convert_columns(
        &self,
        plan: Arc<LogicalPlan>,
        types: &[DataType],
    ) -> Result<Arc<LogicalPlan>> {
        map_columns(plan, |index, column, from| {
            self.convert(column, from, types.get(index).unwrap_or(from))
        })
    }

    fn generate_name(&mut self) -> String {
        self.generated_name_count += 1;
        format!("__bound_{}", self.generated_name_count)
    }
}

/// Arrow groups intervals by their fields, so it would tell one day from 24 hours.
fn check_grouped_types(plan: &LogicalPlan) -> Result<()> {
    let key_count = match plan {
        LogicalPlan::Aggregate(aggregate) => {
            aggregate.schema.fields().len() - aggregate.aggr_expr.len()
        }
        LogicalPlan::Distinct(Distinct::All(input)) => input.schema().fields().len(),
        _ => 0,
    };
    let mut keys = plan.schema().fields().iter().take(key_count);
    match keys.any(|key| matches!(key.data_type(), DataType::Interval(_))) {
        true => plan_err!("rows cannot be grouped by an interval: use date_part('epoch', x)"),
        false => Ok(()),
    }
}

/// Returns `plan` under a projection of `map(index, column, type)`, unless that changes no column.
fn map_columns(
    plan: Arc<LogicalPlan>,
    mut map: impl FnMut(usize, Expr, &DataType) -> Result<Expr>,
) -> Result<Arc<LogicalPlan>> {
    let mut items = Vec::new();
    for (index, (table, field)) in plan.schema().iter().enumerate() {
        let column = Expr::Column(Column::from((table, field)));
        items.push(match map(index, column, field.data_type())? {
            column @ Expr::Column(_) => column,
            mapped => mapped.alias_qualified(table.cloned(), field.name()),
        });
    }
    match items.iter().all(|item| matches!(item, Expr::Column(_))) {
        true => Ok(plan),
        false => Ok(LogicalPlan::Projection(Projection::try_new(items, plan)?).into()),
    }
}
