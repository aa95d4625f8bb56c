//! CSV syntax: from bytes to cells. Knows no types, except to tell a header from data.
//!
//! A quote opens a value only at the start of a field; elsewhere it is an ordinary character.
//! Inside a quoted value it is written twice. LF, CRLF and CR all end a row.

pub mod chunk;
pub mod dialect;
pub mod header;
pub mod rows;
pub mod shape;
mod split;
pub mod tidy;
mod title;
pub mod total;

const QUOTE: u8 = b'"';

/// The offset of each line break in `text`, taking CRLF as one.
pub fn line_breaks(text: &[u8]) -> impl Iterator<Item = usize> {
    let ends_line = |at: &usize| text[*at] == b'\n' || text.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', text).filter(ends_line)
}

pub fn count_lines(text: &[u8]) -> u64 {
    line_breaks(text).count() as u64
}

/// The first line of `text` without its line break, and what follows the break.
fn first_line(text: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    (line, rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default())
}

/// What follows the first `count` lines of `text`.
fn after_lines(text: &[u8], count: usize) -> &[u8] {
    (0..count.min(text.len())).fold(text, |text, _| first_line(text).1)
}
