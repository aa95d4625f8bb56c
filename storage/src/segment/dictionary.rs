//! A segment's dictionary: a column's distinct values in ascending order, apart from its pages.
//!
//! Codes sort as the values do, so a test on values becomes a test on codes, and finding a key's
//! code reads one page of entries.

use std::cell::OnceCell;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use super::pages::Pages;
use super::search::search_blocks;
use super::{BLOCK_BYTES, ColumnReader, DictionaryMeta, PageValues};
use crate::encoding::{Cursor, IntBlock, KeyFilter, Model, Scratch, Template, TextBlock};
use crate::key::{Strings, int_array};
use crate::{Damage, KeyRef, MAX_PAGE_ROWS, Mask, Result};

/// How many entries are asked of the processor's cache before the first is waited for.
const LOOKAHEAD: usize = 32;

/// A stored dictionary, read in place.
pub struct Dictionary<'r, 'a> {
    column: &'r ColumnReader<'a>,
    meta: &'a DictionaryMeta,
    pages: Pages<'a>,
    parsed: Vec<OnceCell<Box<PageValues<'a>>>>,
}

impl<'r, 'a> Dictionary<'r, 'a> {
    pub(super) fn new(column: &'r ColumnReader<'a>, meta: &'a DictionaryMeta) -> Result<Self> {
        let (file, byte_keys) = (&column.segment.file, column.meta().ty.has_byte_keys());
        let pages = Pages::new(file, &meta.pages, byte_keys, (meta.entries, MAX_PAGE_ROWS));
        let parsed = (0..meta.entries.div_ceil(MAX_PAGE_ROWS)).map(|_| OnceCell::new()).collect();
        Ok(Self {
            column,
            meta,
            pages: pages.map_err(|damage| column.damaged(None, damage))?,
            parsed,
        })
    }

    /// How many entries there are.
    pub fn entries(&self) -> usize {
        self.meta.entries
    }

