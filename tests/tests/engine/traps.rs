//! The ways in which runtime filters are known to go wrong, each on pages small enough to prune.

use skipstone::{JoinKind, Profile, QueryOptions, Value, WriteOptions, col};
use skipstone_tests::generate::JOIN_KINDS;
use skipstone_tests::{JoinRule, NullRule, Plan, Relation, Stored, layout, values};

const NULL: Option<i32> = None;

fn ints(keys: impl IntoIterator<Item = impl Into<Value>>) -> Relation {
    Relation::of("k", "int64", keys)
}

fn stored(relation: Relation) -> Stored {
    let options = layout(3, 6, &relation.names());
    relation.store(options)
}

fn on_k(kind: JoinKind) -> JoinRule {
    JoinRule::new(kind, &[("p.k", "b.k")])
}

/// Checks that a join has `rows` rows, whichever of its sides the engine chooses to build.
#[track_caller]
fn check(probe: Relation, build: Relation, rule: JoinRule, rows: usize) {
    let (probe, build) = (stored(probe), stored(build));
    // The engine never builds a query's first stream, and filters a table by the other's keys.
    let stream = |name, rows: &Relation| Plan::stream(name, rows, vec![rows.batch()]);
    for probe in [Plan::scan("p", &probe), stream("p", &probe.relation)] {
        probe.join(&Plan::scan("b", &build), rule.clone()).check_has(rows);
    }
    if !matches!(rule.nulls, NullRule::NotIn) {
        let swapped = JOIN_KINDS.iter().position(|&kind| kind == rule.kind).unwrap();
        let kind = JOIN_KINDS[[0, 2, 1, 3, 6, 7, 4, 5][swapped]];
        let keys = rule.keys.iter().map(|(probe, build)| (build.clone(), probe.clone())).collect();
        stream("b", &build.relation)
            .join(&Plan::scan("p", &probe), JoinRule { kind, keys, ..rule })
            .check_has(rows);
    }
}

#[test]
fn a_null_safe_join_keeps_a_page_of_nulls() {
    let rule = on_k(JoinKind::Inner).nulls(NullRule::NullSafe);
    check(ints([NULL, NULL, NULL, Some(4), Some(5)]), ints([NULL, NULL]), rule, 6);
}

#[test]
fn not_in_treats_null_as_unknown() {
    let not_in = || on_k(JoinKind::Anti).nulls(NullRule::NotIn);
    check(ints([1, 2, 3]), ints([Some(2), NULL]), not_in(), 0);
    check(ints([Some(5), NULL]), ints([2, 3]), not_in(), 1);
    check(ints([NULL]), ints([0; 0]), not_in(), 1);
    // A build far larger than the probe still has its NULL seen.
    check(ints([100]), ints((0..20).map(|n| (n != 13).then_some(n))), not_in(), 0);
}

#[test]
fn not_in_on_two_columns_is_settled_by_either_that_differs() {
    let probe = ints([Some(1), Some(2), NULL, NULL]).and("j", "int32", [7, 7, 7, 8]);
    let build = ints([Some(1), Some(3)]).and("j", "int32", [NULL, Some(9)]);
    let rule = JoinRule::new(JoinKind::Anti, &[("p.k", "b.k"), ("p.j", "b.j")]);
    check(probe, build, rule.nulls(NullRule::NotIn), 1);
}

#[test]
fn nullable_text_keys_match_on_each_side_of_every_size_at_which_the_engine_changes_course() {
    let key = |n: usize| (n % 50 != 49).then(|| format!("key {}", n * 7 % 300));
    let probe = Relation::of("k", "text", (0..700).map(key)).store(layout(5, 650, &["k"]));
    for limit in [4, 16, 32, 64, 128, 256] {
        for count in limit - 1..=limit + 1 {
            let keys = (0..count).map(|n| Some(format!("key {}", n * 2))).chain([None]);
            let build = Plan::batch("b", &Relation::of("k", "text", keys));
            let joined = Plan::scan("p", &probe).join(&build, on_k(JoinKind::Inner));
            for kind in skipstone_tests::FILTER_KINDS {
                assert!(joined.check(&skipstone_tests::with_filter(kind)).rows > 0);
            }
        }
    }
}

#[test]
fn nan_joins_nan_whatever_its_bits_and_zero_joins_negative_zero() {
    let floats = |keys: &[f64]| Relation::of("k", "float64", keys.iter().copied());
    let other_nan = f64::from_bits(0xfff0_0000_0000_0001);
    check(floats(&[1.0, f64::NAN, 2.0, 3.0]), floats(&[other_nan]), on_k(JoinKind::Inner), 1);
    check(floats(&[-0.0, 1.0]), floats(&[0.0]), on_k(JoinKind::Inner), 1);
    check(floats(&[0.0, 1.0]), floats(&[-0.0]), on_k(JoinKind::Inner), 1);
}

