//! Gets blocks of a file into memory, in few rounds of merged requests.
//!
//! Wishes cost nothing until some bytes are needed that are not there. Then they all go out together.
//! Mapped blocks serve every later reader, but mapping a lone block costs four times as much as
//! copying it, so the reader that opened the file takes copies of those, which end with it.
//! From an object store there are only copies, and all readers share them. So too for a local file
//! when the process can map no more.

use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::BLOCK_BYTES;
use super::blocks::{Blocks, merged};
use crate::fs::{Contents, Copier, FileSystem, Location, MIN_MAPPED_BYTES};
use crate::remote::{MAX_REQUESTS, Object, Request, Store};

/// The longest range, and the largest round, that is copied.
const MAX_COPIED_BLOCKS: [usize; 2] = [16, 512];
/// A lookup takes fewer rounds than this. Other readers go on by mapping, as copies are slow to find.
const MAX_COPIED_ROUNDS: usize = 6;
/// A round of more ranges than can be under way at once also fetches gaps of up to this many blocks.
const MAX_REMOTE_GAP: usize = 8;
/// What a round of copies counts as at least, since each makes the others slower to find.
const ROUND_BYTES: usize = 64 << 10;

/// What was asked of the file system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// How often a reader had to wait for bytes before it could go on.
    pub rounds: u64,
    /// The ranges of bytes asked for, after merging.
    pub requests: u64,
    /// Their total length.
    pub bytes: u64,
}

/// Some blocks in memory.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub first_block: usize,
    pub bytes: &'a [u8],
    /// Those that have matched their checksums, counted from the first.
    pub verified: &'a Blocks,
}

impl<'a> Window<'a> {
    /// The bytes at these offsets in the file.
    #[inline(always)]
    pub fn get(&self, range: Range<usize>) -> &'a [u8] {
        &self.bytes[range.start - self.first_block * BLOCK_BYTES..][..range.len()]
    }
}

/// One reader's access to a file.
pub(super) struct Source {
    shared: Arc<Mapping>,
    copier: Option<Copier>,
    copies: OnceLock<Box<Round>>,
    wishes: Mutex<(Vec<Range<usize>>, Reads)>,
    /// Why the object store failed it, after which it asks for no more.
    failure: OnceLock<io::Error>,
}

struct Mapping {
    /// Empty if the file is `remote`.
    contents: Contents,
    /// Whether any block has been fetched through the mapping, as opposed to copied.
    has_mapped_blocks: AtomicBool,
    fetched: Blocks,
    verified: Blocks,
    remote: Option<(Object, OnceLock<Box<Round>>)>,
}

/// The copies of one round in ascending order, and the rounds after it.
struct Round(Vec<Copied>, OnceLock<Box<Round>>);

struct Copied {
    blocks: Range<usize>,
    bytes: Vec<u8>,
    verified: Blocks,
}

impl From<(Range<usize>, Vec<u8>)> for Copied {
    fn from((blocks, bytes): (Range<usize>, Vec<u8>)) -> Self {
        Self { verified: Blocks::with_room(blocks.len()), blocks, bytes }
    }
}

/// A file system whose files are read by range, like the objects of a store.
struct UnmappedFiles(Arc<dyn FileSystem>);

impl Store for UnmappedFiles {
    fn get(&self, requests: Vec<Request>) -> io::Result<Vec<Vec<u8>>> {
        let read_request = |(path, range): Request| match range {
            Some(range) => self.0.read_range(&path, range),
            None => self.0.read(&path),
        };
        requests.into_iter().map(read_request).collect()
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.0.list(dir)
    }
}

