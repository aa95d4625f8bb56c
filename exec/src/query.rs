//! The query builder. It only records what is asked; names and types are checked when it is run.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;

use crate::{
    ArrivingFilter, Expr, JoinKind, QueryOptions, Result, Rows, RuntimeFilter, Table, plan,
};

/// Rows from a table or from Arrow batches, filtered, joined and projected in the order written.
///
/// The engine is free to reorder the work, and never changes the answer. A query with no join
/// keeps its source's order; a join promises none.
#[derive(Clone)]
#[must_use]
pub struct Query {
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) steps: Vec<Step>,
    pub(crate) options: QueryOptions,
}

pub(crate) type SharedReader = Arc<Mutex<Option<Box<dyn RecordBatchReader + Send>>>>;

#[derive(Clone)]
pub(crate) enum Source {
    Table(Table),
    Batches(SchemaRef, Vec<RecordBatch>),
    Stream(SchemaRef, SharedReader),
}

#[derive(Clone)]
pub(crate) enum Step {
    Filter(Expr),
    RuntimeFilter(String, RuntimeFilter),
    ArrivingFilter(String, ArrivingFilter),
    Join(Box<Join>),
    Select(Vec<String>),
    /// New names for the columns that have just been selected.
    Rename(Vec<String>),
    Limit(u64),
    Alias(String),
}

/// A join with more to it than a kind and keys; see [`Query::join_with`].
#[derive(Clone)]
#[must_use]
pub struct Join {
    pub(crate) kind: JoinKind,
    pub(crate) build: Query,
    pub(crate) keys: Vec<(String, String)>,
    pub(crate) condition: Option<Expr>,
    pub(crate) null_safe: bool,
    pub(crate) not_in: bool,
}

impl Join {
    /// A join with `build`, on pairs of a probe column and a build column.
    pub fn new(
        kind: JoinKind,
        build: impl Into<Query>,
        keys: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let keys = keys.into_iter().map(|(probe, build)| (probe.into(), build.into())).collect();
        Self { kind, build: build.into(), keys, condition: None, null_safe: false, not_in: false }
    }

    /// Rows match only if `condition`, which may name both sides' columns, also holds.
    pub fn on(mut self, condition: Expr) -> Self {
        self.condition = Some(match self.condition {
            Some(earlier) => earlier.and(condition),
            None => condition,
        });
        self
    }

    /// NULL keys match each other, as with `IS NOT DISTINCT FROM`.
    pub fn null_safe(self) -> Self {
        Self { null_safe: true, ..self }
    }

    /// Gives an anti join the rule of `NOT IN`: a NULL key on either side might match anything.
    pub fn not_in(self) -> Self {
        Self { not_in: true, ..self }
    }
}

impl Query {
    /// Returns true if any of its tables is in an object store, where one read can take a minute.
    pub fn reads_remote_table(&self) -> bool {
        let joins_remote_table =
            |step: &Step| matches!(step, Step::Join(join) if join.build.reads_remote_table());
        matches!(&self.source, Source::Table(table) if table.location().is_remote())
            || self.steps.iter().any(joins_remote_table)
    }

    fn new(name: String, source: Source) -> Self {
        Self { name, source, steps: Vec::new(), options: QueryOptions::default() }
    }

    pub(crate) fn scan(table: Table) -> Self {
        Self::new(table.name(), Source::Table(table))
    }

