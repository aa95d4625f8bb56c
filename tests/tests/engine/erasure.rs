//! Idle caches pin no version, compaction erases or reports, and a replacement loses no update.

use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;
use skipstone::storage::Error;
use skipstone::{Table, TableCache, TableWriter, WriteOptions, col, compact};
use skipstone_tests::{Relation, layout};
use tempfile::TempDir;

use crate::key_table::Change::{Append, Create, Delete};
use crate::key_table::keys;

const SECRET: &str = "zz.erase.me";

/// The secret is the maximum of its column, so zone maps in list files and the manifest hold it.
fn create_table_with_secret() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let names =
        (0..140).map(|row| if row == 5 { SECRET.to_owned() } else { format!("name {row}") });
    Relation::of("name", "text", names).store_at(directory.path(), layout(2, 2, &[]));
    directory
}

fn delete_secret(path: &Path) {
    let deleted = Table::open(path).unwrap().delete(|rows| rows.filter(col("name").eq(SECRET)));
    assert_eq!(deleted.unwrap().rows, 1);
}

fn list_files(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { list_files(&path) } else { vec![path] }).collect()
}

fn contains_secret(directory: &Path) -> bool {
    list_files(directory)
        .iter()
        .any(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(SECRET))
}

#[test]
fn idle_cache_does_not_prevent_erasure() {
    let (directory, cache) = (create_table_with_secret(), TableCache::default());
    let count_rows = || Table::from(cache.open_table(&directory).unwrap()).scan().count().unwrap();
    assert_eq!(count_rows(), 140);
    delete_secret(directory.path());
    assert_eq!(count_rows(), 139);
    assert!(contains_secret(directory.path()));
    assert_eq!(compact(&directory, |layout| layout).unwrap().retained_versions, 0);
    assert!(!contains_secret(directory.path()));
}

#[test]
fn compact_reports_reader_and_erases_after_it_closes() {
    let (directory, cache) = (create_table_with_secret(), TableCache::default());
    drop(cache.open_table(&directory).unwrap());
    // A cache hit must pin the version again.
    let reader = Table::from(cache.open_table(&directory).unwrap());
    delete_secret(directory.path());
    for _ in 0..2 {
        assert_eq!(compact(&directory, |layout| layout).unwrap().retained_versions, 1);
    }
    assert_eq!(reader.scan().filter(col("name").eq(SECRET)).count().unwrap(), 1);
    drop(reader);
    assert_eq!(compact(&directory, |layout| layout).unwrap().retained_versions, 0);
    assert!(!contains_secret(directory.path()));
}

#[cfg(target_os = "linux")]
#[test]
fn cache_keeps_fetched_blocks_until_table_is_superseded() {
    let (directory, cache) = (tempfile::tempdir().unwrap(), TableCache::default());
    let mut rng = fastrand::Rng::with_seed(1);
    Relation::of("k", "int64", (0..20_000).map(|_| rng.i64(..)))
        .store_at(directory.path(), WriteOptions::default());
    let count_read_requests = || {
        let mut rows = Table::from(cache.open_table(&directory).unwrap()).scan().execute().unwrap();
        rows.count_rows().unwrap();
        rows.profile().scans[0].read_requests
    };
    let is_mapped = || {
        fs::read_to_string("/proc/self/maps").unwrap().contains(directory.path().to_str().unwrap())
    };
    let request_counts = [(); 3].map(|()| count_read_requests());
    assert!(request_counts[0] > 0 && request_counts[2] == 0, "{request_counts:?}");
    cache.evict_superseded();
    assert!(is_mapped());
    Append(0, 1).run(&directory).unwrap();
    assert!(!is_mapped());

    // No writer of this process sees a change from outside.
    count_read_requests();
    fs::remove_file(directory.path().join("manifest")).unwrap();
    cache.evict_superseded();
    assert!(!is_mapped());
}

fn replace_from_snapshot(path: &Path, snapshot: &Table) -> Result<(), Error> {
    let rows = snapshot.scan().filter(col("k").gt(0)).execute().unwrap();
    let mut writer = TableWriter::replace(path, &rows.schema(), WriteOptions::default())?;
    for batch in rows {
        writer.write(&batch.unwrap())?;
    }
    writer.commit().map(drop)
}

#[test]
fn replace_from_superseded_snapshot_is_a_conflict() {
    for (change, expected) in [(Append(3, 4), vec![0, 1, 2, 3]), (Delete(1, 2), vec![0, 2])] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        Create(0, 3).run(path).unwrap();
        let snapshot = Table::open(path.join(".skipstone/..")).unwrap();
        change.run(path).unwrap();
        assert!(matches!(replace_from_snapshot(path, &snapshot), Err(Error::Conflict { .. })));
        assert_eq!(keys(&Table::open(path).unwrap()), expected);

        replace_from_snapshot(path, &Table::open(path).unwrap()).unwrap();
        assert_eq!(keys(&Table::open(path).unwrap()), expected[1..]);

        // Another table may be replaced from any version.
        let other = tempfile::tempdir().unwrap();
        Create(7, 8).run(&other).unwrap();
        replace_from_snapshot(other.path(), &snapshot).unwrap();
        assert_eq!(keys(&Table::open(&other).unwrap()), [1, 2]);
    }
}

#[test]
fn delete_rewrites_only_the_list_file_of_its_segments() {
    let directory = tempfile::tempdir().unwrap();
    let list_list_files = || {
        let mut paths = list_files(directory.path());
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "list"));
        paths
    };
    Create(0, 650).run(&directory).unwrap();
    let mut expected = Some((0..650).collect());
    // One row, a whole segment, the whole third list, and a row of the manifest's own segments.
    for (change, new_list_count) in
        [(Delete(130, 131), 1), (Delete(2, 4), 1), (Delete(256, 384), 0), (Delete(645, 646), 0)]
    {
        let old_lists = list_list_files();
        change.run(&directory).unwrap();
        expected = change.applied_to(expected);
        let new_lists = list_list_files().into_iter().filter(|path| !old_lists.contains(path));
        assert_eq!(new_lists.count(), new_list_count, "{change:?}");
        assert_eq!(Some(keys(&Table::open(&directory).unwrap())), expected);
    }
}
