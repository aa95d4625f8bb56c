//! Columns in the orders and with the NULLs that make pages differ, so that some can be pruned.

use fastrand::Rng;
use skipstone::{IndexChoice, Value, WriteOptions};

use super::values::ordinary_value;
use super::{one_in, pick, value};
use crate::{Relation, compare, layout};

/// `rows` values of the type called `ty`: scattered, sorted or in runs, with or without NULLs.
pub fn column(rng: &mut Rng, ty: &str, rows: usize) -> Vec<Value> {
    let ty = ty.parse().unwrap();
    let spread = *pick(rng, &[3, 12, 40, 40, 300]);
    // An edge widens a column's range, and narrow ranges take other paths.
    let draw = if one_in(rng, 3) { ordinary_value } else { value };
    let mut values: Vec<Value> = (0..rows).map(|_| draw(rng, &ty, spread)).collect();
    match rng.u8(..4) {
        0 => values.sort_by(|a, b| compare(a, b).unwrap()),
        1 => values.chunks_mut(rng.usize(2..9)).for_each(|run| run.fill(run[0].clone())),
        _ => {}
    }
    let null_percent = *pick(rng, &[0, 0, 0, 0, 5, 5, 20, 20, 20, 60, 100]);
    let null_run = *pick(rng, &[1, 1, 6]);
    let null_runs = values.chunks_mut(null_run).filter(|_| rng.u8(..100) < null_percent);
    null_runs.for_each(|run| run.fill(Value::Null));
    values
}

/// A column of each of `types`, called `c0`, `c1` and so on, and then `row`, which numbers the rows.
pub fn relation(rng: &mut Rng, types: &[&str], rows: usize) -> Relation {
    let add = |relation: Relation, (at, ty): (usize, &&str)| {
        relation.and(&format!("c{at}"), ty, column(rng, ty, rows))
    };
    types.iter().enumerate().fold(Relation::default(), add).and("row", "int32", 0..rows as i32)
}

/// `count` rows of `relation`, which must have some, drawn with repeats.
pub fn sample(rng: &mut Rng, relation: &Relation, count: usize) -> Relation {
    relation.with_rows((0..count).map(|_| pick(rng, &relation.rows).clone()).collect())
}

/// Pages of a few rows in a few segments, mostly with every column indexed.
pub fn tiny_layout(rng: &mut Rng, relation: &Relation) -> WriteOptions {
    let page_rows = *pick(rng, &[1, 2, 3, 5, 8, 17]);
    let segment_rows = relation.rows.len() / rng.usize(1..5) + 1;
    let indexed = layout(page_rows, segment_rows, &relation.names());
    match rng.u8(..6) {
        0 => WriteOptions { index: IndexChoice::None, ..indexed },
        1 => WriteOptions { index: IndexChoice::Auto, ..indexed },
        _ => indexed,
    }
}
