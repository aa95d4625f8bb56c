//! The profile as text for a terminal.

use std::fmt::{self, Formatter};

use super::{FilterEffect, FilterScope, JoinProfile, Profile, RuntimeFilterProfile, ScanProfile};
use crate::{FilterKind, JoinStrategy, counted, format_bytes, format_count, printable};

/// To a tenth, since 99.0% pruned reads ten times what 99.9% does. It never rounds to all or to none.
fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 0.1 => "<0.1%".to_owned(),
        share if part < whole && share > 99.9 => ">99.9%".to_owned(),
        share => format!("{share:.1}%"),
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for join in &self.joins {
            writeln!(f, "{join}")?;
        }
        // The biggest table goes last, where the eye lands.
        let mut scans: Vec<&ScanProfile> = self.scans.iter().collect();
        scans.sort_by_key(|scan| scan.rows_total);
        for scan in scans {
            writeln!(f, "{scan}")?;
        }
        write!(f, "{} in {:.1} ms", counted(self.rows, "row"), self.time_ms)
    }
}

impl fmt::Display for JoinProfile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (probe, build) = (printable(&self.probe), printable(&self.build));
        writeln!(
            f,
            "{} join of {probe} with {build} on {}",
            self.kind,
            printable(&self.keys.join(", "))
        )?;
        let mut parts = Vec::new();
        if self.build_rows > 0 || self.build_ms > 0.0 {
            parts.push(format!(
                "built {} in {:.1} ms",
                counted(self.build_rows, "row"),
                self.build_ms
            ));
        }
        parts.extend((self.strategy == JoinStrategy::Shuffle).then(|| match self.spilled_bytes {
            0 => "shuffled".to_owned(),
            bytes => format!("shuffled, spilling {}", format_bytes(bytes)),
        }));
        if self.probe_rows > 0 {
            let (input, output) = (counted(self.probe_rows, "row"), format_count(self.output_rows));
            parts.push(format!("{input} in, {output} out"));
        }
        writeln!(f, "  {}", parts.join("; "))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  {}", printable(note)))
    }
}

impl ScanProfile {
    /// The table, and how much of it was pruned.
    pub fn headline(&self) -> String {
        let pruned =
            percent(self.pages_pruned_by_zone_map + self.pages_pruned_by_bloom, self.pages_total);
        format!("scan of {}: {pruned} of pages pruned", printable(&self.table))
    }
}

impl fmt::Display for ScanProfile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.headline(), self.page_map)?;
        writeln!(
            f,
            "  read {} of {}, {} of {}; {} out",
            format_count(self.segments_read),
            counted(self.segments_total, "segment"),
            format_bytes(self.bytes_read),
            format_bytes(self.bytes_total),
            counted(self.rows_out, "row"),
        )?;
        if self.read_requests > 0 {
            let (requests, rounds) =
                (counted(self.read_requests, "request"), counted(self.read_rounds, "round"));
            writeln!(
                f,
                "  fetched {} by {requests}, in {rounds}",
                format_bytes(self.bytes_fetched)
            )?;
        }
        if self.bytes_shuffled > 0 {
            writeln!(f, "  shuffled {}", format_bytes(self.bytes_shuffled))?;
        }
        for predicate in &self.predicates {
            write!(f, "  where {}\n{}", printable(&predicate.condition), predicate.effect)?;
        }
        for filter in &self.runtime_filters {
            write!(f, "  {filter}\n{}", filter.effect)?;
        }
        self.advice.iter().try_for_each(|advice| write!(f, "{advice}"))
    }
}

/// What the filter is, without what it did.
impl fmt::Display for RuntimeFilterProfile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} filter on {}: {} from {}, {}, made in {:.1} ms",
            if self.scope == FilterScope::Local { "local" } else { "global" },
            self.kind,
            printable(&self.column),
            if self.kind == FilterKind::MinMax {
                "bounds".to_owned()
            } else {
                counted(self.keys, "key")
            },
            printable(&self.source),
            format_bytes(self.size_bytes),
            self.build_ms,
        )
    }
}

impl fmt::Display for FilterEffect {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let segments = [
            (self.segments_pruned_by_zone_map, "zone map"),
            (self.segments_pruned_by_segment_filter, "segment filter"),
            (self.segments_pruned_by_dictionary, "dictionary"),
        ];
        let pages =
            [(self.pages_pruned_by_zone_map, "zone map"), (self.pages_pruned_by_bloom, "bloom")];
        for (noun, counts) in [("segment", &segments[..]), ("page", &pages)] {
            let parts = counts.iter().filter(|part| part.0 > 0);
            let parts: Vec<_> = parts
                .map(|(count, index)| format!("{} by {index}", counted(*count, noun)))
                .collect();
            if !parts.is_empty() {
                writeln!(f, "    pruned {}", parts.join(", "))?;
            }
        }
        let (input, output) = (counted(self.input_rows, "row"), format_count(self.output_rows));
        writeln!(f, "    {input} in, {output} out, {:.1} ms", self.time_ms)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "    {}", printable(note)))
    }
}
