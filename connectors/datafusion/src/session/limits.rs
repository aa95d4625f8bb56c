//! Limits on the size of a statement, past which planning would exhaust the stack or take hours.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Query, Statement, TableFactor, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use skipstone::format_count;

const MAX_SQL_BYTES: usize = 16 << 20;
const MAX_CONNECTIVE_COUNT: usize = 25_000;
const MAX_EXPRESSION_DEPTH: usize = 500;
/// With each use of a CTE counted as its definition.
const MAX_RELATION_COUNT: usize = 1_000;
const MAX_PLAN_NODE_COUNT: usize = 10_000;
/// How many expression nodes CTEs, views and rewrites may add to those that are written.
const MAX_COPIED_NODE_COUNT: usize = 500_000;
/// A longer chain of AND or OR is balanced, so that its length does not count as depth.
const MAX_CHAIN_LENGTH: usize = 32;

/// The stack of each thread that runs a plan. Only the part in use takes memory.
pub(super) const WORKER_STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a stack that can recurse through a tree of `node_count` tokens or nodes.
pub(super) fn run_with_stack<T>(node_count: usize, work: impl FnOnce() -> T) -> T {
    // Past the depth limit, only the small frames of `drop` recurse.
    let stack_bytes = (node_count << 14).min(WORKER_STACK_BYTES) + (node_count << 8) + (1 << 19);
    stacker::maybe_grow(stack_bytes, stack_bytes + (4 << 20), work)
}

fn check_limit(actual: usize, limit: usize, subject: &str, hint: &str) -> Result<()> {
    match actual <= limit {
        true => Ok(()),
        false => {
            plan_err!("the SQL has more than {} {subject}: {hint}", format_count(limit as u64))
        }
    }
}

const USE_A_TABLE: &str = "put long lists of values in a table or a file, and join it";
const SPLIT_IT: &str = "split it into several queries, and load their results as tables";

pub(super) fn check_length(sql: &str) -> Result<()> {
    check_limit(sql.len(), MAX_SQL_BYTES, "bytes", USE_A_TABLE)
}

/// Checks what the parser chains in a loop, and so does not count against its own depth limit.
pub(super) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    let count_keywords = |keywords: &[Keyword]| {
        let is_keyword = |token: &&TokenWithSpan| matches!(&token.token, Token::Word(word) if keywords.contains(&word.keyword));
        let statements = tokens.split(|token| token.token == Token::SemiColon);
        statements.map(|statement| statement.iter().filter(is_keyword).count()).max().unwrap_or(0)
    };
    let connective_count = count_keywords(&[Keyword::AND, Keyword::OR]);
    check_limit(connective_count, MAX_CONNECTIVE_COUNT, "ANDs and ORs", USE_A_TABLE)?;
    let set_operation_count =
        count_keywords(&[Keyword::UNION, Keyword::INTERSECT, Keyword::EXCEPT]);
    check_limit(set_operation_count, MAX_RELATION_COUNT, "set operations", USE_A_TABLE)?;
    let bracket_count = tokens.iter().filter(|token| token.token == Token::LBracket).count();
    check_limit(bracket_count, MAX_EXPRESSION_DEPTH, "square brackets", SPLIT_IT)
}

/// Balances the long chains of AND and OR in `statement`, and checks its depth and size.
pub(super) fn check_statement(statement: &mut Statement) -> Result<()> {
    statement.visit(&mut SizeChecker::default()).break_value().unwrap_or(Ok(()))
}

#[derive(Default)]
struct SizeChecker {
    depth: usize,
    relation_count: usize,
    /// `relation_count` at the start of each open query.
    query_starts: Vec<usize>,
    cte_names: HashMap<*const Query, String>,
    cte_relation_counts: HashMap<String, usize>,
}

fn break_on_error(checked: Result<()>) -> ControlFlow<Result<()>> {
    if checked.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(checked) }
}

impl VisitorMut for SizeChecker {
    type Break = Result<()>;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        balance_chain(expr);
        self.depth += 1;
        let subject = "levels of nested expressions";
        break_on_error(check_limit(
            self.depth,
            MAX_EXPRESSION_DEPTH,
            subject,
            "compute parts of it in a CTE",
        ))
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Self::Break> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.cte_names.insert(&raw const *cte.query, cte.alias.name.value.clone());
        }
        self.query_starts.push(self.relation_count);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        if let Some(start) = self.query_starts.pop()
            && let Some(name) = self.cte_names.remove(&&raw const *query)
        {
            self.cte_relation_counts.insert(name, self.relation_count - start);
            self.relation_count = start;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        self.relation_count += 1;
        if let TableFactor::Table { name, .. } = table
            && let Some(name) = name.0.last().and_then(|part| part.as_ident())
        {
            self.relation_count += self.cte_relation_counts.get(&name.value).unwrap_or(&0);
        }
        let subject = "tables and subqueries in FROM, with each use of a CTE counted in full";
        break_on_error(check_limit(self.relation_count, MAX_RELATION_COUNT, subject, SPLIT_IT))
    }
}

fn balance_chain(expr: &mut Expr) {
    let Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = &*expr else {
        return;
    };
    let chain_op = op.clone();
    let mut chain = std::iter::successors(Some(&*expr), |link| match link {
        Expr::BinaryOp { left, op, .. } if *op == chain_op => Some(left),
        _ => None,
    });
    if chain.nth(MAX_CHAIN_LENGTH).is_none() {
        return;
    }
    let (mut terms, mut rest) = (Vec::new(), std::mem::replace(expr, Expr::value(Value::Null)));
    loop {
        match rest {
            Expr::BinaryOp { left, op, right } if op == chain_op => {
                terms.push(*right);
                rest = *left;
            }
            first => break terms.push(first),
        }
    }
    terms.reverse();
    *expr = join_terms(terms, &chain_op);
}

fn join_terms(mut terms: Vec<Expr>, op: &BinaryOperator) -> Expr {
    if terms.len() < 2 {
        return terms.pop().unwrap_or(Expr::value(Value::Null));
    }
    let right = join_terms(terms.split_off(terms.len() / 2), op).into();
    Expr::BinaryOp { left: join_terms(terms, op).into(), op: op.clone(), right }
}

/// Counts the nodes of a plan as it is bound, when its views and CTEs have been expanded.
#[derive(Clone, Copy, Debug)]
pub(super) struct PlanBudget {
    token_count: usize,
    plan_node_count: usize,
    expression_node_count: usize,
}

impl PlanBudget {
    pub fn new(token_count: usize) -> Self {
        Self { token_count, plan_node_count: 0, expression_node_count: 0 }
    }

    pub fn add_plan_node(&mut self) -> Result<()> {
        self.plan_node_count += 1;
        let subject = "operators once its views and CTEs are expanded";
        check_limit(self.plan_node_count, MAX_PLAN_NODE_COUNT, subject, SPLIT_IT)
    }

    pub fn add_expression_node(&mut self) -> Result<()> {
        self.expression_node_count += 1;
        let copied_count = self.expression_node_count.saturating_sub(self.token_count);
        let subject = "repeated terms once its views, CTEs and nested functions are expanded";
        check_limit(copied_count, MAX_COPIED_NODE_COUNT, subject, SPLIT_IT)
    }

    pub fn get_node_count(&self) -> usize {
        self.plan_node_count + self.expression_node_count
    }
}
