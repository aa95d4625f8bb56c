//! A condition in the form that the engine runs: ANDs and ORs of tests that are true or not.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_buffer::NullBuffer;

use super::{KeyTest, TupleTest, Verdict, Verdicts};
use crate::storage::index::{PageZones, ZoneRef};
use crate::storage::{KeyArray, KeyRef, KeyValues, Mask};
use crate::{ColumnType, CompareOp};

/// A column of one of a query's sources, numbered across the whole query.
pub(crate) type ColumnId = usize;

pub(crate) type Predicate = Tree<Leaf>;

#[derive(Clone)]
pub(crate) enum Tree<L> {
    All(Vec<Tree<L>>),
    Any(Vec<Tree<L>>),
    Leaf(L),
}

#[derive(Clone)]
pub(crate) enum Leaf {
    Test(ColumnTest),
    Compare(Comparison),
    Tuples(Arc<TupleTest>),
}

#[derive(Clone)]
pub(crate) struct ColumnTest {
    pub column: ColumnId,
    pub keys: KeyTest,
    /// Whether NULL passes.
    pub nulls: bool,
}

#[derive(Clone)]
pub(crate) struct Comparison {
    pub columns: [ColumnId; 2],
    pub types: [ColumnType; 2],
    pub op: CompareOp,
}

impl<L> Tree<L> {
    /// Those of `rows` that pass. A leaf is asked only about rows that are still undecided.
    #[inline]
    pub fn select<E>(
        &self,
        rows: Mask,
        leaf: &mut impl FnMut(&L, &Mask) -> Result<Mask, E>,
    ) -> Result<Mask, E> {
        match self {
            _ if rows.is_empty() => Ok(rows),
            Self::Leaf(test) => leaf(test, &rows),
            Self::All(terms) => terms.iter().try_fold(rows, |rows, term| term.select(rows, leaf)),
            Self::Any(terms) => terms.iter().try_fold(Mask::NONE, |passed, term| {
                Ok(passed | term.select(rows - passed, leaf)?)
            }),
        }
    }

    /// The verdict on some rows, given each leaf's.
    pub fn judge(&self, leaf: &impl Fn(&L) -> Verdict) -> Verdict {
        let (terms, decisive, neutral) = match self {
            Self::Leaf(test) => return leaf(test),
            Self::All(terms) => (terms, Verdict::Skip, Verdict::AllMatch),
            Self::Any(terms) => (terms, Verdict::AllMatch, Verdict::Skip),
        };
        let combine = |so_far: Verdict, term: &Self| match term.judge(leaf) {
            verdict if verdict == decisive => None,
            verdict => Some(so_far.together(verdict)),
        };
        terms.iter().try_fold(neutral, combine).unwrap_or(decisive)
    }

    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a L)) {
        match self {
            Self::Leaf(leaf) => visit(leaf),
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().for_each(|term| term.for_each_leaf(visit))
            }
        }
    }
}

impl Predicate {
    pub fn test(column: ColumnId, keys: KeyTest, nulls: bool) -> Self {
        Self::Leaf(Leaf::Test(ColumnTest { column, keys, nulls }))
    }

    pub fn constant(holds: bool) -> Self {
        if holds { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    /// The conjunction of `terms`, in which ranges on one column become one range.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for term in terms.into_iter().flat_map(Self::into_conjuncts) {
            if !merged.iter_mut().rev().take(64).any(|earlier| earlier.absorb(&term)) {
                merged.push(term);
            }
        }
        if merged.len() == 1 { merged.swap_remove(0) } else { Self::All(merged) }
    }

    /// Becomes `self AND other` if both are ranges on one integer column, and says if it did.
    pub fn absorb(&mut self, other: &Self) -> bool {
        if let (Self::Leaf(Leaf::Test(ours)), Self::Leaf(Leaf::Test(theirs))) = (self, other)
            && ours.column == theirs.column
            && let (&KeyTest::Ints([low, high]), &KeyTest::Ints([from, to])) =
                (&ours.keys, &theirs.keys)
        {
            ours.keys = KeyTest::ints(low.max(from), high.min(to));
            ours.nulls &= theirs.nulls;
            return true;
        }
        false
    }

    fn into_conjuncts(self) -> Vec<Self> {
        if let Self::All(terms) = self { terms } else { vec![self] }
    }

    pub fn columns(&self) -> BTreeSet<ColumnId> {
        let mut columns = BTreeSet::new();
        self.for_each_leaf(&mut |leaf| columns.extend(leaf.columns()));
        columns
    }

    /// Whether a row fails for certain if its columns that are `padded` are all NULL.
    pub fn rejects_nulls_in(&self, padded: impl Fn(ColumnId) -> bool) -> bool {
        let verdict = self.judge(&|leaf| match leaf {
            Leaf::Test(test) if test.nulls => Verdict::MayMatch,
            _ if leaf.columns().iter().any(|&column| padded(column)) => Verdict::Skip,
            _ => Verdict::MayMatch,
        });
        verdict == Verdict::Skip
    }
}

