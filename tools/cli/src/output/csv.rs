//! Rows as CSV that loads back: NULL is an empty field, and empty text is `""`.
//!
//! Text is written exactly as stored, and quoted only where it must be. Most readers skip a blank
//! line, so in a single column NULL is `""` too, wherever that loads back as NULL.

use anyhow::Result;
use arrow_array::RecordBatch;
use skipstone::ColumnType;
use skipstone_loader::is_plain_name;

use super::cells::{Cell, Cells};
use super::{Destination, ResultRows, stream_batches};

/// How much of a single text column is held back to see whether it has empty text.
const MAX_LOOKAHEAD_BYTES: usize = 64 << 20;
/// So many bytes of values are within the loader's sample, even if quoting doubles them.
const SAMPLE_BYTES: usize = 16 << 10;

pub fn write(rows: &mut dyn ResultRows, out: &mut Destination) -> Result<()> {
    let schema = rows.schema();
    let (mut batches, mut lookahead) =
        (std::iter::from_fn(|| rows.next_batch()).fuse(), Vec::new());
    let (quotes_null, quotes_header) = match &schema.fields()[..] {
        [only] => match ColumnType::from_arrow(only.data_type()) {
            Some(ColumnType::Text | ColumnType::Binary) => {
                let quotes =
                    is_plain_name(only.name()) && can_quote_nulls(&mut batches, &mut lookahead)?;
                (quotes, quotes)
            }
            _ => (true, false),
        },
        _ => (false, false),
    };
    let mut header = Vec::new();
    for field in schema.fields() {
        let name = field.name();
        // Bare at the top of a file, these would pass for a mark of its encoding, dialect or format.
        match quotes_header
            || name.starts_with('\u{feff}')
            || name.starts_with("sep=")
            || name.contains(char::is_control)
        {
            true => write_quoted(name.as_bytes(), &mut header),
            false => write_text(name.as_bytes(), &mut header),
        }
        header.push(b',');
    }
    end_row(&mut header);
    out.write(&header)?;

    let mut ends_with_null_row = false;
    let batches = lookahead.into_iter().map(Ok).chain(batches).inspect(|batch| {
        if let Some(batch) = batch.as_ref().ok().filter(|batch| batch.num_rows() > 0) {
            let mut last_cells = batch.columns().iter().map(|c| c.slice(batch.num_rows() - 1, 1));
            ends_with_null_row = last_cells.all(|cell| cell.logical_null_count() == 1);
        }
    });
    let write_line = |columns: &[Cells], row, out: &mut Vec<u8>| {
        let start = out.len();
        write_row(columns, row, out);
        if quotes_null && out.len() == start + 1 {
            out.splice(start..start, *b"\"\"");
        }
    };
    // The line break of a row of bare delimiters waits for the next row. At the end it is left out,
    // which tells the row from the empty ones that spreadsheets leave below a table.
    let mut owes_line_break = false;
    stream_batches(batches, write_line, |text| {
        if std::mem::take(&mut owes_line_break) {
            out.write(b"\n")?;
        }
        owes_line_break = text.ends_with(b",\n");
        out.write(&text[..text.len() - usize::from(owes_line_break)])
    })?;
    if owes_line_break && !ends_with_null_row { out.write(b"\n") } else { Ok(()) }
}

/// Moves `batches` of one text column to `lookahead`, and returns whether it has NULLs that can be
/// written as `""`. That needs the whole column, no empty text, and an unquoted value near the top.
fn can_quote_nulls(
    batches: &mut impl Iterator<Item = Result<RecordBatch>>,
    lookahead: &mut Vec<RecordBatch>,
) -> Result<bool> {
    let (mut has_null, mut has_unquoted_value) = (false, false);
    let (mut byte_count, mut scratch) = (0, Vec::new());
    for batch in batches {
        let batch = lookahead.push_mut(batch?);
        let columns = Cells::of_batch(batch)?;
        for row in 0..batch.num_rows() {
            scratch.clear();
            let text = match columns[0].write(row, &mut scratch) {
                Cell::Null => None,
                Cell::Text(text) => Some(text),
                Cell::Bare | Cell::Word => Some(&scratch[..]),
            };
            byte_count += text.map_or(0, <[u8]>::len) + size_of::<u128>();
            if text.is_some_and(<[u8]>::is_empty) || byte_count > MAX_LOOKAHEAD_BYTES {
                return Ok(false);
            }
            has_null |= text.is_none();
            if byte_count < SAMPLE_BYTES && !has_unquoted_value {
                has_unquoted_value = text.is_some_and(|text| !needs_quotes(text));
            }
        }
    }
    Ok(has_null && has_unquoted_value)
}

fn write_row(columns: &[Cells], row: usize, out: &mut Vec<u8>) {
    for column in columns {
        let start = out.len();
        match column.write(row, out) {
            Cell::Text(text) => write_text(text, out),
            Cell::Word if out.len() == start => write_text(b"", out),
            Cell::Null | Cell::Bare | Cell::Word => {}
        }
        out.push(b',');
    }
    end_row(out);
}

fn end_row(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

#[inline]
fn needs_quotes(text: &[u8]) -> bool {
    // The other delimiters are quoted too, so that a reader which guesses cannot pick one.
    let special = |byte: &u8| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t' | b'|');
    // So is what a reader might take for padding or a comment.
    let plain_ends = !matches!(text, [] | [b' ' | b'#', ..] | [.., b' ']);
    !plain_ends || text.iter().fold(false, |found, byte| found | special(byte))
}

fn write_text(text: &[u8], out: &mut Vec<u8>) {
    if needs_quotes(text) { write_quoted(text, out) } else { out.extend_from_slice(text) }
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        out.extend(part.last().filter(|&&byte| byte == b'"'));
    }
    out.push(b'"');
}
