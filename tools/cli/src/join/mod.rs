//! `skipstone join`: applies the joins in the order written, and then `scan`'s flags.

mod file_side;
mod flags;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use skipstone::storage::Location;
use skipstone::{Expr, Join, Query, Table};

use crate::csv_args::CsvArgs;
use crate::progress::Progress;
use crate::query::QueryArgs;
use file_side::FileSides;
pub use flags::JoinFlag;
use flags::JoinFlags;

const EXAMPLES: &str = "\
BUILD is a table, a CSV or Parquet file, or - for standard input. KEYS is
probe_col=build_col[,...], or a name that both sides share. Joins repeat, and apply in order.

Examples:
  skipstone join db/events --semi ids.txt user_id --profile
  skipstone join db/flights --inner db/planes tailnum --inner db/airports dest=faa \\
      --where \"seats > 300 AND tzone = 'America/Denver'\" --select flight,dest,model
  skipstone join db/flights --anti db/planes tailnum --on 'planes.year >= 2000' --count";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "skipstone join <TABLE> --inner <BUILD> <KEYS> [OPTIONS]")]
pub struct JoinCommand {
    /// The directory of the probe table, usually the big one
    table: PathBuf,

    #[command(flatten)]
    pub query: QueryArgs,

    #[command(flatten)]
    joins: JoinFlags,

    #[command(flatten)]
    csv: CsvArgs,
}

impl JoinCommand {
    pub fn run(self) -> Result<()> {
        let probe = Table::open(&self.table)?.scan();
        let joins = prepare_joins(&self.joins.0, &probe, self.csv)?;
        self.query.run(joins.into_iter().fold(probe, Query::join_with))
    }
}

/// The joins that `flags` ask of `probe`, in order, with their build sides opened.
pub fn prepare_joins(flags: &[JoinFlag], probe: &Query, csv: CsvArgs) -> Result<Vec<Join>> {
    let (mut query, mut joins) = (probe.clone(), Vec::new());
    let mut file_sides = FileSides::new(csv.into_options());
    for flag in flags {
        let build = build_side(flag, &query, &mut file_sides)?;
        let build = flag.alias.iter().fold(build, Query::alias);
        let mut join = Join::new(flag.kind, build, flag.keys.clone());
        for condition in &flag.conditions {
            join = join.on(Expr::parse(condition).context("in --on")?);
        }
        if flag.null_safe {
            join = join.null_safe();
        }
        if flag.not_in {
            join = join.not_in();
        }
        query = query.join_with(join.clone());
        joins.push(join);
    }
    file_sides.check_flags_were_used()?;
    Ok(joins)
}

fn build_side(flag: &JoinFlag, probe: &Query, file_sides: &mut FileSides) -> Result<Query> {
    match &flag.build {
        path if flag.reads_stdin() || (path.exists() && !path.is_dir()) => {
            let _progress = Progress::of_input("Reading the build side", flag.reads_stdin());
            file_sides.read(flag, probe)
        }
        path if path.is_dir() || Location::from(path).is_remote() => Ok(Table::open(path)?.scan()),
        path => bail!("there is no table or file at {}", path.display()),
    }
}
