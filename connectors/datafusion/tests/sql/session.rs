//! The ready-made session keeps the habits of DuckDB's users, and only reads.

use datafusion::arrow::array::RecordBatch;
use skipstone::QueryOptions;
use skipstone_datafusion::{Session, message};
use skipstone_tests::{Relation, layout};

use crate::twins::{Twins, lines};

/// The rows of `sql` in their order, or the error's message.
pub fn rows(session: &Session, sql: &str) -> Result<Vec<String>, String> {
    let run = || {
        let mut rows = session.sql(sql, Vec::new())?.execute(QueryOptions::default())?;
        std::iter::from_fn(|| rows.next_batch()).collect::<Result<Vec<RecordBatch>, _>>()
    };
    run().map(|batches| lines(&batches)).map_err(|error| message(&error))
}

fn names(session: &Session, sql: &str) -> Vec<String> {
    let schema = session.sql(sql, Vec::new()).unwrap().schema();
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

pub fn people() -> (Twins, Session) {
    let people = Relation::of("UserId", "int64", [2, 1]).and("Name", "text", ["Bo", "Al"]);
    let twins = Twins::new().store("People", &people, layout(10, 10, &[]));
    let session = Session::open(twins.path(), &QueryOptions::default()).unwrap();
    (twins, session)
}

#[test]
fn names_match_in_any_case_and_keep_their_spelling() {
    let (_twins, session) = people();
    let sql = r#"SELECT userid, "NAME", 1 AS One FROM people ORDER BY USERID"#;
    assert_eq!(rows(&session, sql).unwrap(), ["1,Al,1", "2,Bo,1"]);
    assert_eq!(names(&session, sql), ["UserId", "Name", "One"]);
}

#[test]
fn a_quoted_file_name_is_a_table() {
    let (twins, session) = people();
    let file = twins.path().join("Ids.csv");
    std::fs::write(&file, "UserId\n1\n5\n").unwrap();
    let sql = format!("SELECT name FROM people JOIN '{}' i USING (userid)", file.display());
    assert_eq!(rows(&session, &sql).unwrap(), ["Al"]);
}

#[test]
fn a_file_goes_by_its_stem_and_what_was_guessed_or_changed_in_it_is_told() {
    let (twins, session) = people();
    let file = twins.path().join("Prices.csv");
    std::fs::write(&file, "k,price\n1,NA\n2,7\n").unwrap();
    let sql = format!("SELECT sum(prices.price) FROM '{}'", file.display());
    assert!(session.sql(&sql, Vec::new()).unwrap().notes()[0].contains("NA means NULL"));
    assert_eq!(names(&session, &sql), ["sum(prices.price)"]);
    rows(&session, &format!("CREATE VIEW total AS {sql}")).unwrap();
    assert_eq!(rows(&session, "FROM total").unwrap(), ["7"]);
    std::fs::write(&file, "price,k\n1,3\n").unwrap();
    assert!(rows(&session, "FROM total").unwrap_err().contains("have changed"));
}

#[test]
fn a_list_of_words_keeps_its_first_line_unless_the_query_names_it() {
    let (twins, session) = people();
    let file = twins.path().join("Names.txt");
    std::fs::write(&file, "Al\nBo\n").unwrap();
    let ask = |column: &str| {
        let list = format!(r#"SELECT {column} FROM (SELECT 1) one, "{}""#, file.display());
        rows(&session, &format!("SELECT count(*) FROM people WHERE name IN ({list})"))
    };
    assert_eq!(ask("column1").unwrap(), ["2"]);
    assert_eq!(ask("al").unwrap(), ["1"]);
    assert!(ask("*").unwrap_err().contains("may be a name or a value"));
}

#[test]
fn tables_that_differ_only_in_case_are_refused() {
    let (twins, session) = people();
    let (others, _) = people();
    std::fs::rename(others.path().join("People"), twins.path().join("people")).unwrap();
    let error = rows(&session, "SELECT * FROM People").unwrap_err();
    assert!(error.contains("People and people differ only in letter case"), "{error}");
}

#[test]
fn views_last_and_tables_do_not_change() {
    let (_twins, session) = people();
    rows(&session, "CREATE VIEW second AS SELECT name FROM people WHERE userid = 2").unwrap();
    assert_eq!(rows(&session, "SELECT * FROM second").unwrap(), ["Bo"]);
    for sql in ["DELETE FROM people", "DROP TABLE people", "CREATE TABLE t AS SELECT 1"] {
        assert!(rows(&session, sql).unwrap_err().contains("only reads"), "{sql}");
    }
}

#[test]
fn tables_and_columns_are_listed_as_they_were_loaded() {
    let (_twins, session) = people();
    assert_eq!(rows(&session, "show tables").unwrap(), ["People"]);
    assert_eq!(rows(&session, "DESCRIBE people").unwrap(), ["UserId,int64", "Name,text"]);
}

#[test]
fn a_missing_table_names_the_others() {
    let (_twins, session) = people();
    let error = rows(&session, "SELECT * FROM persons").unwrap_err();
    assert!(error.ends_with("The tables are People"), "{error}");
}

#[test]
fn a_comparison_agrees_with_its_mirror_image() {
    let (_twins, session) = people();
    for sql in [
        "SELECT 5 FROM (SELECT 1) WHERE 5 IN (SELECT k FROM t WHERE k = 5)",
        "SELECT b.k FROM (SELECT 1) JOIN t b ON 5 = b.k WHERE b.k = 5",
        "SELECT k FROM (SELECT 5 x, k FROM t WHERE k = 5) WHERE x = k",
        "SELECT k FROM (SELECT 4 x, k FROM t WHERE k >= 4) WHERE x < k",
    ] {
        let sql = format!("WITH t(k) AS (VALUES (4), (5)) {sql}");
        assert_eq!(rows(&session, &sql).unwrap(), ["5"], "{sql}");
    }
}

#[test]
fn in_gives_null_wherever_it_stands() {
    let (_twins, session) = people();
    let ask = |condition: &str, right: &str| {
        let sql = format!(
            "WITH l(x) AS (VALUES (1), (2), (NULL)), r(y) AS (VALUES (1), (NULL))
             SELECT x FROM l WHERE {} ORDER BY x",
            condition.replace("{r}", &format!("(SELECT y FROM r WHERE {right})"))
        );
        rows(&session, &sql).unwrap().join(" ")
    };
    assert_eq!(ask("x = 9 OR x NOT IN {r}", "true"), "");
    assert_eq!(ask("x = 9 OR x NOT IN {r}", "y = 1"), "2");
    assert_eq!(ask("x = 9 OR NOT (x IN {r})", "y = 5"), "1 2 NULL");
    assert_eq!(ask("x = 9 OR x IN {r}", "true"), "1");
    assert_eq!(ask("5 NOT IN {r}", "true"), "");
    assert_eq!(ask("NULL NOT IN {r}", "y = 1"), "");
    assert_eq!(ask("5 NOT IN {r}", "y = 1"), "1 2 NULL");
    assert_eq!(ask("1 NOT IN {r}", "y = 1"), "");
    assert_eq!(ask("x NOT IN {r}", "y = x"), "2 NULL");
    assert_eq!(ask("x NOT IN {r}", "x = 2"), "1 NULL");
    assert_eq!(ask("(SELECT 7 FROM {r}) IS NULL", "y = 5"), "1 2 NULL");
    assert_eq!(ask("(SELECT count(*) FROM r WHERE y = x) = 0", "true"), "2 NULL");
    assert_eq!(ask("(x IN {r}) IS NULL", "true"), "2 NULL");
    assert_eq!(ask("NOT (x IN {r})", "true"), "");
}

#[test]
fn integers_never_wrap_around() {
    let (_twins, session) = people();
    let big = "(SELECT userid + 9223372036854775805 AS n FROM people)";
    for item in ["sum(n)", "sum(n) OVER ()", "n + 1", "n * 2", "-n - 2", "-(-n - 1)"] {
        let error = rows(&session, &format!("SELECT {item} FROM {big}")).unwrap_err();
        assert!(error.contains("range") || error.contains("overflow"), "{item}: {error}");
    }
    let sql =
        "SELECT sum(userid * 2), sum(DISTINCT userid) FROM people GROUP BY ROLLUP (userid + 1)
               HAVING sum(userid) > 1 ORDER BY 1";
    assert_eq!(rows(&session, sql).unwrap(), ["4,2", "6,3"]);
}

#[test]
fn a_sum_of_integers_is_exact_or_an_error() {
    let (_twins, session) = people();
    let sums = |ty: &str, values: &[i128]| {
        let values: Vec<_> = values.iter().map(|value| format!("('{value}')")).collect();
        let column =
            format!("SELECT column1::{ty} AS n FROM (VALUES (NULL), {})", values.join(","));
        rows(&session, &format!("SELECT sum(n), sum(DISTINCT n), sum(2) FROM ({column})"))
    };
    for (ty, bits) in [("TINYINT", 8), ("SMALLINT", 16), ("INT", 32), ("BIGINT", 64)] {
        let most = (1 << (bits - 1)) - 1;
        assert_eq!(sums(ty, &[most, most, -most - 1, -most - 1, 7]).unwrap(), ["5,6,12"], "{ty}");
        let most = (1 << bits) - 1;
        let unsigned = sums(&format!("{ty} UNSIGNED"), &[most - 1, 1]);
        assert_eq!(unsigned.unwrap(), [format!("{most},{most},6")], "{ty}");
    }
    for (ty, values) in
        [("BIGINT", [i64::MIN.into(), -1]), ("BIGINT UNSIGNED", [u64::MAX.into(), 1])]
    {
        let error = sums(ty, &values).unwrap_err();
        assert!(error.contains("sum(x::decimal(38, 0))"), "{ty}: {error}");
    }
}

#[test]
fn a_view_sees_later_changes() {
    let (twins, session) = people();
    rows(&session, "CREATE VIEW everyone AS SELECT name FROM people").unwrap();
    let table = skipstone::Table::open(twins.path().join("People")).unwrap();
    let more = Relation::of("UserId", "int64", [3]).and("Name", "text", ["Cy"]);
    let mut writer =
        skipstone::TableWriter::append(table.path(), &more.schema(), Default::default()).unwrap();
    writer.write(&more.batch()).unwrap();
    writer.commit().unwrap();
    assert_eq!(rows(&session, "SELECT max(name) FROM everyone").unwrap(), ["Cy"]);
}

#[test]
fn repeated_names_are_numbered() {
    let cased = Relation::of("a", "int64", [1]).and("A", "int64", [2]);
    let twins = Twins::new().store("t", &cased, layout(10, 10, &[]));
    let session = Session::open(twins.path(), &QueryOptions::default()).unwrap();
    let sql = "SELECT t.a_1, t.a, u.a, 3 Three FROM t, t u";
    assert_eq!(rows(&session, sql).unwrap(), ["2,1,1,3"]);
    assert_eq!(names(&session, sql), ["A_1", "a", "a_2", "Three"]);
}

#[test]
fn duckdbs_short_forms_work_or_are_refused() {
    let (_twins, session) = people();
    assert_eq!(rows(&session, "FROM people LIMIT 1").unwrap(), ["2,Bo"]);
    let anti = "SELECT name FROM people ANTI JOIN (SELECT 1 AS id) ON userid = id";
    assert_eq!(rows(&session, anti).unwrap(), ["Bo"]);
    let sampled = rows(&session, "SELECT count(*) FROM people TABLESAMPLE (1 ROWS)");
    assert!(sampled.unwrap_err().contains("cannot be sampled"));
}

/// Two tables with the same columns, whose keys overlap and have NULLs.
fn pair() -> (Twins, Session) {
    let table = |keys: [Option<i64>; 3], name: &str| {
        Relation::of("k", "int64", keys)
            .and("s", "text", (1..=3).map(|n| format!("{name}{n}")))
            .and("f", "float64", [Some(2.0), Some(10.357019999999999), None])
    };
    let twins = Twins::new()
        .store("a", &table([Some(1), Some(2), None], "a"), layout(1, 3, &[]))
        .store("b", &table([Some(2), Some(3), None], "b"), layout(1, 3, &[]));
    let session = Session::open(twins.path(), &QueryOptions::default()).unwrap();
    (twins, session)
}

#[test]
fn answers_are_duckdbs_where_datafusions_would_differ() {
    let (_twins, session) = pair();
    for (sql, wanted) in [
        (
            "SELECT k FROM (SELECT * FROM b LEFT JOIN (SELECT k FROM a) a USING (k)) ORDER BY 1",
            "2 3 NULL",
        ),
        ("SELECT k FROM a ORDER BY k DESC", "2 1 NULL"),
        ("SELECT k / 2, 2 ^ k, 1e3 FROM a WHERE k = 1", "0.5,2.0,1000.0"),
        ("SELECT 1_000, 1_000.5_0, 2 _000", "1000,1000.50,2"),
        ("SELECT s FROM a WHERE s SIMILAR TO '1|a2'", "a2"),
        ("SELECT substr('hello', -2), substr('hello', -k, 1) FROM a WHERE k = 2", "lo,l"),
        ("SELECT 100 * ((1 + 0.5) ^ 2)", "225.0"),
        (
            "SELECT coalesce(1e-20, 0.0), CASE WHEN k > 1 THEN 0.5 ELSE 1e20 END FROM a WHERE k = 1",
            "1e-20,1e20",
        ),
        ("SELECT x FROM (SELECT coalesce(10 / 3, 0.0) x) WHERE x * 3 = 10.0", "3.3333333333333335"),
        ("SELECT 1.5 x UNION ALL SELECT 1e-20 ORDER BY x", "1e-20 1.5"),
        ("SELECT count(*) FROM a WHERE 1e-20 * k IN (SELECT 0.0)", "0"),
        ("SELECT count(*) FROM (SELECT 1e-20 x) l JOIN (SELECT 0.0 x) r USING (x)", "0"),
        ("SELECT k FROM a WHERE k + 2 IN (SELECT max(k) FROM b) OR s = 'a9'", "1"),
        ("SELECT a.s FROM a JOIN b USING (k) WHERE k = 2 AND 3 IN (SELECT k FROM b)", "a2"),
        (
            "SELECT k FROM (SELECT * FROM b LEFT JOIN (SELECT k FROM a) a USING (k) LEFT JOIN (SELECT 3 k) c USING (k)) ORDER BY 1",
            "2 3 NULL",
        ),
        ("SELECT k::text, k, count(*) FROM a GROUP BY ALL ORDER BY count(*), k LIMIT 1", "1,1,1"),
        (&format!("SELECT k{} FROM a WHERE k = 1", " + k".repeat(49)), "50"),
        ("SELECT s FROM a WHERE f = 10.357019999999999", "a2"),
        ("SELECT s FROM a WHERE f IN (10.357019999999999, 1.5, 2.5, 3.5)", "a2"),
        ("SELECT a.s FROM a JOIN b ON a.k = b.k JOIN b c ON (a.f IS NOT DISTINCT FROM c.f)", "a2"),
        (
            "SELECT a.s FROM a JOIN b ON (a.k IS NOT DISTINCT FROM b.k) JOIN a c ON a.s = c.s ORDER BY 1",
            "a2 a3",
        ),
        (
            "SELECT a.s, b.s FROM a LEFT JOIN b ON a.f = b.k
             RIGHT JOIN (SELECT * FROM b WHERE k = 2) c ON b.s = c.s AND b.k + 1 = c.k + 1",
            "a1,b1",
        ),
    ] {
        assert_eq!(rows(&session, sql).map(|rows| rows.join(" ")), Ok(wanted.to_owned()), "{sql}");
    }
}

#[test]
fn a_lookup_gives_the_rows_that_all_the_optimizers_rules_do() {
    let (_twins, session) = pair();
    let joins = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN"];
    let items = ["a.s, 1", "count(*), sum(a.k), avg(a.f)", "count(DISTINCT a.k)", "a.k, max(a.s)"];
    for (join, item) in joins.iter().flat_map(|join| items.map(|item| (join, item))) {
        for on in ["a.k = b.k", "b.s = a.s", "a.f = b.k"] {
            let sorted = |condition: &str| {
                let groups = if item.starts_with("a.k") { "GROUP BY 1" } else { "" };
                let sql = format!("SELECT {item} FROM a {join} b ON {on} {condition} {groups}");
                let mut found = rows(&session, &sql).unwrap();
                found.sort();
                found
            };
            assert_eq!(sorted(""), sorted("WHERE true"), "{item}, {join}, {on}");
        }
    }
}

#[test]
fn what_datafusion_would_get_wrong_is_refused() {
    let (_twins, session) = pair();
    for (sql, advice) in [
        ("SELECT k FROM a RIGHT JOIN b USING (k)", "coalesce"),
        ("SELECT k FROM (a FULL JOIN b USING (k))", "coalesce"),
        ("SELECT 100 * (1 + 0.05) ^ 2", "power(a, b)"),
        ("SELECT count(*) FROM a POSITIONAL JOIN b", "CROSS JOIN"),
        ("SELECT * ILIKE 'k' FROM a", "name them"),
        ("PREPARE p AS SELECT count(*) FROM a", "no prepared statements"),
        ("EXPLAIN ANALYZE COPY (SELECT 1) TO 'never.csv'", "only reads"),
        ("SELECT k FROM a -- note\rWHERE k = 1", "CR alone"),
        ("SELECT k FROM a EXCEPT ALL SELECT k FROM b", "leave out ALL"),
    ] {
        assert!(rows(&session, sql).unwrap_err().contains(advice), "{sql}");
    }
}
