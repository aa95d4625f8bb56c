//! DuckDB's forms that DataFusion parses, and would then misread or refuse.

use std::ops::ControlFlow;
use std::path::Path;

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Cte, CteAsMaterialized, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, GroupByExpr, Ident, JoinConstraint, JoinOperator, Query, Select, SelectItem,
    SetExpr, SetOperator, SetQuantifier, TableAlias, TableFactor, TableWithJoins, Value, Values,
    Visit, VisitMut, VisitorMut, visit_expressions, visit_expressions_mut, visit_relations,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::namesakes::Namesakes;
use super::{files, limits, order_by, using};

/// Breaks with what to tell the user.
pub(super) type Verdict = ControlFlow<&'static str>;

/// Puts `statement` into forms that DataFusion knows, or refuses it.
pub(super) fn adapt(statement: &mut Statement, state: &SessionState) -> Result<()> {
    match statement {
        Statement::Explain(explain) => adapt(&mut explain.statement, state),
        Statement::Statement(inner) => {
            limits::check_statement(inner)?;
            if let ast::Statement::Query(query) = &mut **inner {
                name_columns(&mut query.body);
            }
            VisitMut::visit(&mut **inner, &mut Adapter { namesakes: Namesakes::default(), state })
                .break_value()
                .map_or(Ok(()), |problem| plan_err!("{problem}"))
        }
        _ => Ok(()),
    }
}

struct Adapter<'a> {
    namesakes: Namesakes,
    state: &'a SessionState,
}

impl Adapter<'_> {
    /// In `last_value(abs(x) IGNORE NULLS)`, the parser gives the clause to `abs`, which ignores it.
    fn restore_null_treatment(&self, call: &mut ast::Function) {
        let is_scalar = |call: &ast::Function| {
            call.over.is_none()
                && !self.state.aggregate_functions().contains_key(&call.name.to_string())
        };
        if is_scalar(call) {
            return;
        }
        let _: ControlFlow<()> = visit_expressions_mut(&mut call.args, |argument| {
            if let Expr::Function(inner) = argument
                && is_scalar(inner)
            {
                call.null_treatment = inner.null_treatment.take().or(call.null_treatment);
            }
            ControlFlow::Continue(())
        });
    }

    /// GROUP BY ALL does not group by constants, so aggregates beside them give one row for no input.
    fn adapt_group_by_all(&self, select: &mut Select) {
        let is_aggregate = |expr: &Expr| is_aggregate_call(expr, self.state);
        let is_column =
            |expr: &Expr| matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
        let is_no_key = |item: &SelectItem| {
            matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. })
                && (contains_expr(item, is_aggregate) || !contains_expr(item, is_column))
        };
        if matches!(select.group_by, GroupByExpr::All(_)) && select.projection.iter().all(is_no_key)
        {
            select.group_by = GroupByExpr::Expressions(Vec::new(), Vec::new());
        }
    }
}

pub(super) fn is_aggregate_call(expr: &Expr, state: &SessionState) -> bool {
    matches!(expr, Expr::Function(call)
        if call.over.is_none() && state.aggregate_functions().contains_key(&call.name.to_string()))
}

/// DataFusion runs a CTE once for each use, so each would see other rows if it is not deterministic.
fn materialize_volatile_ctes(query: &mut Query) {
    let is_volatile = |expr: &Expr| matches!(expr, Expr::Function(call) if ["random", "rand", "uuid"].contains(&&*call.name.to_string()));
    let is_affected = |cte: &Cte| {
        (cte.query.limit_clause.is_some() || contains_expr(&cte.query, is_volatile)) && {
            let mut use_count = 0;
            let _: ControlFlow<()> = visit_relations(&*query, |name| {
                let name = name.0.last().and_then(|part| part.as_ident());
                use_count +=
                    usize::from(name.is_some_and(|name| name.value == cte.alias.name.value));
                ControlFlow::Continue(())
            });
            use_count > 1
        }
    };
    let ctes = query.with.iter().filter(|with| !with.recursive).flat_map(|with| &with.cte_tables);
    let affected: Vec<bool> = ctes.map(is_affected).collect();
    for (cte, is_affected) in
        query.with.iter_mut().flat_map(|with| &mut with.cte_tables).zip(affected)
    {
        cte.materialized = is_affected.then_some(CteAsMaterialized::Materialized);
    }
}

