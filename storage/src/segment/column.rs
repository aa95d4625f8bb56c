//! Reads one column of one segment: its indexes, its pages, and chosen rows as Arrow arrays.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, DictionaryArray, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};

use super::pages::Pages;
use super::{ColumnMeta, Dictionary, Extent, Page, PageValues, Segment};
use crate::encoding::{KeyFilter, Scratch, min_max};
use crate::index::{PageBlooms, PageZones, SegmentFilter};
use crate::key::{Strings, binary_array, int_array, stored_float_key};
use crate::{ColumnType, Damage, Error, Mask, Result};

/// How many pages ahead of the one being read are loaded into the processor's cache: few if much of
/// each is wanted, and many if only a row or two.
const PREFETCH_PAGES: [usize; 2] = [4, 16];

/// Some rows of one page.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    /// The page.
    pub page: usize,
    /// The rows.
    pub rows: Mask,
    /// How many rows that is.
    pub count: usize,
}

impl Selection {
    /// `rows` of `page`.
    #[inline]
    pub fn new(page: usize, rows: Mask) -> Self {
        Self { page, rows, count: rows.count() }
    }
}

const NO_ENTRY: &str = "a code has no dictionary entry";

/// A read of some rows, perhaps half done.
pub enum Reading {
    /// Their values.
    Done(ArrayRef),
    /// Their dictionary codes.
    Codes(Int64Array),
}

/// One thread's view of one column of one segment. It is cheap to make.
pub struct ColumnReader<'a> {
    pub(super) segment: &'a Segment,
    meta: &'a ColumnMeta,
    pages: Pages<'a>,
    pages_touched: RefCell<Mask>,
    bytes_read: Cell<u64>,
}

impl<'a> ColumnReader<'a> {
    pub(super) fn new(segment: &'a Segment, meta: &'a ColumnMeta) -> Result<Self> {
        let byte_keys = meta.ty.has_byte_keys() && meta.dictionary.is_none();
        let shape = (segment.meta.rows, segment.meta.page_rows);
        let pages = Pages::new(&segment.file, &meta.pages, byte_keys, shape)
            .map_err(|damage| corrupt(segment, meta, None, damage))?;
        Ok(Self {
            segment,
            meta,
            pages,
            pages_touched: RefCell::default(),
            bytes_read: Cell::new(0),
        })
    }

