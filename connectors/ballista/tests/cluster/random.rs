//! Seeded random joins, and the forms that need all of a side in one place.

use skipstone::{FilterScope, QueryOptions};
use skipstone_tests::for_cases;
use skipstone_tests::generate::{SqlCase, tiny_layout};

use crate::servers::{Database, SHARED, lines, shuffled};

#[test]
fn random_joins_give_the_rows_of_one_process() {
    let (mut compared, mut global, mut local) = (0, 0, 0);
    for_cases(15, |rng| {
        let (case, database) = (SqlCase::new(rng), Database::new());
        for (name, rows) in &case.tables {
            rows.store_at(&database.directory.path().join(name), tiny_layout(rng, rows));
        }
        for _ in 0..8 {
            let sql = case.query(rng);
            // Every filter that is safe is made.
            let options = if rng.bool() { shuffled() } else { QueryOptions::default() };
            let options = QueryOptions { global_filter_min_removed: 0.0, ..options };
            let Some(wanted) = database.local(&sql) else { continue };
            let mut rows = database.start(&SHARED.cluster, &sql, &options);
            let (found, profile) = (lines(&mut rows), rows.profile());
            // DataFusion's cast of a far time fails, unless the rows are never asked for.
            let is_cast =
                |error: &String| error.contains("Cannot cast") || error.contains("Overflow");
            if found.as_ref().is_err_and(is_cast) {
                continue;
            }
            assert_eq!(found, Ok(wanted), "{sql}\n{options:?}\n{profile}");
            let filters = || profile.scans.iter().flat_map(|scan| &scan.runtime_filters);
            compared += 1;
            global += usize::from(filters().any(|filter| filter.scope == FilterScope::Global));
            local += usize::from(filters().any(|filter| filter.scope == FilterScope::Local));
        }
    });
    assert!(
        compared > 80 && global > compared / 4 && local > compared / 20,
        "{compared} {global} {local}"
    );
}

#[test]
fn what_needs_a_whole_side_gets_it() {
    let shop = Database::shop();
    for sql in [
        "SELECT count(*), count(e.day) FROM towns t LEFT JOIN events e ON e.user_id + 1990 < t.town_id * 50 AND e.day = 50",
        "SELECT town FROM towns t WHERE NOT EXISTS (SELECT 1 FROM events WHERE day < t.town_id - 40)",
        "SELECT count(*) FROM events WHERE user_id NOT IN (SELECT nullif(user_id, 9999) FROM users WHERE town_id > 0)",
        "SELECT count(*) FROM events WHERE day > (SELECT avg(day) FROM days)",
        "SELECT count(*), count(day) FROM users FULL JOIN (SELECT * FROM events WHERE day = 3) e ON e.user_id = users.user_id",
        "SELECT count(*) FROM (SELECT note FROM events LIMIT 2500)",
        "SELECT day, max(n) FROM (SELECT day, row_number() OVER (PARTITION BY day ORDER BY note) n FROM events) GROUP BY day",
        "SELECT day FROM days UNION ALL SELECT max(day) FROM events UNION ALL SELECT 7",
        "SELECT count(*) FROM events a JOIN events b USING (note), towns WHERE a.day = 1",
        "SELECT day FROM days UNION ALL SELECT day FROM events WHERE day > 500 UNION ALL SELECT count(*) FROM events",
        "SELECT 1 + 1",
    ] {
        shop.check(sql, &QueryOptions::default());
    }
}

#[test]
fn an_order_holds_across_tasks() {
    let shop = Database::shop();
    let sql = "SELECT user_id FROM events ORDER BY user_id DESC";
    let rows = shop.start(&SHARED.cluster, sql, &QueryOptions::default());
    let column = |batch: datafusion::arrow::array::RecordBatch| {
        datafusion::common::cast::as_int64_array(batch.column(0)).unwrap().values().to_vec()
    };
    let users: Vec<i64> = rows.flat_map(|batch| column(batch.unwrap())).collect();
    assert!(users.len() == 20_000 && users.is_sorted_by(|a, b| a >= b));
}
