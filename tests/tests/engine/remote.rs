//! Does a table in an object store give the same rows, in few requests, or else an error?

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use skipstone::storage::fs::{Disk, FileSystem};
use skipstone::storage::remote::{Remote, Request, Store};
use skipstone::storage::{self, Location};
use skipstone::{Error, Table, TableWriter, col};
use skipstone_tests::generate::{condition, relation};
use skipstone_tests::{Plan, Relation, Stored, for_cases, layout};

/// The disk as a store, which fails every call from the one numbered `fails_from`.
#[derive(Default)]
struct Counting {
    calls: AtomicU64,
    requests: AtomicU64,
    bytes: AtomicU64,
    fails_from: Option<u64>,
}

impl Store for Counting {
    fn get(&self, requests: Vec<Request>) -> io::Result<Vec<Vec<u8>>> {
        let call = self.calls.fetch_add(1, Relaxed);
        if self.fails_from.is_some_and(|first| call >= first) {
            return Err(io::Error::other("the store is down"));
        }
        let get = |(path, range): Request| {
            let whole = Disk.read(&path)?;
            let bytes = range.map_or(&whole[..], |range| &whole[range]).to_vec();
            self.requests.fetch_add(1, Relaxed);
            self.bytes.fetch_add(bytes.len() as u64, Relaxed);
            Ok(bytes)
        };
        requests.into_iter().map(get).collect()
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        Disk.list(dir)
    }
}

fn through(store: &Arc<Counting>, stored: &Stored) -> Location {
    Location::new(Arc::new(Remote(Arc::clone(store) as _)), stored.table.path())
}

/// Four segments of about a megabyte, with scattered users.
fn events() -> Stored {
    let (mut rng, rows) = (Rng::with_seed(1), 0..120_000);
    Relation::of("user", "int64", rows.clone().map(|_| rng.i64(..)))
        .and("label", "text", rows.map(|_| format!("{:032x}", rng.u128(..))))
        .store(layout(64, 30_000, &["user"]))
}

/// The query for one row's user, and that row.
fn lookup(stored: &Stored) -> (skipstone::Expr, Relation) {
    let row = stored.relation.rows[70_000].clone();
    (col("user").eq(row[0].clone()), stored.relation.with_rows(vec![row]))
}

#[test]
fn random_scans_give_the_same_rows() {
    for_cases(6, |rng| {
        let rows = relation(rng, &["int64", "text", "float64", "decimal(18,2)"], 12_000);
        let noise = (0..12_000).map(|_| rng.i64(..)).collect::<Vec<_>>();
        let stored = rows.and("noise", "int64", noise).store(layout(32, 9_000, &["noise"]));
        let table = Table::open(through(&Arc::default(), &stored)).unwrap();
        assert!(table.segments()[0].size_bytes > 64 << 10, "it would be fetched whole");
        for _ in 0..5 {
            let all = Plan::scan("t", &stored);
            let condition = condition(rng, &all.expected, 2);
            let wanted = all.filter(condition.clone()).expected;
            wanted.assert_answer_of(table.scan().alias("t").filter(condition));
        }
    });
}

#[test]
fn the_profile_counts_all_that_a_lookup_asks_for_and_the_next_asks_for_nothing() {
    let (stored, store) = (events(), Arc::<Counting>::default());
    let (table, (condition, row)) =
        (Table::open(through(&store, &stored)).unwrap(), lookup(&stored));
    let asked = || [&store.requests, &store.bytes].map(|count| count.swap(0, Relaxed));
    assert_eq!(asked()[0], 1, "the manifest");
    let scan = row.assert_answer_of(table.scan().filter(condition.clone())).scans.remove(0);
    assert_eq!([scan.read_requests, scan.bytes_fetched], asked());
    assert!(scan.read_requests < 30 && scan.bytes_fetched * 8 < scan.bytes_total, "{scan}");
    row.assert_answer_of(table.scan().filter(condition));
    assert_eq!(asked(), [0, 0]);
}

#[test]
fn a_store_that_fails_at_any_point_gives_its_error_and_never_fewer_rows() {
    let stored = events();
    let (condition, row) = lookup(&stored);
    for first in 0.. {
        let store = Arc::new(Counting { fails_from: Some(first), ..Counting::default() });
        let run = || {
            row.drain(
                &mut Table::open(through(&store, &stored))?
                    .scan()
                    .filter(condition.clone())
                    .execute()?,
            )
        };
        match run() {
            Ok(rows) => return assert!(first > 8 && rows == row.rows, "{first}: {rows:?}"),
            Err(Error::Storage(storage::Error::Io { cause, .. })) => {
                assert_eq!(cause.to_string(), "the store is down")
            }
            Err(other) => panic!("{first}: {other}"),
        }
    }
}

#[test]
fn a_store_can_be_verified_and_not_written() {
    let (stored, store) = (events(), Arc::<Counting>::default());
    let (location, schema) = (|| through(&store, &stored), stored.relation.schema());
    assert!(storage::verify(location()).unwrap().damage.is_empty());
    assert!(store.requests.load(Relaxed) < 16);
    let refusals = [
        TableWriter::append(location(), &schema, Default::default()).err(),
        TableWriter::replace(location(), &schema, Default::default()).err(),
        storage::delete_rows(location(), |_| Ok(Default::default())).err(),
    ];
    assert!(refusals.iter().all(|error| matches!(error, Some(storage::Error::ReadOnly { .. }))));
}
