//! Random SQL joins of three tables, in forms that DataFusion mostly can plan.

use fastrand::Rng;
use skipstone::Value;

use super::{column, one_in, pick};
use crate::Relation;

/// Types that DataFusion compares with each other, and literals that it compares with them.
const KEYS: [(&[&str], &[&str]); 5] = [
    (&["int8", "int32", "int64", "uint8", "uint32"], &["0", "3", "-1", "300"]),
    (&["int16", "uint64", "decimal(5,1)", "decimal(18,2)"], &["0", "2", "-1"]),
    (&["float32", "float64", "int32"], &["0", "1.5", "0.1"]),
    (&["text"], &["''", "'a0'", "'ab1'", "'b'"]),
    (&["date", "timestamp(ms)", "timestamp"], &["'1970-01-01'", "'1970-01-04'"]),
];
const JOINS: [&str; 6] = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"];
const TABLES: [&str; 3] = ["a", "b", "c"];

/// A key `k`, a small number `n` that can be a second one, and a unique `id`.
fn table(rng: &mut Rng, key_type: &str) -> Relation {
    let rows = *pick(rng, &[0, 1, 3, 8, 30, 30, 200]);
    // DataFusion tells NaNs apart by their bits, and a table keeps just one.
    let one_nan = |key| match key {
        Value::Float(float) if float.is_nan() => f64::NAN.into(),
        other => other,
    };
    let keys = column(rng, key_type, rows).into_iter().map(one_nan);
    let small: Vec<_> = (0..rows).map(|_| (!one_in(rng, 6)).then(|| rng.i64(0..4))).collect();
    Relation::of("k", key_type, keys).and("n", "int32", small).and("id", "int64", 0..rows as i64)
}

/// Three tables whose keys compare with each other.
pub struct SqlCase {
    /// Each with its name.
    pub tables: [(&'static str, Relation); 3],
    literals: &'static [&'static str],
}

impl SqlCase {
    /// Draws the tables.
    pub fn new(rng: &mut Rng) -> Self {
        let (types, literals) = *pick(rng, &KEYS);
        let usual_type = *pick(rng, types);
        let tables = TABLES.map(|name| {
            let key_type = if rng.bool() { usual_type } else { pick(rng, types) };
            (name, table(rng, key_type))
        });
        Self { tables, literals }
    }

    /// Draws a query on them.
    pub fn query(&self, rng: &mut Rng) -> String {
        Writer { rng, literals: self.literals }.query()
    }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    literals: &'a [&'a str],
}

impl Writer<'_> {
    fn condition(&mut self, of: &str) -> String {
        let [x, y] = [(); 2].map(|()| *pick(self.rng, self.literals));
        let op = pick(self.rng, &["=", "<>", "<", "<=", ">", ">="]);
        match self.rng.usize(..11) {
            0 | 1 => format!("{of}.k {op} {x}"),
            2 => format!("{of}.k IN ({x}, {y}, NULL)"),
            3 => format!("{of}.k NOT IN ({x}, {y})"),
            4 => format!("{of}.k IS NULL"),
            5 => format!("{of}.id % 3 = 1"),
            6 => format!("({} OR {})", self.condition(of), self.condition(of)),
            7 => format!("NOT ({})", self.condition(of)),
            8 => format!("{of}.n {op} 1"),
            _ => format!("{of}.id {op} {}", self.rng.usize(..20)),
        }
    }

    fn source(&mut self, name: &str) -> String {
        let table = pick(self.rng, &TABLES);
        match self.rng.usize(..9) {
            0 | 1 => format!("(SELECT * FROM {table} t WHERE {}) {name}", self.condition("t")),
            2 => format!("(SELECT k, min(n) n, count(*) id FROM {table} GROUP BY k) {name}"),
            3 => format!("(SELECT * FROM {table} ORDER BY id DESC LIMIT 5) {name}"),
            4 => format!("(SELECT k, n + 1 n, id FROM {table}) {name}"),
            _ => format!("{table} {name}"),
        }
    }

    fn on(&mut self, left: &str, right: &str) -> String {
        let equals = if one_in(self.rng, 5) { "IS NOT DISTINCT FROM" } else { "=" };
        let key = format!("({left}.k {equals} {right}.k)");
        match self.rng.usize(..9) {
            0 => format!("{key} AND ({left}.n {equals} {right}.n)"),
            1 => format!("{key} AND {left}.id < {right}.id"),
            2 => format!("{key} AND {left}.id + {right}.n > 4"),
            3 => format!("{key} AND {}", self.condition(left)),
            4 => format!("{key} AND {}", self.condition(right)),
            5 => format!("{left}.id = {right}.n"),
            _ => key,
        }
    }

    fn subquery(&mut self, outer: &str) -> String {
        let (not, source) = (pick(self.rng, &["", "NOT"]), self.source("s"));
        match self.rng.bool() {
            true => format!("{outer}.k {not} IN (SELECT s.k FROM {source})"),
            false => format!("{not} EXISTS (SELECT 1 FROM {source} WHERE {})", self.on(outer, "s")),
        }
    }

    fn query(&mut self) -> String {
        let names = &["x", "y", "z"][..self.rng.usize(1..=3)];
        let mut from = self.source("x");
        for (at, name) in names.iter().enumerate().skip(1) {
            let (join, earlier) = (pick(self.rng, &JOINS), pick(self.rng, &names[..at]));
            from = format!("{from} {join} {} ON {}", self.source(name), self.on(earlier, name));
        }
        let mut terms = vec!["true".to_owned()];
        let [filtered, outer] = [(); 2].map(|()| *pick(self.rng, names));
        if self.rng.bool() {
            terms.push(self.condition(filtered));
        }
        if names.len() == 1 || one_in(self.rng, 4) {
            terms.push(self.subquery(outer));
        }
        let rows = format!("FROM {from} WHERE {}", terms.join(" AND "));
        let ids: Vec<_> = names.iter().map(|name| format!("{name}.id {name}_id")).collect();
        match self.rng.usize(..6) {
            0 => format!("SELECT count(*) {rows}"),
            1 => format!("SELECT x.n, count(*), max({outer}.id) {rows} GROUP BY 1"),
            2 => format!("SELECT {outer}.id {rows} ORDER BY 1 DESC LIMIT 3"),
            _ => format!("SELECT {}, {outer}.n {rows}", ids.join(", ")),
        }
    }
}
