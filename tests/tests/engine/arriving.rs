//! Does a scan use a filter that comes late, and never hang on one that does not come?
//!
//! On one thread a scan works only inside `next`, so these tests decide exactly when a filter comes.

use std::time::Duration;

use arrow_array::{Int64Array, StringArray};
use skipstone::{
    ArrivingFilter, ColumnType, FilterKind, JoinKind, QueryOptions, Rows, RuntimeFilter, Value,
};
use skipstone_tests::generate::JOIN_KINDS;
use skipstone_tests::{FILTER_KINDS, Relation, Stored, layout};

const FOREVER: Duration = Duration::MAX;

/// The keys 0 to 3,999 in order, in 4 segments of 500 pages.
fn table() -> Stored {
    Relation::of("k", "int64", 0..4000).store(layout(2, 1000, &["k"]))
}

fn start(table: &Stored, filter: ArrivingFilter) -> Rows {
    let options = QueryOptions { threads: Some(1), ..QueryOptions::default() };
    table.table.scan().arriving_filter("k", filter).options(options).execute().unwrap()
}

fn rest(table: &Stored, rows: &mut Rows) -> Vec<Value> {
    table.relation.drain(rows).unwrap().concat()
}

fn filter(kind: FilterKind, keys: &[i64]) -> RuntimeFilter {
    RuntimeFilter::new(kind, &Int64Array::from(keys.to_vec())).unwrap()
}

#[test]
fn the_scan_waits_for_a_filter_that_is_on_its_way() {
    let (table, (sender, arriving)) = (table(), ArrivingFilter::channel(FOREVER));
    let mut rows = start(&table, arriving);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(20));
            sender.send(filter(FilterKind::InList, &[1500]));
        });
        assert_eq!(rest(&table, &mut rows), [1500.into()]);
    });
    let scan = &rows.profile().scans[0];
    assert_eq!((scan.segments_opened, scan.pages_read), (1, 1));
}

#[test]
fn a_late_filter_prunes_all_that_is_unread_even_within_a_segment() {
    for kind in FILTER_KINDS {
        let (table, (sender, arriving)) =
            (table(), ArrivingFilter::channel(Duration::from_millis(1)));
        let mut rows = start(&table, arriving);
        let early = rows.next().unwrap().unwrap().num_rows() as u64;
        sender.send(filter(kind, &[900]));
        assert_eq!(rest(&table, &mut rows), [900.into()]);
        let scan = &rows.profile().scans[0];
        assert_eq!((scan.segments_opened, scan.pages_read), (1, early / 2 + 1));
        assert_eq!(
            scan.pages_read + scan.pages_pruned_by_zone_map + scan.pages_pruned_by_bloom,
            2000
        );
        assert_eq!(scan.runtime_filters[0].kind, kind);
    }
}

#[test]
fn a_filter_that_tightens_prunes_more() {
    let (table, (sender, arriving)) = (table(), ArrivingFilter::channel(FOREVER));
    let from = |low: i64| RuntimeFilter::range(ColumnType::Int32, Value::from(low)..).unwrap();
    sender.send(from(1000));
    let mut rows = start(&table, arriving);
    assert_eq!(table.relation.read(&rows.next().unwrap().unwrap())[0], [1000.into()]);
    sender.send(from(3998));
    assert_eq!(rest(&table, &mut rows), [3998.into(), 3999.into()]);
    assert_eq!(rows.profile().scans[0].segments_opened, 2);
}

#[test]
fn a_sender_that_is_dropped_or_panics_leaves_the_scan_unfiltered() {
    let (table, (sender, arriving)) = (table(), ArrivingFilter::channel(FOREVER));
    let mut rows = start(&table, arriving);
    let producer = std::thread::spawn(move || {
        let _held = sender;
        std::panic::resume_unwind(Box::new("the producer failed"));
    });
    assert_eq!(rest(&table, &mut rows).len(), 4000);
    assert!(producer.join().is_err());
    assert_eq!(rows.profile().scans[0].runtime_filters[0].effect.notes, ["it did not arrive"]);
}

#[test]
fn a_filter_of_another_type_is_an_error() {
    let (table, (sender, arriving)) = (table(), ArrivingFilter::channel(FOREVER));
    sender.send(RuntimeFilter::new(FilterKind::InList, &StringArray::from(vec!["7"])).unwrap());
    let error = start(&table, arriving).next_batch().unwrap().unwrap_err();
    assert!(error.to_string().contains("text keys cannot filter k, which is int64"), "{error}");
}

#[test]
fn empty_and_all_null_filters_leave_nothing_whether_early_or_late() {
    let table = table();
    for (kind, nulls, late) in
        FILTER_KINDS.into_iter().flat_map(|kind| [(kind, 0, false), (kind, 3, true)])
    {
        let (sender, arriving) = ArrivingFilter::channel(Duration::ZERO);
        let mut rows = start(&table, arriving);
        if late {
            rows.next().unwrap().unwrap();
        }
        sender.send(RuntimeFilter::new(kind, &Int64Array::new_null(nulls)).unwrap());
        assert_eq!(rest(&table, &mut rows), []);
    }
}

#[test]
fn an_arriving_filter_never_makes_a_join_invent_rows() {
    let [left, right] = [[1, 2, 3], [2, 3, 4]].map(|keys| {
        Relation::of("k", "int64", keys).and("j", "int64", keys).store(layout(1, 2, &[]))
    });
    for kind in JOIN_KINDS.into_iter().filter(|kind| (*kind as usize) <= JoinKind::Full as usize) {
        let joined =
            || left.table.scan().alias("p").join(kind, right.table.scan().alias("b"), [("k", "k")]);
        let (sender, arriving) = ArrivingFilter::channel(FOREVER);
        sender.send(filter(FilterKind::InList, &[]).with_null());
        let nulls = |query: skipstone::Query| {
            query.filter(skipstone::col("b.j").is_null()).count().unwrap()
        };
        assert_eq!(nulls(joined().arriving_filter("b.j", arriving)), nulls(joined()), "{kind}");
    }
}
