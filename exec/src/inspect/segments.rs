//! One segment in detail: its columns, its pages, its bytes, and the rows of one page.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::Serialize;

use super::columns::encodings;
use super::ranges::page_zones;
use super::{Inspector, Sizes, bounds, out_of_range};
use crate::storage::encoding::{Encoding, Scratch};
use crate::storage::segment::{ColumnMeta, Extent, FilterKind, Selection};
use crate::storage::{Column, KeyArray, Mask};
use crate::{Error, Result, Value};

/// One segment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SegmentReport {
    /// Its number.
    pub segment: usize,
    /// Its file's name.
    pub file: String,
    /// Its rows, with the deleted ones.
    pub rows: u64,
    /// Those that are deleted.
    pub deleted_rows: u64,
    /// How many pages it has.
    pub page_count: u64,
    /// What its file is made of.
    pub bytes: Sizes,
    /// Whether something has been found wrong with it.
    pub damaged: bool,
    /// Those of the columns asked about that it stores. The others are NULL in it.
    pub columns: Vec<SegmentColumnReport>,
}

/// One column of one segment. Where the file cannot be read, the sizes are `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "as in `ColumnReport`")]
pub struct SegmentColumnReport {
    pub name: String,
    /// The type in which this segment stores it.
    #[serde(rename = "type")]
    pub ty: String,
    pub nulls: u64,
    pub distinct: Option<u64>,
    pub min: Value,
    pub max: Value,
    pub encodings: BTreeMap<String, u64>,
    pub data_bytes: Option<u64>,
    pub index_bytes: Option<u64>,
    /// `bloom` or `bitmap`, if it is indexed.
    pub segment_filter: Option<&'static str>,
}

/// One page of one column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "as in `ColumnReport`")]
pub struct PageReport {
    pub segment: usize,
    pub column: String,
    /// Its number in the segment.
    pub page: usize,
    pub rows: u64,
    /// Where it starts in the file.
    pub offset: u64,
    pub bytes: u64,
    /// `None` if the page is damaged.
    pub encoding: Option<String>,
    pub nulls: u64,
    pub min: Value,
    pub max: Value,
}

/// A range of a segment's file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// The segment's number.
    pub segment: usize,
    /// Where it starts.
    pub offset: u64,
    /// How long it is.
    pub bytes: u64,
    /// Its name in the format's specification.
    pub part: &'static str,
    /// The column that it belongs to, if any.
    pub column: Option<String>,
}

/// The decoded rows of one page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PageRows {
    /// Every row, in the types that the segment stores. A column that is absent or damaged is left out.
    pub rows: Option<RecordBatch>,
    /// Those that are deleted.
    pub deleted: Mask,
}

pub(super) fn encoding_name(meta: &ColumnMeta, encoding: Encoding) -> String {
    format!("{}{encoding}", if meta.dictionary.is_some() { "dictionary+" } else { "" })
}

impl Inspector {
    /// Describes segment `number`, and `columns` in it.
    pub fn segment(&self, number: usize, columns: &[Column]) -> Result<SegmentReport> {
        let entry = self.entry(number)?;
        let describe = |column: &Column| {
            let (stored, meta) = (entry.column(column.id)?.1, self.meta(number, column));
            let [min, max] = bounds(stored.zone.as_ref(), &stored.ty);
            Some(SegmentColumnReport {
                name: column.name.clone(),
                ty: stored.ty.to_string(),
                nulls: stored.zone.nulls,
                distinct: meta.map(|meta| meta.distinct),
                min,
                max,
                encodings: encodings(meta.as_slice()),
                data_bytes: meta.map(ColumnMeta::data_bytes),
                index_bytes: meta.map(ColumnMeta::index_bytes),
                segment_filter: meta.and_then(|meta| meta.index.as_ref()).map(|index| match index
                    .filter_kind
                {
                    FilterKind::Bloom => "bloom",
                    FilterKind::Bitmap { .. } => "bitmap",
                }),
            })
        };
        let path = self
            .table
            .as_ref()
            .map_or_else(|| self.path.clone(), |table| table.segment_path(number));
        Ok(SegmentReport {
            segment: number,
            file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            rows: entry.rows as u64,
            deleted_rows: (entry.rows - entry.live_rows()) as u64,
            page_count: entry.page_count() as u64,
            bytes: self.sizes(number..number + 1),
            damaged: self.is_damaged(number),
            columns: columns.iter().filter_map(describe).collect(),
        })
    }

    /// The pages of `column` in segment `number`. Each is read, for its encoding.
    pub fn pages(&self, number: usize, column: &Column) -> Result<Vec<PageReport>> {
        let entry = self.entry(number)?;
        let all: Vec<usize> = (0..entry.page_count()).collect();
        let pages: Option<Vec<PageReport>> = self.read((number, column), |reader| {
            reader.will_need(all.iter().copied());
            let describe = |(page, (nulls, [min, max])): (usize, (u64, [Value; 2]))| {
                let encoding = self.unless_damaged(number, || Ok(reader.page(page)?.encoding()));
                PageReport {
                    segment: number,
                    column: column.name.clone(),
                    page,
                    rows: entry.rows_in_page(page) as u64,
                    offset: reader.page_extent(page).offset,
                    bytes: reader.page_extent(page).len,
                    encoding: encoding.map(|encoding| encoding_name(reader.meta(), encoding)),
                    nulls,
                    min,
                    max,
                }
            };
            Ok(page_zones(reader, &all, &mut Scratch::new())?
                .into_iter()
                .enumerate()
                .map(describe)
                .collect())
        });
        Ok(pages.unwrap_or_default())
    }

    /// Every byte of segment `number`, part by part, in order.
    pub fn layout(&self, number: usize) -> Result<Vec<Part>> {
        self.entry(number)?;
        let parts = self.segments[number].iter().flat_map(|segment| segment.layout());
        let part = |(part, column, extent): (_, Option<&ColumnMeta>, Extent)| Part {
            segment: number,
            offset: extent.offset,
            bytes: extent.len,
            part,
            column: column.map(|column| column.name.clone()),
        };
        Ok(parts.map(part).collect())
    }

    /// Decodes `columns` of one page of segment `number`.
    pub fn page_rows(&self, number: usize, page: usize, columns: &[Column]) -> Result<PageRows> {
        let entry = self.entry(number)?;
        if page >= entry.page_count() {
            return Err(out_of_range("page", page, entry.page_count()));
        }
        let all = Selection::new(page, Mask::first(entry.rows_in_page(page)));
        let mut scratch = Scratch::new();
        let decode = |column: &Column| {
            let values = self.read((number, column), |reader| {
                KeyArray::widen(&reader.read(&[all], None, &mut scratch)?).map_err(Error::internal)
            });
            Some((column.name.clone(), values?))
        };
        let rows = RecordBatch::try_from_iter(columns.iter().filter_map(decode)).ok();
        Ok(PageRows { rows, deleted: self.deleted(number).map_or(Mask::NONE, |pages| pages[page]) })
    }

    /// The deleted rows of each page of segment `number`, if it has any.
    pub(super) fn deleted(&self, number: usize) -> Option<Arc<[Mask]>> {
        let table = self.table.as_ref()?;
        self.unless_damaged(number, || Ok(table.deleted(number)?))?
    }
}
