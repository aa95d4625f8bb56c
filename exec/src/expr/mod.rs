//! Conditions as users write them, with SQL's meaning: a comparison with NULL is not true.

mod bind;
mod conversion;
mod literal;
#[cfg(feature = "parse")]
mod parse;
mod time_zone;

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use bind::{ColumnResolver, bind};
pub(crate) use conversion::Conversion;
pub(crate) use literal::adapt;
pub use time_zone::TimeZone;

use crate::Value;

/// How deeply a condition may nest. A chain of ANDs, or of ORs, is one level.
pub const MAX_EXPR_DEPTH: usize = 200;

/// A condition on rows, or a column or value within one.
///
/// A literal takes the type of the column that it is compared with: text is read as a date, a
/// timestamp or a UUID against such a column, and a number is rounded to a float against a float column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Expr {
    /// A column, by `name` or `table.name`. A boolean column is a condition by itself.
    Column(String),
    /// A value.
    Literal(Value),
    /// A comparison of columns or values.
    Compare(Box<Expr>, CompareOp, Box<Expr>),
    /// SQL's `IN`.
    InList(Box<Expr>, Vec<Value>),
    /// SQL's `LIKE`: `%` is any text and `_` any one character, unless it follows `escape`.
    #[expect(missing_docs, reason = "described on the variant")]
    Like { text: Box<Expr>, pattern: String, escape: Option<char>, ignore_case: bool },
    /// SQL's `IS NULL`.
    IsNull(Box<Expr>),
    /// All of these.
    And(Vec<Expr>),
    /// Any of these.
    Or(Vec<Expr>),
    /// The opposite.
    Not(Box<Expr>),
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum CompareOp {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
}

impl CompareOp {
    /// Whether the operator holds of two values in this order.
    #[inline(always)]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    pub(crate) fn negated(self) -> Self {
        [Self::NotEq, Self::Eq, Self::GtEq, Self::Gt, Self::LtEq, Self::Lt][self as usize]
    }

    pub(crate) fn mirrored(self) -> Self {
        [Self::Eq, Self::NotEq, Self::Gt, Self::GtEq, Self::Lt, Self::LtEq][self as usize]
    }
}

/// The column called `name`, or `table.name`.
pub fn col(name: impl Into<String>) -> Expr {
    Expr::Column(name.into())
}

/// A value.
pub fn lit(value: impl Into<Value>) -> Expr {
    Expr::Literal(value.into())
}

impl<T: Into<Value>> From<T> for Expr {
    fn from(value: T) -> Self {
        lit(value)
    }
}

macro_rules! comparisons {
    ($($method:ident $op:ident $sql:literal),*) => {$(
        #[doc = concat!("`self ", $sql, " other`, where `other` is a value or a column.")]
        pub fn $method(self, other: impl Into<Expr>) -> Self {
            self.compare(CompareOp::$op, other)
        }
    )*};
}

impl Expr {
    comparisons!(eq Eq "=", not_eq NotEq "<>", lt Lt "<", lt_eq LtEq "<=", gt Gt ">", gt_eq GtEq ">=");

    /// `self op other`.
    pub fn compare(self, op: CompareOp, other: impl Into<Expr>) -> Self {
        Self::Compare(Box::new(self), op, Box::new(other.into()))
    }

    /// `self BETWEEN low AND high`, which includes both.
    pub fn between(self, low: impl Into<Expr>, high: impl Into<Expr>) -> Self {
        self.clone().gt_eq(low).and(self.lt_eq(high))
    }

