//! The query builder. Each method gives a new query, whose names and types have been checked.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use skipstone::{Expr, Join, JoinKind, QueryOptions};

use crate::errors::{input, raise};
use crate::remote::start_run;
use crate::rows::{Run, columns_of};
use crate::sql::Session;
use crate::values::Batches;

/// The settings of a connection, as the package passes them.
#[derive(FromPyObject)]
pub struct Settings {
    threads: Option<usize>,
    memory_limit: Option<usize>,
    temp_dir: Option<PathBuf>,
    runtime_filters: bool,
    session: Option<Py<Session>>,
}

impl Settings {
    /// Returns the options for a query outside SQL, in the current time zone of the SQL session.
    pub fn into_engine_options(self) -> QueryOptions {
        let time_zone = self.session.as_ref().map(|session| session.get().get_time_zone());
        QueryOptions { time_zone, ..self.into() }
    }
}

impl From<Settings> for QueryOptions {
    fn from(Settings { threads, memory_limit, temp_dir, runtime_filters, .. }: Settings) -> Self {
        Self { threads, memory_limit, temp_dir, runtime_filters, ..Self::default() }
    }
}

/// A join, as the package passes it.
#[derive(FromPyObject)]
pub struct JoinArguments {
    build: Py<Query>,
    how: String,
    keys: Vec<(String, String)>,
    condition: Option<String>,
    null_safe: bool,
    not_in: bool,
}

impl JoinArguments {
    pub fn into_join(self) -> PyResult<Join> {
        let kind: JoinKind = serde_json::from_value(self.how.into())
            .map_err(|problem| input(format!("in how: {problem}")))?;
        let mut join = Join::new(kind, self.build.get().0.clone(), self.keys);
        if let Some(condition) = self.condition {
            join = join.on(Expr::parse(&condition).map_err(raise)?);
        }
        if self.null_safe {
            join = join.null_safe();
        }
        Ok(if self.not_in { join.not_in() } else { join })
    }
}

#[pyclass(frozen, module = "skipstone._native")]
pub struct Query(pub skipstone::Query);

fn checked(query: skipstone::Query) -> PyResult<Query> {
    query.schema().map(|_| Query(query)).map_err(raise)
}

#[pymethods]
impl Query {
    #[staticmethod]
    fn of_batches(name: String, rows: &Batches) -> PyResult<Self> {
        checked(skipstone::Query::from_batches(
            name,
            Arc::clone(&rows.schema),
            rows.batches.clone(),
        ))
    }

    fn columns(&self) -> PyResult<Vec<(String, String)>> {
        Ok(columns_of(&*self.0.schema().map_err(raise)?))
    }

    fn filter(&self, condition: &str) -> PyResult<Self> {
        checked(self.0.clone().filter(Expr::parse(condition).map_err(raise)?))
    }

    fn select(&self, columns: Vec<String>) -> PyResult<Self> {
        checked(self.0.clone().select(columns))
    }

    fn limit(&self, rows: u64) -> Self {
        Self(self.0.clone().limit(rows))
    }

    fn alias(&self, name: String) -> Self {
        Self(self.0.clone().alias(name))
    }

    fn join(&self, join: JoinArguments) -> PyResult<Self> {
        checked(self.0.clone().join_with(join.into_join()?))
    }

    fn execute(&self, py: Python<'_>, settings: Settings) -> PyResult<Run> {
        let query = self.0.clone();
        start_run(py, &settings.into_engine_options(), query.reads_remote_table(), |options| {
            query.options(options).execute().map_err(raise)
        })
    }
}
