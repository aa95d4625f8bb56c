//! Sends a join's keys down through DataFusion's aggregate on its other side, to the scan beneath.
//!
//! A group whose key the join will drop need not be made. Correlated subqueries have this shape.

use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use skipstone::{JoinKind, MAX_SOURCES};

use super::condition::column_of;
use super::fragment::JoinFragment;
use super::{Fragment, Plan, SkipstoneExec, plain};

/// `plan`, less some rows whose `column` equals nothing in the column `key` of `keys`.
pub(super) fn restricted(
    plan: &Plan,
    column: usize,
    (keys, key): (&Fragment, usize),
    config: &ConfigOptions,
) -> Option<Plan> {
    if let Some(ours) = plan.downcast_ref::<SkipstoneExec>() {
        let (keys, key) = cheap_origin(keys, key, stored_rows(&ours.fragment) / 2)?;
        let semi_join = Fragment::Join(Arc::new(JoinFragment {
            sides: [(*ours.fragment).clone(), keys.clone()],
            kind: JoinKind::Semi,
            keys: vec![(column, key)],
            conditions: Vec::new(),
            null_safe: false,
            not_in: false,
        }));
        (semi_join.sources().len() <= MAX_SOURCES).then_some(())?;
        return Some(Arc::new(SkipstoneExec::new(
            semi_join,
            ours.inputs.clone(),
            ours.schema(),
            config,
        )));
    }
    let (input, column) = input_column(plan, column)?;
    let input = restricted(input, column, (keys, key), config)?;
    replace_children_if_necessary(Arc::clone(plan), vec![input]).ok()
}

/// The one input of `plan` and its column that gives `column`, if dropping the input's rows with some
/// values there drops just the rows of `plan` that have those values.
pub fn input_column(plan: &Plan, column: usize) -> Option<(&Plan, usize)> {
    let [input] = plan.children()[..] else { return None };
    let column = if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        column_of(&*projection.expr()[column].expr, &input.schema())?
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let groups = aggregate.group_expr();
        (groups.is_single() && aggregate.limit_options().is_none()).then_some(())?;
        column_of(&*groups.expr().get(column)?.0, &input.schema())?
    } else {
        plain(plan.downcast_ref::<FilterExec>()?).map(|_| column)?
    };
    Some((input, column))
}

/// The largest part of `rows` that has every value of their `column`, and is worth running twice:
/// it is filtered or short, and reads only tables, of at most `budget` rows. Also the column's place in it.
fn cheap_origin(rows: &Fragment, column: usize, budget: u64) -> Option<(&Fragment, usize)> {
    if stored_rows(rows) <= budget && rows.is_repeatable() {
        let is_short_list = stored_rows(rows) <= budget / 100;
        return (is_short_list || rows.is_filtered()).then_some((rows, column));
    }
    match rows {
        Fragment::Scan(_) | Fragment::Input(_) => None,
        Fragment::Filter(rows, _) | Fragment::Limit(rows, _) => cheap_origin(rows, column, budget),
        Fragment::Project(rows, columns) => cheap_origin(rows, columns[column], budget),
        Fragment::Join(join) => {
            let (side, column) = join.side_of(column);
            cheap_origin(&join.sides[side], column, budget)
        }
    }
}

fn stored_rows(rows: &Fragment) -> u64 {
    rows.tables().map(|table| table.row_count()).sum()
}
