//! One run of a query: a job for each of its global filters, and then one for its rows.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{ExecutionPlanProperties, execute_stream};
use skipstone::{FilterSpec, JoinProfile, QueryOptions, RuntimeFilter};
use skipstone_datafusion::SkipstoneExec;
use skipstone_datafusion::plan::Plan;

use super::Cluster;
use super::early::{with_client_parts, with_shared_sides};
use super::job::Job;
use super::report::{Purpose, Report};
use crate::plan::{optimized, shared_out, with_filters};
use crate::task::{KeysExec, ScanExec};

pub(crate) struct Run {
    cluster: Cluster,
    pub options: QueryOptions,
    pub(super) context: Arc<TaskContext>,
    report: Mutex<Report>,
}

impl Run {
    /// `context` gives the memory and the settings for what the client runs itself.
    pub(super) fn new(cluster: Cluster, options: QueryOptions, context: TaskContext) -> Self {
        let context = Arc::new(context);
        Self { cluster, options, context, report: Mutex::default() }
    }

    pub(super) fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_join(&self, join: JoinProfile) {
        self.report().joins.push(join);
    }

    pub(super) async fn query(&self, plan: Plan) -> Result<SendableRecordBatchStream> {
        let plan = with_filters(with_client_parts(plan, self).await?, self).await?;
        self.execute(self.prepared(plan, Purpose::Rows).await?).await
    }

    /// The filter of the one column of `keys`, merged from a part for each of its partitions.
    pub async fn filter(&self, keys: Plan, spec: FilterSpec) -> Result<RuntimeFilter> {
        let keys = self.prepared(keys, Purpose::Keys).await?;
        let parts = keys.output_partitioning().partition_count();
        KeysExec::merge(self.execute(Arc::new(KeysExec::new(keys, spec))).await?, parts).await
    }

    /// `plan`, with its scans shared out, and then optimized.
    async fn prepared(&self, plan: Plan, purpose: Purpose) -> Result<Plan> {
        let config = self.context.session_config();
        let share_out = |node: Plan| {
            let Some(exec) = node.downcast_ref::<SkipstoneExec>() else {
                return Ok(Transformed::no(node));
            };
            let id = self.report().scan_count();
            let (plan, scan) = shared_out(exec, id, config.target_partitions(), &self.options)?;
            self.report().add_scan(scan, purpose);
            Ok(Transformed::yes(plan))
        };
        let plan = optimized(plan.transform_up(share_out).data()?, config.options())?;
        with_shared_sides(plan, self).await
    }

    /// What reads no segment is not worth a job.
    pub(super) async fn execute(&self, plan: Plan) -> Result<SendableRecordBatchStream> {
        self.report().last_plan = Some(Arc::clone(&plan));
        if !plan.exists(|node| Ok(node.is::<ScanExec>()))? {
            return execute_stream(plan, Arc::clone(&self.context));
        }
        let mut job =
            Job::run(&self.cluster.scheduler, plan, self.context.session_config()).await?;
        let stages = job.metrics().await;
        stages.iter().for_each(|stage| self.report().add_stage(stage));
        Ok(job.rows())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.cluster).finish()
    }
}
