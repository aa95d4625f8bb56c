//! How a table is laid out, and how much memory writing it may take.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Error, Interrupt, MAX_PAGE_ROWS, MAX_SEGMENT_PAGES, Result, UnknownColumn};

/// How a table is written. The table remembers all but the memory limit and the interrupt.
// The order of fields is part of the file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteOptions {
    /// Rows in a page: 1 to 1,024.
    pub page_rows: usize,
    /// The most rows in a segment. A segment also ends after 1,024 pages.
    pub segment_rows: usize,
    /// The columns that get page blooms.
    pub index: IndexChoice,
    /// The columns by which the rows are sorted: ascending, NULL last, and otherwise as given.
    pub sort_by: Vec<String>,
    /// About the most bytes to hold. Less makes smaller segments, and makes sorting spill sooner.
    #[serde(skip, default = "default_memory_limit")]
    pub memory_limit: usize,
    /// What stops the writing early.
    #[serde(skip)]
    pub interrupt: Option<Interrupt>,
}

fn default_memory_limit() -> usize {
    1 << 30
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            page_rows: MAX_PAGE_ROWS,
            segment_rows: MAX_PAGE_ROWS * MAX_SEGMENT_PAGES,
            index: IndexChoice::Auto,
            sort_by: Vec::new(),
            memory_limit: default_memory_limit(),
            interrupt: None,
        }
    }
}

/// The columns that get page blooms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexChoice {
    /// Those that look like keys and that zone maps cannot serve, decided segment by segment.
    #[default]
    Auto,
    /// None.
    None,
    /// Exactly these.
    Columns(Vec<String>),
}

impl WriteOptions {
    /// Fails if an option is out of range, or names a column that is not one of `known`.
    pub fn check<'a>(&self, known: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        if !(1..=MAX_PAGE_ROWS).contains(&self.page_rows) || self.segment_rows == 0 {
            return Err(Error::BadOption(
                "a page holds 1 to 1,024 rows, and a segment at least 1".to_owned(),
            ));
        }
        let indexed = if let IndexChoice::Columns(names) = &self.index { &names[..] } else { &[] };
        for (option, names) in [("--index", indexed), ("--sort-by", &self.sort_by)] {
            let mut unknown: HashSet<&str> = names.iter().map(String::as_str).collect();
            known.clone().for_each(|name| _ = unknown.remove(name));
            if let Some(name) = names.iter().find(|name| unknown.contains(name.as_str())) {
                return Err(Error::UnknownColumn {
                    option,
                    column: UnknownColumn::new(name, known),
                });
            }
        }
        Ok(())
    }

    pub(super) fn same_layout(&self, other: &Self) -> bool {
        (self.page_rows, self.max_segment_rows(), &self.index, &self.sort_by)
            == (other.page_rows, other.max_segment_rows(), &other.index, &other.sort_by)
    }

    pub(super) fn max_segment_rows(&self) -> usize {
        self.segment_rows.min(self.page_rows.saturating_mul(MAX_SEGMENT_PAGES))
    }

    /// The most that a segment's rows take before they are encoded, which takes as much again.
    pub(super) fn segment_bytes(&self) -> usize {
        (self.memory_limit / if self.sort_by.is_empty() { 4 } else { 6 }).min(512 << 20)
    }

    pub(super) fn sort_bytes(&self) -> usize {
        self.memory_limit / 8 * 3
    }
}
