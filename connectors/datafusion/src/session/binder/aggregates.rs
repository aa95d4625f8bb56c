//! Binds aggregate and window functions.
//!
//! One may become an expression of several, as `avg` does of `sum` and `count`. The operator then
//! computes those, and a projection above it computes the expression.

use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{
    self, Decimal128, Decimal256, Float64, Int64, UInt64,
};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::regr::{regr_count_udaf, regr_sxx_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{
    Aggregate, AggregateUDF, Expr, ExprSchemable, LogicalPlan, Projection, SortExpr, Window,
    WindowFunctionDefinition, cast, lit, when,
};

use super::expressions::to_sort_key;
use super::{Binder, windows};
use crate::session::functions::numeric::{
    DIVIDE_SUM, FIRST_NON_NULL, NORMALIZE_NAN, WIDEN_INTEGER,
};
use crate::session::functions::{quantile, sliding};

/// The functions that return one of their input values, and so make no NaN.
const SELECTORS: [&str; 8] =
    ["min", "max", "any_value", "first_value", "last_value", "nth_value", "lag", "lead"];

/// Ten billion decimals of this many digits can be added in 128 bits.
const MAX_UNCHECKED_PRECISION: u8 = 28;

/// The parts that calls of aggregate and window functions have in common.
struct CallParts<'a> {
    name: String,
    arguments: &'a mut Vec<Expr>,
    is_distinct: bool,
    order_by: &'a mut Vec<SortExpr>,
    partition_by: &'a mut [Expr],
}

fn get_parts(call: &mut Expr) -> Option<CallParts<'_>> {
    match call {
        Expr::AggregateFunction(call) => Some(CallParts {
            name: call.func.name().to_owned(),
            arguments: &mut call.params.args,
            is_distinct: call.params.distinct,
            order_by: &mut call.params.order_by,
            partition_by: &mut [],
        }),
        Expr::WindowFunction(call) => Some(CallParts {
            name: call.fun.name().to_owned(),
            arguments: &mut call.params.args,
            is_distinct: call.params.distinct,
            order_by: &mut call.params.order_by,
            partition_by: &mut call.params.partition_by,
        }),
        _ => None,
    }
}

/// Returns a call of `function` with the filter, the frame and the DISTINCT of `call`.
fn replace_function(mut call: Expr, function: Arc<AggregateUDF>, arguments: Vec<Expr>) -> Expr {
    match &mut call {
        Expr::AggregateFunction(call) => {
            (call.func, call.params.args, call.params.order_by) = (function, arguments, Vec::new());
        }
        Expr::WindowFunction(call) => {
            (call.fun, call.params.args) =
                (WindowFunctionDefinition::AggregateUDF(function), arguments);
        }
        _ => {}
    }
    call
}

/// Returns the sum of an integer or decimal `value` as a decimal, computed without wrapping around.
fn build_exact_sum(call: Expr, value: Expr, value_type: &DataType) -> Expr {
    let sum = |value| replace_function(call, sum_udaf(), vec![value]);
    match *value_type {
        Decimal128(precision, scale) if precision > MAX_UNCHECKED_PRECISION => {
            cast(sum(cast(value, Decimal256(precision, scale))), Decimal128(38, scale))
        }
        Decimal128(..) => sum(value),
        _ => sum(WIDEN_INTEGER.call([value])),
    }
}

/// Applies to any frame, since the optimizer can reverse an ordered one into one that slides.
fn slide_without_subtraction(mut call: Expr) -> Expr {
    if let Expr::WindowFunction(window) = &mut call
        && let WindowFunctionDefinition::AggregateUDF(function) = &mut window.fun
        && (sliding::is_subtracting(function.name()) || sliding::is_assumed_sorted(function.name()))
        && !window.params.distinct
    {
        *function = sliding::wrap_function(Arc::clone(function));
    }
    call
}

