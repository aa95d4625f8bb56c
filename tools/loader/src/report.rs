//! What a load tells its caller: progress while it runs, then the schema and each guess it made.
//!
//! Every [`Decision`] displays as one line, which names any flag that overrides it.

use std::fmt;

use skipstone_storage::ColumnType;

use crate::error::Quoted;
use crate::{DateOrder, Location};

/// How far a load has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What the loader is doing.
    pub phase: Phase,
    /// Input bytes read. Starts again from zero in [`Phase::Reloading`].
    pub bytes_read: u64,
    /// The size of all inputs, unknown until every pipe has ended.
    pub bytes_total: Option<u64>,
    /// Rows read. Starts again from zero in [`Phase::Reloading`].
    pub rows: u64,
}

/// The stages of a load, in order. Most loads have only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Loading under the types that the first rows suggest.
    Loading,
    /// A value changed a column's type; reading on to settle all the types.
    CheckingTypes,
    /// Loading from the start under the settled types.
    Reloading,
}

/// What a load did, or in a dry run would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadReport {
    /// The table's schema.
    pub columns: Vec<Column>,
    /// Rows loaded.
    pub rows: u64,
    /// Bad rows left out under [`LoadOptions::rejects`](crate::LoadOptions::rejects).
    pub rejected_rows: u64,
    /// The size of all inputs.
    pub input_bytes: u64,
    /// The size of what was added to the table; `None` in a dry run.
    pub table_bytes: Option<u64>,
    /// The columns that were given a key index; empty in a dry run.
    pub indexed_columns: Vec<String>,
    /// Whether a late value made the loader read the input twice.
    pub reread: bool,
    /// Each guess that the schema does not show. Commas and a header row go without saying.
    pub decisions: Vec<Decision>,
}

/// A column of the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its name, distinct from the others.
    pub name: String,
    /// Its type, inferred or given.
    pub column_type: ColumnType,
}

