//! Stops the tasks of a cancelled job. Ballista's cancellation does not reach executors in pull mode.
//!
//! They are still told to remove the job's data, and that sets a flag which its tasks check.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use datafusion::common::exec_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, stream};
use skipstone::Interrupt;
use skipstone_datafusion::plan::{Plan, interruptible};

/// How long an unused flag is kept, since a task can arrive after its job's removal.
const FLAG_RETENTION: Duration = Duration::from_secs(60);

/// The cancellation flag of each recent job, and when it was last requested.
#[derive(Default)]
pub(super) struct CancelFlags(Mutex<HashMap<String, (Arc<AtomicBool>, Instant)>>);

impl CancelFlags {
    pub fn get_interrupt(&self, job_id: &str) -> Interrupt {
        let flag = self.get_flag(job_id);
        Interrupt::new(move || flag.load(Relaxed))
    }

    pub fn cancel_job(&self, job_id: &str) {
        self.get_flag(job_id).store(true, Relaxed);
    }

    fn get_flag(&self, job_id: &str) -> Arc<AtomicBool> {
        let mut flags = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        flags.retain(|_, (flag, last_use)| {
            Arc::strong_count(flag) > 1 || last_use.elapsed() < FLAG_RETENTION
        });
        let flag = flags.remove(job_id).map(|(flag, _)| flag).unwrap_or_default();
        flags.insert(job_id.to_owned(), (Arc::clone(&flag), Instant::now()));
        flag
    }
}

/// Returns the `writer` of a stage, with inputs that end in an error once `interrupt` is due.
pub(super) fn make_cancellable(writer: Plan, interrupt: &Interrupt) -> Result<Plan> {
    let wrap = |input: &Plan| {
        let input = interruptible(Arc::clone(input))?;
        Ok(Arc::new(UntilCancelled { input, interrupt: interrupt.clone() }) as Plan)
    };
    let inputs = writer.children().into_iter().map(wrap).collect::<Result<_>>()?;
    replace_children_if_necessary(writer, inputs)
}

/// It has no metrics, since the scheduler lines those up with a plan that lacks it.
#[derive(Debug)]
struct UntilCancelled {
    input: Plan,
    interrupt: Interrupt,
}

impl DisplayAs for UntilCancelled {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for UntilCancelled {
    fn name(&self) -> &str {
        "UntilCancelled"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: inputs.swap_remove(0), interrupt: self.interrupt.clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut batches = self.input.execute(partition, context)?;
        let interrupt = self.interrupt.clone();
        let rows = stream::poll_fn(move |waker| match interrupt.is_due() {
            true => Poll::Ready(Some(exec_err!("the job was cancelled"))),
            false => batches.poll_next_unpin(waker),
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
