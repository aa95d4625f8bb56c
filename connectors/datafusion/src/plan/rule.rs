//! Hands hash joins over Skipstone's tables to Skipstone, with the filters and projections between them.
//!
//! A side that DataFusion must compute is fed in as a stream. What cannot be proved equivalent stays.

use std::sync::Arc;

use datafusion::arrow::compute::can_cast_types;
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{conjunction, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::projection::ProjectionExec;
use skipstone::{ColumnType, JoinKind, MAX_JOIN_KEYS, MAX_SOURCES};

use super::condition::column_of;
use super::fragment::JoinFragment;
use super::sideways::restricted;
use super::{Condition, Fragment, PhysicalExprRef, Plan, SkipstoneExec, plain};

/// The optimizer rule that [`register`](crate::register) adds. It must run before any other physical one.
#[derive(Debug)]
pub struct ScanJoinRule;

impl ScanJoinRule {
    pub(crate) const NAME: &str = "skipstone_scan_join";
}

impl PhysicalOptimizerRule for ScanJoinRule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let plan = scan_joins(plan, config, &|_| true)?;
        // A query that only scans keeps the table's order, as it does in Skipstone's own API.
        Ok(match plan.downcast_ref::<SkipstoneExec>() {
            Some(whole) => Arc::new(whole.in_one_partition()),
            None => plan,
        })
    }

    fn name(&self) -> &str {
        Self::NAME
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// What [`ScanJoinRule`] makes of `plan`, if it may make only the fragments that are `allowed`.
pub fn scan_joins(
    plan: Plan,
    config: &ConfigOptions,
    allowed: &dyn Fn(&Fragment) -> bool,
) -> Result<Plan> {
    let is_allowed = |plan: &Plan| {
        let is_refused = |node: &Plan| {
            Ok(node.downcast_ref::<SkipstoneExec>().is_some_and(|ours| !allowed(&ours.fragment)))
        };
        plan.exists(is_refused).is_ok_and(|refused| !refused)
    };
    let absorb = |plan: Plan| {
        let plan = with_side_restricted(&plan, config).filter(is_allowed).unwrap_or(plan);
        let taken = if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            take_join(join, config)
        } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            take_filter(filter, config)
        } else {
            plan.downcast_ref().and_then(|projection| take_projection(projection, config))
        };
        Ok(Transformed::yes(taken.transpose()?.filter(is_allowed).unwrap_or(plan)))
    };
    plan.transform_up(absorb).data()
}

fn take_projection(projection: &ProjectionExec, config: &ConfigOptions) -> Option<Result<Plan>> {
    let below = projection.input().downcast_ref::<SkipstoneExec>()?;
    let columns = projection.expr().iter().map(|item| column_of(&*item.expr, &below.schema()));
    let fragment = Fragment::Project(Arc::clone(&below.fragment), columns.collect::<Option<_>>()?);
    Some(Ok(Arc::new(SkipstoneExec::new(
        fragment,
        below.inputs.clone(),
        projection.schema(),
        config,
    ))))
}

fn take_filter(filter: &FilterExec, config: &ConfigOptions) -> Option<Result<Plan>> {
    let below = plain(filter)?.input().downcast_ref::<SkipstoneExec>()?;
    let (ours, rest) = split(filter.predicate(), &below.schema(), |column| column);
    (!ours.is_empty()).then_some(())?;
    let fragment = ours
        .into_iter()
        .fold((*below.fragment).clone(), |rows, one| Fragment::Filter(rows.into(), one));
    Some(filtered(
        Arc::new(SkipstoneExec::new(fragment, below.inputs.clone(), below.schema(), config)),
        rest,
    ))
}

/// The terms of `predicate` that Skipstone can test, and the others.
fn split(
    predicate: &PhysicalExprRef,
    schema: &Schema,
    place: impl Fn(usize) -> usize,
) -> (Vec<Condition>, Vec<PhysicalExprRef>) {
    let (mut ours, mut rest) = (Vec::new(), Vec::new());
    for term in split_conjunction(predicate) {
        match Condition::new(Arc::clone(term), schema, &place) {
            Some(condition) => ours.push(condition),
            None => rest.push(Arc::clone(term)),
        }
    }
    (ours, rest)
}

fn filtered(plan: Plan, terms: Vec<PhysicalExprRef>) -> Result<Plan> {
    Ok(if terms.is_empty() {
        plan
    } else {
        Arc::new(FilterExec::try_new(conjunction(terms), plan)?)
    })
}

/// One side of a join: a fragment, then perhaps a filter of DataFusion's, then some of its columns.
struct Side {
    fragment: Fragment,
    inputs: Vec<Plan>,
    schema: SchemaRef,
    filter: Option<PhysicalExprRef>,
    columns: Vec<usize>,
}

