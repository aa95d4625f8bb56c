//! Counts the flights of large planes, in the tables `db/flights` and `db/planes`.

use skipstone::{JoinKind, Table, col};

fn main() -> skipstone::Result<()> {
    let planes = Table::open("db/planes")?.scan().filter(col("seats").gt(300));
    let flights = Table::open("db/flights")?.scan();
    println!("{}", flights.join(JoinKind::Semi, planes, [("tailnum", "tailnum")]).count()?);
    Ok(())
}
