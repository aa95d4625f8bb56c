//! A table of full-size pages whose columns are shaped so that the writer picks every encoding.

use fastrand::Rng;
use skipstone::Value;

use super::{one_in, pick};
use crate::{Relation, values};

/// More than fit one page of a dictionary.
const DICTIONARY_ENTRIES: usize = 1300;

/// `rows` rows, which must be 4,096 or more. About half the columns have NULLs.
pub fn every_encoding(rng: &mut Rng, rows: usize) -> Relation {
    let wide_ints: Vec<i64> = (0..DICTIONARY_ENTRIES).map(|_| rng.i64(..)).collect();
    let words: Vec<String> = wide_ints.iter().map(|n| format!("customer/é/{}", n >> 40)).collect();
    let paragraph: String = (0..150).map(|_| rng.alphanumeric()).collect();
    let width = rng.u32(9..40);
    let mut relation = Relation::of("row", "int32", 0..rows as i32);
    let mut add = |name, ty, value: &dyn Fn(&mut Rng, i64) -> Value| {
        let mut column = values((0..rows as i64).map(|row| value(rng, row)));
        if rng.bool() {
            column.iter_mut().filter(|_| one_in(rng, 30)).for_each(|value| *value = Value::Null);
        }
        relation = std::mem::take(&mut relation).and(name, ty, column);
    };
    add("null_pages", "int16", &|rng, row| (row / 1024 % 2 == 0).then(|| rng.i16(..)).into());
    add("constant", "int64", &|_, row| (row / 1024 - 1).into());
    add("frame", "int64", &|rng, _| (rng.i64(..) >> (64 - width)).into());
    add("full_width", "uint64", &|rng, _| rng.u64(..).into());
    add("stepped", "decimal(18,2)", &|rng, _| Value::Number {
        digits: rng.i128(-999..999) * 25,
        scale: 2,
    });
    add("delta", "int64", &|rng, row| (-row * 50 + rng.i64(0..60)).into());
    add("runs", "int32", &|_, row| (row / 23 * 37 % 251).into());
    add("flag", "boolean", &|rng, _| rng.bool().into());
    add("scaled", "float64", &|rng, _| match one_in(rng, 100) {
        true => (*pick(rng, &[f64::NAN, -0.0, 0.0, 0.1 + 0.2, f64::NEG_INFINITY])).into(),
        false => (f64::from(rng.i32(-90_000..90_000)) / 100.0).into(),
    });
    add("float_bits", "float32", &|rng, _| f32::from_bits(rng.u32(..)).into());
    add("float_codes", "float64", &|rng, _| (f64::from(rng.i32(-20..20)) / 7.0).into());
    add("int_codes", "int64", &|rng, _| (*pick(rng, &wide_ints)).into());
    add("text_codes", "text", &|rng, _| pick(rng, &words).into());
    add("wide", "decimal(38,3)", &|rng, _| Value::Number {
        digits: rng.i128(..) >> rng.u32(2..120),
        scale: 3,
    });
    add("plain", "binary", &|rng, _| rng.u64(..).to_le_bytes()[..rng.usize(..=8)].into());
    add("tokens", "text", &|rng, row| {
        format!("https://example.org/{row:05}/{}", rng.char(..)).into()
    });
    add("template", "text", &|rng, _| {
        format!("é-{:07x}-{:04x}", rng.u32(..) >> 4, rng.u16(..)).into()
    });
    add("template_codes", "text", &|rng, _| format!("{:064x}", *pick(rng, &wide_ints)).into());
    add("zstd", "text", &|_, row| format!("{row}{}", paragraph.repeat(2)).into());
    relation
}
