//! The one node of a query's plan on the client, which stands for all that the cluster does.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, displayable,
};
use futures::{TryStreamExt, stream};
use skipstone_datafusion::plan::{Plan, properties, scan_joins};

use super::Run;
use crate::plan::can_broadcast;

/// Takes the place of all the physical optimizer's rules, which must wait until the filters are known.
#[derive(Debug)]
pub(super) struct ClusterRule(pub Arc<Run>);

impl PhysicalOptimizerRule for ClusterRule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        if let Some(analyze) = plan.downcast_ref::<AnalyzeExec>() {
            let input = self.optimize(Arc::clone(analyze.input()), config)?;
            return replace_children_if_necessary(plan, vec![input]);
        }
        let plan = scan_joins(plan, config, &|fragment| can_broadcast(fragment, &self.0.options))?;
        Ok(Arc::new(ClusterExec {
            properties: properties(plan.schema(), 1),
            plan,
            run: Arc::clone(&self.0),
        }))
    }

    fn name(&self) -> &str {
        "skipstone_cluster"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct ClusterExec {
    /// It holds the tables open, which keeps their files until the query ends.
    plan: Plan,
    run: Arc<Run>,
    properties: Arc<PlanProperties>,
}

/// The plan of the main job once there has been one, and otherwise the plan that will become it.
impl DisplayAs for ClusterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.run.report().last_plan.clone();
        let plan = displayable(&**last.as_ref().unwrap_or(&self.plan)).indent(false).to_string();
        write!(f, "ClusterExec:")?;
        plan.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (plan, run) = (Arc::clone(&self.plan), Arc::clone(&self.run));
        let batches = stream::once(async move { run.query(plan).await }).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
