//! A file's column that is compared with a table's column is parsed as that column's type.

use skipstone::QueryOptions;
use skipstone_datafusion::Session;
use skipstone_tests::{Relation, layout};

use crate::session::rows;
use crate::twins::Twins;

/// Runs `sql` on a table `t`, with `FILE` standing for a file that holds `csv`.
fn query_with_file(sql: &str, csv: &str) -> Result<Vec<String>, String> {
    let table = Relation::of("code", "text", ["4109", "04109", "7"]).and("n", "int64", [1, 2, 7]);
    let twins = Twins::new().store("t", &table, layout(10, 10, &[]));
    let session = Session::open(twins.path(), &QueryOptions::default()).unwrap();
    let file = twins.path().join("keys.csv");
    std::fs::write(&file, csv).unwrap();
    rows(&session, &sql.replace("FILE", &format!("'{}'", file.display())))
}

#[test]
fn key_is_text_beside_text_in_every_form_of_comparison() {
    for from in [
        "t WHERE code IN (SELECT code FROM FILE)",
        "t WHERE code = ANY (SELECT code FROM FILE)",
        "t WHERE code = (SELECT code FROM FILE)",
        "t WHERE EXISTS (SELECT 1 FROM FILE f WHERE f.code = t.code)",
        "t WHERE code IN (SELECT DISTINCT code AS c FROM FILE UNION ALL SELECT code FROM FILE)",
        "t JOIN FILE f USING (code)",
        "t JOIN (SELECT code AS c FROM FILE GROUP BY code) f ON c = t.code",
        "FILE f, (SELECT * FROM t) u WHERE u.code = f.code",
    ] {
        let sql = format!("SELECT n FROM {from}");
        assert_eq!(query_with_file(&sql, "CODE\n4109\n").unwrap(), ["1"], "{sql}");
    }
}

#[test]
fn key_is_number_beside_numbers() {
    let sql = "SELECT code FROM t WHERE n IN (SELECT n FROM FILE)";
    assert_eq!(query_with_file(sql, "n\n007\n1.5\n").unwrap(), ["7"]);
    assert!(query_with_file(sql, "n\n7\nseven\n").unwrap_err().contains("line 3"));
}

#[test]
fn title_above_one_column_is_left_out() {
    let sql = "SELECT n FROM t WHERE code IN (SELECT code FROM FILE)";
    assert_eq!(query_with_file(sql, "Codes to check\nCode\n04109\nA1\n").unwrap(), ["2"]);
}

#[test]
fn other_columns_keep_inferred_types() {
    let sql = "SELECT f.weight + 1 FROM t JOIN FILE f USING (code)";
    assert_eq!(query_with_file(sql, "code,weight\n4109,5\n").unwrap(), ["6"]);
}
