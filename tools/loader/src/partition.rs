//! Hive partitioning: a directory named `region=eu` gives its files a column `region`.
//!
//! The values are typed by the rules for CSV cells. A column in the file itself takes precedence.

use std::path::Path;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::ArrowError;
use percent_encoding::percent_decode_str;

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// One `column=value` directory of an input's path.
#[derive(Clone)]
pub struct Partition {
    pub column: String,
    value: Option<String>,
}

impl Partition {
    /// The value as a line of a one-column CSV file.
    pub fn to_csv_line(&self) -> Option<String> {
        self.value.as_ref().map(|value| format!("\"{}\"\n", value.replace('"', "\"\"")))
    }
}

/// The partitions in the directories of `path`. Of two for one column, the inner one counts.
pub fn parse_partitions(path: &Path) -> Vec<Partition> {
    let decode = |text| percent_decode_str(text).decode_utf8().map_or(text.into(), String::from);
    let mut partitions: Vec<Partition> = Vec::new();
    let directories = path.parent().into_iter().flatten();
    for (column, value) in directories.filter_map(|name| name.to_str()?.split_once('=')) {
        let (column, value) = (decode(column), (value != NULL_VALUE).then(|| decode(value)));
        partitions.retain(|outer| outer.column != column);
        partitions.extend((!column.is_empty()).then_some(Partition { column, value }));
    }
    partitions
}

/// Removes the partitions whose column is among `names`, in any letter case.
pub fn remove_stored_partitions(partitions: &mut Vec<Partition>, names: &[String]) {
    partitions.retain(|partition| {
        let column = partition.column.to_lowercase();
        names.iter().all(|name| name.to_lowercase() != column)
    });
}

/// An array of `row_count` copies of the value at `index`.
pub fn repeat_value(
    array: &ArrayRef,
    index: u32,
    row_count: usize,
) -> Result<ArrayRef, ArrowError> {
    arrow_select::take::take(array, &UInt32Array::from_value(index, row_count), None)
}
