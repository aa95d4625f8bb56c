//! Extensions of DataFusion's SQL planner, for the types and the operator that it reads otherwise.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::functions::math::expr_fn::power;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, TypePlanner};
use datafusion::logical_expr::{ExprSchemable, cast};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, ExactNumberInfo, TimezoneInfo};

use super::using::KeyOrderPlanner;

const UUID: DataType = DataType::FixedSizeBinary(16);

pub(super) fn add_planners(mut state: SessionStateBuilder) -> SessionStateBuilder {
    state.expr_planners().get_or_insert_default().insert(0, Arc::new(OperatorPlanner));
    state.relation_planners().get_or_insert_default().push(Arc::new(KeyOrderPlanner));
    state.with_type_planner(Arc::new(DuckDbTypePlanner))
}

/// Plans the operators whose types DataFusion would reject before the binder sees them.
#[derive(Debug)]
struct OperatorPlanner;

impl ExprPlanner for OperatorPlanner {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        match expr.op {
            // `^` is parsed as XOR.
            BinaryOperator::BitwiseXor => {
                return Ok(PlannerResult::Planned(power(expr.left, expr.right)));
            }
            BinaryOperator::Eq | BinaryOperator::NotEq | BinaryOperator::Minus => {
                let types = [&expr.left, &expr.right]
                    .map(|side| side.get_type(schema).unwrap_or(DataType::Null));
                if types.contains(&UUID) && types.iter().any(DataType::is_string) {
                    (expr.left, expr.right) = (cast(expr.left, UUID), cast(expr.right, UUID));
                } else if let [
                    DataType::Timestamp(_, zone @ Some(_)),
                    DataType::Timestamp(unit, Some(_)),
                ] = types
                    && expr.op == BinaryOperator::Minus
                {
                    // The binder gives both the session's zone.
                    expr.right = cast(expr.right, DataType::Timestamp(unit, zone));
                }
            }
            _ => {}
        }
        Ok(PlannerResult::Original(expr))
    }
}

#[derive(Debug)]
struct DuckDbTypePlanner;

impl TypePlanner for DuckDbTypePlanner {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        use ast::DataType::{Datetime, Decimal, Float, Numeric, Time, Timestamp, Uuid};
        let data_type = match sql_type {
            Timestamp(precision, zone) => {
                let unit = match precision {
                    Some(0) => TimeUnit::Second,
                    Some(1..=3) => TimeUnit::Millisecond,
                    None | Some(4..=6) => TimeUnit::Microsecond,
                    Some(7..) => TimeUnit::Nanosecond,
                };
                // The binder replaces any zone with the session's.
                let is_zoned = matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone);
                DataType::Timestamp(unit, is_zoned.then(|| "UTC".into()))
            }
            Datetime(None) => DataType::Timestamp(TimeUnit::Microsecond, None),
            Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                DataType::Time64(TimeUnit::Microsecond)
            }
            Decimal(ExactNumberInfo::None) | Numeric(ExactNumberInfo::None) => {
                DataType::Decimal128(18, 3)
            }
            Float(ExactNumberInfo::Precision(25..)) => DataType::Float64,
            Uuid => UUID,
            _ => return Ok(None),
        };
        Ok(Some(Field::new("", data_type, true).into()))
    }
}
