//! Arithmetic that fails instead of wrapping around, and floats with DuckDB's rounding and order.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Datum, Float64Array, Int64Array};
use datafusion::arrow::compute::kernels::{numeric, zip};
use datafusion::arrow::compute::{self, binary, is_not_null, try_binary};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Float32Type, Float64Type, Int64Type, UInt64Type,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;

use super::ReturnType::{Argument, Fixed};
use super::{Call, Function};

pub(super) const FUNCTIONS: &[Function] = &[
    CHECKED_ADD,
    CHECKED_SUBTRACT,
    CHECKED_MULTIPLY,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    WIDEN_INTEGER,
    DIVIDE_SUM,
    ROUND_TIES_EVEN,
    ROUND_FLOAT,
    NORMALIZE_NAN,
    NORMALIZE_ZERO,
    FIRST_NON_NULL,
    CHECK_AT_LEAST,
];

// These take two or more operands, and apply from left to right.
pub const CHECKED_ADD: Function = Function {
    name: "checked_add",
    return_type: Argument(0),
    invoke: |call| fold_operands(call, numeric::add),
};

pub const CHECKED_SUBTRACT: Function = Function {
    name: "checked_subtract",
    return_type: Argument(0),
    invoke: |call| fold_operands(call, numeric::sub),
};

pub const CHECKED_MULTIPLY: Function = Function {
    name: "checked_multiply",
    return_type: Argument(0),
    invoke: |call| fold_operands(call, numeric::mul),
};

fn fold_operands(
    call: &Call,
    apply: fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>,
) -> Result<ArrayRef> {
    let first = match call.get_argument(1)? {
        ColumnarValue::Array(second) => apply(&*call.get_datum(0)?, second)?,
        ColumnarValue::Scalar(_) => apply(&call.get_array(0)?, &*call.get_datum(1)?)?,
    };
    (2..call.arguments.len())
        .try_fold(first, |result, index| Ok(apply(&result, &*call.get_datum(index)?)?))
}

/// `<<` on 64-bit integers, which fails if it would drop a bit.
pub const SHIFT_LEFT: Function = Function {
    name: "checked_shift_left",
    return_type: Argument(0),
    invoke: |call| {
        shift_integers(call, |value, count| {
            let shifted = u32::try_from(count).ok().and_then(|count| value.checked_shl(count));
            shifted.filter(|shifted| shifted >> count == value).or((value == 0).then_some(0))
        })
    },
};

/// `>>` on 64-bit integers, which gives 0 for a count outside 0 to 63.
pub const SHIFT_RIGHT: Function = Function {
    name: "checked_shift_right",
    return_type: Argument(0),
    invoke: |call| {
        shift_integers(call, |value, count| {
            Some(if (0..64).contains(&count) { value >> count } else { 0 })
        })
    },
};

fn shift_integers(call: &Call, shift: fn(i64, i64) -> Option<i64>) -> Result<ArrayRef> {
    let (values, counts) = (call.get_array(0)?, call.get_array(1)?);
    let (values, counts) = (values.as_primitive::<Int64Type>(), counts.as_primitive::<Int64Type>());
    let shifted: Int64Array = try_binary(values, counts, |value, count| {
        shift(value, count)
            .ok_or_else(|| ArrowError::ArithmeticOverflow(format!("{value} << {count}")))
    })?;
    Ok(Arc::new(shifted))
}

/// Holds any 64-bit integer, so that a sum of them cannot wrap around.
const WIDE_INTEGER: DataType = DataType::Decimal128(20, 0);

/// A cast to [`WIDE_INTEGER`] without Arrow's check of each value, which is half the time of `sum`.
pub const WIDEN_INTEGER: Function = Function {
    name: "widen_integer",
    return_type: Fixed(&WIDE_INTEGER),
    invoke: |call| {
        let integers = call.get_array(0)?;
        let widened = match integers.as_primitive_opt::<UInt64Type>() {
            Some(unsigned) => unsigned.unary::<_, Decimal128Type>(Into::into),
            None => compute::cast(&integers, &DataType::Int64)?
                .as_primitive::<Int64Type>()
                .unary(Into::into),
        };
        Ok(Arc::new(widened.with_data_type(WIDE_INTEGER)))
    },
};

