//! The pictures, as inline SVG whose size does not grow with the table.

use maud::{Html, html};
use skipstone::inspect::{ColumnReport, PageRange};
use skipstone::{Fate, PageMap, Value, counted, format_count, format_share, printable};

use crate::inspect::bound;

const CLASSES: [&str; 4] = ["zone", "bloom", "nothing", "matched"];
/// The height of a chart, in its own units.
const HEIGHT: f64 = 100.0;

pub fn legend<const N: usize>(entries: [(&str, String); N]) -> Html {
    html! { p.legend { @for (class, label) in entries { span { i class=(class) {} (label) } } } }
}

/// A row of a bar chart in which `largest` fills the width.
pub fn bar(label: &str, parts: &[(&str, u64)], largest: u64, figure: &str) -> Html {
    let width =
        |amount: u64| format!("width:{:.2}%", 100.0 * amount as f64 / largest.max(1) as f64);
    html! {
        span.label { (printable(label)) }
        span.bar { @for (class, amount) in parts.iter().filter(|part| part.1 > 0) { i class=(class) style=(width(*amount)) {} } }
        span.number { (figure) }
    }
}

/// The map of the pages' fates, and the funnel.
pub fn fates(map: &PageMap) -> Html {
    let funnel = map.funnel();
    let total = funnel[0].1;
    let label = |fate: Fate| format!("{fate}: {}", format_count(map.of(fate).iter().sum()));
    html! {
        svg.map role="img" aria-label="What became of each stretch of pages" preserveAspectRatio="none" viewBox={ "0 0 " (map.pages.len().max(1)) " " (HEIGHT) } {
            @for (class, path) in CLASSES.iter().zip(stacked(map)) { path class=(class) d=(path) {} }
        }
        p.axis { span { "first page" } span { "last of " (counted(total, "page")) } }
        (legend(Fate::ALL.map(|fate| (CLASSES[fate as usize], label(fate)))))
        .bars {
            @for ((stage, pages), class) in funnel.into_iter().zip(["left", "left", "left", "left", "matched"]) {
                (bar(stage, &[(class, pages)], total, &format_count(pages)))
            }
        }
    }
}

/// For each fate, a path with a block for each stretch. They pile up from the bottom, matches first.
fn stacked(map: &PageMap) -> [String; 4] {
    // One page in a thousand must still show.
    const LEAST: f64 = 0.04;
    let mut paths = [const { String::new() }; 4];
    for (x, &pages) in map.pages.iter().enumerate() {
        let shares = Fate::ALL.map(|fate| match map.of(fate)[x] {
            0 => 0.0,
            some => LEAST.max(some as f64 / pages as f64),
        });
        let (scale, mut bottom) = (HEIGHT / shares.iter().sum::<f64>().max(1.0), HEIGHT);
        for (path, share) in paths.iter_mut().zip(shares).rev().filter(|(_, share)| *share > 0.0) {
            *path += &format!("M{x} {bottom:.1}h1V{:.1}h-1z", bottom - share * scale);
            bottom -= share * scale;
        }
    }
    paths
}

/// One column's page ranges against their position among the table's `pages`.
pub fn ranges(column: &ColumnReport, pages: u64) -> Html {
    const WIDTH: f64 = 1000.0;
    let by_value: Option<Vec<[f64; 2]>> = column.ranges.iter().map(by_value).collect();
    let is_ranked = by_value.is_none();
    let by_rank =
        || column.ranges.iter().map(|range| range.ranks.map(|rank| rank as f64)).collect();
    let spans = by_value.unwrap_or_else(by_rank);
    let (low, high) = spans
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), span| (low.min(span[0]), high.max(span[1])));
    let y = |value: f64| {
        if high > low {
            2.0 + (HEIGHT - 4.0) * (high / 2.0 - value / 2.0) / (high / 2.0 - low / 2.0)
        } else {
            HEIGHT / 2.0
        }
    };
    let line = |(range, span): (&PageRange, &[f64; 2])| {
        format!(
            "M{:.1} {:.1}V{:.1}",
            WIDTH * (range.page as f64 + 0.5) / pages as f64,
            y(span[0]) + 1.0,
            y(span[1]) - 1.0
        )
    };
    let lines: String = column.ranges.iter().zip(&spans).map(line).collect();
    let thickness = (WIDTH / (column.ranges.len() as f64).max(pages.min(1000) as f64)).max(4.0);
    let end = |side: usize, pick: fn(usize, usize) -> usize| {
        let rank = column.ranges.iter().map(|range| range.ranks[side]).reduce(pick);
        column
            .ranges
            .iter()
            .find(|range| Some(range.ranks[side]) == rank)
            .map(|range| bound(&range.bounds[side]))
    };
    html! {
        figure {
            figcaption {
                strong { (printable(&column.name)) }
                @if let Some(overlap) = column.overlap { span.note { (format_share(overlap)) " overlap" @if column.blooms.is_some() { ", blooms" } } }
            }
            .note { (end(1, usize::max).unwrap_or_default()) @if is_ranked { " (by rank)" } }
            svg role="img" aria-label="The range of each page" preserveAspectRatio="none" viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } {
                path.ordered[column.is_ordered()] d=(lines) stroke-width=(format!("{thickness:.1}")) {}
            }
            .note { (end(0, usize::min).unwrap_or_default()) }
        }
    }
}

/// A range's bounds as numbers, if they are finite numbers or times.
fn by_value(range: &PageRange) -> Option<[f64; 2]> {
    let number = |value: &Value| match *value {
        Value::Number { digits, scale } => Some(digits as f64 / 10f64.powi(scale.into())),
        Value::Float(float) => Some(float).filter(|float| float.is_finite()),
        Value::Date(days) => Some(f64::from(days) * 86_400e9),
        Value::Timestamp { nanos, .. } => Some(nanos as f64),
        _ => None,
    };
    Some([number(&range.bounds[0])?, number(&range.bounds[1])?])
}