impl Source {
    pub fn open(Location { fs, path }: &Location, size: Option<u64>) -> io::Result<Self> {
        let open_object = |store, size: u64| {
            let object = Object { store, path: path.clone(), size: size as usize };
            Self::new(Vec::new().into(), Some(object))
        };
        if let (Some(store), Some(size @ MIN_MAPPED_BYTES..)) = (fs.store(), size) {
            return Ok(open_object(Arc::clone(store), size));
        }
        match fs.map(path) {
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => Ok(match size {
                Some(size) => open_object(Arc::new(UnmappedFiles(Arc::clone(fs))), size),
                None => Self::new(fs.read(path)?.into(), None),
            }),
            mapped => Ok(Self::new(mapped?, None)),
        }
    }

    fn new(mut contents: Contents, object: Option<Object>) -> Self {
        let (copier, blocks) = (contents.take_copier(), contents.len().div_ceil(BLOCK_BYTES));
        let (fetched, verified) = (Blocks::with_room(blocks), Blocks::with_room(blocks));
        let mut reads = Reads::default();
        if contents.is_whole() && object.is_none() {
            fetched.add(0..blocks);
            reads = Reads { rounds: 1, requests: 1, bytes: contents.len() as u64 };
        }
        let remote = object.map(|object| (object, OnceLock::new()));
        let shared = Arc::new(Mapping {
            contents,
            has_mapped_blocks: AtomicBool::new(false),
            fetched,
            verified,
            remote,
        });
        let (copies, failure) = Default::default();
        Self { shared, copier, copies, wishes: Mutex::new((Vec::new(), reads)), failure }
    }

    /// Access for another reader, which has wished for nothing and read nothing.
    pub fn share(&self) -> Self {
        let (copies, wishes, failure) = Default::default();
        Self { shared: Arc::clone(&self.shared), copier: None, copies, wishes, failure }
    }

    pub fn size(&self) -> usize {
        self.shared.remote.as_ref().map_or(self.shared.contents.len(), |remote| remote.0.size)
    }

    /// Whether its blocks are copies that accumulate in memory for as long as it is open.
    pub fn accumulates_copies(&self) -> bool {
        self.shared.remote.is_some()
    }

    /// Whether every read so far has returned the file's bytes.
    pub fn is_intact(&self) -> bool {
        !self.shared.has_mapped_blocks.load(SeqCst) || self.shared.contents.is_intact()
    }

    pub fn held_bytes(&self) -> usize {
        let bytes = |round: &Round| round.0.iter().map(|copy| copy.bytes.len()).sum::<usize>();
        let whole = self.shared.contents.len().max(ROUND_BYTES);
        self.rounds().fold(whole, |sum, round| sum + bytes(round).max(ROUND_BYTES))
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.failure.get().map(|cause| io::Error::new(cause.kind(), cause.to_string()))
    }