    /// The rows of `batches`, known to the rest of the query as `name`.
    pub fn from_batches(
        name: impl Into<String>,
        schema: SchemaRef,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Self {
        Self::new(name.into(), Source::Batches(schema, batches.into_iter().collect()))
    }

    /// The rows of an Arrow stream, known as `name`. It can be run only once, even if cloned.
    pub fn from_reader(
        name: impl Into<String>,
        reader: impl RecordBatchReader + Send + 'static,
    ) -> Self {
        let schema = reader.schema();
        Self::new(name.into(), Source::Stream(schema, Arc::new(Mutex::new(Some(Box::new(reader))))))
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Keeps the rows for which `condition` is true, as SQL's `WHERE` does.
    pub fn filter(self, condition: Expr) -> Self {
        self.then(Step::Filter(condition))
    }

    /// Says that only rows whose `column` passes `filter` are of use, so that scans can skip others.
    ///
    /// This is for a caller that runs its own join. Some of the other rows may still come out.
    pub fn runtime_filter(self, column: impl Into<String>, filter: RuntimeFilter) -> Self {
        self.then(Step::RuntimeFilter(column.into(), filter))
    }

    /// Like [`Query::runtime_filter`], for a filter that is sent later, perhaps more than once.
    pub fn arriving_filter(self, column: impl Into<String>, filter: ArrivingFilter) -> Self {
        self.then(Step::ArrivingFilter(column.into(), filter))
    }

    /// Joins these rows, the probe side, with `build`, on pairs of a probe and a build column.
    ///
    /// A column name that both sides have is written, and output, as `table.column`. A key that
    /// has one name on both sides is output once.
    pub fn join(
        self,
        kind: JoinKind,
        build: impl Into<Query>,
        keys: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.join_with(Join::new(kind, build, keys))
    }

    /// Like [`Query::join`], for a join with an extra condition or another rule for NULL.
    pub fn join_with(self, join: Join) -> Self {
        self.then(Step::Join(Box::new(join)))
    }

    /// Keeps these columns, in this order. With none, batches have only a row count.
    pub fn select(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(Step::Select(columns.into_iter().map(Into::into).collect()))
    }

    /// Like [`Query::select`], for pairs of a column and a new name for it.
    pub fn select_as(
        self,
        columns: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let (old, new): (Vec<_>, _) =
            columns.into_iter().map(|(old, new)| (old, new.into())).unzip();
        self.select(old).then(Step::Rename(new))
    }

    /// Keeps the first `rows` rows.
    pub fn limit(self, rows: u64) -> Self {
        self.then(Step::Limit(rows))
    }

    /// Makes `name` the table name of all the columns so far.
    pub fn alias(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        if self.steps.is_empty() {
            self.name = name;
            return self;
        }
        self.then(Step::Alias(name))
    }

    /// Sets how the query is run. Those of a join's build side are ignored.
    pub fn options(self, options: QueryOptions) -> Self {
        Self { options, ..self }
    }

    /// Whether a clone of it can be run too, as it can unless it reads a stream.
    pub fn is_repeatable(&self) -> bool {
        let builds_are =
            |step: &Step| !matches!(step, Step::Join(join) if !join.build.is_repeatable());
        !matches!(self.source, Source::Stream(..)) && self.steps.iter().all(builds_are)
    }

    /// The columns that the query will yield. Checks it, and reads no rows.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(plan::resolve(self)?.schema)
    }

    /// The type of the column that `name` would refer to in a next step.
    pub fn column_type(&self, name: &str) -> Result<crate::ColumnType> {
        plan::column_type(self, name)
    }

    /// Runs the joins' build sides, and returns the result as a stream of Arrow batches.
    pub fn execute(self) -> Result<Rows> {
        Rows::start(&self, self.options.thread_count())
    }

    /// Like [`Query::execute`], for callers with threads of their own. It starts none, unless
    /// [`QueryOptions::threads`] gives it some to run the build sides with.
    ///
    /// The `count` iterators share the work, and each row comes out of one of them, in no order.
    pub fn partitions(self, count: usize) -> Result<Vec<Rows>> {
        Rows::partitions(&self, count.max(1))
    }

    /// Counts the rows, decoding only what the filters and joins need.
    pub fn count(self) -> Result<u64> {
        self.select([""; 0]).execute()?.count_rows()
    }
}

impl From<Table> for Query {
    fn from(table: Table) -> Self {
        Self::scan(table)
    }
}

impl From<&Table> for Query {
    fn from(table: &Table) -> Self {
        table.scan()
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query").field("name", &self.name).finish_non_exhaustive()
    }
}
