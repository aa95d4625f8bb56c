//! Which of DataFusion's conditions mean exactly what one of Skipstone's does?
//!
//! Comparisons, IN, LIKE and IS NULL of columns and literals, under AND, OR and NOT. Skipstone
//! compares by exact value, so a cast that loses nothing can be left out. Anything else is refused.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use serde::{Deserialize, Serialize};
use skipstone::storage::KeyArray;
use skipstone::{ColumnType, CompareOp, Expr, MAX_EXPR_DEPTH, Value, col};

use super::PhysicalExprRef;

/// A condition whose columns are named by their positions, until the query gives them names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition(Expr);

impl Condition {
    /// `expr`, which is on `schema`, with each column at the position that `place` gives it.
    pub(crate) fn new(
        expr: PhysicalExprRef,
        schema: &Schema,
        place: impl Fn(usize) -> usize,
    ) -> Option<Self> {
        Translator { schema, place: &place }.condition(&*expr, 0).map(Self)
    }

    pub(crate) fn with_names(&self, names: &[String]) -> Expr {
        let named = |position: &str| position.parse().ok().and_then(|at: usize| names.get(at));
        self.0
            .clone()
            .with_columns_renamed(&|position| named(position).cloned().unwrap_or_default())
    }
}

struct Translator<'a> {
    schema: &'a Schema,
    place: &'a dyn Fn(usize) -> usize,
}

impl Translator<'_> {
    fn condition(&self, expr: &dyn PhysicalExpr, depth: usize) -> Option<Expr> {
        (depth + 2 < MAX_EXPR_DEPTH).then_some(())?;
        let inner = |expr: &PhysicalExprRef| self.condition(&**expr, depth + 1);
        let negated_if = |negated: bool, expr: Expr| Some(if negated { !expr } else { expr });
        if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            let (left, right) = (binary.left(), binary.right());
            match binary.op() {
                Operator::And => Some(inner(left)?.and(inner(right)?)),
                Operator::Or => Some(inner(left)?.or(inner(right)?)),
                op => {
                    Some(self.operand(&**left)?.compare(comparison(*op)?, self.operand(&**right)?))
                }
            }
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            Some(!inner(not.arg())?)
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            Some(self.operand(&**test.arg())?.is_null())
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            Some(self.operand(&**test.arg())?.is_not_null())
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let values = list.list().iter().map(|item| value_of(literal(&**item)?));
            let values = values.collect::<Option<Vec<_>>>().filter(|values| !values.is_empty())?;
            negated_if(list.negated(), self.operand(&**list.expr())?.is_in(values))
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            // Engines differ over odd escapes, and over the case of a few letters.
            let pattern = literal(&**like.pattern())?.try_as_str()??;
            (!like.case_insensitive() && !pattern.contains('\\')).then_some(())?;
            negated_if(like.negated(), self.column(&**like.expr())?.like(pattern))
        } else {
            self.operand(expr)
        }
    }

    fn operand(&self, expr: &dyn PhysicalExpr) -> Option<Expr> {
        literal(expr)
            .map_or_else(|| self.column(expr), |literal| value_of(literal).map(Expr::Literal))
    }

    fn column(&self, expr: &dyn PhysicalExpr) -> Option<Expr> {
        column_of(expr, self.schema).map(|at| col((self.place)(at).to_string()))
    }
}

pub(super) fn comparison(op: Operator) -> Option<CompareOp> {
    Some(match op {
        Operator::Eq => CompareOp::Eq,
        Operator::NotEq => CompareOp::NotEq,
        Operator::Lt => CompareOp::Lt,
        Operator::LtEq => CompareOp::LtEq,
        Operator::Gt => CompareOp::Gt,
        Operator::GtEq => CompareOp::GtEq,
        _ => return None,
    })
}

pub(super) fn literal(expr: &dyn PhysicalExpr) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

/// `None` for NaN too, which DataFusion orders by its sign.
pub(super) fn value_of(scalar: &ScalarValue) -> Option<Value> {
    let (keys, ty) = KeyArray::typed(&scalar.to_array().ok()?).ok()?;
    let value = keys.get(0).map_or(Value::Null, |key| ty.value_of(key));
    Some(value).filter(|value| !matches!(value, Value::Float(float) if float.is_nan()))
}

/// The position of the column whose values `expr` has, perhaps in another type.
pub fn column_of(expr: &dyn PhysicalExpr, schema: &Schema) -> Option<usize> {
    let Some(cast) = expr.downcast_ref::<CastExpr>() else {
        return expr.downcast_ref::<Column>().map(Column::index);
    };
    let from = cast.expr().data_type(schema).ok()?;
    loses_nothing(&from, cast.cast_type()).then(|| column_of(&**cast.expr(), schema))?
}

/// Whether a cast keeps every value that it does not fail on. Floats are left out, because
/// Skipstone would round a literal to the narrower one.
fn loses_nothing(from: &DataType, to: &DataType) -> bool {
    use ColumnType::*;
    let scale = |data_type: &DataType, ty: &ColumnType| match ty {
        Decimal { scale, .. } => Some(*scale),
        _ => data_type.is_integer().then_some(0),
    };
    match (ColumnType::from_arrow(from), ColumnType::from_arrow(to)) {
        _ if [from, to].iter().any(|ty| matches!(ty, DataType::Null | DataType::Date64)) => false,
        (Some(a), Some(b)) if a == b => true,
        (Some(Date), Some(Timestamp { zone: None, .. })) => true,
        (Some(Timestamp { unit, zone }), Some(Timestamp { unit: finer, zone: other })) => {
            unit <= finer && zone.is_some() == other.is_some()
        }
        (Some(a), Some(b)) => {
            scale(from, &a).zip(scale(to, &b)).is_some_and(|(from, to)| from <= to)
                && is_wider(from, to)
        }
        _ => false,
    }
}

/// Whether the exact numbers of `to` reach as far as those of `from`.
fn is_wider(from: &DataType, to: &DataType) -> bool {
    let bits =
        |ty: &DataType| Some(ty.primitive_width()? * 8 - usize::from(ty.is_signed_integer()));
    let digits = |ty: &DataType| match ColumnType::from_arrow(ty)? {
        ColumnType::Decimal { precision, scale } => Some(u32::from(precision - scale)),
        _ => Some((1u128 << bits(ty)?).ilog10() + 1),
    };
    match to.is_integer() {
        true => {
            from.is_integer()
                && bits(from) <= bits(to)
                && (to.is_signed_integer() || from.is_unsigned_integer())
        }
        false => digits(from).zip(digits(to)).is_some_and(|(from, to)| from <= to),
    }
}
