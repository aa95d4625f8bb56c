//! `skipstone inspect`: how is this table stored, and why does a filter prune it or not?
//!
//! The library answers; this chooses the questions, and writes the answers as text, JSON or HTML.

mod details;
mod json;
mod key;
mod overview;
mod text;

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use skipstone::inspect::{
    DamageReport, Inspector, KeyReport, Overview, PageRows, Part, SegmentReport,
};
use skipstone::storage::Column;
use skipstone::{ColumnType, Expr, Value};

pub use key::summary as key_summary;
pub use overview::{encodings, summary};
pub use text::{bound, share, size};

use crate::output::Destination;
use crate::progress::Progress;
use crate::terminal::tell;
use crate::{html, names, usage_error};
use text::Text;

const EXAMPLES: &str = "\
Examples:
  skipstone inspect db/flights
  skipstone inspect db/flights --key tailnum=N14228
  skipstone inspect db/flights --column dest --pages
  skipstone inspect db/flights --segment 0 --layout
  skipstone inspect db/flights --html flights.html";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A table's directory, or one of its .seg files
    #[arg(value_name = "TABLE|SEGMENT")]
    path: PathBuf,

    /// Show only this column, segment by segment, with advice on making it prune
    #[arg(long, value_name = "COL")]
    column: Option<String>,

    /// Show which segments and pages each index keeps for a key, and which hold it
    #[arg(long, value_name = "COL=VALUE")]
    key: Option<String>,

    /// List the segments
    #[arg(long)]
    segments: bool,

    /// List the pages of each column, with their sizes, encodings and zone maps
    #[arg(long)]
    pages: bool,

    /// List the parts of each segment's file, named as in the format's specification
    #[arg(long)]
    layout: bool,

    /// Show the rows of page N of a segment
    #[arg(long, value_name = "N")]
    page: Option<usize>,

    /// Keep the lists of segments, pages and parts to segment N [default: all, or 0 for --page]
    #[arg(long, value_name = "N")]
    segment: Option<usize>,

    /// How to write the report
    #[arg(long, default_value = "table")]
    format: Format,

    /// Write a self-contained page of charts to FILE instead
    #[arg(long, value_name = "FILE", conflicts_with_all = ["segments", "pages", "layout", "page", "segment", "format"])]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

/// The answers, except for the lists of pages and parts, which are made as they are written.
struct Report<'a> {
    flags: &'a Inspect,
    inspector: &'a Inspector,
    /// The columns and the segments that the lists are kept to.
    columns: &'a [Column],
    numbers: Range<usize>,
    overview: Overview,
    key: Option<KeyReport>,
    segments: Option<Vec<SegmentReport>>,
    page: Option<PageRows>,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let key = self.key.as_deref().map(split_key).transpose()?;
        let progress = Progress::start("Inspecting");
        let inspector = Inspector::open(&self.path)?;
        let report = self.report(&inspector, key)?;
        inspector.check_access()?;
        drop(progress);
        if let Some(file) = &self.html {
            html::write(
                Destination::open(Some(file))?,
                html::of_table(&report.overview, report.key.as_ref(), &inspector.damage()),
            )?;
            tell(&format!("Wrote {}", file.display()));
            return Ok(());
        }
        match self.format {
            Format::Table => report.show(),
            Format::Json => json::write(&report),
        }
    }

    fn report<'a>(
        &'a self,
        inspector: &'a Inspector,
        key: Option<(String, &str)>,
    ) -> Result<Report<'a>> {
        let chosen = self.column.as_deref().map(|name| inspector.column(name)).transpose()?;
        let key =
            key.map(|(name, text)| anyhow::Ok((inspector.column(&name)?, text))).transpose()?;
        let columns = chosen.map_or(inspector.columns(), std::slice::from_ref);
        let numbers = match self.segment {
            Some(number) => inspector.segment(number, &[]).map(|_| number..number + 1)?,
            None => 0..inspector.segment_count(),
        };
        let lists_only = self.pages || self.layout || self.page.is_some();
        let lists_segments =
            self.segments || (!lists_only && (chosen.is_some() || self.segment.is_some()));
        let segments = numbers.clone().map(|number| inspector.segment(number, columns));
        Ok(Report {
            overview: inspector
                .overview(chosen.or(key.map(|key| key.0).filter(|_| self.html.is_none()))),
            key: key
                .map(|(column, text)| anyhow::Ok(inspector.key(column, &key_value(column, text)?)?))
                .transpose()?,
            page: self
                .page
                .map(|page| inspector.page_rows(numbers.start, page, columns))
                .transpose()?,
            segments: lists_segments.then(|| segments.collect()).transpose()?,
            flags: self,
            inspector,
            columns,
            numbers,
        })
    }
}