/// A guess about the input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the `Display` text shows what the fields mean")]
pub enum Decision {
    /// Fields are separated by something other than commas.
    Delimiter { input: String, delimiter: char },
    /// The first row was taken as data.
    NoHeader,
    /// The first row was taken as a header, though nothing sets it apart from the other rows.
    HeaderAssumed,
    /// Lines above the table, of which `text` is the first, were passed over.
    Title { input: String, lines: u64, text: String },
    /// The spaces around fields were dropped.
    Padding { input: String },
    /// Rows of nothing but delimiters were left out, or kept as NULLs.
    EmptyRows { rows: u64, kept: bool },
    /// Delimiters at the ends of rows made no column.
    TrailingDelimiters { input: String },
    /// Columns are NULL in the rows of inputs that lack them.
    MissingColumns { input: String, other_inputs: usize, columns: Vec<String> },
    /// A name was taken for an earlier one that differs in case.
    MatchedIgnoringCase { input: String, name: String, column: String },
    /// An input held nothing.
    EmptyInput { input: String },
    /// A name in the header was empty or repeated.
    Renamed { from: String, to: String },
    /// The input has one column, so its blank lines were read as NULL.
    BlankLines,
    /// A marker such as `NA` was read as NULL.
    NullMarker { marker: &'static str, columns: Vec<String> },
    /// The values of a column showed the order of day and month.
    DateOrder { column: String, order: DateOrder },
    /// The values of a column showed that commas are decimal marks.
    DecimalComma { column: String },
    /// Dates stay text, because their order of day and month is unknown.
    AmbiguousDates { column: String },
    /// Numbers stay text, because their mark may group thousands, or they may be no amounts.
    AmbiguousNumbers { column: String },
    /// One value keeps a column as text that would otherwise be numbers, dates or booleans.
    KeptAsText { at: Location, text: String },
    /// Numbers stay text, because they are written for display.
    FormattedNumber { at: Location, text: String },
    /// Currency signs and group separators were removed from a column of numbers.
    FormattedAmounts { column: String, currency: Option<char> },
    /// Numbers stay text, because two of them would become equal.
    DistinctSpellings { column: String, spellings: [String; 2] },
    /// Text in a [`KeyFile`](crate::KeyFile) keeps the spaces around it; `text` is the first such value.
    SpacesInText { column: String, text: String },
    /// Rows that repeat the header were left out.
    RepeatedHeaders { row_count: u64 },
    /// The last row of an input looks like a total of the others. It was loaded.
    TotalRow { location: Location, label: String },
    /// Directories named `column=value` in the inputs' paths gave columns.
    PartitionColumns { columns: Vec<String> },
    /// A pandas index is described in a file's metadata, but for another number of rows.
    StaleIndex { input: String, column: String },
    /// An append gave the table a new column.
    ColumnAdded { column: String },
    /// An append changed a column's type, losing nothing.
    ColumnWidened { column: String, from: ColumnType, to: ColumnType },
}

impl Decision {
    /// Whether the input was ambiguous, so that the table may not be what the caller intended.
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::EmptyRows { .. }
                | Self::AmbiguousDates { .. }
                | Self::AmbiguousNumbers { .. }
                | Self::KeptAsText { .. }
                | Self::FormattedNumber { .. }
                | Self::DistinctSpellings { .. }
                | Self::RepeatedHeaders { .. }
                | Self::TotalRow { .. }
                | Self::StaleIndex { .. }
        )
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (message, flag) = match self {
            Self::Delimiter { input, delimiter } => {
                (format!("fields in {input} are separated by {delimiter:?}"), "--delimiter")
            }
            Self::NoHeader => ("the first row looks like data, not names".into(), "--header"),
            Self::HeaderAssumed => ("the first row is taken as names".into(), "--no-header"),
            Self::Title { input, lines, text } => (
                format!(
                    "{lines} line(s) above the table in {input} are left out, from {}",
                    Quoted(text)
                ),
                "--skip N",
            ),
            Self::Padding { input } => {
                (format!("spaces around the fields in {input} are dropped as padding"), "--no-trim")
            }
            Self::EmptyRows { rows, kept: false } => (
                format!("{rows} row(s) of nothing but delimiters are left out"),
                "--empty-rows keep",
            ),
            Self::EmptyRows { rows, kept: true } => {
                (format!("{rows} row(s) of nothing but delimiters hold NULLs"), "--empty-rows skip")
            }
            Self::TrailingDelimiters { input } => {
                (format!("trailing delimiters in {input} make no column"), "--empty-columns keep")
            }
            Self::MissingColumns { input, other_inputs, columns } => {
                let others = match other_inputs {
                    0 => String::new(),
                    count => format!(" and {count} other file(s)"),
                };
                let names = listed(columns);
                (format!("missing from {input}{others}, and NULL there: {names}"), "--same-columns")
            }
            Self::MatchedIgnoringCase { input, name, column } => (
                format!("{} in {input} is taken as {}", Quoted(name), Quoted(column)),
                "--same-columns",
            ),
            Self::ColumnAdded { column } => {
                (format!("{} is added, and NULL in earlier rows", Quoted(column)), "--same-columns")
            }
            Self::ColumnWidened { column, from, to } => {
                return write!(
                    f,
                    "{} changes from {from} to {to}, and keeps its values",
                    Quoted(column)
                );
            }
            Self::EmptyInput { input } => return write!(f, "{input} is empty"),
            Self::BlankLines => {
                return f.write_str("with one column, each blank line is a row that holds NULL");
            }
            Self::Renamed { from, to } => {
                let why = if from.is_empty() { "unnamed" } else { "repeated" };
                return write!(f, "the {why} column is called {}", Quoted(to));
            }
            Self::NullMarker { marker, columns } => {
                let elsewhere = format!("In text it stays text (override with --null {marker})");
                return write!(
                    f,
                    "{marker} means NULL in {} (override with --type COL=text). {elsewhere}",
                    listed(columns)
                );
            }
            Self::DateOrder { column, order } => {
                let first = if *order == DateOrder::DayFirst { "day" } else { "month" };
                (format!("dates in {} have the {first} first", Quoted(column)), "--date-order")
            }
            Self::DecimalComma { column } => {
                (format!("commas in {} are decimal marks", Quoted(column)), "--decimal")
            }
            Self::AmbiguousDates { column } => (
                format!("{} stays text: day or month may come first", Quoted(column)),
                "--date-order dmy or mdy",
            ),
            Self::AmbiguousNumbers { column } => (
                format!("{} stays text: its separators or signs are ambiguous", Quoted(column)),
                "--decimal point or comma",
            ),
            Self::FormattedNumber { at, text } => {
                let way_out = "export plain numbers, without units such as % or irregular grouping";
                return write!(f, "{at}: {} keeps the column as text ({way_out})", Quoted(text));
            }
            Self::FormattedAmounts { column, currency } => {
                let unit = currency.map(|sign| format!(" in {sign}")).unwrap_or_default();
                let column = Quoted(column);
                (
                    format!("formatted amounts{unit} in {column} are read as numbers"),
                    "--type COL=text",
                )
            }
            Self::DistinctSpellings { column, spellings: [first, second] } => (
                format!(
                    "{} stays text: {} and {} would be one number",
                    Quoted(column),
                    Quoted(first),
                    Quoted(second)
                ),
                "--type",
            ),
            Self::SpacesInText { text, .. } => {
                (format!("the spaces in {text:?} are part of the key"), "--trim")
            }
            Self::RepeatedHeaders { row_count } => {
                return write!(f, "{row_count} row(s) that repeat the header are left out");
            }
            Self::TotalRow { location, label } => {
                return write!(
                    f,
                    "{location}: the last row, {}, looks like a total, and is loaded as data (if it \
                     is one, remove it from the file or delete it from the table)",
                    Quoted(label)
                );
            }
            Self::PartitionColumns { columns } => {
                return write!(f, "the values of {} come from directory names", listed(columns));
            }
            Self::StaleIndex { input, column } => {
                return write!(
                    f,
                    "the pandas index {} is not loaded: {input} describes it for another number of \
                     rows (export the frame after reset_index())",
                    Quoted(column)
                );
            }
            Self::KeptAsText { at, text } => {
                (format!("{at}: {} keeps the column as text", Quoted(text)), "--type or --null")
            }
        };
        write!(f, "{message} (override with {flag})")
    }
}

fn listed(names: &[String]) -> String {
    names.iter().map(|name| Quoted(name).to_string()).collect::<Vec<_>>().join(", ")
}
