//! How many fields may a row of this file have?
//!
//! Trailing delimiters are allowed where the file makes a habit of them. A lone row with a field too
//! many or too few is bad even if it ends in an empty one, since its values may have shifted.

use std::collections::BTreeMap;

use super::first_line;
use super::rows::{Row, Rows};
use crate::error::excerpt;
use crate::{Empties, Problem};

#[derive(Clone, Copy)]
pub struct Shape {
    /// The fields of the first row. Any beyond them must be empty.
    pub columns: usize,
    /// The fields that every row has. The other columns were empty all through the sample.
    pub required: usize,
    /// The fields of most rows.
    pub usual: usize,
    /// Whether any row may end in any number of empty fields.
    ragged: bool,
}

impl Shape {
    pub fn of(first: Row, sample: &Rows, empty_columns: Empties) -> Self {
        let columns = first.width as usize;
        let ragged = empty_columns == Empties::Skip;
        let mut shape = Self { columns, required: columns, usual: columns, ragged };
        if empty_columns == Empties::Keep {
            return shape;
        }
        let sizes = || sample.rows.iter().map(|&row| (row.width as usize, sample.reach(row)));
        let reaches = sizes().map(|(_, reach)| reach).filter(|reach| (1..=columns).contains(reach));
        shape.required = reaches.max().unwrap_or(columns);

        let beneath = || sizes().skip(1).filter(|&(_, reach)| reach > 0);
        let sound = beneath().filter(|&(width, reach)| width >= shape.required && reach <= columns);
        if let Some((width, count)) = commonest(sound.map(|(width, _)| width))
            && count * 2 > beneath().count()
        {
            shape.usual = width;
        }
        shape
    }

    #[inline(always)]
    pub fn fits(&self, row: Row, rows: &Rows) -> bool {
        let width = row.width as usize;
        (width == self.usual && width <= self.columns) || self.fits_unusually(row, rows)
    }

    fn fits_unusually(&self, row: Row, rows: &Rows) -> bool {
        let (width, reach) = (row.width as usize, rows.reach(row));
        let unshifted = match width < self.usual {
            true => reach == width,
            false => width <= self.usual.max(self.columns),
        };
        width >= self.required && reach <= self.columns && (unshifted || self.ragged)
    }

    /// What is wrong with a row that does not fit.
    pub fn problem(&self, row: Row, rows: &Rows) -> Problem {
        let (expected, found) = (self.usual, row.width as usize);
        let text = excerpt(first_line(rows.text(row)).0);
        if (Self { ragged: true, ..*self }).fits(row, rows) {
            Problem::TrailingDelimiters { expected, found, text }
        } else {
            let expected = if found == expected { self.columns } else { expected };
            Problem::FieldCount { expected, found, text }
        }
    }
}

/// The most frequent value, the largest if several are, and how often it occurs.
pub fn commonest(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}
