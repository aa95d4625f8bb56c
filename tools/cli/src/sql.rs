//! `skipstone sql`: a query on a directory of tables. It needs a build with the `sql` feature.

use std::path::PathBuf;

use clap::Args;

use crate::engine_args::EngineArgs;
use crate::output_args::OutputArgs;

const EXAMPLES: &str = "\
Names match in any letter case, and a quoted file name is a table: FROM 'ids.csv'.

Examples:
  skipstone sql db \"SELECT model, count(*) FROM flights JOIN planes USING (tailnum) GROUP BY model\"
  skipstone sql db --file report.sql --output report.parquet
  echo \"SELECT * FROM events WHERE user_id IN (SELECT id FROM 'ids.csv')\" | skipstone sql db --profile";

/// A database, the SQL to run on it, and where its rows go.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Sql {
    /// The directory that holds the tables, which may be in S3
    database: PathBuf,

    /// The SQL [default: what standard input holds]
    #[arg(allow_hyphen_values = true)]
    query: Option<String>,

    /// Read the SQL from FILE
    #[arg(long, short, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

#[cfg(not(feature = "sql"))]
impl Sql {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        anyhow::bail!(
            "this build has no SQL, which is slow to compile. In Skipstone's source, run \
             `cargo install --locked --path tools/cli --features sql`, or `pip install ./connectors/python`"
        )
    }
}

#[cfg(feature = "sql")]
mod enabled {
    use std::io::{self, IsTerminal, Read};
    use std::{fs, path};

    use anyhow::{Context, Result, anyhow};
    use arrow_array::RecordBatch;
    use skipstone::storage::Location;
    use skipstone::{Profile, QueryOptions};
    use skipstone_datafusion::datafusion::error::DataFusionError;
    use skipstone_datafusion::{Session, SqlQuery, SqlRows, message};

    use super::Sql;
    use crate::output::ResultRows;
    use crate::terminal::tell;
    use crate::usage_error;

    fn failed(error: DataFusionError) -> anyhow::Error {
        anyhow!(message(&error))
    }

    impl Sql {
        pub(crate) fn run(self) -> Result<()> {
            self.run_by(|query, options| query.execute(options).map_err(failed))
        }

        /// Names the database by a path that means the same in any working directory.
        pub fn with_absolute_path(mut self) -> Result<Self> {
            if !Location::from(&self.database).is_remote() {
                self.database = path::absolute(self.database)?;
            }
            Ok(self)
        }

        /// Plans the query, has `execute` start it, and writes its rows.
        pub fn run_by<R: ResultRows>(
            self,
            execute: impl FnOnce(SqlQuery, QueryOptions) -> Result<R>,
        ) -> Result<()> {
            let (sql, options) = (self.text()?, self.engine.options());
            let plan = || {
                let query = Session::open(&self.database, &options)?.sql(&sql, Vec::new())?;
                query.notes().iter().for_each(|note| tell(&format!("note: {note}")));
                self.output.limit.into_iter().try_fold(query, SqlQuery::limit)
            };
            self.output.write(|| execute(plan().map_err(failed)?, options.clone()), None)
        }

        fn text(&self) -> Result<String> {
            let bytes = match (self.query.as_deref(), &self.file) {
                (Some(sql), _) if sql.ends_with(".sql") && path::Path::new(sql).is_file() => {
                    return Err(usage_error(format!(
                        "to run the SQL in a file, write --file {sql}"
                    ))
                    .into());
                }
                (Some(sql), _) if sql != "-" => return Ok(sql.to_owned()),
                (_, Some(file)) => {
                    fs::read(file).with_context(|| format!("cannot read {}", file.display()))?
                }
                (None, None) if io::stdin().is_terminal() => {
                    return Err(usage_error(
                        "give the SQL after the database, with --file, or on standard input",
                    )
                    .into());
                }
                _ => {
                    let mut bytes = Vec::new();
                    io::stdin()
                        .read_to_end(&mut bytes)
                        .map(|_| bytes)
                        .context("cannot read standard input")?
                }
            };
            match encoding_rs::UTF_8.decode(&bytes) {
                (sql, _, false) => Ok(sql.into_owned()),
                _ => Err(anyhow!("the SQL is not UTF-8 text: save it as UTF-8")),
            }
        }
    }

    impl ResultRows for SqlRows {
        fn next_batch(&mut self) -> Option<Result<RecordBatch>> {
            Some(Self::next_batch(self)?.map_err(failed))
        }

        fn profile(&self) -> Profile {
            Self::profile(self)
        }

        fn watcher(&self) -> Option<Box<dyn Fn() -> Profile + Send>> {
            let plan = self.plan().clone();
            Some(Box::new(move || skipstone_datafusion::profile(&plan)))
        }
    }
}
