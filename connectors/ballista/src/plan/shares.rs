//! Which segments get a task? Those of a fragment's largest table that its filters do not rule out.

use std::sync::Arc;
use std::time::Instant;

use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use skipstone::{
    Error, FilterOrigin, FilterScope, FilterSpec, Query, QueryOptions, RuntimeFilter, ScanProfile,
    Table,
};
use skipstone_datafusion::SkipstoneExec;
use skipstone_datafusion::plan::{Fragment, JoinFragment, Plan};

use super::broadcast::{largest_table, side_with, with_table};
use super::{estimate, query_of};
use crate::external;
use crate::task::{ScanExec, ScanWork, Share};

/// More segments than this make a task too slow to do again, should its executor be lost.
const MAX_SHARE_SEGMENTS: usize = 64;

type Filters = Vec<(usize, RuntimeFilter)>;

/// What the client keeps of a scan that it has shared out.
pub(crate) struct SharedScan {
    pub table: Table,
    /// The positions of each share's segments.
    pub shares: Vec<Vec<usize>>,
    /// So far, only the segments that got no task.
    pub profile: ScanProfile,
}

/// `exec` as the scan numbered `id`, in up to `partitions` tasks, or more if it is very large.
pub(crate) fn shared_out(
    exec: &SkipstoneExec,
    id: usize,
    partitions: usize,
    options: &QueryOptions,
) -> Result<(Plan, SharedScan)> {
    let no_table = || external(Error::InvalidQuery("a scan has no table".to_owned()));
    let table = largest_table(exec.fragment()).ok_or_else(no_table)?.clone();
    let filters = exec.runtime_filters().to_vec();
    let scan = scan_of(exec.fragment(), &table, filters.clone(), options);
    let (survivors, profile) = scan.and_then(|scan| scan.prune_segments()).map_err(external)?;
    let length = survivors.len().div_ceil(partitions).clamp(1, MAX_SHARE_SEGMENTS);
    let shares: Vec<Vec<usize>> = survivors.chunks(length).map(Vec::from).collect();
    let plan: Plan = if shares.is_empty() {
        Arc::new(EmptyExec::new(exec.schema()))
    } else {
        let fragment = with_table(exec.fragment(), &table.part(&[]).into());
        let work = ScanWork { id, fragment, filters, runtime_filters: options.runtime_filters };
        let share = |(number, segments): (usize, &Vec<usize>)| Share {
            number,
            table: table.part(segments).into(),
        };
        let parts: Vec<Share> = shares.iter().enumerate().map(share).collect();
        let rows = estimate::rows(&(Arc::new(exec.clone()) as Plan))?;
        Arc::new(ScanExec::plan(&work, &parts, exec.schema(), rows as usize)?)
    };
    Ok((plan, SharedScan { table, shares, profile }))
}

/// The scan of `table` within `fragment`, under its conditions, those of `filters` that are on its
/// columns, and the keys of what it is joined to.
fn scan_of(
    fragment: &Fragment,
    table: &Table,
    mut filters: Filters,
    options: &QueryOptions,
) -> skipstone::Result<Query> {
    match fragment {
        Fragment::Project(rows, columns) => {
            filters.iter_mut().for_each(|(column, _)| *column = columns[*column]);
            scan_of(rows, table, filters, options)
        }
        Fragment::Limit(rows, _) => scan_of(rows, table, filters, options),
        Fragment::Filter(rows, _) if rows.sources().len() > 1 => {
            scan_of(rows, table, filters, options)
        }
        Fragment::Join(join) => {
            let (side, kind) = side_with(join, table);
            filters.retain_mut(|(column, _)| {
                let (from, place) = join.side_of(*column);
                *column = place;
                from == side
            });
            if options.runtime_filters
                && !kind.keeps_unmatched_probe()
                && table.segments().len() > 1
            {
                filters.extend(local_filters(join, side, table)?);
            }
            scan_of(&join.sides[side], table, filters, options)
        }
        _ => Ok(query_of(fragment, &filters).0),
    }
}

/// The filters that each task will make for `table`, which is on this `side` of `join`.
fn local_filters(join: &JoinFragment, side: usize, table: &Table) -> skipstone::Result<Filters> {
    let (mut filters, build) = (Vec::new(), &join.sides[1 - side]);
    for &(left, right) in &join.keys {
        let [probe_key, build_key] = [side, 1 - side].map(|side| [left, right][side]);
        let is_ours =
            join.sides[side].origin(probe_key).is_some_and(|(from, _)| from.path() == table.path());
        let Some((source, position)) = build.origin(build_key).filter(|_| is_ours) else {
            continue;
        };
        let (started, (query, names)) = (Instant::now(), query_of(build, &[]));
        let mut rows = query.select([&names[build_key]]).execute()?;
        let keys =
            std::iter::from_fn(|| rows.next_batch()).map(|batch| Ok(Arc::clone(batch?.column(0))));
        let spec = FilterSpec::new(
            source.columns()[position].ty.clone(),
            1,
            source.distinct_estimate(position),
        );
        let filter =
            FilterSpec { null_safe: join.null_safe, ..spec }.try_partial(0, keys)?.complete()?;
        let (source, scope, build_time) = (source.name(), FilterScope::Local, started.elapsed());
        filters.push((probe_key, filter.with_origin(FilterOrigin { source, scope, build_time })));
    }
    Ok(filters)
}
