//! The scans, filters and joins that Skipstone has taken over, and how they become a query.
//!
//! DataFusion knows columns by position and Skipstone by name, so each column is given a name that
//! no other in the fragment has.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use serde::{Deserialize, Serialize};
use skipstone::{Join, JoinKind, Query, RuntimeFilter, Table};

use super::Condition;

/// Rows that Skipstone makes, with columns known by their positions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fragment {
    /// All of a table.
    Scan(Table),
    /// The rows that meet a condition.
    Filter(Arc<Self>, Condition),
    /// Some columns, in a new order.
    Project(Arc<Self>, Vec<usize>),
    /// No more rows than these are needed. DataFusion counts them too.
    Limit(Arc<Self>, usize),
    /// The columns of one side, or of the left and then the right.
    Join(Arc<JoinFragment>),
    /// The rows of the next plan that DataFusion runs, counting from left to right.
    #[serde(skip)]
    Input(SchemaRef),
}

/// A join of two fragments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinFragment {
    /// The left and the right.
    pub sides: [Fragment; 2],
    /// Its kind, with the left as the probe side.
    pub kind: JoinKind,
    /// Pairs of a left and a right column.
    pub keys: Vec<(usize, usize)>,
    /// On the columns of the left side and then the right.
    pub conditions: Vec<Condition>,
    /// Whether NULL keys match each other.
    pub null_safe: bool,
    /// Whether an anti join has the rule of `NOT IN`.
    pub not_in: bool,
}

impl JoinFragment {
    /// The side that its output's `column` comes from, and the column's place there.
    pub fn side_of(&self, column: usize) -> (usize, usize) {
        match self.kind {
            JoinKind::RightSemi | JoinKind::RightAnti => (1, column),
            _ => column.checked_sub(self.sides[0].width()).map_or((0, column), |at| (1, at)),
        }
    }

    /// About how many pairs of rows have equal keys, if both sides are whole tables.
    fn pairs(&self) -> Option<usize> {
        let &(a, b) = self.keys.first()?;
        let columns = [self.sides[0].whole_column(a)?, self.sides[1].whole_column(b)?];
        let [left, right] = columns.map(|(table, _)| table.row_count() as f64);
        let [a, b] = columns.map(|(table, position)| table.distinct_estimate(position));
        Some((left * right / a.max(b).max(1) as f64) as usize)
    }
}

impl Fragment {
    /// Its tables and inputs, from left to right.
    pub fn sources(&self) -> Vec<&Self> {
        match self {
            Self::Scan(_) | Self::Input(_) => vec![self],
            Self::Filter(rows, _) | Self::Project(rows, _) | Self::Limit(rows, _) => rows.sources(),
            Self::Join(join) => join.sides.iter().flat_map(Self::sources).collect(),
        }
    }

