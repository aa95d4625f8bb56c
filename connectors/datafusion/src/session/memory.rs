//! Runs DataFusion's operators within the memory limit.
//!
//! A query first runs with the fastest operators, some of which cannot spill. If those exhaust the
//! limit, it starts again in one partition, with operators that can.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec,
};
use datafusion::prelude::SessionConfig;

use super::functions::numeric::NORMALIZE_ZERO;
use crate::plan::Plan;

/// A partition with less memory spends its time spilling.
const MIN_PARTITION_BYTES: usize = 16 << 20;
const BATCH_ROW_COUNT: usize = 16 << 10;
/// Without a bound, one merge of spill files takes the memory that the next one needs.
pub(super) const MERGE_FAN_IN: usize = 8;
const SPILLING_BATCH_ROW_COUNT: usize = 512;

/// Returns `config` with partitions and sort buffers that fit in `memory_limit` bytes.
pub(super) fn fit_config(
    config: SessionConfig,
    thread_count: usize,
    memory_limit: usize,
) -> SessionConfig {
    let partition_count = thread_count.min(memory_limit / MIN_PARTITION_BYTES).max(1);
    let share_bytes = memory_limit / partition_count / 16;
    let reserved_bytes = config.options().execution.sort_spill_reservation_bytes.min(share_bytes);
    config
        .with_target_partitions(partition_count)
        .with_batch_size(BATCH_ROW_COUNT)
        .with_sort_spill_reservation_bytes(reserved_bytes)
}

/// Returns the state for a second attempt, in which each operator gets an equal share of memory.
pub(super) fn create_spilling_state(state: SessionState) -> Result<SessionState> {
    let mut environment = RuntimeEnvBuilder::from_runtime_env(state.runtime_env());
    if let MemoryLimit::Finite(limit_bytes) = state.runtime_env().memory_pool.memory_limit() {
        environment = environment.with_memory_pool(Arc::new(SplitPool::new(limit_bytes)));
    }
    let config = state.config().clone().with_target_partitions(1);
    // Each batch of an in-place sort is charged for the text of all of them.
    let config =
        config.with_batch_size(SPILLING_BATCH_ROW_COUNT).with_sort_in_place_threshold_bytes(0);
    // After the rule that hands joins to Skipstone, whose joins spill.
    let mut rules = state.physical_optimizers().to_vec();
    rules.insert(rules.len().min(1), Arc::new(SpillingJoinRule));
    Ok(SessionStateBuilder::new_from_existing(state)
        .with_config(config)
        .with_runtime_env(environment.build_arc()?)
        .with_physical_optimizer_rules(rules)
        .build())
}

/// Half the limit for operators that spill, and half for the rest.
///
/// In one pool, a sort would take all the memory before it spills, and leave none for its merge.
#[derive(Debug)]
struct SplitPool {
    spillable: FairSpillPool,
    unspillable: GreedyMemoryPool,
}

impl SplitPool {
    fn new(limit_bytes: usize) -> Self {
        Self {
            spillable: FairSpillPool::new(limit_bytes / 2),
            unspillable: GreedyMemoryPool::new(limit_bytes / 2),
        }
    }

    fn get_pool(&self, consumer: &MemoryConsumer) -> &dyn MemoryPool {
        if consumer.can_spill() { &self.spillable } else { &self.unspillable }
    }
}

impl fmt::Display for SplitPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} and {}", self.spillable, self.unspillable)
    }
}

impl MemoryPool for SplitPool {
    fn name(&self) -> &str {
        "split"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.get_pool(consumer).register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.get_pool(consumer).unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.get_pool(reservation.consumer()).grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.get_pool(reservation.consumer()).shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        // An operator that holds nothing has nothing to spill, and its one batch is in memory already.
        if reservation.consumer().can_spill() && reservation.size() == 0 {
            self.spillable.grow(reservation, bytes);
            return Ok(());
        }
        self.get_pool(reservation.consumer()).try_grow(reservation, bytes)
    }

    fn reserved(&self) -> usize {
        self.spillable.reserved() + self.unspillable.reserved()
    }
}

/// Replaces hash joins with sort-merge joins, and cross joins with nested-loop joins.
#[derive(Debug)]
struct SpillingJoinRule;

impl PhysicalOptimizerRule for SpillingJoinRule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let replace_join = |plan: Plan| {
            let replacement: Plan = if let Some(join) = plan.downcast_ref::<CrossJoinExec>() {
                let [left, right] = [join.left(), join.right()].map(Arc::clone);
                Arc::new(NestedLoopJoinExec::try_new(left, right, None, &JoinType::Inner, None)?)
            } else if let Some(join) = plan.downcast_ref::<HashJoinExec>()
                && !join.null_aware
                && join.projection.is_none()
            {
                Arc::new(create_merge_join(join, config)?)
            } else {
                return Ok(Transformed::no(plan));
            };
            Ok(Transformed::yes(replacement))
        };
        plan.transform_up(replace_join).data()
    }

    fn name(&self) -> &str {
        "skipstone_spilling_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn create_merge_join(join: &HashJoinExec, config: &ConfigOptions) -> Result<SortMergeJoinExec> {
    let to_sort_key = |key: &Arc<dyn PhysicalExpr>, side: &Plan| -> Result<Arc<dyn PhysicalExpr>> {
        if !key.data_type(&side.schema())?.is_floating() {
            return Ok(Arc::clone(key));
        }
        let (function, arguments) =
            (Arc::new(ScalarUDF::from(NORMALIZE_ZERO)), vec![Arc::clone(key)]);
        Ok(Arc::new(ScalarFunctionExpr::try_new(
            function,
            arguments,
            &side.schema(),
            config.clone().into(),
        )?))
    };
    let keys = join.on().iter().map(|(left, right)| {
        Ok((to_sort_key(left, join.left())?, to_sort_key(right, join.right())?))
    });
    SortMergeJoinExec::try_new(
        Arc::clone(join.left()),
        Arc::clone(join.right()),
        keys.collect::<Result<_>>()?,
        join.filter().cloned(),
        *join.join_type(),
        vec![SortOptions::default(); join.on().len()],
        join.null_equality(),
    )
}
