//! A segment's footer: what it holds, and where. The order of fields is part of the file format.

use serde::{Deserialize, Serialize};

use crate::encoding::Encoding;
use crate::index::{PageBlooms, Zone};
use crate::{ColumnType, Damage, Key, MAX_PAGE_ROWS, MAX_SEGMENT_PAGES};

/// A range of a file's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// Where it starts.
    pub offset: u64,
    /// How long it is.
    pub len: u64,
}

impl Extent {
    /// The `len` bytes that start `offset` bytes in.
    #[inline(always)]
    pub(crate) fn part(self, offset: u64, len: usize) -> Self {
        Self { offset: self.offset.saturating_add(offset), len: len as u64 }
    }

    /// The offset just past it.
    #[inline(always)]
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.len)
    }
}

/// The footer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentMeta {
    /// How many rows the segment has; at least one.
    pub rows: usize,
    /// How many rows each page but the last has.
    pub page_rows: usize,
    /// The columns.
    pub columns: Vec<ColumnMeta>,
}

/// One column of one segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnMeta {
    /// The column's name, so that a segment can be read without its table.
    pub name: String,
    /// The type in which this segment stores it.
    pub ty: ColumnType,
    /// The zone of all its rows.
    pub zone: Zone,
    /// About how many distinct keys it has; exact if there is a dictionary.
    pub distinct: u64,
    /// The total length of its byte strings; 0 if its keys are integers.
    pub string_bytes: u64,
    /// Its pages, which hold codes if there is a dictionary.
    pub pages: PagesMeta,
    /// Its pages' zone maps.
    pub zones: Extent,
    /// Its distinct values in ascending order, if the pages hold codes.
    pub dictionary: Option<DictionaryMeta>,
    /// Its key index, if it has one.
    pub index: Option<IndexMeta>,
}

/// A sequence of pages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PagesMeta {
    /// The pages, end to end.
    pub data: Extent,
    /// Where each page ends within `data`.
    pub directory: Extent,
    /// The tokens or the template of byte strings; empty if there is neither.
    pub model: Extent,
    /// How many pages have each encoding.
    pub encodings: Vec<(Encoding, u32)>,
}

/// A column's dictionary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DictionaryMeta {
    /// How many entries it has.
    pub entries: usize,
    /// The entries, 1,024 to a page.
    pub pages: PagesMeta,
    /// The first entry of each page.
    pub fences: Extent,
}

/// A column's key index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexMeta {
    /// The form of the segment filter.
    pub filter_kind: FilterKind,
    /// The segment filter.
    pub filter: Extent,
    /// The transposed page blooms.
    pub blooms: Extent,
}

/// The form of a segment filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FilterKind {
    /// A split-block bloom filter.
    Bloom,
    /// One bit for each integer key.
    Bitmap {
        /// The key of the first bit.
        min: i64,
    },
}

impl SegmentMeta {
    /// How many pages the segment has.
    #[inline]
    pub fn page_count(&self) -> usize {
        self.rows.div_ceil(self.page_rows)
    }

    /// How many rows `page` has.
    #[inline]
    pub fn rows_in_page(&self, page: usize) -> usize {
        self.page_rows.min(self.rows - page * self.page_rows)
    }

    pub(crate) fn check_shape(rows: usize, page_rows: usize) -> Result<(), Damage> {
        let fits = (1..=MAX_PAGE_ROWS).contains(&page_rows)
            && (1..=page_rows * MAX_SEGMENT_PAGES).contains(&rows);
        Damage::unless(fits, "a segment's row count is out of range")
    }

    /// `end` is where the footer starts.
    pub(super) fn validated(self, end: u64) -> Result<Self, Damage> {
        Self::check_shape(self.rows, self.page_rows)?;
        for column in &self.columns {
            column.zone.check(&column.ty)?;
            if column.parts().any(|(_, extent)| extent.end() > end) {
                return Err(Damage::PastEnd);
            }
            let group_bytes = (PageBlooms::GROUP_ROWS * self.page_count().div_ceil(8)) as u64;
            let whole = |index: &IndexMeta| {
                index.blooms.len > 0 && index.blooms.len.is_multiple_of(group_bytes)
            };
            Damage::unless(
                column.index.as_ref().is_none_or(whole),
                "the page blooms' size is wrong",
            )?;
            let entries = column.dictionary.as_ref().map_or(1, |dictionary| dictionary.entries);
            Damage::unless((1..=self.rows).contains(&entries), "a dictionary's size is wrong")?;
        }
        Ok(self)
    }
}

impl Zone {
    pub(crate) fn check(&self, ty: &ColumnType) -> Result<(), Damage> {
        let fits = |key: &Key| matches!(key, Key::Bytes(_)) == ty.has_byte_keys();
        let bounded =
            self.bounds.as_ref().is_none_or(|(min, max)| fits(min) && fits(max) && min <= max);
        Damage::unless(ty.is_valid() && bounded, "a column's type or bounds are wrong")
    }
}

impl PagesMeta {
    fn extents(&self) -> [Extent; 3] {
        [self.data, self.directory, self.model]
    }

    fn size_bytes(&self) -> u64 {
        self.extents().iter().fold(0, |sum, e| sum.saturating_add(e.len))
    }
}

impl ColumnMeta {
    /// Its parts of the file, each with its name in the format's specification.
    pub(super) fn parts(&self) -> impl Iterator<Item = (&'static str, Extent)> {
        let own = ["pages", "page directory", "text model"].into_iter().zip(self.pages.extents());
        let dictionary = self.dictionary.iter().flat_map(|dictionary| {
            let names = ["dictionary pages", "dictionary directory", "dictionary text model"];
            names.into_iter().zip(dictionary.pages.extents()).chain([("fences", dictionary.fences)])
        });
        let index = (self.index.iter())
            .flat_map(|index| [("segment filter", index.filter), ("page blooms", index.blooms)]);
        own.chain([("page zone maps", self.zones)]).chain(dictionary).chain(index)
    }

    /// The bytes of its pages and dictionary, with their directories.
    pub fn data_bytes(&self) -> u64 {
        let dictionary = self.dictionary.as_ref();
        let dictionary =
            dictionary.map_or(0, |d| d.pages.size_bytes().saturating_add(d.fences.len));
        self.pages.size_bytes().saturating_add(dictionary)
    }

    /// The bytes of its segment filter and page blooms.
    pub fn index_bytes(&self) -> u64 {
        self.index.as_ref().map_or(0, |index| index.filter.len.saturating_add(index.blooms.len))
    }
}
