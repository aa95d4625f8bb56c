//! Does a table that is built by many small appends stay cheap to append to and to query?
//!
//! The same rows are also loaded at once, as the yardstick. Run it under `ulimit -n 256` to see that
//! open files do not grow with the segments.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use skipstone::{JoinKind, Query, Table, TableWriter, WriteOptions, storage};

use crate::measure::median;

const APPENDS: usize = 2_000;
const ROWS_PER_APPEND: usize = 1_000;
const KEYS: usize = 10;
/// Each figure is the median of this many neighbouring appends, or of this many lookups.
const SAMPLES: usize = 51;

/// A key for each row, all distinct and in no order, so that zone maps cannot find them.
fn keys_of(rows: impl Iterator<Item = usize>) -> ArrayRef {
    let scatter = |row: usize| (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64;
    Arc::new(Int64Array::from_iter_values(rows.map(scatter)))
}

fn batch(append: usize) -> Result<RecordBatch> {
    let rows = append * ROWS_PER_APPEND..(append + 1) * ROWS_PER_APPEND;
    let numbers = Int64Array::from_iter_values(rows.clone().map(|row| row as i64));
    Ok(RecordBatch::try_from_iter([("key", keys_of(rows)), ("row", Arc::new(numbers))])?)
}

fn time_ms(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1000.0)
}

fn look_up(table: &Table) -> Result<()> {
    let rows = (0..KEYS).map(|key| key * APPENDS * ROWS_PER_APPEND / KEYS + key);
    let keys = RecordBatch::try_from_iter([("wanted", keys_of(rows))])?;
    let keys = Query::from_batches("keys", keys.schema(), [keys]);
    let mut found = 0;
    for batch in table.scan().join(JoinKind::Semi, keys, [("key", "wanted")]).execute()? {
        found += batch?.num_rows();
    }
    ensure!(found == KEYS, "{KEYS} keys matched {found} rows");
    Ok(())
}

fn report_lookups(label: &str, path: &Path, out: &mut impl Write) -> Result<()> {
    let median_ms = |work: &dyn Fn() -> Result<()>| -> Result<f64> {
        Ok(median(&(0..SAMPLES).map(|_| time_ms(work)).collect::<Result<Vec<_>>>()?))
    };
    let opening = median_ms(&|| look_up(&Table::open(path)?))?;
    let table = Table::open(path)?;
    let kept = median_ms(&|| look_up(&table))?;
    Ok(writeln!(out, "lookup, {label}: {kept:.3} ms kept open, {opening:.3} ms with opening")?)
}

pub fn run(directory: &Path, out: &mut impl Write) -> Result<()> {
    let (appended, whole) = (directory.join("appended"), directory.join("whole"));
    ensure!(!directory.exists(), "{} exists: name a new directory", directory.display());
    let schema = batch(0)?.schema();
    let mut writer = TableWriter::create(&whole, &schema, WriteOptions::default())?;
    (0..APPENDS).try_for_each(|append| anyhow::Ok(writer.write(&batch(append)?)?))?;
    writer.commit()?;

    let mut times_ms = Vec::new();
    for append in 0..APPENDS {
        let batch = batch(append)?;
        times_ms.push(time_ms(|| {
            let mut writer = TableWriter::append(&appended, &schema, WriteOptions::default())?;
            writer.write(&batch)?;
            Ok(writer.commit().map(drop)?)
        })?);
    }
    for last in [100, APPENDS] {
        writeln!(out, "append {last}: {:.3} ms", median(&times_ms[last - SAMPLES..last]))?;
    }
    report_lookups("after the appends", &appended, out)?;
    let compacting = time_ms(|| Ok(storage::compact(&appended, |layout| layout).map(drop)?))?;
    writeln!(out, "compact: {compacting:.0} ms")?;
    report_lookups("after compact", &appended, out)?;
    report_lookups("loaded at once", &whole, out)
}
