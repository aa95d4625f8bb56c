//! Binds arithmetic on numbers, dates, timestamps and intervals.

use datafusion::arrow::datatypes::DataType::{
    self, Date32, Duration, Float32, Float64, Int64, Timestamp, UInt64,
};
use datafusion::arrow::datatypes::TimeUnit;
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr, cast, lit};

use super::Binder;
use super::coercion::{Usage, is_interval, is_text_literal, is_utc};
use crate::session::functions::numeric::{
    CHECKED_ADD, CHECKED_MULTIPLY, CHECKED_SUBTRACT, NORMALIZE_NAN, SHIFT_LEFT, SHIFT_RIGHT,
};
use crate::session::functions::temporal::{ADD_TO_ZONED, INTERVAL, SUBTRACT_ZONED, TO_DURATION};

impl Binder {
    pub(super) fn bind_arithmetic(
        &self,
        mut left: Expr,
        op: Operator,
        mut right: Expr,
        input: &DFSchema,
    ) -> Result<Expr> {
        let types = [left.get_type(input)?, right.get_type(input)?];
        if types.iter().any(DataType::is_temporal) {
            return self.bind_temporal_arithmetic(left, op, right, &types, input);
        }
        if !types.iter().all(|from| from.is_numeric() || from.is_null()) {
            return Ok(binary_expr(left, op, right));
        }
        let common = match self.get_common_type(types.iter().cloned(), Usage::Comparison)? {
            Float32 => Float32,
            _ if op == Operator::Divide => Float64,
            // A literal is signed, which would make the result a decimal.
            _ if types == [UInt64, Int64]
                && matches!(right.as_literal(), Some(ScalarValue::Int64(Some(0..)))) =>
            {
                UInt64
            }
            // Decimals keep their own scales.
            common if common.is_decimal() && types.iter().any(DataType::is_decimal) => {
                return Ok(binary_expr(left, op, right));
            }
            common => common,
        };
        for (operand, from) in [&mut left, &mut right].into_iter().zip(&types) {
            *operand =
                self.convert(without_nan_normalization(std::mem::take(operand)), from, &common)?;
        }
        Ok(match op {
            _ if common.is_floating() => NORMALIZE_NAN.call([binary_expr(left, op, right)]),
            Operator::Plus if common.is_integer() => CHECKED_ADD.chain(left, right),
            Operator::Minus if common.is_integer() => CHECKED_SUBTRACT.chain(left, right),
            Operator::Multiply if common.is_integer() => CHECKED_MULTIPLY.chain(left, right),
            _ => binary_expr(left, op, right),
        })
    }

    fn bind_temporal_arithmetic(
        &self,
        mut left: Expr,
        op: Operator,
        mut right: Expr,
        types: &[DataType; 2],
        input: &DFSchema,
    ) -> Result<Expr> {
        let is_point = |data_type: &DataType| matches!(data_type, Date32 | Timestamp(..));
        match (&types[0], op, &types[1]) {
            (span, Operator::Plus, point) if is_interval(span) && is_point(point) => {
                self.bind_arithmetic(right, op, left, input)
            }
            (point, Operator::Plus | Operator::Minus, span)
                if is_point(point)
                    && (is_interval(span) || (op == Operator::Plus && is_text_literal(&right))) =>
            {
                let result_type = match point {
                    Timestamp(unit, zone) => {
                        Timestamp(*unit.max(&TimeUnit::Microsecond), zone.clone())
                    }
                    _ => Timestamp(TimeUnit::Microsecond, None),
                };
                let point = self.convert(left, point, &result_type)?;
                let span = self.convert(right, span, &INTERVAL)?;
                Ok(match result_type {
                    Timestamp(_, Some(zone)) if !is_utc(&zone) => {
                        ADD_TO_ZONED.call([point, if op == Operator::Minus { -span } else { span }])
                    }
                    _ => binary_expr(point, op, span),
                })
            }
            (end, Operator::Minus, start) if is_point(end) && is_point(start) => {
                Ok(match self.unify(vec![&mut left, &mut right], input, Usage::Comparison)? {
                    Timestamp(_, Some(zone)) if !is_utc(&zone) => {
                        TO_DURATION.call([SUBTRACT_ZONED.call([left, right])])
                    }
                    _ => left - right,
                })
            }
            // DuckDB adds the days and the hours of two intervals separately.
            (a, Operator::Plus | Operator::Minus, b) if is_interval(a) && is_interval(b) => {
                Ok(binary_expr(
                    self.convert(left, a, &INTERVAL)?,
                    op,
                    self.convert(right, b, &INTERVAL)?,
                ))
            }
            (Duration(_), ..) | (.., Duration(_))
                if op != Operator::Plus && op != Operator::Minus =>
            {
                plan_err!("a difference of timestamps has no {op}: use date_part('epoch', a - b)")
            }
            _ => Ok(binary_expr(left, op, right)),
        }
    }

    pub(super) fn bind_negation(&self, operand: Expr, input: &DFSchema) -> Result<Expr> {
        Ok(match operand.get_type(input)? {
            integer if integer.is_integer() => {
                CHECKED_SUBTRACT.call([lit(ScalarValue::new_zero(&integer)?), operand])
            }
            Float32 | Float64 => NORMALIZE_NAN.call([-without_nan_normalization(operand)]),
            _ => -operand,
        })
    }

    pub(super) fn bind_shift(
        &self,
        value: Expr,
        op: Operator,
        count: Expr,
        input: &DFSchema,
    ) -> Result<Expr> {
        let types = [value.get_type(input)?, count.get_type(input)?];
        if !types.iter().all(|from| from.is_integer() || from.is_null()) {
            return plan_err!("{op} takes integers");
        }
        let function = if op == Operator::BitwiseShiftLeft { SHIFT_LEFT } else { SHIFT_RIGHT };
        Ok(function.call([cast(value, Int64), cast(count, Int64)]))
    }
}

/// Only the result of a whole formula needs it.
fn without_nan_normalization(operand: Expr) -> Expr {
    NORMALIZE_NAN.get_operand(&operand).cloned().unwrap_or(operand)
}
