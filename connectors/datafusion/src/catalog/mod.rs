//! Which table does this name mean? A database is a directory, looked at afresh for each query.

mod names;
mod views;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use skipstone::{TableCache, storage};

use crate::session::Spellings;
use crate::{SkipstoneTable, external};
use names::{DirectoryVersion, NameCache};

/// [`SchemaProvider::table_names`] cannot fail, so a failed listing returns its error as one name
/// with this prefix, which no directory can have. `information_schema` resolves it, and that fails.
const LISTING_FAILURE_PREFIX: &str = "/listing failed: ";

/// Returns the names of the tables in `schema`, or the error of a failed listing.
pub(crate) fn list_tables(schema: &dyn SchemaProvider) -> Result<Vec<String>> {
    let names = schema.table_names();
    names.iter().try_for_each(|name| check_listed_name(name))?;
    Ok(names)
}

fn check_listed_name(name: &str) -> Result<()> {
    match name.strip_prefix(LISTING_FAILURE_PREFIX) {
        Some(message) => Err(external(std::io::Error::other(message))),
        None => Ok(()),
    }
}

/// The tables of one directory.
#[derive(Debug)]
pub(crate) struct Database {
    directory: PathBuf,
    /// Given if names are to match in any letter case.
    spellings: Option<Arc<Spellings>>,
    names: NameCache,
    tables: TableCache,
}

impl Database {
    pub fn open(directory: &Path, spellings: Option<Arc<Spellings>>) -> Result<Self> {
        let shown = directory.display();
        let location = storage::Location::from(directory);
        if storage::Table::try_is_at(&location).map_err(external)? {
            return plan_err!("{shown} is a table. A database is the directory that holds tables");
        }
        // A store has no empty directories, and says now if it cannot be reached.
        let exists = match location.is_remote() {
            true => !location.list().map_err(external)?.is_empty(),
            false => directory.is_dir(),
        };
        if !exists {
            return plan_err!(
                "there is no database at {shown}: a database is a directory of tables"
            );
        }
        Ok(Self {
            directory: directory.to_owned(),
            spellings,
            names: NameCache::default(),
            tables: TableCache::default(),
        })
    }

    /// The tables that `name` could mean, as the directory spells them, and the number of
    /// directories that match, which includes those whose tables are not yet committed.
    fn find(&self, name: &str) -> Result<(Vec<String>, usize)> {
        let match_count = Cell::new(0);
        let is_meant = |other: &str| {
            let is_match = match self.spellings {
                Some(_) => other.to_lowercase() == name,
                None => other == name,
            };
            match_count.update(|count| count + usize::from(is_match));
            is_match
        };
        let names = storage::Table::names_where(&self.directory, is_meant).map_err(external)?;
        Ok((names, match_count.get()))
    }

    fn latest(&self, name: &str) -> Result<Option<storage::Table>> {
        let version = DirectoryVersion::read(&self.directory);
        if let Some(path) = self.names.get_path(name, version) {
            match self.tables.open_table(path) {
                Err(storage::Error::NotATable { .. }) => {}
                opened => return opened.map(Some).map_err(external),
            }
        }
        let (names, match_count) = self.find(name)?;
        let path = match &names[..] {
            [] => return Ok(None),
            [found] => self.directory.join(found),
            [one, other, ..] => {
                return plan_err!(
                    "the tables {one} and {other} differ only in letter case, which SQL ignores. Rename one's directory"
                );
            }
        };
        if match_count == 1 {
            self.names.insert_path(name, path.clone(), version);
        }
        self.tables.open_table(path).map(Some).map_err(external)
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        storage::Table::names_in(&self.directory)
            .unwrap_or_else(|error| vec![format!("{LISTING_FAILURE_PREFIX}{error}")])
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        check_listed_name(name)?;
        let Some(table) = self.latest(name)? else { return Ok(None) };
        let table = SkipstoneTable {
            cache: Some(self.tables.clone()),
            ..SkipstoneTable::new(table.into())
        };
        Ok(Some(Arc::new(match &self.spellings {
            Some(spellings) => table.renamed(|schema| spellings.fold(name, schema)),
            None => table,
        })))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.find(name).is_ok_and(|(names, _)| !names.is_empty())
    }
}

/// Several schemas as one. The first to have a name gives the table, and the first takes new ones.
#[derive(Debug)]
pub(crate) struct Layers(pub Vec<Arc<dyn SchemaProvider>>);

impl Layers {
    /// Replaces the default schema of `state` by the layers that `stack` makes of it.
    pub fn stack(
        state: &SessionState,
        stack: impl FnOnce(Arc<dyn SchemaProvider>) -> Vec<Arc<dyn SchemaProvider>>,
    ) -> Result<()> {
        let names = &state.config_options().catalog;
        let missing = || plan_datafusion_err!("the session has no default catalog and schema");
        let catalog = state.catalog_list().catalog(&names.default_catalog).ok_or_else(missing)?;
        let earlier = catalog.schema(&names.default_schema).ok_or_else(missing)?;
        catalog.register_schema(&names.default_schema, Arc::new(Self(stack(earlier)))).map(drop)
    }
}

#[async_trait]
impl SchemaProvider for Layers {
    fn table_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.0.iter().flat_map(|layer| layer.table_names()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        for layer in &self.0 {
            if let Some(table) = layer.table(name).await? {
                return views::pin_tables(table).map(Some);
            }
        }
        Ok(None)
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        self.0[0].register_table(name, views::unpin_tables(table)?)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.0[0].deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.iter().any(|layer| layer.table_exist(name))
    }
}
