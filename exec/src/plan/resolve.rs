//! Checks a query's names and types, and turns it into a tree with its conditions pushed down.

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};

use super::binding::Binding;
use super::input::InputNode;
use super::node::{Attachment, ColumnInfo, ConvertedColumn, KeyPair, Node, ScanNode};
use super::scope::{Entry, NameIndex, Scope, Visibility};
use crate::expr::{ColumnResolver, TimeZone, bind};
use crate::filter::ColumnId;
use crate::query::{Source, Step};
use crate::scan::{CallerColumn, Conjunct};
use crate::{ColumnType, Error, Expr, FilterKind, Join, JoinKind, Query, Result};

/// The most tables and streams in one query.
pub const MAX_SOURCES: usize = 128;
/// The most pairs of columns that one join matches on.
pub const MAX_JOIN_KEYS: usize = 64;

pub(crate) struct Resolved {
    pub(super) root: Node,
    pub(super) columns: Vec<ColumnInfo>,
    pub(super) output: Vec<ColumnId>,
    pub schema: SchemaRef,
    /// The most rows to output, where it does not matter which.
    pub limit: u64,
    pub keeps_order: bool,
    /// The tables that the query reads.
    pub tables: Vec<crate::Table>,
}

pub(crate) fn resolve(query: &Query) -> Result<Resolved> {
    let time_zone = TimeZone::parse(query.options.time_zone.as_deref())?;
    let mut resolver = Resolver { time_zone, ..Resolver::default() };
    let (mut root, scope) = resolver.query(query)?;
    let mut limit = u64::MAX;
    // Any rows of a join will do, but a plain scan needs its limit node to keep the first ones.
    while resolver.sources > 1
        && let Node::Limit(input, rows) = root
    {
        (root, limit) = (*input, limit.min(rows));
    }
    let Resolver { columns, sources, tables, .. } = resolver;
    let field =
        |(name, id): (String, ColumnId)| (Field::new(name, columns[id].ty.to_arrow(), true), id);
    let (fields, output): (Vec<Field>, _) = scope.output().into_iter().map(field).unzip();
    let schema = Arc::new(Schema::new(fields));
    Ok(Resolved { root, columns, output, schema, limit, keeps_order: sources == 1, tables })
}

impl Resolved {
    /// The same rows, with only their IDs in `table`.
    pub fn row_ids_of(self, table: &crate::Table) -> Result<Self> {
        let row_id = table.columns().len();
        let first = self.columns.first().and_then(|column| column.stored.as_ref());
        if !first.is_some_and(|(first, _)| std::ptr::eq(first.columns(), table.columns()))
            || !self.root.has(row_id)
        {
            let problem = "the rows to delete must come from the scan that `delete` gives, and keep its columns";
            return Err(Error::InvalidQuery(problem.to_owned()));
        }
        let schema =
            Arc::new(Schema::new(vec![Field::new("row", ColumnType::Int64.to_arrow(), true)]));
        Ok(Self { output: vec![row_id], schema, ..self })
    }
}

pub(crate) fn column_type(query: &Query, name: &str) -> Result<ColumnType> {
    let mut resolver = Resolver::default();
    let (_, scope) = resolver.query(query)?;
    Ok(resolver.column(&scope, name)?.1)
}

#[derive(Default)]
struct Resolver {
    columns: Vec<ColumnInfo>,
    sources: usize,
    tables: Vec<crate::Table>,
    time_zone: TimeZone,
}

impl Resolver {
    fn query(&mut self, query: &Query) -> Result<(Node, Scope)> {
        let (mut node, mut scope) = self.source(query)?;
        for step in &query.steps {
            match step {
                Step::Filter(condition) => {
                    let mut converted = Vec::new();
                    let conjuncts =
                        bind_conjuncts(condition, self.create_binding(&scope, &mut converted))?;
                    converted.into_iter().for_each(|column| node.add_conversion(column));
                    for conjunct in conjuncts {
                        node.push(conjunct);
                    }
                }
                Step::RuntimeFilter(name, filter) => {
                    let column = self.caller_column(&scope, name)?;
                    let pass_rate = if filter.kind == FilterKind::MinMax {
                        0.5
                    } else {
                        self.columns[column.id].pass_rate(filter.keys)
                    };
                    node.push(Conjunct::of_caller(&column, filter.clone(), pass_rate)?);
                }
                Step::ArrivingFilter(name, filter) => {
                    node.push(Conjunct::awaiting(
                        self.caller_column(&scope, name)?,
                        filter.clone(),
                    )?);
                }
                Step::Join(join) => (node, scope) = self.join(node, scope, join)?,
                Step::Select(names) => scope = scope.select(names)?,
                Step::Rename(names) => {
                    scope
                        .0
                        .iter_mut()
                        .zip(names)
                        .for_each(|(entry, name)| entry.name.clone_from(name));
                }
                Step::Limit(rows) => node = Node::Limit(Box::new(node), *rows),
                Step::Alias(name) => scope = scope.renamed(&name.as_str().into()),
            }
        }
        Ok((node, scope))
    }