#[test]
fn narrow_keys_join_wide_ones_without_wrapping() {
    let narrow = Relation::of("k", "int32", [i32::MIN, -1, 0, 5, i32::MAX]);
    let wide = ints([-1, 1 << 31, (1 << 32) - 1, 1 << 32, (1 << 32) + 5, i64::from(i32::MAX)]);
    check(narrow.clone(), wide.clone(), on_k(JoinKind::Inner), 2);
    check(wide, narrow.clone(), on_k(JoinKind::Inner), 2);
    check(narrow, Relation::of("k", "uint64", [u64::MAX, 5]), on_k(JoinKind::Inner), 1);
}

#[test]
fn equal_values_match_across_scales_and_units() {
    let decimals =
        |scale, all: [i128; 2]| values(all.map(|digits| Value::Number { digits, scale }));
    let times = |millis: [i128; 2]| {
        values(millis.map(|millis| Value::Timestamp { nanos: millis * 1_000_000, zoned: false }))
    };
    for [(a_type, a), (b_type, b)] in [
        [("decimal(9,2)", decimals(2, [150, 15])), ("decimal(30,1)", decimals(1, [15, 150]))],
        [("date", values([0, 1].map(Value::Date))), ("timestamp", times([1, 86_400_000]))],
        [("timestamp(s)", times([1000, 2000])), ("timestamp(ms)", times([1000, 2001]))],
    ] {
        let (a, b) = (Relation::of("k", a_type, a), Relation::of("k", b_type, b));
        check(a, b, on_k(JoinKind::Inner), 1);
    }
}

#[test]
fn a_long_key_is_found_whatever_stands_where_its_bound_is_cut() {
    for length in [0, 12, 13, 14, 15, 16, 1030] {
        let key = format!("b{}{}", "x".repeat(length), "\u{10ffff}".repeat(12));
        let text = |keys: &[&str]| Relation::of("k", "text", keys.iter().copied());
        check(text(&["a", &key, "b"]), text(&[&key]), on_k(JoinKind::Inner), 1);
    }
    let bytes = |keys: &[&[u8]]| Relation::of("k", "binary", keys.iter().copied());
    check(bytes(&[b"a", &[255; 40]]), bytes(&[&[255; 40]]), on_k(JoinKind::Inner), 1);
}

#[test]
fn zone_maps_prune_sorted_keys_that_share_a_long_prefix() {
    let url = |n: i32| format!("https://www.example.org/catalogue/items/{n:04}/reviews");
    let probe = Relation::of("k", "text", (0..90).map(url)).store(layout(3, 30, &[]));
    let build = Plan::batch("b", &Relation::of("k", "text", [url(40)]));
    let joined = Plan::scan("p", &probe).join(&build, on_k(JoinKind::Inner));
    let scan = &joined.check(&QueryOptions::default()).scans[0];
    assert_eq!((scan.segments_opened, scan.pages_read, scan.rows_out), (1, 1, 1));
}

#[test]
fn an_anti_join_on_two_columns_keeps_a_row_that_matches_in_only_one() {
    let rule = JoinRule::new(JoinKind::Anti, &[("p.k", "b.k"), ("p.j", "b.j")]);
    check(ints([1, 2]).and("j", "text", ["K", "K"]), ints([1]).and("j", "text", ["K"]), rule, 1);
}

#[test]
fn a_row_whose_key_matches_but_whose_condition_fails_is_unmatched() {
    for (kind, rows) in JOIN_KINDS.into_iter().zip([0, 1, 1, 2, 0, 1, 0, 1]) {
        for condition in [col("p.j").gt(col("b.j")), col("p.j").gt(5), col("b.j").lt(5)] {
            let side = |j| ints([1]).and("j", "int32", [j]);
            check(side(2), side(8), on_k(kind).on(condition), rows);
        }
    }
}

#[test]
fn no_filter_passes_below_a_limit() {
    let probe = stored(ints(1..=10));
    let first = Plan::scan("p", &probe).limit(3);
    for kind in [JoinKind::Inner, JoinKind::Semi] {
        first.join(&Plan::batch("b", &ints([7])), on_k(kind)).check_has(0);
    }
    first.filter(col("p.k").eq(7)).check_has(0);
}

#[test]
fn filtering_the_padded_side_of_an_outer_join_invents_no_null() {
    let (probe, build) = (stored(ints([1])), stored(ints([1]).and("j", "int64", [7])));
    for kind in [JoinKind::Left, JoinKind::Full] {
        let outer = Plan::scan("p", &probe).join(&Plan::scan("b", &build), on_k(kind));
        let rule = JoinRule::new(JoinKind::Inner, &[("b.j", "c.k")]).nulls(NullRule::NullSafe);
        outer.join(&Plan::batch("c", &ints([NULL])), rule).check_has(0);
        outer.filter(col("b.j").is_null()).check_has(0);
    }
}

#[test]
fn a_small_probe_side_does_not_filter_away_unmatched_build_rows() {
    for (kind, rows) in [(JoinKind::Right, 20), (JoinKind::Full, 21), (JoinKind::RightAnti, 19)] {
        check(ints([4, 99]), ints(0..20), on_k(kind), rows);
    }
}

