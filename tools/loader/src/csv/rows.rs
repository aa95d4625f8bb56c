//! A chunk as rows and cells, without copying its text.
//!
//! Only well-formed rows are offered. They stop at the first [`Fault`], which says what came next.

use std::borrow::Cow;

use super::chunk::Chunk;
use super::split::{Split, split};
use super::{QUOTE, first_line};
use crate::Problem;
use crate::error::excerpt;

/// A problem, and where in its chunk it starts.
#[derive(Clone)]
pub struct Fault {
    pub offset: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy)]
pub struct Row {
    first_field: u32,
    pub width: u32,
}

pub struct Rows<'a> {
    chunk: &'a Chunk,
    delimiter: u8,
    split: Split,
    pub rows: Vec<Row>,
    pub fault: Option<Fault>,
}

impl<'a> Rows<'a> {
    /// All the rows, whatever their widths.
    pub fn new(chunk: &'a Chunk, delimiter: u8) -> Self {
        let split = split(chunk, delimiter);
        let bad_offset = split.text_after_quote.or(split.unclosed.then_some(chunk.text().len()));
        let bad_field =
            bad_offset.map(|at| split.starts.partition_point(|&s| s as usize <= at) - 1);
        let fault = bad_field.map(|field| {
            let offset = split.starts[field] as usize;
            let text = excerpt(first_line(&chunk.text()[offset..]).0);
            let problem = match split.text_after_quote {
                Some(_) => Problem::TextAfterQuote { text },
                None => Problem::UnclosedQuote { text },
            };
            Fault { offset, problem }
        });
        let rows = (split.row_starts.windows(2))
            .take_while(|pair| bad_field.is_none_or(|field| pair[1] as usize <= field))
            .map(|pair| Row { first_field: pair[0], width: pair[1] - pair[0] })
            .collect();
        Self { chunk, delimiter, split, rows, fault }
    }

    #[inline(always)]
    pub fn retain(&mut self, mut keep: impl FnMut(&Self, Row) -> bool) {
        let mut rows = std::mem::take(&mut self.rows);
        rows.retain(|&row| keep(self, row));
        self.rows = rows;
    }

    /// Runs `read` as if there were no rows but `some`.
    pub fn with_only<T>(&mut self, some: Vec<Row>, read: impl FnOnce(&Self) -> T) -> T {
        let all = std::mem::replace(&mut self.rows, some);
        let result = read(self);
        self.rows = all;
        result
    }

    /// Removes the rows that the chunk knows to be broken, and returns them as they were written.
    pub fn take_broken(&mut self) -> Vec<(Fault, Vec<u8>)> {
        let (mut broken, mut taken) = (self.chunk.broken.iter().peekable(), Vec::new());
        if broken.peek().is_some() {
            self.retain(|rows, row| {
                let found = broken.next_if(|broken| broken.offset == rows.offset(row));
                taken.extend(found.map(|found| {
                    let fault = Fault { offset: found.offset, problem: found.problem.clone() };
                    (fault, rows.cell(row, 0).unescaped().into_owned())
                }));
                found.is_none()
            });
        }
        taken
    }

    /// The fields up to the last that is not blank.
    pub fn reach(&self, row: Row) -> usize {
        let is_filled = |&field: &usize| !self.cell(row, field).is_blank();
        (0..row.width as usize).rfind(is_filled).map_or(0, |last| last + 1)
    }

    /// Whether a row holds nothing but delimiters and white space.
    #[inline(always)]
    pub fn is_empty(&self, row: Row) -> bool {
        let first = self.chunk.padded()[self.offset(row)];
        (first <= b' ' || first == self.delimiter) && self.reach(row) == 0
    }

    /// Whether `row` is written as `header`, perhaps after the byte order mark of a concatenated file.
    #[inline(always)]
    pub fn repeats(&self, row: Row, header: &[u8]) -> bool {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        let first = self.chunk.padded()[self.offset(row)];
        (header.first() == Some(&first) || first == BYTE_ORDER_MARK[0]) && {
            let text = self.text(row);
            text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text) == header
        }
    }

    /// A row as written, without its line break.
    pub fn text(&self, row: Row) -> &'a [u8] {
        let text = &self.chunk.text()[self.offset(row)..self.offset_after(row) - 1];
        text.strip_suffix(b"\r").unwrap_or(text)
    }

    pub fn lines(&self) -> u64 {
        self.split.lines
    }

    pub fn has_literal_quotes(&self) -> bool {
        self.split.has_literal_quotes
    }

    pub fn offset(&self, row: Row) -> usize {
        self.split.starts[row.first_field as usize] as usize
    }

    pub fn offset_after(&self, row: Row) -> usize {
        self.split.starts[(row.first_field + row.width) as usize] as usize
    }

    #[inline(always)]
    pub fn cell(&self, row: Row, field: usize) -> Cell<'a> {
        let padded = self.chunk.padded();
        let index = row.first_field as usize + field;
        let bounds = &self.split.starts[index..index + 2];
        let (mut start, mut end) = (bounds[0] as usize, bounds[1] as usize - 1);
        if field + 1 == row.width as usize && end > start && padded[end - 1] == b'\r' {
            end -= 1;
        }
        let quoted = padded[start] == QUOTE;
        if quoted {
            (start, end) = (start + 1, end - 1);
        }
        let may_hold_escapes = quoted && self.split.has_escapes;
        Cell { onward: &padded[start..], len: end - start, offset: start, quoted, may_hold_escapes }
    }

    pub fn cells(&self, row: Row) -> impl Iterator<Item = Cell<'a>> {
        (0..row.width as usize).map(move |field| self.cell(row, field))
    }

    /// An upper bound on the bytes of a column's values.
    pub fn column_bytes(&self, field: usize) -> usize {
        let starts = &self.split.starts;
        let indexes = self.rows.iter().map(|row| row.first_field as usize + field);
        indexes.map(|index| (starts[index + 1] - starts[index] - 1) as usize).sum()
    }

    /// One field of every row. All rows must have it.
    #[inline(always)]
    pub fn column(&self, field: usize) -> impl ExactSizeIterator<Item = Cell<'a>> {
        self.rows.iter().map(move |&row| self.cell(row, field))
    }
}

/// One value, without the quotes around it.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// The value and all that follows it, the chunk's padding included.
    pub onward: &'a [u8],
    pub len: usize,
    pub offset: usize,
    pub quoted: bool,
    pub may_hold_escapes: bool,
}

impl<'a> Cell<'a> {
    /// The value as written, with any quotes inside it still doubled.
    #[inline(always)]
    pub fn raw(self) -> &'a [u8] {
        &self.onward[..self.len]
    }

    pub fn is_bare_empty(self) -> bool {
        self.len == 0 && !self.quoted
    }

    pub fn is_blank(self) -> bool {
        !self.quoted && self.raw().trim_ascii().is_empty()
    }

    pub fn unescaped(self) -> Cow<'a, [u8]> {
        let mut rest = self.raw();
        if !self.may_hold_escapes || !rest.contains(&QUOTE) {
            return Cow::Borrowed(rest);
        }
        let mut text = Vec::with_capacity(rest.len());
        while let Some(at) = memchr::memchr(QUOTE, rest) {
            text.extend_from_slice(&rest[..=at]);
            rest = rest.get(at + 2..).unwrap_or_default();
        }
        text.extend_from_slice(rest);
        Cow::Owned(text)
    }
}
