//! Writes Arrow rows as the new table `db/visits`, and scans it under a deadline. It needs no files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use skipstone::{Interrupt, QueryOptions, Table, TableWriter, WriteOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let users: ArrayRef = Arc::new(Int64Array::from_iter_values(0..10_000));
    let batch = RecordBatch::try_from_iter([("user_id", users)])?;

    let mut writer = TableWriter::create("db/visits", &batch.schema(), WriteOptions::default())?;
    writer.write(&batch)?;
    writer.commit()?;

    let table = Table::open("db/visits")?;
    let deadline = Instant::now() + Duration::from_secs(5);
    let interrupt = Some(Interrupt::new(move || Instant::now() > deadline));
    let count = table.scan().options(QueryOptions { interrupt, ..Default::default() }).count()?;
    println!("{count} rows");
    Ok(())
}
