//! Does the engine order joins, make filters and leave columns unread as it says it does?

use arrow_array::RecordBatchIterator;
use skipstone::{FilterScope, JoinKind::*, Profile, Query, QueryOptions, ScanProfile, col};
use skipstone_tests::{JoinRule, Plan, Relation, Row, Stored, layout};

fn run(query: Query, options: QueryOptions) -> Profile {
    let mut rows = query.options(options).execute().unwrap();
    rows.by_ref().for_each(|batch| drop(batch.unwrap()));
    rows.profile()
}

fn scan<'p>(profile: &'p Profile, table: &str) -> &'p ScanProfile {
    profile.scans.iter().find(|scan| scan.table == table).unwrap()
}

/// `rows` rows, numbered in `key`, each with a `foreign` key scattered below `domain`.
fn table(key: &str, rows: i64, foreign: &str, domain: i64) -> Stored {
    let relation = Relation::of(key, "int64", 0..rows).and(
        foreign,
        "int64",
        (0..rows).map(|n| n * 7919 % domain),
    );
    relation.and(&format!("{key}_note"), "int64", (0..rows).map(|n| n * n % 1009)).store(layout(
        64,
        1 << 16,
        &[foreign],
    ))
}

#[test]
fn a_filter_travels_along_a_chain_however_the_joins_are_written() {
    let [lines, orders, customers] = [
        ("lines", table("line", 60_000, "l_order", 30_000)),
        ("orders", table("order", 30_000, "o_customer", 20_000)),
        ("customers", table("customer", 20_000, "c_nation", 5)),
    ];
    let of = |(name, stored): &(&str, Stored)| stored.table.scan().alias(*name);
    let forwards = of(&lines).join(Inner, of(&orders), [("l_order", "order")]).join(
        Inner,
        of(&customers),
        [("o_customer", "customer")],
    );
    let backwards = of(&customers).join(Inner, of(&orders), [("customer", "o_customer")]).join(
        Inner,
        of(&lines),
        [("order", "l_order")],
    );
    for query in [forwards, backwards] {
        let profile = run(query.clone().filter(col("customer").eq(7919)), QueryOptions::default());
        assert_eq!(profile.rows, 4);
        assert!(profile.scans.iter().all(|scan| scan.pages_read <= 6), "{profile}");
        assert!(profile.joins.iter().all(|join| join.build_rows <= 2), "{profile}");

        // And the other way: a selective fact table prunes its dimensions.
        let profile = run(query.filter(col("line").lt(3)), QueryOptions::default());
        assert_eq!(profile.rows, 3);
        assert!(profile.scans.iter().all(|scan| scan.pages_read <= 3), "{profile}");
    }
}

#[test]
fn a_payload_that_the_join_will_mostly_drop_is_read_only_for_the_rows_that_match() {
    let (facts, items) =
        (table("fact", 30_000, "f_item", 30_000), table("item", 30_000, "kind", 40));
    let (facts, items) = (
        facts.table.scan().filter(col("fact").lt(600)),
        items.table.scan().filter(col("kind").lt(2)),
    );
    let query = facts.alias("facts").join(Inner, items, [("f_item", "item")]).select([
        "fact",
        "fact_note",
        "item_note",
    ]);
    let row = |fact: i64| {
        let item = fact * 7919 % 30_000;
        (item * 7919 % 40 < 2)
            .then(|| vec![fact.into(), (fact * fact % 1009).into(), (item * item % 1009).into()])
    };
    let shape = Relation::of("fact", "int64", 0..0).and("fact_note", "int64", 0..0).and(
        "item_note",
        "int64",
        0..0,
    );
    let wanted = shape.with_rows((0..600).filter_map(row).collect());
    let mut rows = query.execute().unwrap();
    wanted.assert_rows(&wanted.drain(&mut rows).unwrap(), false, rows.profile());
    let notes = &rows.profile().joins[0].notes;
    assert_eq!(notes, &["read only for the rows that match: fact, fact_note"]);
}

#[test]
fn a_key_of_two_columns_reads_only_the_pages_that_have_both() {
    let pairs = Relation::of("a", "int64", (0..4096).map(|n| n * 37 % 128)).and(
        "b",
        "int64",
        (0..4096).map(|n| n * 11 % 127),
    );
    let build = pairs.with_rows([100, 2000, 3000].map(|row| pairs.rows[row].clone()).to_vec());
    let pairs = pairs.store(layout(8, 4096, &["a", "b"]));
    let rule = JoinRule::new(Inner, &[("p.a", "b.a"), ("p.b", "b.b")]);
    let profile = Plan::scan("p", &pairs)
        .join(&Plan::batch("b", &build), rule)
        .check(&QueryOptions::default());
    let has = |page: &[Row], tuple: &Row, column: usize| {
        page.iter().any(|row| row[column] == tuple[column])
    };
    let has_both =
        |page: &&[Row]| build.rows.iter().any(|tuple| has(page, tuple, 0) && has(page, tuple, 1));
    assert_eq!(
        profile.scans[0].pages_read,
        pairs.relation.rows.chunks(8).filter(has_both).count() as u64
    );
    assert_eq!((profile.scans[0].rows_out, profile.joins[0].probe_rows), (3, 3));
}

