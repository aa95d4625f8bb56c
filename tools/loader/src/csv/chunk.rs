//! Where can a stream be cut so that its pieces parse independently?
//!
//! Every cut is at a true row end, whatever the quoting, and is usually found by looking at the
//! last row alone. A row longer than [`MAX_ROW_BYTES`] ends the stream with [`Cut::RowTooLong`].

use std::io::{self, Read};

use memchr::{memrchr, memrchr2};

use super::QUOTE;
use super::tidy::{Broken, Rest, Tidy};
use crate::MAX_ROW_BYTES;
use crate::input::Stream;

/// Zero bytes after a chunk's text, so that parsers may load whole words past a cell's end.
pub const PADDING: usize = 128;

/// Whole rows, the last one ending in a line break, followed by [`PADDING`].
pub struct Chunk {
    bytes: Vec<u8>,
    /// In order. Only [`Tidy`] finds these.
    pub broken: Vec<Broken>,
    /// Whether the input ends with this chunk, and without a line break.
    pub is_unterminated: bool,
}

impl Chunk {
    pub fn new(text: Vec<u8>) -> Self {
        Self::with_broken(text, Vec::new())
    }

    pub fn with_broken(mut text: Vec<u8>, broken: Vec<Broken>) -> Self {
        if !matches!(text.last(), None | Some(b'\n' | b'\r')) {
            text.push(b'\n');
        }
        text.extend_from_slice(&[0; PADDING]);
        Self { bytes: text, broken, is_unterminated: false }
    }

    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - PADDING]
    }

    pub fn padded(&self) -> &[u8] {
        &self.bytes
    }
}

pub enum Cut {
    Rows(Chunk),
    RowTooLong,
}

impl Cut {
    pub fn chunk(&self) -> Option<&Chunk> {
        match self {
            Self::Rows(chunk) => Some(chunk),
            Self::RowTooLong => None,
        }
    }
}

pub struct Chunker {
    /// `None` once it has ended.
    stream: Option<Stream>,
    delimiter: u8,
    tidy: Option<Tidy>,
    chunk_bytes: usize,
    /// The start of a row that the last read left unfinished.
    unfinished: Vec<u8>,
}

impl Chunker {
    pub fn new(stream: Stream, delimiter: u8, tidy: Option<Tidy>, chunk_bytes: usize) -> Self {
        Self { stream: Some(stream), delimiter, tidy, chunk_bytes, unfinished: Vec::new() }
    }

    pub fn next_cut(&mut self) -> io::Result<Option<Cut>> {
        let Some(mut stream) = self.stream.take() else { return Ok(None) };
        let mut text = std::mem::take(&mut self.unfinished);
        while text.len() < MAX_ROW_BYTES {
            // Doubling keeps the search for the end of a long row linear.
            let wanted = self.chunk_bytes.max(text.len()).min(MAX_ROW_BYTES - text.len());
            let rest = read_more(&mut stream, &mut text, wanted)?;
            let is_unterminated =
                rest == Rest::Nothing && !matches!(text.last(), Some(b'\n' | b'\r'));
            let chunk = match self.tidy {
                _ if text.is_empty() => return Ok(None),
                Some(tidy) => {
                    let (chunk, used @ 1..) = tidy.rows(&text, rest) else { continue };
                    self.unfinished = text.split_off(used);
                    chunk
                }
                None if rest == Rest::Nothing => Chunk::new(text),
                None => {
                    let Some(end) = last_row_end(&text, self.delimiter) else { continue };
                    self.unfinished = text.split_off(end);
                    Chunk::new(text)
                }
            };
            self.stream = (rest != Rest::Nothing).then_some(stream);
            return Ok(Some(Cut::Rows(Chunk { is_unterminated, ..chunk })));
        }
        Ok(Some(Cut::RowTooLong))
    }
}

/// Appends `wanted` bytes to `text`, or fewer at the end of the stream.
pub fn read_more(stream: &mut Stream, text: &mut Vec<u8>, wanted: usize) -> io::Result<Rest> {
    text.reserve(wanted + 1 + PADDING);
    Ok(match stream.take(wanted as u64).read_to_end(text)? {
        count if count < wanted => Rest::Nothing,
        _ if text.len() >= MAX_ROW_BYTES => Rest::OutOfReach,
        _ => Rest::Unread,
    })
}

/// The offset after the last line break outside quotes, in text that starts at the start of a row.
///
/// A run of quotes does one of three things, whatever came before it. An even run changes nothing.
/// An odd run after a delimiter or line break *toggles*: it opens a value or closes one. Any other
/// odd run either closes a value or is literal, so what follows it is *known* to be outside quotes.
/// It is enough to walk back to such a run and count the toggles since.
pub fn last_row_end(text: &[u8], delimiter: u8) -> Option<usize> {
    // A final CR may be half of a CRLF.
    let mut text = text.strip_suffix(b"\r").unwrap_or(text);
    loop {
        text = &text[..=memrchr2(b'\n', b'\r', text)?];
        let mut edges = vec![text.len()];
        let mut known = 0;
        let mut unseen = text;
        while let Some(last) = memrchr(QUOTE, unseen) {
            let first = unseen[..last].iter().rposition(|&b| b != QUOTE).map_or(0, |at| at + 1);
            unseen = &text[..first];
            if (last - first) % 2 == 1 {
                continue;
            }
            if unseen.last().is_some_and(|&b| b != delimiter && b != b'\n' && b != b'\r') {
                known = first;
                break;
            }
            edges.push(first);
        }
        edges.push(known);
        edges.reverse();
        let (outside_quotes, _) = edges.as_chunks::<2>();
        let break_in =
            |&[from, to]: &[usize; 2]| Some(from + memrchr2(b'\n', b'\r', &text[from..to])?);
        if let Some(at) = outside_quotes.iter().rev().find_map(break_in) {
            return Some(at + 1);
        }
        text = &text[..known];
    }
}
