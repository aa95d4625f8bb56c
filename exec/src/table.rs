//! An open table, from which queries start.

use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Query, Result, storage};

/// One version of a stored table. It is cheap to clone, and worth keeping between queries.
///
/// It dereferences to [`storage::Table`], which describes the schema and the segments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table(storage::Table);

impl Table {
    /// Opens the table in the directory `path`.
    pub fn open(path: impl Into<storage::Location>) -> Result<Self> {
        Ok(Self(storage::Table::open(path)?))
    }

    /// Whether there is a table, sound or not, in the directory `path`.
    pub fn is_at(path: impl Into<storage::Location>) -> bool {
        storage::Table::is_at(path)
    }

    /// The names of the tables in a database's directory, in order.
    pub fn names_in(database: impl Into<storage::Location>) -> Result<Vec<String>> {
        Ok(storage::Table::names_in(database)?)
    }

    /// The name that queries know it by: that of its directory, without any extension.
    pub fn name(&self) -> String {
        let stem = |path: &Path| Some(path.file_stem()?.to_string_lossy().into_owned());
        let resolved = || stem(&self.path().canonicalize().ok()?);
        stem(self.path()).or_else(resolved).unwrap_or_else(|| "table".to_owned())
    }

    /// The share of its rows expected to have one of `keys` keys in the column at `position`.
    pub fn pass_rate(&self, position: usize, keys: u64) -> f64 {
        (keys as f64 / self.distinct_estimate(position).max(1) as f64).min(1.0)
    }

    /// A query for all its rows, in order.
    pub fn scan(&self) -> Query {
        Query::scan(self.clone())
    }
}

impl From<storage::Table> for Table {
    fn from(table: storage::Table) -> Self {
        Self(table)
    }
}

impl Deref for Table {
    type Target = storage::Table;

    fn deref(&self) -> &storage::Table {
        &self.0
    }
}