    fn source(&mut self, query: &Query) -> Result<(Node, Scope)> {
        self.sources += 1;
        if self.sources > MAX_SOURCES {
            return Err(Error::InvalidQuery(format!(
                "a query can join at most {MAX_SOURCES} tables"
            )));
        }
        let (first, name) = (self.columns.len(), Arc::<str>::from(query.name.as_str()));
        let mut add = |column: &str, ty, stored| {
            self.columns.push(ColumnInfo {
                source: Arc::clone(&name),
                name: column.to_owned(),
                ty,
                stored,
            });
        };
        match &query.source {
            Source::Table(table) => {
                for (position, column) in table.columns().iter().enumerate() {
                    add(&column.name, column.ty.clone(), Some((table.clone(), position)));
                }
            }
            Source::Batches(schema, _) | Source::Stream(schema, _) => {
                for field in schema.fields() {
                    let ty = crate::storage::key::column_type(field.data_type());
                    add(field.name(), ty.map_err(Error::bad_column(field.name()))?, None);
                }
            }
        }
        let columns = first..self.columns.len();
        let entry = |id: ColumnId| Entry {
            id,
            table: Arc::clone(&name),
            name: self.columns[id].name.clone(),
            visibility: Visibility::Output,
        };
        let scope = Scope(columns.clone().map(entry).collect());
        let (batches, stream) = match query.source.clone() {
            Source::Batches(_, batches) => (batches, None),
            Source::Stream(_, stream) => (Vec::new(), Some(stream)),
            Source::Table(table) => {
                let row_id = ColumnInfo {
                    source: Arc::clone(&name),
                    name: "row ID".to_owned(),
                    ty: ColumnType::Int64,
                    stored: None,
                };
                self.columns.push(row_id);
                self.tables.push(table.clone());
                let (conjuncts, counters) = Default::default();
                return Ok((
                    Node::Scan(ScanNode {
                        name,
                        table,
                        columns,
                        conjuncts,
                        sampled_rows: None,
                        counters,
                    }),
                    scope,
                ));
            }
        };
        let node =
            Node::Input(InputNode { name, columns, batches, stream, is_build: self.sources > 1 });
        Ok((node, scope))
    }

    fn column(&self, scope: &Scope, name: &str) -> Result<(ColumnId, ColumnType)> {
        let id = scope.0[scope.find(name)?].id;
        Ok((id, self.columns[id].ty.clone()))
    }