    /// `self IN (values)`.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::InList(Box::new(self), values.into_iter().map(Into::into).collect())
    }

    /// `self LIKE pattern`, with no escape character.
    pub fn like(self, pattern: impl Into<String>) -> Self {
        Self::Like {
            text: Box::new(self),
            pattern: pattern.into(),
            escape: None,
            ignore_case: false,
        }
    }

    /// `self IS NULL`.
    pub fn is_null(self) -> Self {
        Self::IsNull(Box::new(self))
    }

    /// `self IS NOT NULL`.
    pub fn is_not_null(self) -> Self {
        !self.is_null()
    }

    /// `self AND other`.
    pub fn and(self, other: Self) -> Self {
        let mut terms = if let Self::And(terms) = self { terms } else { vec![self] };
        match other {
            Self::And(more) => terms.extend(more),
            other => terms.push(other),
        }
        Self::And(terms)
    }

    /// The same condition, with each column's name replaced by what `rename` makes of it.
    pub fn with_columns_renamed(self, rename: &dyn Fn(&str) -> String) -> Self {
        let one = |expr: Box<Self>| Box::new(expr.with_columns_renamed(rename));
        let all = |terms: Vec<Self>| {
            terms.into_iter().map(|term| term.with_columns_renamed(rename)).collect()
        };
        match self {
            Self::Column(name) => Self::Column(rename(&name)),
            Self::Literal(_) => self,
            Self::Compare(left, op, right) => Self::Compare(one(left), op, one(right)),
            Self::InList(tested, values) => Self::InList(one(tested), values),
            Self::Like { text, pattern, escape, ignore_case } => {
                Self::Like { text: one(text), pattern, escape, ignore_case }
            }
            Self::IsNull(tested) => Self::IsNull(one(tested)),
            Self::And(terms) => Self::And(all(terms)),
            Self::Or(terms) => Self::Or(all(terms)),
            Self::Not(inner) => Self::Not(one(inner)),
        }
    }

    /// `self OR other`.
    pub fn or(self, other: Self) -> Self {
        let mut terms = if let Self::Or(terms) = self { terms } else { vec![self] };
        match other {
            Self::Or(more) => terms.extend(more),
            other => terms.push(other),
        }
        Self::Or(terms)
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }
}

impl fmt::Display for CompareOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["=", "<>", "<", "<=", ">", ">="][*self as usize])
    }
}

impl fmt::Display for Expr {
    /// Writes the condition for people to read, like SQL but with long lists cut short.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let list = |items: &mut dyn ExactSizeIterator<Item = String>, separator: &str| {
            let hidden = items.len().saturating_sub(SHOWN);
            let more = (hidden > 0).then(|| format!("... {hidden} more"));
            items.take(SHOWN).chain(more).collect::<Vec<_>>().join(separator)
        };
        let nested = |term: &Expr| match term {
            Self::And(_) | Self::Or(_) => format!("({term})"),
            _ => term.to_string(),
        };
        match self {
            Self::Column(name) => f.write_str(name),
            Self::Literal(value @ (Value::Text(_) | Value::Date(_) | Value::Timestamp { .. })) => {
                write!(f, "'{}'", value.to_string().replace('\'', "''"))
            }
            Self::Literal(value @ Value::Binary(_)) => write!(f, "x'{value}'"),
            Self::Literal(value) => write!(f, "{value}"),
            Self::Compare(left, op, right) => write!(f, "{left} {op} {right}"),
            Self::InList(tested, values) => {
                let mut values = values.iter().map(|value| lit(value.clone()).to_string());
                write!(f, "{tested} IN ({})", list(&mut values, ", "))
            }
            Self::Like { text, pattern, ignore_case, .. } => {
                write!(f, "{text} {}LIKE {}", if *ignore_case { "I" } else { "" }, lit(pattern))
            }
            Self::IsNull(tested) => write!(f, "{tested} IS NULL"),
            Self::And(terms) => f.write_str(&list(&mut terms.iter().map(nested), " AND ")),
            Self::Or(terms) => f.write_str(&list(&mut terms.iter().map(nested), " OR ")),
            Self::Not(inner) => match &**inner {
                Self::IsNull(tested) => write!(f, "{tested} IS NOT NULL"),
                inner => write!(f, "NOT {}", nested(inner)),
            },
        }
    }
}
