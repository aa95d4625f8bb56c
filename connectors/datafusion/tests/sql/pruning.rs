//! Ordinary SQL skips pages, whichever engine runs the join.

use skipstone_tests::{Relation, layout};

use crate::twins::{Answer, Twins};

/// 10,000 events in 200 pages, ordered by `id` and scattered by `user_id`, and their users.
fn events() -> Twins {
    let events = Relation::of("id", "int64", 0..10_000);
    let events = events.and("user_id", "int64", (0..10_000).map(|n| n * 7919 % 5000));
    let users = Relation::of("user_id", "int64", 0..5000);
    let users = users.and("name", "text", (0..5000).map(|n| format!("user {n}")));
    Twins::new()
        .store("events", &events, layout(50, 2500, &["user_id"]))
        .store("users", &users, layout(50, 2500, &[]))
        .hold("wanted", &Relation::of("user_id", "int64", [17, 4242]))
}

#[track_caller]
fn prunes(twins: &Twins, sql: &str) -> Answer {
    let answer = twins.compare(sql).unwrap_or_else(|| panic!("DataFusion refuses {sql}"));
    assert!(!answer.rows.is_empty(), "{sql}");
    assert!(answer.scan("events").pages_read <= 20, "{sql}\n{}", answer.plan);
    answer
}

#[test]
fn joins_and_subqueries_go_to_skipstone() {
    let twins = events();
    for sql in [
        "SELECT name, count(*) FROM events JOIN users USING (user_id) WHERE name = 'user 7' GROUP BY 1",
        "SELECT id FROM users u, events e WHERE u.user_id = e.user_id AND upper(name) = 'USER 7'",
        "SELECT id FROM events WHERE user_id IN (SELECT user_id FROM wanted)",
        "SELECT id FROM events e WHERE EXISTS (SELECT 1 FROM wanted w WHERE w.user_id = e.user_id)",
        "SELECT id FROM events JOIN (SELECT max(user_id) AS last_user FROM users) m ON user_id = last_user",
        "SELECT id FROM wanted LEFT JOIN events USING (user_id)",
        "SELECT id FROM events JOIN wanted USING (user_id) WHERE id % 2 >= 0",
    ] {
        let answer = prunes(&twins, sql);
        assert!(!answer.plan.contains("HashJoinExec"), "{sql}\n{}", answer.plan);
    }
}

#[test]
fn keys_pass_through_an_aggregate() {
    let twins = events();
    let counts = "(SELECT user_id, count(*) n FROM events GROUP BY 1) c";
    let one_user = "(SELECT * FROM users WHERE name = 'user 7') u";
    for sql in [
        format!("SELECT n FROM {one_user} LEFT JOIN {counts} USING (user_id)"),
        format!("SELECT n FROM {counts} JOIN {one_user} USING (user_id)"),
        format!(
            "SELECT (SELECT max(id) FROM events e WHERE e.user_id = u.user_id) FROM {one_user}"
        ),
    ] {
        prunes(&twins, &sql);
    }
    let kept = format!("SELECT sum(n) FROM {counts} LEFT JOIN {one_user} USING (user_id)");
    assert_eq!(twins.compare(&kept).unwrap().rows, ["10000"]);
}

#[test]
fn filters_and_limits_reach_the_scan() {
    let twins = events();
    prunes(&twins, "SELECT id FROM events WHERE user_id IN (1, 2, 3, 4)");
    prunes(&twins, "SELECT sum(user_id) FROM events WHERE id BETWEEN 100 AND 300");
    let first = twins.answer("SELECT id FROM events LIMIT 3").unwrap();
    assert_eq!(first.rows, ["0", "1", "2"]);
    assert!(first.plan.contains("first 3 of events"), "{}", first.plan);
}

#[test]
fn datafusions_own_join_filters_the_scan() {
    let sql = "SELECT id FROM events e WHERE EXISTS
        (SELECT 1 FROM wanted w WHERE w.user_id = e.user_id AND w.user_id + e.id > 0)";
    let answer = prunes(&events(), sql);
    assert!(answer.plan.contains("HashJoinExec"), "{}", answer.plan);
}

#[test]
fn a_top_n_filters_the_scan() {
    let ids = Relation::of("id", "int64", 0..400_000);
    let twins = Twins::new().store("events", &ids, layout(1000, 20_000, &[]));
    let answer = twins.compare("SELECT id FROM events ORDER BY id LIMIT 3").unwrap();
    assert!(answer.scan("events").pages_read < 200, "{}", answer.plan);
}

#[test]
fn a_count_of_a_whole_table_reads_nothing() {
    let answer = events().compare("SELECT count(*), count(id) FROM events").unwrap();
    assert!(answer.profile.scans.is_empty(), "{}", answer.plan);
}

#[test]
fn explain_analyze_shows_the_funnel() {
    let answer = events().answer("EXPLAIN ANALYZE SELECT * FROM events WHERE id = 7").unwrap();
    assert!(answer.rows[0].contains("events=[200 "), "{}", answer.rows[0]);
}