impl Leaf {
    pub fn columns(&self) -> &[ColumnId] {
        match self {
            Self::Test(test) => std::slice::from_ref(&test.column),
            Self::Compare(comparison) => &comparison.columns,
            Self::Tuples(tuples) => &tuples.columns,
        }
    }

    /// Those of `rows`, counted from row `start` of the arrays that `keys_of` gives, that pass.
    pub fn select<'a>(
        &self,
        keys_of: impl Fn(ColumnId) -> &'a KeyArray,
        start: usize,
        rows: &Mask,
    ) -> Mask {
        match self {
            Self::Tuples(tuples) => tuples.select(keys_of, start, rows),
            Self::Test(test) => {
                let keys = keys_of(test.column);
                let valid = not_null(keys.nulls.as_ref(), start, rows);
                test.with_nulls(test.keys.test_array(keys, start, &valid), *rows - valid)
            }
            Self::Compare(comparison) => {
                comparison.select(comparison.columns.map(keys_of), start, rows)
            }
        }
    }
}

fn not_null(nulls: Option<&NullBuffer>, start: usize, rows: &Mask) -> Mask {
    nulls.map_or(*rows, |nulls| {
        let window = nulls.inner().slice(start, Mask::BITS.min(nulls.len() - start));
        *rows & Mask::from_bytes(&window.sliced())
    })
}

impl ColumnTest {
    #[inline]
    pub fn judge(&self, zone: ZoneRef<'_>) -> Verdict {
        let of_nulls = Verdict::certain(self.nulls);
        match zone.bounds.map(|(min, max)| self.keys.judge(min, max)) {
            None => of_nulls,
            Some(of_keys) if zone.nulls == 0 => of_keys,
            Some(of_keys) => of_keys.together(of_nulls),
        }
    }

    /// What [`ColumnTest::judge`] says of each of `pages`.
    pub fn judge_pages(&self, zones: &PageZones<'_>, pages: Mask) -> Verdicts {
        let Some(bounds) = zones.int_bounds() else {
            return Verdicts::of(pages, |page| self.judge(zones.get(page)));
        };
        let (some_null, all_null) = (pages & zones.with_nulls(), pages & zones.all_null());
        let Verdicts { kept, certain } = self.keys.judge_pages(bounds, pages - all_null);
        match self.nulls {
            true => Verdicts { kept: kept | some_null, certain: certain | all_null },
            false => Verdicts { kept, certain: certain - some_null },
        }
    }

    #[inline]
    pub fn with_nulls(&self, passed: Mask, nulls: Mask) -> Mask {
        if self.nulls { passed | nulls } else { passed }
    }
}

impl Comparison {
    fn order(&self, left: KeyRef<'_>, right: KeyRef<'_>) -> Option<Ordering> {
        let [left_type, right_type] = &self.types;
        match left_type.shares_keys_with(right_type) {
            true => Some(left.cmp(&right)),
            false => left_type.value_of(left).compare(&right_type.value_of(right)),
        }
    }

    pub fn judge(&self, [left, right]: [ZoneRef<'_>; 2]) -> Verdict {
        let (Some(a), Some(b)) = (left.bounds, right.bounds) else { return Verdict::Skip };
        let (Some(least), Some(most)) = (self.order(a.0, b.1), self.order(a.1, b.0)) else {
            return Verdict::MayMatch;
        };
        let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater]
            .into_iter()
            .filter(|order| (least..=most).contains(order))
            .map(|order| Verdict::certain(self.op.accepts(order)));
        let of_nulls = (left.nulls > 0 || right.nulls > 0).then_some(Verdict::Skip);
        possible.chain(of_nulls).reduce(Verdict::together).unwrap_or(Verdict::MayMatch)
    }

    fn select(&self, [left, right]: [&KeyArray; 2], start: usize, rows: &Mask) -> Mask {
        if let (KeyValues::Ints(a), KeyValues::Ints(b)) = (&left.values, &right.values)
            && self.types[0].shares_keys_with(&self.types[1])
        {
            let [less, equal, greater] = [Ordering::Less, Ordering::Equal, Ordering::Greater]
                .map(|order| self.op.accepts(order));
            let mut passes = [false; Mask::BITS];
            for ((passes, a), b) in passes.iter_mut().zip(&a[start..]).zip(&b[start..]) {
                *passes = (less & (a < b)) | (equal & (a == b)) | (greater & (a > b));
            }
            let valid =
                not_null(right.nulls.as_ref(), start, &not_null(left.nulls.as_ref(), start, rows));
            return valid & Mask::of(&passes, |passes| passes);
        }
        rows.filter(|row| {
            let keys = left.get(start + row).zip(right.get(start + row));
            keys.and_then(|(a, b)| self.order(a, b)).is_some_and(|order| self.op.accepts(order))
        })
    }
}
