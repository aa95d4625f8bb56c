//! The SQL client: it plans a query, runs its jobs on the cluster, and adds up their profiles.

mod early;
mod exec;
mod job;
mod report;
mod run;
mod wire;

use std::sync::Arc;

use ballista_core::optimizer::NotInSubqueryRewrite;
use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan};
use skipstone::{Profile, QueryOptions};
use skipstone_cli::ResultRows;
use skipstone_datafusion::{SqlQuery, SqlRows};

pub(crate) use run::Run;

use crate::plan::for_cluster;
use exec::ClusterRule;

/// A cluster, as its clients see it.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// The scheduler's `host:port`.
    pub scheduler: String,
    /// How many parts a shuffle has, and a scan, unless it is very large. About twice the
    /// executors' threads in all is best.
    pub partitions: usize,
}

impl Cluster {
    /// How many partitions there are unless it is told otherwise.
    pub const PARTITIONS: usize = 16;

    /// The cluster of the scheduler at `host:port`.
    pub fn new(scheduler: impl Into<String>) -> Self {
        Self { scheduler: scheduler.into(), partitions: Self::PARTITIONS }
    }

    /// Starts `query`, whose tables must have the same paths on every executor.
    pub fn execute(&self, query: SqlQuery, options: QueryOptions) -> Result<ClusterRows> {
        let (mut run, is_repeatable) = (None, subqueries_repeat(query.plan())?);
        let on_cluster = |state: SessionState| {
            let config = for_cluster(state.config().clone(), self.partitions);
            let context = TaskContext::from(&state)
                .with_session_config(config.clone().with_extension(Arc::new(options.clone())));
            let started = Arc::new(Run::new(self.clone(), options.clone(), context));
            // Ballista spreads NOT IN over many tasks by running its subquery twice.
            let mut rules = state.optimizers().to_vec();
            if is_repeatable {
                rules.insert(0, Arc::new(NotInSubqueryRewrite::new()));
            }
            let state = SessionStateBuilder::new_from_existing(state).with_config(config);
            let rule = ClusterRule(Arc::clone(run.insert(started)));
            state
                .with_optimizer_rules(rules)
                .with_physical_optimizer_rules(vec![Arc::new(rule)])
                .build()
        };
        let rows = query.with_state(on_cluster).execute(options.clone())?;
        Ok(ClusterRows { rows, run })
    }
}

/// Whether no subquery of `plan` picks its rows by chance.
fn subqueries_repeat(plan: &LogicalPlan) -> Result<bool> {
    let varies = |node: &LogicalPlan| {
        let is_sorted = || node.exists(|input| Ok(matches!(input, LogicalPlan::Sort(_))));
        let takes_any = matches!(node, LogicalPlan::Limit(_)) && !is_sorted()?;
        Ok(match takes_any || node.expressions().iter().any(Expr::is_volatile) {
            true => TreeNodeRecursion::Stop,
            false => TreeNodeRecursion::Continue,
        })
    };
    let search = plan.apply(|node| node.apply_subqueries(|one| one.apply_with_subqueries(varies)));
    Ok(search? != TreeNodeRecursion::Stop)
}

/// The rows of a query on a cluster, as an Arrow [`RecordBatchReader`]. Dropping it cancels the query.
pub struct ClusterRows {
    rows: SqlRows,
    run: Option<Arc<Run>>,
}

impl ClusterRows {
    /// What the tasks of its finished jobs read, skipped and shuffled, in all.
    pub fn profile(&self) -> Profile {
        let mut profile = self.rows.profile();
        if let Some(run) = &self.run {
            (profile.scans, profile.joins) = run.report().totals();
        }
        profile
    }
}

impl Iterator for ClusterRows {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rows.next()
    }
}

impl RecordBatchReader for ClusterRows {
    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }
}

impl ResultRows for ClusterRows {
    fn next_batch(&mut self) -> Option<anyhow::Result<RecordBatch>> {
        ResultRows::next_batch(&mut self.rows)
    }

    fn profile(&self) -> Profile {
        Self::profile(self)
    }
}
