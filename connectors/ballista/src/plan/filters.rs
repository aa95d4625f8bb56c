//! Global filters: one side of a shuffle join is run first, for its keys, which then prune the other.
//!
//! Joins are taken from the top down, so a filter from one small table reaches the next before that
//! one's keys are taken. Whether a filter is worth making is for [`QueryOptions::filter_scope`].

use std::sync::Arc;
use std::time::Instant;

use datafusion::common::NullEquality;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use futures::future::BoxFuture;
#[cfg(doc)]
use skipstone::QueryOptions;
use skipstone::{
    ColumnType, FilterOrigin, FilterSpec, JoinKind, JoinProfile, JoinStrategy, RuntimeFilter,
};
use skipstone_datafusion::plan::{Plan, column_of, kind_of};

use super::estimate::{rows, stored_rows};
use super::lineage::{filtered, is_repeatable, origin};
use crate::client::Run;

/// Every task is sent the filter, so exact keys stop at a few megabytes.
const MAX_EXACT_INTEGERS: usize = 1 << 20;
const MAX_EXACT_STRINGS: usize = 1 << 18;
const MAX_BLOOM_BITS: u64 = 8 * (32 << 20);

/// One side of a join, and its expression of one key.
type Keyed<'a> = (&'a Plan, &'a Arc<dyn PhysicalExpr>);

/// `plan`, with filters in its scans from the shuffle joins above them.
pub(crate) fn with_filters(plan: Plan, run: &Run) -> BoxFuture<'_, Result<Plan>> {
    Box::pin(async move {
        let mut inputs: Vec<Plan> = plan.children().into_iter().cloned().collect();
        match plan.downcast_ref::<HashJoinExec>() {
            Some(join) => inputs = filtered_sides(join, run).await?.into(),
            None => {
                for input in &mut inputs {
                    *input = with_filters(Arc::clone(input), run).await?;
                }
            }
        }
        replace_children_if_necessary(plan, inputs)
    })
}

/// The side that is cheaper to run twice gets to filter the other. If it cannot, the other may filter it.
async fn filtered_sides(join: &HashJoinExec, run: &Run) -> Result<[Plan; 2]> {
    let mut sides = [join.left(), join.right()].map(Arc::clone);
    let small = usize::from(stored_rows(&sides[1]) <= stored_rows(&sides[0]));
    let mut profile = describe(join, small);
    sides[small] = with_filters(Arc::clone(&sides[small]), run).await?;
    let refusal = filter_from(join, &mut sides, small, run).await?;
    sides[1 - small] = with_filters(Arc::clone(&sides[1 - small]), run).await?;
    if let Some(reason) = refusal {
        let is_now_smaller = rows(&sides[1 - small])? < rows(&sides[small])?;
        match is_now_smaller && filter_from(join, &mut sides, 1 - small, run).await?.is_none() {
            true => profile = describe(join, 1 - small),
            false => profile.notes.push(format!("no filter: {reason}")),
        }
    }
    run.add_join(profile);
    Ok(sides)
}

/// The kind of `join` with the side numbered `build` as its build side.
fn kind(join: &HashJoinExec, build: usize) -> JoinKind {
    let kind = kind_of(*join.join_type()).unwrap_or(JoinKind::Full);
    if build == 0 { kind.swapped() } else { kind }
}

fn describe(join: &HashJoinExec, build: usize) -> JoinProfile {
    let sides = [join.left(), join.right()];
    let names = join.on().iter().map(|(left, right)| {
        [1 - build, build].map(|side| names_of((sides[side], [left, right][side])))
    });
    let tables = names.clone().next().unwrap_or_default().map(|(table, _)| table);
    let keys = names.map(|[probe, build]| format!("{} = {}", probe.1, build.1));
    JoinProfile::shuffled(kind(join, build), tables, keys.collect())
}

/// What the profile calls a key's table, and the key.
fn names_of((side, key): Keyed<'_>) -> (String, String) {
    let schema = side.schema();
    let column = column_of(&**key, &schema);
    let table = column.and_then(|at| origin(side, at)).map(|(table, _)| table.name());
    let name = column.map_or_else(|| key.to_string(), |at| schema.field(at).name().clone());
    (table.unwrap_or_else(|| "input".to_owned()), name)
}

/// Filters the other of `sides` by the keys of the one numbered `build`, or says why by none.
async fn filter_from(
    join: &HashJoinExec,
    sides: &mut [Plan; 2],
    build: usize,
    run: &Run,
) -> Result<Option<String>> {
    let kind = kind(join, build);
    if kind.keeps_unmatched_probe() {
        return Ok(Some(format!("this {kind} join needs the rows that have no match")));
    }
    if !is_repeatable(&sides[build]) {
        return Ok(Some("the build side might give other rows if it were run twice".to_owned()));
    }
    let (null_safe, mut reasons) =
        (join.null_equality() == NullEquality::NullEqualsNull, Vec::new());
    for (left, right) in join.on() {
        let [from, to] = [build, 1 - build].map(|side| (&sides[side], [left, right][side]));
        match make_filter(from, to, null_safe, run).await? {
            Ok((column, filter)) => {
                sides[1 - build] = filtered(&sides[1 - build], column, &filter)?
            }
            Err(reason) => reasons.push(reason),
        }
    }
    Ok((reasons.len() == join.on().len()).then(|| reasons.pop()).flatten())
}

/// The filter of the keys of `build`, and the column of `probe` that it is for, or why there is none.
async fn make_filter(
    build: Keyed<'_>,
    (probe, probe_key): Keyed<'_>,
    null_safe: bool,
    run: &Run,
) -> Result<Result<(usize, RuntimeFilter), String>> {
    let column = column_of(&**probe_key, &probe.schema());
    let key_type = ColumnType::from_arrow(&build.1.data_type(&build.0.schema())?);
    let (Some((column, (table, position))), Some(key_type)) =
        (column.and_then(|at| Some((at, origin(probe, at)?))), key_type)
    else {
        return Ok(Err("the key is computed, or comes from a limit or a padded side".to_owned()));
    };
    let build_rows = rows(build.0)?;
    let scope = |keys| {
        run.options.filter_scope(JoinStrategy::Shuffle, build_rows, table.pass_rate(position, keys))
    };
    let stored = column_of(&**build.1, &build.0.schema()).and_then(|at| origin(build.0, at));
    let keys = stored.map_or(build_rows, |(table, at)| build_rows.min(table.distinct_estimate(at)));
    if let Err(reason) = scope(keys) {
        return Ok(Err(reason));
    }

    let max_exact_keys =
        if key_type.has_byte_keys() { MAX_EXACT_STRINGS } else { MAX_EXACT_INTEGERS };
    // A bloom filter is made only of more keys than that, whatever was estimated.
    let spec = FilterSpec::new(key_type, 1, keys.max(2 * max_exact_keys as u64));
    let spec = FilterSpec {
        null_safe,
        max_exact_keys,
        bloom_bits: spec.bloom_bits.min(MAX_BLOOM_BITS),
        ..spec
    };
    let key =
        ProjectionExec::try_new([(Arc::clone(build.1), "key".to_owned())], Arc::clone(build.0))?;
    let started = Instant::now();
    let filter = run.filter(Arc::new(key), spec).await?;
    let (source, build_time) = (names_of(build).0, started.elapsed());
    Ok(scope(filter.key_count())
        .map(|scope| (column, filter.with_origin(FilterOrigin { source, scope, build_time }))))
}