pub(super) fn contains_expr(node: &impl Visit, is_match: impl Fn(&Expr) -> bool) -> bool {
    let visit = |expr: &Expr| {
        if is_match(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    visit_expressions(node, visit).is_break()
}

/// DataFusion would take the number in `DISTINCT ON (1)` for a constant.
fn resolve_distinct_ordinals(select: &mut Select) -> Verdict {
    let Some(ast::Distinct::On(keys)) = &mut select.distinct else {
        return ControlFlow::Continue(());
    };
    let get_expr = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
            Some(expr.clone())
        }
        _ => None,
    };
    for key in keys.iter_mut().filter(|key| matches!(key, Expr::Value(_))) {
        let Ok(ordinal) = key.to_string().parse::<usize>() else { continue };
        let mut items = select.projection.iter().map_while(get_expr);
        let Some(expr) = ordinal.checked_sub(1).and_then(|index| items.nth(index)) else {
            return ControlFlow::Break(
                "a number in DISTINCT ON must be the position of a SELECT item before any *",
            );
        };
        *key = expr;
    }
    ControlFlow::Continue(())
}

fn is_bitwise(op: &BinaryOperator) -> bool {
    use BinaryOperator::{BitwiseAnd, BitwiseOr, PGBitwiseShiftLeft, PGBitwiseShiftRight};
    matches!(op, BitwiseAnd | BitwiseOr | PGBitwiseShiftLeft | PGBitwiseShiftRight)
}

fn has_qualified_wildcard(call: &ast::Function) -> bool {
    matches!(&call.args, FunctionArguments::List(list)
        if list.args.iter().any(|argument| matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(_)))))
}

/// Puts each cast that is a whole VALUES cell in a function, so that the binder can tell it from
/// the casts that the planner adds.
fn protect_casts(values: &mut Values) {
    for cell in values.rows.iter_mut().flat_map(|row| row.iter_mut()) {
        if matches!(cell, Expr::Cast { .. } | Expr::TypedString(_) | Expr::Nested(_)) {
            wrap_in_identity(cell);
        }
    }
}

/// Puts `expr` in a `coalesce` of one argument, which the binder removes.
pub(super) fn wrap_in_identity(expr: &mut Expr) {
    if let Some(Expr::Function(mut call)) = parsed("coalesce(NULL)")
        && let FunctionArguments::List(list) = &mut call.args
    {
        list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(expr.clone()))];
        *expr = Expr::Function(call);
    }
}

