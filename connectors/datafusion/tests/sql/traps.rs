//! The ways in which runtime filters have given wrong rows elsewhere, asked in SQL.

use skipstone::{Value, WriteOptions};
use skipstone_tests::{Relation, layout};

use crate::twins::Twins;

const NULL: Option<i64> = None;

fn tiny() -> WriteOptions {
    layout(3, 12, &["k"])
}

fn ints(keys: impl IntoIterator<Item = impl Into<Value>>) -> Relation {
    Relation::of("k", "int64", keys)
}

/// Asks `sql` of a stored `p`, with `b` stored and then with `b` in memory.
#[track_caller]
fn check(p: &Relation, b: &Relation, sql: &str, wanted: &[&str]) {
    let probe = || Twins::new().store("p", p, tiny());
    for twins in [probe().store("b", b, tiny()), probe().hold("b", b)] {
        let answer = twins.answer(sql).unwrap();
        assert_eq!(answer.rows, wanted, "{sql}\n{}", answer.plan);
    }
}

const COUNT: &str = "SELECT count(*) FROM p JOIN b ON p.k = b.k";
const NOT_IN: &str = "SELECT k FROM p WHERE k NOT IN (SELECT k FROM b)";

#[test]
fn nulls_match_in_a_null_safe_join() {
    let sql = "SELECT count(*) FROM p JOIN b ON p.k IS NOT DISTINCT FROM b.k";
    check(&ints([NULL, NULL, NULL, Some(4), Some(5)]), &ints([NULL, NULL]), sql, &["6"]);
}

#[test]
fn not_in_minds_nulls() {
    check(&ints([1, 2, 3]), &ints([Some(2), NULL]), NOT_IN, &[]);
    check(&ints([Some(5), NULL]), &ints([2, 3]), NOT_IN, &["5"]);
    check(&ints([NULL]), &ints([0; 0]), NOT_IN, &["NULL"]);
    let many = (0..100).map(Some).chain([NULL]);
    check(&ints([1000]), &ints(many), NOT_IN, &[]);
}

#[test]
fn text_keys_are_found_around_each_limit() {
    let keys = |count: usize| {
        Relation::of("k", "text", (0..count).map(|n| Some(format!("k{n}"))).chain([None]))
    };
    let probe = Twins::new().store("p", &keys(5000), layout(100, 2000, &["k"]));
    let probe = probe.hold("b", &keys(300).and("n", "int64", 0..301));
    for count in [4, 64, 150, 256].into_iter().flat_map(|limit| limit - 1..=limit + 1) {
        // The second condition leaves the join to DataFusion.
        for also in ["true", "length(p.k) + n > 0"] {
            let sql = format!(
                "SELECT count(*) FROM p LEFT SEMI JOIN b ON p.k = b.k AND n < {count} AND {also}"
            );
            assert_eq!(probe.answer(&sql).unwrap().rows, [count.to_string()], "{sql}");
        }
    }
}

#[test]
fn nan_joins_nan_and_zero_joins_zero() {
    let floats = |keys: &[f64]| Relation::of("k", "float64", keys.iter().copied());
    let odd_nan = f64::from_bits(0xfff8_0000_0000_1234);
    check(&floats(&[1.0, f64::NAN, 2.0, 3.0]), &floats(&[odd_nan]), COUNT, &["1"]);
    check(&floats(&[-0.0, 1.0]), &floats(&[0.0]), COUNT, &["1"]);
}

#[test]
fn equal_values_of_different_types_match() {
    let narrow = Relation::of("k", "int32", [-1, 0, 7, i32::MIN]);
    let wide = ints([-1i64, 1 << 32, (1 << 32) + 7, 1 << 31]);
    check(&narrow, &wide, COUNT, &["1"]);
    check(&wide, &narrow, COUNT, &["1"]);
    let decimals = |ty, scale, all: [i128; 2]| {
        Relation::of("k", ty, all.map(|digits| Value::Number { digits, scale }))
    };
    let times = |ty, millis: [i128; 2]| {
        let time = |millis| Value::Timestamp { nanos: millis * 1_000_000, zoned: false };
        Relation::of("k", ty, millis.map(time))
    };
    for (a, b) in [
        (decimals("decimal(9,2)", 2, [150, 155]), decimals("decimal(5,1)", 1, [15, 16])),
        (Relation::of("k", "date", [0, 1].map(Value::Date)), times("timestamp", [1, 86_400_000])),
        (times("timestamp(s)", [0, 1000]), times("timestamp(ns)", [1, 1000])),
    ] {
        check(&a, &b, COUNT, &["1"]);
        check(&b, &a, COUNT, &["1"]);
    }
}

#[test]
fn long_text_keys_are_found_and_prune() {
    let highest = "\u{10ffff}".repeat(400);
    let texts = |keys: &[&str]| Relation::of("k", "text", keys.iter().copied());
    check(&texts(&["a", &highest, "b", "c"]), &texts(&[&highest]), COUNT, &["1"]);

    let url = |n: usize| format!("https://example.org/a/long/shared/prefix/{n:04}");
    let urls = Relation::of("k", "text", (0..300).map(url));
    let twins = Twins::new().store("p", &urls, layout(3, 300, &[]));
    let answer = twins.store("b", &texts(&[&url(7)]), tiny()).answer(COUNT).unwrap();
    assert_eq!((answer.scan("p").pages_read, &answer.rows[..]), (1, &["1".to_owned()][..]));
}

