//! Joins `db/flights` with `db/planes`, and shows the profile.

use skipstone::{JoinKind, Table, col};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let planes = Table::open("db/planes")?.scan().filter(col("seats").gt(300));
    let mut rows = Table::open("db/flights")?
        .scan()
        .join(JoinKind::Inner, planes, [("tailnum", "tailnum")])
        .select(["flight", "dest", "model"])
        .execute()?;
    for batch in &mut rows {
        println!("{} rows", batch?.num_rows());
    }
    println!("{}", rows.profile());
    Ok(())
}
