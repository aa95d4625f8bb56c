//! What a table's files are called.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Table;
use crate::Error;
use crate::fs::Location;
use crate::remote::FILES_ARE_LOCAL;

const WORK_DIRECTORY: &str = ".skipstone";

/// The most tables that an error lists.
const NAMED_TABLES: usize = 20;

/// A file's ID is its writer's, and then this many bits that count the writer's files.
pub(super) const SEQUENCE_BITS: u32 = 20;

/// The files that are named by an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileKind {
    // Garbage is removed in this order, so that a list outlives what it lists.
    Segment,
    Deletions,
    Draft,
    List,
    /// The mark of a writer at work, which holds a lock on it.
    Writer,
    /// A manifest that has been replaced, on which readers may still hold a lock.
    Retired,
}

impl FileKind {
    const ALL: [(Self, &str); 6] = [
        (Self::Segment, "seg"),
        (Self::Deletions, "del"),
        (Self::Draft, "draft"),
        (Self::List, "list"),
        (Self::Writer, "writer"),
        (Self::Retired, "retired"),
    ];

    /// The kind and ID of the file with this name, if it is named as ours are.
    pub(super) fn parse(name: &OsStr) -> Option<(Self, u64)> {
        let (digits, extension) = name.to_str()?.split_once('.')?;
        let id =
            u64::from_str_radix(digits, 16).ok().filter(|id| format!("{id:016x}") == digits)?;
        Some((Self::ALL.iter().find(|entry| entry.1 == extension)?.0, id))
    }
}

/// Whether `path` is a segment, or another of a table's own files, and so must not be written over.
pub fn is_stored_data(path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    let is_ours =
        path.ends_with("manifest") || path.file_name().and_then(FileKind::parse).is_some();
    path.extension().is_some_and(|kind| kind == "seg")
        || is_ours && path.parent().is_some_and(Table::is_at)
}

impl Location {
    pub(crate) fn manifest(&self) -> PathBuf {
        self.path.join("manifest")
    }

    /// The error for finding no table here, with what may have been meant.
    pub(super) fn no_table(&self) -> Error {
        let tables_in = |directory: &Path| {
            let names = Table::names_where(Self::new(self.fs.clone(), directory), |_| true).ok()?;
            let more = if names.len() > NAMED_TABLES { ", ..." } else { "" };
            let shown = names.chunks(NAMED_TABLES).next()?.join(", ");
            Some(format!("the tables in {} are {shown}{more}", directory.display()))
        };
        let way_out = if self.is_remote() {
            format!(
                "check the path and AWS_ENDPOINT_URL, and that its `manifest` was copied; {FILES_ARE_LOCAL}"
            )
        } else if self.path.is_file() {
            "that is a file, which `load` can make a table of".to_owned()
        } else {
            let near = self.path.ancestors().take(2).find_map(tables_in);
            near.unwrap_or_else(|| "a table is a directory that `load` made".to_owned())
        };
        Error::NotATable { path: self.path.clone(), way_out }
    }

    /// Whether there is a segment whose writer has finished: an unfinished one's mark outlives its files.
    pub(super) fn has_committed_segments(&self) -> bool {
        // An upload sends the manifest last, and listing an arbitrary prefix has no bound.
        if self.is_remote() {
            return false;
        }
        let writers_of = |wanted: FileKind, directory: &Path| -> BTreeSet<u64> {
            let names = self.fs.list(directory).unwrap_or_default();
            let files = names.iter().filter_map(|name| FileKind::parse(name));
            files.filter(|file| file.0 == wanted).map(|file| file.1 >> SEQUENCE_BITS).collect()
        };
        let segments = || writers_of(FileKind::Segment, &self.path);
        let unmarked = &segments() - &writers_of(FileKind::Writer, &self.work_dir());
        // A second look, since a sweep may have removed both segment and mark meanwhile.
        !unmarked.is_disjoint(&segments())
    }

    /// Fails if a table in this directory would be taken for a file of a table in its parent.
    pub(super) fn check_table_name(&self) -> crate::Result<()> {
        let is_reserved =
            |name: &&OsStr| *name == WORK_DIRECTORY || FileKind::parse(name).is_some();
        self.path.file_name().filter(is_reserved).map_or(Ok(()), |name| {
            Err(Error::BadOption(format!(
                "the name {name:?} is reserved for the files of a table: choose another table name"
            )))
        })
    }

    /// The directory of what only running programs need: a copy of the table can leave it out.
    pub(super) fn work_dir(&self) -> PathBuf {
        self.path.join(WORK_DIRECTORY)
    }

    pub(crate) fn file(&self, kind: FileKind, id: u64) -> PathBuf {
        let directory = if kind < FileKind::Writer { self.path.clone() } else { self.work_dir() };
        directory.join(format!("{id:016x}.{}", FileKind::ALL[kind as usize].1))
    }
}
