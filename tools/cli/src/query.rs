//! `skipstone scan`, and what `join` shares with it: filter, select and run.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use skipstone::{Error, Expr, Query, Table};

use crate::engine_args::EngineArgs;
use crate::names;
use crate::output_args::OutputArgs;

const EXAMPLES: &str = "\
Examples:
  skipstone scan db/flights --where \"dest IN ('DEN', 'SLC') AND dep_delay > 60\"
  skipstone scan db/flights --where 'tailnum IS NULL' --count --profile
  skipstone scan db/flights --select carrier,flight --output flights.parquet";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Scan {
    /// The table's directory, which may be in S3
    table: PathBuf,

    #[command(flatten)]
    query: QueryArgs,
}

impl Scan {
    pub fn run(self) -> Result<()> {
        self.query.run(Table::open(&self.table)?.scan())
    }
}

#[derive(Args)]
pub struct QueryArgs {
    /// Output these columns, separated by commas
    #[arg(long, value_name = "COLS")]
    select: Vec<String>,

    /// Keep the rows for which this SQL condition is true
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    conditions: Vec<String>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    pub engine: EngineArgs,
}

/// Reads each `--where`, and returns what applies them to a query.
pub fn filtered(conditions: &[String]) -> Result<impl FnOnce(Query) -> Query> {
    let parsed = conditions.iter().map(|text| Expr::parse(text).context("in --where"));
    let parsed = parsed.collect::<Result<Vec<_>>>()?;
    Ok(|query| parsed.into_iter().fold(query, Query::filter))
}

impl QueryArgs {
    /// Applies the flags to the rows of `query`, and writes the result.
    pub fn run(&self, query: Query) -> Result<()> {
        let query = self.refine(query)?;
        let recount = query.is_repeatable().then(|| query.clone());
        self.output.write(|| query.execute().map_err(|error| self.explain(error)), recount)
    }

    fn refine(&self, query: Query) -> Result<Query> {
        let mut query = query.options(self.engine.options());
        query = filtered(&self.conditions)?(query);
        if !self.select.is_empty() {
            query = query.select(names::list(&self.select));
        }
        if let Some(rows) = self.output.limit {
            query = query.limit(rows);
        }
        Ok(if self.output.count { query.select([""; 0]) } else { query })
    }

    /// `dest = "DEN"` names a column, and so does `dest = 'DEN'` once a shell has eaten its quotes.
    fn explain(&self, error: Error) -> anyhow::Error {
        let is_compared_to = |name: &str| {
            let mut sides = self.conditions.iter().flat_map(|text| text.split(['=', '>']).skip(1));
            let is_whole = |rest: &str| !rest.starts_with(char::is_alphanumeric);
            !name.is_empty()
                && sides.any(|side| {
                    side.trim_start()
                        .trim_start_matches('"')
                        .strip_prefix(name)
                        .is_some_and(is_whole)
                })
        };
        match &error {
            Error::UnknownColumn(skipstone::storage::UnknownColumn { name, .. })
                if is_compared_to(name) =>
            {
                anyhow!("{error}\nIf it is text, put it in single quotes: --where \"... '{name}'\"")
            }
            _ => error.into(),
        }
    }
}
