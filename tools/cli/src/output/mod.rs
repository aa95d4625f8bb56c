//! Writes a query's rows, with a module for each format.
//!
//! Every format but the table streams, so memory does not grow with the result.

pub mod arrow;
mod cells;
pub mod csv;
mod destination;
pub mod json;
pub mod parquet;
mod signals;
pub mod table;

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;
use arrow_array::{RecordBatch, RecordBatchReader};
use clap::ValueEnum;
use rayon::prelude::*;
use skipstone::{Profile, Rows};

use crate::usage_error;
pub use cells::{Cells, printable_array};
pub use destination::{Destination, exit_interrupted};
pub use signals::set_interrupt_handler;

/// The rows that one thread turns into text at a time.
const TASK_ROWS: usize = 2048;

/// Extensions that promise something which no format here writes.
const OTHER_EXTENSIONS: [&str; 6] = ["tsv", "xls", "xlsx", "gz", "zst", "zip"];

/// The rows of a query, whether it is SQL or not.
pub trait ResultRows: RecordBatchReader {
    /// Like `next`, with an error fit to show.
    fn next_batch(&mut self) -> Option<Result<RecordBatch>>;
    /// What the query has read and skipped so far.
    fn profile(&self) -> Profile;
    /// A way for another thread to get that while the query runs, if there is one.
    fn watcher(&self) -> Option<Box<dyn Fn() -> Profile + Send>> {
        None
    }
}

impl ResultRows for Rows {
    fn next_batch(&mut self) -> Option<Result<RecordBatch>> {
        Some(Self::next_batch(self)?.map_err(Into::into))
    }

    fn profile(&self) -> Profile {
        Self::profile(self)
    }

    fn watcher(&self) -> Option<Box<dyn Fn() -> Profile + Send>> {
        let profiler = self.profiler();
        Some(Box::new(move || profiler.profile()))
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Jsonl,
    Arrow,
    /// Chosen by the extension alone.
    #[value(skip)]
    ArrowFile,
    Parquet,
}

impl Format {
    /// The format that was asked for, or else the one that suits the destination.
    pub fn choose(asked: Option<Self>, file: Option<&Path>) -> Result<Self, clap::Error> {
        let extension = file.and_then(Path::extension).unwrap_or_default();
        match (asked, extension.to_string_lossy().to_lowercase().as_str()) {
            (None | Some(Self::Arrow), "arrow" | "feather") => Ok(Self::ArrowFile),
            (Some(format), _) => Ok(format),
            (_, "json") => Ok(Self::Json),
            (_, "jsonl" | "ndjson") => Ok(Self::Jsonl),
            (_, "arrows") => Ok(Self::Arrow),
            (_, "parquet" | "parq" | "pq") => Ok(Self::Parquet),
            (_, other) if OTHER_EXTENSIONS.contains(&other) => Err(usage_error(format!(
                "--output cannot write a .{other} file. Name it .csv, .json, .jsonl, .arrow or \
                 .parquet, or give --format"
            ))),
            _ if file.is_none() && io::stdout().is_terminal() => Ok(Self::Table),
            _ => Ok(Self::Csv),
        }
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Arrow | Self::ArrowFile | Self::Parquet)
    }
}

/// Writes the number of rows alone, which reads the same in every format.
pub fn count(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let mut total = 0;
    while let Some(batch) = rows.next_batch() {
        total += batch?.num_rows();
    }
    out.write(format!("{total}\n").as_bytes())
}

/// Turns each row into text with `write_row`, on all threads, and hands the text over in order.
fn stream(
    rows: &mut dyn ResultRows,
    write_row: impl Fn(&[Cells], usize, &mut Vec<u8>) + Sync,
    deliver: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    stream_batches(std::iter::from_fn(|| rows.next_batch()), write_row, deliver)
}

fn stream_batches(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    write_row: impl Fn(&[Cells], usize, &mut Vec<u8>) + Sync,
    mut deliver: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut buffers: Vec<Vec<u8>> = Vec::new();
    for batch in batches {
        let batch = batch?;
        let columns = Cells::of_batch(&batch)?;
        buffers.resize_with(batch.num_rows().div_ceil(TASK_ROWS), Vec::new);
        buffers.par_iter_mut().enumerate().for_each(|(task, buffer)| {
            buffer.clear();
            let task_rows = (task * TASK_ROWS..batch.num_rows()).take(TASK_ROWS);
            task_rows.for_each(|row| write_row(&columns, row, buffer));
        });
        buffers.iter().try_for_each(|buffer| deliver(buffer))?;
    }
    Ok(())
}
