//! Why a load stopped, where, and what to do about it.
//!
//! Text from the input is shortened and escaped, so a message is safe to print on a terminal.

use std::path::PathBuf;
use std::{fmt, io};

use skipstone_storage::ColumnType;

use crate::{MAX_COLUMNS, MAX_ROW_BYTES};

/// The result of a load or a read.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed load. It creates no table and changes none.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// A row or a cell is wrong: fix it, or read it another way.
    #[error("{at}: {problem}")]
    BadRow { at: Location, problem: Box<Problem> },
    /// An input, or the copy kept of a pipe, could not be read.
    #[error("cannot read {input}: {cause}")]
    Read { input: String, cause: io::Error },
    /// The file for rejected rows could not be written.
    #[error("cannot write the rejected rows to {}: {cause}", path.display())]
    Rejects { path: PathBuf, cause: io::Error },
    /// An input is some other kind of file.
    #[error("{input} is not CSV text but {kind}; {way_out}")]
    NotCsv { input: String, kind: &'static str, way_out: &'static str },
    /// A Parquet file cannot be loaded as it is.
    #[error("{input}: {problem}")]
    Parquet { input: String, problem: Box<crate::ParquetProblem> },
    /// There is nothing to take columns from.
    #[error("the input is empty: it has neither a header nor a row")]
    Empty,
    /// Two inputs cannot share a table.
    #[error(
        "{input} does not have the columns of {first}: {difference}; \
         give each file a header with the same names, or load them into separate tables"
    )]
    ColumnsDiffer { input: String, first: String, difference: String },
    /// A type was given for a column that is not there.
    #[error("in --type: {0}")]
    UnknownColumn(skipstone_storage::UnknownColumn),
    /// An option has a value that cannot work.
    #[error("{flag} must be {expected}")]
    BadOption { flag: &'static str, expected: &'static str },
    /// The second reading of the input disagreed with the first.
    #[error("the input changed while it was being read; try again once it is complete")]
    InputChanged,
    /// Arrow refused a batch. This is a bug in the loader.
    #[error("internal error: {0}")]
    Internal(#[from] arrow_schema::ArrowError),
    /// The table could not be written.
    #[error(transparent)]
    Storage(#[from] skipstone_storage::Error),
}

/// A place in an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's path, or the stream's name.
    pub input: String,
    /// The line as an editor counts it, from 1.
    pub line: u64,
    /// The column's name, where one cell is meant.
    pub column: Option<String>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.input, self.line)?;
        self.column.iter().try_for_each(|column| write!(f, ", column {}", Quoted(column)))
    }
}

/// What is wrong with a row or a cell. `text` is the start of what the input holds there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what the variant and its fields mean")]
pub enum Problem {
    #[error(
        "expected {expected} field(s) but found {found} in {}; fix the row, quoting any value that \
         holds the delimiter, or set --delimiter, or pass over title lines with --skip",
        Quoted(text)
    )]
    FieldCount { expected: usize, found: usize, text: String },
    #[error(
        "expected {expected} field(s) but found {found} in {}; quote any value that holds the \
         delimiter, or if rows only differ in trailing delimiters, pass --empty-columns skip",
        Quoted(text)
    )]
    TrailingDelimiters { expected: usize, found: usize, text: String },
    #[error("the quote that opens {} never closes; close it or remove it", Quoted(text))]
    UnclosedQuote { text: String },
    #[error(
        "the quoted value {} goes on after its closing quote; close it where it ends, and write \
         each quote inside it twice",
        Quoted(text)
    )]
    TextAfterQuote { text: String },
    #[error(
        "the row is longer than the limit of {} MiB; look for a quote that never closes",
        MAX_ROW_BYTES >> 20
    )]
    RowTooLong,
    #[error("{found} columns exceed the limit of {MAX_COLUMNS}; check --delimiter")]
    TooManyColumns { found: usize },
    #[error(
        "{} is not valid text; fix it, or name the file's true encoding, as in --encoding \
         windows-1252",
        Quoted(text)
    )]
    InvalidText { text: String },
    #[error(
        "{} does not fit the type {expected}; fix the value, choose another --type, or pass it to \
         --null if it means missing",
        Quoted(text)
    )]
    WrongType { text: String, expected: ColumnType },
    #[error(
        "{} cannot be appended to the table's {stored} column; fix the value, pass it to --null if \
         it means missing, or load all the files again with --replace",
        Quoted(text)
    )]
    Incompatible { text: String, stored: ColumnType },
    #[error(
        "{} cannot be compared with {key_type} keys. {}",
        Quoted(text),
        match is_first_line {
            true => format!("If that line is a header, write the keys as COL={}", text.escape_debug()),
            false => "Fix the value, or pass it to --null if it means missing".to_owned(),
        }
    )]
    IncomparableKey { text: String, key_type: ColumnType, is_first_line: bool },
    #[error(
        "the column does not settle whether {} has the day or the month first; pass --date-order \
         dmy or --date-order mdy",
        Quoted(text)
    )]
    AmbiguousDate { text: String },
    #[error(
        "the column does not settle whether {} has a fraction or grouped thousands; name the \
         decimal mark with --decimal point or --decimal comma",
        Quoted(text)
    )]
    AmbiguousNumber { text: String },
}

impl Problem {
    /// Whether `--rejects` sets such a row aside. The others are faults of the whole input.
    pub fn can_be_rejected(&self) -> bool {
        !matches!(
            self,
            Self::RowTooLong
                | Self::TooManyColumns { .. }
                | Self::AmbiguousDate { .. }
                | Self::AmbiguousNumber { .. }
        )
    }
}

/// The start of some input bytes, short enough for a message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const CHARS: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * CHARS + 4)]);
    match text.char_indices().nth(CHARS) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.into_owned(),
    }
}

/// Shows users' text between single quotes, with control characters escaped.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("'")?;
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => write!(f, "{c}"),
            _ => write!(f, "{}", c.escape_debug()),
        })?;
        f.write_str("'")
    }
}