impl VisitorMut for Adapter<'_> {
    type Break = &'static str;

    fn pre_visit_select(&mut self, select: &mut Select) -> Verdict {
        if select.projection.is_empty() && !select.from.is_empty() {
            select.projection.push(SelectItem::Wildcard(Default::default()));
        }
        let picks_by_pattern = |item: &SelectItem| matches!(item, SelectItem::Wildcard(star) | SelectItem::QualifiedWildcard(_, star) if star.opt_ilike.is_some());
        if select.projection.iter().any(picks_by_pattern) {
            return ControlFlow::Break("columns cannot be picked by a pattern: name them");
        }
        if matches!(&select.group_by, GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers) if !modifiers.is_empty())
        {
            return ControlFlow::Break(
                "GROUP BY takes no WITH: write GROUP BY ROLLUP (a, b) or CUBE (a, b)",
            );
        }
        let is_null_test = |item: &SelectItem| {
            matches!(item, SelectItem::ExprWithAlias { alias, .. }
                if alias.quote_style.is_none() && ["isnull", "notnull"].contains(&&*alias.value))
        };
        if select.projection.iter().any(is_null_test) {
            return ControlFlow::Break(
                "write IS NULL or IS NOT NULL, or put that alias in double quotes",
            );
        }
        resolve_distinct_ordinals(select)?;
        self.adapt_group_by_all(select);
        select.from.iter_mut().try_for_each(adapt_joins)
    }

    /// After its files have been given their names.
    fn post_visit_select(&mut self, select: &mut Select) -> Verdict {
        using::adapt(select)
    }

    fn post_visit_query(&mut self, query: &mut Query) -> Verdict {
        materialize_volatile_ctes(query);
        order_by::adapt(query, self.state)?;
        let mut bodies = vec![&mut *query.body];
        while let Some(body) = bodies.pop() {
            match body {
                SetExpr::SetOperation { op, set_quantifier, left, right } => {
                    if *op != SetOperator::Union && *set_quantifier == SetQuantifier::All {
                        return ControlFlow::Break(
                            "INTERSECT and EXCEPT cannot keep repeated rows: leave out ALL, or join counts",
                        );
                    }
                    bodies.extend([&mut **left, &mut **right]);
                }
                SetExpr::Values(values) => protect_casts(values),
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Verdict {
        use BinaryOperator::BitwiseXor;
        match expr {
            // It is parsed as XOR, which binds less tightly than a power does.
            Expr::BinaryOp { left, op: BitwiseXor, right }
                if [&**left, &**right].iter().any(|side| matches!(side, Expr::BinaryOp { .. })) =>
            {
                return ControlFlow::Break("put (a ^ b) in brackets, or write power(a, b)");
            }
            // DataFusion would negate only the first field of the literal.
            Expr::UnaryOp { expr: operand, .. } if matches!(**operand, Expr::Interval(_)) => {
                **operand = Expr::Nested(operand.clone());
            }
            // DuckDB gives them all one precedence, so it never groups them from the right.
            Expr::BinaryOp { op, right, .. }
                if is_bitwise(op)
                    && matches!(&**right, Expr::BinaryOp { op, .. } if is_bitwise(op)) =>
            {
                return ControlFlow::Break(
                    "put brackets between different bitwise operators, as in (a >> 1) & 1",
                );
            }
            Expr::Interval(interval)
                if interval
                    .leading_field
                    .as_ref()
                    .is_some_and(|field| !field.to_string().starts_with("SECOND"))
                    && interval.value.to_string().contains('.') =>
            {
                return ControlFlow::Break(
                    "put the unit of a fractional interval in its quotes: INTERVAL '1.5 days'",
                );
            }
            Expr::Function(call) if has_qualified_wildcard(call) => {
                return ControlFlow::Break(
                    "a function cannot take table.*: name one of the table's columns",
                );
            }
            Expr::Function(call) => {
                self.restore_null_treatment(call);
                self.namesakes.set_apart(call);
            }
            Expr::Value(literal) => {
                if let Value::Number(digits, _) = &literal.value
                    && digits.contains(['e', 'E'])
                    && let Some(float) = parsed(&format!("'{digits}'::double"))
                {
                    *expr = float;
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> Verdict {
        match table {
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break("tables cannot be sampled: write WHERE random() < 0.01")
            }
            TableFactor::NestedJoin { table_with_joins, .. } => adapt_joins(table_with_joins),
            TableFactor::Table { name, alias: alias @ None, .. } => {
                let path = name.0.last().and_then(|part| part.as_ident()).map(|part| &part.value);
                let stem = path
                    .filter(|path| files::is_file(path))
                    .and_then(|path| Path::new(path).file_stem());
                *alias = stem.map(|stem| TableAlias {
                    explicit: true,
                    name: Ident::with_quote('"', stem.to_string_lossy().to_lowercase()),
                    columns: Vec::new(),
                    at: None,
                });
                ControlFlow::Continue(())
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

pub(super) fn parsed(sql: &str) -> Option<Expr> {
    Parser::new(&GenericDialect).try_with_sql(sql).ok()?.parse_expr().ok()
}

/// Names a result's unnamed columns as they were written, in place of DataFusion's own notation.
fn name_columns(body: &mut SetExpr) {
    match body {
        SetExpr::SetOperation { left, .. } => name_columns(left),
        SetExpr::Select(select) => {
            for item in &mut select.projection {
                if let SelectItem::UnnamedExpr(expr) = item
                    && !matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
                {
                    let alias = Ident::with_quote('"', expr.to_string());
                    *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                }
            }
        }
        _ => {}
    }
}

fn adapt_joins(from: &mut TableWithJoins) -> Verdict {
    use JoinOperator::{Anti, Inner, Join, LeftAnti, LeftSemi, Semi};
    for join in &mut from.joins {
        match &join.join_operator {
            Semi(on) => join.join_operator = LeftSemi(on.clone()),
            Anti(on) => join.join_operator = LeftAnti(on.clone()),
            // POSITIONAL JOIN comes here too, as an alias and a join.
            Join(JoinConstraint::None) | Inner(JoinConstraint::None) => {
                return ControlFlow::Break(
                    "a JOIN needs ON or USING. For all pairs, write CROSS JOIN",
                );
            }
            _ => {}
        }
    }
    ControlFlow::Continue(())
}
