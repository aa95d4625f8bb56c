//! Resolves a name in ORDER BY that is both a column and an alias.
//!
//! Alone it means the alias. Inside an expression it means the column in DuckDB, and the alias in
//! DataFusion, so it is refused unless the expression repeats an item of the SELECT list.

use std::ops::ControlFlow;

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{self as logical, LogicalPlan, Sort};
use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, OrderByKind, Query, Select, SelectItem, SetExpr, Value,
};

use super::dialect::{Verdict, contains_expr, is_aggregate_call};

const AMBIGUOUS_NAME: &str = "an ORDER BY expression uses a name that is both a column and an \
    alias: choose another alias";

fn is_column_named(expr: &Expr, name: &str) -> bool {
    match expr {
        Expr::Identifier(column) => column.value == name,
        Expr::CompoundIdentifier(parts) => parts.last().is_some_and(|column| column.value == name),
        _ => false,
    }
}

/// Returns true if `select` has the alias `name`, and shows that ORDER BY can read a column of that name.
fn is_shadowed(select: &Select, name: &str, state: &SessionState) -> bool {
    let is_column = |expr: &Expr| is_column_named(expr, name);
    let is_alias = |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { expr, alias } if alias.value == name && !is_column(expr));
    select.projection.iter().any(is_alias)
        && match &select.group_by {
            GroupByExpr::Expressions(keys, _) if !keys.is_empty() => keys.iter().any(is_column),
            GroupByExpr::Expressions(..) => {
                contains_expr(&select.projection, is_column)
                    && !contains_expr(&select.projection, |expr| is_aggregate_call(expr, state))
            }
            GroupByExpr::All(_) => false,
        }
}

pub(super) fn adapt(query: &mut Query, state: &SessionState) -> Verdict {
    let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|order| &mut order.kind)
    else {
        return ControlFlow::Continue(());
    };
    for key in keys.iter_mut().map(|key| &mut key.expr) {
        while let Expr::Nested(inner) = key {
            *key = std::mem::replace(inner, Expr::value(Value::Null));
        }
        let SetExpr::Select(select) = &*query.body else { continue };
        if matches!(key, Expr::Identifier(_) | Expr::Value(_)) {
            continue;
        }
        let repeated_alias = select.projection.iter().find_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias } if expr == key => Some(alias),
            _ => None,
        });
        if let Some(alias) = repeated_alias {
            *key = Expr::Identifier(alias.clone());
            continue;
        }
        let is_ambiguous = |expr: &Expr| matches!(expr, Expr::Identifier(name) if is_shadowed(select, &name.value, state));
        if contains_expr(key, is_ambiguous) {
            return ControlFlow::Break(AMBIGUOUS_NAME);
        }
    }
    ControlFlow::Continue(())
}

/// Refuses the ambiguous names that [`adapt`] cannot see, since the SELECT list does not use their column.
pub(super) fn check_sort(sort: &Sort) -> Result<()> {
    let LogicalPlan::Projection(projection) = &*sort.input else { return Ok(()) };
    let is_used = |name: &str| {
        projection
            .expr
            .iter()
            .flat_map(logical::Expr::column_refs)
            .any(|column| column.name == name)
    };
    let keys = sort.expr.iter().filter(|key| key.expr.try_as_col().is_none());
    let is_ambiguous = keys.flat_map(|key| key.expr.column_refs()).any(|column| {
        column.relation.is_none()
            && projection.input.schema().has_column_with_unqualified_name(&column.name)
            && !is_used(&column.name)
    });
    if is_ambiguous { plan_err!("{AMBIGUOUS_NAME}") } else { Ok(()) }
}
