//! What would make a column prune, and what command does it? `inspect` and the profile both ask.
//!
//! Advice rests on estimates. Following it never changes an answer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::storage::Table;
use crate::{counted, format_bytes, is_printable, printable};

/// A change of layout that would pay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// What to change.
    pub action: Action,
    /// The column that it is about.
    pub column: String,
    /// Why, and at what price, in words.
    pub reason: String,
    /// The command that does it, quoted for a POSIX shell.
    pub command: String,
}

/// A kind of change to a table's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Sort the rows by the column.
    Sort,
    /// Give it page blooms.
    Index,
    /// Take its page blooms away.
    DropIndex,
}

impl Advice {
    /// Fewer pages than this are read in no time.
    pub(crate) const MIN_PAGES: u64 = 16;
    /// Advice must promise to cut the pages read this many times.
    pub(crate) const MIN_GAIN: f64 = 4.0;

    /// Sorting would leave about `pages` to read for `what`, and spoil the order of the `ordered` columns.
    pub(crate) fn sort(
        table: &Table,
        column: &str,
        (what, pages): (&str, f64),
        ordered: &[&str],
    ) -> Self {
        const NAMED: usize = 4;
        let price = |columns: &str| format!(" Zone maps would prune less on {columns}.");
        let price = match ordered {
            [] => " A table has only one order.".to_owned(),
            _ if ordered.len() > NAMED => {
                price(&format!("{} and others", ordered[..NAMED].join(", ")))
            }
            _ => price(&ordered.join(", ")),
        };
        let pages = counted(pages.round().max(1.0) as u64, "page");
        let reason = format!("Sorted by it, {what} would read about {pages}.{price}");
        Self::new(table, Action::Sort, column, reason, &flag("--sort-by", column))
    }

    /// An index would leave about `pages` to read for `what`.
    pub(crate) fn index(table: &Table, column: &str, (what, pages): (&str, f64)) -> Self {
        let pages = counted(pages.round().max(1.0) as u64, "page");
        let reason = format!("With page blooms, {what} would read about {pages}.");
        Self::new(table, Action::Index, column, reason, &flag("--add-index", column))
    }

    /// The index takes `bytes`, and there is a reason `why` it saves little.
    pub(crate) fn drop_index(table: &Table, column: &str, bytes: u64, why: &str) -> Self {
        let reason =
            format!("Its index takes {}, and can save little: {why}.", format_bytes(bytes));
        Self::new(table, Action::DropIndex, column, reason, &flag("--drop-index", column))
    }

    /// The same advice, after what was `seen` that calls for it.
    pub(crate) fn because(self, seen: &str) -> Self {
        Self { reason: format!("{seen} {}", self.reason), ..self }
    }

    fn new(table: &Table, action: Action, column: &str, reason: String, flags: &str) -> Self {
        let path = table.path().to_string_lossy();
        let path = if path.starts_with('-') { format!("./{path}") } else { path.into_owned() };
        let path = if path.ends_with('\n') { path + "/" } else { path };
        let command = format!("skipstone compact {} {flags}", quoted(&path));
        Self { action, column: column.to_owned(), reason, command }
    }
}

/// The flag `name` with one `column`, as the command line reads it.
fn flag(name: &str, column: &str) -> String {
    let value = match column.contains([',', '"']) || column.trim() != column {
        true => format!("\"{}\"", column.replace('"', "\"\"")),
        false => column.to_owned(),
    };
    format!("{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(&value))
}

/// `word` as one word of a POSIX shell, with nothing in it that could drive a terminal.
///
/// `word` must not end in a line feed, which command substitution removes.
fn quoted(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(quoted) if word.chars().all(is_printable) => quoted.into_owned(),
        _ => {
            let escape_byte =
                |byte: u8| match byte.is_ascii_alphanumeric() || b"_./, ".contains(&byte) {
                    true => char::from(byte).to_string(),
                    false => format!("\\{byte:03o}"),
                };
            format!("\"$(printf '{}')\"", word.bytes().map(escape_byte).collect::<String>())
        }
    }
}

/// The column and the reason, wrapped, and then the command.
impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("advice on {}: {}", printable(&self.column), printable(&self.reason));
        let options = textwrap::Options::new(96).initial_indent("  ").subsequent_indent("    ");
        writeln!(f, "{}\n      {}", textwrap::fill(&text, options), printable(&self.command))
    }
}
