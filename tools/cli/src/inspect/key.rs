//! One key's way through the indexes, as text.

use std::ops::Range;

use skipstone::inspect::{KeyInSegment, KeyReport, RuledOutBy};
use skipstone::{counted, format_count};

use super::text::{Text, bound};
use crate::grid::Grid;
use crate::grid::Layout::{Number, Whole};

/// How many runs of numbers a list spells out. JSON has them all.
const LISTED_RUNS: usize = 6;

/// Where the key is, in a line.
pub fn summary(key: &KeyReport) -> String {
    let pages: usize = key.segments.iter().map(|segment| segment.holding.len()).sum();
    let segments = key.segments.iter().filter(|segment| segment.rows > 0).count();
    let (rows, pages, segments) = (
        counted(key.rows, "row"),
        counted(pages as u64, "page"),
        counted(segments as u64, "segment"),
    );
    let unknown = if key.segments.iter().any(|segment| segment.damaged) {
        ", leaving out damaged segments"
    } else {
        ""
    };
    format!("{} = {}: {rows} in {pages} of {segments}{unknown}", key.column, bound(&key.value))
}

/// Shows the whole funnel, and the segments with these `numbers` one by one.
pub fn show_key(out: &mut Text, key: &KeyReport, numbers: Range<usize>) {
    out.line(format!("\n{}\n{}", summary(key), key.page_map).trim_end());
    let segments = &key.segments[numbers];
    let (entered, ruled_out): (Vec<_>, Vec<_>) =
        segments.iter().partition(|segment| segment.ruled_out_by.is_none());
    if !ruled_out.is_empty() {
        out.line("");
    }
    for (index, name) in [
        (RuledOutBy::ZoneMap, "zone map"),
        (RuledOutBy::SegmentFilter, "segment filter"),
        (RuledOutBy::Dictionary, "dictionary"),
    ] {
        let by_it = ruled_out.iter().filter(|segment| segment.ruled_out_by == Some(index));
        let numbers: Vec<usize> = by_it.map(|segment| segment.segment).collect();
        if !numbers.is_empty() {
            out.paragraph(&format!("Segments ruled out by {name}: {}", listed(&numbers)));
        }
    }
    let mut grid = Grid::new([
        ("segment", Number),
        ("pages kept by zone maps", Whole),
        ("by blooms", Whole),
        ("that hold the key", Whole),
        ("rows", Number),
    ]);
    for KeyInSegment {
        segment, kept_by_zone_maps, kept_by_blooms, holding, rows, damaged, ..
    } in &entered
    {
        let kept =
            |pages: &Option<Vec<usize>>| pages.as_deref().map_or("no index".to_owned(), listed);
        match damaged {
            true => grid.push([&segment.to_string(), "damaged", "?", "?", "?"]),
            false => grid.push([
                segment.to_string(),
                kept(kept_by_zone_maps),
                kept(kept_by_blooms),
                listed(holding),
                format_count(*rows),
            ]),
        }
    }
    if !entered.is_empty() {
        out.grid(grid);
    }
}

/// Ascending numbers as `0-3 7 9`, with their count if there are too many to list.
fn listed(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    match runs.take(LISTED_RUNS + 1).collect::<Vec<_>>() {
        runs if runs.is_empty() => "none".to_owned(),
        runs if runs.len() <= LISTED_RUNS => runs.join(" "),
        runs => format!(
            "{} … ({} in all)",
            runs[..LISTED_RUNS / 2].join(" "),
            format_count(numbers.len() as u64)
        ),
    }
}
