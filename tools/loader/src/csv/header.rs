//! Is the first row a header, and what are the columns called?
//!
//! Names always come out distinct and non-empty. A table of nothing but text gives no sign either
//! way; its first row is taken as a header, and the caller is told.

use std::collections::{HashMap, HashSet};

use super::rows::{Fault, Rows};
use crate::error::excerpt;
use crate::types::evidence::Evidence;
use crate::types::rules::Rules;
use crate::{Decision, Problem};

pub enum FirstRow {
    Names,
    Data,
    Unclear,
}

fn is_year(text: &[u8]) -> bool {
    matches!(text, [b'1', b'9', _, _] | [b'2', b'0', _, _])
}

/// Whether a cell could name a column without being taken for a value.
pub fn is_label(text: &[u8], rules: &Rules) -> bool {
    let mut evidence = Evidence::default();
    evidence.observe(text, rules);
    is_year(text) || !evidence.has_values()
}

/// Judges the first row against the others, by the first `width` fields, which all must have.
pub fn judge(rows: &Rows, width: usize, rules: &Rules) -> FirstRow {
    let (mut names, mut values, mut year_labels) = (0, 0, 0);
    let first_text = rows.rows.first().map_or(&[][..], |&row| rows.text(row));
    for field in 0..width {
        let (mut top, mut beneath) = (Evidence::default(), Evidence::default());
        let (mut year_on_top, mut year_beneath) = (false, false);
        for (index, cell) in rows.column(field).enumerate() {
            let (evidence, year) = match index {
                0 => (&mut top, &mut year_on_top),
                _ if rows.repeats(rows.rows[index], first_text) => continue,
                _ => (&mut beneath, &mut year_beneath),
            };
            evidence.observe(cell.raw(), rules);
            *year |= is_year(cell.raw());
        }
        names += usize::from(top.has_words() && beneath.has_values() && !beneath.has_words());
        values += usize::from(top.has_values());
        year_labels += usize::from(top.has_values() && year_on_top && !year_beneath);
    }
    // As in `country,2023,2024`.
    let labelled_by_year = year_labels > 1 && year_labels == values && rows.rows.len() > 1;
    match (names, values - year_labels) {
        (1.., 0) => FirstRow::Names,
        // One word above numbers may be no more than a row's "pending".
        (1.., values) if values <= names => FirstRow::Unclear,
        _ if values == 0 || labelled_by_year => FirstRow::Unclear,
        _ => FirstRow::Data,
    }
}

/// Whether the text of a cell is `name`, in any letter case.
pub fn matches_name(text: &[u8], name: &str) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.trim().to_lowercase() == name.to_lowercase())
}

/// Whether CSV never needs quotes around `name`. In a one-column file that quotes such a header
/// but not all values, `""` is NULL: most readers skip a blank line.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || " _-.()*".contains(c);
    !name.is_empty() && name.trim() == name && name.chars().all(is_plain)
}

pub fn default_name(field: usize) -> String {
    format!("column{}", field + 1)
}

/// The first row's cells, trimmed.
pub fn written_names(rows: &Rows) -> Result<Vec<String>, Fault> {
    let cells = rows.rows.first().into_iter().flat_map(|&row| rows.cells(row));
    cells
        .map(|cell| match str::from_utf8(&cell.unescaped()) {
            Ok(name) => Ok(name.trim().to_owned()),
            Err(_) => {
                let problem = Problem::InvalidText { text: excerpt(cell.raw()) };
                Err(Fault { offset: cell.offset, problem })
            }
        })
        .collect()
}

/// Replaces empty and repeated names, never with a name that another column was given.
pub fn distinct_names(written: &[String]) -> (Vec<String>, Vec<Decision>) {
    let mut taken: HashSet<String> = written.iter().cloned().collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    let (mut names, mut decisions) = (Vec::new(), Vec::new());
    for (field, from) in written.iter().enumerate() {
        let count = uses.entry(from).or_default();
        *count += 1;
        if *count == 1 && !from.is_empty() {
            names.push(from.clone());
            continue;
        }
        let mut to = if from.is_empty() { default_name(field) } else { format!("{from}_{count}") };
        while !taken.insert(to.clone()) {
            to.push('_');
        }
        decisions.push(Decision::Renamed { from: from.clone(), to: to.clone() });
        names.push(to);
    }
    (names, decisions)
}
