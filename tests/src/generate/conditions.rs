//! Conditions of every form on a relation's columns, with literals that its rows often hold.

use fastrand::Rng;
use skipstone::{ColumnType, CompareOp, Expr, Value, col, lit};

use super::{FAMILIES, comparable, one_in, pick, value};
use crate::Relation;

const OPERATORS: [CompareOp; 6] = {
    use CompareOp::*;
    [Eq, NotEq, Lt, LtEq, Gt, GtEq]
};

/// A condition on `relation` that nests at most `depth` levels deep.
pub fn condition(rng: &mut Rng, relation: &Relation, depth: usize) -> Expr {
    if depth == 0 || one_in(rng, 3) {
        let test = test(rng, relation);
        return if one_in(rng, 4) { !test } else { test };
    }
    let terms = (0..rng.usize(2..4)).map(|_| condition(rng, relation, depth - 1)).collect();
    match rng.u8(..6) {
        0 => !Expr::And(terms),
        1 => !Expr::Or(terms),
        2 | 3 => Expr::And(terms),
        _ => Expr::Or(terms),
    }
}

fn test(rng: &mut Rng, relation: &Relation) -> Expr {
    let at = rng.usize(..relation.columns.len());
    let (name, ty) = &relation.columns[at];
    let (column, op, form) = (col(name), *pick(rng, &OPERATORS), rng.u8(..20));
    let list_length = *pick(rng, &[0, 1, 2, 4, 5, 20]);
    let mut literal = || literal(rng, relation, at);
    match (form, ty) {
        (0..6, ColumnType::Text) => like(rng, relation, at),
        (0..6, ColumnType::Boolean) => column,
        (0..3 | 6..9, _) => column.compare(op, literal()),
        (3, _) => lit(literal()).compare(op, column),
        (4 | 9, _) => column.between(literal(), literal()),
        (5 | 10..13, _) => column.is_in((0..list_length).map(|_| literal())),
        (13..16, _) => column.is_null(),
        (16, _) if list_length < 2 => lit(*pick(rng, &[Some(true), Some(false), None])),
        _ => {
            let others: Vec<_> = relation.columns.iter().filter(|c| comparable(ty, &c.1)).collect();
            column.compare(op, col(&pick(rng, &others).0))
        }
    }
}

fn literal(rng: &mut Rng, relation: &Relation, at: usize) -> Value {
    let ty = &relation.columns[at].1;
    match rng.u8(..16) {
        0 => Value::Null,
        1..9 if !relation.rows.is_empty() => pick(rng, &relation.rows)[at].clone(),
        9..12 => value(rng, ty, 40),
        _ => {
            let mut others: Vec<ColumnType> =
                FAMILIES.concat().iter().map(|name| name.parse().unwrap()).collect();
            others.retain(|other| comparable(ty, other) && !is_rounded(other, ty));
            let other = pick(rng, &others);
            value(rng, other, 40)
        }
    }
}

/// Whether a literal is read as what was typed, not by exact value. The model knows no such rule.
fn is_rounded(literal: &ColumnType, column: &ColumnType) -> bool {
    match column {
        ColumnType::Float32 | ColumnType::Float64 => literal != column,
        ColumnType::Decimal { .. } => literal.is_float(),
        _ => false,
    }
}

/// A pattern made by putting wildcards into a value.
fn like(rng: &mut Rng, relation: &Relation, at: usize) -> Expr {
    let text = match literal(rng, relation, at) {
        Value::Text(text) => text,
        _ => String::new(),
    };
    let escape = one_in(rng, 3).then_some('\\');
    let mut pattern: Vec<String> = text.chars().take(40).map(String::from).collect();
    for piece in &mut pattern {
        if escape.is_some() && (piece == "\\" || rng.bool()) {
            piece.insert(0, '\\');
        }
    }
    for _ in 0..rng.usize(..3) {
        let start = if one_in(rng, 4) { 0 } else { rng.usize(..=pattern.len()) };
        let (wildcard, hidden) = *pick(rng, &[("_", 1), ("%", 0), ("%", 2), ("%", 40), ("%", 40)]);
        pattern.splice(start..pattern.len().min(start + hidden), [wildcard.into()]);
    }
    let text = Box::new(col(&relation.columns[at].0));
    Expr::Like { text, pattern: pattern.concat(), escape, ignore_case: one_in(rng, 4) }
}
