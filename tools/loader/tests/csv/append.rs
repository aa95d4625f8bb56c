//! An append accepts the files that one load accepts, and names the line of a value that it cannot.

use std::fs;
use std::path::Path;

use skipstone::Table;
use skipstone_loader::{LoadOptions, LoadReport, Mode, load};

use crate::{assert_mentions, pipe, shown};

fn append_cells(table: &Path, cells: &str, options: LoadOptions) -> Result<LoadReport, String> {
    let rows: String = cells.split('|').map(|cell| format!("1\t{cell}\n")).collect();
    let input = pipe("new.tsv", format!("id\tx\n{rows}"));
    let options = LoadOptions { mode: Mode::Append, ..options };
    load(table, vec![input], &options, |_| {}).map_err(|error| error.to_string())
}

fn format_last_column(table: &Path) -> String {
    let table = Table::open(table).unwrap();
    let batches = table.scan().execute().unwrap();
    let cells: Vec<_> = batches.flat_map(|batch| shown(batch.unwrap().column(1))).collect();
    format!("{}: {}", table.scan().column_type("x").unwrap(), cells.join("|"))
}

fn count_segment_files(table: &Path) -> usize {
    let paths = fs::read_dir(table).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "seg")).count()
}

#[test]
fn append_accepts_what_one_load_accepts() {
    for (first, second, expected) in [
        ("5", "NULL|n/a", "int64: 5|∅|∅"),
        ("2024-04-27", "NA", "date: 2024-04-27|∅"),
        ("5", "12e3", "int64: 5|12000"),
        ("5", "NaN", "float64: 5.0|NaN"),
        ("27/04/2024", "03/05/2024", "date: 2024-04-27|2024-05-03"),
        ("04/27/2024", "03/05/2024", "date: 2024-04-27|2024-03-05"),
        ("2,5", "1,250", "decimal(18,3): 2.500|1.250"),
        ("1.250,50|3,5", "1.250", "decimal(18,2): 1250.50|3.50|1250.00"),
        ("1,250,000", "1,250", "int64: 1250000|1250"),
        ("2.75", "0.30000000000000004", "decimal(18,17): 2.75000000000000000|0.30000000000000004"),
        ("2.10", "NaN|0.1", "float64: 2.1|NaN|0.1"),
        ("2.10", "1e-300", "float64: 2.1|1e-300"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let table = directory.path().join("t");
        append_cells(&table, first, LoadOptions::default()).unwrap();
        let before = format_last_column(&table);
        let dry_run = LoadOptions { dry_run: true, ..LoadOptions::default() };
        let predicted = append_cells(&table, second, dry_run).unwrap();
        assert_eq!((format_last_column(&table), count_segment_files(&table)), (before, 1));
        let report = append_cells(&table, second, LoadOptions::default()).unwrap();
        assert_eq!(report.columns, predicted.columns);
        assert_eq!(
            (format_last_column(&table), count_segment_files(&table)),
            (expected.to_owned(), 2)
        );
        assert!(skipstone::verify(&table).unwrap().damage.is_empty());
    }
}

#[test]
fn refused_append_names_line_and_value() {
    for (first, second) in [
        ("5", "2.5|five"),
        ("5", "6|007"),
        ("0.30000000000000004", "6|2024-01-01"),
        ("$5", "$6|€6"),
        ("5", "6|1,250"),
        ("2024-04-27", "2024-04-28 10:00|soon"),
        ("2024-04-27", "2024-04-28|03/05/2024"),
        ("27/04/2024", "03/05/2024|03.05.2024"),
        ("2024-04-27 10:00Z", "2024-04-28 10:00Z|2024-04-28 11:00"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let table = directory.path().join("t");
        append_cells(&table, first, LoadOptions::default()).unwrap();
        let before = format_last_column(&table);
        let message = append_cells(&table, second, LoadOptions::default()).unwrap_err();
        assert_mentions(
            &message,
            &["new.tsv, line 3, column 'x'", second.rsplit('|').next().unwrap()],
        );
        assert_eq!(format_last_column(&table), before);
    }
}

#[test]
fn incompatible_rows_can_be_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let (table, rejects) = (directory.path().join("t"), directory.path().join("bad"));
    append_cells(&table, "5", LoadOptions::default()).unwrap();
    let options = LoadOptions { rejects: Some(rejects.clone()), ..LoadOptions::default() };
    assert_eq!(append_cells(&table, "five|2.5|six", options).unwrap().rejected_rows, 2);
    assert_eq!(format_last_column(&table), "decimal(18,1): 5.0|2.5");
    assert_mentions(&fs::read_to_string(rejects).unwrap(), &["\"line\":2", "\"line\":4"]);
}

#[test]
fn date_order_is_forgotten_after_replace_or_contradiction() {
    let directory = tempfile::tempdir().unwrap();
    let table = directory.path().join("t");
    let append = |cells| append_cells(&table, cells, LoadOptions::default());
    append("27/04/2024").unwrap();
    let replace = LoadOptions { mode: Mode::Replace, ..LoadOptions::default() };
    load(&table, vec![pipe("iso.csv", "id,x\n1,2024-04-27\n")], &replace, |_| {}).unwrap();
    assert_mentions(&append("03/05/2024").unwrap_err(), &["--date-order"]);
    append("27/04/2024").and_then(|_| append("04/27/2024")).unwrap();
    assert_mentions(&append("03/05/2024").unwrap_err(), &["--date-order"]);
}

#[test]
fn appended_file_without_header_keeps_first_row() {
    let directory = tempfile::tempdir().unwrap();
    let (table, options) =
        (directory.path().join("t"), LoadOptions { mode: Mode::Append, ..LoadOptions::default() });
    for csv in ["007,ann\n008,bo\n", "A1,cy\n"] {
        load(&table, vec![pipe("new.csv", csv)], &options, |_| {}).unwrap();
    }
    assert_eq!(Table::open(table).unwrap().row_count(), 3);
}
