//! `percentile_cont` with an exact interpolation. DataFusion's keeps six digits of the weight.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use datafusion::arrow::compute::{concat, sort};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;

/// Its arguments are a float or decimal column, and a constant `Float64` fraction.
pub fn create_function() -> Arc<AggregateUDF> {
    Arc::new(Quantile.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Quantile;

impl AggregateUDFImpl for Quantile {
    fn name(&self) -> &str {
        "exact_quantile"
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::any(2, Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let item = Field::new_list_field(arguments.return_type().clone(), true);
        Ok(vec![Field::new_list(format!("{}[values]", arguments.name), item, true).into()])
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match arguments.exprs[1].downcast_ref::<Literal>().map(Literal::value) {
            Some(&ScalarValue::Float64(Some(fraction @ 0.0..=1.0))) if !arguments.is_distinct => {
                let chunks = [new_empty_array(arguments.return_type())].into();
                Ok(Box::new(QuantileAccumulator { fraction, chunks, row_count: 0 }))
            }
            _ => plan_err!("a quantile takes a constant fraction from 0 to 1, and no DISTINCT"),
        }
    }
}

#[derive(Debug)]
struct QuantileAccumulator {
    fraction: f64,
    /// The values in order of arrival, NULLs included. It is never empty.
    chunks: VecDeque<ArrayRef>,
    row_count: usize,
}

impl QuantileAccumulator {
    fn merge_chunks(&mut self) -> Result<ArrayRef> {
        let values = concat(&self.chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        self.chunks = [Arc::clone(&values)].into();
        Ok(values)
    }

    fn append_chunk(&mut self, values: ArrayRef) {
        self.row_count += values.len();
        self.chunks.push_back(values);
    }
}

impl Accumulator for QuantileAccumulator {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.append_chunk(Arc::clone(&values[0]));
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_list::<i32>().iter().flatten().for_each(|values| self.append_chunk(values));
        Ok(())
    }

    /// A window frame drops its oldest rows.
    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let dropped_count = values[0].len().min(self.row_count);
        self.row_count -= dropped_count;
        self.chunks = [self.merge_chunks()?.slice(dropped_count, self.row_count)].into();
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![SingleRowListArrayBuilder::new(self.merge_chunks()?).build_list_scalar()])
    }

    fn size(&self) -> usize {
        const CHUNK_BYTES: usize = 128;
        size_of::<Self>() + self.row_count * size_of::<i128>() + self.chunks.len() * CHUNK_BYTES
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // NULLs sort first.
        let sorted = sort(&self.merge_chunks()?, None)?;
        let Some(last_index) = (sorted.len() - sorted.null_count()).checked_sub(1) else {
            return sorted.data_type().try_into();
        };
        let rank = last_index as f64 * self.fraction;
        let get_value =
            |rank: f64| ScalarValue::try_from_array(&sorted, sorted.null_count() + rank as usize);
        let interpolate = |low: f64, high: f64| low * (1.0 - rank.fract()) + high * rank.fract();
        use ScalarValue::{Decimal128, Float32, Float64};
        Ok(match (get_value(rank.floor())?, get_value(rank.ceil())?) {
            (low, high) if low == high => low,
            (Float64(Some(low)), Float64(Some(high))) => interpolate(low, high).into(),
            (Float32(Some(low)), Float32(Some(high))) => {
                (interpolate(low.into(), high.into()) as f32).into()
            }
            (Decimal128(Some(low), precision, scale), Decimal128(Some(high), ..)) => {
                let digits = match low.unsigned_abs().max(high.unsigned_abs()) < 1 << 53 {
                    true => interpolate(low as f64, high as f64) as i128,
                    false => low + (high.abs_diff(low) as f64 * rank.fract()) as i128,
                };
                Decimal128(Some(digits), precision, scale)
            }
            (low, _) => low,
        })
    }
}
