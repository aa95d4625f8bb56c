//! Rows of text in aligned columns.
//!
//! Control characters are escaped, and widths are those that a terminal shows. To fit a width,
//! text is cut short and then whole columns are left out; a number or a date is never cut.

use std::fmt;

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use skipstone::printable;

const GAP: &str = "  ";
/// Text cut shorter than this says too little to be worth its column.
const MIN_CUT_WIDTH: usize = 16;

/// How a column is laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// To the left, and cut short if need be.
    Text,
    /// To the left, and whole.
    Whole,
    /// To the right, and whole.
    Number,
}

pub struct Grid {
    layouts: Vec<Layout>,
    widths: Vec<usize>,
    rows: Vec<Vec<String>>,
    heading_rows: usize,
}

impl Grid {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Layout)>) -> Self {
        let (names, layouts): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut grid =
            Self { widths: vec![0; layouts.len()], layouts, rows: Vec::new(), heading_rows: 0 };
        grid.push_heading(names);
        grid
    }

    /// Adds a row above the rule. It must come before any other row.
    pub fn push_heading(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.push(cells);
        self.heading_rows += 1;
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let row: Vec<String> = cells.into_iter().map(|c| printable(c.as_ref()).into()).collect();
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = measure_text_width(cell).max(*width);
        }
        self.rows.push(row);
    }

    pub fn cells(&self) -> &[Vec<String>] {
        &self.rows
    }

    /// Narrows the grid to `limit`, and returns how many columns are left. One always is.
    pub fn fit(&mut self, limit: usize) -> usize {
        let ends = self.widths_if_cut_to(MIN_CUT_WIDTH).scan(0, |end, width| {
            *end += width + GAP.len();
            Some(*end - GAP.len())
        });
        let fitting = ends.take_while(|&end| end <= limit).count();
        self.widths.truncate(fitting.max(1));
        self.shorten_text(limit);
        self.widths.len()
    }

    /// Comes as near to `limit` as it can with every column kept.
    pub fn shorten_text(&mut self, limit: usize) {
        let longest = self.widths.iter().copied().max().unwrap_or(0).min(limit);
        let cut = (MIN_CUT_WIDTH..=longest).rev().find(|&cut| self.width_if_cut_to(cut) <= limit);
        self.widths = self.widths_if_cut_to(cut.unwrap_or(MIN_CUT_WIDTH)).collect();
    }

    fn widths_if_cut_to(&self, cut: usize) -> impl Iterator<Item = usize> {
        let columns = self.widths.iter().zip(&self.layouts);
        columns
            .map(move |(&full, layout)| if *layout == Layout::Text { full.min(cut) } else { full })
    }

    fn width_if_cut_to(&self, cut: usize) -> usize {
        self.widths_if_cut_to(cut).sum::<usize>() + GAP.len() * self.widths.len().saturating_sub(1)
    }

    fn line(&self, row: &[String]) -> String {
        let cell = |((text, &width), layout): ((&String, &usize), &Layout)| {
            let side = if *layout == Layout::Number { Alignment::Right } else { Alignment::Left };
            pad_str(&truncate_str(text, width, "…"), width, side, None).into_owned()
        };
        let cells: Vec<_> = row.iter().zip(&self.widths).zip(&self.layouts).map(cell).collect();
        cells.join(GAP).trim_end().to_owned()
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule: Vec<String> = self.widths.iter().map(|&width| "─".repeat(width)).collect();
        let (heading, body) = self.rows.split_at(self.heading_rows);
        let rows = heading.iter().chain([&rule]).chain(body);
        f.write_str(&rows.map(|row| self.line(row)).collect::<Vec<_>>().join("\n"))
    }
}
