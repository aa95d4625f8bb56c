//! Cuts a column's values into pages and encodes them, for integers and byte strings alike.

use std::collections::BTreeMap;

use crate::encoding::{Encoding, TextCodec, encode_floats, encode_ints, encode_text, min_max};
use crate::index::{Zone, byte_bounds};
use crate::key::{hash_bytes, hash_int, stored_float_key};
use crate::segment::pages::{ALL_NULL, NO_NULLS, SOME_NULLS};
use crate::{Key, KeyRef, Mask};

/// A value as pages store it: an integer or a byte string.
pub(super) trait Stored: Copy + Ord + Default {
    /// How a column's blocks are encoded.
    type Codec;

    fn key(&self, codec: &Self::Codec) -> KeyRef<'_>;
    fn hash(self, codec: &Self::Codec) -> u64;
    #[inline(always)]
    fn same(self, other: Self) -> bool {
        self == other
    }
    fn bounds(values: &[Self], codec: &Self::Codec) -> (Key, Key);
    /// What stands in a NULL's place after `previous`: whatever is cheapest to store.
    fn filler(previous: Self) -> Self;
    fn encode(values: &[Self], codec: &Self::Codec, out: &mut Vec<u8>) -> Encoding;
    fn model(codec: &Self::Codec) -> Vec<u8>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum IntCodec {
    Integers,
    Floats,
}

impl IntCodec {
    #[inline(always)]
    fn key(self, stored: i64) -> i64 {
        if self == Self::Floats { stored_float_key(stored) } else { stored }
    }
}

impl Stored for i64 {
    type Codec = IntCodec;

    fn key(&self, codec: &IntCodec) -> KeyRef<'_> {
        KeyRef::Int(codec.key(*self))
    }

    #[inline(always)]
    fn hash(self, codec: &IntCodec) -> u64 {
        hash_int(codec.key(self))
    }

    fn bounds(values: &[i64], codec: &IntCodec) -> (Key, Key) {
        let (min, max) = match codec {
            IntCodec::Integers => min_max(values),
            IntCodec::Floats => min_max(&values.iter().map(|&v| codec.key(v)).collect::<Vec<_>>()),
        };
        (Key::Int(min), Key::Int(max))
    }

    fn filler(previous: i64) -> i64 {
        previous
    }

    fn encode(values: &[i64], codec: &IntCodec, out: &mut Vec<u8>) -> Encoding {
        match codec {
            IntCodec::Integers => encode_ints(values, out),
            IntCodec::Floats => encode_floats(values, out),
        }
    }

    fn model(_: &IntCodec) -> Vec<u8> {
        Vec::new()
    }
}

impl Stored for &[u8] {
    type Codec = TextCodec;

    fn key(&self, _: &TextCodec) -> KeyRef<'_> {
        KeyRef::Bytes(self)
    }

    #[inline]
    fn hash(self, _: &TextCodec) -> u64 {
        hash_bytes(self)
    }

    /// Short strings are compared by their ends, which saves a call.
    #[inline(always)]
    fn same(self, other: Self) -> bool {
        fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
            (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
        }
        match self.len() {
            len if len != other.len() => false,
            1..=2 => ends::<1>(self, other),
            3 => ends::<2>(self, other),
            4..=7 => ends::<4>(self, other),
            8..=16 => ends::<8>(self, other),
            _ => self == other,
        }
    }

    fn bounds(values: &[Self], _: &TextCodec) -> (Key, Key) {
        let (mut min, mut max) = (values[0], values[0]);
        for &value in values {
            // The first byte settles most comparisons without a call.
            if value.first() <= min.first() {
                min = min.min(value);
            }
            if value.first() >= max.first() {
                max = max.max(value);
            }
        }
        byte_bounds(min, max)
    }

    fn filler(_: Self) -> Self {
        &[]
    }

    fn encode(values: &[Self], codec: &TextCodec, out: &mut Vec<u8>) -> Encoding {
        encode_text(values, codec, out)
    }

    fn model(codec: &TextCodec) -> Vec<u8> {
        codec.model()
    }
}

/// A page's rows, and which of them have a value.
#[derive(Clone, Copy)]
pub(super) struct PageShape {
    pub rows: usize,
    pub valid: Mask,
    pub values: usize,
}

impl PageShape {
    pub fn new(rows: usize, valid: Mask) -> Self {
        Self { rows, valid, values: valid.count() }
    }
}

/// Splits something that there is one of for each non-NULL row into its pages.
pub(super) fn split_pages<'v, T>(mut values: &'v [T], shapes: &[PageShape]) -> Vec<&'v [T]> {
    shapes.iter().map(|shape| values.split_off(..shape.values).unwrap_or_default()).collect()
}

pub(super) struct EncodedPages {
    pub data: Vec<u8>,
    pub directory: Vec<u8>,
    pub model: Vec<u8>,
    pub encodings: BTreeMap<Encoding, u32>,
}

/// Encodes the non-NULL `values` as pages of these `shapes`.
pub(super) fn encode_pages<T: Stored>(
    values: &[T],
    shapes: &[PageShape],
    codec: &T::Codec,
) -> EncodedPages {
    let (mut data, mut ends, mut encodings) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (values, shape) in split_pages(values, shapes).into_iter().zip(shapes) {
        let encoding = if values.is_empty() {
            data.push(ALL_NULL);
            Encoding::Null
        } else if values.len() == shape.rows {
            data.push(NO_NULLS);
            T::encode(values, codec, &mut data)
        } else {
            data.push(SOME_NULLS);
            data.extend(&shape.valid.to_bytes()[..shape.rows.div_ceil(8)]);
            T::encode(&fill_nulls(values, shape), codec, &mut data)
        };
        *encodings.entry(encoding).or_default() += 1;
        ends.push(data.len() as i64);
    }
    let mut directory = Vec::new();
    encode_ints(&ends, &mut directory);
    EncodedPages { data, directory, model: T::model(codec), encodings }
}

fn fill_nulls<T: Stored>(values: &[T], shape: &PageShape) -> Vec<T> {
    let mut used = 0;
    let value_of = |row| {
        if shape.valid.contains(row) {
            used += 1;
            values[used - 1]
        } else {
            T::filler(values[used.max(1) - 1])
        }
    };
    (0..shape.rows).map(value_of).collect()
}

pub(super) fn page_zones<T: Stored>(
    values: &[T],
    shapes: &[PageShape],
    codec: &T::Codec,
) -> Vec<Zone> {
    let zone = |(values, shape): (&[T], &PageShape)| Zone {
        nulls: (shape.rows - values.len()) as u64,
        bounds: (!values.is_empty()).then(|| T::bounds(values, codec)),
    };
    split_pages(values, shapes).into_iter().zip(shapes).map(zone).collect()
}
