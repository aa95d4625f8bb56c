//! Keys: the one definition of equality, order and hash for zone maps, blooms, filters and joins.
//!
//! Every non-NULL value of a column has a key, which is a 64-bit integer or a byte string. Within
//! one column type, keys compare as the values do. Across types, [`Value`] compares exactly, and
//! [`ColumnType::locate`](crate::ColumnType::locate) carries a value into another type's keys.

mod array;
mod convert;
mod hash_index;
mod strings;
mod value;

use serde::{Deserialize, Serialize};

pub use array::{KeyArray, KeyValues, column_type};
pub(crate) use array::{MAX_VALUE_BYTES, binary_array, check_length, int_array};
pub use convert::Place;
pub use hash_index::{HashIndex, NO_KEY};
pub use strings::Strings;
pub use value::Value;

/// A key that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Key {
    /// The key of a boolean, a number of up to 18 digits, a float, a date or a timestamp.
    Int(i64),
    /// The key of text, binary data or a wider decimal.
    Bytes(Vec<u8>),
}

/// A borrowed [`Key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "as in `Key`")]
pub enum KeyRef<'a> {
    Int(i64),
    Bytes(&'a [u8]),
}

impl Key {
    /// Borrows the key.
    #[inline]
    pub fn as_ref(&self) -> KeyRef<'_> {
        match self {
            Self::Int(key) => KeyRef::Int(*key),
            Self::Bytes(key) => KeyRef::Bytes(key),
        }
    }
}

impl KeyRef<'_> {
    /// Copies the key.
    pub fn to_key(self) -> Key {
        match self {
            Self::Int(key) => Key::Int(key),
            Self::Bytes(key) => Key::Bytes(key.to_vec()),
        }
    }

    /// The integer, if the key is one.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        if let Self::Int(key) = self { Some(key) } else { None }
    }

    /// The hash that stored blooms and runtime filters share.
    #[inline]
    pub fn hash(self) -> u64 {
        match self {
            Self::Int(key) => hash_int(key),
            Self::Bytes(key) => hash_bytes(key),
        }
    }
}

/// The hash of an integer key: one step of SplitMix64 from that state.
#[inline(always)]
pub fn hash_int(key: i64) -> u64 {
    let mut hash = (key as u64).wrapping_add(0x9e37_79b9_7f4a_7c15);
    hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
}

/// The hash of a byte-string key: XXH3 with 64 bits and seed 0.
#[inline]
pub fn hash_bytes(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// How -0.0 is stored. It is the only stored value that differs from its key, which is 0.
pub(crate) const NEGATIVE_ZERO: i64 = i64::MIN;
const NAN: i64 = 0x7ff8_0000_0000_0000;

/// Sorts as the floats do, but for [`NEGATIVE_ZERO`]. All NaNs are one, which sorts last.
#[inline]
pub(crate) fn store_float(value: f64) -> i64 {
    match value.to_bits() as i64 {
        _ if value.is_nan() => NAN,
        bits if bits < 0 => (bits & i64::MAX).wrapping_neg() | i64::MIN,
        bits => bits,
    }
}

#[inline]
pub(crate) fn load_float(stored: i64) -> f64 {
    f64::from_bits(if stored < 0 { stored.wrapping_neg() | i64::MIN } else { stored } as u64)
}

#[inline]
pub(crate) fn stored_float_key(stored: i64) -> i64 {
    if stored == NEGATIVE_ZERO { 0 } else { stored }
}

/// Big-endian with the sign flipped, so that the bytes sort as the numbers do.
pub(crate) fn wide_key(number: i128) -> [u8; 16] {
    (number ^ i128::MIN).to_be_bytes()
}

pub(crate) fn wide_number(key: &[u8]) -> Option<i128> {
    Some(i128::from_be_bytes(key.try_into().ok()?) ^ i128::MIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_their_order_and_their_bits() {
        let ascending =
            [f64::NEG_INFINITY, -1.5, -5e-324, 0.0, 5e-324, 2.0, f64::INFINITY, f64::NAN];
        assert!(ascending.map(store_float).is_sorted_by(|a, b| a < b));
        for value in ascending.into_iter().chain([-0.0]) {
            assert_eq!(load_float(store_float(value)).to_bits(), value.to_bits());
        }
        assert_eq!(stored_float_key(store_float(-0.0)), store_float(0.0));
        assert_eq!(store_float(-f64::NAN), store_float(f64::from_bits(0x7ff0_0000_0000_0001)));
    }

    #[test]
    fn hashes_match_their_published_test_vectors() {
        assert_eq!(hash_int(0), 0xe220_a839_7b1d_cdaf);
        assert_eq!(hash_bytes(b""), 0x2d06_8005_38d3_94c2);
    }
}
