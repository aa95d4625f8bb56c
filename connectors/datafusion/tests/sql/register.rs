//! A context given to `register` keeps its state, and loses DataFusion's unsound rewrites.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use datafusion::physical_plan::displayable;
use datafusion::prelude::{SessionConfig, SessionContext};
use skipstone::{Interrupt, QueryOptions, Table};
use skipstone_datafusion::{SkipstoneTable, register};
use skipstone_tests::{Relation, layout};
use tokio::runtime::Builder;

use crate::twins::Twins;

fn create_database() -> Twins {
    Twins::new().store("t", &Relation::of("k", "int64", 0..1000), layout(10, 100, &[]))
}

#[test]
fn constant_filter_stays_above_grand_total() {
    let sql = "SELECT * FROM (SELECT count(*) FROM t) WHERE (SELECT min(k) > 5 FROM t)";
    assert_eq!(create_database().answer(sql).unwrap().rows, Vec::<String>::new());
}

#[tokio::test]
async fn aggregate_filter_does_not_reach_scan() {
    let directory = tempfile::tempdir().unwrap();
    Relation::of("k", "int64", 0..1000).store_at(&directory.path().join("t"), layout(10, 100, &[]));
    let (registered, bare) = (SessionContext::new(), SessionContext::new());
    register(&registered, directory.path()).unwrap();
    let table = Table::open(directory.path().join("t")).unwrap();
    bare.register_table("t", Arc::new(SkipstoneTable::new(table))).unwrap();
    for context in [registered, bare] {
        let query =
            context.sql("SELECT min(k) FILTER (WHERE k > 900), min(k) FROM t").await.unwrap();
        let plan =
            displayable(&*query.create_physical_plan().await.unwrap()).indent(false).to_string();
        assert!(plan.contains("SkipstoneExec") && !plan.contains("dynamic_filters"), "{plan}");
    }
}

#[tokio::test]
async fn prepared_statement_is_not_dropped() {
    let (directory, context) = (tempfile::tempdir().unwrap(), SessionContext::new());
    context.sql("PREPARE one AS SELECT 1").await.unwrap();
    let error = register(&context, directory.path()).unwrap_err();
    assert!(error.to_string().contains("before PREPARE"), "{error}");
    assert_eq!(context.sql("EXECUTE one").await.unwrap().count().await.unwrap(), 1);
}

/// The scan's first check for an interrupt blocks until the query has been dropped, which the
/// runtime's only thread can do only if the scan is not on it.
#[test]
fn scan_yields_and_stops_when_dropped() {
    let database = create_database();
    let is_dropped = Arc::new(AtomicBool::new(false));
    let (started_sender, started) = mpsc::channel();
    let is_released = Arc::clone(&is_dropped);
    let interrupt = Interrupt::new(move || {
        started_sender.send(()).unwrap();
        while !is_released.load(Ordering::SeqCst) {
            std::thread::yield_now();
        }
        false
    });
    let options =
        QueryOptions { interrupt: Some(interrupt), threads: Some(1), ..Default::default() };
    let context =
        SessionContext::new_with_config(SessionConfig::new().with_extension(Arc::new(options)));
    register(&context, database.path()).unwrap();
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let plan = runtime.block_on(async {
        let query = context.sql("SELECT k FROM t WHERE k <> 7").await.unwrap();
        let plan = query.create_physical_plan().await.unwrap();
        let task =
            tokio::spawn(datafusion::physical_plan::collect(Arc::clone(&plan), context.task_ctx()));
        while started.try_recv().is_err() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
        plan
    });
    is_dropped.store(true, Ordering::SeqCst);
    // Dropping the runtime waits for its blocking threads.
    drop(runtime);
    assert_eq!(started.try_iter().count(), 0, "the caller's interrupt was checked after the drop");
    let page_count: u64 =
        skipstone_datafusion::profile(&plan).scans.iter().map(|scan| scan.pages_read).sum();
    assert!(page_count < 100, "{page_count} pages were read");
}
