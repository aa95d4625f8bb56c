//! Turns a condition into tests on keys, checking its names and types.
//!
//! NOT is pushed down to the tests, and each test says only whether a row is true. SQL's third
//! truth value then needs no representation: under AND and OR, unknown acts as false.

use std::cmp::Ordering;
use std::ops::Bound;

use super::conversion::{create_uuid_error, parse_uuid};
use super::literal::adapt;
use super::{CompareOp, Expr, MAX_EXPR_DEPTH, TimeZone, lit};
use crate::filter::{ColumnId, Comparison, KeySet, KeyTest, Leaf, Like, Predicate, Tree};
use crate::storage::KeyArray;
use crate::storage::key::Place;
use crate::{ColumnType, Error, Result, Value};

/// What binding needs to know about the columns of a query.
pub(crate) trait ColumnResolver {
    /// Looks up a column by the `name` that a user wrote.
    fn find_column(&self, name: &str) -> Result<ColumnId>;
    fn get_type(&self, column: ColumnId) -> ColumnType;
    fn get_time_zone(&self) -> &TimeZone;
    fn is_always_null(&self, column: ColumnId) -> bool;
    fn holds_uuids(&self, column: ColumnId) -> bool;
    /// Returns the columns to compare in place of `pair`, one of which may be a converted copy, or
    /// `None` if their types cannot be compared.
    fn make_comparable(&mut self, pair: [ColumnId; 2]) -> Option<[ColumnId; 2]>;
}

/// The predicate that holds where `expr` is true.
pub(crate) fn bind(expr: &Expr, columns: &mut dyn ColumnResolver) -> Result<Predicate> {
    Binder { columns }.truth(expr, true, 0)
}

struct Binder<'a> {
    columns: &'a mut dyn ColumnResolver,
}

