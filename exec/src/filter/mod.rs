//! Tests on keys. Runtime filters and ordinary predicates are the same thing here, so both prune
//! segments and pages, and filter rows, through the same code.

mod arriving;
mod dense;
mod few;
mod key_index;
mod key_set;
mod key_test;
mod like;
mod ordered;
mod partial;
mod predicate;
mod runtime;
mod summary;
mod tuples;
mod verdict;

pub(crate) use crate::storage::key::NO_KEY;
pub use arriving::{ArrivingFilter, FilterSender};
pub(crate) use dense::DenseKeys;
pub(crate) use few::{FewKeys, PageKeys};
pub(crate) use key_index::{KeyIndex, hash_rows};
pub(crate) use key_set::KeySet;
pub(crate) use key_test::KeyTest;
pub(crate) use like::Like;
pub use partial::{FilterSpec, PartialFilter};
pub(crate) use predicate::{ColumnId, ColumnTest, Comparison, Leaf, Predicate, Tree};
pub use runtime::{FilterKind, FilterOrigin, RuntimeFilter};
pub(crate) use tuples::TupleTest;
pub(crate) use verdict::{Verdict, Verdicts};
