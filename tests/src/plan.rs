//! A query built twice over: each step is added to the engine's query and done by the model.
//!
//! Columns always go by `source.column`, so that the model needs no rules for names.

use std::fmt;
use std::rc::Rc;

use arrow_array::{RecordBatch, RecordBatchIterator};
use skipstone::{Expr, Join, Query};

use crate::{JoinRule, NullRule, Relation, Stored};

/// A query and its right answer.
#[derive(Clone)]
pub struct Plan {
    /// A stream can be read only once, so the query is made anew for each run.
    make: Rc<dyn Fn() -> Query>,
    text: String,
    /// The model's answer.
    pub expected: Rc<Relation>,
    /// Whether the engine promises the rows' order.
    pub ordered: bool,
    /// Whether a limit may end some scan early.
    pub(crate) limited: bool,
}

impl Plan {
    fn source(name: &str, form: &str, rows: &Relation, make: impl Fn() -> Query + 'static) -> Self {
        let mut expected = rows.clone();
        expected.columns.iter_mut().for_each(|column| column.0 = format!("{name}.{}", column.0));
        let columns: Vec<_> =
            rows.columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
        let text = format!("{form} {name}({}), {} rows", columns.join(", "), rows.rows.len());
        let name = name.to_owned();
        let make = Rc::new(move || make().alias(&name));
        Self { make, text, expected: Rc::new(expected), ordered: true, limited: false }
    }

    /// All of a table, known as `name`.
    pub fn scan(name: &str, stored: &Stored) -> Self {
        let table = stored.table.clone();
        Self::source(name, "table", &stored.relation, move || table.scan())
    }

    /// `rows` as one Arrow batch, known as `name`.
    pub fn batch(name: &str, rows: &Relation) -> Self {
        let batch = rows.batch();
        let make = move || Query::from_batches("", batch.schema(), [batch.clone()]);
        Self::source(name, "batch", rows, make)
    }

    /// `rows` as a stream of `batches` that hold them, known as `name`.
    pub fn stream(name: &str, rows: &Relation, batches: Vec<RecordBatch>) -> Self {
        let schema = rows.schema();
        Self::source(name, "stream", rows, move || {
            let batches = batches.clone().into_iter().map(Ok);
            Query::from_reader("", RecordBatchIterator::new(batches, schema.clone()))
        })
    }

    fn then(
        &self,
        text: String,
        expected: Relation,
        step: impl Fn(Query) -> Query + 'static,
    ) -> Self {
        let earlier = Rc::clone(&self.make);
        Self {
            make: Rc::new(move || step(earlier())),
            text: format!("{}\n{text}", self.text),
            expected: Rc::new(expected),
            ordered: self.ordered,
            limited: self.limited,
        }
    }

    /// Keeps the rows for which `condition` is true.
    pub fn filter(&self, condition: Expr) -> Self {
        let (text, expected) = (format!("where {condition}"), self.expected.filter(&condition));
        self.then(text, expected, move |query| query.filter(condition.clone()))
    }

    /// Keeps these columns.
    pub fn select(&self, names: &[&str]) -> Self {
        let owned: Vec<String> = names.iter().map(|&name| name.into()).collect();
        let step = move |query: Query| query.select(&owned);
        self.then(format!("select {names:?}"), self.expected.select(names), step)
    }

    /// Keeps the first `rows` rows, which must have an order.
    pub fn limit(&self, rows: usize) -> Self {
        assert!(self.ordered, "the first rows of a join could be any");
        let kept = self.expected.with_rows(self.expected.rows.iter().take(rows).cloned().collect());
        let step = move |query: Query| query.limit(rows as u64);
        Self { limited: true, ..self.then(format!("limit {rows}"), kept, step) }
    }

    /// Joins these rows, the probe side, with `build`.
    pub fn join(&self, build: &Self, rule: JoinRule) -> Self {
        let on = rule.on.as_ref().map(|on| format!(" and {on}")).unwrap_or_default();
        let side = build.text.replace('\n', "\n    ");
        let text =
            format!("{} join, {:?}, on {:?}{on}\n    {side}", rule.kind, rule.nulls, rule.keys);
        let limited = self.limited || build.limited;
        let (expected, build) =
            (self.expected.join(&build.expected, &rule), Rc::clone(&build.make));
        let step = move |query: Query| {
            let join = Join::new(rule.kind, build(), rule.keys.clone());
            let join = rule.on.iter().cloned().fold(join, Join::on);
            query.join_with(match rule.nulls {
                NullRule::Plain => join,
                NullRule::NullSafe => join.null_safe(),
                NullRule::NotIn => join.not_in(),
            })
        };
        Self { ordered: false, limited, ..self.then(text, expected, step) }
    }

    /// The engine's query, with the model's columns.
    pub fn query(&self) -> Query {
        (self.make)().select(self.expected.names())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