    #[inline(always)]
    fn page(&self, page: usize) -> Result<&PageValues<'a>, Damage> {
        self.parsed[page].get().map_or_else(|| self.parse(page), |values| Ok(values))
    }

    fn parse(&self, page: usize) -> Result<&PageValues<'a>, Damage> {
        match self.pages.parse(page, self.pages.extent(page))?.values {
            PageValues::Null => Err(Damage::Malformed("a dictionary holds NULL")),
            values => Ok(self.parsed[page].get_or_init(|| Box::new(values))),
        }
    }

    fn located<T>(&self, outcome: Result<T, Damage>) -> Result<T> {
        outcome.map_err(|damage| self.column.damaged(None, damage))
    }

    /// Counts the bytes of `entries` entries as read.
    fn count_entries(&self, entries: usize) {
        let share = entries.min(self.meta.entries) as u64;
        self.column
            .count_bytes(self.meta.pages.data.len.saturating_mul(share) / self.meta.entries as u64);
    }

    /// Has `pages` fetched together.
    fn will_need(&self, pages: Mask) {
        let extents = || pages.iter().map(|page| self.pages.extent(page));
        self.column.will_need_parts(self.meta.pages.data, extents());
        extents().for_each(|page| self.column.segment.file.prefetch(page.offset));
    }

    /// Has the entries of `codes`, which must exist, fetched together.
    pub(super) fn will_fetch(&self, codes: &[i64]) {
        let data = self.meta.pages.data;
        // With many codes a block, finding out which blocks they spare would take longer than it saves.
        match self.pages.template() {
            _ if codes.len() > 4 * (data.len as usize).div_ceil(BLOCK_BYTES) => {
                self.column.segment.file.will_need([data])
            }
            Some(template) => {
                let extent = |&code: &i64| self.pages.row_extent(code as usize, template.width());
                self.column.will_need_parts(data, codes.iter().map(extent));
            }
            None => {
                self.will_need(codes.iter().map(|&code| code as usize / MAX_PAGE_ROWS).collect())
            }
        }
    }

    /// For each of `keys`, its code, or else the code of the next greater entry.
    pub fn search(
        &self,
        keys: &[KeyRef<'_>],
        scratch: &mut Scratch,
    ) -> Result<Vec<Result<usize, usize>>> {
        let mut cursor = Cursor(self.column.index_bytes(self.meta.fences)?);
        let fences = self.located(match self.column.meta().ty.has_byte_keys() {
            true => TextBlock::parse(&mut cursor, self.parsed.len(), &Model::None)
                .map(PageValues::Bytes),
            false => IntBlock::parse(&mut cursor, self.parsed.len()).map(PageValues::Ints),
        })?;
        let in_fences =
            search_blocks(keys, |_| Ok((&fences, self.parsed.len())), &mut scratch.strings);
        // A key before the first fence is searched for in the first page, and comes before it too.
        let page = |found: Result<usize, usize>| found.unwrap_or_else(|next| next.max(1) - 1);
        let pages: Vec<usize> = self.located(in_fences)?.into_iter().map(page).collect();
        self.count_entries(keys.len());
        self.will_need(pages.iter().copied().collect());
        let block = |key: usize| Ok((self.page(pages[key])?, self.pages.rows_in(pages[key])));
        let in_pages = self.located(search_blocks(keys, block, &mut scratch.strings))?;
        let in_all = |(found, page): (Result<usize, usize>, &usize)| {
            let code = |row| page * MAX_PAGE_ROWS + row;
            found.map(code).map_err(code)
        };
        Ok(in_pages.into_iter().zip(&pages).map(in_all).collect())
    }

    /// The codes of the entries that pass a test, as one mask for each 1,024 codes.
    pub fn filter(&self, scratch: &mut Scratch, test: &dyn KeyFilter) -> Result<Vec<Mask>> {
        self.count_entries(self.meta.entries);
        self.will_need(Mask::first(self.parsed.len()));
        let filter_page = |page| {
            let all = Mask::first(self.pages.rows_in(page));
            match self.page(page)? {
                PageValues::Ints(block) => {
                    Ok(block.filter(&all, scratch, |values| test.test_ints(values)))
                }
                PageValues::Bytes(block) => block.filter(all, scratch, test),
                PageValues::Null => Ok(Mask::NONE),
            }
        };
        self.located((0..self.parsed.len()).map(filter_page).collect())
    }

    /// Every entry, in order of code.
    pub fn values(&self, scratch: &mut Scratch) -> Result<ArrayRef> {
        self.will_need(Mask::first(self.parsed.len()));
        self.collect(self.meta.entries, None, |ints, strings| {
            (0..self.parsed.len()).try_for_each(|page| match self.page(page)? {
                PageValues::Bytes(block) => {
                    block.gather(&Mask::first(self.pages.rows_in(page)), strings)
                }
                PageValues::Ints(block) => {
                    ints.extend_from_slice(block.decode(scratch));
                    Ok(())
                }
                PageValues::Null => Ok(()),
            })
        })
    }

    /// The entries of `codes`.
    pub fn fetch(&self, codes: &[i64], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        self.column.check_codes(codes, self.meta.entries)?;
        self.will_fetch(codes);
        if let Some(template) = self.pages.template() {
            return self.fetch_templated(template, codes, nulls);
        }
        let page_of = |code: i64| code as usize / MAX_PAGE_ROWS;
        self.collect(codes.len(), nulls, |ints, strings| {
            let mut entries = Vec::with_capacity(LOOKAHEAD);
            for codes in codes.chunks(LOOKAHEAD) {
                for &code in codes {
                    let (page, row) = (self.page(page_of(code))?, code as usize % MAX_PAGE_ROWS);
                    page.prefetch(row);
                    entries.push((page, row));
                }
                for entry in entries.drain(..) {
                    match entry {
                        (PageValues::Ints(block), row) => ints.push(block.get(row)),
                        (PageValues::Bytes(block), row) => block.append(row, strings)?,
                        (PageValues::Null, _) => {}
                    }
                }
            }
            Ok(())
        })
    }

    /// Entries of one size are found without their pages' headers, so only their own blocks are read.
    fn fetch_templated(
        &self,
        template: &Template,
        codes: &[i64],
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let (file, width) = (&self.column.segment.file, template.width());
        let extent = |&code: &i64| self.pages.row_extent(code as usize, width);
        self.collect(codes.len(), nulls, |_, strings| {
            codes.iter().take(LOOKAHEAD).for_each(|code| file.prefetch(extent(code).offset));
            for (at, code) in codes.iter().enumerate() {
                if let Some(ahead) = codes.get(at + LOOKAHEAD) {
                    file.prefetch(extent(ahead).offset);
                }
                template.expand(file.bytes(extent(code))?, strings);
            }
            Ok(())
        })
    }

    /// The `count` entries that `decode` appends to whichever list suits the column's type.
    fn collect(
        &self,
        count: usize,
        nulls: Option<NullBuffer>,
        decode: impl FnOnce(&mut Vec<i64>, &mut Strings) -> Result<(), Damage>,
    ) -> Result<ArrayRef> {
        self.count_entries(count);
        let ty = &self.column.meta().ty;
        if ty.has_byte_keys() {
            let mut strings = self.column.room_for_strings(count);
            self.located(decode(&mut Vec::new(), &mut strings))?;
            return self.column.bytes_array(strings, nulls);
        }
        let mut ints = Vec::with_capacity(count);
        self.located(decode(&mut ints, &mut Strings::default()))?;
        Ok(int_array(ty, ints.into(), nulls))
    }
}
