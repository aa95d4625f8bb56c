//! How is this file laid out: which delimiter, is it padded, and where do its rows start?
//!
//! Judged from the top of the file. A wrong delimiter shows as rows of uneven width, which stop
//! the load; quoting and line ends are never guessed, since one grammar covers them all.

use std::sync::Arc;

use super::chunk::{Chunk, last_row_end, read_more};
use super::rows::{Fault, Rows};
use super::tidy::{Rest, Tidy};
use super::{after_lines, count_lines, first_line, title};
use crate::error::excerpt;
use crate::input::Source;
use crate::types::rules::Rules;
use crate::{
    Decision, Error, Header, LoadOptions, Location, MAX_COLUMNS, MAX_ROW_BYTES, Problem, Result,
};

const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_LINES: u64 = 16;

/// The top of an input, from its first row on.
pub struct Head {
    pub delimiter: u8,
    /// Whether the spaces around fields are padding.
    pub trim: bool,
    pub title: Option<Decision>,
    /// The text from which `chunk` was tidied.
    written: Vec<u8>,
    /// At least one whole row.
    pub chunk: Chunk,
    /// The start of `chunk` in the input.
    pub start: Position,
    /// The start of the blank lines just above. In one column without a header they are rows.
    pub blanks_start: Position,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub offset: u64,
    pub line: u64,
}

impl Position {
    pub fn after(self, text: &[u8]) -> Self {
        Self { offset: self.offset + text.len() as u64, line: self.line + count_lines(text) }
    }
}

impl Head {
    /// Returns `None` for an input without rows.
    pub fn read(source: &Source, options: &LoadOptions) -> Result<Option<Self>> {
        let mut stream = source.open(Arc::default())?;
        let mut text = Vec::new();
        loop {
            let wanted = text.len().max(SAMPLE_BYTES).min(MAX_ROW_BYTES - text.len());
            let rest = read_more(&mut stream, &mut text, wanted).map_err(|e| source.error(e))?;
            refuse_other_formats(&text, source)?;

            // Without a line break there is no row to judge, however much text there is.
            let unfinished = rest != Rest::Nothing && first_line(&text).0.len() == text.len();
            let head = Self::new(if unfinished { &[] } else { &text }, rest, source, options);
            head.check_first_row(source)?;
            match (count_lines(head.chunk.text()), rest) {
                (..SAMPLE_LINES, Rest::Unread) => {}
                (1.., _) => return Ok(Some(head)),
                (0, Rest::Nothing) => return Ok(None),
                (0, _) => {
                    return Err(
                        head.error(source, Fault { offset: 0, problem: Problem::RowTooLong })
                    );
                }
            }
        }
    }

    fn new(text: &[u8], rest: Rest, source: &Source, options: &LoadOptions) -> Self {
        let (from_blanks, body, declared) = skip_preamble(text, options.skip_lines.unwrap_or(0));
        let whole_rows = |text: &[u8], delimiter| match rest {
            Rest::Nothing => Chunk::new(text.to_vec()),
            _ => Chunk::new(text[..last_row_end(text, delimiter).unwrap_or(0)].to_vec()),
        };
        let find_delimiter = |text: &[u8]| {
            let detect = || detect(|delimiter| whole_rows(text, delimiter), options);
            options.delimiter.or(declared).unwrap_or_else(detect)
        };
        let one_column_title = may_have_title(options)
            .then(|| title::measure_one_column_title(body, options))
            .flatten()
            .map(|title_len| (find_delimiter(&body[title_len..]), title_len))
            .filter(|&(delimiter, title_len)| {
                let sample = whole_rows(&body[title_len..], delimiter);
                Rows::new(&sample, delimiter).rows.iter().all(|row| row.width == 1)
            });
        let (delimiter, title_len) = one_column_title.unwrap_or_else(|| {
            let delimiter = find_delimiter(body);
            let sample = whole_rows(body, delimiter);
            (delimiter, drop_title(&mut Rows::new(&sample, delimiter), delimiter, options))
        });
        let (title, written) = body.split_at(title_len);
        let title = (title_len > 0).then(|| Decision::Title {
            input: source.name.clone(),
            lines: count_lines(title),
            text: excerpt(first_line(title).0),
        });
        let tidied = |trim| Tidy { delimiter, trim }.rows(written, rest).0;
        let trim = options.trim.unwrap_or_else(|| is_padded(written, delimiter, || tidied(true)));
        let [blanks_start, start] = [if title.is_some() { written } else { from_blanks }, written]
            .map(|rest| Position { offset: 0, line: 1 }.after(&text[..text.len() - rest.len()]));
        let (chunk, written) = (tidied(trim), written.to_vec());
        Self { delimiter, trim, title, written, chunk, start, blanks_start }
    }

    fn check_first_row(&self, source: &Source) -> Result<()> {
        let broken = self.chunk.broken.first().filter(|broken| broken.offset == 0);
        let width =
            Rows::new(&self.chunk, self.delimiter).rows.first().map(|row| row.width as usize);
        let problem = match (broken, width) {
            (Some(broken), _) => broken.problem.clone(),
            (_, Some(found)) if found > MAX_COLUMNS => Problem::TooManyColumns { found },
            _ => return Ok(()),
        };
        Err(self.error(source, Fault { offset: 0, problem }))
    }

    /// Where in the input the row at `offset` of the chunk starts.
    pub fn position(&self, offset: usize) -> Position {
        let rest = after_lines(&self.written, count_lines(&self.chunk.text()[..offset]) as usize);
        self.start.after(&self.written[..self.written.len() - rest.len()])
    }

