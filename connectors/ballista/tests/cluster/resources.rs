//! A scan's joins use the memory limit, the temporary directory and the cancellation of their executor.

use skipstone::{Profile, QueryOptions};
use skipstone_tests::{Relation, layout};

use crate::servers::{Database, Servers, interrupt_after, lines};

const JOIN_QUERY: &str =
    "SELECT count(*), max(small.text), max(large.text) FROM large JOIN small USING (id)";

/// Both tables have the same `group_id` in every row.
fn create_database() -> Database {
    let database = Database::new();
    for (name, row_count) in [("small", 150_000), ("large", 200_000)] {
        Relation::of("id", "int64", 0..row_count)
            .and("group_id", "int64", (0..row_count).map(|_| 1))
            .and("text", "text", (0..row_count).map(|index| format!("{name} {index:060}")))
            .store_at(&database.directory.path().join(name), layout(1024, 100_000, &[]));
    }
    database
}

fn count_spilled_bytes(profile: &Profile) -> u64 {
    profile.joins.iter().map(|join| join.spilled_bytes).sum()
}

#[test]
fn broadcast_join_spills_by_executor_limit_into_executor_directory() {
    let (database, mut servers) = (create_database(), Servers::start(0, 20));
    servers.add_executor(&servers.cluster.scheduler.clone(), &["--memory-limit=16MiB"]);
    let mut rows = database.start(&servers.cluster, JOIN_QUERY, &QueryOptions::default());
    assert_eq!(lines(&mut rows), Ok(database.local(JOIN_QUERY).unwrap()));
    assert!(count_spilled_bytes(&rows.profile()) > 0, "{}", rows.profile());

    let client_options = QueryOptions { memory_limit: Some(1 << 20), ..QueryOptions::default() };
    assert_eq!(count_spilled_bytes(&database.check(JOIN_QUERY, &client_options)), 0);
}

#[test]
fn cancellation_stops_scan_that_yields_no_rows() {
    let (database, servers) = (create_database(), Servers::start(1, 20));
    // Each of 30 billion pairs is compared within the scan, and none matches.
    let sql = "SELECT count(*) FROM large JOIN small ON large.group_id = small.group_id AND large.text > small.text";
    let error = lines(database.start(&servers.cluster, sql, &interrupt_after(3))).unwrap_err();
    assert!(error.contains("interrupted"), "{error}");
    let next_query = "SELECT max(text) FROM large";
    let actual = lines(database.start(&servers.cluster, next_query, &interrupt_after(120)));
    assert_eq!(actual.ok(), database.local(next_query));
}
