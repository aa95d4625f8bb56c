//! A report's text, as it is put together. Nothing in it but a line break can drive a terminal.

use skipstone::{Value, format_bytes, format_share, printable};

use crate::grid::Grid;
use crate::terminal::{printable_lines, width};

#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, text: &str) {
        self.0 += &(printable_lines(text) + "\n");
    }

    /// Adds a sentence or two, wrapped.
    pub fn paragraph(&mut self, text: &str) {
        let options = textwrap::Options::new(width().unwrap_or(usize::MAX).clamp(40, 100));
        self.line(&textwrap::fill(&printable(text), options.subsequent_indent("  ")));
    }

    pub fn grid(&mut self, mut grid: Grid) {
        if let Some(width) = width() {
            grid.shorten_text(width);
        }
        self.line(&format!("\n{grid}"));
    }

    /// What has been added since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}

/// A bound as a cell: blank if there is none, and cut short if it is long.
pub fn bound(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Text(_) | Value::Binary(_) => match value.to_string() {
            text if text.is_empty() => "''".to_owned(),
            text => console::truncate_str(&printable(&text), 36, "…").into_owned(),
        },
        _ => value.to_string(),
    }
}

/// A size as a cell, with a dash for nothing.
pub fn size(bytes: u64) -> String {
    if bytes == 0 { "-".to_owned() } else { format_bytes(bytes) }
}

/// A share as a cell, with a dash if there is none.
pub fn share(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), format_share)
}
