//! The `skipstone` command: a thin shell over the engine and the loader.
//!
//! Results go to standard output, and all else to standard error. A closed pipe is success, an
//! error exits 1, and a wrong command line exits 2.

mod compact;
mod completions;
mod csv_args;
mod delete;
mod demo;
mod engine_args;
mod grid;
mod html;
mod inspect;
mod join;
mod layout_args;
mod load;
mod names;
mod output;
mod output_args;
mod progress;
mod query;
mod sql;
mod terminal;
mod verify;

use std::ffi::OsString;
use std::io;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

pub use completions::Completions;
pub use engine_args::memory_limit;
pub use inspect::describe;
pub use output::table::Preview;
pub use output::{ResultRows, exit_interrupted, printable_array, set_interrupt_handler};
pub use sql::Sql;

const EXAMPLES: &str = "\
Examples:
  skipstone demo
  skipstone load db/flights flights.csv
  skipstone scan db/flights --where \"dest = 'DEN'\" --select flight,tailnum
  skipstone join db/flights --inner db/planes tailnum --where 'seats > 300' --profile
  skipstone inspect db/flights";

/// A columnar storage engine whose joins skip the pages that cannot match
#[derive(Parser)]
#[command(name = "skipstone", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Use at most N threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Make sample CSV files, load them, join them and show the profile
    Demo(demo::Demo),
    /// Create, add to or replace a table from CSV or Parquet files
    Load(load::Load),
    /// Read a table's rows
    Scan(query::Scan),
    /// Join a table with other tables, or with CSV or Parquet files
    Join(join::JoinCommand),
    /// Run SQL on a directory of tables
    Sql(Sql),
    /// Delete the rows that meet a condition or are in a list of keys
    Delete(delete::Delete),
    /// Merge small segments and remove deleted rows, or sort and index anew
    Compact(compact::Compact),
    /// Check every checksum and index of a table, and list any damage
    Verify(verify::Verify),
    /// Show how a table is stored, why a column prunes or does not, and what would help
    Inspect(inspect::Inspect),
    /// Print a script that completes commands and flags in your shell
    Completions(Completions),
}

impl Cli {
    fn run(self) -> Result<()> {
        let mut thread_count = self.threads.map(usize::from);
        // Even an idle thread has a heap, so the pool gets no more threads than the join may use.
        if let Command::Join(join) = &self.command
            && let memory_limit @ Some(_) = join.query.engine.options().memory_limit
        {
            let requested =
                thread_count.or_else(|| Some(std::thread::available_parallelism().ok()?.get()));
            thread_count =
                requested.map(|count| skipstone::limit_thread_count(count, memory_limit));
        }
        if let Some(thread_count) = thread_count {
            rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global()?;
        }
        match self.command {
            Command::Demo(demo) => demo.run(),
            Command::Load(load) => load.run(),
            Command::Scan(scan) => scan.run(),
            Command::Join(join) => join.run(),
            Command::Sql(sql) => sql.run(),
            Command::Delete(delete) => delete.run(),
            Command::Compact(compact) => compact.run(),
            Command::Verify(verify) => verify.run(),
            Command::Inspect(inspect) => inspect.run(),
            Command::Completions(completions) => completions.run(Self::command()),
        }
    }
}

/// A mistake in the command line that clap cannot see by itself.
fn usage_error(problem: impl std::fmt::Display) -> clap::Error {
    let problem = skipstone::printable(&problem.to_string()).into_owned();
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, problem + "\n")
}

/// Runs a command line, which starts with the program's name, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    exit_status(Cli::parse_from(arguments).run())
}

/// Tells of a command's failure, if it failed, and returns its exit status.
pub fn exit_status(outcome: Result<()>) -> u8 {
    let Err(error) = outcome else { return 0 };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    terminal::tell(&format!("error: {error:#}"));
    1
}
