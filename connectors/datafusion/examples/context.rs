//! Adds the database `db`, with its `flights` and `planes`, to a DataFusion context.

use skipstone_datafusion::datafusion::error::Result;
use skipstone_datafusion::datafusion::prelude::SessionContext;

#[tokio::main]
async fn main() -> Result<()> {
    let context = SessionContext::new();
    skipstone_datafusion::register(&context, "db")?;
    let sql = "SELECT model, count(*) FROM flights JOIN planes USING (tailnum) GROUP BY model";
    context.sql(sql).await?.show().await?;
    Ok(())
}
