//! `skipstone delete`: deletes the rows that a condition or a list of keys picks, all or none.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use skipstone::{JoinKind, Query, Table, counted};

use crate::csv_args::CsvArgs;
use crate::join::{JoinFlag, prepare_joins};
use crate::output_args::ProfileArgs;
use crate::progress::Progress;
use crate::query::filtered;
use crate::terminal::{print_commit_summary, show, tell};

const EXAMPLES: &str = "\
LIST and KEYS are as BUILD and KEYS in `skipstone join`. Given both --where and --keys, a row must
meet both. Deleted rows stay in the table's files until `skipstone compact`.

Examples:
  skipstone delete db/events --where \"day < '2020-01-01'\" --dry-run
  skipstone delete db/events --keys erase.txt user_id
  skipstone delete db/events --keys db/banned user_id=id --profile";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("rows").args(["conditions", "keys"]).required(true).multiple(true))]
pub struct Delete {
    /// The table's directory
    table: PathBuf,

    /// Delete the rows for which this SQL condition is true
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    conditions: Vec<String>,

    /// Delete the rows whose key is in LIST: a table, a CSV or Parquet file, or - for standard input
    #[arg(long, num_args = 2, value_names = ["LIST", "KEYS"], action = clap::ArgAction::Set)]
    keys: Vec<OsString>,

    /// Count the rows, and delete none
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    profile: ProfileArgs,

    #[command(flatten)]
    csv: CsvArgs,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        let semi = |[list, keys]: &[OsString; 2]| JoinFlag::new(JoinKind::Semi, list, keys);
        let joins: Vec<_> = self.keys.as_chunks().0.iter().map(semi).collect::<Result<_, _>>()?;
        let table = Table::open(&self.table)?;
        let joins = prepare_joins(&joins, &table.scan(), self.csv)?;
        let condition = filtered(&self.conditions)?;
        let choose = |rows: Query| condition(joins.into_iter().fold(rows, Query::join_with));

        let profile_output = self.profile.open()?;
        let progress = Progress::start("Finding the rows");
        let (verb, rows, profile) = if self.dry_run {
            let mut found = choose(table.scan()).select([""; 0]).execute()?;
            ("Would delete", found.count_rows()?, found.profile())
        } else {
            let deleted = table.delete(choose)?;
            ("Deleted", deleted.rows, deleted.profile)
        };
        drop(progress);
        let summary = format!("{verb} {} from {}", counted(rows, "row"), self.table.display());
        if self.dry_run {
            show(&summary)?;
            return profile_output.tell(|| profile);
        }
        print_commit_summary(&summary);
        if let Err(error) = profile_output.tell(|| profile) {
            tell(&format!("warning: {error:#}"));
        }
        Ok(())
    }
}
