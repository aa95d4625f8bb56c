//! Random values, tables, conditions and plans, all from a seeded generator.
//!
//! Most values come from a small range that all types share, so that keys match across types; the
//! rest come from the types' edges.

mod batches;
mod conditions;
mod encodings;
mod plans;
mod sql;
mod tables;
mod values;

pub use batches::batches;
pub use conditions::condition;
pub use encodings::every_encoding;
pub use plans::{JOIN_KINDS, plan, projection};
pub use sql::SqlCase;
pub use tables::{column, relation, sample, tiny_layout};
pub use values::{FAMILIES, comparable, edges, types, value};

use fastrand::Rng;

/// One of `items`.
pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// True one time in `times`.
pub fn one_in(rng: &mut Rng, times: usize) -> bool {
    rng.usize(..times) == 0
}
