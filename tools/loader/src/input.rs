//! Where do the bytes come from, and how are they read again?
//!
//! Any input can be opened from its start as often as needed. A regular file is reopened; anything
//! else is copied to an unnamed temporary file as it is read, which costs its size in disk space.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use encoding_rs::Encoding;
use glob::{MatchOptions, Pattern};
use same_file::Handle;
use skipstone_storage::remote::FILES_ARE_LOCAL;

use crate::decode;
use crate::partition::{Partition, parse_partitions};
use crate::{Error, Result};

pub(crate) type Stream = Box<dyn Read + Send>;

/// A file or a stream of Parquet, or of CSV that may be compressed with gzip or zstd.
pub struct Input {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) partitions: Vec<Partition>,
    is_stdin: bool,
}

pub(crate) enum Origin {
    Path(PathBuf),
    Stream(Stream),
}

impl Input {
    /// A file, or a named pipe. Each directory named `column=value` in `path` adds a column.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let (name, partitions) = (path.display().to_string(), parse_partitions(&path));
        Self { name, origin: Origin::Path(path), partitions, is_stdin: false }
    }

    /// Standard input, called `stdin` in messages.
    pub fn stdin() -> Self {
        Self { is_stdin: true, ..Self::reader("stdin", io::stdin()) }
    }

    /// Any stream, called `name` in messages.
    pub fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        let origin = Origin::Stream(Box::new(reader));
        Self { name: name.into(), origin, partitions: Vec::new(), is_stdin: false }
    }

    /// A command-line argument: a path, `-` for standard input, a directory for the data files beneath
    /// it, or a pattern such as `logs/**/*.csv.gz` for the files that match it, sorted by path. A name
    /// that exists is never a pattern.
    pub fn expand(arg: impl AsRef<Path>) -> Result<Vec<Self>> {
        let path = arg.as_ref();
        if skipstone_storage::Location::from(path).is_remote() {
            let (input, cause) = (path.display().to_string(), io::Error::other(FILES_ARE_LOCAL));
            return Err(Error::Read { input, cause });
        }
        if path.is_dir() && path != Path::new("-") {
            let paths = list_data_files(path)
                .map_err(|cause| Error::Read { input: path.display().to_string(), cause })?;
            return Ok(paths.into_iter().map(Self::path).collect());
        }
        let is_pattern = |text: &&str| text.contains(['*', '?', '[']) && !path.exists();
        let Some(text) = path.to_str().filter(is_pattern) else {
            return Ok(vec![if path == Path::new("-") { Self::stdin() } else { Self::path(path) }]);
        };
        let error = |cause| Error::Read { input: text.to_owned(), cause };
        let directory = path.ancestors().find(|dir| dir.is_dir()).and_then(Path::to_str);
        let (directory, rest) = text.split_at(directory.map_or(0, str::len));
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let matches = glob::glob_with(&(Pattern::escape(directory) + rest), options);
        let mut paths = Vec::new();
        for found in matches.map_err(|cause| error(io::Error::other(cause)))? {
            paths.push(found.map_err(|cause| error(io::Error::other(cause)))?);
        }
        paths.retain(|path| !path.is_dir());
        paths.sort();
        paths.dedup();
        if paths.is_empty() {
            return Err(error(io::Error::new(io::ErrorKind::NotFound, "no file matches")));
        }
        Ok(paths.into_iter().map(Self::path).collect())
    }

    /// The identity of the file behind it, if there is one.
    pub(crate) fn handle(&self) -> Option<Handle> {
        match &self.origin {
            // Opening a named pipe would wait for its writer, and closing it would end that one.
            Origin::Path(path) => path.is_file().then(|| Handle::from_path(path))?.ok(),
            Origin::Stream(_) => self.is_stdin.then(Handle::stdin)?.ok(),
        }
    }
}

