//! Makes a build side's runtime filters, if the rules allow, and pushes them into the probe side.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::build::{BuildForm, BuildSide};
use super::compile::Planner;
use super::node::{KeyPair, Node};
use crate::filter::{ColumnId, Leaf, Predicate, Tree, TupleTest};
use crate::join::{JoinKey, SplitBuild};
use crate::scan::{Conjunct, Origin};
use crate::{
    Error, FilterKind, FilterScope, FilterSpec, JoinKind, PartialFilter, Result, RuntimeFilter,
    RuntimeFilterProfile,
};

/// What a key takes while partial filters are merged and the result is indexed.
const EXACT_KEY_BYTES: usize = 192;

/// A runtime filter on one pair of key columns.
pub(super) struct KeyFilter {
    pub key: KeyPair,
    pub filter: RuntimeFilter,
    pub scope: FilterScope,
    pub build_time: Duration,
}

impl Planner<'_> {
    /// A filter for each of `keys`, or none, with the reason added to `notes`.
    pub(super) fn make_filters(
        &self,
        kind: JoinKind,
        keys: &[KeyPair],
        build: &BuildSide,
        notes: &mut Vec<String>,
    ) -> Result<Vec<KeyFilter>> {
        let distinct =
            |key: &KeyPair| self.columns[key.build].distinct_at_most(build.distinct_keys());
        let pass_rate = keys
            .iter()
            .map(|key| self.columns[key.probe].pass_rate(distinct(key)))
            .fold(1.0, f64::min);
        let scope = match kind.keeps_unmatched_probe() {
            true => Err(format!("this {kind} join needs the rows that have no match")),
            false => self.options.filter_scope(build.strategy(), build.rows as u64, pass_rate),
        };
        let Ok(scope) = scope.map_err(|reason| notes.push(format!("no filter: {reason}"))) else {
            return Ok(Vec::new());
        };
        let make = |(at, key): (usize, &KeyPair)| {
            let (started, kind) =
                (Instant::now(), self.options.filter_kind.unwrap_or(FilterKind::InList));
            let filter = match &build.form {
                // The threads' rows are all in this one table, so its index is their keys' union.
                BuildForm::Whole(table, _) => RuntimeFilter {
                    nulls: table.keys[at].matches_null(),
                    ..RuntimeFilter::from_set(kind, table.key_set(at), build.keys[at].ty.clone())
                },
                BuildForm::Split(split) => {
                    self.merge_partials(split, &build.keys[at], distinct(key), kind)?
                }
            };
            Ok(KeyFilter {
                key: *key,
                filter,
                scope,
                build_time: build.index_time + started.elapsed(),
            })
        };
        keys.iter().enumerate().map(make).collect()
    }

    fn merge_partials(
        &self,
        split: &SplitBuild,
        key: &JoinKey,
        distinct: usize,
        kind: FilterKind,
    ) -> Result<RuntimeFilter> {
        let room = self.memory.for_partitions();
        let mut spec = FilterSpec::new(key.ty.clone(), split.parts.len() as u32, distinct as u64);
        spec.null_safe = key.null_safe;
        spec.max_exact_keys = spec.max_exact_keys.min(room / EXACT_KEY_BYTES);
        spec.bloom_bits = spec.bloom_bits.min(room as u64 * 4);
        let mut merged: Option<PartialFilter> = None;
        for (number, part) in (0..).zip(&split.parts) {
            let keys = part.batches().map(|batch| Ok(batch?.columns.swap_remove(key.position)));
            let partial = spec.try_partial(number, keys)?;
            let mut both =
                merged.into_iter().try_fold(partial, |partial, merged| merged.merge(partial))?;
            both.reduce_to(kind);
            merged = Some(both);
        }
        merged.ok_or_else(|| Error::internal("a shuffle has no partitions"))?.complete()
    }

    /// Pushes `filters` into `probe`, and returns the share of its rows that will fail them unseen.
    pub(super) fn push_filters(
        &self,
        probe: &mut Node,
        (filters, optional): (&[KeyFilter], bool),
        build: &BuildSide,
        notes: &mut Vec<String>,
    ) -> f64 {
        let mut pass_rate = 1.0;
        for filter in filters {
            let conjunct = self.runtime_conjunct(filter, filter.key.probe, optional);
            let expected = conjunct.expected_pass_rate;
            if !probe.push(conjunct) {
                pass_rate *= expected;
                let column = &self.columns[filter.key.probe].name;
                notes.push(format!("no scan is filtered: {column} comes from a stream, a limit or a side already built"));
            }
        }
        if let (BuildForm::Whole(table, _), [first, _, ..]) = (&build.form, filters)
            && filters
                .iter()
                .all(|made| made.filter.kind == FilterKind::InList && !made.filter.nulls)
        {
            let columns: Vec<ColumnId> = filters.iter().map(|made| made.key.probe).collect();
            let names: Vec<&str> =
                columns.iter().map(|&column| self.columns[column].name.as_str()).collect();
            let origin = Origin::Runtime(RuntimeFilterProfile {
                keys: table.index.len() as u64,
                size_bytes: table.index.size_bytes() as u64,
                ..self.describe(
                    &KeyFilter {
                        build_time: build.index_time,
                        filter: first.filter.clone(),
                        ..*first
                    },
                    &format!("({})", names.join(", ")),
                )
            });
            let tuples = Leaf::Tuples(Arc::new(TupleTest::new(columns, Arc::clone(&table.index))));
            // The single columns' filters are taken to have removed all that can be foreseen.
            probe.push(Conjunct::new(Tree::Leaf(tuples), origin, true, 1.0));
        }
        pass_rate
    }

    fn describe(&self, made: &KeyFilter, column: &str) -> RuntimeFilterProfile {
        made.filter.profile(
            column,
            &self.columns[made.key.build].source,
            made.scope,
            made.build_time,
        )
    }

    /// `made` as a filter on `column`.
    pub(super) fn runtime_conjunct(
        &self,
        made: &KeyFilter,
        column: ColumnId,
        optional: bool,
    ) -> Conjunct {
        let (info, filter) = (&self.columns[column], &made.filter);
        let predicate =
            Predicate::test(column, filter.test.convert(&filter.ty, &info.ty), filter.nulls);
        Conjunct::new(
            predicate,
            Origin::Runtime(self.describe(made, &info.name)),
            optional,
            info.pass_rate(filter.keys),
        )
    }
}
