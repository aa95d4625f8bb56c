//! Is the work really avoided? Asserted on the profile's counters, and never on time.

use skipstone::{
    FilterKind, IndexChoice, JoinKind, QueryOptions, RuntimeFilter, ScanProfile, Value,
    WriteOptions, col,
};
use skipstone_tests::{JoinRule, Plan, Relation, Stored, layout, with_filter};

/// Column `k` holds `pages`, of four rows each, two to a segment.
fn table_of_pages(ty: &str, pages: &[[impl Into<Value> + Copy; 4]], indexed: &[&str]) -> Stored {
    Relation::of("k", ty, pages.concat()).store(layout(4, 8, indexed))
}

/// The scan of `probe` under a filter of `keys`, which must prune alike from a join and the caller.
fn filtered_scan(
    probe: &Stored,
    kind: FilterKind,
    keys: &[impl Into<Value> + Copy],
) -> ScanProfile {
    let keys = Relation::of("k", &probe.relation.columns[0].1.to_string(), keys.iter().copied());
    let rule = JoinRule::new(JoinKind::Inner, &[("p.k", "b.k")]);
    let joined = Plan::scan("p", probe).join(&Plan::batch("b", &keys), rule);
    let scan = joined.check(&with_filter(kind)).scans.remove(0);
    assert_eq!(scan.runtime_filters.iter().map(|filter| filter.kind).collect::<Vec<_>>(), [kind]);

    let filter = RuntimeFilter::new(kind, keys.batch().column(0)).unwrap();
    let mut rows = probe.table.scan().runtime_filter("k", filter).execute().unwrap();
    probe.relation.drain(&mut rows).unwrap();
    assert_eq!(funnel(&rows.profile().scans[0]), funnel(&scan));
    scan
}

#[derive(Debug, PartialEq)]
struct Funnel {
    segments_opened: u64,
    segments_read: u64,
    by_zone_map: u64,
    by_bloom: u64,
    pages_read: u64,
}

fn funnel(scan: &ScanProfile) -> Funnel {
    Funnel {
        segments_opened: scan.segments_opened,
        segments_read: scan.segments_read,
        by_zone_map: scan.pages_pruned_by_zone_map,
        by_bloom: scan.pages_pruned_by_bloom,
        pages_read: scan.pages_read,
    }
}

fn ascending() -> Stored {
    Relation::of("k", "int64", 0..24).store(layout(4, 8, &[]))
}

#[test]
fn min_max_prunes_segments_and_pages() {
    let scan = filtered_scan(&ascending(), FilterKind::MinMax, &[9, 10]);
    let wanted =
        Funnel { segments_opened: 1, segments_read: 1, by_zone_map: 5, by_bloom: 0, pages_read: 1 };
    assert_eq!(funnel(&scan), wanted);
    assert_eq!(scan.runtime_filters[0].effect.segments_pruned_by_zone_map, 2);
}

#[test]
fn in_list_and_bloom_prune_by_zone_map_between_their_keys_where_min_max_cannot() {
    assert_eq!(filtered_scan(&ascending(), FilterKind::MinMax, &[1, 22]).pages_read, 6);
    for kind in [FilterKind::InList, FilterKind::Bloom] {
        let wanted = Funnel {
            segments_opened: 2,
            segments_read: 2,
            by_zone_map: 4,
            by_bloom: 0,
            pages_read: 2,
        };
        assert_eq!(funnel(&filtered_scan(&ascending(), kind, &[1, 22])), wanted, "{kind}");
    }
}

#[test]
fn in_list_and_bloom_prune_by_index_where_no_zone_map_can() {
    let pages = [[0, 10, 20, 990], [1, 500, 21, 991], [2, 12, 22, 992], [3, 13, 23, 993]];
    let wanted =
        Funnel { segments_opened: 2, segments_read: 1, by_zone_map: 0, by_bloom: 3, pages_read: 1 };
    let probe = table_of_pages("int64", &pages, &["k"]);
    assert_eq!(filtered_scan(&probe, FilterKind::MinMax, &[500, 700]).pages_read, 4);
    for kind in [FilterKind::InList, FilterKind::Bloom] {
        let scan = filtered_scan(&probe, kind, &[500, 700]);
        assert_eq!(funnel(&scan), wanted, "{kind}");
        assert_eq!(scan.runtime_filters[0].effect.segments_pruned_by_segment_filter, 1);
    }
    let unindexed = table_of_pages("int64", &pages, &[]);
    assert_eq!(filtered_scan(&unindexed, FilterKind::InList, &[500, 700]).pages_read, 4);

    let words =
        [["a", "b", "c", "z"], ["a", "m", "d", "y"], ["a", "e", "f", "x"], ["a", "g", "h", "w"]];
    let scan =
        filtered_scan(&table_of_pages("text", &words, &["k"]), FilterKind::InList, &["m", "n"]);
    assert_eq!(funnel(&scan), wanted);
}

