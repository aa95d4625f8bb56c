//! What one input's dialect and the caller's options say about reading any of its cells.

use crate::{DateOrder, DecimalMark, LoadOptions};

/// Texts that mean NULL in a column of numbers, dates or booleans, and themselves in text.
pub const NULL_MARKERS: [&str; 7] = ["NA", "NULL", "null", "N/A", "n/a", "#N/A", "\\N"];

pub struct Rules {
    null_texts: Vec<String>,
    /// Quotes protect a null text in a text column, unless the writer quoted every value.
    pub quotes_everything: bool,
    /// Whether `""` is NULL in a text column too, as in Skipstone's one-column output.
    pub quoted_empty_is_null: bool,
    pub date_order: Option<DateOrder>,
    /// The mark taken at its word in `1.234`; the other one may be grouping thousands.
    pub usual_mark: DecimalMark,
    pub is_mark_given: bool,
    is_comma_delimited: bool,
}

impl Rules {
    pub fn new(options: &LoadOptions, delimiter: u8) -> Self {
        let customary = if delimiter == b';' { DecimalMark::Comma } else { DecimalMark::Point };
        Self {
            null_texts: options.null_texts.clone(),
            quotes_everything: false,
            quoted_empty_is_null: false,
            date_order: options.date_order,
            usual_mark: options.decimal_mark.unwrap_or(customary),
            is_mark_given: options.decimal_mark.is_some(),
            is_comma_delimited: delimiter == b',',
        }
    }

    pub fn allows(&self, mark: DecimalMark) -> bool {
        !self.is_mark_given || mark == self.usual_mark
    }

    /// Whether files of this dialect are commonly written with either decimal mark.
    pub fn expects_either_mark(&self) -> bool {
        !self.is_mark_given && !self.is_comma_delimited
    }

    /// Whether `mark` is a decimal mark even in `1.234`.
    pub fn is_only_mark(&self, mark: DecimalMark) -> bool {
        mark == self.usual_mark && !self.expects_either_mark()
    }

    /// Whether a null text could pass for a number or a date, as `-999` would.
    pub fn has_numeric_null_text(&self) -> bool {
        self.null_texts.iter().any(|null| null.bytes().any(|byte| byte.is_ascii_digit()))
    }

    #[inline(always)]
    pub fn is_null_text(&self, text: &[u8]) -> bool {
        self.null_texts.iter().any(|null| null.as_bytes() == text)
    }
}

pub fn null_marker(text: &[u8]) -> Option<usize> {
    NULL_MARKERS.iter().position(|marker| marker.as_bytes() == text)
}
