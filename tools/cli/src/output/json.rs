//! Rows as JSON objects, in one array or one to a line.
//!
//! Numbers keep every digit. JSON has no NaN or infinity, so those are strings, as times are.

use super::ResultRows;
use anyhow::Result;

use super::cells::{Cell, Cells};
use super::{Destination, stream};

pub fn write_lines(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let write_row = object_writer(rows, "", "\n");
    stream(rows, write_row, |text| out.write(text))
}

pub fn write_array(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let write_row = object_writer(rows, ",\n", "");
    out.write(b"[")?;
    let mut first = true;
    // The first row has no comma before it.
    stream(rows, write_row, |text| out.write(&text[usize::from(std::mem::take(&mut first))..]))?;
    out.write(if first { b"]\n" } else { b"\n]\n" })
}

fn object_writer(
    rows: &dyn ResultRows,
    before: &'static str,
    after: &'static str,
) -> impl Fn(&[Cells], usize, &mut Vec<u8>) + use<> {
    let schema = rows.schema();
    let names = schema.fields().iter().map(|field| serde_json::Value::from(field.name().as_str()));
    let label =
        |(at, name)| if at == 0 { format!("{before}{{{name}:") } else { format!(",{name}:") };
    let labels: Vec<String> = names.enumerate().map(label).collect();
    move |columns, row, out| {
        for (label, column) in labels.iter().zip(columns) {
            out.extend_from_slice(label.as_bytes());
            write_value(column, row, out);
        }
        out.push(b'}');
        out.extend_from_slice(after.as_bytes());
    }
}

pub fn write_value(column: &Cells, row: usize, out: &mut Vec<u8>) {
    let start = out.len();
    match column.write(row, out) {
        Cell::Null => out.extend_from_slice(b"null"),
        Cell::Text(text) => {
            // Writing a string to a vector cannot fail.
            let _ = serde_json::to_writer(out, &String::from_utf8_lossy(text));
        }
        Cell::Bare => {}
        Cell::Word => {
            out.insert(start, b'"');
            out.push(b'"');
        }
    }
}
