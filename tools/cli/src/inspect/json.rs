//! The report as one JSON object. Long lists are written as they are made.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use skipstone::inspect::{Inspector, KeyReport, Overview, PageRows, SegmentReport};

use super::Report;
use crate::output::{Cells, json};
use crate::terminal::json_for_terminal;

#[derive(Serialize)]
struct Document<'a, Pages, Parts> {
    #[serde(flatten)]
    overview: &'a Overview,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a KeyReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    segments: Option<&'a [SegmentReport]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pages: Option<Pages>,
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<Parts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<Page>,
    /// Last, to have what the lists come across.
    #[serde(serialize_with = "damage")]
    damage: &'a Inspector,
}

#[derive(Serialize)]
struct Page {
    columns: Vec<String>,
    rows: Vec<Vec<Box<RawValue>>>,
    deleted: Vec<usize>,
}

/// Lists, end to end, each made when its turn comes.
struct Joined<Lists>(Cell<Option<Lists>>);

impl<T: Serialize, Lists: Iterator<Item = skipstone::Result<Vec<T>>>> Serialize for Joined<Lists> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = serializer.serialize_seq(None)?;
        for list in self.0.take().into_iter().flatten() {
            list.map_err(S::Error::custom)?
                .iter()
                .try_for_each(|item| all.serialize_element(item))?;
        }
        all.end()
    }
}

fn damage<S: Serializer>(inspector: &&Inspector, serializer: S) -> Result<S::Ok, S::Error> {
    inspector.damage().serialize(serializer)
}

pub fn write(report: &Report<'_>) -> Result<()> {
    let Report { flags, inspector, columns, numbers, .. } = report;
    let pages = (numbers.clone())
        .flat_map(|number| columns.iter().map(move |column| inspector.pages(number, column)));
    let parts = numbers.clone().map(|number| report.layout(number));
    let document = Document {
        overview: &report.overview,
        key: report.key.as_ref(),
        segments: report.segments.as_deref(),
        pages: flags.pages.then(|| Joined(Some(pages).into())),
        layout: flags.layout.then(|| Joined(Some(parts).into())),
        page: report.page.as_ref().map(page).transpose()?,
        damage: inspector,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    json_for_terminal(&mut out, &document)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

fn page(PageRows { rows, deleted, .. }: &PageRows) -> Result<Page> {
    let mut page =
        Page { columns: Vec::new(), rows: Vec::new(), deleted: deleted.iter().collect() };
    if let Some(batch) = rows {
        page.columns =
            batch.schema_ref().fields().iter().map(|field| field.name().clone()).collect();
        let columns = Cells::of_batch(batch)?;
        let value = |column, row| {
            let mut text = Vec::new();
            json::write_value(column, row, &mut text);
            serde_json::from_slice(&text)
        };
        for row in 0..batch.num_rows() {
            page.rows
                .push(columns.iter().map(|column| value(column, row)).collect::<Result<_, _>>()?);
        }
    }
    Ok(page)
}