    /// Its tables, from left to right.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.sources()
            .into_iter()
            .filter_map(|source| if let Self::Scan(table) = source { Some(table) } else { None })
    }

    /// Whether its rows are the first few of a scan, or about `most` or fewer from a lookup.
    pub(crate) fn is_short(&self, most: usize) -> bool {
        match self {
            Self::Project(rows, _) => rows.is_short(most),
            Self::Join(join) => {
                join.pairs().is_some() && self.rows().get_value().is_some_and(|&rows| rows <= most)
            }
            other => matches!(other, Self::Limit(..)),
        }
    }

    /// Whether any of its parts, or the whole, passes `test`.
    fn has(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Scan(_) | Self::Input(_) => false,
                Self::Filter(rows, _) | Self::Project(rows, _) | Self::Limit(rows, _) => {
                    rows.has(test)
                }
                Self::Join(join) => join.sides.iter().any(|side| side.has(test)),
            }
    }

    /// Whether a condition applies anywhere in it.
    pub fn is_filtered(&self) -> bool {
        self.has(|part| matches!(part, Self::Filter(..)))
    }

    /// Whether it can be run a second time, and is sure to give the same rows.
    pub fn is_repeatable(&self) -> bool {
        !self.has(|part| matches!(part, Self::Input(_) | Self::Limit(..)))
    }

    /// How many columns it has.
    pub fn width(&self) -> usize {
        match self {
            Self::Scan(table) => table.columns().len(),
            Self::Input(schema) => schema.fields().len(),
            Self::Filter(rows, _) | Self::Limit(rows, _) => rows.width(),
            Self::Project(_, columns) => columns.len(),
            Self::Join(join) => match join.kind {
                JoinKind::Semi | JoinKind::Anti => join.sides[0].width(),
                JoinKind::RightSemi | JoinKind::RightAnti => join.sides[1].width(),
                _ => join.sides.iter().map(Self::width).sum(),
            },
        }
    }

    /// A rough count. Skipstone orders its own joins by better ones, once it can sample.
    pub fn rows(&self) -> Precision<usize> {
        let guess = |rows: &Self| rows.rows().get_value().copied().unwrap_or(0);
        match self {
            Self::Scan(table) => Precision::Exact(table.row_count() as usize),
            Self::Input(_) => Precision::Absent,
            Self::Filter(rows, _) => Precision::Inexact(guess(rows).div_ceil(4)),
            Self::Project(rows, _) => rows.rows(),
            Self::Limit(rows, most) => rows.rows().map(|rows| rows.min(*most)),
            Self::Join(join) => {
                let [left, right] = join.sides.each_ref().map(guess);
                let pairs = join.pairs().unwrap_or(usize::MAX);
                Precision::Inexact(match join.kind {
                    JoinKind::Inner => left.max(right).min(pairs),
                    JoinKind::Semi => left.div_ceil(2).min(pairs),
                    JoinKind::RightSemi => right.div_ceil(2).min(pairs),
                    JoinKind::Anti => left.div_ceil(2),
                    JoinKind::RightAnti => right.div_ceil(2),
                    _ => left.max(right),
                })
            }
        }
    }

    /// The statistics of its output, which has this `schema`.
    pub fn statistics(&self, schema: &Schema) -> Statistics {
        let mut statistics =
            Statistics { num_rows: self.rows(), ..Statistics::new_unknown(schema) };
        for (at, column) in statistics.column_statistics.iter_mut().enumerate() {
            let Some((table, position)) = self.whole_column(at) else { continue };
            let id = table.columns()[position].id;
            let nulls = table.segments().iter().map(|entry| {
                entry.column(id).map_or(entry.rows, |found| found.1.zone.nulls as usize)
            });
            let nulls = Precision::Exact(nulls.fold(0, usize::saturating_add));
            column.null_count = if table.deleted_rows() == 0 { nulls } else { nulls.to_inexact() };
            column.distinct_count = Precision::Inexact(table.distinct_estimate(position) as usize);
        }
        statistics
    }

    /// The stored column that the values of its column `at` come from, if they are a table's.
    pub fn origin(&self, at: usize) -> Option<(&Table, usize)> {
        match self {
            Self::Scan(table) => Some((table, at)),
            Self::Input(_) => None,
            Self::Filter(rows, _) | Self::Limit(rows, _) => rows.origin(at),
            Self::Project(rows, columns) => rows.origin(columns[at]),
            Self::Join(join) => {
                let (side, at) = join.side_of(at);
                join.sides[side].origin(at)
            }
        }
    }

    /// The stored column that its column `at` is all of, if there is one.
    fn whole_column(&self, at: usize) -> Option<(&Table, usize)> {
        match self {
            Self::Scan(table) => Some((table, at)),
            Self::Project(rows, columns) => rows.whole_column(columns[at]),
            _ => None,
        }
    }

    /// The query, under runtime `filters` on its columns, and the names of those columns. `input`
    /// makes the next input's query, given its schema.
    pub fn query(
        &self,
        filters: &[(usize, RuntimeFilter)],
        input: &mut dyn FnMut(SchemaRef) -> Query,
    ) -> (Query, Vec<String>) {
        let (query, names) = Builder { taken: HashSet::new(), input }.build(self);
        let add = |query: Query, (at, filter): &(usize, RuntimeFilter)| {
            query.runtime_filter(&names[*at], filter.clone())
        };
        (filters.iter().fold(query, add), names)
    }
}

