//! Keeps Python responsive while a request to an object store is pending or being retried.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use skipstone::storage::Location;
use skipstone::{Interrupt, Profile, QueryOptions};
use skipstone_cli::ResultRows;

use crate::errors::raise;
use crate::rows::Run;
use crate::signals::{Ending, INTERVAL, watched};

/// Returns true if `path` is a URL, and so must not be treated as a local directory.
#[pyfunction]
pub fn is_remote(path: PathBuf) -> bool {
    Location::from(path).is_remote()
}

/// Runs `read` without the GIL. If `path` is remote it runs on another thread, which Ctrl-C
/// abandons. A local read is too short to be worth starting a thread.
pub fn run_read<T: Send + 'static>(
    py: Python<'_>,
    path: &Path,
    read: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    match Location::from(path).is_remote() {
        true => watched(py, Ending::Abandoned, |_| read()),
        false => py.detach(read),
    }
}

/// The rows of a query on a remote table. The engine checks its interrupt only between reads, so
/// each batch is computed on another thread, which an interrupt abandons.
struct RemoteRows<R> {
    /// `None` after an interrupt.
    rows: Option<R>,
    schema: SchemaRef,
    initial_profile: Profile,
    interrupt: Option<Interrupt>,
}

/// Like [`Run::start`], and if the query `is_remote`, Ctrl-C also ends a pending request.
pub fn start_run<R: ResultRows + Send + 'static>(
    py: Python<'_>,
    options: &QueryOptions,
    is_remote: bool,
    start: impl FnOnce(QueryOptions) -> PyResult<R> + Send + 'static,
) -> PyResult<Run> {
    if !is_remote {
        return Run::start(py, options, start);
    }
    Run::start(py, options, |options| {
        let interrupt = options.interrupt.clone();
        let rows = run_until_interrupt(interrupt.as_ref(), || start(options)).map_err(raise)??;
        let (schema, initial_profile) = (rows.schema(), rows.profile());
        Ok(RemoteRows { rows: Some(rows), schema, initial_profile, interrupt })
    })
}

impl<R: ResultRows + Send + 'static> Iterator for RemoteRows<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut rows = self.rows.take()?;
        match run_until_interrupt(self.interrupt.as_ref(), move || (rows.next(), rows)) {
            Ok((batch, rows)) => {
                self.rows = Some(rows);
                batch
            }
            Err(error) => Some(Err(ArrowError::ExternalError(error.into()))),
        }
    }
}

impl<R: ResultRows + Send + 'static> RecordBatchReader for RemoteRows<R> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl<R: ResultRows + Send + 'static> ResultRows for RemoteRows<R> {
    fn next_batch(&mut self) -> Option<anyhow::Result<RecordBatch>> {
        Some(self.next()?.map_err(Into::into))
    }

    fn profile(&self) -> Profile {
        self.rows.as_ref().map_or_else(|| self.initial_profile.clone(), R::profile)
    }
}

fn run_until_interrupt<T: Send + 'static>(
    interrupt: Option<&Interrupt>,
    work: impl FnOnce() -> T + Send + 'static,
) -> skipstone::Result<T> {
    let report_failure =
        |cause| skipstone::Error::Internal(format!("the query's thread failed: {cause}"));
    let (sender, receiver) = channel();
    let spawned = thread::Builder::new().spawn(move || sender.send(work()).is_ok());
    spawned.map_err(|cause| report_failure(cause.to_string()))?;
    loop {
        match receiver.recv_timeout(INTERVAL) {
            Ok(output) => return Ok(output),
            Err(RecvTimeoutError::Timeout) => Interrupt::check(interrupt)?,
            Err(cause) => return Err(report_failure(cause.to_string())),
        }
    }
}
