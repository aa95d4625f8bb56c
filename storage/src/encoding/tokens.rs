//! Strings as numbers of tokens: up to 4,096 frequent pieces of up to 16 bytes, shared by a column.
//!
//! `onpair` learns the tokens and cuts strings into them. Its decoder wants its own layout in
//! memory, so stored codes are expanded here instead, reading the table in place.

use onpair::{Config, Dictionary, DictionaryView, MaxDictBits, Parser, Threshold};

use super::{Cursor, IntBlock, bitpack};
use crate::key::Strings;
use crate::{Damage, Mask};

const TOKEN_BYTES: usize = onpair::MAX_TOKEN_SIZE;
/// Every byte is a token of its own.
const MIN_TOKENS: usize = 256;
const MAX_CODE_BITS: u32 = 12;
/// Learning from four times as much takes four times as long, and saves 1%.
const SAMPLE_BYTES: usize = 1 << 20;
/// Cutting a string into tokens takes several times its length in memory.
const MAX_STRING_BYTES: usize = 16 << 20;
/// How many codes are expanded at a time.
const RUN: usize = Mask::BITS;

pub(crate) struct TokensWriter(Parser);

impl TokensWriter {
    /// Learns from a sample of `values`, which take `total` bytes, unless one is too long.
    pub fn train(values: &[&[u8]], total: usize) -> Option<Self> {
        // A token takes about 10 bytes to store, and all of them should take under 1/25 of the text.
        let bits = (total / 256).checked_ilog2()?.clamp(9, MAX_CODE_BITS);
        values.iter().all(|value| value.len() <= MAX_STRING_BYTES).then_some(())?;
        let spread = values.iter().step_by(total.div_ceil(SAMPLE_BYTES).min(values.len() / 16 + 1));
        let sample: Vec<&[u8]> =
            spread.map(|value| &value[..value.len().min(SAMPLE_BYTES / 16)]).collect();
        let config = Config {
            max_dict_bits: MaxDictBits::new(bits as u8).ok()?,
            threshold: Threshold::new(1.0).ok()?,
            ..Config::default()
        };
        Some(Self(Parser::train_rows(&sample[..], config)))
    }

    fn tokens(&self) -> impl ExactSizeIterator<Item = Vec<u8>> {
        let tokens = self.0.dict.as_view();
        (0..tokens.num_tokens()).map(move |code| tokens.token(code as u16).to_vec())
    }

    /// Appends the table of tokens.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend((self.tokens().len() as u16).to_le_bytes());
        let mut start = 0u16;
        for token in self.tokens() {
            out.extend(start.to_le_bytes());
            start += token.len() as u16;
        }
        out.extend(start.to_le_bytes());
        out.extend(self.tokens().flatten().chain([0; TOKEN_BYTES]));
    }

    /// Where each of `values` ends, counted in codes, and the packed codes.
    pub fn compress(&self, values: &[&[u8]]) -> (Vec<i64>, Vec<u8>) {
        let (mut codes, mut offsets, mut packed) = (Vec::new(), Vec::<u64>::new(), Vec::new());
        self.0.parse_rows_into(values, &mut codes, &mut offsets);
        let width = code_width(self.tokens().len());
        bitpack::pack(codes.into_iter().map(u64::from), width, &mut packed);
        (offsets[1..].iter().map(|&end| end as i64).collect(), packed)
    }
}

fn code_width(tokens: usize) -> usize {
    bitpack::width_for(tokens as u64 - 1)
}

