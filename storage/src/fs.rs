//! The few file operations that tables rest on, behind a trait so that tests can make each fail.
//!
//! Nothing is durable until it is synced: neither a file's bytes, nor a directory's entries.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Error;
use crate::mapping::MappedFile;
use crate::remote::{Remote, S3, Store, check_scheme, get_scheme};

/// Smaller files are quicker to read than to map, and use up none of a process's mappings.
pub(crate) const MIN_MAPPED_BYTES: u64 = 64 << 10;

/// How a file is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Beside other shared locks, waiting for any exclusive one.
    Shared,
    /// Alone, waiting for any other.
    Exclusive,
    /// Alone, or not at all.
    TryExclusive,
}

/// A lock, held until this is dropped or the process ends.
pub type Guard = Box<dyn Send + Sync>;

/// Where tables are kept.
pub trait FileSystem: Send + Sync {
    /// The object store behind it, if it is one.
    fn store(&self) -> Option<&Arc<dyn Store>> {
        None
    }
    /// All of a file's bytes.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// The bytes of a file in `range`, or as many of them as it has.
    fn read_range(&self, path: &Path, range: Range<usize>) -> io::Result<Vec<u8>> {
        Ok(self.read(path)?.into_iter().take(range.end).skip(range.start).collect())
    }
    /// All the bytes of a file that never changes, perhaps fetched only as they are used. Fails with
    /// [`io::ErrorKind::OutOfMemory`] if the process can map no more files.
    fn map(&self, path: &Path) -> io::Result<Contents> {
        self.read(path).map(Contents::from)
    }
    /// Makes a file, which must not exist.
    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Makes a file's bytes, or a directory's entries, durable.
    fn sync(&self, path: &Path) -> io::Result<()>;
    /// Moves a file, replacing any at `to` in one step.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a file a second name.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Exchanges the files at two paths in one step, if the file system can.
    fn exchange(&self, _first: &Path, _second: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Removes one of a file's names.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a directory in one that exists.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// Removes a directory, if it is empty.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;
    /// The names in a directory.
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    /// Locks a file, under all its names. `None` if a [`Lock::TryExclusive`] found it locked.
    fn lock(&self, path: &Path, kind: Lock) -> io::Result<Option<Guard>>;
}

/// A file's bytes.
pub struct Contents(Held);

enum Held {
    Read(Vec<u8>),
    Mapped(MappedFile, Option<Copier>),
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Held::Read(bytes))
    }
}

impl Deref for Contents {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Held::Read(bytes) => bytes,
            Held::Mapped(map, _) => map,
        }
    }
}

impl Contents {
    /// Whether all the bytes were read at once, and none needs fetching.
    pub(crate) fn is_whole(&self) -> bool {
        matches!(self.0, Held::Read(_))
    }

    /// Whether every read so far has returned the file's bytes, as it has unless a mapping failed.
    pub(crate) fn is_intact(&self) -> bool {
        !matches!(&self.0, Held::Mapped(map, _) if !map.is_intact())
    }

    /// The open file, if it has not been taken.
    pub(crate) fn take_copier(&mut self) -> Option<Copier> {
        if let Held::Mapped(_, copier) = &mut self.0 { copier.take() } else { None }
    }

    /// Starts fetching `range` from the disk. Asking first also keeps the kernel from reading ahead,
    /// into the very pages that were pruned.
    pub(crate) fn start_reading(&self, range: Range<usize>) {
        // Linux reads no more for one call than a device takes in one request.
        const MOST: usize = 512 << 10;
        #[cfg(unix)]
        if let Held::Mapped(map, _) = &self.0 {
            for start in range.clone().step_by(MOST) {
                let _ =
                    map.advise_range(memmap2::Advice::WillNeed, start, MOST.min(range.end - start));
            }
        }
    }

