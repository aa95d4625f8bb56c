//! Changes to a table of one integer column, `k`, and what should be on disk after them.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use skipstone::storage::fs::{FileSystem, Location};
use skipstone::{Table, TableWriter, WriteOptions, col, compact};
use skipstone_tests::{Relation, layout};

/// Keys are given as a half-open range. New segments hold two rows.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    Create(i64, i64),
    Append(i64, i64),
    Replace(i64, i64),
    Delete(i64, i64),
    Compact,
}

impl Change {
    pub fn run(self, table: impl Into<Location>) -> Result<(), Box<dyn Error>> {
        let (schema, options) = (Relation::of("k", "int64", 0..0).schema(), layout(2, 2, &[]));
        let (mut writer, keys) = match self {
            Self::Create(from, to) => (TableWriter::create(table, &schema, options)?, from..to),
            Self::Append(from, to) => (TableWriter::append(table, &schema, options)?, from..to),
            Self::Replace(from, to) => (TableWriter::replace(table, &schema, options)?, from..to),
            Self::Delete(from, to) => {
                let (low, high) = (col("k").gt(from - 1), col("k").lt(to));
                Table::open(table)?.delete(|rows| rows.filter(low).filter(high))?;
                return Ok(());
            }
            Self::Compact => {
                compact(table, |old| WriteOptions { page_rows: 16, segment_rows: 64, ..old })?;
                return Ok(());
            }
        };
        writer.write(&Relation::of("k", "int64", keys).batch())?;
        writer.commit()?;
        Ok(())
    }

    /// The keys after this change. `None` is no table.
    pub fn applied_to(self, keys: Option<Vec<i64>>) -> Option<Vec<i64>> {
        let old = keys.into_iter().flatten();
        Some(match self {
            Self::Create(from, to) | Self::Replace(from, to) => (from..to).collect(),
            Self::Append(from, to) => old.chain(from..to).collect(),
            Self::Delete(from, to) => old.filter(|key| !(from..to).contains(key)).collect(),
            Self::Compact => old.collect(),
        })
    }
}

pub fn keys(table: &Table) -> Vec<i64> {
    let mut keys = Vec::new();
    for batch in table.scan().execute().unwrap() {
        keys.extend(batch.unwrap().column(0).as_primitive::<Int64Type>().values().iter());
    }
    assert_eq!(keys.len() as u64, table.row_count());
    keys
}

/// Panics unless the table's directory holds just what it needs.
pub fn assert_no_strays(fs: &dyn FileSystem, table: &Table, context: &str) {
    let kinds = |dir: &Path| {
        let names = fs.list(dir).unwrap().into_iter().map(|name| name.into_string().unwrap());
        let mut kinds: Vec<String> =
            names.map(|name| name.rsplit('.').next().unwrap().into()).collect();
        kinds.sort();
        kinds
    };
    let segments = table.segments();
    let deletions: BTreeSet<_> =
        segments.iter().filter_map(|entry| Some(entry.deleted?.file)).collect();
    let counts = [
        ("del", deletions.len()),
        ("list", segments.len() / 64),
        ("manifest", 1),
        ("seg", segments.len()),
        ("skipstone", 1),
    ];
    assert_eq!(
        kinds(table.path()),
        counts.map(|(kind, count)| vec![kind; count]).concat(),
        "{context}"
    );
    let work = kinds(&table.path().join(".skipstone"));
    assert!(work.iter().all(|kind| kind == "lock"), "{work:?} are left; {context}");
}