impl Side {
    fn whole(fragment: Fragment, inputs: Vec<Plan>, schema: SchemaRef) -> Self {
        Self {
            fragment,
            inputs,
            filter: None,
            columns: (0..schema.fields().len()).collect(),
            schema,
        }
    }

    /// `plan`, if it is Skipstone's but for a filter that could as well come after the join.
    fn within(plan: &Plan) -> Option<Self> {
        if let Some(ours) = plan.downcast_ref::<SkipstoneExec>() {
            return Some(Self::whole((*ours.fragment).clone(), ours.inputs.clone(), ours.schema()));
        }
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let below = Self::within(projection.input())?;
            let column = |expr: &PhysicalExprRef| {
                Some(below.columns[expr.downcast_ref::<Column>()?.index()])
            };
            let columns =
                projection.expr().iter().map(|item| column(&item.expr)).collect::<Option<_>>()?;
            return Some(Self { columns, ..below });
        }
        let filter =
            plain(plan.downcast_ref()?).filter(|filter| !is_volatile(filter.predicate()))?;
        let below = Self::within(filter.input())?;
        let terms =
            below
                .filter
                .iter()
                .cloned()
                .chain([moved(filter.predicate(), &below.schema, |at| below.columns[at]).ok()?]);
        Some(Self { filter: Some(conjunction(terms)), ..below })
    }

    /// `plan` as a stream, if Skipstone can carry all its columns and give them back.
    fn streamed(plan: &Plan) -> Option<Self> {
        let schema = plan.schema();
        let is_carried = |ty| {
            ColumnType::from_arrow(ty)
                .is_some_and(|ours| can_cast_types(&ours.to_arrow(), ty) && !ty.is_null())
        };
        let fits = schema.fields().iter().all(|field| is_carried(field.data_type()))
            && !plan.properties().boundedness.is_unbounded();
        fits.then(|| {
            Self::whole(Fragment::Input(Arc::clone(&schema)), vec![Arc::clone(plan)], schema)
        })
    }

    fn rows(&self) -> usize {
        self.fragment.rows().get_value().copied().unwrap_or(0)
    }
}

/// `expr`, with each column at the position in `schema` that `place` gives it.
fn moved(
    expr: &PhysicalExprRef,
    schema: &Schema,
    place: impl Fn(usize) -> usize,
) -> Result<PhysicalExprRef> {
    let relocate = |expr: PhysicalExprRef| {
        Ok(match expr.downcast_ref::<Column>().map(|column| place(column.index())) {
            Some(at) => Transformed::yes(
                Arc::new(Column::new(schema.field(at).name(), at)) as PhysicalExprRef
            ),
            None => Transformed::no(expr),
        })
    };
    Arc::clone(expr).transform_up(relocate).data()
}

/// Skipstone's name for a kind of join, with DataFusion's left as the probe side.
pub fn kind_of(join: JoinType) -> Option<JoinKind> {
    Some(match join {
        JoinType::Inner => JoinKind::Inner,
        JoinType::Left => JoinKind::Left,
        JoinType::Right => JoinKind::Right,
        JoinType::Full => JoinKind::Full,
        JoinType::LeftSemi => JoinKind::Semi,
        JoinType::RightSemi => JoinKind::RightSemi,
        JoinType::LeftAnti => JoinKind::Anti,
        JoinType::RightAnti => JoinKind::RightAnti,
        JoinType::LeftMark | JoinType::RightMark => return None,
    })
}

/// The sides of a join. The larger one's filter waits until after it, so that its scan can be pruned.
fn sides_of(join: &HashJoinExec, kind: JoinKind) -> Option<[Side; 2]> {
    let [left, right] = [join.left(), join.right()].map(Side::within);
    let rows = [&left, &right].map(|side| side.as_ref().map_or(0, Side::rows));
    let side = |found: Option<Side>, plan, kind, is_larger: bool| {
        let can_wait = is_larger
            && matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti);
        found.filter(|side| side.filter.is_none() || can_wait).or_else(|| Side::streamed(plan))
    };
    let sides = [
        side(left, join.left(), kind, rows[0] > rows[1])?,
        side(right, join.right(), kind.swapped(), rows[1] > rows[0])?,
    ];
    let sources: usize = sides.iter().map(|side| side.fragment.sources().len()).sum();
    let has_table = sides.iter().any(|side| side.fragment.tables().next().is_some());
    (has_table && sources <= MAX_SOURCES).then_some(sides)
}

