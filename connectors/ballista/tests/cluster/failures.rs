//! A lost process gives the right rows or an error that says so, and never fewer rows.

use std::time::Duration;

use skipstone::QueryOptions;
use skipstone_ballista::Cluster;

use crate::servers::{Database, SHARED, Servers, interrupt_after, lines, shuffled};

/// Three shuffles, of many tasks each.
const LONG: &str =
    "SELECT a.day, count(*), max(b.note) FROM events a JOIN events b USING (user_id) GROUP BY 1";

/// The answer, if the `victims` are killed once both executors have written some of a `stage`.
fn killing(shop: &Database, victims: &[usize], stage: usize) -> Result<Vec<String>, String> {
    let mut servers = Servers::start(2, 6);
    let rows =
        shop.start(&Cluster { partitions: 24, ..servers.cluster.clone() }, LONG, &shuffled());
    let query = std::thread::spawn(|| lines(rows));
    while servers.executors_in(stage) < 2 && servers.executors_in(stage + 1) == 0 {
        assert!(!query.is_finished(), "the query ended first: {:?}", query.join());
        std::thread::sleep(Duration::from_millis(1));
    }
    // Long enough for the scheduler to hear of a finished task.
    std::thread::sleep(Duration::from_millis(60));
    victims.iter().for_each(|&victim| servers.processes[victim].kill().unwrap());
    query.join().unwrap()
}

#[test]
fn the_work_of_a_killed_executor_is_done_again_and_counts_once() {
    let shop = Database::shop();
    let wanted = shop.local(LONG).unwrap();
    std::thread::scope(|scope| {
        // In a scan, and in the join, which reads from the victim and is read by a later stage.
        for stage in [1, 3] {
            let (shop, wanted) = (&shop, &wanted);
            scope.spawn(move || assert_eq!(killing(shop, &[1], stage).as_ref(), Ok(wanted)));
        }
    });
}

#[test]
fn losing_every_executor_or_the_scheduler_is_an_error() {
    let shop = Database::shop();
    for (victims, cause) in [(&[1, 2][..], "executor"), (&[0], "lost the scheduler")] {
        let error = killing(&shop, victims, 1).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn losing_an_executor_with_part_of_the_result_is_an_error() {
    let (shop, mut servers) = (Database::shop(), Servers::start(2, 6));
    let mut rows = shop.start(&servers.cluster, "SELECT * FROM events", &QueryOptions::default());
    rows.next().unwrap().unwrap();
    for executor in &mut servers.processes[1..] {
        executor.kill().and_then(|()| executor.wait()).unwrap();
    }
    assert!(lines(rows).unwrap_err().contains("lost an executor"));
}

#[test]
fn a_cancelled_query_gives_its_executors_back() {
    let (shop, servers) = (Database::shop(), Servers::start(1, 20));
    let endless = "SELECT sum(a.day + b.day + c.day) FROM events a, days b, events c";
    let error = lines(shop.start(&servers.cluster, endless, &interrupt_after(2)));
    assert!(error.unwrap_err().contains("interrupted"));
    let next = "SELECT max(note) FROM events";
    assert_eq!(lines(shop.start(&servers.cluster, next, &shuffled())).ok(), shop.local(next));
}

#[test]
fn a_cluster_without_executors_says_so() {
    let servers = Servers::start(0, 6);
    let rows =
        Database::shop().start(&servers.cluster, "SELECT * FROM days", &QueryOptions::default());
    assert!(lines(rows).unwrap_err().contains("has no executors"));
}

#[test]
fn an_executors_error_reaches_the_client() {
    let shop = Database::shop();
    let events = skipstone::Table::open(shop.directory.path().join("events")).unwrap();
    std::fs::remove_file(events.segment_path(4)).unwrap();
    let error = lines(shop.start(&SHARED.cluster, "SELECT max(note) FROM events", &shuffled()))
        .unwrap_err();
    assert!(error.contains("the file is missing") && !error.contains("DataFusionError"), "{error}");
    shop.check("SELECT count(*) FROM users", &shuffled());
}

#[test]
fn deep_query_runs_or_is_refused_and_kills_no_server() {
    let database = Database::shop();
    let terms: Vec<_> =
        (0..900).map(|value| format!("day % 999 = {value} AND week + {value} > 9")).collect();
    database.check(&format!("SELECT count(*) FROM days WHERE {}", terms.join(" OR ")), &shuffled());
    let sql = format!("SELECT max({}day{}) FROM days", "sin(".repeat(40), ")".repeat(40));
    let error = lines(database.start(&SHARED.cluster, &sql, &shuffled())).unwrap_err();
    assert!(error.contains("nested operators and expressions"), "{error}");
}
