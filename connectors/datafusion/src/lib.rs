//! SQL on Skipstone's tables through Apache DataFusion, with joins that prune.
//!
//! [`register`] adds a database to a `SessionContext` of your own. [`Session`] is a ready-made one
//! for callers that are not async. Either way, scans, filters and joins go to Skipstone wherever
//! the result is provably the same, and all else stays with DataFusion.
//!
//! ```no_run
//! # async fn example() -> datafusion::error::Result<()> {
//! let context = datafusion::prelude::SessionContext::new();
//! skipstone_datafusion::register(&context, "db")?;
//! let sql = "SELECT model, count(*) FROM flights JOIN planes USING (tailnum) GROUP BY model";
//! context.sql(sql).await?.show().await
//! # }
//! ```

mod catalog;
mod guards;
mod hints;
pub mod plan;
mod provider;
mod session;

use std::path::Path;
use std::sync::Arc;

pub use datafusion;
use datafusion::common::plan_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionContext;

pub use hints::message;
pub use plan::{ScanJoinRule, SkipstoneExec, profile};
pub use provider::SkipstoneTable;
pub use session::{Session, SqlQuery, SqlRows, aggregate_functions, functions};

use catalog::{Database, Layers};

/// Makes the tables in `directory` known to `context` by their own names, and adds the rule that
/// hands their joins to Skipstone. Each query reads the tables' latest versions.
///
/// Tables that the context already has, or is given later, come first. A
/// [`QueryOptions`](skipstone::QueryOptions) among the session's extensions says how joins are run.
pub fn register(context: &SessionContext, directory: impl AsRef<Path>) -> Result<()> {
    // A rule can be added only by rebuilding the state, which has no accessor for what it would drop.
    let state = context.state();
    if !has_rule(&state) && !format!("{state:?}").contains("prepared_plans: {}") {
        return plan_err!(
            "register would drop the context's prepared statements: call it before PREPARE"
        );
    }
    let database = Database::open(directory.as_ref(), None)?;
    Layers::stack(&context.state(), |earlier| vec![earlier, Arc::new(database)])?;
    add_rule(context);
    Ok(())
}

fn has_rule(state: &SessionState) -> bool {
    state.physical_optimizers().iter().any(|rule| rule.name() == ScanJoinRule::NAME)
}

/// Adds the rule, first, while the plan still has the shape of the query. Also guards DataFusion's own.
fn add_rule(context: &SessionContext) {
    let shared = context.state_ref();
    let mut state = shared.write();
    let optimizer = &mut state.config_mut().options_mut().optimizer;
    optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // It allocates for as many groups as LIMIT names, which aborts the process if that is large.
    optimizer.enable_topk_aggregation = false;
    if !has_rule(&state) {
        let mut rules = state.physical_optimizers().to_vec();
        rules.insert(0, Arc::new(ScanJoinRule));
        let logical_rules = state.optimizers().iter().cloned().map(guards::guard_logical).collect();
        let builder = SessionStateBuilder::new_from_existing(state.clone());
        *state = builder
            .with_session_id(state.session_id().to_owned())
            .with_optimizer_rules(logical_rules)
            .with_physical_optimizer_rules(rules)
            .build();
    }
}

/// Another library's `error` as one of DataFusion's, whose [`message`] is its own.
pub fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
