//! Strings of one form, such as UUIDs and `SKU-00012345`, stored as only the digits that differ.
//!
//! All have one length, and at each position either the same byte or one of 16 shared digits, which
//! takes four bits. Every string is then the same few bytes long, and is found without an offset.

use super::{Cursor, bitpack};
use crate::Damage;
use crate::key::Strings;

const MAX_LEN: usize = 64;
const DIGITS: usize = 16;
const NO_DIGIT: u8 = 16;

/// The form that some strings share.
#[derive(Clone, PartialEq)]
pub struct Template {
    len: usize,
    /// The bytes that never differ, in their places, and zero elsewhere.
    fixed: [u8; MAX_LEN],
    digits: [u8; DIGITS],
    /// For each byte, its number among the digits, or [`NO_DIGIT`].
    numbers: [u8; 256],
    /// A bit for each position that holds a digit.
    varying: u64,
    /// Those positions in pairs; an odd one out is paired with a position past the end.
    pairs: Vec<[u8; 2]>,
}

impl Template {
    /// The form of `values`, if they have one.
    pub(crate) fn fit(values: &[&[u8]]) -> Option<Self> {
        let first = *values.first().filter(|first| (1..=MAX_LEN).contains(&first.len()))?;
        let (mut differs, mut seen) = ([0u8; MAX_LEN], [false; 256]);
        // Most columns have no form, and show it within a few values.
        for some in values.chunks(256) {
            for value in some {
                (value.len() == first.len()).then_some(())?;
                for ((differs, &byte), &first) in differs.iter_mut().zip(*value).zip(first) {
                    *differs |= byte ^ first;
                }
            }
            let places: Vec<usize> = (0..first.len()).filter(|&at| differs[at] != 0).collect();
            for value in some.iter().chain([&first]) {
                places.iter().for_each(|&at| seen[usize::from(value[at])] = true);
            }
            (seen.iter().filter(|&&seen| seen).count() <= DIGITS).then_some(())?;
        }
        let mut digits = [u8::MAX; DIGITS];
        let used = (0..=u8::MAX).filter(|&byte| seen[usize::from(byte)]);
        digits.iter_mut().zip(used).for_each(|(digit, byte)| *digit = byte);
        let varying = (0..first.len()).fold(0, |bits, at| bits | u64::from(differs[at] != 0) << at);
        Some(Self::new(first, digits, varying))
    }

    fn new(example: &[u8], digits: [u8; DIGITS], varying: u64) -> Self {
        let mut fixed = [0; MAX_LEN];
        fixed[..example.len()].copy_from_slice(example);
        let places: Vec<u8> = (0..MAX_LEN as u8).filter(|at| varying >> at & 1 == 1).collect();
        places.iter().for_each(|&at| fixed[usize::from(at)] = 0);
        let mut numbers = [NO_DIGIT; 256];
        (0..NO_DIGIT)
            .zip(digits)
            .rev()
            .for_each(|(number, digit)| numbers[usize::from(digit)] = number);
        let pair = |pair: &[u8]| [pair[0], pair.get(1).copied().unwrap_or(MAX_LEN as u8)];
        Self {
            len: example.len(),
            fixed,
            digits,
            numbers,
            varying,
            pairs: places.chunks(2).map(pair).collect(),
        }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.varying.to_le_bytes());
        out.extend(self.digits);
        out.extend(&self.fixed[..self.len]);
    }

    pub(crate) fn parse(mut cursor: Cursor<'_>) -> Result<Self, Damage> {
        let (varying, digits) = (cursor.i64()? as u64, cursor.array()?);
        Damage::unless(cursor.0.len() <= MAX_LEN, "a template is too long")?;
        Ok(Self::new(cursor.0, digits, varying))
    }

    /// How many bytes each string is stored in.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.pairs.len()
    }

    /// Appends each of `values`, which have this form or are empty.
    pub(crate) fn pack(&self, values: &[&[u8]], out: &mut Vec<u8>) {
        for value in values {
            let number = |at: u8| {
                value.get(usize::from(at)).map_or(0, |&digit| self.numbers[usize::from(digit)])
            };
            out.extend(self.pairs.iter().map(|&[high, low]| number(high) << 4 | number(low)));
        }
    }

    /// The first 16 digits of `value` as a number, or `None` if it does not have this form.
    pub fn prefix_of(&self, value: &[u8]) -> Option<i64> {
        (value.len() == self.len).then_some(())?;
        let (mut prefix, mut room, mut misfit) = (0, 64u32, false);
        for (at, (&byte, &fixed)) in value.iter().zip(&self.fixed).enumerate() {
            if self.varying >> at & 1 == 0 {
                misfit |= byte != fixed;
            } else {
                let number = self.numbers[usize::from(byte)];
                misfit |= number == NO_DIGIT;
                room = room.wrapping_sub(4);
                prefix |= i64::from(number).unbounded_shl(room);
            }
        }
        (!misfit).then_some(prefix)
    }

    /// Whether strings with equal prefixes are equal.
    pub(crate) fn prefix_is_whole(&self) -> bool {
        self.width() <= 8
    }

    /// [`Template::prefix_of`] the stored string that `packed` starts with.
    #[inline(always)]
    pub(crate) fn stored_prefix(&self, packed: &[u8]) -> i64 {
        let unused = u64::MAX.unbounded_shr(self.width() as u32 * 8);
        (bitpack::get(packed, 64, 0).swap_bytes() & !unused) as i64
    }

    /// The same for each of the first strings of `packed`.
    pub(crate) fn stored_prefixes(&self, packed: &[u8], prefixes: &mut [i64]) {
        let starts = (0..).map(|row| row * self.width());
        for (prefix, start) in prefixes.iter_mut().zip(starts) {
            *prefix = self.stored_prefix(&packed[start..]);
        }
    }

    /// Appends the string that `packed` stands for.
    #[inline(always)]
    pub(crate) fn expand(&self, packed: &[u8], out: &mut Strings) {
        let room = &mut out.room(2 * MAX_LEN)[..2 * MAX_LEN];
        room[..MAX_LEN].copy_from_slice(&self.fixed);
        for (&[high, low], &byte) in self.pairs.iter().zip(packed) {
            room[usize::from(high) % (2 * MAX_LEN)] = self.digits[usize::from(byte >> 4)];
            room[usize::from(low) % (2 * MAX_LEN)] = self.digits[usize::from(byte & 15)];
        }
        out.end(self.len);
    }
}
