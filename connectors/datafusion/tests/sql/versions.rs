//! An idle session or context pins no version of a table, and resolves each name afresh.

use std::path::Path;
use std::time::SystemTime;

use datafusion::arrow::array::RecordBatchReader;
use datafusion::prelude::SessionContext;
use skipstone::{QueryOptions, Table, TableWriter, col, compact, storage};
use skipstone_tests::{Relation, layout};

use crate::session::{people, rows};
use crate::twins::lines;

const CREATE_VIEWS: [&str; 2] = [
    r#"CREATE VIEW inner_view AS SELECT "Name" FROM "People" WHERE "UserId" IN (SELECT "UserId" FROM "People")"#,
    "CREATE VIEW outer_view AS SELECT * FROM inner_view",
];

fn erase_first_user(path: &Path) {
    Table::open(path).unwrap().delete(|rows| rows.filter(col("UserId").eq(1))).unwrap();
    assert_eq!(compact(path, |layout| layout).unwrap().retained_versions, 0);
}

#[test]
fn idle_session_with_views_pins_no_version() {
    let (twins, session) = people();
    CREATE_VIEWS.iter().for_each(|sql| drop(rows(&session, sql).unwrap()));
    assert_eq!(rows(&session, "SELECT count(*) FROM outer_view").unwrap(), ["2"]);
    erase_first_user(&twins.path().join("People"));
    assert_eq!(rows(&session, "FROM outer_view").unwrap(), ["Bo"]);
}

#[test]
fn idle_registered_context_with_views_pins_no_version() {
    let ((twins, _), context) = (people(), SessionContext::new());
    skipstone_datafusion::register(&context, twins.path()).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let run_sql =
        |sql| lines(&runtime.block_on(async { context.sql(sql).await?.collect().await }).unwrap());
    CREATE_VIEWS.into_iter().for_each(|sql| drop(run_sql(sql)));
    assert_eq!(run_sql("SELECT count(*) FROM outer_view"), ["2"]);
    erase_first_user(&twins.path().join("People"));
    assert_eq!(run_sql("SELECT * FROM outer_view"), ["Bo"]);
}

#[test]
fn view_of_changed_columns_fails_and_can_be_replaced() {
    let (twins, session) = people();
    rows(&session, "CREATE VIEW v AS FROM people").unwrap();
    std::fs::remove_dir_all(twins.path().join("People")).unwrap();
    Relation::of("other", "int64", [7]).store_at(&twins.path().join("People"), layout(2, 2, &[]));
    assert!(rows(&session, "FROM v").unwrap_err().contains("have changed"));
    rows(&session, "CREATE OR REPLACE VIEW v AS FROM people").unwrap();
    assert_eq!(rows(&session, "FROM v").unwrap(), ["7"]);
}

#[test]
fn replace_from_superseded_sql_result_is_a_conflict() {
    let (twins, session) = people();
    let path = twins.path().join("People");
    let query = session.sql("SELECT (SELECT count(*) FROM people) AS n", Vec::new()).unwrap();
    Table::open(&path).unwrap().delete(|rows| rows.filter(col("UserId").eq(1))).unwrap();
    let result = query.execute(QueryOptions::default()).unwrap();
    let mut writer = TableWriter::replace(&path, &result.schema(), Default::default()).unwrap();
    result.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    assert!(matches!(writer.commit(), Err(storage::Error::Conflict { .. })));
}

#[test]
fn cached_table_does_not_shadow_new_table_in_other_letter_case() {
    let (twins, session) = people();
    // An old modification time lets the session cache the name.
    std::fs::File::open(twins.path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(rows(&session, "SELECT count(*) FROM people").unwrap(), ["2"]);
    Relation::of("n", "int64", [7]).store_at(&twins.path().join("PEOPLE"), layout(2, 2, &[]));
    assert!(rows(&session, r#"FROM "PEOPLE""#).unwrap_err().contains("differ only in letter case"));
}
