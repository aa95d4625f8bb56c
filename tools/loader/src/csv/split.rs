//! Where does each field of a chunk end?
//!
//! Works on 64 bytes at a time, as bit masks: the running parity of the quotes marks what lies
//! inside them, and the delimiters and line breaks left over are the field ends. Offsets are `u32`,
//! which the limit on a row's size makes safe.

use wide::u8x16;

use super::QUOTE;
use super::chunk::Chunk;

const BLOCK: usize = 64;

#[derive(Default)]
pub struct Split {
    /// Field `i` takes the bytes `starts[i]..starts[i + 1] - 1`, the CR of a CRLF included.
    pub starts: Vec<u32>,
    /// Row `i` takes the fields `row_starts[i]..row_starts[i + 1]`.
    pub row_starts: Vec<u32>,
    /// Line breaks, those inside quotes included.
    pub lines: u64,
    /// Whether any quoted value holds a doubled quote.
    pub has_escapes: bool,
    /// Whether any unquoted value holds a quote.
    pub has_literal_quotes: bool,
    /// The offset of the first byte that follows a closing quote and should not.
    pub text_after_quote: Option<usize>,
    /// Whether the text ends inside quotes.
    pub unclosed: bool,
}

pub fn split(chunk: &Chunk, delimiter: u8) -> Split {
    let (padded, len) = (chunk.padded(), chunk.text().len());
    let mut split = Split { starts: Vec::with_capacity(len / 4), ..Split::default() };
    split.starts.push(0);
    split.row_starts.push(0);

    // What the last byte of one block means for the first of the next.
    let (mut was_inside, mut was_separator, mut was_closing) = (0u64, 1u64, 0u64);
    let (blocks, _) = padded.as_chunks::<BLOCK>();
    for (base, block) in (0..len).step_by(BLOCK).zip(blocks) {
        let in_text = u64::MAX >> BLOCK.saturating_sub(len - base);
        let (feeds, returns) = (find(block, b'\n'), find(block, b'\r'));
        let feed_follows = feeds >> 1 | u64::from(padded[base + BLOCK] == b'\n') << 63;
        let breaks = feeds | (returns & !feed_follows);
        let delimiters = find(block, delimiter) & in_text;
        let separators = delimiters | feeds | returns;

        let mut quotes = find(block, QUOTE);
        let mut inside = was_inside;
        if quotes | was_closing != 0 {
            let after_closing = loop {
                inside = running_parity(quotes) ^ was_inside;
                let after_closing = (quotes & !inside) << 1 | was_closing;
                let literal = quotes & inside & !(separators << 1 | was_separator | after_closing);
                if literal == 0 {
                    break after_closing;
                }
                // Only the first is certain: dropping it flips the parity of all the others.
                quotes ^= literal.isolate_lowest_one();
                split.has_literal_quotes = true;
            };
            split.has_escapes |= after_closing & quotes != 0;
            let misplaced = after_closing & !(quotes | separators);
            if misplaced != 0 {
                split.text_after_quote.get_or_insert(base + misplaced.trailing_zeros() as usize);
            }
            was_closing = (quotes & !inside) >> 63;
            was_inside = (inside >> 63).wrapping_neg();
        }
        was_separator = separators >> 63;

        let field_ends = (delimiters | breaks) & !inside;
        let mut unseen = breaks;
        while unseen != 0 {
            let up_to_break = unseen ^ (unseen - 1);
            if unseen & up_to_break & !inside != 0 {
                let fields =
                    split.starts.len() as u32 - 1 + (field_ends & up_to_break).count_ones();
                split.row_starts.push(fields);
            }
            split.lines += 1;
            unseen &= unseen - 1;
        }
        push_offsets(&mut split.starts, field_ends, base as u32 + 1);
    }
    split.unclosed = was_inside != 0;
    split
}

/// One bit for each byte of `block` that equals `byte`.
#[inline(always)]
fn find(block: &[u8; BLOCK], byte: u8) -> u64 {
    let (lanes, _) = block.as_chunks::<16>();
    let hits = |lane: &[u8; 16]| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte)).to_bitmask();
    lanes.iter().rev().fold(0, |mask, lane| mask << 16 | u64::from(hits(lane)))
}

/// Bit `i` of the result is the parity of bits `0..=i`.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Appends `base` plus the position of each set bit. Writing a dozen at a time and dropping the
/// surplus avoids a branch that would be mispredicted in most blocks.
#[inline(always)]
fn push_offsets(offsets: &mut Vec<u32>, mut bits: u64, base: u32) {
    let len = offsets.len() + bits.count_ones() as usize;
    while bits != 0 {
        offsets.extend((0..12).map(|_| {
            let offset = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
            offset
        }));
    }
    offsets.truncate(len);
}
