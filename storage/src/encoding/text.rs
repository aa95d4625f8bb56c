//! Blocks of byte strings: where each ends, as an integer block, and then the strings.

use std::borrow::Cow;
use std::rc::Rc;

use super::template::Template;
use super::tokens::{Tokens, TokensWriter};
use super::{Cursor, Encoding, IntBlock, KeyFilter, Scratch, encode_ints};
use crate::key::Strings;
use crate::{Damage, MAX_PAGE_ROWS, Mask, simd};

const PLAIN: u8 = 0;
const TOKENS: u8 = 1;
const ZSTD: u8 = 2;
const TEMPLATE: u8 = 3;

/// Bounds what a few stored bytes can make a reader allocate.
const MAX_ZSTD_RATIO: usize = 1 << 16;
/// Shorter strings are fetched singly too often to be decompressed a page at a time.
const MIN_ZSTD_STRING: usize = 48;
const MIN_COMPRESSED_BYTES: usize = 8 << 10;
const TRIAL_BYTES: usize = 1 << 17;

/// How a column's strings are compressed.
pub(crate) enum TextCodec {
    Plain,
    Tokens(Box<TokensWriter>),
    Zstd,
    Template(Box<Template>),
}

impl TextCodec {
    /// Tries the codecs on a sample. zstd gives up single rows, so it must win by a wide margin.
    pub fn choose(values: &[&[u8]], allow_zstd: bool) -> Self {
        if let Some(template) = Template::fit(values).filter(|_| values.len() >= 32) {
            return Self::Template(Box::new(template));
        }
        let total: usize = values.iter().map(|value| value.len()).sum();
        if total < MIN_COMPRESSED_BYTES {
            return Self::Plain;
        }

        let mut room = TRIAL_BYTES;
        let trial: Vec<&[u8]> = values[values.len() / 2..]
            .iter()
            .chain(values)
            .filter(|value| !value.is_empty())
            .take(MAX_PAGE_ROWS.min(values.len()))
            .map_while(|value| {
                let part = &value[..value.len().min(room)];
                room -= part.len();
                (!part.is_empty()).then_some(part)
            })
            .collect();
        let size = |codec: &Self| {
            let mut out = Vec::new();
            encode_text(&trial, codec, &mut out);
            out.len()
        };
        let (plain, trial_bytes) =
            (size(&Self::Plain), trial.iter().map(|value| value.len()).sum::<usize>());
        let tokens = TokensWriter::train(values, total)
            .map_or(Self::Plain, |tokens| Self::Tokens(Box::new(tokens)));
        let tokenized = size(&tokens) + tokens.model().len() * trial_bytes / total;
        let long = plain / trial.len() >= MIN_ZSTD_STRING;
        if allow_zstd && long && size(&Self::Zstd) * 10 < tokenized.min(plain) * 6 {
            Self::Zstd
        } else if tokenized * 10 < plain * 9 {
            tokens
        } else {
            Self::Plain
        }
    }

    /// What a reader needs besides the blocks, which [`Model::parse`] reads.
    pub fn model(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self {
            Self::Plain | Self::Zstd => {}
            Self::Tokens(tokens) => {
                bytes.push(TOKENS);
                tokens.write(&mut bytes);
            }
            Self::Template(template) => {
                bytes.push(TEMPLATE);
                template.write(&mut bytes);
            }
        }
        bytes
    }
}

/// Appends a block of 1 to 1,024 `values`.
pub(crate) fn encode_text(values: &[&[u8]], codec: &TextCodec, out: &mut Vec<u8>) -> Encoding {
    if let TextCodec::Template(template) = codec {
        out.push(TEMPLATE);
        template.pack(values, out);
        return Encoding::Template;
    }
    let (ends, mut strings) = match codec {
        TextCodec::Tokens(tokens) => tokens.compress(values),
        _ => {
            let add = |end: &mut i64, value: &&[u8]| {
                *end += value.len() as i64;
                Some(*end)
            };
            (values.iter().scan(0, add).collect(), values.concat())
        }
    };
    let (tag, encoding) = match codec {
        TextCodec::Tokens(_) => (TOKENS, Encoding::Tokens),
        TextCodec::Zstd => match zstd::bulk::compress(&strings, zstd::DEFAULT_COMPRESSION_LEVEL) {
            Ok(packed)
                if (packed.len()..packed.len() * MAX_ZSTD_RATIO).contains(&strings.len()) =>
            {
                strings = packed;
                (ZSTD, Encoding::Zstd)
            }
            _ => (PLAIN, Encoding::Plain),
        },
        _ => (PLAIN, Encoding::Plain),
    };
    out.push(tag);
    encode_ints(&ends, out);
    out.extend(strings);
    encoding
}

/// What all of a column's blocks are compressed against.
#[derive(Clone, Default)]
pub(crate) enum Model<'a> {
    #[default]
    None,
    Tokens(Tokens<'a>),
    Template(Rc<Template>),
}

impl<'a> Model<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Damage> {
        match bytes.split_first() {
            None => Ok(Self::None),
            Some((&TOKENS, rest)) => Tokens::parse(Cursor(rest)).map(Self::Tokens),
            Some((&TEMPLATE, rest)) => Ok(Self::Template(Rc::new(Template::parse(Cursor(rest))?))),
            Some(_) => Err(Damage::Malformed("a column's text model is unknown")),
        }
    }
}

/// A stored block of byte strings.
pub struct TextBlock<'a> {
    strings: Cow<'a, [u8]>,
    layout: Layout<'a>,
    len: usize,
}

enum Layout<'a> {
    Plain { ends: IntBlock<'a> },
    Tokens { ends: IntBlock<'a>, tokens: Tokens<'a> },
    Template(Rc<Template>),
}

