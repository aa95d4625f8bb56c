//! Binds the frames and offsets of window functions.

use std::mem::take;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, WindowFrameBound, cast};

/// More rows than any partition has. DataFusion adds offsets to row numbers without a check.
const MAX_ROW_OFFSET: u64 = 1 << 48;

pub(super) fn bind_window(call: &mut WindowFunction, input: &DFSchema) -> Result<()> {
    match (call.fun.name(), call.params.args.get(1).and_then(Expr::as_literal)) {
        (name @ ("lag" | "lead" | "nth_value"), Some(offset)) if offset.is_null() => {
            return plan_err!("the offset of {name} is NULL, expected an integer");
        }
        ("nth_value", Some(ScalarValue::Int64(Some(index @ ..1)))) => {
            return plan_err!("the index of nth_value is {index}, expected 1 or more");
        }
        _ => {}
    }
    // DISTINCT changes no extreme, and would keep the call from the wrapper that has its result sorted.
    call.params.distinct &= !matches!(call.fun.name(), "min" | "max");
    let frame = &mut call.params.window_frame;
    for bound in [&mut frame.start_bound, &mut frame.end_bound] {
        match (bound, call.params.order_by.first_mut()) {
            (WindowFrameBound::CurrentRow, _) => {}
            (WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset), key) => {
                match (offset, key) {
                    (ScalarValue::UInt64(Some(count)), _) => *count = MAX_ROW_OFFSET.min(*count),
                    (ScalarValue::Utf8(Some(text)), Some(key)) => {
                        bind_range_offset(text, &mut key.expr, input)?
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

/// DataFusion rounds a RANGE offset to the type of its `key`, and reads a number as months.
fn bind_range_offset(offset: &mut String, key: &mut Expr, input: &DFSchema) -> Result<()> {
    let is_number = offset.parse::<f64>().is_ok();
    let offset_scale = offset.split_once('.').map_or(0, |(_, digits)| digits.len().min(38) as i8);
    let key_type = match key.get_type(input)? {
        DataType::Date32 if is_number => {
            offset.push_str(" days");
            return Ok(());
        }
        DataType::Date32 => DataType::Timestamp(TimeUnit::Microsecond, None),
        temporal if temporal.is_temporal() && is_number => {
            return plan_err!(
                "a RANGE offset on times is an interval: write INTERVAL '{offset} seconds'"
            );
        }
        DataType::Timestamp(unit, zone) if unit < TimeUnit::Microsecond => {
            DataType::Timestamp(TimeUnit::Microsecond, zone)
        }
        DataType::Decimal128(_, scale) if scale < offset_scale => {
            DataType::Decimal128(38, offset_scale)
        }
        _ => return Ok(()),
    };
    *key = cast(take(key), key_type);
    Ok(())
}
