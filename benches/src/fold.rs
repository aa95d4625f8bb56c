//! What are the count, sums and maxima of a stream of batches?
//!
//! Skipstone has no aggregation, so the benchmark does what a caller would, inside the timing.
//! Answers are exact, and written as `harness/worker.py` writes the peers'. Only the types that the
//! queries aggregate are handled; any other is an error.

use anyhow::{Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{date32_to_datetime, timestamp_us_to_datetime};
use arrow_array::types::{
    Date32Type, Decimal128Type, DecimalType, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowNativeTypeOp, ArrowPrimitiveType, RecordBatch, StringViewArray};
use arrow_schema::{DataType, Schema, TimeUnit};

#[derive(Clone, Copy, Debug)]
pub enum Aggregate {
    Sum(&'static str),
    Max(&'static str),
}

impl Aggregate {
    pub fn column(self) -> &'static str {
        let (Self::Sum(column) | Self::Max(column)) = self;
        column
    }
}

/// `count(*)` and then each aggregate, as text; `None` is NULL.
pub type Answer = Vec<Option<String>>;

/// The running aggregates of batches that hold one column for each.
pub struct Fold {
    rows: usize,
    columns: Vec<State>,
}

enum State {
    IntegerSum(Option<i128>),
    DecimalSum(Option<i128>, i8),
    IntegerMax(Option<i64>),
    DateMax(Option<i32>),
    TimestampMax(Option<i64>),
    TextMax(Option<Vec<u8>>),
}

impl Fold {
    pub fn new(aggregates: &[Aggregate], schema: &Schema) -> Result<Self> {
        let states = aggregates.iter().zip(schema.fields()).map(|(aggregate, field)| {
            Ok(match (aggregate, field.data_type()) {
                (Aggregate::Sum(_), DataType::Int64) => State::IntegerSum(None),
                (Aggregate::Sum(_), DataType::Decimal128(_, scale)) => {
                    State::DecimalSum(None, *scale)
                }
                (Aggregate::Max(_), DataType::Int64) => State::IntegerMax(None),
                (Aggregate::Max(_), DataType::Date32) => State::DateMax(None),
                (Aggregate::Max(_), DataType::Timestamp(TimeUnit::Microsecond, None)) => {
                    State::TimestampMax(None)
                }
                (Aggregate::Max(_), DataType::Utf8View) => State::TextMax(None),
                (_, other) => bail!("the benchmark cannot take {aggregate:?} of type {other}"),
            })
        });
        Ok(Self { rows: 0, columns: states.collect::<Result<_>>()? })
    }

    /// Takes in a batch of the schema given to `new`.
    pub fn add(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows();
        for (state, column) in self.columns.iter_mut().zip(batch.columns()) {
            if column.null_count() == column.len() {
                continue;
            }
            match state {
                State::IntegerSum(sum) => add_to::<Int64Type>(sum, column),
                State::DecimalSum(sum, _) => add_to::<Decimal128Type>(sum, column),
                State::IntegerMax(max) => raise::<Int64Type>(max, column),
                State::DateMax(max) => raise::<Date32Type>(max, column),
                State::TimestampMax(max) => raise::<TimestampMicrosecondType>(max, column),
                State::TextMax(max) => {
                    raise_text(max.get_or_insert_default(), column.as_string_view())
                }
            }
        }
    }

    pub fn answer(&self) -> Answer {
        let aggregates = self.columns.iter().map(|state| match state {
            State::IntegerSum(sum) => sum.map(|sum| sum.to_string()),
            State::DecimalSum(sum, scale) => sum.map(|sum| decimal_text(sum, *scale)),
            State::IntegerMax(max) => max.map(|max| max.to_string()),
            State::DateMax(max) => max.and_then(date32_to_datetime).map(|at| at.date().to_string()),
            State::TimestampMax(max) => {
                max.and_then(timestamp_us_to_datetime).map(|at| at.to_string())
            }
            State::TextMax(max) => {
                max.as_ref().map(|max| String::from_utf8_lossy(max).into_owned())
            }
        });
        [Some(self.rows.to_string())].into_iter().chain(aggregates).collect()
    }
}

/// Folds the values that are not NULL, in a loop with no branch if none is.
fn fold_values<T: ArrowPrimitiveType, A>(
    column: &dyn Array,
    start: A,
    step: impl Fn(A, T::Native) -> A,
) -> A {
    let column = column.as_primitive::<T>();
    match column.null_count() {
        0 => column.values().iter().copied().fold(start, step),
        _ => column.iter().flatten().fold(start, step),
    }
}

fn add_to<T: ArrowPrimitiveType<Native: Into<i128>>>(sum: &mut Option<i128>, column: &dyn Array) {
    *sum = Some(fold_values::<T, _>(column, sum.unwrap_or(0), |sum, value| sum + value.into()));
}

fn raise<T: ArrowPrimitiveType<Native: Ord>>(max: &mut Option<T::Native>, column: &dyn Array) {
    *max = Some(fold_values::<T, _>(column, max.unwrap_or(T::Native::MIN_TOTAL_ORDER), Ord::max));
}

/// Raises `max` to the column's greatest text, following as few views to their bytes as it can.
///
/// A view is a 4-byte length and then either the text, zero-padded, if that fits in 12 bytes, or
/// its first 4 bytes and where to find it.
fn raise_text(max: &mut Vec<u8>, column: &StringViewArray) {
    // Text, then length, most significant byte first: these sort as the texts do.
    let mut inline_max = 0_u128;
    let mut max_prefix = prefix(max);
    let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
    for (row, &view) in column.views().iter().enumerate() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            continue;
        }
        let length = view as u32;
        if length <= 12 {
            inline_max = inline_max.max((view >> 32).swap_bytes() | u128::from(length));
        } else if ((view >> 32) as u32).swap_bytes() >= max_prefix {
            let text = column.value(row).as_bytes();
            if text > max.as_slice() {
                text.clone_into(max);
                max_prefix = prefix(max);
            }
        }
    }
    let inline = &inline_max.to_be_bytes()[..inline_max as u32 as usize];
    if inline > max.as_slice() {
        inline.clone_into(max);
    }
}

