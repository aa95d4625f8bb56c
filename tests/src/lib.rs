//! Does the engine give SQL's answer? A naive model to hold it to, and inputs drawn from the edges.
//!
//! The model uses the engine's `Value` and `Expr` as plain data, and none of its logic. It is made
//! of nested loops, so it suits tables of up to a few thousand rows.
//!
//! `SKIPSTONE_CASES=50` runs fifty times the random cases, and `SKIPSTONE_SEED=n` starts them at
//! seed `n`. A failure prints its seed and its plan.

mod arrays;
mod cases;
pub mod generate;
mod model;
mod order;
mod plan;
mod relation;
mod run;

pub use cases::for_cases;
pub use model::{JoinRule, NullRule};
pub use order::compare;
pub use plan::Plan;
pub use relation::{Relation, Row, Stored, layout, values};
pub use run::{FILTER_KINDS, Tally, every_setting, shuffled, with_filter};
