//! The last node of a build side's own job: one partial filter from each partition's keys.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, LargeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::exec_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use skipstone::{FilterSpec, PartialFilter, RuntimeFilter};
use skipstone_datafusion::plan::{Plan, properties};
use tokio::sync::mpsc;

use crate::external;

#[derive(Debug)]
pub(crate) struct KeysExec {
    /// One column, of the keys.
    input: Plan,
    pub spec: FilterSpec,
    properties: Arc<PlanProperties>,
}

impl KeysExec {
    pub fn new(input: Plan, spec: FilterSpec) -> Self {
        let schema = Schema::new(vec![Field::new("filter", DataType::LargeBinary, false)]);
        let properties = properties(schema.into(), input.output_partitioning().partition_count());
        Self { input, spec, properties }
    }

    /// The filter of all the keys, from the `rows` of a node of `parts` partitions. A missing part
    /// is an error.
    pub async fn merge(mut rows: SendableRecordBatchStream, parts: usize) -> Result<RuntimeFilter> {
        let (mut merged, mut numbers) = (None::<PartialFilter>, 0..);
        while let Some(batch) = rows.try_next().await? {
            for (bytes, number) in
                batch.column(0).as_binary::<i64>().iter().flatten().zip(&mut numbers)
            {
                let part = PartialFilter::from_bytes(bytes)
                    .and_then(|part| part.numbered(number, parts as u32));
                let both = part.and_then(|part| {
                    merged.take().into_iter().try_fold(part, PartialFilter::merge)
                });
                merged = Some(both.map_err(external)?);
            }
        }
        let merged = merged.ok_or_else(|| exec_datafusion_err!("no partial filter came back"))?;
        merged.complete().map_err(external)
    }
}

impl DisplayAs for KeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeysExec: {}", self.spec.key_type)
    }
}

impl ExecutionPlan for KeysExec {
    fn name(&self) -> &str {
        "KeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self::new(inputs.swap_remove(0), self.spec.clone())))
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
        let (mut batches, spec) = (self.input.execute(partition, context)?, self.spec.clone());
        let schema = self.schema();
        let filter = async move {
            let (sender, mut keys) = mpsc::channel::<ArrayRef>(2);
            let gather = move || spec.partial(0, std::iter::from_fn(|| keys.blocking_recv()));
            let gathering = tokio::task::spawn_blocking(gather);
            while let Some(batch) = batches.next().await
                && sender.send(Arc::clone(batch?.column(0))).await.is_ok()
            {}
            drop(sender);
            let bytes = gathering.await.map_err(external)?.map_err(external)?.to_bytes();
            Ok(RecordBatch::try_new(
                schema,
                vec![Arc::new(LargeBinaryArray::from_vec(vec![&bytes]))],
            )?)
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::once(filter))))
    }
}
