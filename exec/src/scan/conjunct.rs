//! One of the conditions that a scan's rows must all pass, with what it has done so far.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::filter::{ColumnId, KeyTest, Predicate};
use crate::profile::{FilterCounters, add, load};
use crate::{
    ArrivingFilter, ColumnType, Error, FilterKind, FilterScope, Result, RuntimeFilter,
    RuntimeFilterProfile,
};

/// An optional filter that passes more than this share of rows costs more than it saves.
const MAX_USEFUL_PASS_RATE: f64 = 0.6;
/// Fewer rows than this say too little about a filter.
const MIN_TRIAL_ROWS: usize = 2048;
/// How many pages a filter that did not pay sits out before it is tried again.
const REST_PAGES: usize = 31 * super::MORSEL_PAGES;

pub(crate) struct Conjunct {
    pub predicate: Predicate,
    pub origin: Origin,
    /// Whether rows that fail may be let through, because a join will drop them.
    pub optional: bool,
    /// The share of rows expected to pass, until that has been measured.
    pub expected_pass_rate: f64,
    pub counters: Arc<FilterCounters>,
    /// If it stands for a filter that is still to come, the predicate passes everything.
    pub arriving: Option<Arriving>,
    /// The rows in and out since it was last judged.
    trial: [AtomicUsize; 2],
    resting_pages: AtomicUsize,
}

pub(crate) struct Arriving {
    pub filter: ArrivingFilter,
    column: CallerColumn,
    /// The latest filter as a conjunct, and its version.
    latest: Mutex<(u64, Option<Arc<Conjunct>>)>,
}

/// The column that a caller's filter is on.
pub(crate) struct CallerColumn {
    pub id: ColumnId,
    pub name: String,
    pub ty: ColumnType,
}

#[derive(Clone)]
pub(crate) enum Origin {
    /// A condition, as the user wrote it.
    Condition(String),
    /// A runtime filter, as the profile will describe it, but for its effect.
    Runtime(RuntimeFilterProfile),
}

impl Conjunct {
    pub fn condition(predicate: Predicate, text: String) -> Self {
        Self::new(predicate, Origin::Condition(text), false, 0.3)
    }

    pub fn new(
        predicate: Predicate,
        origin: Origin,
        optional: bool,
        expected_pass_rate: f64,
    ) -> Self {
        let (counters, trial, resting_pages) = Default::default();
        Self {
            predicate,
            origin,
            optional,
            expected_pass_rate,
            counters,
            arriving: None,
            trial,
            resting_pages,
        }
    }

    /// A filter that the caller made.
    pub fn of_caller(
        column: &CallerColumn,
        filter: RuntimeFilter,
        expected_pass_rate: f64,
    ) -> Result<Self> {
        if !column.ty.compares_with(&filter.ty) {
            let (keys, name, ty) = (&filter.ty, &column.name, &column.ty);
            return Err(Error::InvalidFilter(format!(
                "{keys} keys cannot filter {name}, which is {ty}"
            )));
        }
        let predicate =
            Predicate::test(column.id, filter.test.convert(&filter.ty, &column.ty), filter.nulls);
        let origin = Origin::Runtime(match filter.origin.as_deref() {
            Some(made) => filter.profile(&column.name, &made.source, made.scope, made.build_time),
            None => filter.profile(&column.name, "the caller", FilterScope::Global, Duration::ZERO),
        });
        Ok(Self::new(predicate, origin, true, expected_pass_rate))
    }

    /// A stand-in for whatever `filter` will bring.
    pub fn awaiting(column: CallerColumn, filter: ArrivingFilter) -> Result<Self> {
        let (ty, kind) = (column.ty.clone(), FilterKind::MinMax);
        let everything = RuntimeFilter {
            ty,
            kind,
            test: KeyTest::Everything,
            nulls: true,
            keys: 0,
            origin: None,
        };
        let stand_in = Self::of_caller(&column, everything, 1.0)?;
        Ok(Self {
            arriving: Some(Arriving { filter, column, latest: Mutex::default() }),
            ..stand_in
        })
    }

    /// The conjunct to apply now: this one, or the latest to have arrived in its place.
    pub fn current(self: &Arc<Self>) -> Result<Option<Arc<Self>>> {
        let Some(Arriving { filter, column, latest }) = &self.arriving else {
            return Ok(Some(Arc::clone(self)));
        };
        let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
        let version = filter.version();
        if latest.0 != version
            && let Some(filter) = filter.latest()
        {
            let conjunct = Self {
                counters: Arc::clone(&self.counters),
                ..Self::of_caller(column, filter, 0.1)?
            };
            *latest = (version, Some(Arc::new(conjunct)));
        }
        Ok(latest.1.clone())
    }

    /// The same condition with fresh counters.
    pub fn duplicate(&self) -> Self {
        Self::new(
            self.predicate.clone(),
            self.origin.clone(),
            self.optional,
            self.expected_pass_rate,
        )
    }

    pub fn uses_only(&self, has: impl Fn(ColumnId) -> bool) -> bool {
        self.predicate.columns().into_iter().all(has)
    }

    /// How much it narrows the rows, as far as is known: two filters that halve them are worth one
    /// that quarters them.
    pub fn benefit(&self) -> f64 {
        const PRIOR_ROWS: f64 = 1024.0;
        let [seen, passed] =
            [&self.counters.input_rows, &self.counters.output_rows].map(|n| load(n) as f64);
        let pass_rate = (passed + self.expected_pass_rate * PRIOR_ROWS) / (seen + PRIOR_ROWS);
        -pass_rate.clamp(1e-6, 0.999).ln()
    }

    /// Whether it is to sit these `pages` out.
    pub fn rests(&self, pages: usize) -> bool {
        self.optional
            && self
                .resting_pages
                .try_update(Relaxed, Relaxed, |left| (left > 0).then(|| left.saturating_sub(pages)))
                .is_ok()
    }

    pub fn record(&self, input_rows: usize, output_rows: usize) {
        add(&self.counters.input_rows, input_rows);
        add(&self.counters.output_rows, output_rows);
        self.trial[1].fetch_add(output_rows, Relaxed);
        if self.trial[0].fetch_add(input_rows, Relaxed) + input_rows >= MIN_TRIAL_ROWS {
            let [seen, passed] = self.trial.each_ref().map(|rows| rows.swap(0, Relaxed) as f64);
            if passed > seen * MAX_USEFUL_PASS_RATE {
                self.resting_pages.store(REST_PAGES, Relaxed);
            }
        }
    }
}
