//! Float aggregates over a sliding window frame, without subtraction.
//!
//! DataFusion subtracts the rows that leave a frame, so a NaN, an infinity or the rounding error of
//! a large value stays in every later frame. Here a frame is a queue made of two stacks, whose
//! partial states are only ever merged.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

/// Returns true for the aggregates that subtract floats to slide.
pub fn is_subtracting(name: &str) -> bool {
    ["sum", "avg", "var", "stddev", "covar", "corr", "regr"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// Returns true for the aggregates whose value over a window DataFusion takes to be sorted, despite
/// NULLs and partitions. The wrapper hides that claim.
pub fn is_assumed_sorted(name: &str) -> bool {
    matches!(name, "min" | "max" | "count")
}

pub(super) fn list_functions() -> impl Iterator<Item = Arc<AggregateUDF>> {
    let functions = all_default_aggregate_functions().into_iter();
    functions
        .filter(|function| is_subtracting(function.name()) || is_assumed_sorted(function.name()))
        .map(wrap_function)
}

pub fn wrap_function(inner: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(SlidingAggregate { name: format!("sliding_{}", inner.name()), inner }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SlidingAggregate {
    name: String,
    inner: Arc<AggregateUDF>,
}

impl AggregateUDFImpl for SlidingAggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.inner.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.inner.return_type(arguments)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.inner.state_fields(arguments)
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.inner.default_value(data_type)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.inner.accumulator(arguments)
    }

    fn create_sliding_accumulator(
        &self,
        arguments: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        let call = AggregateExprBuilder::new(Arc::clone(&self.inner), arguments.exprs.to_vec())
            .schema(arguments.schema.clone().into())
            .alias(arguments.name)
            .build()?;
        let newer = call.create_accumulator()?;
        Ok(Box::new(QueueAccumulator {
            call,
            older_states: Vec::new(),
            newer_chunks: Vec::new(),
            newer,
        }))
    }
}

#[derive(Debug)]
struct QueueAccumulator {
    call: AggregateFunctionExpr,
    /// For each older row, the state of it and the older rows after it. The oldest is last.
    older_states: Vec<Vec<ScalarValue>>,
    /// The arguments of the rows added since `older_states` was filled, and their aggregate.
    newer_chunks: Vec<Vec<ArrayRef>>,
    newer: Box<dyn Accumulator>,
}

impl QueueAccumulator {
    fn refill_older_states(&mut self) -> Result<()> {
        let mut suffix = self.call.create_accumulator()?;
        for chunk in self.newer_chunks.drain(..).rev() {
            for row in (0..chunk[0].len()).rev() {
                suffix.update_batch(
                    &chunk.iter().map(|column| column.slice(row, 1)).collect::<Vec<_>>(),
                )?;
                self.older_states.push(suffix.state()?);
            }
        }
        self.newer = self.call.create_accumulator()?;
        Ok(())
    }

    fn merge_stacks(&mut self) -> Result<Box<dyn Accumulator>> {
        let mut merged = self.call.create_accumulator()?;
        for state in self.older_states.last().into_iter().chain([&self.newer.state()?]) {
            merged.merge_batch(
                &state.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>>>()?,
            )?;
        }
        Ok(merged)
    }
}

impl Accumulator for QueueAccumulator {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.newer_chunks.push(values.to_vec());
        self.newer.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older_states.is_empty() {
                self.refill_older_states()?;
            }
            self.older_states.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.merge_stacks()?.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.merge_stacks()?.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.newer.merge_batch(states)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.older_states.iter().map(ScalarValue::size_of_vec).sum::<usize>()
    }
}
