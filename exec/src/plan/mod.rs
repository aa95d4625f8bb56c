//! From a query as written to pipelines that run.
//!
//! Planning and running are interleaved. The planner builds the join whose build side looks
//! smallest, pushes that side's keys into the other side's scans, and only then chooses the next
//! join, so every choice but the first rests on real row counts.

mod binding;
mod build;
mod compile;
mod defer;
mod estimate;
mod filters;
mod input;
mod join;
mod node;
mod order;
mod preview;
mod pushdown;
mod resolve;
mod scope;

pub(crate) use compile::compile;
pub use resolve::{MAX_JOIN_KEYS, MAX_SOURCES};
pub(crate) use resolve::{Resolved, column_type, resolve};
