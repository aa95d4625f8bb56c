//! The part of a DataFusion plan that Skipstone runs: how it is found, described and executed.
//!
//! Its parts are public for engines that run such plans elsewhere, as on a cluster.

mod condition;
mod dynamic;
mod exec;
mod fragment;
mod rule;
mod run;
mod sideways;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};

pub use condition::{Condition, column_of};
pub use exec::{SkipstoneExec, profile, properties};
pub use fragment::{Fragment, JoinFragment};
pub use rule::{ScanJoinRule, kind_of, scan_joins};
pub(crate) use run::OwnRuntime;
pub use sideways::input_column;

type PhysicalExprRef = Arc<dyn datafusion::physical_expr::PhysicalExpr>;
/// A physical plan of DataFusion's.
pub type Plan = Arc<dyn ExecutionPlan>;

/// `plan`, made to yield in its joins without keys, which can make batches for minutes from one.
pub fn interruptible(plan: Plan) -> Result<Plan> {
    let yielding = |node: Plan| match node.is::<CrossJoinExec>() || node.is::<NestedLoopJoinExec>()
    {
        true => Ok(Transformed::yes(Arc::new(CooperativeExec::new(node)) as Plan)),
        false => Ok(Transformed::no(node)),
    };
    plan.transform_up(yielding).data()
}

/// `filter`, if it does nothing but filter.
fn plain(filter: &FilterExec) -> Option<&FilterExec> {
    Some(filter).filter(|filter| filter.projection().is_none() && filter.fetch().is_none())
}