#[test]
fn the_limits_decide_which_filter_is_made_and_the_profile_says_why_not() {
    let (facts, items) = (table("fact", 9000, "f_item", 3000), table("item", 3000, "kind", 10));
    let outcome = |kinds: i64, local_filter_max_rows, global_filter_max_rows| {
        let items = items.table.scan().filter(col("kind").lt(kinds));
        let query = facts.table.scan().alias("facts").join(Inner, items, [("f_item", "item")]);
        let profile = run(
            query,
            QueryOptions {
                local_filter_max_rows,
                global_filter_max_rows,
                ..QueryOptions::default()
            },
        );
        assert_eq!(profile.rows, 900 * kinds as u64);
        let scope = scan(&profile, "facts").runtime_filters.first().map(|filter| filter.scope);
        scope.ok_or_else(|| profile.joins[0].notes.concat())
    };
    assert_eq!(outcome(9, 2701, 0), Ok(FilterScope::Local));
    assert_eq!(outcome(1, 300, 300), Ok(FilterScope::Global));
    assert!(outcome(1, 300, 299).unwrap_err().contains("past the limit of 299 rows"));
    assert!(outcome(9, 2700, 3000).unwrap_err().contains("a global filter must remove 50%"));
}

#[test]
fn a_filter_that_stops_paying_is_switched_off_and_later_on_again() {
    // Every key of the first 12,800 rows is wanted, and few of the others.
    let key =
        |n: i64| if n < 12_800 { n % 1000 * 2 } else { n % 1000 * 2 + i64::from(n % 50 != 0) };
    let facts = Relation::of("k", "int64", (0..90_000).map(key)).store(layout(16, 1 << 16, &[]));
    let wanted =
        Relation::of("k", "int64", (0..1000).map(|n| n * 2)).and("j", "int64", 0..1000).batch();
    let query = facts.table.scan().join(
        Inner,
        Query::from_batches("b", wanted.schema(), [wanted]),
        [("k", "k")],
    );
    let profile = run(query, QueryOptions { threads: Some(1), ..QueryOptions::default() });
    let effect = &profile.scans[0].runtime_filters[0].effect;
    assert_eq!(profile.rows, 12_800 + 1544);
    assert!(
        effect.notes.iter().any(|note| note.starts_with("switched off for 63,488 rows")),
        "{profile}"
    );
    assert!(effect.input_rows > 20_000 && effect.output_rows < 3000, "{profile}");
}

#[test]
fn a_short_stream_is_built_and_prunes_the_table() {
    let facts = table("fact", 40_000, "f_item", 40_000);
    let ids = Relation::of("f_item", "int64", [5, 6]).batch();
    let ids = Query::from_reader("ids", RecordBatchIterator::new([Ok(ids.clone())], ids.schema()));
    let query = facts.table.scan().join(Semi, ids, [("f_item", "f_item")]);
    let profile = run(query.clone(), QueryOptions::default());
    assert!(profile.rows == 2 && profile.scans[0].pages_read <= 3, "{profile}");
    assert!(query.count().unwrap_err().to_string().contains("has been read already"));
}

#[test]
fn a_key_of_two_columns_that_always_matches_defers_nothing() {
    let (lines, stock) =
        (table("line", 20_000, "slot", 17_000), table("line", 17_000, "slot", 17_000));
    let query = lines.table.scan().join(Inner, &stock.table, [("line", "line"), ("slot", "slot")]);
    let profile = run(query, QueryOptions::default());
    assert_eq!((profile.rows, &profile.joins[0].notes[..]), (17_000, &[][..]));
}

#[test]
fn a_semi_join_with_a_condition_keeps_its_early_exit_when_keys_repeat() {
    let (few, many) = (table("a", 3000, "a_group", 3), table("b", 4000, "b_group", 3));
    let join =
        skipstone::Join::new(Semi, &many.table, [("a_group", "b_group")]).on(col("a").lt(col("b")));
    let profile = run(few.table.scan().join_with(join), QueryOptions::default());
    assert_eq!((profile.rows, profile.joins[0].kind), (3000, Semi));
}
