//! A table at a glance, as text: its columns' values, how they are stored, and the advice.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use skipstone::inspect::{ColumnReport, Overview};
use skipstone::{Action, counted, format_bytes, format_count};

use super::text::{Text, bound, share, size};
use crate::grid::Grid;
use crate::grid::Layout::{self, Number, Whole};

/// The table's name and size, in a line.
pub fn summary(table: &Overview) -> String {
    let mut rows = counted(table.rows, "row");
    if table.deleted_rows > 0 {
        rows += &format!(" (and {} deleted)", format_count(table.deleted_rows));
    }
    let sorted = if table.sort_by.is_empty() {
        String::new()
    } else {
        format!(", sorted by {}", table.sort_by.join(", "))
    };
    format!(
        "{}: {rows}, {}, {}, {}, {}{sorted}",
        table.path,
        counted(table.column_count, "column"),
        counted(table.segment_count, "segment"),
        counted(table.page_count, "page"),
        format_bytes(table.bytes.total),
    )
}

pub fn show_columns(out: &mut Text, table: &Overview) {
    let mut values = Grid::new([
        ("column", Whole),
        ("type", Whole),
        ("nulls", Number),
        ("~distinct", Number),
        ("min", Layout::Text),
        ("max", Layout::Text),
        ("overlap", Number),
    ]);
    let sizes = ["data", "index", "bloom fill", "false positives"].map(|name| (name, Number));
    let mut storage = Grid::new(
        [("column", Whole)].into_iter().chain(sizes).chain([("pages by encoding", Layout::Text)]),
    );
    for column in &table.columns {
        values.push([
            column.name.clone(),
            column.ty.clone(),
            format_count(column.nulls),
            format_count(column.distinct),
            bound(&column.min),
            bound(&column.max),
            share(column.overlap),
        ]);
        storage.push([
            column.name.clone(),
            size(column.data_bytes),
            size(column.index_bytes),
            share(column.blooms.map(|blooms| blooms.fill)),
            share(column.blooms.map(|blooms| blooms.false_positive_rate)),
            encodings(&column.encodings),
        ]);
    }
    out.grid(values);
    out.grid(storage);
    out.line("");
    let names = |wanted: fn(&ColumnReport) -> bool| {
        let names: Vec<_> =
            table.columns.iter().filter(|column| wanted(column)).map(|c| c.name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    if let Some(names) = names(ColumnReport::is_ordered) {
        out.paragraph(&format!("Page ranges hardly overlap in {names}, so zone maps prune there."));
    }
    if let Some(names) = names(|column| column.blooms.is_some() && !column.is_ordered()) {
        out.paragraph(&format!(
            "Page ranges overlap in {names}, so lists of keys rely on page blooms there."
        ));
    }
    let bytes = table.bytes;
    let parts = [
        ("data", bytes.data),
        ("indexes", bytes.index),
        ("zone maps", bytes.zone_maps),
        ("checksums and footers", bytes.framing),
        ("files that cannot be read", bytes.unreadable),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|part| part.1 > 0)
        .map(|(what, bytes)| format!("{} of {what}", format_bytes(*bytes)))
        .collect();
    if !parts.is_empty() {
        out.paragraph(&format!("The segments hold {}.", parts.join(", ")));
    }
    if table.deleted_rows > 0 {
        out.paragraph(
            "The columns' figures include the deleted rows, until the table is compacted.",
        );
    }
    if !table.all_checksums_checked {
        out.paragraph("Data pages were not read. `skipstone verify` checks them for damage.");
    }
}

/// `general` says that no column was asked about.
pub fn show_advice(out: &mut Text, table: &Overview, general: bool) {
    for advice in &table.advice {
        out.line(format!("\n{advice}").trim_end());
    }
    if table.advice.iter().filter(|advice| advice.action == Action::Sort).count() > 1 {
        out.line("\nA table has only one order: sort it by the key that you join on most.");
    }
    if !general && table.advice.is_empty() {
        out.line("\nNo other order or index would spare it many pages.");
    }
    if general
        && table.columns.iter().any(|column| column.overlap.is_some() && !column.is_ordered())
    {
        out.line(
            "\nAdd --column COL for advice on any column, or --key COL=VALUE to follow one key.",
        );
    }
}

/// How many pages have each encoding, the commonest first.
pub fn encodings(pages: &BTreeMap<String, u64>) -> String {
    let mut pages: Vec<_> = pages.iter().collect();
    pages.sort_by_key(|entry| Reverse(entry.1));
    let parts = pages.iter().map(|(name, count)| format!("{name} {}", format_count(**count)));
    parts.collect::<Vec<_>>().join(", ")
}