impl<'a> TextBlock<'a> {
    /// Parses a block of `len` strings. A zstd block takes all the bytes that are left.
    #[inline]
    pub(crate) fn parse(
        cursor: &mut Cursor<'a>,
        len: usize,
        model: &Model<'a>,
    ) -> Result<Self, Damage> {
        let tag = cursor.u8()?;
        if let (TEMPLATE, Model::Template(template)) = (tag, model) {
            let strings = cursor.take(len * template.width())?.into();
            return Ok(Self { strings, layout: Layout::Template(Rc::clone(template)), len });
        }
        let ends = IntBlock::parse(cursor, len)?;
        let total = ends.get(len - 1) as usize;
        let (strings, layout) = match (tag, model) {
            (PLAIN, _) => (cursor.take(total)?.into(), Layout::Plain { ends }),
            (TOKENS, &Model::Tokens(tokens)) => {
                (tokens.take_codes(cursor, total)?.into(), Layout::Tokens { ends, tokens })
            }
            (ZSTD, _) => {
                (decompress(std::mem::take(&mut cursor.0), total)?.into(), Layout::Plain { ends })
            }
            _ => return Err(Damage::Malformed("a block's header is wrong")),
        };
        Ok(Self { strings, layout, len })
    }

    /// The encoding.
    pub fn encoding(&self) -> Encoding {
        match (&self.strings, &self.layout) {
            (Cow::Owned(_), _) => Encoding::Zstd,
            (_, Layout::Plain { .. }) => Encoding::Plain,
            (_, Layout::Tokens { .. }) => Encoding::Tokens,
            (_, Layout::Template(_)) => Encoding::Template,
        }
    }

    /// The form of the strings, if they are stored under one.
    #[inline(always)]
    pub(crate) fn template(&self) -> Option<&Template> {
        if let Layout::Template(template) = &self.layout { Some(template) } else { None }
    }

    /// The [`Template::prefix_of`] one row's string, which must be stored under `template`.
    #[inline(always)]
    pub(crate) fn prefix(&self, template: &Template, row: usize) -> i64 {
        template.stored_prefix(&self.strings[row * template.width()..])
    }

    /// Where one row's string starts and ends: in codes under tokens, and otherwise in bytes.
    #[inline(always)]
    fn span(&self, row: usize) -> (usize, usize) {
        match &self.layout {
            Layout::Template(template) => (row * template.width(), (row + 1) * template.width()),
            Layout::Plain { ends } | Layout::Tokens { ends, .. } => {
                let start = row.checked_sub(1).map_or(0, |before| ends.get(before));
                (start as usize, ends.get(row) as usize)
            }
        }
    }

    /// One row's string as it is stored, unless that is as tokens.
    #[inline(always)]
    pub(crate) fn stored(&self, row: usize) -> Result<&[u8], Damage> {
        let (start, end) = self.span(row);
        self.strings.get(start..end).ok_or(Damage::PastEnd)
    }

    /// Starts loading one row's string into the processor's cache.
    #[inline(always)]
    pub(crate) fn prefetch(&self, row: usize) {
        let start = match (&self.layout, self.span(row).0) {
            (Layout::Tokens { tokens, .. }, start) => tokens.byte_of(start),
            (_, start) => start,
        };
        if let Some(first) = self.strings.get(start) {
            simd::prefetch(first);
        }
    }

    /// Appends one row's string to `out`.
    #[inline(always)]
    pub(crate) fn append(&self, row: usize, out: &mut Strings) -> Result<(), Damage> {
        match &self.layout {
            Layout::Plain { .. } => out.push(self.stored(row)?),
            Layout::Tokens { tokens, .. } => tokens.expand(&self.strings, self.span(row), out)?,
            Layout::Template(template) => template.expand(self.stored(row)?, out),
        }
        Ok(())
    }

    /// Appends the strings of `rows` to `out`.
    pub(crate) fn gather(&self, rows: &Mask, out: &mut Strings) -> Result<(), Damage> {
        match &self.layout {
            Layout::Tokens { ends, tokens } if rows.count() == self.len => {
                tokens.expand_all(&self.strings, (ends, self.len), out)
            }
            _ => rows.iter().try_for_each(|row| self.append(row, out)),
        }
    }

    /// Those of `rows` whose strings pass `test`.
    pub(crate) fn filter(
        &self,
        mut rows: Mask,
        scratch: &mut Scratch,
        test: &dyn KeyFilter,
    ) -> Result<Mask, Damage> {
        if let Some(template) = self.template()
            && let Some(of_prefixes) = test.of_prefixes(template)
        {
            let prefixes = &mut scratch.values[..rows.count()];
            if prefixes.len() == self.len {
                template.stored_prefixes(&self.strings, prefixes);
            } else {
                let wanted = prefixes.iter_mut().zip(rows.iter());
                wanted.for_each(|(prefix, row)| *prefix = self.prefix(template, row));
            }
            rows = rows.choose(&of_prefixes.test_ints(prefixes));
            if template.prefix_is_whole() || rows.is_empty() {
                return Ok(rows);
            }
        }
        scratch.strings.clear();
        self.gather(&rows, &mut scratch.strings)?;
        Ok(rows.choose(&test.test_strings(&scratch.strings)))
    }
}

#[cold]
fn decompress(packed: &[u8], total: usize) -> Result<Vec<u8>, Damage> {
    Damage::unless(total / MAX_ZSTD_RATIO <= packed.len(), "a zstd block claims too many bytes")?;
    match zstd::bulk::decompress(packed, total) {
        Ok(strings) if strings.len() == total => Ok(strings),
        _ => Err(Damage::Malformed("a zstd block cannot be decompressed")),
    }
}
