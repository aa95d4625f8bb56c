//! What must be run once is run once, however many tasks use it.

use skipstone::QueryOptions;

use crate::servers::{Database, SHARED, lines, shuffled};

#[test]
fn a_scalar_subquery_is_one_value_wherever_it_stands() {
    let shop = Database::shop();
    for sql in [
        "SELECT count(*) FROM events WHERE day + 1 > (SELECT max(day) FROM days)",
        "SELECT sum(day * (SELECT max(week) FROM days WHERE day < (SELECT count(*) FROM towns))) FROM events",
        "SELECT day, (SELECT 7 FROM days WHERE week > 99) FROM events WHERE user_id = 3",
        "SELECT count(*) FROM events e JOIN users u ON e.user_id = u.user_id + (SELECT min(week) + 1 FROM days)",
        "SELECT sum((day / (SELECT max(week) FROM days))::int) FROM events",
        "SELECT count(DISTINCT r) FROM (SELECT (SELECT random()) r FROM events)",
        "SELECT count(*) FROM events WHERE NOT day = (SELECT day FROM days WHERE week > 99) OR user_id = 3",
    ] {
        shop.check(sql, &shuffled());
    }
    let many = "SELECT count(*) FROM events WHERE day < (SELECT day FROM days)";
    let error = lines(shop.start(&SHARED.cluster, many, &QueryOptions::default())).unwrap_err();
    assert!(error.contains("more than one row"), "{error}");
}

#[test]
fn every_task_of_a_join_without_keys_sees_the_same_side() {
    let shop = Database::shop();
    for sql in [
        "SELECT count(DISTINCT r) FROM events, (SELECT random() r)",
        "SELECT count(DISTINCT d.day), count(*) FROM events, (SELECT day FROM days ORDER BY random() LIMIT 1) d",
        "SELECT count(*) FROM events, (SELECT avg(day) mean FROM events) WHERE day > mean",
    ] {
        shop.check(sql, &shuffled());
    }
}

#[test]
fn not_in_minds_nulls_with_any_subquery() {
    let shop = Database::shop();
    for sql in [
        "SELECT count(*) FROM events WHERE day NOT IN (SELECT day FROM days ORDER BY day LIMIT 5)",
        "SELECT count(*) FROM events WHERE day NOT IN (SELECT nullif(day, 2) FROM days ORDER BY day LIMIT 5)",
        "SELECT count(*) FROM events WHERE 500 NOT IN (SELECT nullif(day, 2) FROM days)",
        "SELECT count(*) FROM users u WHERE town_id NOT IN (SELECT nullif(week, 3) FROM days WHERE day = u.user_id)",
        "SELECT count(*) FROM events WHERE day NOT IN (SELECT day FROM days WHERE week = 1 AND random() < 2)",
        "SELECT count(*) FROM events WHERE user_id = 3 OR day NOT IN (SELECT nullif(day, 2) FROM days WHERE week = 0)",
    ] {
        shop.check(sql, &shuffled());
    }
}

#[test]
fn functions_of_session_run_on_executors() {
    let database = Database::shop();
    for sql in [
        "SELECT day % 3, median(user_id), quantile_cont(user_id, 0.25) FROM events GROUP BY 1",
        "SELECT sum(user_id % 7), max(round(user_id / 3, 1)), max(upper(note)), max(day::text) FROM events",
        "SELECT max(to_char(DATE '2024-01-01' + day, '%Y-%m')), max(substr(note, -3)) FROM events",
        "SET TimeZone = 'Asia/Tokyo'; SELECT sum(date_part('hour', (DATE '2024-01-01' + day)::timestamptz)) FROM events",
    ] {
        database.check(sql, &shuffled());
    }
}

#[test]
fn what_ballista_cannot_send_is_run_by_the_client() {
    let shop = Database::shop();
    shop.check("SELECT count(*) FROM events, range(3)", &shuffled());
    let chain =
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT day + 7 FROM c JOIN days ON day = n)
                 SELECT count(*) FROM events JOIN c ON day = n";
    shop.check(chain, &shuffled());
}
