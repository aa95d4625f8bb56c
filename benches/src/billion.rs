//! Do pruning and memory hold up at a billion rows?
//!
//! A fact table is streamed in through the API, and joined to a dimension whose filter matches a
//! thousandth of it: by a key that follows the table's order, and by a scattered one. The answers
//! are checked against totals kept while the rows were generated.

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use skipstone::{JoinKind, QueryOptions, Table, TableWriter, WriteOptions, col};

use crate::database::{Database, index_bytes};
use crate::fold::Aggregate::Sum;
use crate::measure::{self, MEBIBYTE, median};
use crate::memory::Peak;
use crate::queries::Benchmark;

const ROWS_PER_KEY: u64 = 1_000;
/// Keys go to the groups in turn, this many at a time.
const KEYS_PER_TURN: u64 = 10;
const GROUPS: u64 = 1_000;
const WANTED_GROUP: u64 = 7;
/// With fewer rows, some groups would have no key.
pub const LEAST_ROWS: u64 = ROWS_PER_KEY * KEYS_PER_TURN * GROUPS;

const BATCH_ROWS: u64 = 65_536;
const LOAD_REPORTS: u64 = 10;
const KEY_COLUMNS: [&str; 2] = ["ordered", "scattered"];

/// `count(*)` and `sum(amount)` of the join by each key column.
type Totals = [[u64; 2]; 2];

fn group_of(key: u64) -> u64 {
    key / KEYS_PER_TURN % GROUPS
}

/// SplitMix64, which has nothing in common with the engine's own hash.
fn random(row: u64) -> u64 {
    let bits = (row + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

fn column(rows: &Range<u64>, value: impl Fn(u64) -> u64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(rows.clone().map(|row| value(row).cast_signed())))
}

fn facts(rows: Range<u64>, keys: u64, totals: &mut Totals) -> Result<RecordBatch> {
    let ordered = |row| row / ROWS_PER_KEY;
    let scattered = |row| ((u128::from(random(row)) * u128::from(keys)) >> 64) as u64;
    let amount = |row| random(row) % 128;
    for row in rows.clone() {
        for (key, [count, sum]) in [ordered(row), scattered(row)].into_iter().zip(&mut *totals) {
            if group_of(key) == WANTED_GROUP {
                *count += 1;
                *sum += amount(row);
            }
        }
    }
    Ok(RecordBatch::try_from_iter([
        (KEY_COLUMNS[0], column(&rows, ordered)),
        (KEY_COLUMNS[1], column(&rows, scattered)),
        ("amount", column(&rows, amount)),
    ])?)
}

fn load_dimension(path: &Path, keys: u64) -> Result<()> {
    let columns = [("id", column(&(0..keys), |id| id)), ("group", column(&(0..keys), group_of))];
    let batch = RecordBatch::try_from_iter(columns)?;
    let mut writer = TableWriter::create(path, &batch.schema(), WriteOptions::default())?;
    writer.write(&batch)?;
    Ok(writer.commit().map(drop)?)
}

fn load_facts(path: &Path, rows: u64, keys: u64, out: &mut impl Write) -> Result<Totals> {
    let (mut totals, peak, start) = (Totals::default(), Peak::watch(), Instant::now());
    let schema = facts(0..0, keys, &mut totals)?.schema();
    let mut writer = TableWriter::create(path, &schema, WriteOptions::default())?;
    writeln!(out, "{:>14}{:>10}{:>20}", "rows loaded", "seconds", "peak MiB meanwhile")?;
    let mut report = |done: u64| {
        let seconds = start.elapsed().as_secs_f64();
        writeln!(out, "{done:>14}{seconds:>10.1}{:>20.0}", peak.take_mebibytes())
    };
    let mut done = 0;
    for part in 1..=LOAD_REPORTS {
        let end = rows * part / LOAD_REPORTS;
        while done < end {
            let next = end.min(done + BATCH_ROWS);
            writer.write(&facts(done..next, keys, &mut totals)?)?;
            done = next;
        }
        if done < rows {
            report(done)?;
        }
    }
    writer.commit()?;
    report(rows)?;
    Ok(totals)
}

fn join(
    directory: &Path,
    key: &'static str,
    totals: [u64; 2],
    options: &QueryOptions,
    out: &mut impl Write,
) -> Result<()> {
    let benchmark = Benchmark::new(key, &[Sum("amount")], move |db| {
        let wanted = db.scan("dimension")?.filter(col("group").eq(WANTED_GROUP.cast_signed()));
        Ok(db.scan("facts")?.join(JoinKind::Inner, wanted, [(key, "id")]))
    });
    let (db, peak) = (Database::at(directory)?, Peak::watch());
    // The allocator may still hold memory from the load.
    let before = peak.take_mebibytes();
    let measured = measure::repeat(&benchmark, 4, || measure::once(&benchmark, &db, options))?;
    let (answer, expected) = (&measured.answer, totals.map(|total| Some(total.to_string())));
    ensure!(*answer == expected, "the {key} join gave {answer:?}, and not {expected:?}");
    let scan = measured.largest_scan().context("the profile has no scan")?;
    let share = 100.0 * scan.rows_read as f64 / scan.rows_total as f64;
    writeln!(out, "\n{key} key: {} rows match, as computed", totals[0])?;
    let (first, later) = (measured.times_ms[0], median(&measured.times_ms[1..]));
    writeln!(out, "  {first:.1} ms with opening the tables, then {later:.1} ms")?;
    writeln!(out, "  {} of {} rows scanned ({share:.3}%)", scan.rows_read, scan.rows_total)?;
    let (read, total, matched) = (scan.pages_read, scan.pages_total, scan.pages_with_match);
    writeln!(out, "  {read} of {total} pages read, {matched} with a match")?;
    Ok(writeln!(out, "  {before:.0} MiB before, and a peak of {:.0}", peak.take_mebibytes())?)
}

pub fn run(
    directory: &Path,
    rows: u64,
    options: &QueryOptions,
    out: &mut impl Write,
) -> Result<()> {
    ensure!(!directory.exists(), "{} exists: name a new directory", directory.display());
    writeln!(out, "Memory leaves out mapped files. The load's time includes making the rows.\n")?;
    let keys = rows.div_ceil(ROWS_PER_KEY);
    let totals = load_facts(&directory.join("facts"), rows, keys, out)?;
    load_dimension(&directory.join("dimension"), keys)?;
    let table = Table::open(directory.join("facts"))?;
    let [all, index] = [table.size_bytes(), index_bytes(&table)?].map(|n| n as f64 / MEBIBYTE);
    writeln!(out, "\n{all:.0} MiB on disk, {index:.0} of them key indexes")?;
    drop(table);
    let mut joins = KEY_COLUMNS.into_iter().zip(totals);
    joins.try_for_each(|(key, totals)| join(directory, key, totals, options, out))
}
