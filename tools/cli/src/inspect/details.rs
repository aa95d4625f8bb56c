//! Segments, their parts, their pages and one page's rows, as text.

use skipstone::format_count;
use skipstone::inspect::{PageReport, PageRows, Part, SegmentReport};

use super::encodings;
use super::text::{Text, bound, size};
use crate::grid::Grid;
use crate::grid::Layout::{self, Number, Whole};
use crate::output::{Cells, table};

/// Lists the segments' `files`, or their `columns`, or both.
pub fn show_segments(out: &mut Text, segments: &[SegmentReport], (files, columns): (bool, bool)) {
    if files {
        let sizes =
            ["rows", "deleted", "pages", "data", "index", "total"].map(|name| (name, Number));
        let mut grid = Grid::new(
            [("segment", Number), ("file", Whole)].into_iter().chain(sizes).chain([("", Whole)]),
        );
        for segment in segments {
            let counts = [segment.rows, segment.deleted_rows, segment.page_count].map(format_count);
            let sizes = [segment.bytes.data, segment.bytes.index, segment.bytes.total].map(size);
            let state = if segment.damaged { "damaged" } else { "" }.to_owned();
            grid.push(
                [segment.segment.to_string(), segment.file.clone()]
                    .into_iter()
                    .chain(counts)
                    .chain(sizes)
                    .chain([state]),
            );
        }
        out.grid(grid);
    }
    if columns {
        let counts = ["nulls", "~distinct", "data", "index"].map(|name| (name, Number));
        let rest = [
            ("filter", Whole),
            ("min", Layout::Text),
            ("max", Layout::Text),
            ("pages by encoding", Layout::Text),
        ];
        let mut grid = Grid::new(
            [("segment", Number), ("column", Whole), ("stored as", Whole)]
                .into_iter()
                .chain(counts)
                .chain(rest),
        );
        for (number, column) in
            segments.iter().flat_map(|s| s.columns.iter().map(|column| (s.segment, column)))
        {
            let known = |cell: Option<String>| cell.unwrap_or("?".to_owned());
            grid.push([
                number.to_string(),
                column.name.clone(),
                column.ty.clone(),
                format_count(column.nulls),
                known(column.distinct.map(format_count)),
                known(column.data_bytes.map(size)),
                known(column.index_bytes.map(size)),
                column.segment_filter.unwrap_or("-").to_owned(),
                bound(&column.min),
                bound(&column.max),
                if column.distinct.is_some() {
                    encodings(&column.encodings)
                } else {
                    "damaged".to_owned()
                },
            ]);
        }
        out.grid(grid);
    }
}

pub fn show_layout(out: &mut Text, segment: usize, parts: &[Part]) {
    if parts.is_empty() {
        return;
    }
    let mut grid =
        Grid::new([("offset", Number), ("bytes", Number), ("part", Whole), ("column", Whole)]);
    for Part { offset, bytes, part, column, .. } in parts {
        grid.push([
            &format_count(*offset),
            &format_count(*bytes),
            *part,
            column.as_deref().unwrap_or(""),
        ]);
    }
    out.line(&format!("\nParts of segment {segment}"));
    out.grid(grid)
}

/// Lists the pages of one column of one segment.
pub fn show_pages(out: &mut Text, pages: &[PageReport]) {
    let Some(first) = pages.first() else { return };
    let counts = ["page", "rows", "offset", "bytes", "nulls"].map(|name| (name, Number));
    let mut grid = Grid::new(counts.into_iter().chain([
        ("min", Layout::Text),
        ("max", Layout::Text),
        ("encoding", Whole),
    ]));
    for page in pages {
        let counts =
            [page.page as u64, page.rows, page.offset, page.bytes, page.nulls].map(format_count);
        let encoding = page.encoding.clone().unwrap_or("damaged".to_owned());
        grid.push(counts.into_iter().chain([bound(&page.min), bound(&page.max), encoding]));
    }
    out.line(&format!("\nPages of {:?} in segment {}", first.column, first.segment));
    out.grid(grid)
}

pub fn show_rows(
    out: &mut Text,
    (segment, page): (usize, usize),
    PageRows { rows, deleted, .. }: &PageRows,
) -> anyhow::Result<()> {
    let Some(rows) = rows else {
        out.line(&format!(
            "\nSegment {segment} lacks these columns, which read as NULL, or is damaged"
        ));
        return Ok(());
    };
    let fields = rows.schema_ref().fields().iter();
    let columns = fields.map(|field| (field.name().as_str(), table::layout(field.data_type())));
    let mut grid = Grid::new([("row", Number)].into_iter().chain(columns));
    let columns = Cells::of_batch(rows)?;
    for row in 0..rows.num_rows() {
        let label = format!("{}{row}", if deleted.contains(row) { "(deleted) " } else { "" });
        grid.push([label].into_iter().chain(columns.iter().map(|column| table::text(column, row))));
    }
    out.line(&format!("\nRows of page {page} of segment {segment}"));
    out.grid(grid);
    Ok(())
}
