//! `skipstone load`: creates, adds to or replaces a table, showing progress and then each guess that was made.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clap::Args;
use skipstone::storage;
use skipstone::{WriteOptions, counted, format_bytes};
use skipstone_loader::{Error, Input, LoadOptions, LoadReport, Mode, Phase, Progress, layout_of};

use crate::csv_args::{CsvArgs, loader_error};
use crate::grid::{Grid, Layout};
use crate::layout_args::LayoutArgs;
use crate::progress::{self, Status};
use crate::terminal::{print_commit_summary, show};
use crate::usage_error;

const EXAMPLES: &str = "\
Examples:
  skipstone load db/orders orders-2024.csv orders-2025.csv
  skipstone load db/orders today.csv --append
  skipstone load db/places places.csv --type zip=text --null NA --index zip
  skipstone load db/events 'logs/**/*.csv.gz' --rejects bad.jsonl
  grep -v DEBUG today.csv | skipstone load db/today -";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Load {
    /// The table's directory
    table: PathBuf,

    /// CSV (plain, gzip or zstd) or Parquet files, directories or patterns of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Add the rows to the table if there is one, matching columns by name and keeping its layout
    #[arg(long, conflicts_with = "replace")]
    append: bool,

    /// Replace the table if there is one, once the new one is whole
    #[arg(long)]
    replace: bool,

    /// Check the whole input and show the summary, changing nothing
    #[arg(long)]
    dry_run: bool,

    /// Load the good rows, and write each bad one with its reason to FILE as JSON Lines
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Refuse files whose columns differ [default: a column is NULL where a file lacks it]
    #[arg(long)]
    same_columns: bool,

    #[command(flatten)]
    layout: LayoutArgs,

    #[command(flatten)]
    csv: CsvArgs,
}

impl Load {
    pub fn run(self) -> Result<()> {
        let Self { table, files, append, replace, dry_run, rejects, same_columns, layout, csv } =
            self;
        if table.is_file() {
            let problem = "is a file. Name the table's directory first, and then the CSV files";
            return Err(usage_error(format!("{} {problem}", table.display())).into());
        }
        let stdin_reads = files.iter().filter(|file| file.as_os_str() == "-").count();
        if stdin_reads > 1 {
            return Err(usage_error("standard input can be read only once").into());
        }
        let (mode, base) = match (append, replace) {
            (true, _) => (Mode::Append, layout_of(&table)?),
            (_, true) => (Mode::Replace, WriteOptions::default()),
            _ => (Mode::Create, WriteOptions::default()),
        };
        let is_added = append && skipstone::Table::is_at(&table);
        let write = layout.apply_to(base);
        let options =
            LoadOptions { mode, dry_run, rejects, same_columns, write, ..csv.into_options() };
        let inputs: Vec<_> = files.iter().map(Input::expand).collect::<Result<_, _>>()?;
        let inputs = inputs.into_iter().flatten().collect();

        let (start, bar) =
            (Instant::now(), progress::Progress::of_input("Loading", stdin_reads > 0));
        let loaded = skipstone_loader::load(&table, inputs, &options, |now| bar.set(status(now)));
        drop(bar);
        let report = loaded.map_err(|error| explain(error, &options))?;
        let text =
            summary((&table.to_string_lossy(), is_added), &report, &options, start.elapsed());
        if dry_run {
            return Ok(show(&text)?);
        }
        print_commit_summary(&text);
        Ok(())
    }
}

fn status(progress: Progress) -> Status {
    let action = match progress.phase {
        Phase::Loading => "Loading",
        Phase::CheckingTypes => "Checking types",
        Phase::Reloading => "Reloading",
    };
    let detail =
        format!("{}, {}", format_bytes(progress.bytes_read), counted(progress.rows, "row"));
    Status { action, done: progress.bytes_total.map(|all| (progress.bytes_read, all)), detail }
}

fn explain(error: Error, options: &LoadOptions) -> anyhow::Error {
    match error {
        Error::Storage(storage::Error::AlreadyExists { .. }) => {
            anyhow!("{error}. Pass --append to add to it, or --replace to replace it")
        }
        Error::BadRow { ref problem, .. }
            if problem.can_be_rejected() && options.rejects.is_none() =>
        {
            anyhow!("{error}. To set bad rows aside and load the rest, pass --rejects FILE")
        }
        error => loader_error(error),
    }
}

fn summary(
    (table, is_added): (&str, bool),
    report: &LoadReport,
    options: &LoadOptions,
    time: Duration,
) -> String {
    let (rows, input) = (counted(report.rows, "row"), format_bytes(report.input_bytes));
    let headline = match report.table_bytes.map(format_bytes) {
        Some(stored) => format!(
            "{} in {:.2} s: {input} read, {stored} stored",
            if is_added {
                format!("Appended {rows} to {table}")
            } else {
                format!("Loaded {rows} into {table}")
            },
            time.as_secs_f64()
        ),
        None => format!("Checked {rows} ({input}) and wrote nothing"),
    };
    let rejected = counted(report.rejected_rows, "row");
    let headline = match &options.rejects {
        Some(_) if options.dry_run => format!("{headline}\nA load would reject {rejected}"),
        Some(file) => format!("{headline}\nRejected {rejected}, listed in {}", file.display()),
        None => headline,
    };
    let mut grid = Grid::new(["column", "type", "index"].map(|name| (name, Layout::Whole)));
    for column in &report.columns {
        let index = if report.indexed_columns.contains(&column.name) { "bloom" } else { "" };
        grid.push([&column.name, &column.column_type.to_string(), index]);
    }
    let reread = "a late value changed a column's type, so the input was read twice \
                  (avoid that with --type)";
    let decisions = report.decisions.iter().map(ToString::to_string);
    let notes = decisions.chain(report.reread.then(|| reread.to_owned()));
    let notes: String = notes.map(|note| format!("\nnote: {note}")).collect();
    format!("{headline}\n\n{grid}{}{notes}", if notes.is_empty() { "" } else { "\n" })
}
