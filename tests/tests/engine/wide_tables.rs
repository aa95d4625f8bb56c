//! Wide tables look names and column IDs up in hash tables, with the results of a linear search.

use skipstone::{Error, JoinKind, Table, TableWriter, WriteOptions};
use skipstone_tests::Relation;

fn create_wide_row(numbers: impl Iterator<Item = i64>) -> Relation {
    numbers.fold(Relation::default(), |row, number| {
        row.and(&format!("Col{number}"), "int64", [number])
    })
}

#[test]
fn many_names_resolve_as_one_does() {
    let stored = create_wide_row(0..100).store(WriteOptions::default());
    let joined = stored.table.scan().alias("a").join(
        JoinKind::Inner,
        stored.table.scan().alias("b"),
        [("Col0", "Col0")],
    );
    let names: Vec<String> = (1..100).rev().map(|number| format!("B.col{number}")).collect();
    let select_with =
        |last: &str| joined.clone().select(names.iter().map(String::as_str).chain([last]));
    let expected = create_wide_row((0..100).rev());
    let actual = expected.read(&select_with("COL0").execute().unwrap().next().unwrap().unwrap());
    assert_eq!(actual, expected.rows);
    assert!(matches!(select_with("Col1").schema(), Err(Error::AmbiguousColumn { .. })));
    assert!(matches!(select_with("Col100").schema(), Err(Error::UnknownColumn(_))));
}

#[test]
fn appended_columns_in_another_order_are_matched_by_name() {
    let stored = create_wide_row(0..100).store(WriteOptions::default());
    let appended = create_wide_row((20..120).rev());
    let mut writer =
        TableWriter::append(stored.table.path(), &appended.schema(), WriteOptions::default())
            .unwrap();
    writer.write(&appended.batch()).unwrap();
    writer.commit().unwrap();
    let expected = Relation::of("Col0", "int64", [Some(0), None])
        .and("Col50", "int64", [50, 50])
        .and("Col119", "int64", [None, Some(119)]);
    expected.assert_answer_of(
        Table::open(stored.table.path()).unwrap().scan().select(expected.names()),
    );
}
