//! What does a query ask of the disk? Asserted on tables whose segments are large enough to be mapped.

use std::fs::OpenOptions;

use fastrand::Rng;
use skipstone::storage::{self, Damage};
use skipstone::{Error, JoinKind, Query, ScanProfile, Value, WriteOptions, col};
use skipstone_tests::{Relation, Stored, layout};

const SEGMENTS: u64 = 3;
const SEGMENT_ROWS: usize = 65_536;

/// Three scattered columns, all under dictionaries too large to fetch whole.
fn events() -> Stored {
    let mut rng = Rng::with_seed(1);
    let rows = 0..SEGMENTS as usize * SEGMENT_ROWS;
    let users: Vec<i64> = (0..20_000).map(|_| rng.i64(..)).collect();
    let labels: Vec<String> = users.iter().map(|user| format!("{user:016x}")).collect();
    let mut any = || rng.usize(..users.len());
    Relation::of("user", "int64", rows.clone().map(|_| users[any()]))
        .and("label", "text", rows.clone().map(|_| labels[any()].as_str()))
        .and("friend", "int64", rows.map(|_| users[any()]))
        .store(layout(64, SEGMENT_ROWS, &["user"]))
}

/// Looks up the users of the first `count` rows, and checks the answer.
fn look_up(Stored { table, relation: all, .. }: &Stored, count: usize) -> ScanProfile {
    let keys = Relation::of("user", "int64", all.rows[..count].iter().map(|row| row[0].clone()));
    let wanted = |row: &&Vec<Value>| keys.rows.iter().any(|key| key[0] == row[0]);
    let expected = all.with_rows(all.rows.iter().filter(wanted).cloned().collect());
    let keys = Query::from_batches("keys", keys.schema(), vec![keys.batch()]);
    let mut rows = table.scan().join(JoinKind::Semi, keys, [("user", "user")]).execute().unwrap();
    expected.assert_rows(&expected.drain(&mut rows).unwrap(), false, rows.profile());
    rows.profile().scans.remove(0)
}

#[test]
fn a_lookup_takes_five_rounds_and_few_requests_for_each_segment_and_match() {
    let scan = look_up(&events(), 2);
    // The footer; filters and directories; blooms and the keys' entries; pages; the other columns' entries.
    assert_eq!(scan.read_rounds, 5, "{scan:?}");
    assert!(scan.read_requests <= 16 * SEGMENTS + 5 * scan.pages_with_match, "{scan:?}");
    assert!(scan.bytes_fetched * 4 < scan.bytes_total, "{scan:?}");
}

#[test]
fn an_open_table_soon_fetches_nothing_for_a_query_that_it_has_answered() {
    let stored = events();
    let requests = [(); 3].map(|()| look_up(&stored, 10).read_requests);
    assert!(requests[0] > 0 && requests[2] == 0, "{requests:?}");
}

#[test]
fn blooms_that_would_cost_more_to_fetch_than_they_save_wait_until_the_column_is_in_memory() {
    let stored = events();
    assert_eq!(look_up(&stored, 400).pages_pruned_by_bloom, 0);
    stored.table.scan().execute().unwrap().for_each(drop);
    assert!(look_up(&stored, 400).pages_pruned_by_bloom > 0);
}

#[test]
fn a_segment_cut_short_under_an_open_table_gives_an_error_and_no_signal() {
    let stored = events();
    let first = stored.table.open_segment(0).unwrap();
    OpenOptions::new().write(true).open(first.path()).unwrap().set_len(4096).unwrap();
    let is_unreadable =
        |error| matches!(error, storage::Error::Corrupt { damage: Damage::Unreadable, .. });
    // The first handle copies blocks, and a query's own maps them.
    assert!(
        first.column(0).and_then(|column| column.page(500).map(drop)).is_err_and(is_unreadable)
    );
    let read = stored.relation.drain(&mut stored.table.scan().execute().unwrap());
    assert!(read.is_err_and(|error| matches!(error, Error::Storage(error) if matches!(error, storage::Error::Corrupt { .. }))));
}

#[test]
fn long_values_get_short_pages() {
    let mut rng = Rng::with_seed(2);
    let mut body = || std::iter::repeat_with(|| rng.alphanumeric()).take(4000).collect::<String>();
    let documents =
        Relation::of("id", "int64", 0..1000).and("body", "text", (0..1000).map(|_| body()));
    let stored = documents.store(WriteOptions::default());
    let one = stored.relation.with_rows(stored.relation.rows[700..701].to_vec());
    let scan = one.assert_answer_of(stored.table.scan().filter(col("id").eq(700))).scans.remove(0);
    assert_eq!((scan.rows_read, scan.pages_total), (64, 16));
}

#[test]
fn a_reader_that_goes_on_for_many_rounds_leaves_what_it_fetched_for_the_next() {
    let stored = events();
    let read_far_apart = || {
        let segment = stored.table.open_segment(0).unwrap();
        (0..1000).step_by(50).for_each(|page| drop(segment.column(1).unwrap().page(page).unwrap()));
        segment.take_reads().rounds
    };
    let rounds = [read_far_apart(), read_far_apart()];
    assert!(rounds[0] > 20 && rounds[1] <= 6, "{rounds:?}");
}