/// The files beneath `directory`, sorted by path, without hidden ones and markers such as `_SUCCESS`.
fn list_data_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![directory.to_owned()]);
    while let Some(current) = pending.pop() {
        // Its log says which files are current. Loading all of them would restore deleted rows.
        if ["_delta_log", ".hoodie"].iter().any(|log| current.join(log).exists()) {
            return Err(io::Error::other("it holds a Delta Lake or Hudi table; export that first"));
        } else if current.join("manifest").is_file() && skipstone_storage::Table::is_at(&current) {
            return Err(io::Error::other("it holds a Skipstone table; export that with `scan`"));
        }
        for entry in current.read_dir()? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            match (name, path.is_dir()) {
                ([b'.', ..], _) => {}
                ([b'_', ..], _) if !name.contains(&b'=') => {}
                (_, true) => pending.push(path),
                (_, false) => files.push(path),
            }
        }
    }
    files.sort();
    if files.is_empty() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "the directory has no data files"));
    }
    Ok(files)
}

/// An input that can be read many times.
pub(crate) struct Source {
    pub name: String,
    bytes: Bytes,
    encoding: Option<&'static Encoding>,
}

enum Bytes {
    File { path: PathBuf, size: u64 },
    Spooled(Arc<Mutex<Spool>>),
}

impl Source {
    pub fn new(
        input: Input,
        encoding: Option<&'static Encoding>,
        spool_dir: &Path,
    ) -> Result<Self> {
        let Input { name, origin, .. } = input;
        match Bytes::new(origin, spool_dir) {
            Ok(bytes) => Ok(Self { name, bytes, encoding }),
            Err(cause) => Err(Error::Read { input: name, cause }),
        }
    }

    /// The text from its start, as unchecked UTF-8. Raw bytes are added to `counter` as they pass.
    pub fn open(&self, counter: Arc<AtomicU64>) -> Result<Stream> {
        let raw: Stream = match &self.bytes {
            Bytes::File { path, .. } => Box::new(File::open(path).map_err(|e| self.error(e))?),
            Bytes::Spooled(spool) => Box::new(Replay { spool: Arc::clone(spool), position: 0 }),
        };
        decode::text(Box::new(Counted { raw, counter }), self.encoding).map_err(|e| self.error(e))
    }

    /// The size in raw bytes, which for a pipe is known once it has ended.
    pub fn size(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::File { size, .. } => Some(*size),
            Bytes::Spooled(spool) => spool.lock().ok().filter(|s| s.live.is_none()).map(|s| s.len),
        }
    }

    pub fn error(&self, cause: io::Error) -> Error {
        Error::Read { input: self.name.clone(), cause }
    }
}

impl Bytes {
    fn new(origin: Origin, spool_dir: &Path) -> io::Result<Self> {
        let live: Stream = match origin {
            Origin::Stream(stream) => stream,
            Origin::Path(path) => {
                let file = File::open(&path)?;
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    return Ok(Self::File { path, size: metadata.len() });
                }
                Box::new(file)
            }
        };
        let copy = tempfile::tempfile_in(spool_dir).map_err(spool_error)?;
        Ok(Self::Spooled(Arc::new(Mutex::new(Spool { live: Some(live), copy, len: 0 }))))
    }
}

pub(crate) fn spool_error(cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("keeping a temporary copy of it failed: {cause}"))
}

/// A stream, and a copy of its first `len` bytes.
struct Spool {
    /// `None` once it has ended: a terminal would wait for more if asked again.
    live: Option<Stream>,
    copy: File,
    len: u64,
}

struct Replay {
    spool: Arc<Mutex<Spool>>,
    position: u64,
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut spool =
            self.spool.lock().map_err(|_| io::Error::other("an earlier read failed"))?;
        spool.copy.seek(SeekFrom::Start(self.position))?;
        let count = if self.position < spool.len || buffer.is_empty() {
            spool.copy.read(buffer)?
        } else {
            let count = spool.live.as_mut().map_or(Ok(0), |live| live.read(buffer))?;
            if count == 0 {
                spool.live = None;
            }
            spool.copy.write_all(&buffer[..count]).map_err(spool_error)?;
            spool.len += count as u64;
            count
        };
        self.position += count as u64;
        Ok(count)
    }
}

struct Counted {
    raw: Stream,
    counter: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.raw.read(buffer)?;
        self.counter.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
