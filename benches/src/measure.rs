//! How long does a query take, from building its plan to folding its last batch?
//!
//! Between warm runs only the open tables carry over, and the first run is not counted. A cold run
//! starts with the tables closed and evicted, and includes opening those that it uses. Every run
//! must repeat the first one's answer.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use arrow_array::RecordBatchReader;
use serde::Serialize;
use skipstone::{Profile, QueryOptions, ScanProfile};

use crate::cold;
use crate::database::Database;
use crate::fold::{Answer, Fold};
use crate::queries::Benchmark;

pub const MEBIBYTE: f64 = (1 << 20) as f64;

/// One line of `run --json`, as `harness/results.py` reads it.
#[derive(Serialize)]
pub struct Measurement {
    pub query: String,
    pub answer: Answer,
    pub times_ms: Vec<f64>,
    /// From the disk, in each run if they were cold.
    pub bytes_read: Vec<u64>,
    /// Of the last run.
    pub profile: Profile,
}

/// One run's answer, milliseconds and profile.
type Run = (Answer, f64, Profile);

pub fn warm(
    benchmark: &Benchmark,
    db: &Database,
    options: &QueryOptions,
    repeats: u32,
) -> Result<Measurement> {
    let mut measured =
        repeat(benchmark, repeats.saturating_add(1), || once(benchmark, db, options))?;
    measured.times_ms.remove(0);
    Ok(measured)
}

pub fn cold(
    benchmark: &Benchmark,
    directory: &Path,
    options: &QueryOptions,
    repeats: u32,
) -> Result<Measurement> {
    let mut bytes_read = Vec::new();
    let measured = repeat(benchmark, repeats, || {
        let db = Database::at(directory)?;
        cold::evict(directory)?;
        let before = cold::bytes_read()?;
        let run = once(benchmark, &db, options)?;
        let bytes = cold::bytes_read()? - before;
        ensure!(bytes > 0, "nothing was read from a disk: keep the tables on a local one");
        bytes_read.push(bytes);
        Ok(run)
    })?;
    Ok(Measurement { bytes_read, ..measured })
}

pub fn repeat(
    benchmark: &Benchmark,
    runs: u32,
    mut run: impl FnMut() -> Result<Run>,
) -> Result<Measurement> {
    let (answer, time_ms, mut profile) = run()?;
    let mut times_ms = vec![time_ms];
    for _ in 1..runs {
        let (again, time_ms);
        (again, time_ms, profile) = run()?;
        ensure!(again == answer, "the answer was {answer:?}, and then {again:?}");
        times_ms.push(time_ms);
    }
    Ok(Measurement { query: benchmark.name.clone(), answer, times_ms, bytes_read: vec![], profile })
}

pub fn once(benchmark: &Benchmark, db: &Database, options: &QueryOptions) -> Result<Run> {
    let start = Instant::now();
    let mut rows = benchmark.plan(db)?.options(options.clone()).execute()?;
    let mut fold = Fold::new(&benchmark.aggregates, &rows.schema())?;
    for batch in &mut rows {
        fold.add(&batch?);
    }
    let time_ms = start.elapsed().as_secs_f64() * 1000.0;
    Ok((fold.answer(), time_ms, rows.profile()))
}

/// `times` must not be empty.
pub fn median(times: &[f64]) -> f64 {
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    f64::midpoint(times[(times.len() - 1) / 2], times[times.len() / 2])
}

impl Measurement {
    pub const HEADINGS: &str = "query                   median ms    min ms   pages    read  with match  segments  disk MiB  answer";

    pub fn largest_scan(&self) -> Option<&ScanProfile> {
        self.profile.scans.iter().max_by_key(|scan| scan.pages_total)
    }

    /// A row under [`Self::HEADINGS`]. The counters are those of the query's largest table.
    pub fn row(&self) -> String {
        let (median, least) =
            (median(&self.times_ms), self.times_ms.iter().copied().fold(f64::INFINITY, f64::min));
        let read: Vec<_> = self.bytes_read.iter().map(|&bytes| bytes as f64 / MEBIBYTE).collect();
        let disk =
            if read.is_empty() { String::new() } else { format!("{:.2}", self::median(&read)) };
        let counters = self.largest_scan().map_or_else(String::new, |scan| {
            let segments = format!("{}/{}", scan.segments_read, scan.segments_total);
            let (total, read) = (scan.pages_total, scan.pages_read);
            format!("{total:>8}{read:>8}{:>12}{segments:>10}", scan.pages_with_match)
        });
        let answer: Vec<_> =
            self.answer.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect();
        let answer = answer.join(" | ");
        format!("{:<23}{median:>10.3}{:>10.3}{counters}{disk:>10}  {answer:.60}", self.query, least)
    }
}
