//! The common type of several operands, and the cast from one type to another.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{
    self, Boolean, Date32, Decimal128, Duration, FixedSizeBinary, Float32, Float64, Interval, Null,
    Struct, Time32, Time64, Timestamp, Utf8View,
};
use datafusion::arrow::datatypes::TimeUnit;
use datafusion::common::{DFSchema, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit, try_cast};
use skipstone::ColumnType;

use super::Binder;
use crate::session::functions::cast::{CONVERT, OnFailure, TRY_CONVERT};
use crate::session::functions::numeric::ROUND_TIES_EVEN;
use crate::session::functions::temporal::{INTERVAL, NORMALIZE_INTERVAL, TO_DURATION};
use crate::session::functions::text::UUID_BYTES;

/// What operands are brought to one type for. It decides between text and another type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    /// Text takes the other type.
    Comparison,
    /// One of the operands is the result, as in CASE or UNION. The other type becomes text.
    Choice,
}

pub(super) fn is_text_literal(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(ScalarValue::Utf8(_), _))
}

pub(super) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, Interval(_) | Duration(_))
}

pub(super) fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "+00:00")
}

impl Binder {
    pub(super) fn is_session_zone(&self, zone: &str) -> bool {
        zone == &*self.time_zone || (is_utc(zone) && is_utc(&self.time_zone))
    }

    /// Converts `operands` to their common type, and returns it. A text literal has no say in it.
    pub(super) fn unify(
        &self,
        operands: Vec<&mut Expr>,
        input: &DFSchema,
        usage: Usage,
    ) -> Result<DataType> {
        let types = get_types(&operands, input)?;
        let typed = operands.iter().zip(&types).filter(|(operand, _)| !is_text_literal(operand));
        let mut common = self.get_common_type(typed.map(|(_, from)| from.clone()), usage)?;
        if common == Null && types.iter().any(DataType::is_string) {
            common = DataType::Utf8;
        }
        // In UTC the zone changes no value, and a column that is not cast can be pruned.
        if let Timestamp(unit, Some(zone)) = &common
            && usage == Usage::Comparison
            && is_utc(zone)
            && let Some(index) = operands.iter().position(|operand| operand.any_column_refs())
            && matches!(types[index], Date32 | Timestamp(_, None))
        {
            common = Timestamp(*unit, None);
        }
        for (operand, from) in operands.into_iter().zip(&types) {
            *operand = self.convert(std::mem::take(operand), from, &common)?;
        }
        Ok(common)
    }

    /// Converts `operands` so that Arrow's comparison of them is DuckDB's.
    pub(super) fn unify_compared(
        &self,
        mut operands: Vec<&mut Expr>,
        input: &DFSchema,
    ) -> Result<()> {
        let tuple_length =
            operands.first_mut().and_then(|first| get_tuple_items(first)).map(|items| items.len());
        if let Some(length) = tuple_length
            && operands
                .iter_mut()
                .all(|operand| get_tuple_items(operand).is_some_and(|items| items.len() == length))
        {
            return self.unify_tuples(
                operands.into_iter().filter_map(get_tuple_items).collect(),
                length,
                input,
            );
        }
        let types = get_types(&operands, input)?;
        let normalize = if types.iter().any(DataType::is_string)
            && types.iter().any(|from| from.is_binary() && *from != FixedSizeBinary(16))
        {
            UUID_BYTES
        } else {
            let borrowed = operands.iter_mut().map(|operand| &mut **operand).collect();
            match self.unify(borrowed, input, Usage::Comparison)? {
                Interval(_) => NORMALIZE_INTERVAL,
                _ => return Ok(()),
            }
        };
        for operand in operands {
            *operand = normalize.call([std::mem::take(operand)]);
        }
        Ok(())
    }

    fn unify_tuples(
        &self,
        mut tuples: Vec<&mut Vec<Expr>>,
        length: usize,
        input: &DFSchema,
    ) -> Result<()> {
        for index in 0..length {
            self.unify_compared(tuples.iter_mut().map(|items| &mut items[index]).collect(), input)?;
        }
        // Inside a tuple, NULL is the greatest value in DuckDB, and the least in Arrow.
        for items in tuples {
            *items = items.drain(..).flat_map(|item| [item.clone().is_null(), item]).collect();
        }
        Ok(())
    }

    pub(super) fn get_common_type(
        &self,
        mut types: impl Iterator<Item = DataType>,
        usage: Usage,
    ) -> Result<DataType> {
        types.try_fold(Null, |left, right| {
            merge_types(&left, &right, usage)
                .or_else(|| merge_types(&right, &left, usage))
                .ok_or_else(|| {
                    let [left, right] = [&left, &right].map(ColumnType::name_of);
                    plan_datafusion_err!("{left} and {right} have no common type: cast one of them")
                })
        })
    }

    pub(super) fn convert(&self, value: Expr, from: &DataType, to: &DataType) -> Result<Expr> {
        self.build_cast(value, from, to, OnFailure::Error)
    }

