//! Builds one join, and later makes the operator that probes it.

use std::sync::Arc;
use std::time::Instant;

use super::build::BuildForm;
use super::compile::{Layout, Planner, subset, with};
use super::filters::KeyFilter;
use super::node::{Attachment, Built, ColumnSet, KeyPair, Node};
use crate::filter::Predicate;
use crate::join::{HashJoin, JoinShape};
use crate::run::{BatchFilter, Pipeline};
use crate::{FilterKind, JoinKind, JoinProfile, Result};

impl Planner<'_> {
    /// `probe` joined as `join` says, and the filters that all its rows then pass.
    pub(super) fn build_join(
        &self,
        mut probe: Node,
        mut join: Attachment,
        needed: &ColumnSet,
    ) -> Result<(Node, Vec<KeyFilter>)> {
        let (started, counters, mut notes) = (Instant::now(), Arc::default(), Vec::new());
        let output = |column: &_| join.kind.outputs_build_columns() && join.side.has(*column);
        let mut payload: ColumnSet = needed.iter().copied().filter(output).collect();
        let deferred = self.defer_payload(&probe, &mut join, &mut payload);
        for fetched in &deferred {
            let names: Vec<&str> =
                fetched.columns.iter().map(|&id| self.columns[id].name.as_str()).collect();
            notes.push(format!("read only for the rows that match: {}", names.join(", ")));
        }
        let columns = with(&payload, join.tested_columns().filter(|&column| join.side.has(column)));

        let Attachment { kind, side, keys, conditions, not_in } = join;
        let build = self.read_build((side, &columns), &keys, not_in, &counters)?;
        let mut filters = self.make_filters(kind, &keys, &build, &mut notes)?;

        // An exact filter leaves nothing to do for a join that adds neither columns nor rows.
        let unique = matches!(&build.form, BuildForm::Whole(table, _) if table.has_unique_keys());
        let replaced = (kind == JoinKind::Semi
            || (kind == JoinKind::Inner && payload.is_empty() && unique))
            && conditions.is_empty()
            && matches!((&filters[..], &build.form), ([only], BuildForm::Whole(..)) if only.filter.kind == FilterKind::InList);
        let pass_rate = self.push_filters(&mut probe, (&filters, !replaced), &build, &mut notes);
        if replaced {
            notes.push("no hash table is probed: the exact filter does the whole join".to_owned());
        }

        let profile = JoinProfile {
            kind,
            strategy: build.strategy(),
            probe: self.columns[keys[0].probe].source.to_string(),
            build: self.columns[keys[0].build].source.to_string(),
            keys: keys.iter().map(|key| self.describe_key(*key)).collect(),
            build_rows: build.rows as u64,
            build_ms: started.elapsed().as_micros() as f64 / 1e3,
            probe_rows: 0,
            output_rows: 0,
            spilled_bytes: 0,
            notes,
        };
        self.recorder.add_join(profile, Arc::clone(&counters));
        if !replaced {
            let repeats = if kind.outputs_build_columns() {
                build.rows as f64 / build.distinct_keys().max(1) as f64
            } else {
                1.0
            };
            let condition = (!conditions.is_empty())
                .then(|| Predicate::all(conditions.into_iter().map(|c| c.predicate)));
            let built = Built {
                kind,
                not_in,
                keys,
                condition,
                build,
                fanout: repeats.max(1.0) * pass_rate,
                counters,
            };
            probe = Node::Probe(Box::new(probe), Box::new(built));
        }
        filters.retain(|_| !kind.keeps_unmatched_build());
        Ok((
            deferred.into_iter().rfold(probe, |node, fetch| Node::Fetch(Box::new(node), fetch)),
            filters,
        ))
    }

    /// The pipeline of `probe` through a join that is built.
    pub(super) fn probe(
        &self,
        probe: Node,
        built: Built,
        needed: &ColumnSet,
    ) -> Result<(Pipeline, Layout)> {
        let Built { kind, not_in, keys, condition, build, counters, .. } = built;
        let none = ColumnSet::new();
        let tested = condition.as_ref().map(Predicate::columns).unwrap_or_default();
        let from_probe = if kind.outputs_probe_columns() { needed } else { &none };
        let from_build = if kind.outputs_build_columns() { needed } else { &none };
        let read = with(from_probe, keys.iter().map(|key| key.probe).chain(tested.iter().copied()));
        let (pipeline, probe_layout) = self.compile(probe, &read)?;

        let (probe_columns, probe_output) = subset(&probe_layout, from_probe);
        let (build_columns, build_output) = subset(&build.layout, from_build);
        let condition = condition.map(|condition| {
            let [(a, probe), (b, build)] =
                [&probe_layout, &build.layout].map(|layout| subset(layout, &tested));
            (BatchFilter::new(condition, &[a, b].concat()), probe, build)
        });
        let shape = Arc::new(JoinShape {
            kind,
            not_in,
            probe_keys: self.join_keys(&keys, |key| key.probe, &probe_layout)?,
            build_keys: build.keys,
            probe_types: self.arrow_types(&probe_layout).collect(),
            build_types: self.arrow_types(&build.layout).collect(),
            probe_output,
            build_output,
            condition,
            counters,
            _memory: Arc::new(build.memory),
        });
        let pipeline = match build.form {
            BuildForm::Whole(table, rows) => pipeline.then(HashJoin::new(shape, table, rows)),
            BuildForm::Split(split) => split.add_joins(pipeline, shape)?,
        };
        Ok((pipeline, [probe_columns, build_columns].concat()))
    }

    pub(super) fn describe_key(&self, key: KeyPair) -> String {
        format!("{} = {}", self.columns[key.probe].name, self.columns[key.build].name)
    }
}
