//! Tables in an object store, where each read is a request over a network.
//!
//! A store is only read. It is asked for many ranges at once, since a request takes far longer than
//! its bytes do.

#[cfg(feature = "s3")]
mod s3;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::fs::{FileSystem, Guard, Lock};

/// The most requests that a process has under way, so that none times out in a queue.
pub(crate) const MAX_REQUESTS: usize = 64;
/// What to say of a CSV or Parquet file that is named by an `s3://` path.
pub const FILES_ARE_LOCAL: &str =
    "only tables are read from S3, so copy a CSV or Parquet file here first";

/// An object, or a range of its bytes.
pub type Request = (PathBuf, Option<Range<usize>>);

/// Objects under names like paths. One that is not there is [`ErrorKind::NotFound`].
pub trait Store: Send + Sync {
    /// The bytes of each request, in order. They may all be sent at once.
    fn get(&self, requests: Vec<Request>) -> io::Result<Vec<Vec<u8>>>;
    /// The names of the directories in `dir`. Its objects may be omitted.
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
}

/// A store as a file system that refuses every change.
pub struct Remote(pub Arc<dyn Store>);

fn read_only<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}

impl FileSystem for Remote {
    fn store(&self) -> Option<&Arc<dyn Store>> {
        Some(&self.0)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.0.get(vec![(path.to_owned(), None)])?.pop().unwrap_or_default())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.0.list(dir)
    }

    fn lock(&self, _: &Path, _: Lock) -> io::Result<Option<Guard>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn create(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        read_only()
    }

    fn sync(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn link(&self, _: &Path, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn remove_dir(&self, _: &Path) -> io::Result<()> {
        read_only()
    }
}

/// The store behind URLs. It refuses every scheme but `s3`.
pub(crate) struct S3;

/// Returns the scheme of `path` if it is a URL. One slash is enough, because path libraries
/// normalize `s3://bucket` to `s3:/bucket`. One letter is a Windows drive and no scheme.
pub(crate) fn get_scheme(path: &Path) -> Option<&str> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let length =
        bytes.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte))?;
    let (scheme, rest) = bytes.split_at(length);
    let is_url = length > 1 && scheme[0].is_ascii_alphabetic() && rest.starts_with(b":/");
    str::from_utf8(scheme).ok().filter(|_| is_url)
}

/// Fails if `path` is a URL whose scheme is not `s3`.
pub(crate) fn check_scheme(path: &Path) -> io::Result<()> {
    match get_scheme(path) {
        None | Some("s3") => Ok(()),
        Some(scheme) => Err(io::Error::other(format!(
            "the URL scheme {scheme}:// is not supported. Use a local path or s3://BUCKET/PATH, \
             with AWS_ENDPOINT_URL for another S3-compatible server"
        ))),
    }
}

#[cfg(not(feature = "s3"))]
impl Store for S3 {
    fn get(&self, requests: Vec<Request>) -> io::Result<Vec<Vec<u8>>> {
        requests.iter().try_for_each(|(path, _)| check_scheme(path))?;
        Err(io::Error::other("this build has no S3. Build Skipstone with `--features s3`"))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.get(vec![(dir.to_owned(), None)]).map(|_| Vec::new())
    }
}

/// An object of a known size, to be read in parts.
pub(crate) struct Object {
    pub store: Arc<dyn Store>,
    pub path: PathBuf,
    pub size: usize,
}

impl Object {
    pub fn get(&self, ranges: &[Range<usize>]) -> io::Result<Vec<Vec<u8>>> {
        let request = |range: &Range<usize>| (self.path.clone(), Some(range.clone()));
        let parts = self.store.get(ranges.iter().map(request).collect())?;
        match parts.iter().map(Vec::len).eq(ranges.iter().map(Range::len)) {
            true => Ok(parts),
            false => Err(io::Error::other("it is shorter than its manifest says: copy it again")),
        }
    }
}
