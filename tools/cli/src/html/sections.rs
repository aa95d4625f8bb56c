//! The parts that pages are put together from.

use maud::{Html, html};
use skipstone::inspect::{ColumnReport, DamageReport, Overview};
use skipstone::{Advice, FilterEffect, ScanProfile, counted, format_count, printable};

use super::charts;
use crate::inspect::{bound, encodings, share, size};

/// More charts than this make a page slow, and nobody looks at them.
const MAX_CHARTS: usize = 96;

pub fn damage(found: &[DamageReport]) -> Html {
    html! {
        @for damage in found {
            aside.damage {
                strong { @match damage.segment {
                    Some(number) => { "Segment " (number) " is damaged." }
                    None => { "A list of segments is damaged." }
                } }
                " " (printable(&damage.message))
            }
        }
    }
}

pub fn advice(all: &[Advice]) -> Html {
    html! {
        @for advice in all {
            aside.advice {
                strong { "Advice on " (printable(&advice.column)) "." } " " (printable(&advice.reason))
                pre { (printable(&advice.command)) }
            }
        }
    }
}

pub fn filters(scan: &ScanProfile) -> Html {
    let conditions =
        scan.predicates.iter().map(|one| (format!("where {}", one.condition), &one.effect));
    let filters = scan.runtime_filters.iter().map(|one| (one.to_string(), &one.effect));
    let all: Vec<(String, &FilterEffect)> = conditions.chain(filters).collect();
    html! {
        @if !all.is_empty() {
            .scroll { table {
                tr {
                    th { "Filter" }
                    @for name in ["Pruned by zone map", "By bloom", "Rows in", "Rows out", "ms"] { th.number { (name) } }
                }
                @for (name, effect) in all {
                    tr {
                        td.wrap { (printable(&name)) @for note in &effect.notes { .note { (printable(note)) } } }
                        @for count in [effect.pages_pruned_by_zone_map, effect.pages_pruned_by_bloom, effect.input_rows, effect.output_rows] {
                            td.number { (format_count(count)) }
                        }
                        td.number { (format!("{:.1}", effect.time_ms)) }
                    }
                }
            } }
        }
    }
}

pub fn ranges<'a>(table: &Overview, columns: impl Iterator<Item = &'a ColumnReport>) -> Html {
    let columns: Vec<_> = columns.filter(|column| !column.ranges.is_empty()).collect();
    html! {
        @if !columns.is_empty() {
            h3 { "Page ranges" }
            p.note {
                "Each upright line runs from a page's least value to its greatest, from the first page on the left to the last. "
                "Zone maps prune where the lines are short (green if they hardly overlap), and cannot where they fill the chart."
                @if columns.len() > MAX_CHARTS { " These are the first " (MAX_CHARTS) " of " (counted(columns.len() as u64, "column")) "; --column shows any other." }
            }
            .charts { @for column in columns.iter().take(MAX_CHARTS) { (charts::ranges(column, table.page_count)) } }
        }
    }
}

pub fn bytes(table: &Overview) -> Html {
    let total = |column: &ColumnReport| column.data_bytes.saturating_add(column.index_bytes);
    let mut columns: Vec<_> = table.columns.iter().collect();
    columns.sort_by_key(|column| std::cmp::Reverse(total(column)));
    let largest = columns.first().map_or(0, |column| total(column));
    html! {
        h3 { "Bytes stored, by column" }
        (charts::legend([("data", "data".to_owned()), ("index", "index".to_owned())]))
        .bars {
            @for column in columns.iter().take(MAX_CHARTS) {
                (charts::bar(&column.name, &[("data", column.data_bytes), ("index", column.index_bytes)], largest, &size(total(column))))
            }
        }
    }
}

pub fn columns(table: &Overview) -> Html {
    html! {
        h3 { "Columns" }
        .scroll { table {
            tr {
                @for name in ["Name", "Type", "Min", "Max"] { th { (name) } }
                @for name in ["NULLs", "~Distinct", "Overlap", "Bloom fill", "False positives"] { th.number { (name) } }
                th { "Pages by encoding" }
            }
            @for column in &table.columns {
                tr {
                    td { (printable(&column.name)) }
                    td { (printable(&column.ty)) }
                    td { (bound(&column.min)) }
                    td { (bound(&column.max)) }
                    td.number { (format_count(column.nulls)) }
                    td.number { (format_count(column.distinct)) }
                    td.number { (share(column.overlap)) }
                    td.number { (share(column.blooms.map(|blooms| blooms.fill))) }
                    td.number { (share(column.blooms.map(|blooms| blooms.false_positive_rate))) }
                    td.wrap { (encodings(&column.encodings)) }
                }
            }
        } }
    }
}
