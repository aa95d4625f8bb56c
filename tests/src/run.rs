//! Runs a plan on the engine and holds it to the model: in its rows, and in its counters.
//!
//! An engine that prunes nothing gives the right rows too, so runs also tally what was pruned.

use skipstone::{Fate, FilterKind, JoinStrategy, Profile, Query, QueryOptions, Rows};

use crate::{Plan, Relation, Row};

/// Every kind of runtime filter.
pub const FILTER_KINDS: [FilterKind; 3] =
    [FilterKind::MinMax, FilterKind::InList, FilterKind::Bloom];

/// Options under which joins make only filters of this kind.
pub fn with_filter(kind: FilterKind) -> QueryOptions {
    QueryOptions { filter_kind: Some(kind), ..QueryOptions::default() }
}

/// Options under which every join shuffles, and makes a global filter wherever one is safe.
pub fn shuffled(memory_limit: Option<usize>) -> QueryOptions {
    let strategy = Some(JoinStrategy::Shuffle);
    QueryOptions {
        strategy,
        memory_limit,
        global_filter_min_removed: 0.0,
        ..QueryOptions::default()
    }
}

/// The defaults, each strategy and filter kind, and each part switched off, on one thread and on many.
pub fn every_setting() -> Vec<QueryOptions> {
    let others = [
        QueryOptions::default(),
        QueryOptions { runtime_filters: false, ..QueryOptions::default() },
        QueryOptions { page_blooms: false, ..QueryOptions::default() },
        shuffled(None),
        // So little memory that joins shuffle by themselves, spill, split again and go in chunks.
        QueryOptions { strategy: None, ..shuffled(Some(2000)) },
        QueryOptions { runtime_filters: false, ..shuffled(Some(0)) },
    ];
    let settings = FILTER_KINDS.map(with_filter).into_iter().chain(others);
    let threaded = |options: QueryOptions| {
        [1, 4].map(|threads| QueryOptions { threads: Some(threads), ..options.clone() })
    };
    settings.flat_map(threaded).collect()
}

impl Relation {
    /// All of a result's rows, which must have these columns' types.
    pub fn drain(&self, rows: &mut Rows) -> skipstone::Result<Vec<Row>> {
        let mut found = Vec::new();
        while let Some(batch) = rows.next_batch() {
            found.extend(self.read(&batch?));
        }
        Ok(found)
    }

    /// Panics unless `found` is these rows: bit for bit, except that any NaN is as good as another.
    #[track_caller]
    pub fn assert_rows(&self, found: &[Row], ordered: bool, context: impl std::fmt::Display) {
        if let Some(difference) = self.difference(found, ordered) {
            panic!("{difference}\n{context}");
        }
    }

    /// Panics unless `query` gives these rows in this order.
    #[track_caller]
    pub fn assert_answer_of(&self, query: Query) -> Profile {
        let mut rows = query.execute().unwrap();
        self.assert_rows(&self.drain(&mut rows).unwrap(), true, rows.profile());
        rows.profile()
    }
}

impl Plan {
    /// Panics unless the engine gives the model's rows.
    #[track_caller]
    pub fn check(&self, options: &QueryOptions) -> Profile {
        let run = || {
            let mut rows = self.query().options(options.clone()).execute()?;
            Ok((self.expected.drain(&mut rows)?, rows.profile()))
        };
        let (found, profile) = self.succeeds(run);
        let context = format_args!("{self}\n{options:?}\n{profile}");
        self.expected.assert_rows(&found, self.ordered, context);
        assert_eq!(profile.rows, found.len() as u64, "{context}");
        for scan in &profile.scans {
            let seen = scan.pages_read + scan.pages_pruned_by_zone_map + scan.pages_pruned_by_bloom;
            assert!(
                seen == scan.pages_total || (self.limited && seen < scan.pages_total),
                "{context}"
            );
            assert!(scan.pages_with_match <= scan.pages_read, "{context}");
            let mapped = Fate::ALL.map(|fate| scan.page_map.of(fate).iter().sum::<u64>());
            let counted = [
                scan.pages_pruned_by_zone_map,
                scan.pages_pruned_by_bloom,
                scan.pages_read - scan.pages_with_match,
                scan.pages_with_match,
            ];
            // Threads may still be at work when a limit ends the query.
            assert!(mapped == counted || self.limited, "{context}");
        }
        profile
    }

    /// Checks the plan under [`every_setting`], and that it has `rows` rows.
    #[track_caller]
    pub fn check_has(&self, rows: usize) {
        assert_eq!(self.expected.rows.len(), rows, "the model's answer to\n{self}");
        for options in every_setting() {
            self.check(&options);
        }
    }

    /// Like [`Plan::check`], through `count` partitions, each on a thread of its own.
    #[track_caller]
    pub fn check_partitions(&self, options: &QueryOptions, count: usize) {
        let expected = &*self.expected;
        let found: Vec<Vec<Row>> = self.succeeds(|| {
            let partitions = self.query().options(options.clone()).partitions(count)?;
            std::thread::scope(|scope| {
                let drain = |mut rows: Rows| scope.spawn(move || expected.drain(&mut rows));
                let threads: Vec<_> = partitions.into_iter().map(drain).collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).collect()
            })
        });
        let context = format_args!("{self}\n{options:?} in {count} partitions");
        expected.assert_rows(&found.concat(), false, context);
    }

    #[track_caller]
    fn succeeds<T>(&self, run: impl FnOnce() -> skipstone::Result<T>) -> T {
        run().unwrap_or_else(|error| panic!("{error}\n{self}"))
    }
}

/// What many runs pruned, in all.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "as in the profile")]
pub struct Tally {
    pub segments_unopened: u64,
    pub pages_pruned_by_zone_map: u64,
    pub pages_pruned_by_bloom: u64,
    pub rows: u64,
}

impl Tally {
    /// Adds a run.
    pub fn add(&mut self, profile: &Profile) {
        self.rows += profile.rows;
        for scan in &profile.scans {
            self.segments_unopened += scan.segments_total - scan.segments_opened;
            self.pages_pruned_by_zone_map += scan.pages_pruned_by_zone_map;
            self.pages_pruned_by_bloom += scan.pages_pruned_by_bloom;
        }
    }

    /// Panics unless there were rows, and zone maps pruned; and blooms too if `blooms`.
    #[track_caller]
    pub fn assert_pruned(&self, blooms: bool) {
        let zoned = self.segments_unopened > 0 && self.pages_pruned_by_zone_map > 0;
        assert!(self.rows > 0 && zoned && (self.pages_pruned_by_bloom > 0 || !blooms), "{self:?}");
    }
}
