//! Keeps a column as text if two of its cells would become one number, as `3.1` and `3.10` would.
//!
//! Programs write either a fixed scale or the fewest digits, so only columns whose fractions follow
//! neither rule are examined. That takes one more pass over the input.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use skipstone_storage::ColumnType;

use crate::job::Job;
use crate::pass::{Pass, Plans, Wave};
use crate::types::evidence::Seen;
use crate::types::number::Number;
use crate::typing::{ColumnState, Replanned, Typing};
use crate::{Decision, LoadOptions, Result};

/// Bounds the memory of the search. Later cells are compared with the first this many numbers.
const MAX_TRACKED_NUMBERS: usize = 1 << 20;

/// Examines the columns of a completed `typing`, and returns whether any became text.
pub fn preserve_spellings(
    job: &Job,
    typing: &mut Typing,
    options: &LoadOptions,
) -> Result<Replanned> {
    let is_candidate = |column: &ColumnState| {
        column.has_irregular_fractions
            && matches!(column.plan.column_type, ColumnType::Decimal { .. })
            && column.constraints.declared.is_none()
            && column.constraints.stored.is_none()
            && !column.evidence.seen.intersects(Seen::GROUPED | Seen::CURRENCY)
    };
    // For each candidate column, the length of the first fraction seen for each number.
    let mut candidates: HashMap<usize, HashMap<i128, usize>> = (0..typing.columns.len())
        .filter(|&index| is_candidate(&typing.columns[index]))
        .map(|index| (index, HashMap::new()))
        .collect();
    if candidates.is_empty() {
        return Ok(Replanned::Same);
    }
    let mut text_typing = Typing::new(job, options);
    text_typing.has_null_rows = typing.has_null_rows;
    for (column, typed) in text_typing.columns.iter_mut().zip(&typing.columns) {
        (column.evidence, column.omitted) = (typed.evidence, false);
    }
    for &index in candidates.keys() {
        text_typing.columns[index].constraints.declared = Some(ColumnType::Text);
    }
    text_typing.replan();

    let capacity = MAX_TRACKED_NUMBERS / candidates.len();
    let mut pass = Pass::new(Plans::Final);
    while !candidates.is_empty()
        && let Wave::Batches(batches) = pass.next_wave(job, &mut text_typing)?
    {
        candidates.retain(|&index, lengths| {
            let column = &mut typing.columns[index];
            let ColumnType::Decimal { scale, .. } = column.plan.column_type else { return false };
            let cells = batches.iter().flat_map(|batch| batch.column(index).as_string::<i32>());
            let collision = cells.flatten().map(str::trim_ascii).find_map(|text| {
                let number = Number::parse(text.as_bytes())?;
                let (length, value) = (number.get_version_fraction()?.len(), number.scaled(scale)?);
                if lengths.len() < capacity {
                    lengths.entry(value).or_insert(length);
                }
                let first_length = *lengths.get(&value).filter(|&&first| first != length)?;
                let stem = &text[..text.len() - length + length.min(first_length)];
                let padding = "0".repeat(first_length.saturating_sub(length));
                Some([format!("{stem}{padding}"), text.to_owned()])
            });
            let Some(spellings) = collision else { return true };
            column.evidence.seen |= Seen::DISTINCT_SPELLINGS;
            column.kept_as_text =
                Some(Decision::DistinctSpellings { column: column.name.clone(), spellings });
            false
        });
    }
    Ok(typing.replan())
}