struct Builder<'a> {
    taken: HashSet<String>,
    input: &'a mut dyn FnMut(SchemaRef) -> Query,
}

impl Builder<'_> {
    fn fresh(&mut self, name: &str) -> String {
        let mut candidates =
            (1..).map(|n| if n == 1 { name.to_owned() } else { format!("{name}_{n}") });
        candidates.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    fn build(&mut self, fragment: &Fragment) -> (Query, Vec<String>) {
        match fragment {
            Fragment::Scan(table) => {
                let stored = || table.columns().iter().map(|column| &column.name);
                let names: Vec<String> = stored().map(|name| self.fresh(name)).collect();
                let same = stored().eq(&names);
                (
                    if same { table.scan() } else { table.scan().select_as(stored().zip(&names)) },
                    names,
                )
            }
            Fragment::Input(schema) => {
                let names: Vec<String> =
                    schema.fields().iter().map(|field| self.fresh(field.name())).collect();
                let fields = schema
                    .fields()
                    .iter()
                    .zip(&names)
                    .map(|(field, name)| (**field).clone().with_name(name));
                ((self.input)(Arc::new(Schema::new(fields.collect::<Vec<_>>()))), names)
            }
            Fragment::Filter(rows, condition) => {
                let (query, names) = self.build(rows);
                (query.filter(condition.with_names(&names)), names)
            }
            Fragment::Project(rows, columns) => {
                let (query, names) = self.build(rows);
                (query, columns.iter().map(|&at| names[at].clone()).collect())
            }
            Fragment::Limit(rows, most) => {
                let (query, names) = self.build(rows);
                (query.limit(*most as u64), names)
            }
            Fragment::Join(join) => self.join(join),
        }
    }

    fn join(&mut self, join: &JoinFragment) -> (Query, Vec<String>) {
        let [(left, left_names), (right, right_names)] =
            join.sides.each_ref().map(|side| self.build(side));
        let keys = join.keys.iter().map(|&(a, b)| (&left_names[a], &right_names[b]));
        // Skipstone never builds a stream that starts a query, so a table goes first if it can.
        let (probe, mut step) = match join.sides[0].sources()[0] {
            Fragment::Input(_) if !join.not_in => {
                (right, Join::new(join.kind.swapped(), left, keys.map(|(a, b)| (b, a))))
            }
            _ => (left, Join::new(join.kind, right, keys)),
        };
        let both = [&left_names[..], &right_names].concat();
        step = join
            .conditions
            .iter()
            .fold(step, |step, condition| step.on(condition.with_names(&both)));
        if join.null_safe {
            step = step.null_safe();
        }
        if join.not_in {
            step = step.not_in();
        }
        let names = match join.kind {
            JoinKind::Semi | JoinKind::Anti => left_names,
            JoinKind::RightSemi | JoinKind::RightAnti => right_names,
            _ => both,
        };
        (probe.join_with(step), names)
    }
}

/// Its outline, for EXPLAIN.
impl fmt::Display for Fragment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(table) => f.write_str(&table.name()),
            Self::Input(_) => f.write_str("input"),
            Self::Filter(rows, _) if matches!(**rows, Self::Filter(..)) => write!(f, "{rows}"),
            Self::Filter(rows, _) => write!(f, "filtered {rows}"),
            Self::Project(rows, _) => write!(f, "{rows}"),
            Self::Limit(rows, most) => write!(f, "first {most} of {rows}"),
            Self::Join(join) => {
                write!(f, "({} {} join {})", join.sides[0], join.kind, join.sides[1])
            }
        }
    }
}
