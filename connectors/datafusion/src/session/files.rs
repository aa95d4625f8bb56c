//! A CSV or Parquet file as a table, read as `load` would read it: `FROM 'ids.csv'`.
//!
//! A column that is compared with a table's column is parsed as that column's type, as `join` does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatchReader;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::plan_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::sql::parser::Statement;
use skipstone::ColumnType;
use skipstone_loader::{Decision, Header, Input, KeyFile, LoadOptions};

use super::key_columns::find_compared_columns;
use super::spellings::{Spellings, Written, renamed};
use crate::external;

type Reader = Box<dyn RecordBatchReader + Send>;

type KeyTypes = Vec<(String, ColumnType)>;

/// The files that some statements name.
#[derive(Debug)]
pub(super) struct Files {
    spellings: Arc<Spellings>,
    /// The words of the statements, or `None` if they name no file.
    query: Option<Written>,
    /// By path.
    opened: Mutex<BTreeMap<String, OpenedFile>>,
}

#[derive(Debug)]
struct OpenedFile {
    /// With the names as the file spells them.
    columns: SchemaRef,
    is_parquet: bool,
    key_types: KeyTypes,
    decisions: Vec<Decision>,
}

impl OpenedFile {
    /// Whether a different guess could have changed the query's result without an error.
    fn affects_result(&self, decision: &Decision) -> bool {
        match decision {
            // Had these been wrong, the query's names would not be found.
            Decision::Delimiter { .. }
            | Decision::HeaderAssumed
            | Decision::PartitionColumns { .. } => false,
            Decision::SpacesInText { column, .. } => {
                self.key_types.iter().any(|(key, _)| key == column)
            }
            _ => true,
        }
    }
}

pub(super) fn could_be_path(name: &str) -> bool {
    name.contains(['.', '/'])
}

pub(super) fn is_file(name: &str) -> bool {
    could_be_path(name) && Path::new(name).is_file()
}

#[async_trait]
impl SchemaProvider for Files {
    fn table_names(&self) -> Vec<String> {
        Vec::new()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if !self.table_exist(name) {
            return Ok(None);
        }
        let key_types = self.lock_opened().get(name).map(|file| file.key_types.clone());
        let (source, KeyFile { reader, decisions, is_parquet, .. }) =
            self.open_as_meant(Path::new(name), key_types.unwrap_or_default())?;
        let (columns, key_types) = (reader.schema(), source.key_types.clone());
        let opened = OpenedFile { columns, is_parquet, key_types, decisions };
        self.lock_opened().insert(name.to_owned(), opened);

        let schema = self.spellings.fold(name, &reader.schema());
        let file = File {
            source,
            columns: reader.schema(),
            schema: Arc::clone(&schema),
            unused: Mutex::new(Some(reader)),
        };
        Ok(Some(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(file)])?)))
    }

    fn table_exist(&self, name: &str) -> bool {
        is_file(name)
    }
}

impl Files {
    pub fn new(spellings: &Arc<Spellings>, query: &Written) -> Arc<Self> {
        let (spellings, query) = (Arc::clone(spellings), query.has_path.then(|| query.clone()));
        Arc::new(Self { spellings, query, opened: Mutex::default() })
    }

