//! Do filters cross the stages, and does the profile add up over the tasks?

use skipstone::{Fate, FilterKind, FilterScope, QueryOptions};
use skipstone_tests::{Relation, layout};

use crate::servers::{Database, SHARED, lines, scan, shuffled};

const ONE_TOWN: &str = "SELECT count(*), max(note) FROM events JOIN users USING (user_id)
                        JOIN towns ON towns.town_id = users.town_id WHERE town = 't7'";

#[test]
fn a_global_filter_passes_down_a_chain_and_prunes_before_the_shuffle() {
    let shop = Database::shop();
    let on = shop.check(ONE_TOWN, &shuffled());
    let off = shop.check(ONE_TOWN, &QueryOptions { runtime_filters: false, ..shuffled() });
    let (events, unfiltered) = (scan(&on, "events"), scan(&off, "events"));
    let filter = &events.runtime_filters[0];
    assert_eq!(
        (filter.scope, filter.kind, filter.keys, &*filter.source),
        (FilterScope::Global, FilterKind::InList, 40, "users")
    );
    assert!(
        events.pages_pruned_by_bloom > 500
            && events.bytes_shuffled * 10 < unfiltered.bytes_shuffled,
        "{on}\n{off}"
    );
    assert_eq!((unfiltered.rows_out, unfiltered.pages_read), (20_000, 1000));
    assert_eq!(
        events.pages_read + events.pages_pruned_by_bloom + events.pages_pruned_by_zone_map,
        1000
    );
    assert_eq!(events.page_map.of(Fate::Matched).iter().sum::<u64>(), events.pages_with_match);
    assert_eq!(filter.effect.output_rows, events.rows_out);
}

#[test]
fn a_broadcast_join_gets_a_local_filter_and_shuffles_no_rows() {
    let profile = Database::shop().check(ONE_TOWN, &QueryOptions::default());
    let events = scan(&profile, "events");
    assert_eq!(
        events.runtime_filters.iter().map(|filter| filter.scope).collect::<Vec<_>>(),
        [FilterScope::Local]
    );
    assert!(events.pages_pruned_by_bloom > 500 && events.bytes_shuffled < 10_000, "{profile}");
}

#[test]
fn segments_that_a_filter_rules_out_get_no_task() {
    let shop = Database::shop();
    let sql = "SELECT count(*) FROM events JOIN days USING (day) WHERE week = 2";
    for options in [shuffled(), QueryOptions::default()] {
        let profile = shop.check(sql, &options);
        let events = scan(&profile, "events");
        assert_eq!((events.segments_total, events.segments_opened, events.pages_read), (10, 2, 70));
        assert_eq!(events.runtime_filters[0].effect.segments_pruned_by_zone_map, 8);
        let plan = shop.start(&SHARED.cluster, &format!("EXPLAIN ANALYZE {sql}"), &options);
        let plan = lines(plan).unwrap().join("\n");
        assert!(plan.contains("segments=2,"), "{plan}");
    }
}

#[test]
fn a_file_of_keys_and_an_aggregate_are_build_sides_too() {
    let shop = Database::shop();
    let file = shop.directory.path().join("ids.csv");
    std::fs::write(&file, "id\n5\n77\n").unwrap();
    let from_file = format!("SELECT id FROM '{}'", file.display());
    let aggregate = "SELECT max(user_id) + 0 FROM users WHERE town_id = 3";
    for keys in [&from_file, aggregate, &format!("{aggregate} GROUP BY town_id")] {
        let profile = shop.check(
            &format!("SELECT note FROM events WHERE user_id IN ({keys})"),
            &QueryOptions::default(),
        );
        assert!(scan(&profile, "events").pages_read < 50, "{profile}");
    }
}

#[test]
fn no_filter_is_made_that_would_not_pay_or_might_lose_rows() {
    let shop = Database::shop();
    for (side, reason) in [
        ("JOIN users", "must remove 50%"),
        ("LEFT JOIN (SELECT * FROM users WHERE town_id = 1) u", "no match"),
        ("JOIN (SELECT * FROM users WHERE town_id = 1 AND random() < 2) u", "run twice"),
        ("JOIN (SELECT * FROM users WHERE town_id = 1 LIMIT 1000) u", "run twice"),
    ] {
        let profile =
            shop.check(&format!("SELECT count(*) FROM events {side} USING (user_id)"), &shuffled());
        assert!(scan(&profile, "events").runtime_filters.is_empty(), "{profile}");
        assert!(profile.joins[0].notes[0].contains(reason), "{side}\n{profile}");
    }
}

#[test]
fn too_many_keys_travel_as_a_bloom_filter() {
    let database = Database::new();
    for (name, step, rows) in [("few", 3, 270_000), ("many", 1, 600_000)] {
        let keys = Relation::of("k", "text", (0..rows).map(|row| (row * step).to_string()));
        keys.store_at(&database.directory.path().join(name), layout(1024, 100_000, &[]));
    }
    let profile = database.check("SELECT count(*) FROM many JOIN few USING (k)", &shuffled());
    let many = scan(&profile, "many");
    assert!(
        many.runtime_filters[0].kind == FilterKind::Bloom && many.rows_out < 210_000,
        "{profile}"
    );
}

#[test]
fn a_query_reads_the_version_that_it_was_planned_on() {
    let shop = Database::shop();
    let sql = "SELECT count(*) FROM events JOIN users USING (user_id)";
    let (wanted, rows) = (shop.local(sql), shop.start(&SHARED.cluster, sql, &shuffled()));
    let one = Relation::of("user_id", "int64", [1]);
    let events = shop.directory.path().join("events");
    let mut writer =
        skipstone::TableWriter::replace(events, &one.schema(), Default::default()).unwrap();
    writer.write(&one.batch()).unwrap();
    writer.commit().unwrap();
    assert_ne!(shop.local(sql), wanted);
    assert_eq!(lines(rows).ok(), wanted);
}

#[test]
fn profile_counts_scan_beside_constant_union_branch() {
    let sql = "SELECT day FROM events WHERE user_id >= 0 UNION ALL SELECT 7";
    let profile = Database::shop().check(sql, &QueryOptions::default());
    assert_eq!(scan(&profile, "events").rows_out, 20_000, "{profile}");
}
