//! Random input gives the same answer as a model, wherever the chunks are cut.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use skipstone_loader::{Header, LoadOptions};

use crate::{NULL, read_once};

fn options(delimiter: u8, chunk_bytes: usize) -> LoadOptions {
    let (delimiter, chunk_bytes) = (Some(delimiter), Some(chunk_bytes));
    LoadOptions { delimiter, chunk_bytes, header: Header::Present, ..LoadOptions::default() }
}

/// Writes a cell, leaving quotes inside it bare where that is allowed.
fn written(cell: &Option<String>, delimiter: char, always_quote: bool) -> String {
    let Some(text) = cell else { return String::new() };
    let needs_quotes =
        text.is_empty() || text.starts_with('"') || text.contains([delimiter, '\r', '\n']);
    if always_quote || needs_quotes {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.clone()
    }
}

fn plain_number(text: &str) -> &str {
    let trimmed =
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    if trimmed == "-0" { "0" } else { trimmed }
}

const CELLS: [&str; 33] = [
    "1.250",
    "1.50",
    "0.125",
    "-2,500",
    "1,250.50",
    "1.250.000",
    "$4",
    "€4",
    "(3)",
    "1 250",
    "03.05.2024",
    "",
    "NA",
    "0",
    "-3",
    "1.5",
    "1,5",
    "1,250",
    "1e3",
    "1e-12",
    "007",
    "NaN",
    "true",
    "9007199254740993",
    "18446744073709551615",
    "0.30000000000000004",
    "2024-01-02",
    "9999-01-02",
    "01/02/2024",
    "13/02/2024",
    "2024-01-02 03:04:05",
    "2024-01-02 03:04:05.000000006",
    "x",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_round_trips(
        rows in vec(vec((proptest::option::of("[aé\",;\t\r\n]{0,5}|[a\"]{60,70}"), any::<bool>()), 3), 0..40),
        delimiter in select(vec![b',', b';', b'\t', b'|']),
        line_end in select(vec!["\n", "\r\n", "\r"]),
        chunk_bytes in 1..400usize,
    ) {
        let separator = char::from(delimiter).to_string();
        let mut csv = ["a", "b", "c"].join(&separator);
        for row in &rows {
            let cells: Vec<_> = row.iter().map(|(cell, quote)| written(cell, delimiter.into(), *quote)).collect();
            csv = csv + line_end + &cells.join(&separator);
        }
        let options = LoadOptions { all_text: true, ..options(delimiter, chunk_bytes) };
        let value = |(cell, _): (Option<String>, bool)| cell.unwrap_or(NULL.into());
        let expected: Vec<Vec<_>> = rows.into_iter().map(|row| row.into_iter().map(value).collect()).collect();
        prop_assert_eq!(read_once(&[csv.as_bytes()], &options).unwrap().rows, expected);
    }

    #[test]
    fn numbers_keep_every_digit(cells in vec("-?(0|[1-9][0-9]{0,19})(\\.[0-9]{1,6})?", 1..8)) {
        let csv = format!("n\n{}", cells.join("\n"));
        let table = read_once(&[csv.as_bytes()], &options(b',', 16)).unwrap();
        prop_assert_ne!(&table.types[0], "text");
        for (row, cell) in table.rows.iter().zip(&cells) {
            prop_assert_eq!(plain_number(&row[0]), plain_number(cell));
        }
    }

    /// A long run of the first value fixes the guess, so the others meet the fast parsers.
    #[test]
    fn types_do_not_depend_on_where_values_fall(cells in vec(select(&CELLS[..]), 2..5)) {
        let csv = format!("c\n{}{}\n", format!("{}\n", cells[0]).repeat(100), cells.join("\n"));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let read = |chunk_bytes| {
            let table = pool.install(|| read_once(&[csv.as_bytes()], &options(b'\t', chunk_bytes))).unwrap();
            (table.types, table.rows)
        };
        prop_assert_eq!(read(1), read(1 << 16));
    }

    #[test]
    fn noise_gives_one_answer_at_any_chunk_size(body in "[1a\",,\r\n\n]{0,200}", chunk_bytes in 1..100usize) {
        let csv = format!("a,b\n{body}");
        let read = |bytes| read_once(&[csv.as_bytes()], &options(b',', bytes)).map(|table| table.rows);
        prop_assert_eq!(read(chunk_bytes), read(1 << 16));
    }

    #[test]
    fn noise_is_sieved_alike_at_any_chunk_size(body in "[1a \",,\r\n\n]{0,200}", chunk_bytes in 1..100usize, trim: bool) {
        let (csv, dir) = (format!("a,b\n{body}"), tempfile::tempdir().unwrap());
        let path = dir.path().join("bad");
        let read = |bytes| {
            let options = LoadOptions { trim: Some(trim), rejects: Some(path.clone()), ..options(b',', bytes) };
            (read_once(&[csv.as_bytes()], &options).unwrap().rows, std::fs::read_to_string(&path).unwrap())
        };
        let (rows, rejects) = read(chunk_bytes);
        let strict = read_once(&[csv.as_bytes()], &LoadOptions { trim: Some(trim), ..options(b',', 64) });
        prop_assert_eq!(strict.ok().map(|table| table.rows), rejects.is_empty().then(|| rows.clone()));
        prop_assert_eq!((rows, rejects), read(1 << 16));
    }
}
