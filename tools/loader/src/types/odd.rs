//! Which value keeps as text a column that a person would call numbers or dates?
//!
//! A column that starts with such a value is text at once, and its other cells are never examined.
//! So the first rows are looked at here, for the summary's sake only: no type depends on this.

use super::evidence::Evidence;
use super::rules::Rules;
use crate::csv::rows::Cell;
use crate::error::excerpt;
use crate::{Decision, Location};

const SAMPLE_CELLS: usize = 32;

pub fn odd_value<'a>(
    cells: impl Iterator<Item = Cell<'a>>,
    rules: &Rules,
    locate: impl Fn(Cell) -> Location,
) -> Option<Decision> {
    let (mut first_word, mut lead_of_values) = (None, 0);
    for cell in cells.take(SAMPLE_CELLS) {
        let mut evidence = Evidence::default();
        evidence.observe(cell.raw(), rules);
        if evidence.has_words() {
            first_word.get_or_insert(cell);
        }
        if evidence.has_values() || is_formatted_number(cell.raw()) {
            lead_of_values += 1;
        } else if evidence.has_words() {
            lead_of_values -= 1;
        }
    }
    let cell = first_word.filter(|_| lead_of_values > 0)?;
    let (at, text) = (locate(cell), excerpt(&cell.unescaped()));
    Some(match is_formatted_number(cell.raw()) {
        true => Decision::FormattedNumber { at, text },
        false => Decision::KeptAsText { at, text },
    })
}

/// As in `12 %` or `1,25,0`, but not in a phone number or a version.
fn is_formatted_number(cell: &[u8]) -> bool {
    let is_format = |c: char| ",'$€£¥%\u{a0}\u{202f}".contains(c);
    str::from_utf8(cell).is_ok_and(|text| {
        text.contains(is_format)
            && text.contains(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_digit() || is_format(c) || ".-+() ".contains(c))
    })
}
