//! Finds and parses the pages of a column or of a dictionary.

use super::file::SegmentFile;
use super::{Extent, PagesMeta};
use crate::encoding::{Cursor, Encoding, IntBlock, Model, Template, TextBlock};
use crate::{Damage, MAX_PAGE_ROWS, Mask};

pub(super) const NO_NULLS: u8 = 0;
pub(super) const SOME_NULLS: u8 = 1;
pub(super) const ALL_NULL: u8 = 2;

/// A parsed page. None of its values has been decoded, unless it is under zstd.
pub struct Page<'a> {
    /// A bit for each row that is not NULL; empty if all rows are alike in that.
    validity: &'a [u8],
    /// The values, with a filler in the place of each NULL.
    pub values: PageValues<'a>,
}

/// What a page holds.
pub enum PageValues<'a> {
    /// Nothing: every row is NULL.
    Null,
    /// Integer keys, stored floats or dictionary codes.
    Ints(IntBlock<'a>),
    /// Byte strings.
    Bytes(TextBlock<'a>),
}

impl PageValues<'_> {
    /// Starts loading one row's value into the processor's cache.
    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        match self {
            Self::Null => {}
            Self::Ints(block) => block.prefetch(row),
            Self::Bytes(block) => block.prefetch(row),
        }
    }
}

impl Page<'_> {
    /// Whether any row is NULL.
    #[inline]
    pub fn has_nulls(&self) -> bool {
        !self.validity.is_empty() || matches!(self.values, PageValues::Null)
    }

    /// Those of `rows` that are not NULL.
    #[inline]
    pub fn not_null(&self, rows: &Mask) -> Mask {
        if self.has_nulls() { *rows & Mask::from_bytes(self.validity) } else { *rows }
    }

    /// The outermost encoding.
    pub fn encoding(&self) -> Encoding {
        match &self.values {
            PageValues::Null => Encoding::Null,
            PageValues::Ints(block) => block.encoding(),
            PageValues::Bytes(block) => block.encoding(),
        }
    }
}

pub(super) struct Pages<'a> {
    file: &'a SegmentFile,
    data: Extent,
    ends: IntBlock<'a>,
    model: Model<'a>,
    byte_keys: bool,
    rows: usize,
    page_rows: usize,
}

impl<'a> Pages<'a> {
    pub fn new(
        file: &'a SegmentFile,
        meta: &PagesMeta,
        byte_keys: bool,
        (rows, page_rows): (usize, usize),
    ) -> Result<Self, Damage> {
        let ends =
            IntBlock::parse(&mut Cursor(file.bytes(meta.directory)?), rows.div_ceil(page_rows))?;
        let model = Model::parse(file.bytes(meta.model)?)?;
        Ok(Self { file, data: meta.data, ends, model, byte_keys, rows, page_rows })
    }

    #[inline(always)]
    pub fn rows_in(&self, page: usize) -> usize {
        self.page_rows.min(self.rows - page * self.page_rows)
    }

    #[inline(always)]
    pub fn extent(&self, page: usize) -> Extent {
        let start = if page == 0 { 0 } else { self.ends.get(page - 1) };
        self.data.part(start as u64, self.ends.get(page).wrapping_sub(start) as usize)
    }

    /// The form of the strings, if they are stored under one.
    pub fn template(&self) -> Option<&Template> {
        if let Model::Template(template) = &self.model { Some(template) } else { None }
    }

    /// Where a row lies among pages that have no NULLs, and store every string in `width` bytes.
    #[inline(always)]
    pub fn row_extent(&self, row: usize, width: usize) -> Extent {
        const HEADER_BYTES: usize = 2;
        self.data.part((row * width + (row / MAX_PAGE_ROWS + 1) * HEADER_BYTES) as u64, width)
    }

    #[inline(always)]
    pub fn parse(&self, page: usize, extent: Extent) -> Result<Page<'a>, Damage> {
        let (mut cursor, rows) = (Cursor(self.file.bytes(extent)?), self.rows_in(page));
        let validity = match cursor.u8()? {
            NO_NULLS => &[],
            SOME_NULLS => cursor.take(rows.div_ceil(8))?,
            ALL_NULL => return Ok(Page { validity: &[], values: PageValues::Null }),
            _ => return Err(Damage::Malformed("a page's header is wrong")),
        };
        let values = match self.byte_keys {
            true => PageValues::Bytes(TextBlock::parse(&mut cursor, rows, &self.model)?),
            false => PageValues::Ints(IntBlock::parse(&mut cursor, rows)?),
        };
        Ok(Page { validity, values })
    }
}
