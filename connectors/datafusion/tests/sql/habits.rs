//! What DuckDB's users write gives DuckDB's answer, or an error that says what to write.

use crate::session::{people, rows};

const TABLE: &str = "WITH t(k, ts) AS (VALUES (1, arrow_cast('2024-01-01 09:30:00', 'Timestamp(µs)')),
    (2, arrow_cast('2024-01-02 21:45:00', 'Timestamp(µs)')), (3, arrow_cast('2024-03-01 00:00:00', 'Timestamp(µs)')))";

fn check(cases: &[(&str, &str)]) {
    let (_twins, session) = people();
    for (sql, wanted) in cases {
        let found = rows(&session, &format!("{TABLE} {sql}")).map(|rows| rows.join(" "));
        assert_eq!(found.as_deref(), Ok(*wanted), "{sql}");
    }
}

#[test]
fn any_and_all_tell_a_table_from_itself() {
    check(&[
        ("SELECT k FROM t WHERE k > ALL (SELECT k FROM t WHERE k < 3)", "3"),
        ("SELECT k FROM t WHERE k = ANY (SELECT k FROM t WHERE k = 2)", "2"),
        ("SELECT k FROM t o WHERE k > ALL (SELECT k FROM t WHERE t.k <> o.k)", "3"),
    ]);
}

#[test]
fn intervals_compare_by_length() {
    check(&[
        ("SELECT k FROM t WHERE ts - '2024-01-01'::timestamp > INTERVAL '1 day' ORDER BY k", "2 3"),
        ("SELECT k FROM t WHERE '2024-01-01'::timestamp - ts BETWEEN INTERVAL '-1 month' AND INTERVAL '-1 day'", "2"),
        ("SELECT INTERVAL '45 days' > INTERVAL '1 month' AND INTERVAL '24 hours' IN (INTERVAL '1 day')", "true"),
        ("SELECT k FROM t WHERE k < 3 ORDER BY CASE k WHEN 1 THEN INTERVAL '36 hours' ELSE INTERVAL '1 day' END", "2 1"),
        ("SELECT concat_ws(':', date_part('day', d), date_part('hour', d), date_part('minute', d), date_part('epoch', d)::int)
          FROM (SELECT max(ts) - min(ts) d FROM t WHERE k < 3)", "1:12:15:130500"),
    ]);
}

#[test]
fn text_beside_a_timestamp_can_be_far_off_or_lack_seconds() {
    check(&[
        ("SELECT count(*) FROM t WHERE coalesce(ts, '9999-12-31') < '9999-12-31'", "3"),
        ("SELECT k FROM t WHERE ts = '2024-01-01 09:30'", "1"),
    ]);
}

#[test]
fn aggregates_can_differ_only_in_casts_or_brackets() {
    check(&[
        ("SELECT sum((k + 1) * 2) - sum(k + 1 * 2) FROM t HAVING sum(k + 1 * 2) = 12", "6"),
        (
            "SELECT concat(count(DISTINCT k), count(DISTINCT k::boolean), count(DISTINCT k::text)) FROM t",
            "313",
        ),
    ]);
}

#[test]
fn a_cast_to_an_integer_rounds() {
    check(&[
        ("SELECT (k - 0.5)::int FROM t ORDER BY k", "1 2 3"),
        ("SELECT try_cast(k::real - 0.5 AS int) FROM t ORDER BY k", "0 2 2"),
        ("SELECT concat((-2.7)::int, 9.99::int, (7 / 2)::int)", "-3104"),
    ]);
}

#[test]
fn an_error_says_what_to_write() {
    let (_twins, session) = people();
    for (sql, way_out) in [
        ("SELECT year(ts) FROM t", "date_part("),
        ("SELECT sum(k > 1) FROM t", "FILTER (WHERE"),
        ("SELECT k FROM t WHERE k = \"one\"", "single quotes"),
        ("SELECT * FROM ids.csv", "FROM 'file.csv'"),
        ("SELECT * FROM read_csv('ids.csv')", "FROM 'file.csv'"),
        ("SELECT (SELECT max(k) FROM t WHERE k > o.k) FROM t o", "LEFT JOIN"),
        ("SELECT sum(k) OVER (ORDER BY ts RANGE INTERVAL 3 HOUR PRECEDING) FROM t", "in quotes"),
    ] {
        let error = rows(&session, &format!("{TABLE} {sql}")).unwrap_err();
        assert!(error.contains(way_out), "{sql}: {error}");
    }
    assert!(rows(&session, "CREATE TEMP TABLE u AS SELECT 1").unwrap_err().contains("CREATE VIEW"));
    for call in ["sum('a')", "date_part('year', 1)", "sqrt('a')"] {
        let error = rows(&session, &format!("SELECT {call}")).unwrap_err();
        assert!(error.starts_with("No function matches") && error.contains("casts"), "{error}");
    }
}
