//! Plans a statement's outermost `SELECT *` with no projection.
//!
//! DataFusion finds a column by a linear search, so a projection of all takes quadratic time.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, GroupByExpr, Ident, OrderByKind, SelectItem, SetExpr, Value,
};

use super::using;

const PLACEHOLDER: &str = "__all_columns";

/// Replaces the `*` of `statement` with a constant, if its rows are those of its FROM and WHERE.
pub(super) fn insert_placeholder(statement: &mut Statement) {
    let Statement::Statement(statement) = statement else { return };
    let ast::Statement::Query(query) = &mut **statement else { return };
    let SetExpr::Select(select) = &mut *query.body else { return };
    let is_sorted_by_name = query.order_by.as_ref().is_none_or(|order| {
        matches!(&order.kind, OrderByKind::Expressions(keys)
            if keys.iter().all(|key| matches!(key.expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))))
    });
    if is_sorted_by_name
        && matches!(&select.projection[..], [SelectItem::Wildcard(options)] if options.to_string().is_empty())
        && matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
        && (select.distinct.is_none() && select.having.is_none() && select.qualify.is_none())
        && query.pipe_operators.is_empty()
        && !select.from.is_empty()
        && !select.from.iter().any(using::merges_keys)
    {
        let (expr, alias) = (Expr::value(Value::Null), Ident::new(PLACEHOLDER));
        select.projection = vec![SelectItem::ExprWithAlias { expr, alias }];
    }
}

/// Removes the projections of the constant that [`insert_placeholder`] added.
pub(super) fn remove_placeholder(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        _ if !plan.schema().has_column_with_unqualified_name(PLACEHOLDER) => Ok(plan),
        LogicalPlan::Projection(projection) => {
            remove_placeholder(Arc::unwrap_or_clone(projection.input))
        }
        other => {
            Ok(other.map_children(|input| remove_placeholder(input).map(Transformed::yes))?.data)
        }
    }
}
