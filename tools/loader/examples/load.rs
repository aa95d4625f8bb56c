//! Loads `orders.csv` as the new table `db/orders`, and reads it again as Arrow batches.

use skipstone_loader::{Input, LoadOptions, load, read};

fn main() -> skipstone_loader::Result<()> {
    let options = LoadOptions::default();
    let report = load("db/orders", vec![Input::path("orders.csv")], &options, |progress| {
        eprintln!("{} bytes read", progress.bytes_read);
    })?;
    let batches = read(vec![Input::path("orders.csv")], &options)?; // A RecordBatchReader.
    println!("{} rows, in {} batches", report.rows, batches.collect::<Result<Vec<_>, _>>()?.len());
    Ok(())
}