impl Binder {
    pub(super) fn bind_aggregate(&mut self, mut call: Expr, input: &DFSchema) -> Result<Expr> {
        let is_window = matches!(call, Expr::WindowFunction(_));
        if let Expr::WindowFunction(window) = &mut call {
            windows::bind_window(window, input)?;
        }
        let Some(parts) = get_parts(&mut call) else { return Ok(call) };
        let CallParts { name, arguments, is_distinct, order_by, partition_by } = parts;
        let is_descending = !is_window && order_by.first().is_some_and(|key| !key.asc);
        let value_type = arguments.first().map(|value| value.get_type(input)).transpose()?;
        let value_type = value_type.unwrap_or(DataType::Null);
        let is_exact = value_type.is_integer() || matches!(value_type, Decimal128(..));

        let is_ordered = matches!(&*name, "min" | "max") && !value_type.is_floating();
        let compared_count = if is_distinct || is_ordered { arguments.len() } else { 0 };
        let keys = order_by.iter_mut().map(|key| &mut key.expr).chain(partition_by);
        for key in keys.chain(&mut arguments[..compared_count]) {
            *key = to_sort_key(take(key), input)?;
        }

        let mut call = match (&*name, &mut arguments[..]) {
            ("sum", [value]) if is_exact => {
                let value = value.clone();
                let sum = build_exact_sum(call, value, &value_type);
                return Ok(match value_type {
                    Decimal128(..) => sum,
                    _ => cast(sum, if value_type.is_signed_integer() { Int64 } else { UInt64 }),
                });
            }
            // Floats add smaller integers exactly.
            ("avg", [value]) if is_exact && value_type.primitive_width() > Some(4) => {
                let value = value.clone();
                let count = replace_function(call.clone(), count_udaf(), vec![value.clone()]);
                return Ok(DIVIDE_SUM.call([build_exact_sum(call, value, &value_type), count]));
            }
            // DataFusion's is wrong beside an infinity.
            ("median", [value]) if value_type.is_floating() => {
                let arguments = vec![take(value), lit(0.5)];
                replace_function(call, quantile::create_function(), arguments)
            }
            ("percentile_cont", [value, fraction]) => {
                let to = if value_type.is_integer() { &Float64 } else { &value_type };
                let value = self.convert(take(value), &value_type, to)?;
                let from = fraction.get_type(input)?;
                let mut fraction = self.convert(take(fraction), &from, &Float64)?;
                if is_descending {
                    fraction = lit(1.0) - fraction;
                }
                replace_function(call, quantile::create_function(), vec![value, fraction])
            }
            ("row_number" | "rank" | "dense_rank" | "ntile", _) => return Ok(cast(call, Int64)),
            // These cannot drop rows from a sliding frame.
            ("bool_and" | "bool_or", [value]) if is_window => {
                let (value, function) =
                    (take(value), if name == "bool_and" { min_udaf() } else { max_udaf() });
                replace_function(call, function, vec![value])
            }
            // DataFusion's ignores its ORDER BY.
            ("any_value", _) => {
                if let Expr::AggregateFunction(call) = &mut call
                    && !call.params.order_by.is_empty()
                {
                    call.func = first_value_udaf();
                    call.params.null_treatment = Some(NullTreatment::IgnoreNulls);
                }
                call
            }
            // DataFusion gives NULL wherever a variance is 0.
            ("corr" | "regr_slope" | "regr_r2", arguments) => {
                let (witness, value) = match &*name {
                    "regr_r2" => (regr_sxx_udaf(), 1.0),
                    _ => (regr_count_udaf(), f64::NAN),
                };
                let arguments = arguments.to_vec();
                let witness = replace_function(call.clone(), witness, arguments);
                let [call, witness] = [call, witness].map(slide_without_subtraction);
                let fallback = when(cast(witness, Float64).gt(lit(0.0)), lit(value)).end()?;
                return Ok(
                    NORMALIZE_NAN.call([FIRST_NON_NULL.call([cast(call, Float64), fallback])])
                );
            }
            ("string_agg", [value, ..]) => {
                *value = self.to_text(take(value), input)?;
                call
            }
            ("lag" | "lead", [_, _, default]) if value_type != DataType::Null => {
                let from = default.get_type(input)?;
                *default = self.convert(take(default), &from, &value_type)?;
                call
            }
            ("sum" | "avg", [value]) if value_type == DataType::Null => {
                *value = lit(ScalarValue::Float64(None));
                call
            }
            _ => call,
        };
        if value_type.is_floating() || !matches!(&*name, "sum" | "avg") {
            call = slide_without_subtraction(call);
        }
        let can_make_nan = !SELECTORS.contains(&&*name) && call.get_type(input)?.is_floating();
        Ok(if can_make_nan { NORMALIZE_NAN.call([call]) } else { call })
    }

    pub(super) fn rebuild_aggregate(&mut self, aggregate: Aggregate) -> Result<LogicalPlan> {
        let Aggregate { input, group_expr, aggr_expr, .. } = aggregate;
        self.split_calls(aggr_expr, |calls| {
            Aggregate::try_new(input, group_expr, calls).map(LogicalPlan::Aggregate)
        })
    }

    pub(super) fn rebuild_window(&mut self, window: Window) -> Result<LogicalPlan> {
        let Window { input, window_expr, .. } = window;
        self.split_calls(window_expr, |calls| {
            Window::try_new(calls, input).map(LogicalPlan::Window)
        })
    }

    /// Builds an operator from the calls in `items`, under a projection of the rest if there is any.
    fn split_calls(
        &mut self,
        items: Vec<Expr>,
        build_operator: impl FnOnce(Vec<Expr>) -> Result<LogicalPlan>,
    ) -> Result<LogicalPlan> {
        let is_call =
            |expr: &Expr| matches!(expr, Expr::AggregateFunction(_) | Expr::WindowFunction(_));
        let is_whole_call = |item: &Expr| match item {
            Expr::Alias(alias) => is_call(&alias.expr),
            other => is_call(other),
        };
        if items.iter().all(is_whole_call) {
            return build_operator(items);
        }
        let (mut calls, mut outputs) = (Vec::new(), Vec::new());
        for item in items {
            let name = item.qualified_name().1;
            if is_whole_call(&item) {
                calls.push(item);
                outputs.push(Expr::Column(Column::from_name(name)));
                continue;
            }
            let output = item.unalias().transform_down(|node| {
                if !is_call(&node) {
                    return Ok(Transformed::no(node));
                }
                let call_name = self.generate_name();
                calls.push(node.alias(&call_name));
                Ok(Transformed::new(
                    Column::from_name(call_name).into(),
                    true,
                    TreeNodeRecursion::Jump,
                ))
            })?;
            outputs.push(output.data.alias(name));
        }
        let call_count = calls.len();
        let operator = build_operator(calls)?;
        let mut columns = operator.schema().columns();
        columns.truncate(columns.len() - call_count);
        let items = columns.into_iter().map(Expr::Column).chain(outputs).collect();
        Projection::try_new(items, operator.into()).map(LogicalPlan::Projection)
    }
}
