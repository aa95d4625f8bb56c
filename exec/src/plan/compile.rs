//! Turns the plan's tree into a pipeline, reading only the columns that something needs.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::DataType;

use super::node::{ColumnInfo, ColumnSet, ConvertedColumn, Deferred, Node, ScanNode};
use super::resolve::Resolved;
use crate::filter::ColumnId;
use crate::profile::Recorder;
use crate::run::{
    BatchFilter, Batches, Coalesce, Convert, Delivery, Driver, Filter, Memory, Output, Pipeline,
    Project,
};
use crate::scan::{Conjunct, Fetch, Scan};
use crate::{Error, QueryOptions, Result};

/// Builds the query's joins, and returns the pipeline that streams its rows.
pub(crate) fn compile(
    resolved: Resolved,
    options: &QueryOptions,
    threads: usize,
    recorder: &Recorder,
) -> Result<Pipeline> {
    let memory = Memory::new(options.memory_limit);
    let planner = Planner { columns: &resolved.columns, options, threads, memory, recorder };
    let (pipeline, layout) =
        planner.compile(resolved.root, &resolved.output.iter().copied().collect())?;
    Ok(pipeline.then(Output(positions(&layout, &resolved.output)?)))
}

pub(super) struct Planner<'a> {
    pub columns: &'a [ColumnInfo],
    pub options: &'a QueryOptions,
    pub threads: usize,
    pub memory: Memory,
    pub recorder: &'a Recorder,
}

/// The columns of a pipeline's batches, in order.
pub(super) type Layout = Vec<ColumnId>;

pub(super) fn position(layout: &[ColumnId], column: ColumnId) -> Result<usize> {
    layout
        .iter()
        .position(|&other| other == column)
        .ok_or_else(|| Error::internal("a column was not read"))
}

fn positions(layout: &[ColumnId], columns: &[ColumnId]) -> Result<Vec<usize>> {
    if layout == columns {
        return Ok((0..layout.len()).collect());
    }
    let indices: HashMap<ColumnId, usize> = layout.iter().copied().zip(0..).collect();
    let indices = columns.iter().map(|column| indices.get(column).copied());
    indices.collect::<Option<_>>().ok_or_else(|| Error::internal("a column was not read"))
}

/// The columns of `layout` that are `wanted`, and their positions.
pub(super) fn subset(layout: &[ColumnId], wanted: &ColumnSet) -> (Layout, Vec<usize>) {
    layout.iter().copied().zip(0..).filter(|(column, _)| wanted.contains(column)).unzip()
}

pub(super) fn with(needed: &ColumnSet, more: impl IntoIterator<Item = ColumnId>) -> ColumnSet {
    needed.iter().copied().chain(more).collect()
}

impl Planner<'_> {
    /// A pipeline of those columns of `node` that are `needed`.
    pub(super) fn compile(&self, node: Node, needed: &ColumnSet) -> Result<(Pipeline, Layout)> {
        match node {
            Node::Scan(mut node) => {
                let layout: Layout =
                    needed.range(node.columns.start..=node.row_id()).copied().collect();
                let conjuncts = std::mem::take(&mut node.conjuncts);
                let scan = Arc::new(self.scan(&node, conjuncts, layout.clone()));
                self.recorder.add_scan(node.name.to_string(), Arc::clone(&scan));
                Ok((Pipeline::new(scan), layout))
            }
            Node::Input(input) => self.input(input, needed),
            Node::Fetch(input, deferred) => self.fetch(*input, deferred, needed),
            Node::Filter(input, predicate) => {
                let (pipeline, layout) =
                    self.compile(*input, &with(needed, predicate.columns()))?;
                let (kept, output) = subset(&layout, needed);
                Ok((
                    pipeline.then(Filter { filter: BatchFilter::new(predicate, &layout), output }),
                    kept,
                ))
            }
            Node::Limit(input, limit) => {
                let (pipeline, layout) = self.compile(*input, needed)?;
                let driver = Driver::new(
                    pipeline,
                    Delivery::InOrder,
                    (self.threads, self.threads),
                    self.options,
                );
                let mut left = usize::try_from(limit).unwrap_or(usize::MAX);
                let batches: Batches = Box::new(std::iter::from_fn(move || {
                    let batch = (left > 0).then(|| driver.next().transpose())??;
                    Some(batch.map(|batch| batch.first(left)).inspect(|batch| left -= batch.rows))
                }));
                Ok((Pipeline::new(batches), layout))
            }
            Node::Coalesce { input, merged: output, .. }
            | Node::Convert(input, ConvertedColumn { output, .. })
                if !needed.contains(&output) =>
            {
                self.compile(*input, needed)
            }
            Node::Coalesce { input, parts, merged } => {
                let (pipeline, mut layout) = self.compile(*input, &with(needed, parts))?;
                let coalesce =
                    Coalesce([position(&layout, parts[0])?, position(&layout, parts[1])?]);
                layout.push(merged);
                let (kept, output) = subset(&layout, needed);
                Ok((pipeline.then(coalesce).then(Project(output)), kept))
            }
            Node::Convert(node, ConvertedColumn { input, output, conversion }) => {
                let (pipeline, mut layout) = self.compile(*node, &with(needed, [input]))?;
                let column_name = self.columns[input].name.clone();
                let convert = Convert { index: position(&layout, input)?, column_name, conversion };
                layout.push(output);
                let (kept, indices) = subset(&layout, needed);
                Ok((pipeline.then(convert).then(Project(indices)), kept))
            }
            Node::Group(group) => self.compile(self.order(group, needed)?, needed),
            Node::Full(mut probe, mut join) => {
                self.sample(&mut probe)?;
                self.sample(&mut join.side)?;
                let swap = probe.estimate() < join.side.estimate();
                let (probe, join) = if swap { join.swapped(*probe) } else { (*probe, *join) };
                self.compile(self.build_join(probe, join, needed)?.0, needed)
            }
            Node::Probe(probe, built) => self.probe(*probe, *built, needed),
        }
    }

    pub(super) fn scan(&self, node: &ScanNode, conjuncts: Vec<Conjunct>, output: Layout) -> Scan {
        Scan {
            table: node.table.clone(),
            first_column: node.columns.start,
            conjuncts: conjuncts.into_iter().map(Arc::new).collect(),
            output,
            page_blooms: self.options.page_blooms,
            counters: Arc::clone(&node.counters),
        }
    }

    fn fetch(
        &self,
        input: Node,
        Deferred { source, columns }: Deferred,
        needed: &ColumnSet,
    ) -> Result<(Pipeline, Layout)> {
        let fetched: Layout = columns.intersection(needed).copied().collect();
        if fetched.is_empty() {
            return self.compile(input, needed);
        }
        let (pipeline, layout) =
            self.compile(input, &with(&(needed - &columns), [source.row_id()]))?;
        let row_id = position(&layout, source.row_id())?;
        let (kept, output) = subset(&[&layout[..], &fetched].concat(), needed);
        Ok((
            pipeline
                .then(Fetch::new(self.scan(&source, Vec::new(), fetched), row_id))
                .then(Project(output)),
            kept,
        ))
    }

    /// The Arrow types of the columns in flight.
    pub(super) fn arrow_types(&self, layout: &[ColumnId]) -> impl Iterator<Item = DataType> {
        layout.iter().map(|&id| self.columns[id].ty.to_narrow_arrow())
    }
}
