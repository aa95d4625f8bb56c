//! Binds an expression: comparisons, CASE, casts and patterns. It dispatches the other kinds.

use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, DFSchemaRef, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, Expr, ExprSchemable, Like, Operator, binary_expr, cast, lit,
};

use super::Binder;
use super::coercion::{Usage, is_text_literal};
use crate::session::functions::cast::OnFailure;
use crate::session::functions::numeric::NORMALIZE_ZERO;
use crate::session::functions::temporal::NORMALIZE_INTERVAL;
use crate::session::functions::text::{LIKE_PATTERN, LOWER, REGEX_PATTERN, UUID_BYTES};

impl Binder {
    pub(super) fn bind_expression(&mut self, expr: Expr, input: &DFSchemaRef) -> Result<Expr> {
        expr.transform_up(|node| self.bind_node(node, input).map(Transformed::yes)).data()
    }

    /// Binds `expr`, whose operands are bound.
    pub(super) fn bind_node(&mut self, expr: Expr, input: &DFSchemaRef) -> Result<Expr> {
        self.budget.add_expression_node()?;
        match expr {
            // DuckDB counts the zero of 0.5 as a digit.
            Expr::Literal(ScalarValue::Decimal128(digits, precision @ ..38, scale), _)
                if precision.cast_signed() == scale =>
            {
                Ok(lit(ScalarValue::Decimal128(digits, precision + 1, scale)))
            }
            Expr::OuterReferenceColumn(field, column) => {
                let mut schemas = self.outer_schemas.iter().rev();
                let bound =
                    schemas.find_map(|schema| schema.qualified_field_from_column(&column).ok());
                Ok(Expr::OuterReferenceColumn(
                    bound.map_or(field, |(_, bound)| Arc::clone(bound)),
                    column,
                ))
            }
            Expr::Cast(cast) => {
                self.bind_cast(*cast.expr, cast.field.data_type(), OnFailure::Error, input)
            }
            Expr::TryCast(cast) => {
                self.bind_cast(*cast.expr, cast.field.data_type(), OnFailure::Null, input)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.bind_binary(*left, op, *right, input)
            }
            Expr::Negative(operand) => self.bind_negation(*operand, input),
            Expr::Between(between) => self.bind_between(between, input),
            Expr::InList(list) => self.bind_in_list(list, input),
            Expr::Case(case) => self.bind_case(case, input),
            Expr::Like(like) => Ok(bind_like(like)),
            // In DuckDB its pattern is a regular expression for the whole text.
            Expr::SimilarTo(like) => {
                let concatenate = |left, right| binary_expr(left, Operator::StringConcat, right);
                let pattern = concatenate(concatenate(lit("^(?:"), *like.pattern), lit(")$"));
                let op = if like.negated { Operator::RegexNotMatch } else { Operator::RegexMatch };
                self.bind_binary(*like.expr, op, pattern, input)
            }
            Expr::ScalarFunction(call) => self.bind_scalar_function(call, input),
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) => {
                self.bind_aggregate(expr, input)
            }
            Expr::ScalarSubquery(subquery) => self.bind_scalar_subquery(subquery, input),
            Expr::Exists(exists) => self.bind_exists(exists, input),
            Expr::InSubquery(test) => self.bind_in_subquery(test, input),
            Expr::SetComparison(comparison) => self.bind_set_comparison(comparison, input),
            other => Ok(other),
        }
    }

    /// Returns a copy of `expr`, counted against the size limit, since nested copies multiply.
    pub(super) fn duplicate(&mut self, expr: &Expr) -> Result<Expr> {
        expr.exists(|_| self.budget.add_expression_node().map(|()| false))?;
        Ok(expr.clone())
    }

    pub(super) fn bind_cast(
        &self,
        value: Expr,
        to: &DataType,
        on_failure: OnFailure,
        input: &DFSchema,
    ) -> Result<Expr> {
        let from = value.get_type(input)?;
        self.build_cast(value, &from, &self.get_canonical_type(to), on_failure)
    }

    pub(super) fn to_text(&self, value: Expr, input: &DFSchema) -> Result<Expr> {
        match value.get_type(input)? {
            from if from.is_string() => Ok(value),
            from => self.convert(value, &from, &DataType::Utf8View),
        }
    }

    pub(super) fn bind_binary(
        &mut self,
        mut left: Expr,
        op: Operator,
        mut right: Expr,
        input: &DFSchema,
    ) -> Result<Expr> {
        use Operator::*;
        match op {
            Eq | NotEq if is_text_literal(&left) != is_text_literal(&right) => {
                let (value, text) =
                    if is_text_literal(&left) { (&right, &left) } else { (&left, &right) };
                if value.get_type(input)?.is_binary() {
                    let list = InList::new(value.clone().into(), vec![text.clone()], op == NotEq);
                    return self.bind_in_list(list, input);
                }
                self.unify_compared(vec![&mut left, &mut right], input)?;
            }
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                self.unify_compared(vec![&mut left, &mut right], input)?;
            }
            Plus | Minus | Multiply | Divide | Modulo => {
                return self.bind_arithmetic(left, op, right, input);
            }
            BitwiseShiftLeft | BitwiseShiftRight => return self.bind_shift(left, op, right, input),
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => {
                right = REGEX_PATTERN.call([right]);
            }
            LikeMatch | ILikeMatch | NotLikeMatch | NotILikeMatch => {
                let is_negated = matches!(op, NotLikeMatch | NotILikeMatch);
                let ignores_case = matches!(op, ILikeMatch | NotILikeMatch);
                return Ok(bind_like(Like::new(
                    is_negated,
                    left.into(),
                    right.into(),
                    None,
                    ignores_case,
                )));
            }
            StringConcat
                if !(left.get_type(input)?.is_binary() && right.get_type(input)?.is_binary()) =>
            {
                (left, right) = (self.to_text(left, input)?, self.to_text(right, input)?);
            }
            _ => {}
        }
        Ok(binary_expr(left, op, right))
    }

    fn bind_between(&mut self, mut between: Between, input: &DFSchema) -> Result<Expr> {
        self.unify_compared(vec![&mut between.expr, &mut between.low, &mut between.high], input)?;
        if between.expr.is_volatile() {
            return Ok(Expr::Between(between));
        }
        // The optimizer would make this copy, without counting it.
        let Between { expr, negated, low, high } = between;
        Ok(match (negated, self.duplicate(&expr)?) {
            (false, copy) => copy.gt_eq(*low).and(expr.lt_eq(*high)),
            (true, copy) => copy.lt(*low).or((*expr).gt(*high)),
        })
    }

    fn bind_in_list(&self, mut list: InList, input: &DFSchema) -> Result<Expr> {
        let value_type = list.expr.get_type(input)?;
        if value_type.is_binary() && value_type != DataType::FixedSizeBinary(16) {
            // A binary column may hold a UUID or its text. Listing both leaves it bare, for pruning.
            let list_encodings = |item: Expr| match is_text_literal(&item) {
                true => vec![UUID_BYTES.call([item.clone()]), cast(item, value_type.clone())],
                false => vec![item],
            };
            list.list = list.list.into_iter().flat_map(list_encodings).collect();
        }
        self.unify_compared([&mut *list.expr].into_iter().chain(&mut list.list).collect(), input)?;
        Ok(Expr::InList(list))
    }

    pub(super) fn bind_case(&mut self, mut case: Case, input: &DFSchema) -> Result<Expr> {
        if let Some(mut operand) = case.expr.take() {
            // DuckDB compares it with each value separately. Arrow's lookup needs one exact type.
            let operand_type = operand.get_type(input)?;
            let is_lookup = |(value, _): &(Box<Expr>, Box<Expr>)| {
                value.get_type(input).is_ok_and(|value_type| {
                    (value_type.is_integer() && operand_type.is_integer())
                        || (value_type.is_string() && operand_type.is_string())
                })
            };
            if case.when_then_expr.iter().all(is_lookup) {
                case.expr = Some(take(&mut operand));
            } else {
                for (value, _) in &mut case.when_then_expr {
                    let operand = self.duplicate(&operand)?;
                    **value = self.bind_binary(operand, Operator::Eq, take(value), input)?;
                }
            }
        }
        let results = case.when_then_expr.iter_mut().map(|(_, result)| result);
        let results = results.chain(&mut case.else_expr).map(|result| &mut **result);
        self.unify(results.collect(), input, Usage::Choice)?;
        Ok(Expr::Case(case))
    }
}

/// DuckDB has no escape character unless one is named, and ILIKE compares lower case.
fn bind_like(mut like: Like) -> Expr {
    let escape = like.escape_char.take();
    let is_plain = matches!(&*like.pattern, Expr::Literal(ScalarValue::Utf8(Some(text)), _) if !text.contains('\\'));
    if escape.is_some() || !is_plain {
        *like.pattern =
            LIKE_PATTERN.call([take(&mut *like.pattern), lit(String::from_iter(escape))]);
    }
    if take(&mut like.case_insensitive) {
        *like.expr = LOWER.call([take(&mut *like.expr)]);
        *like.pattern = LOWER.call([take(&mut *like.pattern)]);
    }
    Expr::Like(like)
}

/// Returns `key` in a form that Arrow sorts and partitions as DuckDB does `key`.
pub fn to_sort_key(key: Expr, input: &DFSchema) -> Result<Expr> {
    Ok(match key.get_type(input)? {
        DataType::Float32 | DataType::Float64 => NORMALIZE_ZERO.call([key]),
        DataType::Interval(_) => NORMALIZE_INTERVAL.call([key]),
        _ => key,
    })
}
