//! Loading into a table: late values, progress, and what a failure leaves behind.

use std::fs;
use std::path::Path;

use arrow_array::RecordBatch;
use skipstone::{Table, WriteOptions};
use skipstone_loader::{Input, LoadOptions, LoadReport, Phase, Progress, Result, load};

use crate::{assert_mentions, pipe, shown};

const ROWS: u64 = 3_000;

fn csv_ending_in(usual: &str, last: &str) -> String {
    let rows: String = (1..ROWS).map(|id| format!("{id},{usual}\n")).collect();
    format!("id,amount\n{rows}{ROWS},{last}\n")
}

/// On one thread, with many chunks and segments.
fn load_in_pieces(
    table: &Path,
    input: Input,
    dry_run: bool,
) -> (Result<LoadReport>, Vec<Progress>) {
    let write = WriteOptions { page_rows: 64, segment_rows: 512, ..WriteOptions::default() };
    let options = LoadOptions { chunk_bytes: Some(256), dry_run, write, ..LoadOptions::default() };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut steps = Vec::new();
    (pool.install(|| load(table, vec![input], &options, |step| steps.push(step))), steps)
}

fn stored_rows(table: &Path) -> Vec<(String, String)> {
    let rows = |batch: RecordBatch| shown(batch.column(0)).into_iter().zip(shown(batch.column(1)));
    let batches = Table::open(table).unwrap().scan().execute().unwrap();
    batches.map(Result::unwrap).flat_map(rows).collect()
}

#[test]
fn the_last_value_of_a_file_or_a_pipe_decides_the_type() {
    // The usual value and the last as written, the type, and the two as stored.
    for (usual, last, expected, stored) in [
        ("3", "5", "int64", ["3", "5"]),
        ("3", "NA", "int64", ["3", "∅"]),
        ("3", "\"5\"", "int64", ["3", "5"]),
        ("3", "2.75", "decimal(18,2)", ["3.00", "2.75"]),
        ("3", "89000000000000000001", "decimal(38,0)", ["3", "89000000000000000001"]),
        ("4109", "04109", "text", ["4109", "04109"]),
        ("3.10", "B4", "text", ["3.10", "B4"]),
        ("3.1", "3.10", "text", ["3.1", "3.10"]),
        ("980", "\"$1,250\"", "int64", ["980", "1250"]),
        ("NA", "ZA", "text", ["NA", "ZA"]),
        ("TRUE", "maybe", "text", ["TRUE", "maybe"]),
        ("", "7", "int64", ["∅", "7"]),
        ("a", "\"b,\n\"\"c\"\"\"", "text", ["a", "b,\n\"c\""]),
        ("03/04/2024", "27/04/2024", "date", ["2024-04-03", "2024-04-27"]),
        (
            "2024-04-03",
            "2024-04-03 09:30",
            "timestamp",
            ["2024-04-03T00:00:00", "2024-04-03T09:30:00"],
        ),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let (csv, path) = (csv_ending_in(usual, last), dir.path().join("in.csv"));
        fs::write(&path, &csv).unwrap();
        for (name, input) in [("file", Input::path(&path)), ("pipe", pipe("stdin", &csv))] {
            let table = dir.path().join(name);
            let (report, steps) = load_in_pieces(&table, input, false);
            let (report, size) = (report.unwrap(), csv.len() as u64);
            assert_eq!(report.columns[1].column_type.to_string(), expected);
            assert_eq!((report.rows, report.input_bytes), (ROWS, size));
            assert!(usual != "3" || report.reread == (expected != "int64"));
            let rows =
                (1..=ROWS).map(|id| (id.to_string(), stored[usize::from(id == ROWS)].to_owned()));
            assert!(stored_rows(&table).into_iter().eq(rows), "{last}");
            let phase = if report.reread { Phase::Reloading } else { Phase::Loading };
            let done = Progress { phase, bytes_read: size, bytes_total: Some(size), rows: ROWS };
            assert_eq!(steps.last(), Some(&done));
        }
    }
}

#[test]
fn a_bad_row_or_a_dry_run_leaves_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let table = dir.path().join("t");
    let (failed, _) = load_in_pieces(&table, pipe("stdin", csv_ending_in("1", "1,2")), false);
    assert_mentions(&failed.unwrap_err().to_string(), &["stdin, line 3001"]);
    let report = load_in_pieces(&table, pipe("stdin", csv_ending_in("1", "x")), true).0.unwrap();
    assert_eq!((report.rows, report.table_bytes), (ROWS, None));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn a_dry_run_fails_where_a_load_would() {
    let dir = tempfile::tempdir().unwrap();
    load_in_pieces(&dir.path().join("taken"), pipe("stdin", "a\n1\n"), false).0.unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    for (table, last) in [("taken", "2"), ("file/t", "2"), ("t", "2,3"), ("t", "\"2")] {
        let [dry, real] = [true, false].map(|dry_run| {
            let input = pipe("stdin", csv_ending_in("1", last));
            load_in_pieces(&dir.path().join(table), input, dry_run).0.unwrap_err().to_string()
        });
        assert_eq!(dry, real);
    }
}
