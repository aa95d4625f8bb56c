//! Runs SQL on the database `db`, with its `flights`, from code that is not async.

use skipstone::QueryOptions;
use skipstone_datafusion::Session;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = Session::open("db", &QueryOptions::default())?;
    let query = session.sql("SELECT dest, count(*) FROM flights GROUP BY dest", Vec::new())?;
    let mut rows = query.execute(QueryOptions::default())?;
    for batch in &mut rows {
        println!("{} rows", batch?.num_rows());
    }
    println!("{}", rows.profile());
    Ok(())
}