/// A stored table of tokens.
#[derive(Clone, Copy)]
pub(crate) struct Tokens<'a> {
    starts: &'a [[u8; 2]],
    /// The tokens, and then enough padding to load [`TOKEN_BYTES`] from the start of any.
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Tokens<'a> {
    pub fn parse(mut cursor: Cursor<'a>) -> Result<Self, Damage> {
        let count = usize::from(u16::from_le_bytes(cursor.array()?));
        let fits = (MIN_TOKENS..=1 << MAX_CODE_BITS).contains(&count);
        Damage::unless(fits, "a table of tokens has the wrong size")?;
        let starts = cursor.take(2 * (count + 1))?.as_chunks().0;
        Ok(Self { starts, bytes: cursor.0, width: code_width(count) })
    }

    /// Takes `count` packed codes off `cursor`.
    #[inline]
    pub fn take_codes(&self, cursor: &mut Cursor<'a>, count: usize) -> Result<&'a [u8], Damage> {
        cursor.take(count.saturating_mul(self.width).div_ceil(8))
    }

    /// The byte of the packed codes in which the code at `index` starts.
    #[inline(always)]
    pub fn byte_of(&self, index: usize) -> usize {
        index.wrapping_mul(self.width) / 8
    }

    /// Writes a token at the start of `room`, and gives its length.
    #[inline(always)]
    fn copy(&self, code: usize, room: &mut [u8]) -> Option<usize> {
        let [start, end] = self.starts.get(code..)?.first_chunk()?.map(u16::from_le_bytes);
        // Copying all 16 bytes and keeping some beats a copy of varying length.
        *room.first_chunk_mut::<TOKEN_BYTES>()? = *self.bytes.get(start.into()..)?.first_chunk()?;
        Some(usize::from(end.wrapping_sub(start)).min(TOKEN_BYTES))
    }

    /// Appends the string that the codes from `start` to `end` stand for.
    #[inline]
    pub fn expand(
        &self,
        packed: &[u8],
        (start, end): (usize, usize),
        out: &mut Strings,
    ) -> Result<(), Damage> {
        Damage::unless(start <= end && end <= packed.len() * 8 / self.width, BAD_CODES)?;
        for first in (start..end).step_by(RUN) {
            let run = first..end.min(first + RUN);
            let (room, mut len) = (out.room(run.len() * TOKEN_BYTES), 0);
            for index in run {
                let code = bitpack::get(packed, self.width, index) as usize;
                len += self.copy(code, &mut room[len..]).ok_or(Damage::Malformed(BAD_CODES))?;
            }
            out.lengthen(len);
        }
        out.end(0);
        Ok(())
    }

    /// Appends all `rows` strings of a block. Not stopping at the end of each is twice as fast.
    pub fn expand_all(
        &self,
        packed: &[u8],
        (ends, rows): (&IntBlock<'_>, usize),
        out: &mut Strings,
    ) -> Result<(), Damage> {
        let (mut codes, mut lens) = ([0; RUN], [0u16; RUN + 1]);
        let (total, mut row) = (ends.get(rows - 1) as usize, 0);
        for first in (0..total.max(1)).step_by(RUN) {
            let codes = &mut codes[..RUN.min(total - first)];
            bitpack::unpack(&packed[self.byte_of(first)..], self.width, 0, codes);
            let (room, mut len) = (out.room(codes.len() * TOKEN_BYTES), 0);
            for (&code, so_far) in codes.iter().zip(&mut lens[1..]) {
                len += (self.copy(code as usize, &mut room[len..]))
                    .ok_or(Damage::Malformed(BAD_CODES))?;
                *so_far = len as u16;
            }
            let mut ended = 0;
            while row < rows {
                let in_run = (ends.get(row) as usize).wrapping_sub(first);
                let Some(&end) = lens[..=codes.len()].get(in_run) else { break };
                out.end(usize::from(end).checked_sub(ended).ok_or(Damage::Malformed(BAD_CODES))?);
                (ended, row) = (end.into(), row + 1);
            }
            out.lengthen(len - ended);
        }
        Damage::unless(row == rows, BAD_CODES)
    }
}

const BAD_CODES: &str = "a string's codes are wrong";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::encode_ints;

    #[test]
    fn strings_of_any_length_come_back_alone_and_together() {
        let mut rng = fastrand::Rng::with_seed(1);
        let words = ["red ", "lorry ", "yellow", "é", "\0"];
        let mut text = |len| (0..len).flat_map(|_| words[rng.usize(..5)].bytes()).collect();
        let owned: Vec<Vec<u8>> = [0, 1, 9000, 0, 0, 3, 2500, 40, 0].map(&mut text).into();
        let values: Vec<&[u8]> = owned.iter().map(Vec::as_slice).collect();
        let writer = TokensWriter::train(&values, values.concat().len()).unwrap();
        let mut table = Vec::new();
        writer.write(&mut table);
        let tokens = Tokens::parse(Cursor(&table)).unwrap();
        for values in [&values[..], &values[3..5], &values[2..3]] {
            let ((ends, packed), mut stored_ends) = (writer.compress(values), Vec::new());
            let (mut alone, mut together) = (Strings::default(), Strings::default());
            for (start, end) in [0].iter().chain(&ends).zip(&ends) {
                tokens.expand(&packed, (*start as usize, *end as usize), &mut alone).unwrap();
            }
            encode_ints(&ends, &mut stored_ends);
            let ends = IntBlock::parse(&mut Cursor(&stored_ends), values.len()).unwrap();
            tokens.expand_all(&packed, (&ends, values.len()), &mut together).unwrap();
            assert!([alone, together].iter().all(|out| out.iter().eq(values.iter().copied())));
        }
    }
}
