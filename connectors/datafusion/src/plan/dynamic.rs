//! DataFusion's dynamic filters, from its own joins and from ORDER BY ... LIMIT, as arriving filters.
//!
//! For each column of such a filter we work out a list or a range that holds every value it could
//! pass. What is not understood passes everything.

use std::cmp::Ordering;
use std::ops::Bound;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, InListExpr, IsNullExpr};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};
use skipstone::{
    ArrivingFilter, ColumnType, CompareOp, FilterKind, FilterSender, RuntimeFilter, Value,
};

use super::PhysicalExprRef;
use super::condition::{column_of, comparison, literal, value_of};

/// One column of one dynamic filter.
pub(super) struct DynamicFilter {
    pub column: usize,
    expr: PhysicalExprRef,
    schema: SchemaRef,
    /// The generation of the filter that was last looked at, and where to send the next.
    sender: Mutex<(u64, FilterSender)>,
}

/// What a filter may pass of one column.
struct Passing {
    nulls: bool,
    keys: Keys,
}

enum Keys {
    Listed(Vec<ScalarValue>),
    /// The least and the greatest, where there is one.
    Between([Option<Value>; 2]),
}

const EVERYTHING: Passing = Passing { nulls: true, keys: Keys::Between([None, None]) };
const NOTHING: Passing = Passing { nulls: false, keys: Keys::Listed(Vec::new()) };

impl DynamicFilter {
    /// A filter for each column of `expr`, with the end that a query takes.
    pub fn of(expr: &PhysicalExprRef, schema: &SchemaRef) -> Vec<(Self, ArrivingFilter)> {
        let mut columns: Vec<usize> =
            collect_columns(expr).iter().map(|column| column.index()).collect();
        columns.sort_unstable();
        let of_column = |column| {
            let (sender, arriving) = ArrivingFilter::channel(Duration::ZERO);
            (
                Self {
                    column,
                    expr: Arc::clone(expr),
                    schema: Arc::clone(schema),
                    sender: Mutex::new((0, sender)),
                },
                arriving,
            )
        };
        columns.into_iter().map(of_column).collect()
    }

    /// Sends the filter as it now stands, if it has changed. No thread scans on until it is sent.
    pub fn refresh(&self) {
        let mut sender = self.sender.lock().unwrap_or_else(PoisonError::into_inner);
        let generation = snapshot_generation(&self.expr);
        if std::mem::replace(&mut sender.0, generation) != generation
            && let Some(filter) = self.current()
        {
            sender.1.send(filter);
        }
    }

    fn current(&self) -> Option<RuntimeFilter> {
        let Passing { nulls, keys } =
            self.passing(&*snapshot_physical_expr(Arc::clone(&self.expr)).ok()?);
        let data_type = self.schema.field(self.column).data_type();
        let filter = match keys {
            Keys::Between([None, None]) => return None,
            Keys::Between(ends) => {
                let [low, high] = ends.map(|end| end.map_or(Bound::Unbounded, Bound::Included));
                RuntimeFilter::range(ColumnType::from_arrow(data_type)?, (low, high))
            }
            Keys::Listed(keys) if keys.is_empty() => {
                RuntimeFilter::new(FilterKind::InList, &new_empty_array(data_type))
            }
            Keys::Listed(keys) => {
                RuntimeFilter::new(FilterKind::InList, &ScalarValue::iter_to_array(keys).ok()?)
            }
        };
        filter.ok().map(|filter| if nulls { filter.with_null() } else { filter })
    }

    fn passing(&self, expr: &dyn PhysicalExpr) -> Passing {
        self.understood(expr).unwrap_or(EVERYTHING)
    }

    fn understood(&self, expr: &dyn PhysicalExpr) -> Option<Passing> {
        let is_ours =
            |expr: &PhysicalExprRef| column_of(&**expr, &self.schema) == Some(self.column);
        let inner = |expr: &PhysicalExprRef| self.passing(&**expr);
        let keys = if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            match binary.op() {
                Operator::And => return Some(inner(binary.left()).and(inner(binary.right()))),
                Operator::Or => return Some(inner(binary.left()).or(inner(binary.right()))),
                op => {
                    let bound = literal(&**binary.right())
                        .filter(|bound| is_ours(binary.left()) && !bound.is_null())?;
                    match comparison(*op)? {
                        CompareOp::Eq => Keys::Listed(vec![bound.clone()]),
                        CompareOp::Lt | CompareOp::LtEq => {
                            Keys::Between([None, Some(value_of(bound)?)])
                        }
                        CompareOp::Gt | CompareOp::GtEq => {
                            Keys::Between([Some(value_of(bound)?), None])
                        }
                        CompareOp::NotEq => return None,
                    }
                }
            }
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            (is_ours(list.expr()) && !list.negated()).then_some(())?;
            Keys::Listed(
                list.list().iter().map(|item| literal(&**item).cloned()).collect::<Option<_>>()?,
            )
        } else if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            // A partitioned join has a branch for each partition.
            let branches =
                case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            return Some(branches.map(inner).fold(NOTHING, Passing::or));
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            return is_ours(test.arg())
                .then_some(Passing { nulls: true, keys: Keys::Listed(Vec::new()) });
        } else {
            return (*literal(expr)? == ScalarValue::Boolean(Some(false))).then_some(NOTHING);
        };
        Some(Passing { nulls: false, keys })
    }
}

impl Passing {
    fn and(self, other: Self) -> Self {
        let keys = match (self.keys, other.keys) {
            (listed @ Keys::Listed(_), _) | (_, listed @ Keys::Listed(_)) => listed,
            (Keys::Between([a, b]), Keys::Between([c, d])) => {
                let tighter = |a: Option<Value>, b: Option<Value>, order| match (a, b) {
                    (Some(a), Some(b)) => further(Some(a), Some(b), order),
                    (a, b) => a.or(b),
                };
                Keys::Between([tighter(a, c, Ordering::Greater), tighter(b, d, Ordering::Less)])
            }
        };
        Self { nulls: self.nulls && other.nulls, keys }
    }

    fn or(self, other: Self) -> Self {
        let keys = match (self.keys, other.keys) {
            (Keys::Listed(a), Keys::Listed(b)) => Keys::Listed([a, b].concat()),
            (Keys::Listed(keys), Keys::Between(ends))
            | (Keys::Between(ends), Keys::Listed(keys)) => {
                let keys = keys
                    .iter()
                    .filter(|key| !key.is_null())
                    .map(|key| [value_of(key), value_of(key)]);
                Keys::Between(keys.fold(ends, hull))
            }
            (Keys::Between(a), Keys::Between(b)) => Keys::Between(hull(a, b)),
        };
        Self { nulls: self.nulls || other.nulls, keys }
    }
}

fn hull([a, b]: [Option<Value>; 2], [c, d]: [Option<Value>; 2]) -> [Option<Value>; 2] {
    [further(a, c, Ordering::Less), further(b, d, Ordering::Greater)]
}

/// Whichever end lies further in `direction`; open if either is.
fn further(a: Option<Value>, b: Option<Value>, direction: Ordering) -> Option<Value> {
    let (a, b) = (a?, b?);
    Some(if a.compare(&b)? == direction { a } else { b })
}
