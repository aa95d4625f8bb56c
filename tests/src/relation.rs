//! Tables as rows of plain values, and their stored twins in temporary directories.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use skipstone::{ColumnType, IndexChoice, Table, TableWriter, Value, WriteOptions};
use tempfile::TempDir;

use crate::arrays::{from_array, to_array};
use crate::order::compare_rows;

/// A value for each column.
pub type Row = Vec<Value>;

/// Rows, and the names and types of their columns.
#[derive(Clone, Debug, Default)]
pub struct Relation {
    /// The columns.
    pub columns: Vec<(String, ColumnType)>,
    /// The rows.
    pub rows: Vec<Row>,
}

/// A relation and the table that holds it, which is removed when this is dropped.
pub struct Stored {
    /// What was written.
    pub relation: Relation,
    /// What it was written to.
    pub table: Table,
    _directory: TempDir,
}

/// Collects a column's values. `None` is NULL.
pub fn values(values: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Value> {
    values.into_iter().map(Into::into).collect()
}

/// Pages and segments of these sizes, with page blooms on the `indexed` columns.
pub fn layout(page_rows: usize, segment_rows: usize, indexed: &[&str]) -> WriteOptions {
    let index = IndexChoice::Columns(indexed.iter().map(|&name| name.into()).collect());
    WriteOptions { page_rows, segment_rows, index, ..WriteOptions::default() }
}

impl Relation {
    /// A relation of one column, whose type is given by name.
    pub fn of(name: &str, ty: &str, column: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::default().and(name, ty, column)
    }

    /// Adds a column.
    pub fn and(
        mut self,
        name: &str,
        ty: &str,
        column: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Self {
        let column = values(column);
        if self.columns.is_empty() {
            self.rows = vec![Row::new(); column.len()];
        }
        assert_eq!(column.len(), self.rows.len(), "the length of {name}");
        self.columns.push((name.into(), ty.parse().unwrap()));
        self.rows.iter_mut().zip(column).for_each(|(row, value)| row.push(value));
        self
    }

    /// Other rows under the same columns.
    pub fn with_rows(&self, rows: Vec<Row>) -> Self {
        Self { columns: self.columns.clone(), rows }
    }

    /// The columns' names.
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Where the column called `name` is.
    pub fn position(&self, name: &str) -> usize {
        let found = self.columns.iter().position(|column| column.0 == name);
        found.unwrap_or_else(|| panic!("{name} is not among {:?}", self.names()))
    }

    /// These columns, in this order.
    pub fn select(&self, names: &[&str]) -> Self {
        let kept: Vec<usize> = names.iter().map(|name| self.position(name)).collect();
        let project = |row: &Row| kept.iter().map(|&at| row[at].clone()).collect();
        Self {
            columns: kept.iter().map(|&at| self.columns[at].clone()).collect(),
            rows: self.rows.iter().map(project).collect(),
        }
    }

    /// The columns as Arrow describes them.
    pub fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// All the rows as one batch.
    pub fn batch(&self) -> RecordBatch {
        let arrays = self.columns.iter().enumerate();
        let arrays = arrays.map(|(at, (_, ty))| to_array(ty, self.rows.iter().map(|row| &row[at])));
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows.len()));
        RecordBatch::try_new_with_options(self.schema(), arrays.collect(), &options).unwrap()
    }

    /// The rows of `batch`, which must have these columns' types.
    pub fn read(&self, batch: &RecordBatch) -> Vec<Row> {
        assert_eq!(batch.num_columns(), self.columns.len());
        let mut rows = vec![Row::new(); batch.num_rows()];
        for ((name, ty), array) in self.columns.iter().zip(batch.columns()) {
            assert_eq!(*array.data_type(), ty.to_arrow(), "the type of {name}");
            rows.iter_mut().zip(from_array(ty, array)).for_each(|(row, value)| row.push(value));
        }
        rows
    }

    /// Writes it as a new table in `directory`.
    pub fn store_at(&self, directory: &std::path::Path, options: WriteOptions) {
        self.write(&[self.batch()], directory, options);
    }

    fn write(&self, batches: &[RecordBatch], directory: &std::path::Path, options: WriteOptions) {
        let mut writer = TableWriter::create(directory, &self.schema(), options).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.commit().unwrap();
    }

    /// Writes the rows as a table.
    pub fn store(self, options: WriteOptions) -> Stored {
        let batch = self.batch();
        self.store_batches(&[batch], options)
    }

    /// Like `store`, from `batches` that hold the same rows in some other form.
    pub fn store_batches(self, batches: &[RecordBatch], options: WriteOptions) -> Stored {
        let directory = TempDir::new().unwrap();
        self.write(batches, directory.path(), options);
        let table = skipstone::Table::open(directory.path()).unwrap();
        Stored { relation: self, table, _directory: directory }
    }

    /// How `found` differs from these rows, if it does.
    pub(crate) fn difference(&self, found: &[Row], ordered: bool) -> Option<String> {
        let [wanted, found] = [&self.rows[..], found].map(|rows| {
            let mut rows: Vec<&Row> = rows.iter().collect();
            if !ordered {
                rows.sort_by(|a, b| compare_rows(a, b));
            }
            rows
        });
        let same =
            wanted.iter().zip(&found).take_while(|(a, b)| compare_rows(a, b).is_eq()).count();
        (same < wanted.len().max(found.len())).then(|| {
            let (counts, rows) = ([wanted.len(), found.len()], [wanted.get(same), found.get(same)]);
            format!(
                "wanted {} rows and found {}; row {same} of {:?} should be\n  {:?}\nbut is\n  {:?}",
                counts[0],
                counts[1],
                self.names(),
                rows[0],
                rows[1]
            )
        })
    }
}

impl Stored {
    /// The table opened anew, with none of its bytes read or verified yet.
    pub fn reopen(&self) -> skipstone::Result<Table> {
        Table::open(self.table.path())
    }
}