/// A decimal sum divided by its count. It rounds once, so the mean of equal values equals them.
pub const DIVIDE_SUM: Function = Function {
    name: "divide_sum",
    return_type: Fixed(&DataType::Float64),
    invoke: |call| {
        let (sums, counts) = (call.get_array(0)?, call.get_array(1)?);
        let (sums, counts) =
            (sums.as_primitive::<Decimal128Type>(), counts.as_primitive::<Int64Type>());
        let factor = 10_f64.powi(sums.scale().into());
        let means: Float64Array =
            binary(sums, counts, |sum, count| sum as f64 / (count as f64 * factor))?;
        Ok(Arc::new(means))
    },
};

pub const ROUND_TIES_EVEN: Function = Function {
    name: "round_ties_even",
    return_type: Argument(0),
    invoke: |call| map_floats(call, f64::round_ties_even),
};

/// `round(x, digits)` by the exact binary value of `x`, so that 2.675 gives 2.67.
pub const ROUND_FLOAT: Function = Function {
    name: "round_float",
    return_type: Argument(0),
    invoke: |call| {
        let (values, digits) = (call.get_array(0)?, call.get_array(1)?);
        let (values, digits) =
            (values.as_primitive::<Float64Type>(), digits.as_primitive::<Int64Type>());
        let rounded: Float64Array = binary(values, digits, round_float)?;
        Ok(Arc::new(rounded))
    },
};

fn round_float(value: f64, digits: i64) -> f64 {
    let factor = 10_f64.powf(digits.unsigned_abs() as f64);
    if digits < 0 && value.is_finite() {
        let rounded = (value / factor).round() * factor;
        return if rounded.is_finite() { rounded } else { 0.0 };
    }
    let scaled = value * factor;
    // The multiplication can round a value just below a tie up to it.
    let is_false_tie = scaled.fract().abs() == 0.5 && value.mul_add(factor, -scaled) * value < 0.0;
    let rounded = if is_false_tie { scaled.trunc() } else { scaled.round() } / factor;
    if rounded.is_finite() { rounded } else { value }
}

/// Gives every NaN the same bits. Arrow orders and groups floats by their bits, and arithmetic
/// makes NaNs of either sign.
pub const NORMALIZE_NAN: Function = Function {
    name: "normalize_nan",
    return_type: Argument(0),
    invoke: |call| map_floats(call, |value| if value.is_nan() { f64::NAN } else { value }),
};

/// Turns -0.0 into 0.0, for sorts and distinct aggregates, which would tell them apart.
pub const NORMALIZE_ZERO: Function = Function {
    name: "normalize_zero",
    return_type: Argument(0),
    invoke: |call| map_floats(call, |value| if value == 0.0 { 0.0 } else { value }),
};

fn map_floats(call: &Call, map: impl Fn(f64) -> f64) -> Result<ArrayRef> {
    let floats = call.get_array(0)?;
    Ok(match floats.as_primitive_opt::<Float32Type>() {
        Some(floats) => Arc::new(floats.unary::<_, Float32Type>(|value| map(value.into()) as f32)),
        None => Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(map)),
    })
}

/// `coalesce` that evaluates every argument once. DataFusion's repeats each in a CASE.
pub const FIRST_NON_NULL: Function = Function {
    name: "first_non_null",
    return_type: Argument(0),
    invoke: |call| {
        (1..call.arguments.len()).try_fold(call.get_array(0)?, |chosen, index| {
            Ok(zip::zip(&is_not_null(&chosen)?, &chosen, &*call.get_datum(index)?)?)
        })
    },
};

/// Its first argument, a 64-bit integer, or an error if that is below the second. The third
/// names the parameter.
pub const CHECK_AT_LEAST: Function = Function {
    name: "check_at_least",
    return_type: Argument(0),
    invoke: |call| {
        let (values, bound) = (call.get_array(0)?, call.get_array(1)?);
        let [least, bound] =
            [&values, &bound].map(|all| compute::min::<Int64Type>(all.as_primitive()));
        if let (Some(least), Some(bound)) = (least, bound)
            && least < bound
        {
            return exec_err!(
                "{} is {least}, expected {bound} or more",
                call.get_text(2)?.value(0)
            );
        }
        Ok(values)
    },
};
