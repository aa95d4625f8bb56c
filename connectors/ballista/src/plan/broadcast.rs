//! Broadcast joins: each task joins its share of one table with the whole of some small ones.
//!
//! It reads those itself, and so has all their keys for local filters.

use std::sync::Arc;

use skipstone::{JoinKind, JoinStrategy, QueryOptions, Table};
use skipstone_datafusion::plan::{Fragment, JoinFragment};

/// The table of `fragment` that is shared out.
pub(super) fn largest_table(fragment: &Fragment) -> Option<&Table> {
    fragment.tables().max_by_key(|table| table.row_count())
}

/// The side of `join` that reads `table`, and the kind of the join with that as its probe side.
pub(super) fn side_with(join: &JoinFragment, table: &Table) -> (usize, JoinKind) {
    match join.sides[0].tables().any(|other| other.path() == table.path()) {
        true => (0, join.kind),
        false => (1, join.kind.swapped()),
    }
}

/// Whether tasks can run `fragment`, and `options` would have them.
pub(crate) fn can_broadcast(fragment: &Fragment, options: &QueryOptions) -> bool {
    let Some(largest) = largest_table(fragment) else { return false };
    let others: Vec<_> = fragment.tables().filter(|table| table.path() != largest.path()).collect();
    let is_small = match options.strategy {
        Some(JoinStrategy::Shuffle) => others.is_empty(),
        Some(JoinStrategy::Broadcast) => true,
        None => {
            others.iter().map(|table| table.row_count()).sum::<u64>()
                < options.local_filter_max_rows
        }
    };
    is_small && fragment.sources().len() == others.len() + 1 && splits(fragment, largest)
}

/// Whether the rows of `fragment` are those that it gives on each share of `table`, put together.
fn splits(fragment: &Fragment, table: &Table) -> bool {
    match fragment {
        Fragment::Scan(_) | Fragment::Input(_) => true,
        Fragment::Filter(rows, _) | Fragment::Project(rows, _) | Fragment::Limit(rows, _) => {
            splits(rows, table)
        }
        Fragment::Join(join) => {
            let (side, kind) = side_with(join, table);
            matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti)
                && splits(&join.sides[side], table)
        }
    }
}

/// `fragment`, reading `part` in place of the table that it is part of.
pub(crate) fn with_table(fragment: &Fragment, part: &Table) -> Fragment {
    let within = |rows: &Fragment| with_table(rows, part);
    match fragment {
        Fragment::Scan(table) if table.path() == part.path() => Fragment::Scan(part.clone()),
        Fragment::Scan(_) | Fragment::Input(_) => fragment.clone(),
        Fragment::Filter(rows, condition) => {
            Fragment::Filter(within(rows).into(), condition.clone())
        }
        Fragment::Project(rows, columns) => Fragment::Project(within(rows).into(), columns.clone()),
        Fragment::Limit(rows, most) => Fragment::Limit(within(rows).into(), *most),
        Fragment::Join(join) => {
            let sides = join.sides.each_ref().map(within);
            Fragment::Join(Arc::new(JoinFragment { sides, ..(**join).clone() }))
        }
    }
}
