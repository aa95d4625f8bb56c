//! Rewrites rows that the fast splitter cannot take: padded ones, and those with a broken quote.
//!
//! Line numbers are kept. A row with a broken quote is taken to end with the line on which that
//! quote opens, so it swallows no other. This runs on one thread, and only for inputs that need it.

use memchr::{memchr, memchr3};

use super::chunk::Chunk;
use super::{QUOTE, first_line};
use crate::Problem;
use crate::error::excerpt;

#[derive(Clone, Copy)]
pub struct Tidy {
    pub delimiter: u8,
    /// Whether to drop the spaces around fields.
    pub trim: bool,
}

/// What follows the text at hand.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Unread,
    /// More than the first row may take.
    OutOfReach,
    Nothing,
}

/// A row with a broken quote. The chunk holds it as one quoted field, starting at `offset`.
pub struct Broken {
    pub offset: usize,
    pub problem: Problem,
}

enum Scanned {
    /// A row of this many bytes, without its line break.
    Row(usize),
    Broken {
        opening: usize,
        closes: bool,
    },
    Unfinished,
}

impl Tidy {
    /// The whole rows at the start of `text`, and the bytes that they took.
    pub fn rows(self, text: &[u8], rest: Rest) -> (Chunk, usize) {
        let (mut out, mut broken) = (Vec::with_capacity(text.len() + 256), Vec::new());
        // A final CR may be half of a CRLF.
        let text = text.strip_suffix(b"\r").filter(|_| rest != Rest::Nothing).unwrap_or(text);
        let mut unread = text;
        while !unread.is_empty() {
            let offset = out.len();
            let rest = if rest == Rest::OutOfReach && offset > 0 { Rest::Unread } else { rest };
            let (len, problem) = match self.copy_row(unread, rest, &mut out) {
                Scanned::Row(len) => (len, None),
                Scanned::Unfinished => (unread.len(), None),
                Scanned::Broken { opening, closes } => {
                    let line = first_line(&unread[opening..]).0;
                    let text = excerpt(line);
                    let problem = match closes {
                        true => Problem::TextAfterQuote { text },
                        false => Problem::UnclosedQuote { text },
                    };
                    (opening + line.len(), Some(problem))
                }
            };
            if len == unread.len() && rest != Rest::Nothing {
                out.truncate(offset);
                break;
            }
            if let Some(problem) = problem {
                out.truncate(offset);
                push_quoted(&unread[..len], &mut out);
                broken.push(Broken { offset, problem });
            }
            out.push(b'\n');
            unread = first_line(&unread[len..]).1;
        }
        (Chunk::with_broken(out, broken), text.len() - unread.len())
    }

    fn copy_row(self, text: &[u8], rest: Rest, out: &mut Vec<u8>) -> Scanned {
        let (mut copied, mut seen) = (0, 0);
        loop {
            let stop = memchr3(QUOTE, b'\n', b'\r', &text[seen..]).map_or(text.len(), |n| seen + n);
            if text.get(stop) != Some(&QUOTE) {
                self.copy_unquoted(&text[copied..stop], out);
                return Scanned::Row(stop);
            }
            seen = stop + 1;
            let before = text[..stop].iter().rfind(|&&byte| !self.is_padding(byte));
            if before.is_some_and(|&byte| byte != self.delimiter) {
                continue;
            }
            let Some(len) = quoted_len(&text[seen..]) else {
                let broken = Scanned::Broken { opening: stop, closes: false };
                return if rest == Rest::Unread { Scanned::Unfinished } else { broken };
            };
            seen += len;
            let after = text[seen..].iter().find(|&&byte| !self.is_padding(byte));
            if after.is_some_and(|byte| ![self.delimiter, b'\n', b'\r'].contains(byte)) {
                return Scanned::Broken { opening: stop, closes: true };
            }
            self.copy_unquoted(&text[copied..stop], out);
            out.extend_from_slice(&text[stop..seen]);
            copied = seen;
        }
    }

    fn copy_unquoted(self, text: &[u8], out: &mut Vec<u8>) {
        if !self.trim {
            return out.extend_from_slice(text);
        }
        for field in text.split(|&byte| byte == self.delimiter) {
            let start = field.iter().position(|&byte| byte != b' ').unwrap_or(0);
            let end = field.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
            out.extend_from_slice(&field[start..end]);
            out.push(self.delimiter);
        }
        out.pop();
    }

    fn is_padding(self, byte: u8) -> bool {
        self.trim && byte == b' ' && byte != self.delimiter
    }
}

/// The bytes up to and including the closing quote, in text that follows an opening one.
fn quoted_len(text: &[u8]) -> Option<usize> {
    let mut len = 0;
    loop {
        len += memchr(QUOTE, &text[len..])? + 1;
        if text.get(len) != Some(&QUOTE) {
            return Some(len);
        }
        len += 1;
    }
}

fn push_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(QUOTE);
    for piece in text.split(|&byte| byte == QUOTE) {
        out.extend_from_slice(piece);
        out.extend_from_slice(&[QUOTE; 2]);
    }
    out.pop();
}
