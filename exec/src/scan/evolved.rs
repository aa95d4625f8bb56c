//! Makes a predicate suit a segment that was written before a column was added or widened.
//!
//! Keys are converted to the type that the segment stored before they meet its indexes, so an old
//! bloom never lies. A column that the segment lacks is NULL.

use std::borrow::Cow;

use super::Scan;
use crate::filter::{ColumnId, Comparison, Leaf, Predicate, Tree};
use crate::storage::table::SegmentEntry;

impl Scan {
    pub(super) fn suited<'p>(
        &self,
        entry: &SegmentEntry,
        predicate: &'p Predicate,
    ) -> Cow<'p, Predicate> {
        let current = |&column: &ColumnId| {
            self.stored(entry, column)
                .is_some_and(|(_, stored)| stored.ty == self.column(column).ty)
        };
        let mut unchanged = true;
        predicate.for_each_leaf(&mut |leaf| unchanged &= leaf.columns().iter().all(current));
        if unchanged {
            Cow::Borrowed(predicate)
        } else {
            Cow::Owned(self.convert(entry, predicate))
        }
    }

    fn convert(&self, entry: &SegmentEntry, predicate: &Predicate) -> Predicate {
        let stored = |column| self.stored(entry, column).map(|(_, stored)| &stored.ty);
        let each = |terms: &[Predicate]| {
            terms.iter().map(|term| self.suited(entry, term).into_owned()).collect()
        };
        match predicate {
            Tree::All(terms) => Tree::All(each(terms)),
            Tree::Any(terms) => Tree::Any(each(terms)),
            Tree::Leaf(Leaf::Test(test)) => match stored(test.column) {
                Some(ty) => Predicate::test(
                    test.column,
                    test.keys.convert(&self.column(test.column).ty, ty),
                    test.nulls,
                ),
                None => Predicate::constant(test.nulls),
            },
            Tree::Leaf(Leaf::Compare(comparison)) => match comparison.columns.map(stored) {
                [Some(a), Some(b)] => Tree::Leaf(Leaf::Compare(Comparison {
                    types: [a.clone(), b.clone()],
                    ..*comparison
                })),
                _ => Predicate::constant(false),
            },
            // It only ever saves its join some work.
            Tree::Leaf(Leaf::Tuples(_)) => Predicate::constant(true),
        }
    }
}
