//! The flags that say how to read CSV, shared by `load` and by `join` for its BUILD files.

use clap::{Args, ValueEnum};
use skipstone::ColumnType;
use skipstone_loader::{DateOrder, DecimalMark, Empties, Header, LoadOptions};

use crate::names;

#[derive(Args)]
#[command(next_help_heading = "Reading CSV")]
pub struct CsvArgs {
    /// Set a column's type, such as text, int32, decimal(12,2) or date; repeatable
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = typed_column)]
    types: Vec<(String, ColumnType)>,

    /// Read every other column as text
    #[arg(long)]
    all_text: bool,

    /// Read TEXT as NULL; repeatable
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    null: Vec<String>,

    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first row is data
    #[arg(long)]
    no_header: bool,

    /// The character between fields, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,

    /// Ignore the first N lines of each file [default: any title above the header]
    #[arg(long, value_name = "N")]
    skip: Option<usize>,

    /// Drop the spaces around fields [default: if they lay out the whole file]
    #[arg(long, conflicts_with = "no_trim")]
    trim: bool,

    /// Keep the spaces around text
    #[arg(long)]
    no_trim: bool,

    /// Rows of nothing but delimiters [default: keep, unless they only end a file]
    #[arg(long, value_name = "ACTION")]
    empty_rows: Option<Action>,

    /// Empty fields after trailing delimiters [default: skip, if the header or most rows have them]
    #[arg(long, value_name = "ACTION")]
    empty_columns: Option<Action>,

    /// Whether 03/04/2024 has the day or the month first
    #[arg(long, value_name = "ORDER")]
    date_order: Option<Order>,

    /// The decimal mark
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,

    /// The text encoding, such as windows-1252 or shift_jis [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Dmy,
    Mdy,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    Keep,
    Skip,
}

fn empties(action: Option<Action>) -> Empties {
    match action {
        None => Empties::Detect,
        Some(Action::Keep) => Empties::Keep,
        Some(Action::Skip) => Empties::Skip,
    }
}

impl CsvArgs {
    pub fn into_options(self) -> LoadOptions {
        LoadOptions {
            types: self.types,
            all_text: self.all_text,
            null_texts: self.null,
            header: match (self.header, self.no_header) {
                (true, _) => Header::Present,
                (_, true) => Header::Absent,
                _ => Header::Detect,
            },
            delimiter: self.delimiter,
            skip_lines: self.skip,
            trim: (self.trim || self.no_trim).then_some(self.trim),
            empty_rows: empties(self.empty_rows),
            empty_columns: empties(self.empty_columns),
            date_order: self.date_order.map(|order| match order {
                Order::Dmy => DateOrder::DayFirst,
                Order::Mdy => DateOrder::MonthFirst,
            }),
            decimal_mark: self.decimal.map(|mark| match mark {
                Mark::Point => DecimalMark::Point,
                Mark::Comma => DecimalMark::Comma,
            }),
            encoding: self.encoding,
            ..LoadOptions::default()
        }
    }
}

/// Tells the loader's refusal of a flag's value from its other errors.
pub fn loader_error(error: skipstone_loader::Error) -> anyhow::Error {
    match error {
        skipstone_loader::Error::BadOption { .. } => crate::usage_error(error).into(),
        other => other.into(),
    }
}

fn typed_column(text: &str) -> Result<(String, ColumnType), String> {
    let (name, column_type) = text.rsplit_once('=').ok_or("write COL=TYPE, as in zip=text")?;
    if name.contains('=') && name.contains(',') && !name.starts_with('"') {
        return Err("give each column a --type of its own".to_owned());
    }
    Ok((names::unquote(name), column_type.parse()?))
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}