impl Binder<'_> {
    fn find_column(&self, name: &str) -> Result<(ColumnId, ColumnType)> {
        self.columns.find_column(name).map(|column| (column, self.columns.get_type(column)))
    }

    /// The predicate that holds where `expr` has the value `wanted`.
    fn truth(&mut self, expr: &Expr, wanted: bool, depth: usize) -> Result<Predicate> {
        if depth > MAX_EXPR_DEPTH {
            let problem = format!("the condition nests more than {MAX_EXPR_DEPTH} levels deep");
            return Err(Error::InvalidQuery(problem));
        }
        match expr {
            Expr::Not(inner) => self.truth(inner, !wanted, depth + 1),
            Expr::And(terms) | Expr::Or(terms) => {
                let terms = terms.iter().map(|term| self.truth(term, wanted, depth + 1));
                let terms = terms.collect::<Result<Vec<_>>>()?;
                let all = matches!(expr, Expr::And(_)) == wanted;
                Ok(if all { Predicate::all(terms) } else { Tree::Any(terms) })
            }
            Expr::Column(_) | Expr::Literal(_) => self.compare(expr, CompareOp::Eq, &lit(wanted)),
            Expr::Compare(left, op, right) => {
                self.compare(left, if wanted { *op } else { op.negated() }, right)
            }
            Expr::IsNull(tested) => match &**tested {
                Expr::Column(name) => Ok(Predicate::test(
                    self.find_column(name)?.0,
                    KeyTest::Everything.negated_if(wanted),
                    wanted,
                )),
                Expr::Literal(value) => Ok(Predicate::constant((*value == Value::Null) == wanted)),
                other => Err(not_an_operand(other)),
            },
            Expr::InList(tested, values) => self.in_list(tested, values, wanted),
            Expr::Like { text, pattern, escape, ignore_case } => {
                let Expr::Column(name) = &**text else { return Err(not_an_operand(text)) };
                let (column, ty) = self.find_column(name)?;
                if ty != ColumnType::Text {
                    return Err(mismatch((name, &ty), (&lit(pattern), &"text")));
                }
                let test = Like::test(pattern, *escape, *ignore_case)?;
                Ok(Predicate::test(column, test.negated_if(!wanted), false))
            }
        }
    }

    fn compare(&mut self, left: &Expr, op: CompareOp, right: &Expr) -> Result<Predicate> {
        match (left, right) {
            (Expr::Column(left), Expr::Column(right)) => {
                let ((a, a_type), (b, b_type)) =
                    (self.find_column(left)?, self.find_column(right)?);
                let columns = (self.columns.make_comparable([a, b]))
                    .ok_or_else(|| mismatch((left, &a_type), (right, &b_type)))?;
                let types = columns.map(|column| self.columns.get_type(column));
                Ok(Tree::Leaf(Leaf::Compare(Comparison { columns, types, op })))
            }
            (Expr::Column(_), Expr::Literal(value @ Value::Text(text)))
                if matches!(op, CompareOp::Eq | CompareOp::NotEq) && parse_uuid(text).is_some() =>
            {
                self.in_list(left, std::slice::from_ref(value), op == CompareOp::Eq)
            }
            (Expr::Column(name), Expr::Literal(value)) => {
                let (column, ty) = self.find_column(name)?;
                let test = self
                    .locate(value, (column, name, &ty))?
                    .map_or(KeyTest::Nothing, |at| test_of(op, at, &ty));
                Ok(Predicate::test(column, test, false))
            }
            (Expr::Literal(_), Expr::Column(_)) => self.compare(right, op.mirrored(), left),
            (Expr::Literal(a), Expr::Literal(b)) => match self.compare_literals(a, b) {
                Some(order) => Ok(Predicate::constant(op.accepts(order))),
                None if *a == Value::Null || *b == Value::Null => Ok(Predicate::constant(false)),
                None => Err(mismatch((left, &a.kind()), (right, &b.kind()))),
            },
            (Expr::Column(_) | Expr::Literal(_), other) | (other, _) => Err(not_an_operand(other)),
        }
    }

    fn compare_literals(&self, left: &Value, right: &Value) -> Option<Ordering> {
        let is_instant = |value: &Value| matches!(value, Value::Timestamp { zoned: true, .. });
        if !is_instant(left) && !is_instant(right) {
            return left.compare(right);
        }
        let [left, right] = [left, right]
            .map(|value| self.columns.get_time_zone().convert_to_instant(value.clone()));
        left.compare(&right)
    }

    /// Where a literal falls among a column's keys; `None` if comparing them is always unknown.
    fn locate(
        &self,
        value: &Value,
        (column, name, ty): (ColumnId, &str, &ColumnType),
    ) -> Result<Option<Place>> {
        let adapted = adapt(value, name, ty, self.columns.get_time_zone())?;
        if let (Value::Text(text), Value::Binary(bytes)) = (value, &adapted)
            && bytes.len() != size_of::<uuid::Bytes>()
            && self.columns.holds_uuids(column)
        {
            return Err(create_uuid_error(text, name));
        }
        match ty.locate(&adapted) {
            None if adapted != Value::Null && !self.columns.is_always_null(column) => {
                Err(mismatch((&name, ty), (&lit(value.clone()), &adapted.kind())))
            }
            place => Ok(place),
        }
    }

    fn in_list(&mut self, tested: &Expr, values: &[Value], wanted: bool) -> Result<Predicate> {
        let Expr::Column(name) = tested else {
            let equalities = values.iter().map(|value| tested.clone().eq(value.clone()));
            return self.truth(&Expr::Or(equalities.collect()), wanted, 0);
        };
        let (column, ty) = self.find_column(name)?;
        let mut places = values
            .iter()
            .map(|value| self.locate(value, (column, name, &ty)))
            .collect::<Result<Vec<_>>>()?;
        if ty == ColumnType::Binary {
            // Binary data may hold the text of a UUID as well as its 16 bytes.
            places.extend(values.iter().filter_map(|value| match value {
                Value::Text(text) => Some(ty.locate(&text.as_bytes().into())),
                _ => None,
            }));
        }
        if values.is_empty() || (!wanted && places.contains(&None)) {
            return Ok(Predicate::constant(values.is_empty() && !wanted));
        }
        Ok(Predicate::test(
            column,
            any_of(places.into_iter().flatten(), &ty).negated_if(!wanted),
            false,
        ))
    }
}

fn any_of(places: impl Iterator<Item = Place>, ty: &ColumnType) -> KeyTest {
    let keys =
        places.filter_map(|place| if let Place::At(key) = place { Some(Some(key)) } else { None });
    KeySet::of(KeyArray::from_keys(ty, keys)).into()
}

fn test_of(op: CompareOp, place: Place, ty: &ColumnType) -> KeyTest {
    match op {
        CompareOp::Eq => any_of([place].into_iter(), ty),
        CompareOp::NotEq => any_of([place].into_iter(), ty).negated_if(true),
        CompareOp::Lt => KeyTest::between(Bound::Unbounded, Bound::Excluded(place)),
        CompareOp::LtEq => KeyTest::between(Bound::Unbounded, Bound::Included(place)),
        CompareOp::Gt => KeyTest::between(Bound::Excluded(place), Bound::Unbounded),
        CompareOp::GtEq => KeyTest::between(Bound::Included(place), Bound::Unbounded),
    }
}

fn mismatch(
    left: (&impl ToString, &impl ToString),
    right: (&impl ToString, &impl ToString),
) -> Error {
    Error::TypeMismatch {
        left: left.0.to_string(),
        left_type: left.1.to_string(),
        right: right.0.to_string(),
        right_type: right.1.to_string(),
        advice: "Text goes in single quotes, and a number in none",
    }
}

fn not_an_operand(expr: &Expr) -> Error {
    Error::InvalidQuery(format!("expected a column, but found {expr}"))
}
