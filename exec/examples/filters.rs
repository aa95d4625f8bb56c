//! Prunes the `user_id` column of `db/events` with filters made elsewhere, as by another engine's join.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array};
use skipstone::{ArrivingFilter, ColumnType, FilterSpec, PartialFilter, Table};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let table = Table::open("db/events")?;
    let keys = |keys: Vec<i64>| [Arc::new(Int64Array::from(keys)) as ArrayRef];

    // Each of two workers, for its part of the build side:
    let spec = FilterSpec::new(ColumnType::Int64, 2, 1000);
    let first = spec.partial(0, keys(vec![7, 12]))?.to_bytes();
    let second = spec.partial(1, keys(vec![31]))?.to_bytes();

    // Whoever gathers them. `complete` fails if a part is missing.
    let merged = PartialFilter::from_bytes(&first)?.merge(PartialFilter::from_bytes(&second)?)?;
    let filter = merged.complete()?;
    println!("{} rows", table.scan().runtime_filter("user_id", filter.clone()).count()?);

    let (sender, arriving) = ArrivingFilter::channel(Duration::from_millis(20));
    let rows = table.scan().arriving_filter("user_id", arriving).execute()?;
    sender.send(filter); // From any thread, at any time, and again whenever it tightens.
    for batch in rows {
        println!("{} rows", batch?.num_rows());
    }
    Ok(())
}
