//! Recognizes a last row that looks like a total of the rows above it.

use super::rows::{Row, Rows};
use crate::error::excerpt;
use crate::types::evidence::Evidence;
use crate::types::rules::Rules;

const LABELS: [&str; 14] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "totale",
    "totaal",
    "suma",
    "razem",
    "итого",
    "合计",
    "合計",
];
const MAX_LABEL_BYTES: usize = 40;

/// Returns the label of `row`, if its first cell with a value names a total and another is a number.
pub fn find_total_label(row: Row, rows: &Rows, rules: &Rules) -> Option<String> {
    let mut cells = rows.cells(row).map(|cell| cell.raw().trim_ascii()).filter(|c| !c.is_empty());
    let label = cells.next().filter(|label| label.len() <= MAX_LABEL_BYTES)?;
    let lower_case = str::from_utf8(label).ok()?.to_lowercase();
    let mut words = lower_case.split(|c: char| !c.is_alphanumeric());
    if !words.any(|word| LABELS.contains(&word)) {
        return None;
    }
    let mut evidence = Evidence::default();
    cells.for_each(|cell| _ = evidence.observe(cell, rules));
    evidence.has_values().then(|| excerpt(label))
}
