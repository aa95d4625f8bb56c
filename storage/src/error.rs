//! What can go wrong with stored tables, sorted by what the caller does next.

use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;

/// The result of a storage operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed storage operation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// The operating system refused.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },

    /// The path does not lead to a table.
    #[error("there is no table at {}: {way_out}", path.display())]
    NotATable { path: PathBuf, way_out: String },

    /// A new table's directory holds other tables.
    #[error("{0} is a database, which holds tables. Give the new one a directory within it, such as {0}/NAME", path.display())]
    IsDatabase { path: PathBuf },

    /// Creating the table would overwrite another.
    #[error("there is already a table at {}", path.display())]
    AlreadyExists { path: PathBuf },

    /// The new rows of a replacement were read from a version of the table that is not the latest.
    #[error(
        "{} has changed since the query for its new rows was made, and replacing it would discard \
         that change. The table was not replaced: make the query again, and retry",
        path.display()
    )]
    Conflict { path: PathBuf },

    /// The table is in an object store.
    #[error(
        "cannot write {}: S3 is only read. Write to a local directory, and copy that with any S3 tool",
        path.display()
    )]
    ReadOnly { path: PathBuf },

    /// A later release wrote the file.
    #[error(
        "{} has format version {version}, and this release reads up to {FORMAT_VERSION}: \
         upgrade Skipstone",
        file.display()
    )]
    NewerFormat { file: PathBuf, version: u32 },

    /// Stored bytes are damaged.
    #[error(
        "{} is damaged{}: {damage}. Restore it from a backup, or load the table again",
        file.display(),
        place(column.as_deref(), *page)
    )]
    Corrupt { file: PathBuf, column: Option<String>, page: Option<usize>, damage: Damage },

    /// The caller's column cannot be stored or used as given.
    #[error("column {column:?} {problem}")]
    BadColumn { column: String, problem: String },

    /// An option names a column that does not exist.
    #[error("in {option}: {column}")]
    UnknownColumn { option: &'static str, column: crate::UnknownColumn },

    /// Rows that do not fit in memory could not be put on disk, or read back.
    #[error(
        "cannot spill to {}: {cause}. Make room there, or raise the memory limit",
        directory.display()
    )]
    Spill { directory: PathBuf, cause: io::Error },

    /// The caller's [`Interrupt`](crate::Interrupt) asked for the work to stop.
    #[error("interrupted")]
    Interrupted,

    /// The caller's option is out of range.
    #[error("{0}")]
    BadOption(String),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    /// For what [`KeyArray`](crate::KeyArray) finds wrong with the caller's column `name`.
    pub fn bad_column(name: &str) -> impl Fn(String) -> Self {
        move |problem| Self::BadColumn { column: name.to_owned(), problem }
    }

    /// Like [`Error::io`], for a file that the manifest promises.
    pub(crate) fn listed_file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::NotFound => Damage::Missing.in_file(path),
            _ => Self::io("read", path)(cause),
        }
    }
}

fn place(column: Option<&str>, page: Option<usize>) -> String {
    match (column, page) {
        (Some(column), Some(page)) => format!(" in column {column:?}, page {page}"),
        (Some(column), None) => format!(" in column {column:?}"),
        (None, _) => String::new(),
    }
}

/// The way in which stored bytes are wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The bytes that start at this offset are not those that were written.
    #[error("the bytes from offset {0} do not match their checksum")]
    ChecksumMismatch(u64),
    /// Something reaches beyond the bytes that hold it.
    #[error("it is cut short")]
    PastEnd,
    /// The disk cannot give the bytes, or the file was cut short while it was open.
    #[error("its bytes cannot be read")]
    Unreadable,
    /// The manifest lists a file that is not there.
    #[error("the file is missing")]
    Missing,
    /// The file is whole, but is not the one that the manifest lists.
    #[error("it is not the file that the manifest lists")]
    WrongFile,
    /// The bytes break a rule of the format.
    #[error("{0}")]
    Malformed(&'static str),
    /// The file's format version is past [`FORMAT_VERSION`].
    #[error("it has format version {0}, which is newer than this release")]
    Newer(u32),
}

impl Damage {
    pub(crate) fn in_file(self, file: &Path) -> Error {
        let file = file.to_owned();
        match self {
            Self::Newer(version) => Error::NewerFormat { file, version },
            damage => Error::Corrupt { file, column: None, page: None, damage },
        }
    }

    /// Fails with `Malformed(broken)` unless `holds`.
    #[inline]
    pub(crate) fn unless(holds: bool, broken: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Malformed(broken)) }
    }
}