    /// Uses Arrow's cast wherever that gives DuckDB's result, since pruning sees through it.
    pub(super) fn build_cast(
        &self,
        value: Expr,
        from: &DataType,
        to: &DataType,
        on_failure: OnFailure,
    ) -> Result<Expr> {
        let arrow_cast = |value: Expr| match on_failure {
            OnFailure::Error => cast(value, to.clone()),
            OnFailure::Null => try_cast(value, to.clone()),
        };
        let own_cast = |value: Expr, to: &DataType| {
            let function = if on_failure == OnFailure::Error { CONVERT } else { TRY_CONVERT };
            Ok(function.call([value, lit(ScalarValue::try_from(to)?), lit(to.to_string())]))
        };
        let cast_through = |value: Expr, step: DataType| {
            self.build_cast(self.convert(value, from, &step)?, &step, to, on_failure)
        };
        match (from, to) {
            _ if from == to => Ok(value),
            (Null, _) => Ok(lit(ScalarValue::try_from(to)?)),
            _ if from.is_string() && to.is_string() => Ok(arrow_cast(value)),
            _ if from.is_string() => own_cast(value, to),
            (Duration(_), _) if to.is_string() || *to == INTERVAL => {
                let interval = TO_DURATION.get_operand(&value).cloned();
                self.convert(
                    interval.unwrap_or_else(|| NORMALIZE_INTERVAL.call([value])),
                    &INTERVAL,
                    to,
                )
            }
            _ if to.is_string() => match from {
                Decimal128(precision, scale) if precision.cast_signed() > *scale => {
                    Ok(arrow_cast(value))
                }
                _ if from.is_nested() => {
                    plan_err!("a list or a struct cannot be cast to text: use string_agg or concat")
                }
                _ if from.is_integer() || *from == Boolean => Ok(arrow_cast(value)),
                _ => self.convert(own_cast(value, &Utf8View)?, &Utf8View, to),
            },
            (Float32 | Float64, _) if to.is_integer() => {
                Ok(arrow_cast(ROUND_TIES_EVEN.call([value])))
            }
            (Decimal128(_, 1..), _) if to.is_integer() => cast_through(value, Decimal128(38, 0)),
            (Decimal128(..), Float32 | Float64) => Ok(match &value {
                // Arrow's cast does not give the nearest float.
                Expr::Literal(ScalarValue::Decimal128(Some(digits), _, scale), _) => {
                    lit(ScalarValue::try_from_string(format!("{digits}e{}", -scale), to)?)
                }
                _ => arrow_cast(value),
            }),
            (Decimal128(..), Boolean) | (Float32, Decimal128(..)) => cast_through(value, Float64),
            (Boolean, Decimal128(..)) => cast_through(value, DataType::Int8),
            (DataType::BinaryView, FixedSizeBinary(_)) => cast_through(value, DataType::Binary),
            (Float64, Float32) => own_cast(value, to),
            (Timestamp(unit, zone), Timestamp(target_unit, target_zone)) => {
                let is_shifted = match (zone, target_zone) {
                    (Some(zone), None) | (None, Some(zone)) => !is_utc(zone),
                    _ => false,
                };
                match is_shifted || target_unit < unit {
                    true => own_cast(value, to),
                    false => Ok(arrow_cast(value)),
                }
            }
            (Timestamp(unit, Some(zone)), Date32 | Time32(_) | Time64(_))
            | (Date32, Timestamp(unit, Some(zone)))
                if !is_utc(zone) =>
            {
                cast_through(value, Timestamp(*unit, None))
            }
            _ if from.is_temporal() != to.is_temporal() => {
                let [from, to] = [from, to].map(ColumnType::name_of);
                plan_err!(
                    "cannot cast {from} to {to}: for seconds since 1970, write to_timestamp(x) or \
                     date_part('epoch', x)"
                )
            }
            _ => Ok(arrow_cast(value)),
        }
    }
}

fn get_tuple_items(expr: &mut Expr) -> Option<&mut Vec<Expr>> {
    match expr {
        Expr::ScalarFunction(call) if call.name() == "struct" => Some(&mut call.args),
        _ => None,
    }
}

fn get_types(operands: &[&mut Expr], input: &DFSchema) -> Result<Vec<DataType>> {
    operands.iter().map(|operand| operand.get_type(input)).collect()
}

/// Returns the common type, if there is one and `left` is the type that decides it.
fn merge_types(left: &DataType, right: &DataType, usage: Usage) -> Option<DataType> {
    let is_number = |data_type: &DataType| data_type.is_numeric() || *data_type == Boolean;
    let is_exact = |data_type: &DataType| data_type.is_integer() || data_type.is_decimal();
    match (left, right) {
        _ if left == right || *right == Null => Some(left.clone()),
        (Null, _) => None,
        _ if left.is_string() && right.is_string() => Some(Utf8View),
        _ if right.is_string() => {
            Some(if usage == Usage::Comparison { left } else { right }.clone())
        }
        (Float64, _) | (Float32, _) if is_number(right) && *right != Float64 => Some(left.clone()),
        (_, Boolean) if left.is_numeric() => Some(left.clone()),
        _ if is_exact(left) && is_exact(right) => comparison_coercion(left, right),
        (Timestamp(unit, zone), Date32) => {
            Some(Timestamp(*unit.max(&TimeUnit::Microsecond), zone.clone()))
        }
        (Timestamp(unit, zone), Timestamp(other_unit, other_zone)) => Some(Timestamp(
            *unit.max(other_unit),
            zone.as_ref().or(other_zone.as_ref()).map(Arc::clone),
        )),
        (Duration(unit), Duration(other_unit)) => Some(Duration(*unit.max(other_unit))),
        _ if is_interval(left) && is_interval(right) => Some(INTERVAL),
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => Some(Time64(TimeUnit::Nanosecond)),
        _ if left.is_binary() && right.is_binary() => Some(DataType::BinaryView),
        // Arrow casts the fields, which is right only between these types.
        (Struct(fields), Struct(other_fields)) => {
            let mut pairs = fields.iter().zip(other_fields);
            let is_safe =
                pairs.all(|(field, other)| match (field.data_type(), other.data_type()) {
                    (Null, _) | (_, Null) => true,
                    (a, b) => {
                        a == b || (is_exact(a) && is_exact(b)) || (a.is_string() && b.is_string())
                    }
                });
            comparison_coercion(left, right).filter(|_| is_safe)
        }
        _ => None,
    }
}
