//! What can go wrong with a query, sorted by what the caller does next.

use arrow_schema::ArrowError;

/// The result of building or running a query.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// A table could not be read or written.
    #[error(transparent)]
    Storage(#[from] skipstone_storage::Error),

    /// No column has this name.
    #[error(transparent)]
    UnknownColumn(#[from] skipstone_storage::UnknownColumn),

    /// Several columns have this name.
    #[error("column {name:?} is ambiguous: write {}", candidates.join(" or "))]
    AmbiguousColumn { name: String, candidates: Vec<String> },

    /// The column belongs to the side of a semi or anti join that the join does not output.
    #[error(
        "column {name:?} is on the side of a semi or anti join that is not output. \
         To test it, put the condition in that join's `--on` (`Join::on` in Rust)"
    )]
    ColumnNotOutput { name: String },

    /// Two things are compared or joined whose types have no common order.
    #[error("cannot compare {left} ({left_type}) with {right} ({right_type}). {advice}")]
    TypeMismatch {
        left: String,
        left_type: String,
        right: String,
        right_type: String,
        advice: &'static str,
    },

    /// The query asks for something that has no meaning, or is past a limit.
    #[error("{0}")]
    InvalidQuery(String),

    /// An Arrow stream that feeds the query failed.
    #[error("cannot read {name}: {}", describe(cause))]
    Input { name: String, cause: ArrowError },

    /// A runtime filter cannot be made, merged, completed or read as asked.
    #[error("invalid runtime filter: {0}")]
    InvalidFilter(String),

    /// Skipstone has a bug.
    #[error("internal error, which is a bug in Skipstone: {0}")]
    Internal(String),
}

fn describe(error: &ArrowError) -> String {
    match error {
        ArrowError::ExternalError(inner) => inner.to_string(),
        other => other.to_string(),
    }
}

impl Error {
    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }

    pub(crate) fn damaged_filter(damage: skipstone_storage::Damage) -> Self {
        Self::InvalidFilter(damage.to_string())
    }

    /// For what `KeyArray` finds wrong with a caller's array.
    pub(crate) fn bad_column(name: &str) -> impl Fn(String) -> Self {
        move |problem| skipstone_storage::Error::bad_column(name)(problem).into()
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