    /// What the footer says of the column.
    #[inline]
    pub fn meta(&self) -> &'a ColumnMeta {
        self.meta
    }

    /// The bytes of pages, dictionary entries and indexes that this reader has used.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.get()
    }

    #[inline(always)]
    pub(super) fn count_bytes(&self, bytes: u64) {
        self.bytes_read.set(self.bytes_read.get().wrapping_add(bytes));
    }

    #[cold]
    pub(super) fn damaged(&self, page: Option<usize>, damage: Damage) -> Error {
        corrupt(self.segment, self.meta, page, damage)
    }

    #[inline(always)]
    pub(crate) fn index_bytes(&self, extent: Extent) -> Result<&'a [u8]> {
        self.count_bytes(extent.len);
        self.segment.file.bytes(extent).map_err(|damage| self.damaged(None, damage))
    }

    #[inline(always)]
    pub(crate) fn prefetch_index(&self, extent: Extent) {
        for offset in [0, extent.len.saturating_sub(1)] {
            self.segment.file.prefetch(extent.offset.wrapping_add(offset));
        }
    }

    /// The zone maps of the pages.
    pub fn zones(&self, scratch: &mut Scratch) -> Result<PageZones<'a>> {
        let byte_keys = self.meta.ty.has_byte_keys() && self.meta.dictionary.is_none();
        let shape = (self.segment.meta.rows, self.segment.meta.page_rows);
        PageZones::parse(self.index_bytes(self.meta.zones)?, byte_keys, shape, scratch)
            .map_err(|damage| self.damaged(None, damage))
    }

    /// The segment filter and the page blooms, if the column is indexed.
    pub fn index(&self) -> Option<(SegmentFilter<'_, 'a>, PageBlooms<'_, 'a>)> {
        let index = self.meta.index.as_ref()?;
        Some((
            SegmentFilter { column: self, index },
            PageBlooms::new(self, index.blooms, self.segment.meta.page_count()),
        ))
    }

    /// The dictionary, if the pages hold codes.
    pub fn dictionary(&self) -> Result<Option<Dictionary<'_, 'a>>> {
        self.meta.dictionary.as_ref().map(|meta| Dictionary::new(self, meta)).transpose()
    }

    /// Where `page` lies in the file.
    pub fn page_extent(&self, page: usize) -> Extent {
        self.pages.extent(page)
    }

    /// Has `pages` fetched in the segment's next round of reads.
    pub fn will_need(&self, pages: impl Iterator<Item = usize>) {
        self.will_need_parts(self.meta.pages.data, pages.map(|page| self.pages.extent(page)));
    }

    /// The same for `parts` of `whole`, which are not even listed if all that has been fetched.
    pub(crate) fn will_need_parts(&self, whole: Extent, parts: impl Iterator<Item = Extent>) {
        if !self.segment.file.has_fetched(whole) {
            self.segment.file.will_need(parts);
        }
    }

    /// About how many bytes of `extent` this process has yet to fetch and verify.
    pub fn unfetched_bytes(&self, extent: Extent) -> usize {
        self.segment.file.unfetched_bytes(extent)
    }

    /// Starts loading the part of a page that `selection` needs into the processor's cache.
    #[inline]
    pub fn prefetch(&self, selection: &Selection) {
        let extent = self.pages.extent(selection.page);
        let (file, rows) = (&self.segment.file, self.pages.rows_in(selection.page) as u64);
        file.prefetch(extent.offset);
        if selection.count as u64 * 64 < extent.len {
            // Rows lie about in proportion, which saves waiting for the header to say exactly.
            let row_bytes = extent.len.saturating_mul(1024) / rows;
            for row in selection.rows.iter() {
                let offset = row_bytes.wrapping_mul(row as u64) / 1024 + 8;
                file.prefetch(extent.offset.wrapping_add(offset));
            }
        } else {
            for line in 1..(extent.len / 64).min(64) + 1 {
                file.prefetch(extent.offset.wrapping_add(line * 64));
            }
        }
    }

    /// Verifies and parses `page`.
    #[inline(always)]
    pub fn page(&self, page: usize) -> Result<Page<'a>> {
        let extent = self.pages.extent(page);
        let mut touched = self.pages_touched.borrow_mut();
        if !touched.contains(page) {
            touched.insert(page);
            self.count_bytes(extent.len);
        }
        self.pages.parse(page, extent).map_err(|damage| self.damaged(Some(page), damage))
    }

    /// Calls `visit` with each selection and its page, loading pages ahead of their use.
    #[inline(always)]
    fn for_each_page(
        &self,
        selections: &[Selection],
        mut visit: impl FnMut(&Selection, &Page<'a>) -> Result<(), Damage>,
    ) -> Result<Option<NullBuffer>> {
        self.will_need(selections.iter().map(|selection| selection.page));
        let rows = selections.iter().map(|selection| selection.count).sum();
        let lead = PREFETCH_PAGES[usize::from(rows < selections.len() * 8)];
        selections.iter().take(lead).for_each(|early| self.prefetch(early));
        let mut nulls = NullBufferBuilder::new(rows);
        for (at, selection) in selections.iter().enumerate() {
            if let Some(ahead) = selections.get(at + lead) {
                self.prefetch(ahead);
            }
            let page = self.page(selection.page)?;
            if page.has_nulls() {
                let valid = selection.rows.extract(&page.not_null(&selection.rows)).to_bytes();
                let valid = BooleanBuffer::new(valid.into(), 0, selection.count);
                nulls.append_buffer(&NullBuffer::new(valid));
            } else {
                nulls.append_n_non_nulls(selection.count);
            }
            visit(selection, &page).map_err(|damage| self.damaged(Some(selection.page), damage))?;
        }
        Ok(nulls.finish())
    }

    /// Those of `page`'s `rows` that pass a test, and those that are NULL.
    ///
    /// If there is a dictionary, the test is given codes.
    #[inline]
    pub fn filter(
        &self,
        (page, rows): (usize, &Mask),
        scratch: &mut Scratch,
        test: &dyn KeyFilter,
    ) -> Result<(Mask, Mask)> {
        let parsed = self.page(page)?;
        let valid = parsed.not_null(rows);
        let passed = match &parsed.values {
            PageValues::Null => Mask::NONE,
            PageValues::Ints(block) if self.meta.ty.is_float() => {
                block.filter(&valid, scratch, |values| {
                    values.iter_mut().for_each(|value| *value = stored_float_key(*value));
                    test.test_ints(values)
                })
            }
            PageValues::Ints(block) => (test
                .ranges()
                .and_then(|ranges| block.within(&valid, ranges)))
            .unwrap_or_else(|| block.filter(&valid, scratch, |values| test.test_ints(values))),
            PageValues::Bytes(block) => block
                .filter(valid, scratch, test)
                .map_err(|damage| self.damaged(Some(page), damage))?,
        };
        Ok((passed, *rows - valid))
    }

    fn read_ints(&self, selections: &[Selection], scratch: &mut Scratch) -> Result<Int64Array> {
        let mut values = Vec::with_capacity(selections.iter().map(|s| s.count).sum());
        let nulls =
            self.for_each_page(selections, |&Selection { ref rows, count, .. }, page| {
                match &page.values {
                    PageValues::Ints(block) => {
                        values.extend_from_slice(block.gather(rows, count, scratch))
                    }
                    _ => values.resize(values.len() + count, 0),
                }
                Ok(())
            })?;
        Ok(Int64Array::new(values.into(), nulls))
    }

    /// The values of the selected rows, as [`ColumnType::to_narrow_arrow`] has it.
    ///
    /// If the caller keeps the result of [`Dictionary::values`] and passes it as `entries`, this
    /// gives a dictionary array over them instead.
    pub fn read(
        &self,
        selections: &[Selection],
        entries: Option<&ArrayRef>,
        scratch: &mut Scratch,
    ) -> Result<ArrayRef> {
        self.finish_read(self.begin_read(selections, entries, scratch)?)
    }

    /// [`ColumnReader::read`], up to where it would fetch dictionary entries. Beginning several
    /// columns before finishing any has all their entries fetched in one round.
    pub fn begin_read(
        &self,
        selections: &[Selection],
        entries: Option<&ArrayRef>,
        scratch: &mut Scratch,
    ) -> Result<Reading> {
        let Some(meta) = &self.meta.dictionary else {
            return self.read_plain(selections, scratch).map(Reading::Done);
        };
        let codes = self.read_ints(selections, scratch)?;
        self.check_codes(codes.values(), entries.map_or(meta.entries, |entries| entries.len()))?;
        if let Some(entries) = entries {
            return Ok(Reading::Done(coded_array(codes, entries)));
        }
        if !self.segment.has_fetched(meta.pages.data) {
            Dictionary::new(self, meta)?.will_fetch(codes.values());
        }
        Ok(Reading::Codes(codes))
    }

    /// The values that [`ColumnReader::begin_read`] began to read.
    pub fn finish_read(&self, reading: Reading) -> Result<ArrayRef> {
        match reading {
            Reading::Done(values) => Ok(values),
            Reading::Codes(codes) => (self.dictionary()?)
                .ok_or_else(|| self.damaged(None, Damage::Malformed(NO_ENTRY)))?
                .fetch(codes.values(), codes.nulls().cloned()),
        }
    }

    pub(super) fn check_codes(&self, codes: &[i64], entries: usize) -> Result<()> {
        let (min, max) = min_max(codes);
        let known = codes.is_empty() || (min >= 0 && max < entries as i64);
        Damage::unless(known, NO_ENTRY).map_err(|damage| self.damaged(None, damage))
    }

    fn read_plain(&self, selections: &[Selection], scratch: &mut Scratch) -> Result<ArrayRef> {
        if !self.meta.ty.has_byte_keys() {
            let (_, values, nulls) = self.read_ints(selections, scratch)?.into_parts();
            return Ok(int_array(&self.meta.ty, values, nulls));
        }
        let mut strings = self.room_for_strings(selections.iter().map(|s| s.count).sum());
        let nulls = self.for_each_page(selections, |selection, page| match &page.values {
            PageValues::Bytes(block) if !page.has_nulls() => {
                block.gather(&selection.rows, &mut strings)
            }
            // A NULL's filler need not be valid text, so it is left undecoded.
            PageValues::Bytes(block) => {
                let valid = page.not_null(&selection.rows);
                selection.rows.iter().try_for_each(|row| {
                    if valid.contains(row) {
                        return block.append(row, &mut strings);
                    }
                    strings.end(0);
                    Ok(())
                })
            }
            _ => {
                (0..selection.count).for_each(|_| strings.end(0));
                Ok(())
            }
        })?;
        self.bytes_array(strings, nulls)
    }

    pub(super) fn room_for_strings(&self, count: usize) -> Strings {
        let mean = (self.meta.string_bytes as usize).div_ceil(self.segment.meta.rows).min(4096);
        Strings::with_capacity(count, count * mean + count * mean / 16)
    }

    pub(super) fn bytes_array(
        &self,
        strings: Strings,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let array = strings.check_lengths().and_then(|()| match &self.meta.ty {
            ColumnType::Text => strings.into_text(nulls),
            other => binary_array(other, strings.into_binary(nulls)),
        });
        array.map_err(|damage| self.damaged(None, damage))
    }
}

/// `codes` must all be positions in `entries`.
#[expect(unsafe_code, reason = "Arrow's own check of the codes takes longer than decoding them")]
fn coded_array(codes: Int64Array, entries: &ArrayRef) -> ArrayRef {
    // SAFETY: the one caller has just compared the smallest and largest code with `entries.len()`.
    Arc::new(unsafe { DictionaryArray::new_unchecked(codes, Arc::clone(entries)) })
}

fn corrupt(segment: &Segment, meta: &ColumnMeta, page: Option<usize>, damage: Damage) -> Error {
    match segment.file.error(damage) {
        Error::Corrupt { file, damage, .. } => {
            Error::Corrupt { file, column: Some(meta.name.clone()), page, damage }
        }
        other => other,
    }
}