    /// The whole file, of which only blocks that have been found may be touched.
    #[inline(always)]
    pub fn mapped(&self) -> Window<'_> {
        Window { first_block: 0, bytes: &self.shared.contents, verified: &self.shared.verified }
    }

    /// Where `blocks` are, if they have been fetched.
    #[inline]
    pub fn find(&self, blocks: &Range<usize>) -> Option<Window<'_>> {
        if self.shared.remote.is_none() && self.shared.fetched.covers(blocks.clone())
            || blocks.is_empty()
        {
            return Some(self.mapped());
        }
        self.rounds().find_map(|Round(copies, _)| {
            let copy = copies.get(copies.partition_point(|copy| copy.blocks.end < blocks.end))?;
            let Copied { blocks: Range { start, .. }, bytes, verified } = copy;
            (*start <= blocks.start).then_some(Window { first_block: *start, bytes, verified })
        })
    }

    fn first_round(&self) -> &OnceLock<Box<Round>> {
        self.shared.remote.as_ref().map_or(&self.copies, |remote| &remote.1)
    }

    fn rounds(&self) -> impl Iterator<Item = &Round> {
        std::iter::successors(self.first_round().get(), |round| round.1.get()).map(|round| &**round)
    }

    fn add_round(&self, copies: Vec<Copied>) {
        let (mut round, mut place) = (Box::new(Round(copies, OnceLock::new())), self.first_round());
        while let Err(refused) = place.set(round) {
            (round, place) = (refused, &place.wait().1);
        }
    }

    /// How many of `blocks` no reader has left in memory.
    pub fn unmapped(&self, blocks: Range<usize>) -> usize {
        match self.shared.remote {
            Some(_) => self.find(&blocks).map_or(blocks.len(), |_| 0),
            None => self.shared.fetched.missing(blocks),
        }
    }

    fn wishes(&self) -> MutexGuard<'_, (Vec<Range<usize>>, Reads)> {
        self.wishes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take_reads(&self) -> Reads {
        std::mem::take(&mut self.wishes().1)
    }

    /// Has `ranges` of blocks fetched in the next round.
    pub fn wish(&self, ranges: impl Iterator<Item = Range<usize>>) {
        let mut due = ranges.filter(|blocks| self.find(blocks).is_none()).peekable();
        if due.peek().is_some() {
            self.wishes().0.extend(due);
        }
    }

    /// Fetches all that has been wished for, and with it the blocks of `also`.
    pub fn fetch(&self, also: Range<usize>) {
        let (wishes, reads) = &mut *self.wishes();
        wishes.retain(|blocks| self.find(blocks).is_none());
        if wishes.is_empty() || self.failure.get().is_some() {
            return;
        }
        wishes.extend(Some(also).filter(|blocks| self.find(blocks).is_none()));
        let mut wanted = merged(std::mem::take(wishes), 0);
        if self.shared.remote.is_some() && wanted.len() > MAX_REQUESTS {
            wanted = merged(wanted, MAX_REMOTE_GAP);
        }
        reads.rounds += 1;
        reads.requests += wanted.len() as u64;
        reads.bytes += wanted.iter().map(|blocks| self.in_bytes(blocks).len() as u64).sum::<u64>();
        let copies = match &self.shared.remote {
            Some((object, _)) => self.request(object, wanted),
            None => self.read(wanted),
        };
        if !copies.is_empty() {
            self.add_round(copies);
        }
    }

    fn in_bytes(&self, blocks: &Range<usize>) -> Range<usize> {
        blocks.start * BLOCK_BYTES..self.size().min(blocks.end * BLOCK_BYTES)
    }

    fn request(&self, object: &Object, wanted: Vec<Range<usize>>) -> Vec<Copied> {
        let ranges: Vec<_> = wanted.iter().map(|blocks| self.in_bytes(blocks)).collect();
        let parts = object.get(&ranges).map_err(|cause| _ = self.failure.set(cause));
        wanted.into_iter().zip(parts.unwrap_or_default()).map(Copied::from).collect()
    }

    /// Maps some of `wanted`, and returns copies of the others.
    fn read(&self, wanted: Vec<Range<usize>>) -> Vec<Copied> {
        let Mapping { contents, has_mapped_blocks, fetched, .. } = &*self.shared;
        let in_bytes = |blocks: &Range<usize>| self.in_bytes(blocks);
        wanted.iter().for_each(|blocks| contents.start_reading(in_bytes(blocks)));
        let small = wanted.iter().map(Range::len).sum::<usize>() <= MAX_COPIED_BLOCKS[1]
            && self.rounds().count() < MAX_COPIED_ROUNDS;
        let mut copies = Vec::new();
        for blocks in wanted {
            let copier =
                self.copier.as_ref().filter(|_| small && blocks.len() <= MAX_COPIED_BLOCKS[0]);
            match copier.map(|copier| copier.copy(in_bytes(&blocks))) {
                Some(Ok(bytes)) => copies.push((blocks, bytes).into()),
                None if contents.finish_reading(in_bytes(&blocks)) => {
                    has_mapped_blocks.store(true, SeqCst);
                    fetched.add(blocks);
                }
                // Whoever needs them will find them missing.
                _ => {}
            }
        }
        copies
    }
}
