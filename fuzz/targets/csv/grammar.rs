//! Does the loader split a file as the `csv` crate does?
//!
//! The file is put under a header of its own width, which leaves the loader nothing to guess. The
//! crate forgives misplaced quotes and the loader must not, so each field is written out again and
//! compared with the file.

use skipstone_loader::{Empties, Header, LoadOptions};

use crate::table::{Table, Value};

pub fn check(body: &[u8], delimiter: u8, chosen: &LoadOptions) {
    // The crate would take it for a byte order mark, which under a header it is not.
    if body.starts_with("\u{feff}".as_bytes()) {
        return;
    }
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    let records: Vec<_> = builder.from_reader(body).byte_records().map(Result::unwrap).collect();
    let Some(width) = records.first().map(csv::ByteRecord::len) else { return };

    let names: Vec<_> = (0..width).map(|field| format!("c{field}").into_bytes()).collect();
    // A row that repeats the header may be left out.
    let is_header = |record: &csv::ByteRecord| {
        record.iter().zip(&names).all(|(field, name)| field.ends_with(name))
    };
    if records.iter().any(is_header) {
        return;
    }
    let file = [&names.join(&delimiter), &b"\n"[..], body].concat();
    let options = LoadOptions {
        all_text: true,
        header: Header::Present,
        delimiter: Some(delimiter),
        trim: Some(false),
        empty_rows: Empties::Keep,
        empty_columns: Empties::Keep,
        chunk_bytes: chosen.chunk_bytes,
        rejects: chosen.rejects.clone(),
        ..LoadOptions::default()
    };
    let loaded = Table::read(&file, &options).and_then(|table| {
        let row = |row: usize| table.values.iter().map(|column| column[row].clone()).collect();
        // The crate skips the blank lines of a single column.
        let rows = (0..table.values[0].len()).map(row).filter(|row: &Vec<_>| *row != [Value::Null]);
        if table.rejects.is_empty() { Ok(rows.collect()) } else { Err(table.rejects.clone()) }
    });
    match strict_rows(body, &records, width)
        .filter(|rows| rows.iter().all(|row| row.len() == width))
    {
        Some(rows) => assert_eq!(loaded, Ok(rows)),
        None => assert!(loaded.is_err(), "a malformed file was read as {loaded:?}"),
    }
}

/// The records as values, or `None` if the crate had to forgive something or the text is invalid.
fn strict_rows(
    mut rest: &[u8],
    records: &[csv::ByteRecord],
    width: usize,
) -> Option<Vec<Vec<Value>>> {
    let mut rows = Vec::new();
    for record in records {
        rest = &rest[rest.iter().position(|byte| !b"\r\n".contains(byte))?..];
        // Between rows of several fields, a line of spaces is a blank line.
        let is_blank =
            width > 1 && record.len() == 1 && record[0].trim_ascii().is_empty() && rest[0] != b'"';
        let mut row = Vec::new();
        for field in record {
            let text = str::from_utf8(field).ok()?;
            let written = match rest.first() {
                Some(b'"') => format!("\"{}\"", text.replace('"', "\"\"")),
                _ => text.to_owned(),
            };
            rest = rest.strip_prefix(written.as_bytes())?.get(1..).unwrap_or_default();
            row.push(if written.is_empty() { Value::Null } else { Value::Text(text.into()) });
        }
        rows.extend((!is_blank).then_some(row));
    }
    Some(rows)
}
