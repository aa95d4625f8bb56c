//! The oracle: conditions in SQL's three-valued logic, and joins as nested loops.

use skipstone::{CompareOp, Expr, JoinKind, Value};

use crate::{Relation, Row, compare};

/// True, false, or `None` for unknown.
type Truth = Option<bool>;

/// What a NULL key does in a join.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NullRule {
    /// It matches nothing.
    Plain,
    /// It matches NULL.
    NullSafe,
    /// It might match anything, which keeps a row out of an anti join.
    NotIn,
}

/// A join, apart from its two sides.
#[derive(Clone, Debug)]
pub struct JoinRule {
    /// Which rows come out.
    pub kind: JoinKind,
    /// Pairs of a probe column and a build column.
    pub keys: Vec<(String, String)>,
    /// What NULL keys do.
    pub nulls: NullRule,
    /// What must also be true of a matching pair.
    pub on: Option<Expr>,
}

impl JoinRule {
    /// A plain join on `keys`.
    pub fn new(kind: JoinKind, keys: &[(&str, &str)]) -> Self {
        let keys = keys.iter().map(|&(probe, build)| (probe.into(), build.into())).collect();
        Self { kind, keys, nulls: NullRule::Plain, on: None }
    }

    /// The same join under another rule for NULL.
    pub fn nulls(self, nulls: NullRule) -> Self {
        Self { nulls, ..self }
    }

    /// The same join with an extra condition.
    pub fn on(self, condition: Expr) -> Self {
        Self { on: Some(condition), ..self }
    }

    fn key_matches(&self, probe: &Value, build: &Value) -> bool {
        match (compare(probe, build), self.nulls) {
            (Some(order), _) => order.is_eq(),
            (None, NullRule::Plain) => false,
            (None, NullRule::NullSafe) => *probe == Value::Null && *build == Value::Null,
            (None, NullRule::NotIn) => true,
        }
    }
}

impl Relation {
    /// The rows for which `condition` is true.
    pub fn filter(&self, condition: &Expr) -> Self {
        let passes = |row: &&Row| self.truth(condition, row) == Some(true);
        self.with_rows(self.rows.iter().filter(passes).cloned().collect())
    }

    /// These rows, as the probe side, joined with `build`.
    pub fn join(&self, build: &Self, rule: &JoinRule) -> Self {
        use JoinKind::*;
        let mut pairs =
            Self { columns: [&self.columns[..], &build.columns].concat(), rows: vec![] };
        let keys: Vec<_> =
            rule.keys.iter().map(|(a, b)| (self.position(a), build.position(b))).collect();
        let mut probe_matched = vec![false; self.rows.len()];
        let mut build_matched = vec![false; build.rows.len()];
        for (left, left_matched) in self.rows.iter().zip(&mut probe_matched) {
            for (right, right_matched) in build.rows.iter().zip(&mut build_matched) {
                if keys.iter().all(|&(a, b)| rule.key_matches(&left[a], &right[b])) {
                    let pair = [&left[..], right].concat();
                    if rule.on.as_ref().is_none_or(|on| pairs.truth(on, &pair) == Some(true)) {
                        (*left_matched, *right_matched) = (true, true);
                        pairs.rows.push(pair);
                    }
                }
            }
        }
        if matches!(rule.kind, Left | Full) {
            let lone = self.rows_where(&probe_matched, false).rows;
            pairs.rows.extend(lone.into_iter().map(|row| [row, build.null_row()].concat()));
        }
        if matches!(rule.kind, Right | Full) {
            let lone = build.rows_where(&build_matched, false).rows;
            pairs.rows.extend(lone.into_iter().map(|row| [self.null_row(), row].concat()));
        }
        match rule.kind {
            Inner | Left | Right | Full => pairs,
            Semi | Anti => self.rows_where(&probe_matched, rule.kind == Semi),
            RightSemi | RightAnti => build.rows_where(&build_matched, rule.kind == RightSemi),
        }
    }

    fn rows_where(&self, flags: &[bool], wanted: bool) -> Self {
        let flagged = self.rows.iter().zip(flags).filter(|(_, flag)| **flag == wanted);
        self.with_rows(flagged.map(|(row, _)| row.clone()).collect())
    }

    fn null_row(&self) -> Row {
        vec![Value::Null; self.columns.len()]
    }

    fn operand<'a>(&self, expr: &'a Expr, row: &'a Row) -> &'a Value {
        match expr {
            Expr::Column(name) => &row[self.position(name)],
            Expr::Literal(value) => value,
            other => panic!("{other} is not a value"),
        }
    }

    fn truth(&self, expr: &Expr, row: &Row) -> Truth {
        let operand = |expr| self.operand(expr, row);
        match expr {
            Expr::Compare(left, op, right) => holds(operand(left), *op, operand(right)),
            Expr::InList(tested, values) => {
                let tested = operand(tested);
                any(values.iter().map(|value| holds(tested, CompareOp::Eq, value)))
            }
            Expr::Like { text, pattern, escape, ignore_case } => {
                let Value::Text(text) = operand(text) else { return None };
                let fold = |text: &str| -> Vec<char> {
                    if *ignore_case { text.to_lowercase() } else { text.into() }.chars().collect()
                };
                Some(like(&fold(text), &fold(pattern), *escape))
            }
            Expr::IsNull(tested) => Some(*operand(tested) == Value::Null),
            Expr::And(terms) => not(any(terms.iter().map(|term| not(self.truth(term, row))))),
            Expr::Or(terms) => any(terms.iter().map(|term| self.truth(term, row))),
            Expr::Not(inner) => not(self.truth(inner, row)),
            boolean => holds(operand(boolean), CompareOp::Eq, &Value::Boolean(true)),
        }
    }
}

fn not(truth: Truth) -> Truth {
    truth.map(|holds| !holds)
}

fn any(truths: impl Iterator<Item = Truth>) -> Truth {
    // False is the least, and true the greatest.
    truths.max_by_key(|truth| truth.map_or(1, |holds| 2 * u8::from(holds))).unwrap_or(Some(false))
}

fn holds(left: &Value, op: CompareOp, right: &Value) -> Truth {
    let sign = compare(left, right)? as i8;
    Some(match op {
        CompareOp::Eq => sign == 0,
        CompareOp::NotEq => sign != 0,
        CompareOp::Lt => sign < 0,
        CompareOp::LtEq => sign <= 0,
        CompareOp::Gt => sign > 0,
        CompareOp::GtEq => sign >= 0,
    })
}

fn like(text: &[char], pattern: &[char], escape: Option<char>) -> bool {
    let then = |skipped: usize, rest| like(&text[skipped..], rest, escape);
    match pattern {
        [] => text.is_empty(),
        [first, literal, rest @ ..] if Some(*first) == escape => {
            text.first() == Some(literal) && then(1, rest)
        }
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| then(skipped, rest)),
        ['_', rest @ ..] => !text.is_empty() && then(1, rest),
        [literal, rest @ ..] => text.first() == Some(literal) && then(1, rest),
    }
}