fn prefix(text: &[u8]) -> u32 {
    u32::from_be_bytes(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)))
}

/// Without trailing zeros, since engines differ in the scale that they give a sum.
fn decimal_text(value: i128, scale: i8) -> String {
    let text = Decimal128Type::format_decimal(value, Decimal128Type::MAX_PRECISION, scale);
    if scale > 0 { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{
        ArrayRef, Date32Array, Decimal128Array, Int64Array, TimestampMicrosecondArray,
    };
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Aggregate::{Max, Sum};
    use super::*;

    /// Folds the column in batches of three rows.
    fn folded(aggregate: Aggregate, column: impl Array + 'static) -> Option<String> {
        let batch = RecordBatch::try_from_iter([("x", Arc::new(column) as ArrayRef)]).unwrap();
        let mut fold = Fold::new(&[aggregate], &batch.schema()).unwrap();
        for start in (0..batch.num_rows()).step_by(3) {
            fold.add(&batch.slice(start, 3.min(batch.num_rows() - start)));
        }
        let [count, value] = fold.answer().try_into().unwrap();
        assert_eq!(count, Some(batch.num_rows().to_string()));
        value
    }

    #[test]
    fn sums_are_exact_and_skip_nulls() {
        let integers = Int64Array::from(vec![Some(i64::MAX), None, Some(i64::MAX), Some(2)]);
        assert_eq!(folded(Sum("x"), integers), Some((1_u128 << 64).to_string()));
        assert_eq!(folded(Sum("x"), Int64Array::new_null(4)), None);
        for (cents, text) in [(1000, "10"), (1050, "10.5"), (-5, "-0.05"), (0, "0")] {
            let money = Decimal128Array::from(vec![cents - 1, 1]).with_precision_and_scale(9, 2);
            assert_eq!(folded(Sum("x"), money.unwrap()).unwrap(), text);
        }
    }

    #[test]
    fn times_are_written_as_python_writes_them() {
        let days = Date32Array::from(vec![Some(-9), None, Some(-1), Some(-3)]);
        assert_eq!(folded(Max("x"), days).unwrap(), "1969-12-31");
        let times = TimestampMicrosecondArray::from(vec![61_000_000, 0]);
        assert_eq!(folded(Max("x"), times).unwrap(), "1970-01-01 00:01:01");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn greatest_text_is_that_of_plain_comparison(
            texts in prop::collection::vec(prop::option::of("(aaaa){0,3}[\\x00aé]{0,5}"), 0..12),
        ) {
            let expected = texts.iter().flatten().max().cloned();
            prop_assert_eq!(folded(Max("x"), StringViewArray::from_iter(texts)), expected);
        }
    }
}