    /// What has been guessed about the files.
    pub fn get_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (path, file) in self.lock_opened().iter() {
            for decision in file.decisions.iter().filter(|decision| file.affects_result(decision)) {
                notes.push(
                    format!("{path}: {decision}")
                        .replace("override with", "to override, load it with"),
                );
            }
        }
        notes
    }

    /// Plans `statement` with `plan_statement`, and again if that shows other types for a file's keys.
    pub async fn plan_with_key_types<F: Future<Output = Result<LogicalPlan>>>(
        &self,
        statement: Statement,
        plan_statement: impl Fn(Statement) -> F,
    ) -> Result<LogicalPlan> {
        if self.query.is_none() {
            return plan_statement(statement).await;
        }
        self.lock_opened().values_mut().for_each(|file| file.key_types.clear());
        let plan = plan_statement(statement.clone()).await?;
        if self.assign_key_types(&plan)? { plan_statement(statement).await } else { Ok(plan) }
    }

    /// Gives each CSV column the type of the first table column that `plan` compares it with.
    /// Returns whether any differs from the inferred type.
    fn assign_key_types(&self, plan: &LogicalPlan) -> Result<bool> {
        let (mut opened, mut has_changed) = (self.lock_opened(), false);
        if opened.is_empty() {
            return Ok(false);
        }
        for [key, probe] in find_compared_columns(plan)? {
            let key_type = ColumnType::from_arrow(probe.field.data_type());
            if !opened.contains_key(probe.table.table())
                && let Some(file) =
                    opened.get_mut(key.table.table()).filter(|file| !file.is_parquet)
                && let Some((field, key_type)) = file.columns.fields().get(key.index).zip(key_type)
                // Times are already comparable, and in the session's time zone.
                && !(field.data_type().is_temporal() && probe.field.data_type().is_temporal())
                && file.key_types.iter().all(|(name, _)| name != field.name())
            {
                has_changed |= key_type.to_arrow() != *field.data_type();
                file.key_types.push((field.name().clone(), key_type));
            }
        }
        Ok(has_changed)
    }

    fn lock_opened(&self) -> MutexGuard<'_, BTreeMap<String, OpenedFile>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A list of words gives no sign of a header, so the name that the query uses decides.
    fn open_as_meant(&self, path: &Path, key_types: KeyTypes) -> Result<(FileSource, KeyFile)> {
        let expected_names = self.query.iter().flat_map(Written::list_words).collect();
        let options = LoadOptions { expected_names, ..LoadOptions::default() };
        let mut source = FileSource { path: path.to_owned(), key_types, options };
        let file = source.open()?;
        let is_mentioned =
            |name: &str| self.query.as_ref().is_some_and(|query| query.mentions(name));
        if let [only] = &file.reader.schema().fields()[..]
            && file.decisions.contains(&Decision::HeaderAssumed)
            && !is_mentioned(only.name())
        {
            if !is_mentioned("column1") {
                let (path, line) = (path.display(), only.name());
                return plan_err!(
                    "the first line of {path}, {line:?}, may be a name or a value. Select {line:?} if it is a name, and column1 if it is a value"
                );
            }
            source.options.header = Header::Absent;
            return source.open().map(|file| (source, file));
        }
        Ok((source, file))
    }
}

/// A file, and how to read it.
#[derive(Clone)]
struct FileSource {
    path: PathBuf,
    key_types: KeyTypes,
    options: LoadOptions,
}

impl FileSource {
    fn open(&self) -> Result<KeyFile> {
        KeyFile::open(Input::path(&self.path), &self.key_types, &self.options).map_err(external)
    }
}

struct File {
    source: FileSource,
    /// As the file spelt them when the query was planned.
    columns: SchemaRef,
    schema: SchemaRef,
    /// The reader that found the types, which serves the first scan.
    unused: Mutex<Option<Reader>>,
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.path.fmt(f)
    }
}

impl PartitionStream for File {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (source, schema) = (self.source.clone(), Arc::clone(&self.schema));
        let columns = Arc::clone(&self.columns);
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), 2);
        let sender = stream.tx();
        stream.spawn_blocking(move || {
            let batches = unused.map_or_else(|| source.open().map(|file| file.reader), Ok)?;
            if batches.schema() != columns {
                return plan_err!(
                    "the columns of {} have changed: make its query or view again",
                    source.path.display()
                );
            }
            let mut batches =
                batches.map(|batch| renamed(batch.map_err(DataFusionError::from)?, &schema));
            // Sending fails once the query wants no more.
            let _ = batches.try_for_each(|batch| sender.blocking_send(batch).map_err(drop));
            Ok(())
        });
        stream.build()
    }
}
