//! Turns the libraries' errors into the exceptions of `skipstone.errors`.

use std::error::Error;

use arrow_schema::ArrowError;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::{PyErr, import_exception};
use skipstone::storage;
use skipstone_datafusion::datafusion::error::DataFusionError;

import_exception!(skipstone.errors, ConflictError);
import_exception!(skipstone.errors, CorruptError);
import_exception!(skipstone.errors, InputError);
import_exception!(skipstone.errors, QueryError);
import_exception!(skipstone.errors, StorageError);
import_exception!(skipstone.errors, TableExistsError);
import_exception!(skipstone.errors, TableNotFoundError);

/// The libraries' advice names the command line's flags. Longer forms come first.
const KEYWORDS: [(&str, &str); 22] = [
    ("--type COL=text", "types={COL: 'text'}"),
    ("--type COLUMN=TYPE", "types={COLUMN: TYPE}"),
    ("--type", "types"),
    ("--date-order dmy or --date-order mdy", "date_order='dmy' or 'mdy'"),
    ("--date-order dmy or mdy", "date_order='dmy' or 'mdy'"),
    ("--date-order", "date_order"),
    ("--decimal point or --decimal comma", "decimal='point' or 'comma'"),
    ("--decimal point or comma", "decimal='point' or 'comma'"),
    ("--decimal comma", "decimal='comma'"),
    ("--decimal", "decimal"),
    ("--encoding windows-1252", "encoding='windows-1252'"),
    ("--encoding", "encoding"),
    ("--empty-rows keep", "empty_rows='keep'"),
    ("--empty-rows skip", "empty_rows='skip'"),
    ("with --replace", "with mode='replace'"),
    ("--null", "null"),
    ("--no-header", "header=False"),
    ("--header", "header=True"),
    ("--no-trim", "trim=False"),
    ("--delimiter", "delimiter"),
    ("--rejects", "rejects"),
    ("--skip", "skip"),
];

/// A message or a note, with `load`'s keywords in the place of flags.
pub fn with_keywords(text: impl ToString) -> String {
    KEYWORDS.iter().fold(text.to_string(), |text, (flag, keyword)| text.replace(flag, keyword))
}

/// The exception for `error`, by the kind of the error at its heart.
pub fn raise(error: impl Error + 'static) -> PyErr {
    classify(&error)
}

fn classify(error: &(dyn Error + 'static)) -> PyErr {
    let message = with_keywords(error);
    if let Some(error) = error.downcast_ref::<storage::Error>() {
        return match error {
            storage::Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            storage::Error::NotATable { .. } => TableNotFoundError::new_err(message),
            storage::Error::AlreadyExists { .. } => {
                TableExistsError::new_err(message + ". Pass mode='append' or mode='replace'")
            }
            storage::Error::Conflict { .. } => ConflictError::new_err(message),
            storage::Error::Corrupt { .. } => CorruptError::new_err(message),
            storage::Error::BadColumn { .. }
            | storage::Error::IsDatabase { .. }
            | storage::Error::UnknownColumn { .. }
            | storage::Error::BadOption(_) => InputError::new_err(message),
            _ => StorageError::new_err(message),
        };
    }
    match (
        error.downcast_ref(),
        error.downcast_ref(),
        error.downcast_ref(),
        error.downcast_ref::<DataFusionError>(),
    ) {
        (Some(skipstone::Error::Storage(inner)), ..)
        | (_, Some(skipstone_loader::Error::Storage(inner)), ..) => classify(inner),
        (Some(skipstone::Error::Input { .. }), ..) | (_, Some(_), ..) => {
            InputError::new_err(message)
        }
        (_, _, Some(ArrowError::ExternalError(inner)), _) => classify(&**inner),
        (_, _, Some(_), _) => InputError::new_err(message),
        (.., Some(error)) => match error.find_root() {
            DataFusionError::External(inner) => classify(&**inner),
            _ => QueryError::new_err(skipstone_datafusion::message(error)),
        },
        _ => QueryError::new_err(message),
    }
}

pub fn input(message: impl Into<String>) -> PyErr {
    InputError::new_err(message.into())
}
