//! What the caller can say instead of letting the loader guess.
//!
//! The defaults guess everything, and each guess has a field here that overrides it.

use std::path::PathBuf;

use skipstone_storage::{ColumnType, WriteOptions};

/// How to read the inputs and write the table. Messages call each field by the flag named here.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// `--append` and `--replace`.
    pub mode: Mode,
    /// `--type COL=TYPE`. A value that the type cannot hold is an error.
    pub types: Vec<(String, ColumnType)>,
    /// `--all-text`: every column not named in `types` is text.
    pub all_text: bool,
    /// `--null TEXT`: cells that mean NULL in every column, text ones included.
    pub null_texts: Vec<String>,
    /// `--header` and `--no-header`.
    pub header: Header,
    /// `--delimiter`: an ASCII character other than a quote or a line break.
    pub delimiter: Option<u8>,
    /// `--skip`: lines to ignore at the top of each input. Titles are looked for only if this is
    /// `None` and `header` is [`Header::Detect`].
    pub skip_lines: Option<usize>,
    /// `--trim` and `--no-trim`: whether the spaces around fields are padding. By default they are
    /// if they lay out the first row and most others.
    pub trim: Option<bool>,
    /// `--empty-rows`: rows of nothing but delimiters. By default they are NULL rows, unless they
    /// occur only at the end of an input, as spreadsheets leave them.
    pub empty_rows: Empties,
    /// `--empty-columns`: what trailing delimiters leave at the end of rows. By default that is
    /// skipped where the header or most rows have it, provided that it never holds a value.
    pub empty_columns: Empties,
    /// `--same-columns`: refuse inputs whose column names differ in anything but order.
    pub same_columns: bool,
    /// `--rejects FILE`: where to write bad rows, as JSON Lines, instead of stopping at the first.
    pub rejects: Option<PathBuf>,
    /// `--date-order`.
    pub date_order: Option<DateOrder>,
    /// `--decimal`.
    pub decimal_mark: Option<DecimalMark>,
    /// `--encoding`: a WHATWG label such as `windows-1252`. A byte order mark overrules it.
    pub encoding: Option<String>,
    /// `--dry-run`: read and check everything, and write neither a table nor rejects.
    pub dry_run: bool,
    /// The name of the column of a one-column input. Under [`Header::Detect`] its first line is
    /// then a header only if it is this name, in any letter case. Wider inputs are unaffected.
    pub lone_column: Option<String>,
    /// Column names that the caller expects, in any letter case. In a one-column input, a line that
    /// is one of them ends the title.
    pub expected_names: Vec<String>,
    /// Where to keep the copy of a pipe. By default beside the table, or in the system's
    /// temporary directory when no table is written.
    pub spool_dir: Option<PathBuf>,
    /// How much input one task parses. It changes speed, never the result.
    pub chunk_bytes: Option<usize>,
    /// Page size, segment size and indexes of the new rows. To append, start from
    /// [`layout_of`](crate::layout_of) the table.
    pub write: WriteOptions,
}

/// What to do about a table that is already there. Where there is none, each creates it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Refuse.
    #[default]
    Create,
    /// Add the rows to it, matching columns by name.
    Append,
    /// Take its place, once the new table is whole.
    Replace,
}

/// Whether the first row names the columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Header {
    /// It does, unless it looks like the rows beneath it.
    #[default]
    Detect,
    /// It does.
    Present,
    /// It is data, and the columns are `column1`, `column2` and so on.
    Absent,
}

/// What to do with rows or columns that hold nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Empties {
    /// Guess, and report the guess.
    #[default]
    Detect,
    /// Load them as NULL.
    Keep,
    /// Leave them out.
    Skip,
}

/// How to read a date such as `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 3 April (`dmy`).
    DayFirst,
    /// 4 March (`mdy`).
    MonthFirst,
}

/// What separates a number's whole part from its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1.25` (`point`).
    Point,
    /// `1,25` (`comma`).
    Comma,
}

impl DecimalMark {
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    pub(crate) fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }
}
