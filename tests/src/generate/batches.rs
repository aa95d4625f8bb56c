//! The same rows in the other forms that Arrow allows: cut anywhere, sliced, in other array types.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{
    ArrayRef, BinaryArray, Decimal64Array, DictionaryArray, Int32Array, LargeBinaryArray,
    LargeStringArray, RecordBatch, StringArray,
};
use arrow_schema::DataType;
use fastrand::Rng;

use super::{one_in, pick};
use crate::Relation;

/// The rows of `relation` in batches of any size, empty ones included.
pub fn batches(rng: &mut Rng, relation: &Relation) -> Vec<RecordBatch> {
    let whole = relation.batch();
    let arrays = whole.columns().iter().map(|array| other_form(rng, array));
    let whole = RecordBatch::try_from_iter(relation.names().into_iter().zip(arrays)).unwrap();
    let (mut batches, mut start) = (Vec::new(), 0);
    let longest = (*pick(rng, &[2, 9, 1500])).max(whole.num_rows() / 20);
    while start < whole.num_rows() {
        let rows = rng.usize(..=longest).min(whole.num_rows() - start);
        batches.push(whole.slice(start, rows));
        start += rows;
    }
    batches
}

fn other_form(rng: &mut Rng, array: &ArrayRef) -> ArrayRef {
    let plain: ArrayRef = match (array.data_type(), rng.u8(..3)) {
        (DataType::Utf8View, 0) => Arc::new(StringArray::from_iter(array.as_string_view())),
        (DataType::Utf8View, 1) => Arc::new(LargeStringArray::from_iter(array.as_string_view())),
        (DataType::BinaryView, 0) => Arc::new(BinaryArray::from_iter(array.as_binary_view())),
        (DataType::BinaryView, 1) => Arc::new(LargeBinaryArray::from_iter(array.as_binary_view())),
        (&DataType::Decimal128(precision @ ..=18, scale), 0) => {
            let narrow: Decimal64Array = array.as_primitive::<Decimal128Type>().unary(|n| n as i64);
            Arc::new(narrow.with_precision_and_scale(precision, scale).unwrap())
        }
        _ => Arc::clone(array),
    };
    if !one_in(rng, 4) {
        return plain;
    }
    // A dictionary's NULL is either a NULL code, or the code of a NULL entry.
    let codes =
        (0..plain.len()).map(|row| (plain.is_valid(row) || rng.bool()).then_some(row as i32));
    Arc::new(DictionaryArray::new(codes.collect::<Int32Array>(), plain))
}
