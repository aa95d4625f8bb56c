//! Does `sort_by` give the model's order, in memory, through runs, and through runs of runs?

use std::cmp::Ordering;

use skipstone::{TableWriter, Value, WriteOptions, col};
use skipstone_tests::generate::{FAMILIES, pick, relation};
use skipstone_tests::{Relation, Row, compare, for_cases, layout};

#[test]
fn rows_are_sorted_stably_with_null_last_whatever_the_memory() {
    let types = FAMILIES.concat();
    for_cases(40, |rng| {
        let (columns, rows) = ([(); 3].map(|()| *pick(rng, &types)), *pick(rng, &[0, 1, 40, 400]));
        let given = relation(rng, &columns, rows).and("arrival", "int32", 0..rows as i32);
        let by = &[2, 0][..rng.usize(1..=2)];
        let order = |a: &Row, b: &Row, at: usize| match (&a[at], &b[at]) {
            (a, b) if *a == Value::Null || *b == Value::Null => {
                (*a == Value::Null).cmp(&(*b == Value::Null))
            }
            (a, b) => compare(a, b).unwrap(),
        };
        let mut sorted = given.rows.clone();
        sorted.sort_by(|a, b| {
            by.iter().fold(Ordering::Equal, |so_far, &at| so_far.then(order(a, b, at)))
        });
        let sort_by = by.iter().map(|&at| given.names()[at].to_owned()).collect();
        let memory_limit = *pick(rng, &[1 << 30, 40_000, 1500]);
        let stored =
            given.clone().store(WriteOptions { sort_by, memory_limit, ..layout(16, 200, &[]) });
        given.with_rows(sorted).assert_answer_of(stored.table.scan());
    });
}

#[test]
fn a_sorted_column_prunes_by_zone_map_and_needs_no_blooms() {
    let scattered = Relation::of("user_id", "int64", (0..20_000).map(|n| n * 7919 % 20_000));
    let options =
        WriteOptions { sort_by: vec!["user_id".into()], page_rows: 64, ..WriteOptions::default() };
    let stored = scattered.store(options);
    let wanted = Relation::of("user_id", "int64", [77]);
    let profile = wanted.assert_answer_of(stored.table.scan().filter(col("user_id").eq(77)));
    assert_eq!((profile.scans[0].pages_read, stored.table.indexed_columns().len()), (1, 0));

    let directory = tempfile::tempdir().unwrap();
    let misspelt = WriteOptions { sort_by: vec!["userid".into()], ..WriteOptions::default() };
    let error = TableWriter::create(directory.path(), &wanted.schema(), misspelt).err().unwrap();
    assert_eq!(
        error.to_string(),
        r#"in --sort-by: there is no column "userid". Did you mean "user_id"?"#
    );
}