    fn create_binding<'a>(
        &'a mut self,
        scope: &'a Scope,
        converted: &'a mut Vec<ConvertedColumn>,
    ) -> Binding<'a> {
        let Self { columns, time_zone, .. } = self;
        Binding { names: NameIndex::new(scope), columns, converted, time_zone }
    }

    fn caller_column(&self, scope: &Scope, name: &str) -> Result<CallerColumn> {
        let (id, ty) = self.column(scope, name)?;
        Ok(CallerColumn { id, name: name.to_owned(), ty })
    }

    fn join(&mut self, mut probe: Node, mut scope: Scope, join: &Join) -> Result<(Node, Scope)> {
        let Join { kind, null_safe, not_in, .. } = *join;
        if !(1..=MAX_JOIN_KEYS).contains(&join.keys.len()) {
            return Err(Error::InvalidQuery(format!("a join needs 1 to {MAX_JOIN_KEYS} keys")));
        }
        if not_in && (kind != JoinKind::Anti || null_safe) {
            let problem =
                "NOT IN's rule for NULL applies only to an anti join that is not null-safe";
            return Err(Error::InvalidQuery(problem.to_owned()));
        }
        let (mut side, mut build_scope) = self.query(&join.build)?;
        let (mut pairs, mut keys, mut converted) = (Vec::new(), Vec::new(), Vec::new());
        for (probe_name, build_name) in &join.keys {
            let pair = (scope.find(probe_name)?, build_scope.find(build_name)?);
            let ids = [scope.0[pair.0].id, build_scope.0[pair.1].id];
            let Some([probe, build]) =
                self.create_binding(&scope, &mut converted).make_comparable(ids)
            else {
                return Err(Error::TypeMismatch {
                    left: probe_name.clone(),
                    left_type: self.columns[ids[0]].ty.to_string(),
                    right: build_name.clone(),
                    right_type: self.columns[ids[1]].ty.to_string(),
                    advice: "Load one of them with the other's type (`--type COLUMN=TYPE`)",
                });
            };
            keys.push(KeyPair { probe, build, null_safe });
            pairs.push(pair);
        }
        build_scope.keep_apart_from(&scope);

        let conditions = match &join.condition {
            Some(condition) => {
                let mut both = Scope([&scope.0[..], &build_scope.0].concat());
                for &(a, b) in
                    pairs.iter().filter(|&&(a, b)| scope.0[a].name == build_scope.0[b].name)
                {
                    if scope.0[a].visibility == Visibility::Output {
                        both.0[scope.0.len() + b].visibility = Visibility::Merged;
                    }
                }
                bind_conjuncts(condition, self.create_binding(&both, &mut converted))?
            }
            None => Vec::new(),
        };
        for column in converted {
            let node = if side.has(column.input) { &mut side } else { &mut probe };
            node.add_conversion(column);
        }
        let mut node = Node::join(probe, Attachment { kind, side, keys, conditions, not_in });
        match kind {
            JoinKind::Semi | JoinKind::Anti => build_scope.drop_all(),
            JoinKind::RightSemi | JoinKind::RightAnti => scope.drop_all(),
            _ => {
                let mut added = Vec::new();
                for (a, b) in pairs {
                    node = self.merge_shared_key(
                        node,
                        kind,
                        [&mut scope.0[a], &mut build_scope.0[b]],
                        &mut added,
                    );
                }
                build_scope.0.extend(added);
            }
        }
        scope.0.extend(build_scope.0);
        Ok((node, scope))
    }

    /// Makes a key with one name on both sides one output column, as SQL's USING does.
    ///
    /// It keeps the probe column's place. Each side's own stays known as `table.name`.
    fn merge_shared_key(
        &mut self,
        node: Node,
        kind: JoinKind,
        [probe, build]: [&mut Entry; 2],
        added: &mut Vec<Entry>,
    ) -> Node {
        let (parts, ty) = ([probe.id, build.id], self.columns[probe.id].ty.clone());
        let shared = probe.name == build.name
            && [&probe, &build].iter().all(|e| e.visibility == Visibility::Output);
        if !shared || (kind == JoinKind::Full && ty != self.columns[build.id].ty) {
            return node;
        }
        build.visibility = Visibility::Merged;
        if matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return node;
        }
        added.push(Entry { visibility: Visibility::Merged, ..probe.clone() });
        if kind == JoinKind::Right {
            (probe.id, probe.table) = (build.id, Arc::clone(&build.table));
            return node;
        }
        (probe.id, probe.table) =
            (self.columns.len(), format!("{}+{}", probe.table, build.table).into());
        self.columns.push(ColumnInfo {
            source: Arc::clone(&probe.table),
            name: probe.name.clone(),
            ty,
            stored: None,
        });
        Node::Coalesce { input: Box::new(node), parts, merged: probe.id }
    }
}

/// Binds the terms of `condition`'s outermost AND, each of which can be pushed down alone.
fn bind_conjuncts(condition: &Expr, mut binding: Binding<'_>) -> Result<Vec<Conjunct>> {
    let terms =
        if let Expr::And(terms) = condition { terms } else { std::slice::from_ref(condition) };
    let bind_term =
        |term: &Expr| Ok(Conjunct::condition(bind(term, &mut binding)?, term.to_string()));
    terms.iter().map(bind_term).collect()
}
