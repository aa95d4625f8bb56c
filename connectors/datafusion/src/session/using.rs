//! The one key that USING makes of two.
//!
//! DataFusion finds it ambiguous in WHERE, and takes it from either side in `*`, so both are told
//! which table it comes from. For `*`, the two keys are also put side by side.

use std::ops::ControlFlow;

use datafusion::error::Result;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{JoinConstraint as KeyConstraint, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, Query, ReplaceSelectElement, ReplaceSelectItem,
    Select, SelectItem, TableAlias, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    WildcardAdditionalOptions,
};

use super::dialect::Verdict;

const NAME_THE_KEY: &str = "this outer join cannot merge its keys. Write ON a.k = b.k in place of \
    USING or NATURAL, and select coalesce(a.k, b.k)";

struct Key {
    name: Ident,
    /// A table that has its value in every row, if that has a name.
    table: Option<Ident>,
    /// Whether the other table may be padded with NULL.
    is_outer: bool,
}

impl Key {
    fn expr(&self) -> Expr {
        match self.table.clone() {
            Some(table) => Expr::CompoundIdentifier(vec![table, self.name.clone()]),
            None => Expr::Identifier(self.name.clone()),
        }
    }
}

pub(super) fn adapt(select: &mut Select) -> Verdict {
    let mut keys = Vec::new();
    for from in &select.from {
        add_keys(from, &mut keys)?;
    }
    for item in &mut select.projection {
        let SelectItem::Wildcard(star) = item else { continue };
        keys.iter().filter(|key| key.is_outer).for_each(|key| name_in_star(star, key));
    }
    mark_key_order(select)?;
    if keys.is_empty() {
        return ControlFlow::Continue(());
    }
    select.selection.visit(&mut Qualifier { keys, subqueries: 0 })
}

/// The alias by which [`KeyOrderPlanner`] knows its joins.
const KEY_ORDER_MARKER: &str = "__using_keys";

/// Returns true if `from` has a join with USING or NATURAL, outside its subqueries.
pub(super) fn merges_keys(from: &TableWithJoins) -> bool {
    use JoinOperator::{Inner, Join, Left, LeftOuter};
    let mut tables = from.joins.iter().map(|join| &join.relation).chain([&from.relation]);
    tables.any(|table| matches!(table, TableFactor::NestedJoin { table_with_joins, .. } if merges_keys(table_with_joins)))
        || from.joins.iter().any(|join| {
            matches!(&join.join_operator, Join(on) | Inner(on) | Left(on) | LeftOuter(on)
                if matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural))
        })
}

fn mark_key_order(select: &mut Select) -> Verdict {
    let has_item = |is_item: fn(&SelectItem) -> bool| select.projection.iter().any(is_item);
    if !has_item(|item| matches!(item, SelectItem::Wildcard(_))) {
        return ControlFlow::Continue(());
    }
    for from in select.from.iter_mut().filter(|from| merges_keys(from)) {
        if has_item(|item| matches!(item, SelectItem::QualifiedWildcard(..))) {
            return ControlFlow::Break(
                "with USING or NATURAL, select either * or table.*, not both",
            );
        }
        let name = Ident::new(KEY_ORDER_MARKER);
        let alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
        let relation = TableFactor::NestedJoin { table_with_joins: from.clone().into(), alias };
        *from = TableWithJoins { relation, joins: Vec::new() };
    }
    ControlFlow::Continue(())
}

/// Moves each right key behind its left key, so that whichever `*` keeps is in the left one's place.
#[derive(Debug)]
pub(super) struct KeyOrderPlanner;

impl RelationPlanner for KeyOrderPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let joins = match relation {
            TableFactor::NestedJoin { table_with_joins, alias: Some(alias) }
                if alias.name.value == KEY_ORDER_MARKER =>
            {
                context.plan(TableFactor::NestedJoin { table_with_joins, alias: None })?
            }
            other => return Ok(RelationPlanning::Original(other.into())),
        };
        let (mut columns, mut pending) = (joins.schema().columns(), vec![&joins]);
        while let Some(plan) = pending.pop() {
            let LogicalPlan::Join(join) = plan else { continue };
            pending.extend([&*join.left, &*join.right]);
            for (left, right) in
                join.on.iter().filter(|_| join.join_constraint == KeyConstraint::Using)
            {
                let [left, right] = [left, right]
                    .map(|key| columns.iter().position(|column| Some(column) == key.try_as_col()));
                if let (Some(left), Some(right)) = (left, right)
                    && left < right
                {
                    columns[left + 1..=right].rotate_right(1);
                }
            }
        }
        let items = columns.into_iter().map(datafusion::logical_expr::Expr::Column);
        let plan = LogicalPlanBuilder::from(joins).project(items)?.build()?;
        Ok(RelationPlanning::Planned(PlannedRelation::new(plan, None).into()))
    }
}

fn name_of(table: &TableFactor) -> Option<Ident> {
    match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => Some(alias.name.clone()),
        TableFactor::Table { name, .. } => name.0.last()?.as_ident().cloned(),
        _ => None,
    }
}

fn add_keys(from: &TableWithJoins, keys: &mut Vec<Key>) -> Verdict {
    use JoinConstraint::{Natural, Using};
    use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    for table in [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation)) {
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            add_keys(table_with_joins, keys)?;
        }
    }
    for (earlier, join) in from.joins.iter().enumerate() {
        let (names, is_outer) = match &join.join_operator {
            Join(Using(names)) | Inner(Using(names)) => (names, false),
            Left(Using(names)) | LeftOuter(Using(names)) => (names, true),
            Left(Natural) | LeftOuter(Natural) => return ControlFlow::Break(NAME_THE_KEY),
            Right(on) | RightOuter(on) | FullOuter(on) if matches!(on, Using(_) | Natural) => {
                return ControlFlow::Break(NAME_THE_KEY);
            }
            _ => continue,
        };
        let table = match (earlier, is_outer) {
            (0, _) => name_of(&from.relation),
            (_, false) => name_of(&join.relation),
            (_, true) => None,
        };
        for name in names.iter().filter_map(|name| name.0.last()?.as_ident()) {
            match keys.iter_mut().find(|key| key.name.value == name.value) {
                Some(known) => known.is_outer |= is_outer,
                None => keys.push(Key { name: name.clone(), table: table.clone(), is_outer }),
            }
        }
    }
    ControlFlow::Continue(())
}

/// Adds `REPLACE (table.key AS key)`, unless the key is replaced already.
fn name_in_star(star: &mut WildcardAdditionalOptions, key: &Key) {
    let mut replaced =
        star.opt_replace.iter().flat_map(|all| &all.items).map(|one| &one.column_name);
    if replaced.all(|name| name.value != key.name.value) {
        let (expr, column_name) = (key.expr(), key.name.clone());
        let all = star.opt_replace.get_or_insert(ReplaceSelectItem { items: Vec::new() });
        all.items.push(ReplaceSelectElement { expr, column_name, as_keyword: true }.into());
    }
}

/// Puts their tables before the keys in a condition, but not in its subqueries, whose names are their own.
struct Qualifier {
    keys: Vec<Key>,
    subqueries: usize,
}

impl VisitorMut for Qualifier {
    type Break = &'static str;

    fn pre_visit_query(&mut self, _: &mut Query) -> Verdict {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> Verdict {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Verdict {
        if let (0, Expr::Identifier(name)) = (self.subqueries, &*expr)
            && let Some(key) = self.keys.iter().find(|key| key.name.value == name.value)
        {
            *expr = key.expr();
        }
        ControlFlow::Continue(())
    }
}
