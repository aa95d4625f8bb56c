//! One run of a query, whether of the builder or of SQL: its rows, and then its profile.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::{ArrayIterator, ArrayRef, RecordBatch, StructArray};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3_arrow::PySchema;
use pyo3_arrow::ffi::to_stream_pycapsule;
use skipstone_cli::ResultRows;

use crate::errors::raise;
use crate::export::{cast_batch, choose_schema, escape_error, replace_view_types};
use crate::signals::Watch;
use crate::values::objects;

/// What a query read and skipped.
#[pyclass(frozen, module = "skipstone._native")]
pub struct Profile(pub skipstone::Profile);

#[pymethods]
impl Profile {
    fn text(&self) -> String {
        self.0.to_string()
    }

    fn json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(raise)
    }
}

/// Each column's name and type.
pub fn columns_of(schema: &Schema) -> Vec<(String, String)> {
    schema
        .fields()
        .iter()
        .map(|field| (field.name().clone(), skipstone::ColumnType::name_of(field.data_type())))
        .collect()
}

enum State {
    Running(Box<dyn ResultRows + Send>),
    Ended(Box<skipstone::Profile>),
}

/// The rows of one run. Its memory is given back once they end, or their reader goes.
struct Shared {
    state: Mutex<State>,
    watch: Arc<Watch>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<Result<RecordBatch, ArrowError>> {
        let next = if let State::Running(rows) = &mut *self.state() { rows.next() } else { None };
        if !matches!(next, Some(Ok(_))) {
            self.end();
        }
        next
    }

    fn profile(&self) -> skipstone::Profile {
        match &*self.state() {
            State::Running(rows) => rows.profile(),
            State::Ended(profile) => (**profile).clone(),
        }
    }

    fn end(&self) {
        let mut state = self.state();
        if let State::Running(rows) = &*state {
            *state = State::Ended(rows.profile().into());
        }
    }
}

/// The run as another library reads it, in the types of a schema.
struct Exported(Arc<Shared>, SchemaRef);

impl Iterator for Exported {
    type Item = Result<ArrayRef, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.0.next()?;
        // An error crosses as text only, so Python is told of the signal once more.
        if next.is_err() && self.0.watch.was_interrupted() {
            let _ =
                Python::attach(|py| py.import("_thread")?.call_method0("interrupt_main").map(drop));
        }
        let batch = next.and_then(|batch| cast_batch(batch, &self.1)).map_err(escape_error);
        Some(batch.map(|batch| Arc::new(StructArray::from(batch)) as ArrayRef))
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        self.0.end();
    }
}

#[pyclass(frozen, module = "skipstone._native")]
pub struct Run {
    shared: Arc<Shared>,
    schema: SchemaRef,
}

impl Run {
    /// Starts a query without the GIL, under options that notice Ctrl-C.
    pub fn start<R: ResultRows + Send + 'static>(
        py: Python<'_>,
        options: &skipstone::QueryOptions,
        start: impl FnOnce(skipstone::QueryOptions) -> PyResult<R> + Send,
    ) -> PyResult<Self> {
        let watch = Watch::new();
        let options = skipstone::QueryOptions { interrupt: watch.interrupt(), ..options.clone() };
        let rows = watch.run(py, || start(options))?;
        Ok(Self {
            schema: rows.schema(),
            shared: Arc::new(Shared { state: Mutex::new(State::Running(Box::new(rows))), watch }),
        })
    }

    fn next_batch(&self, py: Python<'_>) -> PyResult<Option<RecordBatch>> {
        self.shared.watch.run(py, || self.shared.next().transpose().map_err(raise))
    }
}

#[pymethods]
impl Run {
    fn columns(&self) -> Vec<(String, String)> {
        columns_of(&self.schema)
    }

    /// The next batch, column by column.
    fn next_columns<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Vec<Bound<'py, PyAny>>>>> {
        self.next_batch(py)?
            .map(|batch| batch.columns().iter().map(|array| objects(py, array)).collect())
            .transpose()
    }

    /// Counts the rows that are left.
    fn count(&self, py: Python<'_>) -> PyResult<usize> {
        let batches = || std::iter::from_fn(|| self.shared.next());
        self.shared
            .watch
            .run(py, || batches().map(|batch| Ok(batch.map_err(raise)?.num_rows())).sum())
    }

    /// The first `rows` rows as a table for people, and each one's cells as text. Ends the run.
    fn preview(
        &self,
        py: Python<'_>,
        rows: usize,
        width: usize,
    ) -> PyResult<(String, Vec<Vec<String>>, bool)> {
        let mut preview = skipstone_cli::Preview::new(&self.schema, rows as u64);
        while preview.rows_seen() <= rows as u64
            && let Some(batch) = self.next_batch(py)?
        {
            preview.add(&batch).map_err(|error| crate::errors::input(error.to_string()))?;
        }
        self.shared.end();
        let (cells, has_more) = (preview.cells(), preview.rows_seen() > rows as u64);
        Ok((preview.fitted(Some(width)).0, cells, has_more))
    }

    /// Exports the rows in the `requested` schema if possible, or else without views if `avoids_views`.
    fn stream<'py>(
        &self,
        py: Python<'py>,
        requested: Option<Bound<'py, PyCapsule>>,
        avoids_views: bool,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let requested = requested.as_ref().map(PySchema::from_arrow_pycapsule).transpose()?;
        let without_views = || avoids_views.then(|| Arc::new(replace_view_types(&self.schema)));
        let schema =
            choose_schema(&self.schema, requested.map(PySchema::into_inner).or_else(without_views));
        let field = Arc::new(Field::new_struct("", schema.fields().clone(), false));
        let arrays = ArrayIterator::new(Exported(Arc::clone(&self.shared), schema), field);
        Ok(to_stream_pycapsule(py, Box::new(arrays), None)?)
    }

    fn profile(&self, py: Python<'_>) -> Profile {
        Profile(py.detach(|| self.shared.profile()))
    }
}
