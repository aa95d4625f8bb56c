//! From cells to typed columns.
//!
//! Reading a column under a [`plan::Plan`] yields both an array and the [`evidence::Evidence`] of
//! its cells. Evidence merges in any order, so the final plan does not depend on how the input was
//! cut; arrays count only if they were built under that plan.

pub mod amount;
pub mod column;
mod common;
pub mod evidence;
pub mod number;
pub mod odd;
pub mod plan;
pub mod rules;
pub mod time;
mod value;