    pub fn error(&self, source: &Source, fault: Fault) -> Error {
        let line = self.start.after(&self.chunk.text()[..fault.offset]).line;
        let at = Location { input: source.name.clone(), line, column: None };
        Error::BadRow { at, problem: Box::new(fault.problem) }
    }
}

fn refuse_other_formats(text: &[u8], source: &Source) -> Result<()> {
    let (kind, way_out) = match text {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => ("twice compressed", "unpack it once"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            ("bzip2 data", "pipe it through `bzip2 -dc`")
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("xz data", "pipe it through `xz -dc`"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a workbook", "save it as CSV"),
        _ if crate::parquet::has_parquet_magic(text) => {
            ("Parquet", "load it as it is, or use `ParquetReader`")
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            ("Arrow", "save it as Parquet")
        }
        [b'{', b'"', ..] | [b'[', b'{', b'"', ..] | [b'[', b'\n', b'{', ..] => {
            ("JSON", "save it as CSV or Parquet")
        }
        [b'P', b'K', 3, 4, ..] => ("a zip archive or a workbook", "unpack it or save it as CSV"),
        [0, ..] | [_, 0, ..] => ("binary data or unmarked UTF-16", "try --encoding utf-16le"),
        _ => return Ok(()),
    };
    Err(Error::NotCsv { input: source.name.clone(), kind, way_out })
}

/// Passes over `skip_lines` lines, blank lines, and a `sep=;` line. Returns the text with and
/// without its leading blank lines, and the delimiter declared.
fn skip_preamble(mut text: &[u8], skip_lines: usize) -> (&[u8], &[u8], Option<u8>) {
    text = after_lines(text, skip_lines);
    let (mut from_blanks, mut declared) = (text, None);
    while !text.is_empty() {
        let (line, rest) = first_line(text);
        match line {
            [] => {}
            [b's', b'e', b'p', b'=', byte] if is_delimiter(*byte) => {
                (from_blanks, declared) = (rest, Some(*byte))
            }
            _ => break,
        }
        text = rest;
    }
    (from_blanks, text, declared)
}

pub fn is_delimiter(byte: u8) -> bool {
    byte.is_ascii() && !matches!(byte, b'"' | b'\n' | b'\r')
}

fn may_have_title(options: &LoadOptions) -> bool {
    options.skip_lines.is_none() && options.header == Header::Detect
}

/// Removes any title from `rows`, and returns its length in bytes.
fn drop_title(rows: &mut Rows, delimiter: u8, options: &LoadOptions) -> usize {
    let first =
        may_have_title(options).then(|| title::table_start(rows, &Rules::new(options, delimiter)));
    let Some(first) = first.flatten() else { return 0 };
    rows.rows.drain(..first);
    rows.offset(rows.rows[0])
}

/// Whether spaces lay the file out. They must do so from the first line on, beside each of its
/// delimiters or by lining the columns up; any others belong to the values.
fn is_padded(text: &[u8], delimiter: u8, trimmed: impl Fn() -> Chunk) -> bool {
    fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let lines = text.split(|byte| matches!(byte, b'\n' | b'\r'));
        lines.filter(|line| !line.trim_ascii().is_empty())
    }
    let first = first_line(text).0;
    let first = first.strip_suffix(&[delimiter]).unwrap_or(first);
    let gaps = || memchr::memchr_iter(delimiter, first);
    let is_spaced = |at: usize| first[..at].ends_with(b" ") || first[at + 1..].starts_with(b" ");
    if !gaps().any(is_spaced) {
        return false;
    }
    let last_gap = |line: &[u8]| {
        memchr::memrchr(delimiter, line)
            .map(|at| String::from_utf8_lossy(&line[..at]).chars().count())
    };
    let trimmed = trimmed();
    let pairs: Vec<_> = lines(text).zip(lines(trimmed.text())).collect();
    let padded = pairs.iter().filter(|(written, trimmed)| written != trimmed).count();
    let lined_up = pairs.len() > 2 && pairs.iter().all(|pair| last_gap(pair.0) == last_gap(first));
    pairs.first().is_some_and(|(written, trimmed)| written != trimmed)
        && (lined_up || (gaps().all(is_spaced) && padded * 2 > pairs.len()))
}

/// The delimiter under which the sample looks most like a table.
fn detect(sample: impl Fn(u8) -> Chunk, options: &LoadOptions) -> u8 {
    let score = |delimiter: u8| {
        let chunk = sample(delimiter);
        let mut rows = Rows::new(&chunk, delimiter);
        let untitled = drop_title(&mut rows, delimiter, options) == 0;
        rows.retain(|rows, row| !rows.is_empty(row) || rows.offset(row) == 0);
        let widths: Vec<u32> = rows.rows.iter().map(|row| row.width).collect();
        let (&first, &last) = widths.first().zip(widths.last())?;
        let count = |width| widths.iter().filter(|&&other| other == width).count();
        // A title above a table must not pass for the header of one column.
        let under_title = last > 1 && count(last) > 1 && count(last) * 2 > widths.len();
        let evenness = count(first) * 100 / widths.len();
        let clean_quotes = rows.fault.is_none() && !rows.has_literal_quotes();
        // Commas and pipes turn up evenly inside values more often than tabs and semicolons do.
        let rare = (delimiter == b'\t', delimiter == b';');
        (first > 1 || under_title).then_some((
            first > 1,
            evenness,
            untitled,
            clean_quotes,
            rare,
            first,
        ))
    };
    let scored = b"|;\t,".iter().copied().filter_map(|byte| Some((score(byte)?, byte)));
    scored.max_by_key(|(score, _)| *score).map_or(b',', |(_, delimiter)| delimiter)
}
