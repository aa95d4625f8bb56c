//! One self-contained web page about a table or a query: no scripts, and nothing to fetch.
//!
//! The templates escape all that they are given, so names and values stay text.

mod charts;
mod sections;

use anyhow::Result;
use maud::{DOCTYPE, Html, html};
use skipstone::inspect::{DamageReport, Inspector, KeyReport, Overview};
use skipstone::{Profile, ScanProfile, counted, format_bytes, format_count, printable};

use crate::inspect::{key_summary, summary};
use crate::output::Destination;

/// Should a name ever get through as markup, it could still neither run nor fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub fn write(mut out: Destination, page: Html) -> Result<()> {
    out.write(page.into_string().as_bytes())?;
    out.finish()
}

fn page(title: &str, subtitle: &str, body: Html) -> Html {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (printable(title)) " · Skipstone" }
                style { (Html::from_already_escaped_const(include_str!("style.css"))) }
            }
            body {
                header { h1 { (printable(title)) } p { (printable(subtitle)) } }
                (body)
            }
        }
    }
}

/// A table's page, with the way of one `key` through it if that is given.
pub fn of_table(table: &Overview, key: Option<&KeyReport>, damage: &[DamageReport]) -> Html {
    let summary = summary(table);
    let body = html! {
        (sections::damage(damage))
        @if let Some(key) = key {
            section { h2 { (printable(&key_summary(key))) } (charts::fates(&key.page_map)) }
        }
        (sections::advice(&table.advice))
        section { (sections::ranges(table, table.columns.iter())) }
        section { (sections::bytes(table)) }
        section { (sections::columns(table)) }
        @if key.is_none() {
            p.note { "Add " code { "--key COL=VALUE" } " to map the pages that one key prunes, or give a query " code { "--profile-html FILE" } "." }
        }
    };
    page(&table.path, summary.strip_prefix(&format!("{}: ", table.path)).unwrap_or(&summary), body)
}

/// A query's page: its biggest table first, and the joins last.
pub fn of_profile(profile: &Profile) -> Result<Html> {
    let mut scans: Vec<&ScanProfile> = profile.scans.iter().collect();
    scans.sort_by_key(|scan| std::cmp::Reverse(scan.rows_total));
    let tables: Vec<&str> = scans.iter().map(|scan| scan.table.as_str()).collect();
    let scans = scans.into_iter().map(of_scan).collect::<Result<Vec<_>>>()?;
    let body = html! {
        @for scan in scans { (scan) }
        @if !profile.joins.is_empty() {
            section { h2 { "Joins" } pre { @for join in &profile.joins { (join) } } }
        }
    };
    let outcome = format!("{} in {:.1} ms", counted(profile.rows, "row"), profile.time_ms);
    Ok(page(&format!("Query of {}", tables.join(", ")), &outcome, body))
}

fn of_scan(scan: &ScanProfile) -> Result<Html> {
    let inspector = Inspector::open(&scan.path)?;
    let table = inspector.overview(None);
    let filtered =
        table.columns.iter().filter(|column| scan.filtered_columns.contains(&column.name));
    Ok(html! {
        section {
            h2 { (printable(&scan.headline())) }
            p.note {
                "Read " (format_count(scan.segments_read)) " of " (counted(scan.segments_total, "segment"))
                " and " (format_bytes(scan.bytes_read)) " of " (format_bytes(scan.bytes_total)) ". "
                (counted(scan.rows_out, "row")) " passed."
            }
            (charts::fates(&scan.page_map))
            (sections::filters(scan))
            (sections::advice(scan.advice.as_slice()))
            (sections::damage(&inspector.damage()))
            (sections::ranges(&table, filtered))
            (sections::bytes(&table))
        }
    })
}
