//! Keeps DataFusion's optimizer rules away from the plans whose rows they would change.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

type LogicalRule = Arc<dyn OptimizerRule + Send + Sync>;

/// Returns `rule`, kept from the plans whose rows it would change.
pub(crate) fn guard_logical(rule: LogicalRule) -> LogicalRule {
    let is_unsound = match rule.name() {
        "push_down_filter" => filters_grand_total,
        _ => return rule,
    };
    Arc::new(Guarded { rule, is_unsound })
}

/// A `rule` that skips the plan nodes for which it `is_unsound`.
#[derive(Debug)]
struct Guarded {
    rule: LogicalRule,
    is_unsound: fn(&LogicalPlan) -> bool,
}

impl OptimizerRule for Guarded {
    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if (self.is_unsound)(&plan) {
            Ok(Transformed::no(plan))
        } else {
            self.rule.rewrite(plan, config)
        }
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }
}

/// A term without columns is pushed below any aggregate, even one that gives a row for no input.
fn filters_grand_total(mut plan: &LogicalPlan) -> bool {
    let mut has_constant_term = false;
    while let LogicalPlan::Filter(filter) = plan {
        has_constant_term |=
            split_conjunction(&filter.predicate).iter().any(|term| !term.any_column_refs());
        plan = &filter.input;
    }
    has_constant_term
        && matches!(plan, LogicalPlan::Aggregate(aggregate) if matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_)]))
}