#[test]
fn an_empty_or_all_null_build_gives_each_kind_its_own_answer() {
    let probe = || ints([Some(1), Some(2), NULL]);
    for (kind, rows) in JOIN_KINDS.into_iter().zip([0, 3, 0, 3, 0, 3, 0, 0]) {
        check(probe(), ints([0; 0]), on_k(kind), rows);
    }
    for (kind, rows) in JOIN_KINDS.into_iter().zip([0, 3, 2, 5, 0, 3, 0, 2]) {
        check(probe(), ints([NULL, NULL]), on_k(kind), rows);
    }
}

/// The profile of a join of 120,000 rows, whose keys are scattered below 1,000, with `keys`.
fn large_join(kind: JoinKind, keys: Vec<i64>) -> Profile {
    let probe = ints((0..120_000i64).map(|row| row * 7919 % 1000));
    let probe = probe.store(WriteOptions { segment_rows: 10_000, ..WriteOptions::default() });
    let build = Plan::batch("b", &ints(keys.clone()).and("payload", "int64", keys)).query();
    let mut rows = probe.table.scan().join(kind, build, [("k", "k")]).execute().unwrap();
    rows.by_ref().for_each(|batch| drop(batch.unwrap()));
    rows.profile()
}

#[test]
fn repeated_keys_make_a_filter_no_larger() {
    let [once, often] = [100, 100_000].map(|rows| {
        let mut profile = large_join(JoinKind::Semi, (0..rows).map(|row| row % 100).collect());
        assert_eq!(profile.rows, 12_000);
        profile.scans.remove(0).runtime_filters.remove(0)
    });
    assert_eq!((often.keys, often.size_bytes), (100, once.size_bytes));
}

#[test]
fn a_filter_that_removes_too_little_is_switched_off() {
    let profile = large_join(JoinKind::Inner, (0..1000).filter(|key| key % 100 != 50).collect());
    assert_eq!(profile.rows, 118_800);
    let filters = &profile.scans[0].runtime_filters;
    assert!(filters.iter().all(|filter| filter.effect.input_rows <= 60_000), "{profile}");
}

#[test]
fn an_outer_join_hands_on_no_filter_that_its_unmatched_rows_would_fail() {
    // No integer equals 1.5, so the left join's filter is empty. Repeats make the inner join last.
    let halves = |rows| stored(Relation::of("k", "float64", vec![1.5; rows]));
    let (probe, build, last) = (halves(5), stored(ints(0..20)), halves(10));
    Plan::scan("p", &probe)
        .join(&Plan::scan("b", &build), on_k(JoinKind::Left))
        .join(&Plan::scan("c", &last), JoinRule::new(JoinKind::Inner, &[("p.k", "c.k")]))
        .check_has(50);
}

#[test]
fn a_null_among_codes_of_one_form_is_not_read_as_broken_text() {
    let code = |n: usize| (n != 7).then(|| format!("{}-{n:04}", ["Ä", "Ö"][n % 2]));
    let codes = Relation::of("k", "text", (0..100).map(code)).store(WriteOptions::default());
    Plan::scan("p", &codes).check_has(100);
}

#[test]
fn a_column_with_no_value_compares_with_any_type() {
    let kept = stored(ints([1, 2, 3]));
    let numbers = &kept.table;
    for nothing in [vec![], vec![None::<&str>; 4]] {
        let kept = stored(Relation::of("k", "text", nothing));
        let empty = &kept.table;
        let count = |kind| numbers.scan().join(kind, empty, [("k", "k")]).count().unwrap();
        assert_eq!([count(JoinKind::Semi), count(JoinKind::Anti)], [0, 3]);
        let swapped = empty.scan().join(JoinKind::Right, numbers, [("k", "k")]);
        assert_eq!(swapped.count().unwrap(), 3);
        assert_eq!(
            empty.scan().filter(!col("k").gt(5).or(col("k").is_in([1]))).count().unwrap(),
            0
        );
    }
}

#[test]
fn nan_and_infinity_are_written_as_text() {
    let floats = stored(Relation::of("k", "float64", [1.0, f64::NAN, f64::NEG_INFINITY]));
    let count = |condition| floats.table.scan().filter(condition).count();
    assert_eq!(count(col("k").eq("NaN")).unwrap(), 1);
    assert_eq!(count(col("k").gt("-inf")).unwrap(), 2);
    assert!(count(col("k").eq("1")).is_err());
}

#[test]
fn a_join_that_repeats_long_text_gives_small_batches() {
    let documents =
        ints([1]).and("text", "text", ["x".repeat(100_000)]).store(WriteOptions::default());
    let facts = ints([1; 2000]).store(WriteOptions::default());
    let rows =
        facts.table.scan().join(JoinKind::Inner, &documents.table, [("k", "k")]).execute().unwrap();
    let sizes: Vec<usize> = rows.map(|batch| batch.unwrap().num_rows()).collect();
    assert_eq!(sizes.iter().sum::<usize>(), 2000);
    assert!(sizes.iter().all(|&rows| rows <= 100), "{sizes:?}");
}
