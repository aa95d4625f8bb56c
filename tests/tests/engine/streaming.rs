//! Results are streams: in order where promised, in bounded batches, and made only as asked for.

use std::sync::mpsc;

use arrow_array::RecordBatchIterator;
use arrow_schema::ArrowError;
use skipstone::{Error, JoinKind, Query, QueryOptions, col};
use skipstone_tests::{Plan, Relation, Stored, layout};

fn on_threads(threads: usize) -> QueryOptions {
    QueryOptions { threads: Some(threads), ..QueryOptions::default() }
}

/// Many segments, each large enough to be shared between threads.
fn many_pages() -> Stored {
    Relation::of("n", "int32", 0..24_000).store(layout(2, 1000, &[]))
}

#[test]
fn a_plain_scan_keeps_the_order_of_the_table_on_any_number_of_threads() {
    let stored = many_pages();
    let scan = Plan::scan("t", &stored);
    let plans = [scan.filter(col("t.n").not_eq(700)), scan.limit(9001), scan];
    for threads in [1, 2, 7] {
        plans.iter().for_each(|plan| drop(plan.check(&on_threads(threads))));
        plans[0].check_partitions(&QueryOptions::default(), threads);
    }
}

#[test]
fn a_limit_keeps_the_first_rows_however_they_are_partitioned() {
    let stored = many_pages();
    Plan::scan("t", &stored).limit(9001).check_partitions(&QueryOptions::default(), 4);
}

#[test]
fn one_partition_does_the_work_of_those_that_are_dropped() {
    let stored = many_pages();
    let mut last = stored.table.scan().partitions(4).unwrap().pop().unwrap();
    stored.relation.assert_rows(&stored.relation.drain(&mut last).unwrap(), false, "");
}

#[test]
fn an_exploding_join_streams_in_bounded_batches() {
    let side = |name, rows| Plan::batch(name, &Relation::of(name, "int32", vec![7; rows])).query();
    let joined = |rows| side("a", rows).join(JoinKind::Inner, side("b", rows), [("a", "b")]);
    assert_eq!(joined(700).count().unwrap(), 490_000);

    // All of these rows would take 20 GB.
    let mut rows = joined(50_000).options(on_threads(4)).execute().unwrap();
    for batch in rows.by_ref().take(20) {
        assert!((1..=65_536).contains(&batch.unwrap().num_rows()));
    }
    assert!(rows.profile().joins[0].output_rows < 5_000_000, "{}", rows.profile());
}

#[test]
fn a_scan_runs_only_a_little_ahead_of_its_reader_and_stops_at_a_limit() {
    let stored = many_pages();
    let mut rows = stored.table.scan().options(on_threads(2)).execute().unwrap();
    rows.next().unwrap().unwrap();
    let first = stored.relation.with_rows(stored.relation.rows[..3].to_vec());
    let limited = first.assert_answer_of(stored.table.scan().limit(3).options(on_threads(2)));
    for profile in [limited, rows.profile()] {
        assert!(profile.scans[0].pages_read < profile.scans[0].pages_total / 2, "{profile}");
    }
}

#[test]
fn dropping_a_result_lets_go_of_its_endless_input() {
    for threads in [1, 4] {
        let batch = Relation::of("n", "int32", 0..100).batch();
        let (schema, build) = (batch.schema(), Plan::batch("b", &Relation::of("m", "int32", [5])));
        let (held, released) = mpsc::channel::<()>();
        let endless = std::iter::repeat_with(move || {
            let _ = &held;
            Ok(batch.clone())
        });
        let probe = Query::from_reader("endless", RecordBatchIterator::new(endless, schema));
        let joined = probe.join(JoinKind::Inner, build.query(), [("n", "m")]);
        let mut rows = joined.options(on_threads(threads)).execute().unwrap();
        assert!(rows.next().unwrap().unwrap().num_rows() > 0);
        drop(rows);
        assert_eq!(released.recv(), Err(mpsc::RecvError));
    }
}

#[test]
fn an_input_that_fails_fails_the_query_from_either_side() {
    let rows = Relation::of("n", "int32", 0..10);
    let stream = |fails: bool| {
        let failure = fails.then(|| Err(ArrowError::ParseError("line 11".into())));
        let batches = [Ok(rows.batch())].into_iter().chain(failure);
        Query::from_reader("ids", RecordBatchIterator::new(batches, rows.schema()))
    };
    for probe_fails in [true, false] {
        let joined = stream(probe_fails).join(JoinKind::Inner, stream(!probe_fails), [("n", "n")]);
        let error = joined.count().unwrap_err();
        assert!(
            matches!(error, Error::Input { .. }) && error.to_string().contains("line 11"),
            "{error}"
        );
    }
}
