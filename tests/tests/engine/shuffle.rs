//! Do joins that spill, split again or go in chunks give the same rows, within their memory?

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use skipstone::{
    Error, FilterScope, Join, JoinKind, JoinStrategy, Profile, Query, QueryOptions, col,
};
use skipstone_tests::generate::JOIN_KINDS;
use skipstone_tests::{JoinRule, NullRule, Plan, Relation, layout, shuffled};

/// `rows` rows numbered from 1, whose key is NULL where `key` says so.
fn side(name: &str, rows: i64, key: impl Fn(i64) -> Option<i64>) -> Query {
    let columns: [(&str, ArrayRef); 3] = [
        ("k", Arc::new((0..rows).map(key).collect::<Int64Array>())),
        ("n", Arc::new(Int64Array::from_iter_values(1..=rows))),
        (
            "note",
            Arc::new(StringViewArray::from_iter_values(
                (0..rows).map(|n| format!("a note on row {n}")),
            )),
        ),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    Query::from_batches(name, batch.schema(), [batch])
}

/// The number of rows, and a digest of their row numbers and notes that ignores order.
fn digest(query: Query, options: QueryOptions) -> ((usize, u64), Profile) {
    let mut rows = query.options(options).execute().unwrap();
    let (mut count, mut sum) = (0, 0u64);
    for batch in &mut rows {
        let batch = batch.unwrap();
        count += batch.num_rows();
        for row in 0..batch.num_rows() {
            let cell = |column: &ArrayRef| match column.as_primitive_opt::<Int64Type>() {
                _ if column.is_null(row) => 7,
                Some(numbers) => numbers.value(row) as u64,
                None => column.as_string_view().value(row).bytes().map(u64::from).sum(),
            };
            sum = sum.wrapping_add(batch.columns().iter().fold(1u64, |hash, column| {
                (hash ^ cell(column)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
            }));
        }
    }
    ((count, sum), rows.profile())
}

#[test]
fn a_build_past_the_limit_spills_even_if_one_key_has_most_of_it() {
    // The property tests hold the broadcast join to the model, at sizes that nested loops allow.
    let build = || side("b", 30_000, |n| (n % 97 != 0).then_some(if n % 3 == 0 { n } else { 5 }));
    let probe = || side("p", 40_000, |n| (n % 89 != 0).then_some(n % 39_990));
    for kind in JOIN_KINDS {
        let join = Join::new(kind, build(), [("k", "k")]);
        let join = if kind as usize % 2 == 1 { join.on(col("p.n").lt(col("b.n"))) } else { join };
        let query = probe().join_with(join);
        let (wanted, in_memory) = digest(query.clone(), QueryOptions::default());
        assert_eq!(in_memory.joins[0].strategy, JoinStrategy::Broadcast);
        assert!(wanted.0 > 0);
        let limited = QueryOptions {
            memory_limit: Some(60_000),
            threads: Some(2),
            ..QueryOptions::default()
        };
        let (found, profile) = digest(query, limited);
        assert_eq!(found, wanted, "{kind}");
        assert_eq!(profile.joins[0].strategy, JoinStrategy::Shuffle);
        assert!(profile.joins[0].spilled_bytes > 1_000_000, "{profile}");
    }
}

#[test]
fn not_in_on_two_columns_with_many_nulls_is_the_same_under_every_strategy() {
    let pairs = |rows: i32, step: i32| {
        let first = (0..rows).map(|n| (n % 41 != 0).then_some(n * step % 300));
        Relation::of("a", "int32", first).and(
            "b",
            "int64",
            (0..rows).map(|n| (n % 7 != 3).then_some(n * 11 % 500)),
        )
    };
    let rule =
        JoinRule::new(JoinKind::Anti, &[("p.a", "b.a"), ("p.b", "b.b")]).nulls(NullRule::NotIn);
    let build = pairs(120, 7);
    let build = build.with_rows(
        build
            .rows
            .iter()
            .filter(|row| row.iter().any(|v| *v != skipstone::Value::Null))
            .cloned()
            .collect(),
    );
    let joined = Plan::batch("p", &pairs(500, 13)).join(&Plan::batch("b", &build), rule);
    assert!((100..450).contains(&joined.expected.rows.len()));
    joined.check_has(joined.expected.rows.len());
}

#[test]
fn the_merged_filter_prunes_the_scan_ahead_of_the_shuffle() {
    let probe = Relation::of("k", "int64", (0..4000).map(|n| n * 7919 % 4000)).store(layout(
        16,
        1000,
        &["k"],
    ));
    let build = Plan::batch("b", &Relation::of("k", "int32", [1, 2000, 3999]));
    let joined =
        Plan::scan("p", &probe).join(&build, JoinRule::new(JoinKind::Inner, &[("p.k", "b.k")]));
    let profile = joined.check(&shuffled(None));
    assert_eq!(profile.scans[0].runtime_filters[0].scope, FilterScope::Global);
    assert!(profile.scans[0].pages_read <= 4, "{profile}");
    assert_eq!((profile.joins[0].probe_rows, profile.joins[0].spilled_bytes), (3, 0));
}

#[test]
fn a_join_that_cannot_keep_to_its_memory_says_what_to_do() {
    let query = || side("p", 5000, Some).join(JoinKind::Inner, side("b", 5000, Some), [("k", "k")]);
    let limited = QueryOptions { memory_limit: Some(10_000), ..QueryOptions::default() };
    let forced = QueryOptions { strategy: Some(JoinStrategy::Broadcast), ..limited.clone() };
    assert!(query().options(forced).count().unwrap_err().to_string().contains("raise the limit"));

    let directory = tempfile::tempdir().unwrap();
    let spilling =
        |to| query().options(QueryOptions { temp_dir: Some(to), ..limited.clone() }).count();
    assert!(matches!(
        spilling(directory.path().join("missing")),
        Err(Error::Storage(skipstone::storage::Error::Spill { .. }))
    ));
    assert_eq!(spilling(directory.path().to_owned()).unwrap(), 5000);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn not_in_with_nulls_in_every_key_column_is_partitioned_by_the_other_columns() {
    // Eight key columns have more NULL patterns than there are partitions for them.
    for key_count in [2, 8] {
        let create_side = |name: &str, step: i64| {
            let create_column = |column: i64| {
                let create_key =
                    |row: i64| (row % (key_count + 2) != column).then_some(row * step + column);
                let keys: ArrayRef = Arc::new((0..1500).map(create_key).collect::<Int64Array>());
                (format!("k{column}"), keys)
            };
            let batch = RecordBatch::try_from_iter((0..key_count).map(create_column)).unwrap();
            Query::from_batches(name, batch.schema(), [batch])
        };
        let keys = (0..key_count).map(|column| (format!("k{column}"), format!("k{column}")));
        let join = Join::new(JoinKind::Anti, create_side("b", 3), keys).not_in();
        for join in [join.clone(), join.on(col("b.k0").lt(1000))] {
            let query = create_side("p", 1).join_with(join).select(["k1"]);
            let (expected, _) = digest(query.clone(), QueryOptions::default());
            assert!((1..1500).contains(&expected.0));
            for memory_limit in [40_000, 100_000_000] {
                assert_eq!(
                    digest(query.clone(), shuffled(Some(memory_limit))).0,
                    expected,
                    "{key_count} keys"
                );
            }
        }
    }
}