#[test]
fn a_bloom_filter_prunes_text_through_the_dictionary() {
    let pages =
        [["a", "z", "z", "a"], ["a", "m", "m", "z"], ["a", "h", "h", "z"], ["z", "a", "a", "z"]];
    let scan =
        filtered_scan(&table_of_pages("text", &pages, &["k"]), FilterKind::Bloom, &["b", "m"]);
    assert_eq!((scan.segments_read, scan.pages_read, scan.pages_pruned_by_bloom), (1, 1, 1));
    assert_eq!(scan.runtime_filters[0].effect.segments_pruned_by_dictionary, 1);
}

#[test]
fn ordinary_conditions_prune_too() {
    let stored = Relation::of("n", "int32", 0..64)
        .and("down", "int64", (0..64).rev())
        .and("name", "text", (0..64).map(|n| format!("{n:02}")))
        .and("gap", "int32", (0..64).map(|n| (n != 50).then_some(n)))
        .and("scattered", "int64", (0..64).map(|n| n * 17 % 64))
        .store(layout(4, 32, &["scattered"]));
    for (condition, pages) in [
        (col("t.n").eq(5), 1),
        (col("t.n").between(6, 9), 2),
        (!col("t.n").lt(60), 1),
        (col("t.n").is_in([0, 33, 63]), 3),
        (col("t.n").lt(2).or(col("t.name").gt("61")), 2),
        (col("t.n").lt(20).and(col("t.down").lt(48)), 1),
        (col("t.name").like("2%"), 3),
        (col("t.gap").is_null(), 1),
        (col("t.n").gt(col("t.down")), 8),
        (col("t.scattered").eq(30), 1),
        (col("t.n").eq(Value::Null), 0),
    ] {
        let plan = Plan::scan("t", &stored).filter(condition);
        assert_eq!(plan.check(&QueryOptions::default()).scans[0].pages_read, pages, "{plan}");
    }
}

#[test]
fn scattered_keys_read_few_more_pages_than_hold_a_match() {
    let key = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d);
    let options = WriteOptions { page_rows: 32, segment_rows: 16_000, ..WriteOptions::default() };
    let probe = Relation::of("k", "int64", (0..48_000).map(key)).store(options);
    let keys = Relation::of("k", "int64", (0..200).map(|n| key(n * 479))).batch();
    let build = skipstone::Query::from_batches("b", keys.schema(), [keys]);
    let mut rows = probe.table.scan().join(JoinKind::Semi, build, [("k", "k")]).execute().unwrap();
    assert_eq!(probe.relation.drain(&mut rows).unwrap().len(), 101);
    let scan = &rows.profile().scans[0];
    assert_eq!(scan.pages_with_match, 101);
    assert!(scan.pages_read <= 151, "{scan}");
}

#[test]
fn the_writer_indexes_keys_that_zone_maps_cannot_serve() {
    let rows = || 0..8192i64;
    let scattered = || rows().map(|row| row * 2731 % 8192);
    let relation = Relation::of("sorted_id", "int64", rows())
        .and("user_id", "int64", scattered())
        .and("token", "text", scattered().map(|n| format!("{n:x}")))
        .and("status", "text", rows().map(|row| ["new", "paid", "sent"][row as usize % 3]))
        .and("price", "float64", scattered().map(|n| n as f64 / 4.0))
        .and("comment", "text", scattered().map(|n| format!("came {n} days late")));
    let choices: [(_, &[&str]); 3] = [
        (IndexChoice::Auto, &["user_id", "token"]),
        (IndexChoice::None, &[]),
        (IndexChoice::Columns(vec!["price".into()]), &["price"]),
    ];
    for (index, wanted) in choices {
        let stored = relation.clone().store(WriteOptions { index, ..WriteOptions::default() });
        assert_eq!(stored.table.indexed_columns(), wanted);
    }
}
