//! Segments: immutable files of up to 1,024 pages, column by column, with their indexes.
//!
//! Opening one reads its footer and nothing that grows with its pages. All else is read in place,
//! on demand, and checked against its checksum the first time that it is.

mod blocks;
mod column;
mod dictionary;
mod file;
mod meta;
mod pages;
mod search;
mod source;
mod verify;
mod write;

use std::path::Path;
use std::sync::Arc;

pub use column::{ColumnReader, Reading, Selection};
pub use dictionary::Dictionary;
pub use file::BLOCK_BYTES;
pub use meta::{ColumnMeta, DictionaryMeta, Extent, FilterKind, IndexMeta, PagesMeta, SegmentMeta};
pub use pages::{Page, PageValues};
pub use source::Reads;
pub(crate) use write::{EncodedSegment, IndexRule, encode_segment};
pub use write::{could_be_keys, named_like_a_key};

use crate::index::SegmentFilter;
use crate::{KeyRef, Location, Mask, Result, envelope};
use file::SegmentFile;

/// A dictionary this small is fetched with its column's directory, to save waiting for it later.
const SMALL_DICTIONARY_BYTES: u64 = 2 * BLOCK_BYTES as u64;

/// One reader's handle on an open segment file.
///
/// The `will_` methods name what it is about to read, so that much can be fetched in one round.
pub struct Segment {
    file: SegmentFile,
    meta: Arc<SegmentMeta>,
}

impl Segment {
    /// Maps the file and reads its footer.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        Self::open_sized(&location.into(), None)
    }

    /// Knowing its `size`, an object store can be asked for its end alone.
    pub(crate) fn open_sized(location: &Location, size: Option<u64>) -> Result<Self> {
        let file = SegmentFile::open(location, size)?;
        let meta = file.bytes(file.footer()).and_then(envelope::parse::<SegmentMeta>);
        let meta = meta
            .and_then(|meta| meta.validated(file.footer().offset))
            .map_err(|damage| file.error(damage))?;
        Ok(Self { file, meta: Arc::new(meta) })
    }

    /// Another handle on the same file, which counts its own [`Reads`].
    pub fn share(&self) -> Self {
        Self { file: self.file.share(), meta: Arc::clone(&self.meta) }
    }

    /// What this handle has had to fetch since the last call.
    pub fn take_reads(&self) -> Reads {
        self.file.take_reads()
    }

    /// About how much memory it keeps, apart from any mapping.
    pub(crate) fn held_bytes(&self) -> usize {
        self.file.held_bytes()
    }

    /// Whether all that is read of it stays in memory, as opposed to being mapped.
    pub(crate) fn accumulates_copies(&self) -> bool {
        self.file.accumulates_copies()
    }

    /// Fails if the file was truncated, or became unreadable, while it was mapped. Blocks that were
    /// verified before then read as zeros, so call this after reading and before using the values.
    pub fn check_intact(&self) -> Result<()> {
        self.file.check_intact()
    }

    /// Whether this process has fetched all of `extent`.
    pub fn has_fetched(&self, extent: Extent) -> bool {
        self.file.has_fetched(extent)
    }

    /// Fetches all that has been named so far, without waiting for some of it to be needed.
    pub fn fetch_wanted(&self) {
        self.file.fetch_wanted();
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The random number that the manifest knows the segment by.
    pub fn id(&self) -> u64 {
        self.file.id()
    }

    /// The file's size.
    pub fn size_bytes(&self) -> u64 {
        self.file.size_bytes()
    }

    /// The footer: rows, columns, and where each part lies.
    pub fn meta(&self) -> &SegmentMeta {
        &self.meta
    }

    /// Where the footer lies. Only block checksums and the trailer follow it.
    pub fn footer_extent(&self) -> Extent {
        self.file.footer()
    }

    /// The parts of the file that are not empty, in order, each with its name in the format's
    /// specification and any column that it belongs to.
    pub fn layout(&self) -> Vec<(&'static str, Option<&ColumnMeta>, Extent)> {
        let columns = self.meta.columns.iter();
        let parts = columns.flat_map(|column| {
            column.parts().map(move |(name, extent)| (name, Some(column), extent))
        });
        let framing = self.file.framing().map(|(name, extent)| (name, None, extent));
        let mut parts: Vec<_> = parts.chain(framing).filter(|part| part.2.len > 0).collect();
        parts.sort_by_key(|part| part.2.offset);
        parts
    }

    /// All the segment's pages.
    pub fn pages(&self) -> Mask {
        Mask::first(self.meta.page_count())
    }

    /// A reader for the column at `position` in [`SegmentMeta::columns`].
    pub fn column(&self, position: usize) -> Result<ColumnReader<'_>> {
        ColumnReader::new(self, &self.meta.columns[position])
    }

    /// All of it is about to be read.
    pub(crate) fn will_read_all(&self) {
        self.file.will_need([Extent { offset: 0, len: self.file.footer().end() }]);
    }

    /// The column at `position` is about to get a reader.
    pub fn will_read(&self, position: usize) {
        let ColumnMeta { pages, dictionary, .. } = &self.meta.columns[position];
        self.file.will_need([pages.directory, pages.model]);
        if let Some(DictionaryMeta { pages, .. }) = dictionary {
            let small = Some(pages.data).filter(|data| data.len <= SMALL_DICTIONARY_BYTES);
            self.file.will_need([pages.directory, pages.model].into_iter().chain(small));
        }
    }

    /// The column's pages are about to be pruned, perhaps by some `keys` with their hashes.
    pub fn will_prune<'k>(&self, position: usize, keys: impl Iterator<Item = (KeyRef<'k>, u64)>) {
        self.will_read(position);
        let ColumnMeta { zones, dictionary, index, .. } = &self.meta.columns[position];
        self.file.will_need(dictionary.iter().map(|dictionary| dictionary.fences).chain([*zones]));
        if let Some(index) = index.as_ref().filter(|index| !self.file.has_fetched(index.filter)) {
            self.file.will_need(keys.map(|(key, hash)| SegmentFilter::part_for(index, key, hash)));
        }
    }
}
