//! Skipstone's side of the benchmark: how fast does the public API load and answer the workload?
//!
//! `benches/run` drives this binary beside the peers and checks its answers. Run alone, as under a
//! profiler, it checks only that each query's answer repeats.

mod appends;
mod billion;
mod cold;
mod database;
mod fold;
mod measure;
mod memory;
mod queries;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use serde_json::json;
use skipstone::{JoinStrategy, QueryOptions};
use tpchgen::q_and_a::queries::query as tpch_query;

use crate::database::Database;
use crate::measure::Measurement;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Loads and times the benchmark's queries on Skipstone alone; `benches/run` adds the peers.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print a line of JSON for each table or query
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Load each NAME.csv of a directory as the table DATABASE/NAME, replacing any
    Load(Load),
    /// Time queries
    Run(Run),
    /// Time 2,000 small appends, and lookups before and after compacting, in a new directory
    Appends { directory: PathBuf },
    /// Stream a huge fact table into a new directory, and join it by an ordered and a scattered key
    Billion {
        directory: PathBuf,
        /// Rows of the fact table, each about 6 bytes on disk
        #[arg(long, default_value_t = 1_000_000_000, value_name = "N", value_parser = clap::value_parser!(u64).range(billion::LEAST_ROWS..=100_000_000_000))]
        rows: u64,
    },
    /// Print each table's bytes, and how many of them are key indexes
    Sizes { database: PathBuf },
    /// Print the templates of TPC-H's 22 queries, as a JSON array
    TpchQueries,
    /// Print Skipstone's version
    Version,
}

#[derive(Args)]
struct Load {
    csv: PathBuf,
    database: PathBuf,
    /// Tables to load [default: all]
    tables: Vec<String>,
}

#[derive(Args)]
struct Run {
    database: PathBuf,
    /// Queries to run, such as 'lookup_*_1k'
    #[arg(default_value = "*")]
    globs: Vec<String>,
    /// Timed runs of each query, after one to warm up unless they are cold
    #[arg(short = 'n', long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Join without runtime filters
    #[arg(long)]
    no_runtime_filters: bool,
    /// Prune with zone maps only
    #[arg(long)]
    no_page_blooms: bool,
    /// Evict the tables from the page cache before each run, and count what is read (on Linux)
    #[arg(long)]
    cold: bool,
    /// Shuffle every join
    #[arg(long)]
    shuffle: bool,
    /// Limit joins to this many MiB, and report the most memory that the process held (on Linux)
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<usize>,
    /// Print the profile of each query's last run (JSON always has it)
    #[arg(long, conflicts_with = "json")]
    profile: bool,
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match Cli::parse().execute(&mut io::stdout()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

impl Cli {
    fn execute(&self, out: &mut impl Write) -> Result<()> {
        if let Some(threads) = self.threads.filter(|_| !matches!(self.command, Command::Run(_))) {
            rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
        }
        match &self.command {
            Command::Load(load) => self.load(load, out),
            Command::Run(run) => self.run(run, out),
            Command::Appends { directory } => appends::run(directory, out),
            Command::Billion { directory, rows } => {
                billion::run(directory, *rows, &QueryOptions::default(), out)
            }
            Command::Sizes { database } => self.sizes(&Database::at(database)?, out),
            Command::TpchQueries => {
                let templates: Vec<_> = (1..=22).filter_map(tpch_query).collect();
                Ok(writeln!(out, "{}", json!(templates))?)
            }
            Command::Version => Ok(writeln!(out, "{}", env!("CARGO_PKG_VERSION"))?),
        }
    }

    fn load(&self, load: &Load, out: &mut impl Write) -> Result<()> {
        let tables =
            if load.tables.is_empty() { &database::csv_stems(&load.csv)? } else { &load.tables };
        for table in tables {
            let start = Instant::now();
            database::load(&load.csv.join(format!("{table}.csv")), &load.database.join(table))?;
            let seconds = start.elapsed().as_secs_f64();
            if self.json {
                writeln!(out, "{}", json!({ "table": table, "seconds": seconds }))?;
            } else {
                writeln!(out, "{table:<20}{seconds:>8.2} s")?;
            }
        }
        Ok(())
    }

    fn sizes(&self, db: &Database, out: &mut impl Write) -> Result<()> {
        for name in db.names() {
            let table = db.table(name)?;
            let (all, index) = (table.size_bytes(), database::index_bytes(table)?);
            if self.json {
                writeln!(out, "{}", json!({ "table": name, "bytes": all, "index_bytes": index }))?;
            } else {
                writeln!(out, "{name:<20}{all:>14} bytes{index:>14} in key indexes")?;
            }
        }
        Ok(())
    }

    fn run(&self, run: &Run, out: &mut impl Write) -> Result<()> {
        let benchmarks = queries::matching(&run.globs)?;
        let db = Database::at(&run.database)?;
        let options = QueryOptions {
            threads: self.threads.map(NonZeroUsize::get),
            runtime_filters: !run.no_runtime_filters,
            page_blooms: !run.no_page_blooms,
            strategy: run.shuffle.then_some(JoinStrategy::Shuffle),
            memory_limit: run.memory_limit.map(|mib| mib << 20),
            ..QueryOptions::default()
        };
        if !self.json {
            writeln!(out, "{}", Measurement::HEADINGS)?;
        }
        let peak = run.memory_limit.map(|_| memory::Peak::watch());
        for benchmark in benchmarks {
            let measured = if run.cold {
                measure::cold(&benchmark, &run.database, &options, run.repeats)
            } else {
                measure::warm(&benchmark, &db, &options, run.repeats)
            };
            let measured = measured.context(benchmark.name)?;
            let line = if self.json { serde_json::to_string(&measured)? } else { measured.row() };
            writeln!(out, "{line}")?;
            if run.profile {
                writeln!(out, "\n{}\n", measured.profile)?;
            }
        }
        if let Some(peak) = peak {
            eprintln!("peak memory other than mapped files: {:.0} MiB", peak.take_mebibytes());
        }
        Ok(())
    }
}