impl Report<'_> {
    fn show(&self) -> Result<()> {
        let Self { flags, inspector, overview, .. } = self;
        let print = |text: String| io::stdout().write_all(text.as_bytes());
        if !(flags.segments || flags.pages || flags.layout)
            && flags.segment.or(flags.page).is_none()
        {
            return Ok(print(describe_with(
                overview,
                self.segments.as_deref(),
                self.key.as_ref(),
                &inspector.damage(),
            ))?);
        }
        let out = &mut Text::default();
        out.line(&summary(overview));
        if let Some(segments) = &self.segments {
            let files = flags.segments || flags.column.is_none();
            details::show_segments(
                out,
                segments,
                (files, flags.column.is_some() || flags.segment.is_some()),
            );
        }
        for number in self.numbers.clone() {
            if flags.layout {
                details::show_layout(out, number, &self.layout(number)?);
            }
            for column in self.columns.iter().filter(|_| flags.pages) {
                details::show_pages(out, &inspector.pages(number, column)?);
                print(out.take())?;
            }
            print(out.take())?;
        }
        if let Some((rows, page)) = self.page.as_ref().zip(flags.page) {
            details::show_rows(out, (self.numbers.start, page), rows)?;
        }
        if let Some(key) = &self.key {
            key::show_key(out, key, self.numbers.clone());
        }
        show_damage(out, &inspector.damage());
        Ok(print(out.take())?)
    }

    /// The parts of a segment: all, or those of the one column asked about.
    fn layout(&self, number: usize) -> skipstone::Result<Vec<Part>> {
        let mut parts = self.inspector.layout(number)?;
        if self.flags.column.is_some() {
            parts.retain(|part| {
                part.column.as_ref() == self.columns.first().map(|column| &column.name)
            });
        }
        Ok(parts)
    }
}

/// The default view of a table as text, with one `key`'s way through it if that is given.
pub fn describe(overview: &Overview, key: Option<&KeyReport>, damage: &[DamageReport]) -> String {
    describe_with(overview, None, key, damage)
}

/// The default view, with any list of `segments` and any `key`.
fn describe_with(
    overview: &Overview,
    segments: Option<&[SegmentReport]>,
    key: Option<&KeyReport>,
    damage: &[DamageReport],
) -> String {
    let out = &mut Text::default();
    out.line(&summary(overview));
    overview::show_columns(out, overview);
    segments.into_iter().for_each(|segments| details::show_segments(out, segments, (false, true)));
    key.into_iter().for_each(|key| key::show_key(out, key, 0..key.segments.len()));
    overview::show_advice(out, overview, overview.columns.len() as u64 == overview.column_count);
    show_damage(out, damage);
    out.take()
}

fn show_damage(out: &mut Text, found: &[DamageReport]) {
    for DamageReport { segment, message, .. } in found {
        let what = segment.map_or("A list of segments".to_owned(), |at| format!("Segment {at}"));
        out.line(&format!(
            "\n{what} is damaged, and what cannot be read is left out above:\n  {message}"
        ));
    }
}

/// The column's name and the value's text.
fn split_key(text: &str) -> Result<(String, &str)> {
    let name = names::split(text, '=').next().unwrap_or_default();
    match text[name.len()..].strip_prefix('=') {
        Some(value) => Ok((names::unquote(name), value)),
        None => Err(usage_error("--key is COL=VALUE, as in --key user_id=42").into()),
    }
}

/// Text is taken as it is, and any other value is written as in `--where`.
fn key_value(column: &Column, text: &str) -> Result<Value> {
    use ColumnType::*;
    Ok(match (&column.ty, Expr::parse(text)) {
        (Text, _) => text.into(),
        (_, Ok(Expr::Literal(Value::Null))) => {
            bail!(
                "NULL is no key, and is in no index. To count NULLs, scan with --where '... IS NULL' --count"
            )
        }
        // Binary values are shown in hexadecimal, so that is how they are first read.
        (Binary, _) if let Ok(Expr::Literal(bytes)) = Expr::parse(&format!("x'{text}'")) => bytes,
        (Binary, Ok(Expr::Literal(bytes @ (Value::Binary(_) | Value::Text(_))))) => bytes,
        (Date | Timestamp { .. }, Ok(Expr::Literal(value)))
            if !matches!(value, Value::Number { .. }) =>
        {
            value
        }
        (Binary | Date | Timestamp { .. }, _) => text.into(),
        (_, Ok(Expr::Literal(value))) => value,
        _ => text.into(),
    })
}
