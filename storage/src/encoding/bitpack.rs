//! Integers of one bit width, packed end to end, lowest bit first.
//!
//! Widths are 0 to 56, or 64, so that one eight-byte load holds any value. Unlike a lane-wise
//! layout, this one takes any number of values and keeps each within one cache line or two.

use crate::simd;

/// The width that holds every value up to `largest`.
pub fn width_for(largest: u64) -> usize {
    match 64 - largest.leading_zeros() as usize {
        57.. => 64,
        width => width,
    }
}

/// How many bytes `len` values take.
#[inline]
pub fn packed_bytes(len: usize, width: usize) -> usize {
    (len * width).div_ceil(8)
}

#[inline(always)]
pub(crate) fn low_bits(width: usize) -> u64 {
    ((1u128 << width) - 1) as u64
}

/// Appends `values`, each of which must fit `width` bits.
#[inline]
pub fn pack(values: impl ExactSizeIterator<Item = u64>, width: usize, out: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    let (mut at, end) = (out.len(), out.len() + packed_bytes(values.len(), width));
    out.resize(end + 8, 0);
    let (mut pending, mut bits) = (0u64, 0);
    for value in values {
        pending |= value << bits;
        bits += width;
        out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        at += bits / 8;
        pending = pending.unbounded_shr(bits as u32 & !7);
        bits %= 8;
    }
    out.truncate(end);
}

/// The value at `index`. Bytes past the end of `packed` read as zero.
#[inline(always)]
pub fn get(packed: &[u8], width: usize, index: usize) -> u64 {
    let bit = index * width;
    let rest = packed.get(bit / 8..).unwrap_or_default();
    let word = rest.first_chunk().map_or_else(|| padded(rest), |word| u64::from_le_bytes(*word));
    word >> (bit % 8) & low_bits(width)
}

#[cold]
fn padded(tail: &[u8]) -> u64 {
    tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Fills `out` with the leading values, each plus `base`.
#[inline]
pub fn unpack(packed: &[u8], width: usize, base: i64, out: &mut [i64]) {
    if width == 0 {
        return out.fill(base);
    }
    let mut done = simd::unpack_prefix(packed, width, base, out);
    if done + 8 <= out.len() {
        // The vector kernels stop where less than a register's worth of bytes is left.
        let rest = packed.get(done / 8 * width..).unwrap_or_default();
        let mut tail = [0; 128];
        if let Some(start) = tail[..64].get_mut(..rest.len()) {
            start.copy_from_slice(rest);
            done += simd::unpack_prefix(&tail, width, base, &mut out[done..]);
        }
    }
    for (index, value) in out.iter_mut().enumerate().skip(done) {
        *value = base.wrapping_add(get(packed, width, index) as i64);
    }
}
