//! How much memory do an array's rows take, and how much more does it keep alive?

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;

/// The length of the strings that are too long to lie inside their views.
pub fn long_string_bytes(array: &dyn Array) -> usize {
    let text = array.as_string_view_opt().filter(|text| !text.data_buffers().is_empty());
    let binary = || Some(array.as_binary_view_opt()?.total_buffer_bytes_used());
    text.map(|text| text.total_buffer_bytes_used()).or_else(binary).unwrap_or(0)
}

/// About what the rows of an array of fixed-width values or views take. Dictionaries, which arrays
/// share, are left out.
pub fn row_bytes(array: &dyn Array) -> usize {
    array.data_type().primitive_width().unwrap_or(16) * array.len() + long_string_bytes(array)
}

/// `array` with its strings copied out, if it keeps over `slack` times as many bytes alive as they take.
pub fn compact_strings(array: &ArrayRef, slack: usize) -> ArrayRef {
    let wasteful = |buffers: &[Buffer]| {
        buffers.iter().map(Buffer::capacity).sum::<usize>() > slack * long_string_bytes(array)
    };
    match (array.as_string_view_opt(), array.as_binary_view_opt()) {
        (Some(text), _) if wasteful(text.data_buffers()) => Arc::new(text.gc()),
        (_, Some(binary)) if wasteful(binary.data_buffers()) => Arc::new(binary.gc()),
        _ => Arc::clone(array),
    }
}