/// `plan`, if it is a join whose keys from Skipstone can cut down the side that DataFusion computes.
fn with_side_restricted(plan: &Plan, config: &ConfigOptions) -> Option<Plan> {
    let join = plan.downcast_ref::<HashJoinExec>()?;
    (!join.null_aware && join.null_equality() == NullEquality::NullEqualsNothing).then_some(())?;
    let (mut sides, kind) =
        ([join.left(), join.right()].map(Arc::clone), kind_of(*join.join_type())?);
    let (ours, from, kind) = match sides.each_ref().map(Side::within) {
        [Some(left), None] => (left, 0, kind),
        [None, Some(right)] => (right, 1, kind.swapped()),
        _ => return None,
    };
    (!matches!(kind, JoinKind::Right | JoinKind::Full | JoinKind::RightAnti)).then_some(())?;
    sides[1 - from] = join.on().iter().find_map(|(left, right)| {
        let column = |side: usize| column_of(&**[left, right][side], &sides[side].schema());
        let key = (&ours.fragment, ours.columns[column(from)?]);
        restricted(&sides[1 - from], column(1 - from)?, key, config)
    })?;
    replace_children_if_necessary(Arc::clone(plan), sides.into()).ok()
}

fn take_join(join: &HashJoinExec, config: &ConfigOptions) -> Option<Result<Plan>> {
    let (kind, not_in) = (kind_of(*join.join_type())?, join.null_aware);
    let null_safe = join.null_equality() == NullEquality::NullEqualsNull;
    let is_plain =
        join.projection.is_none() && join.fetch().is_none() && join.on().len() <= MAX_JOIN_KEYS;
    // The keys after those of the NOT IN itself correlate its subquery, and match no NULL.
    let is_uncorrelated = join.filter().is_none() && join.on().len() == join.null_aware_value_keys;
    let is_plain_not_in = kind == JoinKind::Anti && is_uncorrelated && !null_safe;
    (is_plain && (!not_in || is_plain_not_in)).then_some(())?;
    let [left, right] = sides_of(join, kind)?;
    let key = |(a, b): &(PhysicalExprRef, PhysicalExprRef)| {
        Some((
            left.columns[column_of(&**a, &join.left().schema())?],
            right.columns[column_of(&**b, &join.right().schema())?],
        ))
    };
    let keys = join.on().iter().map(key).collect::<Option<_>>()?;

    let left_width = left.schema.fields().len();
    let in_both = |side, at: usize| {
        if side == JoinSide::Left { left.columns[at] } else { left_width + right.columns[at] }
    };
    let shift =
        if matches!(kind, JoinKind::RightSemi | JoinKind::RightAnti) { left_width } else { 0 };
    let schema = Arc::new(build_join_schema(&left.schema, &right.schema, join.join_type()).0);
    let (mut conditions, mut after) = (Vec::new(), Vec::new());
    after.extend(left.filter.iter().map(|filter| moved(filter, &schema, |at| at)));
    after.extend(
        right.filter.iter().map(|filter| moved(filter, &schema, |at| left_width + at - shift)),
    );
    if let Some(filter) = join.filter() {
        let place = |at: usize| {
            in_both(filter.column_indices()[at].side, filter.column_indices()[at].index)
        };
        let rest;
        (conditions, rest) = split(filter.expression(), filter.schema(), place);
        (rest.is_empty() || kind == JoinKind::Inner).then_some(())?;
        after.extend(rest.iter().map(|term| moved(term, &schema, place)));
    }
    let output =
        build_join_schema(&join.left().schema(), &join.right().schema(), join.join_type()).1;
    let output: Vec<usize> =
        output.iter().map(|column| in_both(column.side, column.index) - shift).collect();

    let inputs = [left.inputs, right.inputs].concat();
    let sides = [left.fragment, right.fragment];
    let fragment =
        Fragment::Join(Arc::new(JoinFragment { sides, kind, keys, conditions, null_safe, not_in }));
    if after.is_empty() {
        return Some(Ok(Arc::new(SkipstoneExec::new(
            Fragment::Project(fragment.into(), output),
            inputs,
            join.schema(),
            config,
        ))));
    }
    let finish = || {
        let joined = Arc::new(SkipstoneExec::new(fragment, inputs, Arc::clone(&schema), config));
        let item = |(at, field): (usize, &FieldRef)| {
            (
                Arc::new(Column::new(schema.field(at).name(), at)) as PhysicalExprRef,
                field.name().clone(),
            )
        };
        let items: Vec<_> = output.into_iter().zip(join.schema().fields()).map(item).collect();
        let kept = filtered(joined, after.into_iter().collect::<Result<_>>()?)?;
        Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(items, kept, &join.schema())?)
            as Plan)
    };
    Some(finish())
}
