//! Fast parsers for the few spellings that make up nearly all cells, eight digits at a time.
//!
//! Each accepts only text that the general parsers read the same way and that says nothing new
//! about its column beyond its magnitude. `None` means "ask the general parser", not "invalid".

use skipstone_storage::TimeUnit;

use super::number::FLOAT_DIGITS;
use super::time::{Time, days_since_epoch};
use crate::csv::rows::Cell;

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");
const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

#[inline(always)]
fn word(text: &[u8]) -> Option<u64> {
    text.first_chunk().copied().map(u64::from_le_bytes)
}

/// Given eight bytes of 0 to 9, puts each one's value as a pair with the next in its place.
#[inline(always)]
fn digit_pairs(digits: u64) -> Option<u64> {
    let above_nine = (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080;
    (above_nine == 0).then(|| digits * 10 + (digits >> 8))
}

/// The value of the first `len` bytes of padded text, for a `len` of 1 to 8.
#[inline(always)]
fn short_digits(text: &[u8], len: usize) -> Option<u64> {
    let pairs = digit_pairs((word(text)? ^ ZEROS) << (64 - 8 * len))? & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

#[inline(always)]
fn digits(text: &[u8], len: usize) -> Option<i64> {
    let eight = |from: usize| short_digits(text.get(from..)?, 8);
    let value = match len {
        1..=8 => short_digits(text, len)?,
        9..=16 => short_digits(text, len - 8)? * 100_000_000 + eight(len - 8)?,
        17..=19 => {
            let high = short_digits(text, len - 16)? * 100_000_000 + eight(len - 16)?;
            high * 100_000_000 + eight(len - 8)?
        }
        _ => return None,
    };
    value.try_into().ok()
}

/// Digits without a leading zero.
#[inline(always)]
fn whole_number(text: &[u8], len: usize) -> Option<i64> {
    if (*text.first()? == b'0') & (len > 1) { None } else { digits(text, len) }
}

/// The sign as a factor, and the text and length after it.
#[inline(always)]
fn signed(cell: Cell<'_>) -> Option<(i64, &[u8], usize)> {
    let minus = usize::from(*cell.onward.first()? == b'-');
    Some((1 - 2 * minus as i64, cell.onward.get(minus..)?, cell.len.checked_sub(minus)?))
}

#[inline(always)]
pub fn integer(cell: Cell) -> Option<i64> {
    let (sign, text, len) = signed(cell)?;
    Some(sign * whole_number(text, len)?)
}

/// A number of at most `scale` decimals, times ten to that power, and the length of its fraction.
#[inline(always)]
pub fn decimal(cell: Cell, scale: usize, mark: Option<u8>) -> Option<(i64, usize)> {
    let (sign, text, len) = signed(cell)?;
    let is_mark = |at: &usize| text.get(*at).copied() == mark;
    let likely = len.checked_sub(scale + 1).filter(is_mark);
    let (whole_len, fraction) = match likely.or_else(|| (0..len).find(is_mark)) {
        None => (len, 0),
        Some(at) => {
            let places = len - at - 1;
            let padding = POWERS_OF_TEN.get(scale.checked_sub(places)?)?;
            (at, digits(text.get(at + 1..)?, places)?.checked_mul(*padding)?)
        }
    };
    // Longer numbers bear on whether the column could be floats.
    if len >= FLOAT_DIGITS as usize {
        return None;
    }
    let whole = whole_number(text, whole_len)?.checked_mul(*POWERS_OF_TEN.get(scale)?)?;
    Some((sign * whole.checked_add(fraction)?, (len - whole_len).saturating_sub(1)))
}

/// The `YYYY-MM-DD` at the start of padded text.
#[inline(always)]
fn leading_date(text: &[u8]) -> Option<i32> {
    let head = word(text)? ^ u64::from_le_bytes(*b"0000-00-");
    let pairs = digit_pairs(head).filter(|_| head & 0xff00_00ff_0000_0000 == 0)?.to_le_bytes();
    let day = digit_pairs((word(text.get(8..)?)? ^ ZEROS) & 0xffff)? & 0xff;
    days_since_epoch(i64::from(pairs[0]) * 100 + i64::from(pairs[2]), pairs[5].into(), day as i64)
}

#[inline(always)]
pub fn date(cell: Cell) -> Option<i32> {
    if cell.len == 10 { leading_date(cell.onward) } else { None }
}

#[inline(always)]
pub fn timestamp(cell: Cell, unit: TimeUnit, zoned: bool) -> Option<i64> {
    let [b'T' | b' ', time @ ..] = cell.raw().get(10..)? else { return None };
    Time::parse(time).filter(|time| time.zoned == zoned)?.ticks(leading_date(cell.onward)?, unit)
}
