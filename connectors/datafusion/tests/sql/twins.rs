//! The same tables twice: stored, behind the connector, and in memory, behind plain DataFusion.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use skipstone::{Profile, ScanProfile, WriteOptions};
use skipstone_tests::Relation;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub struct Twins {
    directory: TempDir,
    stored: SessionContext,
    plain: SessionContext,
    runtime: Runtime,
}

pub struct Answer {
    /// Each row's values between commas, sorted.
    pub rows: Vec<String>,
    pub plan: String,
    pub profile: Profile,
}

impl Answer {
    pub fn scan(&self, table: &str) -> &ScanProfile {
        let found = self.profile.scans.iter().find(|scan| scan.table == table);
        found.unwrap_or_else(|| panic!("{table} was not scanned by\n{}", self.plan))
    }
}

pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let (mut rows, options) = (Vec::new(), FormatOptions::new().with_null("NULL"));
    for batch in batches {
        let columns = batch.columns().iter();
        let columns: Vec<_> =
            columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        rows.extend((0..batch.num_rows()).map(|row| {
            columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join(",")
        }));
    }
    rows
}

impl Twins {
    pub fn new() -> Self {
        let config = SessionConfig::new().with_target_partitions(3);
        let stored = SessionContext::new_with_config(config);
        // The reference pushes no filter down, since DataFusion can push one to the wrong column.
        let mut rules = stored.state().physical_optimizers().to_vec();
        rules.retain(|rule| !rule.name().starts_with("FilterPushdown"));
        let plain = SessionStateBuilder::new().with_default_features();
        let plain = plain.with_physical_optimizer_rules(rules).build().into();
        let directory = TempDir::new().unwrap();
        skipstone_datafusion::register(&stored, directory.path()).unwrap();
        Self { directory, stored, plain, runtime: Runtime::new().unwrap() }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn store(self, name: &str, rows: &Relation, layout: WriteOptions) -> Self {
        rows.store_at(&self.path().join(name), layout);
        self.plain.register_batch(name, rows.batch()).unwrap();
        self
    }

    /// Adds a table that is in memory on both sides.
    pub fn hold(self, name: &str, rows: &Relation) -> Self {
        for context in [&self.stored, &self.plain] {
            context.register_batch(name, rows.batch()).unwrap();
        }
        self
    }

    fn run(&self, context: &SessionContext, sql: &str) -> Result<Answer> {
        self.runtime.block_on(async {
            let plan = context.sql(sql).await?.create_physical_plan().await?;
            let mut rows = lines(&collect(Arc::clone(&plan), context.task_ctx()).await?);
            rows.sort_unstable();
            let text = displayable(&*plan).indent(false).to_string();
            Ok(Answer { rows, plan: text, profile: skipstone_datafusion::profile(&plan) })
        })
    }

    /// The connector's answer.
    pub fn answer(&self, sql: &str) -> Result<Answer> {
        self.run(&self.stored, sql)
    }

    /// The connector's answer, held to plain DataFusion's. `None` if that has none.
    pub fn compare(&self, sql: &str) -> Option<Answer> {
        let wanted = self.run(&self.plain, sql).ok()?;
        let found = match self.answer(sql) {
            // DataFusion's own cast of a far date, which its join skips if the other side is empty.
            Err(error) if error.to_string().contains("Cannot cast Date32") => return None,
            found => found.unwrap_or_else(|error| panic!("{sql}\n{error}")),
        };
        assert_eq!(found.rows, wanted.rows, "{sql}\n{}", found.plan);
        Some(found)
    }
}
