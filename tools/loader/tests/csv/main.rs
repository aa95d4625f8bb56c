//! The loader through its public API. Every case is read both whole and in tiny chunks.

#![cfg(test)]

mod amounts;
mod append;
mod errors;
mod forms;
mod inputs;
mod key_files;
mod layout;
mod partitions;
mod properties;
mod rejects;
mod tables;
mod traps;
mod types;

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use skipstone_loader::{Input, LoadOptions, read};

const NULL: &str = "∅";

#[derive(Debug, PartialEq)]
struct Loaded {
    names: Vec<String>,
    types: Vec<String>,
    rows: Vec<Vec<String>>,
    decisions: String,
}

fn pipe(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input::reader(name, Cursor::new(bytes.as_ref().to_vec()))
}

/// Zoned timestamps are shown in UTC.
fn shown(array: &ArrayRef) -> Vec<String> {
    let array = match array.data_type() {
        DataType::Timestamp(unit, _) => {
            arrow_cast::cast(array, &DataType::Timestamp(*unit, None)).unwrap()
        }
        _ => Arc::clone(array),
    };
    let formatter = ArrayFormatter::try_new(&array, &FormatOptions::new().with_null(NULL)).unwrap();
    (0..array.len()).map(|row| formatter.value(row).to_string()).collect()
}

fn read_once(files: &[&[u8]], options: &LoadOptions) -> Result<Loaded, String> {
    let inputs = (1..).zip(files).map(|(n, bytes)| pipe(&format!("{n}.csv"), bytes)).collect();
    let reader = read(inputs, options).map_err(|error| error.to_string())?;
    let (names, types) =
        reader.columns().into_iter().map(|c| (c.name, c.column_type.to_string())).unzip();
    let decisions = reader.decisions().iter().map(|decision| format!("{decision}\n")).collect();
    let (row_count, mut rows) = (reader.row_count(), Vec::new());
    for batch in reader {
        let batch = batch.map_err(|error| error.to_string())?;
        let columns: Vec<_> = batch.columns().iter().map(shown).collect();
        rows.extend(
            (0..batch.num_rows()).map(|row| columns.iter().map(|c| c[row].clone()).collect()),
        );
    }
    assert_eq!(rows.len() as u64, row_count);
    Ok(Loaded { names, types, rows, decisions })
}

fn read_files(files: &[&[u8]], options: &LoadOptions) -> Result<Loaded, String> {
    let whole = read_once(files, options);
    let chunked = read_once(files, &LoadOptions { chunk_bytes: Some(1), ..options.clone() });
    assert_eq!(whole, chunked);
    whole
}

fn read_with(csv: impl AsRef<[u8]>, options: &LoadOptions) -> Result<Loaded, String> {
    read_files(&[csv.as_ref()], options)
}

fn loaded(csv: impl AsRef<[u8]>) -> Loaded {
    read_with(csv, &LoadOptions::default()).unwrap()
}

/// The names and the rows on one line.
fn shows(table: &Loaded) -> String {
    let rows: Vec<_> = table.rows.iter().map(|row| row.join(",")).collect();
    format!("{}: {}", table.names.join(","), rows.join(" / "))
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is missing from {message:?}");
    }
}
