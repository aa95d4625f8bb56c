//! Values of every type: ordinary ones, and those at which an encoding or a conversion may break.

use std::ops::RangeInclusive;

use fastrand::Rng;
use skipstone::{ColumnType, Value};

use super::{one_in, pick};
use crate::arrays::from_units;
use crate::order::DAY_NANOS;

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64",
    "decimal(5,1)", "decimal(18,2)", "decimal(19,0)", "decimal(38,3)", "decimal(38,38)",
];

/// The names of the types, in groups whose members compare with each other.
pub const FAMILIES: [&[&str]; 6] = [
    NUMBERS,
    &["text"],
    &["date", "timestamp(s)", "timestamp(ms)", "timestamp", "timestamp(ns)"],
    &["date", "timestamptz(s)", "timestamptz(ns)"],
    &["binary"],
    &["boolean"],
];

/// The name of every type.
pub fn types() -> Vec<&'static str> {
    let mut names = FAMILIES.concat();
    names.sort_unstable();
    names.dedup();
    names
}

/// Whether the types are of one family.
pub fn comparable(a: &ColumnType, b: &ColumnType) -> bool {
    let names = [a, b].map(ToString::to_string);
    FAMILIES.iter().any(|family| names.iter().all(|name| family.contains(&name.as_str())))
}

/// The units that a type of whole numbers can hold.
fn unit_range(ty: &ColumnType) -> RangeInclusive<i128> {
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    match *ty {
        ColumnType::Int8 => signed(8),
        ColumnType::Int16 => signed(16),
        ColumnType::Int32 | ColumnType::Date => signed(32),
        ColumnType::UInt8 => 0..=u8::MAX.into(),
        ColumnType::UInt16 => 0..=u16::MAX.into(),
        ColumnType::UInt32 => 0..=u32::MAX.into(),
        ColumnType::UInt64 => 0..=u64::MAX.into(),
        ColumnType::Decimal { precision, .. } => {
            let largest = 10i128.pow(precision.into()) - 1;
            -largest..=largest
        }
        _ => signed(64),
    }
}

/// How many units make 1, or one day.
fn units_in_one(ty: &ColumnType) -> i128 {
    match ty {
        ColumnType::Decimal { scale, .. } => 10i128.pow((*scale).into()),
        ColumnType::Timestamp { unit, .. } => DAY_NANOS / i128::from(unit.nanos()),
        _ => 1,
    }
}

/// The value of `ty` nearest to `halves` / 2, or a string that stands for it.
fn ordinary(ty: &ColumnType, halves: i64) -> Value {
    let word = || {
        let stem =
            ["a", "ab", "Ab", "b_", "a long shared prefix, é/"][halves.rem_euclid(5) as usize];
        format!("{stem}{}", halves / 5)
    };
    match ty {
        ColumnType::Boolean => (halves % 3 == 0).into(),
        ColumnType::Float32 | ColumnType::Float64 => (halves as f64 / 2.0).into(),
        ColumnType::Text => word().into(),
        ColumnType::Binary => word().into_bytes().into(),
        _ => {
            let (range, units) =
                (unit_range(ty), units_in_one(ty).saturating_mul(halves.into()) / 2);
            from_units(ty, units.clamp(*range.start(), *range.end()))
        }
    }
}

/// The extremes of `ty`, and its values next to the extremes of other types.
pub fn edges(ty: &ColumnType) -> Vec<Value> {
    let powers = [0, 7, 8, 24, 31, 32, 53, 63, 64].map(|bits| 1i128 << bits);
    let wholes =
        powers.into_iter().flat_map(|power| [power - 1, power, power + 1, -power, -power - 1]);
    match ty {
        ColumnType::Boolean => crate::values([false, true]),
        ColumnType::Float32 | ColumnType::Float64 => {
            let odd_nan = f64::from_bits(0xfff8_0000_0000_1234);
            let special =
                [0.0, f64::NAN, odd_nan, f64::INFINITY, f64::MAX, 5e-324, 1e-45, 0.1, 1e38];
            let floats = special.into_iter().flat_map(|float| [float, -float]);
            let floats = floats.chain(wholes.map(|whole| whole as f64));
            match ty {
                ColumnType::Float32 => crate::values(floats.map(|float| float as f32)),
                _ => crate::values(floats),
            }
        }
        ColumnType::Text => {
            let short =
                ["", " ", "\0", "a\0", "a\n", "%", "\\", "é", "É", "twelve bytes", "thirteen byte"];
            let long = [("\u{10ffff}", 1), ("\u{10ffff}", 9), ("é", 9), ("x", 1024), ("x", 1100)];
            let long = long.map(|(text, times)| text.repeat(times));
            crate::values(short.into_iter().chain(long.iter().map(String::as_str)))
        }
        ColumnType::Binary => {
            let runs =
                [(0, 0), (0, 1), (0, 17), (255, 1), (255, 16), (255, 17), (255, 1100), (128, 13)];
            let raised = [&b"a"[..], &[255; 30]].concat();
            crate::values(runs.map(|(byte, times)| vec![byte; times]).into_iter().chain([raised]))
        }
        _ => {
            let (range, one) = (unit_range(ty), units_in_one(ty));
            let (min, max) = (*range.start(), *range.end());
            let units = wholes.filter_map(|whole| whole.checked_mul(one));
            let units = units.chain([min, min + 1, -1, 1, one / 10, max - 1, max]);
            units.filter(|units| range.contains(units)).map(|units| from_units(ty, units)).collect()
        }
    }
}

/// A value that is not NULL: mostly one of about `spread` ordinary ones, and at times an edge.
pub fn value(rng: &mut Rng, ty: &ColumnType, spread: i64) -> Value {
    match one_in(rng, 8) {
        true => {
            let edges = edges(ty);
            pick(rng, &edges).clone()
        }
        false => ordinary_value(rng, ty, spread),
    }
}

pub(super) fn ordinary_value(rng: &mut Rng, ty: &ColumnType, spread: i64) -> Value {
    ordinary(ty, rng.i64(0..spread) - spread / 4)
}
