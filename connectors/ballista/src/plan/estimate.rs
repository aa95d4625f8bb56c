//! About how large is a join's side? Estimates choose which filters are tried, never an answer.
//!
//! A side is taken to be its largest table, of which its conditions and filters leave some share.

use datafusion::error::Result;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use skipstone::JoinKind;
use skipstone_datafusion::SkipstoneExec;
use skipstone_datafusion::plan::{Fragment, Plan, kind_of};

use super::broadcast::largest_table;
use super::query_of;
use crate::external;

/// What a condition that only DataFusion can test is taken to leave.
const UNKNOWN_SHARE: f64 = 0.2;

/// The rows of the largest table or file that `plan` reads.
pub(super) fn stored_rows(plan: &Plan) -> u64 {
    if let Some(ours) = plan.downcast_ref::<SkipstoneExec>() {
        return largest_table(ours.fragment()).map_or(0, |table| table.row_count());
    }
    plan.children().into_iter().map(stored_rows).max().unwrap_or_else(|| {
        let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new());
        statistics.ok().and_then(|known| known.num_rows.get_value().copied()).unwrap_or(0) as u64
    })
}

pub(super) fn rows(plan: &Plan) -> Result<u64> {
    Ok((stored_rows(plan) as f64 * share(plan)?).ceil() as u64)
}

fn share(plan: &Plan) -> Result<f64> {
    if let Some(ours) = plan.downcast_ref::<SkipstoneExec>() {
        let passing = ours.runtime_filters().iter().filter_map(|(column, filter)| {
            let (table, position) = ours.fragment().origin(*column)?;
            Some(table.pass_rate(position, filter.key_count()))
        });
        return Ok(fragment_share(ours.fragment())? * passing.product::<f64>());
    }
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        let kind = kind_of(*join.join_type()).unwrap_or(JoinKind::Full);
        return Ok(joined(kind, [share(join.left())?, share(join.right())?]));
    }
    let inputs = plan.children().into_iter().map(share).collect::<Result<Vec<_>>>()?;
    let own = if plan.is::<FilterExec>() { UNKNOWN_SHARE } else { 1.0 };
    Ok(own * inputs.into_iter().reduce(f64::max).unwrap_or(1.0))
}

fn fragment_share(fragment: &Fragment) -> Result<f64> {
    match (fragment, &fragment.sources()[..]) {
        (Fragment::Filter(..), [Fragment::Scan(table)]) => {
            let rows = query_of(fragment, &[]).0.estimate_rows().map_err(external)?;
            Ok((rows / table.row_count().max(1) as f64).min(1.0))
        }
        (Fragment::Filter(rows, _), _) => Ok(UNKNOWN_SHARE * fragment_share(rows)?),
        (Fragment::Project(rows, _) | Fragment::Limit(rows, _), _) => fragment_share(rows),
        (Fragment::Join(join), _) => Ok(joined(
            join.kind,
            [fragment_share(&join.sides[0])?, fragment_share(&join.sides[1])?],
        )),
        (Fragment::Scan(_) | Fragment::Input(_), _) => Ok(1.0),
    }
}

/// One side's filter has often reached the other already, so their shares are not multiplied.
fn joined(kind: JoinKind, [left, right]: [f64; 2]) -> f64 {
    match (kind.keeps_unmatched_probe(), kind.swapped().keeps_unmatched_probe()) {
        (false, false) => left.min(right),
        (true, false) => left,
        (false, true) => right,
        (true, true) => left.max(right),
    }
}