    /// Waits for `range`, and says if it can be read. Touching a mapped page that a bad disk cannot
    /// give, or that has been cut off the file, would invalidate the whole mapping instead.
    pub(crate) fn finish_reading(&self, range: Range<usize>) -> bool {
        #[cfg(target_os = "linux")]
        if let Held::Mapped(map, _) = &self.0 {
            const EFAULT: i32 = 14;
            let fetched = map.advise_range(memmap2::Advice::PopulateRead, range.start, range.len());
            return fetched.err().and_then(|error| error.raw_os_error()) != Some(EFAULT);
        }
        range.end <= self.len()
    }
}

/// Reads parts of a mapped file without touching the mapping.
pub(crate) struct Copier(File);

impl Copier {
    pub fn copy(&self, range: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        #[cfg(unix)]
        std::os::unix::fs::FileExt::read_exact_at(&self.0, &mut bytes, range.start as u64)?;
        Ok(bytes)
    }
}

/// The operating system's files.
pub struct Disk;

impl FileSystem for Disk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn read_range(&self, path: &Path, range: Range<usize>) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::with_capacity(range.len()));
        file.seek(io::SeekFrom::Start(range.start as u64))?;
        file.take(range.len() as u64).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn map(&self, path: &Path) -> io::Result<Contents> {
        let mut file = File::open(path)?;
        let len = file.metadata()?.len();
        if len < MIN_MAPPED_BYTES {
            let mut bytes = Vec::with_capacity(len as usize);
            return file.read_to_end(&mut bytes).map(|_| bytes.into());
        }
        let map = MappedFile::new(&file)?;
        Ok(Contents(Held::Mapped(map, cfg!(unix).then_some(Copier(file)))))
    }

    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        File::create_new(path)?.write_all(bytes)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        Ok(renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn lock(&self, path: &Path, kind: Lock) -> io::Result<Option<Guard>> {
        // NFS grants an exclusive lock only on a handle that is open for writing. A local file system
        // grants it on any, which serves for a file that another user owns.
        let file = match File::options().read(true).write(kind != Lock::Shared).open(path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => File::open(path),
            opened => opened,
        }?;
        loop {
            let locked = match kind {
                Lock::Shared => file.lock_shared(),
                Lock::Exclusive => file.lock(),
                Lock::TryExclusive => match file.try_lock() {
                    Err(TryLockError::WouldBlock) => return Ok(None),
                    other => other.map_err(io::Error::from),
                },
            };
            if !matches!(&locked, Err(error) if error.kind() == io::ErrorKind::Interrupted) {
                return locked.map(|()| Some(Box::new(file) as Guard));
            }
        }
    }
}

/// A path in a file system. Any path converts to one on the [`Disk`], or in S3 if it starts with `s3://`.
/// Any other URL converts to a location that refuses every operation.
#[derive(Clone)]
pub struct Location {
    pub(crate) fs: Arc<dyn FileSystem>,
    pub(crate) path: PathBuf,
}

impl Location {
    /// `path` in `fs`.
    pub fn new(fs: Arc<dyn FileSystem>, path: impl Into<PathBuf>) -> Self {
        Self { fs, path: path.into() }
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is in an object store.
    pub fn is_remote(&self) -> bool {
        self.fs.store().is_some()
    }

    /// The names in this directory.
    pub fn list(&self) -> crate::Result<Vec<OsString>> {
        self.fs.list(&self.path).map_err(Error::io("list", &self.path))
    }

    /// Returns true if `error` is an outage or a denied access, which says nothing of the data.
    pub fn is_access_failure(&self, error: &Error) -> bool {
        matches!(error, Error::Io { cause, .. }
            if self.is_remote() || cause.kind() == io::ErrorKind::PermissionDenied)
    }

    /// Itself, unless no table can be written there.
    pub fn writable(self) -> crate::Result<Self> {
        check_scheme(&self.path).map_err(Error::io("write", &self.path))?;
        if self.is_remote() { Err(Error::ReadOnly { path: self.path }) } else { Ok(self) }
    }
}

impl<P: AsRef<Path>> From<P> for Location {
    fn from(path: P) -> Self {
        match path.as_ref() {
            path if get_scheme(path).is_some() => Self::new(Arc::new(Remote(Arc::new(S3))), path),
            path => Self::new(Arc::new(Disk), path),
        }
    }
}
