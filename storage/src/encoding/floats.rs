//! Floats that were written as decimals, stored as their digits: the idea of ALP.
//!
//! Division is correctly rounded, so `digits / 10^exponent` gives back exactly the float that
//! parsing the decimal gave. Values that do not survive the trip are listed as exceptions.

use super::Cursor;
use crate::Damage;
use crate::key::{load_float, store_float};

/// 10^22 is the highest power of ten that a float holds exactly.
const POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};
const EXCEPTION_BYTES: usize = 10;
const SAMPLES: usize = 24;

#[inline]
fn restore(digits: i64, power: f64) -> i64 {
    store_float(digits as f64 / power)
}

#[inline]
fn digits_of(stored: i64, power: f64) -> Option<i64> {
    let scaled = load_float(stored) * power;
    let digits = (scaled + 0.5f64.copysign(scaled)) as i64;
    (digits.unsigned_abs() < 1 << 51 && restore(digits, power) == stored).then_some(digits)
}

/// Writes the exponent and the exceptions, and returns the digits of every value.
pub(super) fn write_scale(stored: &[i64], out: &mut Vec<u8>) -> Option<Vec<i64>> {
    let sample = || stored.iter().step_by(stored.len().div_ceil(SAMPLES).max(1));
    let needed: Vec<_> = sample()
        .map(|&value| POWERS.iter().position(|&power| digits_of(value, power).is_some()))
        .collect();
    // In tenths of a bit: a digit costs every value 3.3 bits, and an exception costs 80.
    let cost = |exponent: &usize| {
        let exceptions = needed.iter().filter(|needs| needs.is_none_or(|n| n > *exponent)).count();
        33 * exponent * needed.len() + 800 * exceptions
    };
    let exponent = needed.iter().flatten().copied().min_by_key(cost)?;
    let power = POWERS[exponent];

    let mut last = sample().find_map(|&value| digits_of(value, power))?;
    let mut exceptions = Vec::new();
    let mut digits = Vec::with_capacity(stored.len());
    for (row, &value) in (0u16..).zip(stored) {
        match digits_of(value, power) {
            Some(found) => last = found,
            None => exceptions.extend(row.to_le_bytes().into_iter().chain(value.to_le_bytes())),
        }
        digits.push(last);
    }
    out.push(exponent as u8);
    out.extend(((exceptions.len() / EXCEPTION_BYTES) as u16).to_le_bytes());
    out.extend(exceptions);
    Some(digits)
}

/// What turns a block's digits back into floats.
#[derive(Clone, Copy)]
pub(super) struct Scale<'a> {
    power: f64,
    /// Rows in ascending order, each with its stored value.
    exceptions: &'a [[u8; EXCEPTION_BYTES]],
}

fn exception(&[low, high, value @ ..]: &[u8; EXCEPTION_BYTES]) -> (usize, i64) {
    (u16::from_le_bytes([low, high]).into(), i64::from_le_bytes(value))
}

impl<'a> Scale<'a> {
    pub fn parse(cursor: &mut Cursor<'a>) -> Result<Self, Damage> {
        let power = POWERS.get(usize::from(cursor.u8()?));
        let power = *power.ok_or(Damage::Malformed("a block's exponent is too large"))?;
        let count = usize::from(u16::from_le_bytes(cursor.array()?));
        Ok(Self { power, exceptions: cursor.take(count * EXCEPTION_BYTES)?.as_chunks().0 })
    }

    pub fn restore_one(&self, row: usize, digits: i64) -> i64 {
        match self.exceptions.binary_search_by_key(&row, |entry| exception(entry).0) {
            Ok(found) => exception(&self.exceptions[found]).1,
            Err(_) => restore(digits, self.power),
        }
    }

    pub fn restore_all(&self, values: &mut [i64]) {
        values.iter_mut().for_each(|value| *value = restore(*value, self.power));
        for (row, stored) in self.exceptions.iter().map(exception) {
            if let Some(value) = values.get_mut(row) {
                *value = stored;
            }
        }
    }
}
