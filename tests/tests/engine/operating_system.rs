//! Tables under the limits and rules of the operating system: mappings, locks, links and names.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use skipstone::storage::fs::{Disk, FileSystem, Guard, Location, Lock};
use skipstone::storage::{self, Segment};
use skipstone::{Error, Table, WriteOptions, col};
use skipstone_tests::{Relation, Stored};

use crate::key_table::Change::{Append, Compact, Create, Delete, Replace};
use crate::key_table::{assert_no_strays, keys};

/// Random keys do not compress, so the segment is large enough to be mapped.
fn store_mapped_table(row_count: usize) -> Stored {
    let mut rng = fastrand::Rng::with_seed(3);
    Relation::of("k", "int64", (0..row_count).map(|_| rng.i64(..))).store(WriteOptions::default())
}

#[test]
fn segment_truncated_under_verified_mapping_gives_error() {
    for truncated_bytes in [1, 5000, 700_000] {
        let stored = store_mapped_table(100_000);
        let (table, path) = (&stored.table, stored.table.segment_path(0));
        let expected = keys(table);
        assert_eq!(keys(table), expected);
        let mut running = table
            .scan()
            .options(skipstone::QueryOptions { threads: Some(1), ..Default::default() })
            .execute()
            .unwrap();
        running.next_batch().unwrap().unwrap();

        let original = fs::read(&path).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        file.set_len((original.len() - truncated_bytes) as u64).unwrap();
        for result in [running.count_rows(), table.scan().filter(col("k").not_eq(7)).count()] {
            assert!(
                matches!(result, Err(Error::Storage(storage::Error::Corrupt { .. }))),
                "{result:?}"
            );
        }
        fs::write(&path, original).unwrap();
        assert_eq!(keys(table), expected);
    }
}

#[test]
fn table_with_more_segments_than_max_map_count_is_readable() {
    const SEGMENT_COUNT: usize = 66_000;
    // It uses up the mappings of its process, which other tests need.
    if std::env::var_os("SKIPSTONE_TEST_CHILD").is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child
            .arg("more_segments_than_max_map_count")
            .env("SKIPSTONE_TEST_CHILD", "1")
            .output()
            .unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    let stored = store_mapped_table(10_000);
    let repeated = stored.table.part(&vec![0; SEGMENT_COUNT]);
    let segments: Vec<Segment> =
        (0..SEGMENT_COUNT).map(|index| repeated.open_segment(index).unwrap().share()).collect();
    assert!(segments.iter().all(|segment| segment.meta().rows == 10_000));
    stored.relation.assert_answer_of(stored.reopen().unwrap().scan());
}

/// NFS refuses an exclusive lock on a read-only handle.
#[cfg(target_os = "linux")]
#[test]
fn exclusive_lock_opens_file_for_writing() {
    use std::os::unix::fs::PermissionsExt;

    for (kind, expected) in
        [(Lock::Exclusive, true), (Lock::TryExclusive, true), (Lock::Shared, false)]
    {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let _guard = Disk.lock(&path, kind).unwrap().unwrap();
        let mut descriptors =
            fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
        let descriptor =
            descriptors.find(|link| fs::read_link(link).is_ok_and(|target| target == *path));
        let mode = fs::symlink_metadata(descriptor.unwrap()).unwrap().permissions().mode();
        assert_eq!(mode & 0o200 != 0, expected, "{kind:?}");
    }
}

/// The disk as `fs.protected_hardlinks` shows it to a user who owns none of the files.
struct ProtectedHardLinks;

macro_rules! delegate_to_disk {
    ($($method:ident($($parameter:ident: $ty:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($parameter: $ty),*) -> io::Result<$output> {
            Disk.$method($($parameter),*)
        }
    )*};
}

impl FileSystem for ProtectedHardLinks {
    fn link(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(ErrorKind::PermissionDenied.into())
    }

    delegate_to_disk! {
        read(path: &Path) -> Vec<u8>;
        create(path: &Path, bytes: &[u8]) -> ();
        sync(path: &Path) -> ();
        rename(from: &Path, to: &Path) -> ();
        exchange(first: &Path, second: &Path) -> ();
        remove(path: &Path) -> ();
        create_dir(path: &Path) -> ();
        remove_dir(path: &Path) -> ();
        list(directory: &Path) -> Vec<OsString>;
        lock(path: &Path, kind: Lock) -> Option<Guard>;
    }
}

#[test]
fn writer_that_cannot_link_manifest_commits_and_respects_readers() {
    let directory = tempfile::tempdir().unwrap();
    let location = Location::new(Arc::new(ProtectedHardLinks), directory.path());
    Create(0, 5).run(&directory).unwrap();
    let (reader, mut expected) = (Table::open(&directory).unwrap(), Some(vec![0, 1, 2, 3, 4]));
    for change in [Append(5, 8), Delete(1, 4), Compact, Replace(20, 23)] {
        change.run(location.clone()).unwrap();
        expected = change.applied_to(expected);
        assert_eq!(Some(keys(&Table::open(&directory).unwrap())), expected);
    }
    assert_eq!(keys(&reader), [0, 1, 2, 3, 4]);
    drop(reader);
    Append(23, 24).run(location).unwrap();
    assert_no_strays(&Disk, &Table::open(&directory).unwrap(), "after the reader closed");
}

#[test]
fn table_name_never_makes_database_look_like_table() {
    let database = tempfile::tempdir().unwrap();
    Create(0, 2).run(database.path().join("manifest")).unwrap();
    for name in [".skipstone", "0123456789abcdef.seg"] {
        let error = Create(0, 2).run(database.path().join(name)).unwrap_err();
        assert!(error.to_string().contains("is reserved"), "{error}");
    }
    assert!(!Table::is_at(&database));
    assert_eq!(Table::names_in(&database).unwrap(), ["manifest"]);
    assert!(Create(0, 2).run(&database).unwrap_err().to_string().contains("is a database"));
}
