//! Where are the benchmark's tables? Each is a directory, named as its CSV file, in one database.
//!
//! They are loaded with the default options, so Skipstone finds the types and the keys by itself.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use skipstone::{Query, Table};
use skipstone_loader::{Input, LoadOptions, Mode};

/// The tables of a directory. Each is opened when it is first used, and then kept open.
pub struct Database(BTreeMap<String, (PathBuf, OnceCell<Table>)>);

impl Database {
    pub fn at(directory: &Path) -> Result<Self> {
        let tables = by_stem(directory, "tables", Path::is_dir)?.into_iter();
        Ok(Self(tables.map(|(name, path)| (name, (path, OnceCell::new()))).collect()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn table(&self, name: &str) -> Result<&Table> {
        let (path, table) =
            self.0.get(name).with_context(|| format!("the table {name} is not loaded"))?;
        if let Some(table) = table.get() {
            return Ok(table);
        }
        let opened = Table::open(path)?;
        Ok(table.get_or_init(|| opened))
    }

    pub fn scan(&self, table: &str) -> Result<Query> {
        Ok(self.table(table)?.scan())
    }
}

/// The bytes that `--no-index` would have saved.
pub fn index_bytes(table: &Table) -> Result<u64> {
    let of_segment = |position| -> Result<u64> {
        let segment = table.open_segment(position)?;
        Ok(segment.meta().columns.iter().map(|column| column.index_bytes()).sum())
    };
    (0..table.segments().len()).map(of_segment).sum()
}

/// The names of a directory's CSV files, without `.csv`.
pub fn csv_stems(directory: &Path) -> Result<Vec<String>> {
    let is_csv = |path: &Path| path.extension().is_some_and(|extension| extension == "csv");
    Ok(by_stem(directory, "CSV files", is_csv)?.into_keys().collect())
}

pub fn load(csv: &Path, table: &Path) -> Result<()> {
    let options = LoadOptions { mode: Mode::Replace, ..LoadOptions::default() };
    skipstone_loader::load(table, vec![Input::path(csv)], &options, |_| {})?;
    Ok(())
}

fn by_stem(
    directory: &Path,
    what: &str,
    wanted: impl Fn(&Path) -> bool,
) -> Result<BTreeMap<String, PathBuf>> {
    let shown = directory.display();
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory).with_context(|| format!("cannot list {shown}"))? {
        let path = entry?.path();
        if let Some(stem) = path.file_stem().filter(|_| wanted(&path)) {
            found.insert(stem.to_string_lossy().into_owned(), path);
        }
    }
    ensure!(!found.is_empty(), "{shown} holds no {what}");
    Ok(found)
}
