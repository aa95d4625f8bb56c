//! SQL, through the DataFusion connector's session.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use crate::errors::raise;
use crate::query::Settings;
use crate::remote::{is_remote, run_read, start_run};
use crate::rows::{Run, columns_of};
use crate::values::Batches;

#[pyclass(frozen, module = "skipstone._native")]
pub struct Session {
    session: Arc<skipstone_datafusion::Session>,
    directory: PathBuf,
}

impl Session {
    pub fn get_time_zone(&self) -> String {
        self.session.get_time_zone()
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python<'_>, directory: PathBuf, settings: Settings) -> PyResult<Self> {
        run_read(py, &directory.clone(), move || {
            let session = skipstone_datafusion::Session::open(&directory, &settings.into());
            Ok(Self { session: Arc::new(session.map_err(raise)?), directory })
        })
    }

    fn sql(
        &self,
        py: Python<'_>,
        sql: String,
        tables: Vec<(String, Py<Batches>)>,
    ) -> PyResult<SqlQuery> {
        let tables = tables.into_iter().map(|(name, rows)| (name, rows.get().reader())).collect();
        let session = Arc::clone(&self.session);
        let is_remote = is_remote(self.directory.clone());
        let query =
            run_read(py, &self.directory, move || session.sql(&sql, tables).map_err(raise))?;
        Ok(SqlQuery { query, is_remote })
    }
}

#[pyclass(frozen, module = "skipstone._native")]
pub struct SqlQuery {
    query: skipstone_datafusion::SqlQuery,
    is_remote: bool,
}

#[pymethods]
impl SqlQuery {
    fn columns(&self) -> Vec<(String, String)> {
        columns_of(&self.query.schema())
    }

    fn notes(&self) -> Vec<String> {
        self.query.notes().iter().map(crate::errors::with_keywords).collect()
    }

    fn limit(&self, rows: u64) -> PyResult<Self> {
        Ok(Self { query: self.query.clone().limit(rows).map_err(raise)?, ..*self })
    }

    fn execute(&self, py: Python<'_>, settings: Settings) -> PyResult<Run> {
        let query = self.query.clone();
        start_run(py, &settings.into(), self.is_remote, move |options| {
            query.execute(options).map_err(raise)
        })
    }
}
