//! `skipstone compact`: merges small segments and drops deleted rows, or lays a table out anew.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use skipstone::{IndexChoice, Table, counted, format_bytes, storage};

use crate::layout_args::LayoutArgs;
use crate::names;
use crate::progress::Progress;
use crate::terminal::{print_commit_summary, tell};

const EXAMPLES: &str = "\
The table keeps its own layout, except for the flags given. A new layout rewrites all of it.

Examples:
  skipstone compact db/events
  skipstone compact db/events --add-index session_id
  skipstone compact db/events --sort-by day --index user_id --memory-limit 512MiB";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Compact {
    /// The table's directory
    table: PathBuf,

    /// Give key indexes to these columns, and keep the others' indexes
    #[arg(long, value_name = "COLS", conflicts_with_all = ["index", "no_index"])]
    add_index: Vec<String>,

    /// Remove the key indexes of these columns, and keep the others'
    #[arg(long, value_name = "COLS", conflicts_with_all = ["index", "no_index"])]
    drop_index: Vec<String>,

    #[command(flatten)]
    layout: LayoutArgs,
}

impl Compact {
    pub fn run(self) -> Result<()> {
        let index = self.compute_index_choice()?;
        let layout = |own| {
            let options = self.layout.apply_to(own);
            storage::WriteOptions { index: index.unwrap_or(options.index), ..options }
        };
        let done = storage::compact_with_progress(
            &self.table,
            layout,
            Progress::of_segments("Compacting"),
        )?;
        if let Some(warning) = done.describe_retention() {
            tell(&format!("warning: {warning}"));
        }
        print_commit_summary(&format!(
            "Compacted {} from {} ({}) to {} ({}), removing {}",
            self.table.display(),
            counted(done.segments_before as u64, "segment"),
            format_bytes(done.bytes_before),
            counted(done.segments_after as u64, "segment"),
            format_bytes(done.bytes_after),
            counted(done.rows_removed, "deleted row"),
        ));
        Ok(())
    }

    /// Returns the table's indexed columns after `--add-index` and `--drop-index`, if either is given.
    fn compute_index_choice(&self) -> Result<Option<IndexChoice>> {
        let (added, dropped) = (names::list(&self.add_index), names::list(&self.drop_index));
        if added.is_empty() && dropped.is_empty() {
            return Ok(None);
        }
        let table = Table::open(&self.table)?;
        let known = || table.columns().iter().map(|column| column.name.as_str());
        if let Some(name) =
            added.iter().chain(&dropped).find(|name| known().all(|known| known != *name))
        {
            return Err(storage::UnknownColumn::new(name, known()).into());
        }
        let mut indexed = match table.write_options().index {
            IndexChoice::Columns(names) => names,
            _ => table.indexed_columns().into_iter().map(str::to_owned).collect(),
        };
        for name in added {
            if !indexed.contains(&name) {
                indexed.push(name);
            }
        }
        indexed.retain(|name| !dropped.contains(name));
        Ok(Some(if indexed.is_empty() { IndexChoice::None } else { IndexChoice::Columns(indexed) }))
    }
}
