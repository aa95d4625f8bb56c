//! Remembers the date orders, decimal marks and currencies that the loads into a table proved.
//!
//! An append uses them for what its own input leaves ambiguous, as one load of all the files would.
//! The file is advisory and no part of the table: without it, such an append asks for a flag.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::DateOrder;
use crate::types::amount::MarkFlags;
use crate::types::evidence::Seen;
use crate::typing::{ColumnState, Typing};

/// The proven formats, by column name.
#[derive(Clone, Default, PartialEq)]
pub struct Formats(BTreeMap<String, Seen>);

fn get_path(table_directory: &Path) -> PathBuf {
    table_directory.join(".skipstone").join("csv-formats.json")
}

impl Formats {
    /// Returns no formats if the file is missing or unreadable.
    pub fn read(table_directory: &Path) -> Self {
        let bytes = fs::read(get_path(table_directory)).unwrap_or_default();
        let columns: BTreeMap<String, Vec<String>> =
            serde_json::from_slice(&bytes).unwrap_or_default();
        let parse = |names: Vec<String>| names.iter().filter_map(|n| Seen::from_name(n)).collect();
        Self(columns.into_iter().map(|(column, names)| (column, parse(names))).collect())
    }

    pub fn get(&self, column: &str) -> Seen {
        self.0.get(column).copied().unwrap_or_default()
    }

    /// Adds what `typing` proved.
    pub fn merge(&mut self, typing: &Typing) {
        for column in &typing.columns {
            let flags = get_proven_flags(column);
            if !flags.is_empty() {
                *self.0.entry(column.name.clone()).or_default() |= flags;
            }
        }
    }

    /// Replaces the file. The rows are already committed, so a failure is not reported.
    pub fn write(&self, table_directory: &Path) {
        let (path, get_names) = (get_path(table_directory), |flags: &Seen| {
            flags.iter_names().map(|(name, _)| name).collect::<Vec<_>>()
        });
        let columns: BTreeMap<_, _> =
            self.0.iter().map(|(c, flags)| (c, get_names(flags))).collect();
        let _ = fs::remove_file(&path);
        if let Some(json) = serde_json::to_vec(&columns).ok().filter(|_| !columns.is_empty()) {
            let _ = fs::write(&path, json);
        }
    }
}

fn get_proven_flags(column: &ColumnState) -> Seen {
    let (plan, seen) = (&column.plan, column.evidence.seen);
    let mut flags = Seen::empty();
    for ([any_order, day_first, month_first], order) in
        Seen::DATE_FORMATS.into_iter().zip(plan.date_orders)
    {
        match order.filter(|_| seen.contains(any_order)) {
            Some(DateOrder::DayFirst) => flags |= day_first,
            Some(DateOrder::MonthFirst) => flags |= month_first,
            None => {}
        }
    }
    if let Some(mark) = plan.mark {
        let grouping = MarkFlags::new(mark.opposite()).grouping | Seen::GROUPED;
        flags |= seen & (MarkFlags::new(mark).proven | Seen::CONFIRMED_MARK | grouping);
    }
    if plan.column_type.to_arrow().is_numeric() {
        flags |= seen & Seen::CURRENCY;
    }
    flags
}