#[test]
fn unmatched_rows_come_out() {
    let (p, b) = (ints([1, 2]).and("t", "text", ["K", "K"]), ints([1]).and("t", "text", ["K"]));
    let anti = |on| format!("SELECT k FROM p WHERE NOT EXISTS (SELECT 1 FROM b WHERE {on})");
    check(&p, &b, &anti("b.k = p.k AND b.t = p.t"), &["2"]);
    check(&p, &b, &anti("b.k = p.k AND b.t <> p.t"), &["1", "2"]);
    let left = "SELECT p.k, b.k FROM p LEFT JOIN b ON b.k = p.k AND b.t < p.t";
    check(&p, &b, left, &["1,NULL", "2,NULL"]);
    for join in ["RIGHT JOIN", "FULL JOIN", "RIGHT ANTI JOIN"] {
        let wanted = if join.contains("ANTI") { "99" } else { "100" };
        let sql = format!("SELECT count(b.k) FROM p {join} b ON p.k = b.k");
        check(&ints([50]), &ints(0..100), &sql, &[wanted]);
    }
}

#[test]
fn a_filter_never_passes_below_a_limit() {
    for key in ["b.k", "b.k + 0"] {
        let sql = format!("SELECT b.k FROM b JOIN (SELECT k FROM p LIMIT 3) f ON f.k = {key}");
        check(&ints(1..=10), &ints([7]), &sql, &[]);
    }
}

#[test]
fn a_filter_invents_no_null() {
    let sql = "SELECT p.k FROM p LEFT JOIN b ON p.k = b.k
        JOIN (SELECT nullif(k, 1) n FROM p) c ON b.v IS NOT DISTINCT FROM c.n";
    check(&ints([1]), &ints([1]).and("v", "int64", [7]), sql, &[]);
}

#[test]
fn keys_from_every_partition_are_found() {
    let sql =
        "SELECT k FROM p WHERE k IN (SELECT k FROM b WHERE k < 5 UNION ALL SELECT max(k) FROM b)";
    let probe = ints((0..300).chain([10_000_000]));
    check(&probe, &ints([1, 10_000_000]), sql, &["1", "10000000"]);
}

#[test]
fn empty_and_all_null_builds_give_each_joins_own_answer() {
    for build in [ints([0; 0]), ints([NULL; 4])] {
        let nulls = build.rows.len();
        for (join, rows) in [
            ("JOIN", 0),
            ("LEFT JOIN", 10),
            ("RIGHT JOIN", nulls),
            ("FULL JOIN", 10 + nulls),
            ("LEFT SEMI JOIN", 0),
            ("LEFT ANTI JOIN", 10),
        ] {
            let sql = COUNT.replace("JOIN", join);
            check(&ints(0..10), &build, &sql, &[&rows.to_string()]);
        }
    }
}

#[test]
fn a_build_side_that_fails_fails_the_query() {
    let twins = Twins::new().store("p", &ints(0..300), tiny()).hold("b", &ints([1, 0]));
    let error = twins.answer("SELECT k FROM p WHERE k IN (SELECT 1 / k FROM b)").err().unwrap();
    assert_eq!(skipstone_datafusion::message(&error), "Divide by zero error");
}

#[test]
fn repeated_keys_count_once() {
    let twins = Twins::new().store("p", &ints(0..300_000), layout(1000, 300_000, &["k"]));
    let twins = twins.hold("b", &ints((0..100_000).map(|n| n % 100)));
    let answer = twins.answer("SELECT count(*) FROM p WHERE k IN (SELECT k FROM b)").unwrap();
    assert_eq!(answer.rows, ["100"]);
    assert_eq!((answer.scan("p").runtime_filters[0].keys, answer.scan("p").pages_read), (100, 1));
}

#[test]
fn a_flipped_bit_never_loses_rows() {
    let twins = Twins::new().store("p", &ints([5, 9, 1, 8, 2, 7]), tiny()).hold("b", &ints([2, 9]));
    let table = skipstone::Table::open(twins.path().join("p")).unwrap();
    let segment = table.segment_path(0);
    let (whole, mut errors) = (std::fs::read(&segment).unwrap(), 0);
    for at in (0..whole.len()).step_by(3) {
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << (at % 8);
        std::fs::write(&segment, damaged).unwrap();
        let session = skipstone_datafusion::Session::open(twins.path(), &Default::default());
        let sql = "SELECT k FROM p WHERE k IN (SELECT * FROM (VALUES (2), (9)))";
        match crate::session::rows(&session.unwrap(), sql) {
            Ok(rows) => assert_eq!(rows, ["9", "2"], "byte {at}"),
            Err(_) => errors += 1,
        }
    }
    assert!(errors > 0);
}
