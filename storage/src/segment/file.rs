//! A segment's bytes: the one way in which they are fetched, and the checksums over them.
//!
//! The body is checksummed in blocks the size of a memory page, so a read verifies little more
//! than the operating system had to fetch. A block in memory is verified once.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::source::{Source, Window};
use super::{Extent, Reads};
use crate::encoding::Cursor;
use crate::fs::Location;
use crate::{Damage, Error, FORMAT_VERSION, Result, envelope};

/// How many bytes of a segment's body each checksum covers.
pub const BLOCK_BYTES: usize = 4096;
const MAGIC: &[u8; 8] = b"SKIP.SGM";
const TRAILER_BYTES: usize = 40;
/// This much is fetched with the checksums, which holds the footer of up to about 30 columns.
const LIKELY_FOOTER_BYTES: usize = 3072;

/// Seeded so that a block in another place, or from another segment, fails too.
fn block_checksum(id: u64, block: usize, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(id as u32 ^ block as u32);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

/// Appends the block checksums and the trailer to a body whose footer starts at `footer`.
pub(super) fn seal(body: &mut Vec<u8>, id: u64, footer: u64) {
    let blocks = body.chunks(BLOCK_BYTES).enumerate();
    let checksums: Vec<u8> = blocks.flat_map(|(at, bytes)| block_checksum(id, at, bytes)).collect();
    let mut trailer = [id, footer, body.len() as u64].map(u64::to_le_bytes).concat();
    trailer.extend(FORMAT_VERSION.to_le_bytes());
    trailer.extend(crc32fast::hash(&trailer).to_le_bytes());
    body.extend([&checksums[..], &trailer, MAGIC].concat());
}

/// The segment's ID and the extent of its footer, which ends the body.
fn read_trailer(tail: &[u8], file_bytes: usize) -> Result<(u64, Extent), Damage> {
    let trailer = tail.last_chunk::<TRAILER_BYTES>().ok_or(Damage::PastEnd)?;
    Damage::unless(trailer.ends_with(MAGIC), "it is cut short, or is not a segment")?;
    let mut cursor = Cursor(trailer);
    let [id, footer, body] = [cursor.i64()?, cursor.i64()?, cursor.i64()?].map(|n| n as u64);
    let version = u32::from_le_bytes(cursor.array()?);
    if cursor.array()? != crc32fast::hash(&trailer[..28]).to_le_bytes() {
        return Err(Damage::ChecksumMismatch((file_bytes - TRAILER_BYTES) as u64));
    }
    envelope::check_version(version)?;
    let size = body.checked_add(body.div_ceil(BLOCK_BYTES as u64) * 4 + TRAILER_BYTES as u64);
    Damage::unless(size == Some(file_bytes as u64) && footer <= body, "its length is wrong")?;
    Ok((id, Extent { offset: footer, len: body - footer }))
}

/// One reader's handle on an open file.
pub(super) struct SegmentFile {
    path: Arc<Path>,
    source: Source,
    id: u64,
    footer: Extent,
    /// The blocks from the checksums on.
    tail: Range<usize>,
}

#[inline(always)]
fn blocks_of(extent: Extent) -> Range<usize> {
    match extent.len {
        0 => 0..0,
        _ => extent.offset as usize / BLOCK_BYTES..(extent.end() as usize).div_ceil(BLOCK_BYTES),
    }
}

/// Bytes that an object store did not give are its failure, and no damage.
fn error(source: &Source, path: &Path, damage: Damage) -> Error {
    match source.failure().filter(|_| damage == Damage::Unreadable) {
        Some(cause) => Error::listed_file(path)(cause),
        None => damage.in_file(path),
    }
}

impl SegmentFile {
    pub fn open(location: &Location, size: Option<u64>) -> Result<Self> {
        let path = &location.path;
        let source = Source::open(location, size).map_err(Error::listed_file(path))?;
        let size = source.size();
        let blocks = size.div_ceil(BLOCK_BYTES);
        let first =
            size.saturating_sub(blocks * 4 + TRAILER_BYTES + LIKELY_FOOTER_BYTES) / BLOCK_BYTES;
        source.wish(std::iter::once(first..blocks));
        source.fetch(0..0);
        let tail = source.find(&(first..blocks)).ok_or(Damage::Unreadable);
        let (id, footer) = (tail.and_then(|tail| read_trailer(tail.bytes, size)))
            .map_err(|damage| error(&source, path, damage))?;
        let tail = footer.end() as usize / BLOCK_BYTES..blocks;
        Ok(Self { path: path.as_path().into(), source, id, footer, tail })
    }

    /// Another handle, which has wished for nothing and read nothing.
    pub fn share(&self) -> Self {
        Self {
            path: Arc::clone(&self.path),
            source: self.source.share(),
            tail: self.tail.clone(),
            ..*self
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn footer(&self) -> Extent {
        self.footer
    }

    /// The parts that follow the columns'.
    pub fn framing(&self) -> [(&'static str, Extent); 3] {
        let (body, trailer) = (self.footer.end(), self.size_bytes() - TRAILER_BYTES as u64);
        let between = |offset, end| Extent { offset, len: end - offset };
        [
            ("footer", self.footer),
            ("block checksums", between(body, trailer)),
            ("trailer", between(trailer, self.size_bytes())),
        ]
    }

    pub fn size_bytes(&self) -> u64 {
        self.source.size() as u64
    }

    pub fn held_bytes(&self) -> usize {
        self.source.held_bytes()
    }

    pub fn accumulates_copies(&self) -> bool {
        self.source.accumulates_copies()
    }

    pub fn check_intact(&self) -> Result<()> {
        if self.source.is_intact() { Ok(()) } else { Err(self.error(Damage::Unreadable)) }
    }

    pub fn error(&self, damage: Damage) -> Error {
        error(&self.source, &self.path, damage)
    }

    pub fn take_reads(&self) -> Reads {
        self.source.take_reads()
    }

    /// The bytes of `extent`, verified.
    #[inline(always)]
    pub fn bytes(&self, extent: Extent) -> Result<&[u8], Damage> {
        if extent.end() > self.footer.end() {
            return Err(Damage::PastEnd);
        }
        let (start, end) = (extent.offset as usize, extent.end() as usize);
        let (first, last) = (start / BLOCK_BYTES, end.saturating_sub(1) / BLOCK_BYTES);
        let Window { bytes, verified, .. } = self.source.mapped();
        if last <= first + 1 && verified.contains(first) & verified.contains(last) {
            return Ok(&bytes[start..end]);
        }
        if extent.len == 0 {
            return Ok(&[]);
        }
        self.verified(blocks_of(extent)).map(|window| window.get(start..end))
    }

    fn verified(&self, blocks: Range<usize>) -> Result<Window<'_>, Damage> {
        let (window, body_bytes) = (self.fetched(&blocks)?, self.footer.end() as usize);
        for block in blocks.filter(|block| !window.verified.contains(block - window.first_block)) {
            let bytes = window.get(block * BLOCK_BYTES..body_bytes.min((block + 1) * BLOCK_BYTES));
            let sum = body_bytes + block * 4;
            if block_checksum(self.id, block, bytes) != self.fetched(&self.tail)?.get(sum..sum + 4)
            {
                return Err(Damage::ChecksumMismatch((block * BLOCK_BYTES) as u64));
            }
            window.verified.add(block - window.first_block..block - window.first_block + 1);
        }
        Ok(window)
    }

    fn fetched(&self, blocks: &Range<usize>) -> Result<Window<'_>, Damage> {
        let fetch = || {
            self.source.wish(std::iter::once(blocks.clone()));
            self.fetch_wanted();
            self.source.find(blocks)
        };
        // The second try is alone, so that a bad spot on the disk takes no neighbour with it.
        self.source.find(blocks).or_else(fetch).or_else(fetch).ok_or(Damage::Unreadable)
    }

    /// Fetches all that has been wished for.
    pub fn fetch_wanted(&self) {
        self.source.fetch(self.tail.clone());
    }

    /// Whether all of `extent` has been fetched.
    #[inline]
    pub fn has_fetched(&self, extent: Extent) -> bool {
        self.source.find(&blocks_of(extent)).is_some()
    }

    /// About how many bytes of `extent` no reader has left in memory.
    pub fn unfetched_bytes(&self, extent: Extent) -> usize {
        self.source.unmapped(blocks_of(extent)) * BLOCK_BYTES
    }

    /// Has `extents` fetched in the next round.
    pub fn will_need(&self, extents: impl IntoIterator<Item = Extent>) {
        let inside = extents.into_iter().filter(|extent| extent.end() <= self.footer.end());
        self.source.wish(inside.map(blocks_of));
    }

    /// Starts loading the byte at `offset` into the processor's cache.
    #[inline(always)]
    pub fn prefetch(&self, offset: u64) {
        if let Some(byte) = self.source.mapped().bytes.get(offset as usize) {
            crate::simd::prefetch(byte);
        }
    }
}
