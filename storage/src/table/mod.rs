//! Tables: directories of immutable segments under a manifest that is replaced atomically.
//!
//! The manifest holds every segment's zone maps, so a pruned segment's file is never opened.

mod cache;
mod compact;
mod convert;
mod deletions;
mod files;
mod manifest;
mod opened;
mod options;
mod part;
mod read_set;
mod retype;
mod rewrite;
mod segmenter;
mod sort;
mod sweep;
mod transaction;
mod verify;
mod widen;
mod writer;

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::{Field, Schema, SchemaRef};

pub use cache::TableCache;
pub use compact::{Compacted, compact, compact_with_progress};
pub use deletions::delete_rows;
pub use files::is_stored_data;
pub use manifest::{Column, Deletions, SegmentColumn, SegmentEntry};
pub use options::{IndexChoice, WriteOptions};
pub use verify::{Verified, verify, verify_with_progress};
pub use writer::{Committed, TableWriter};

use crate::fs::{Guard, Location, Lock};
use crate::{Damage, Error, Mask, Result, Segment};
use files::FileKind;
use manifest::Manifest;
use opened::Opened;

/// One version of a table, whose files stay while it is open. Clones share its open segments.
#[derive(Clone)]
pub struct Table(
    Arc<Snapshot>,
    /// The lock on its manifest, which a [`TableCache`] does not hold.
    Option<Arc<Guard>>,
);

struct Snapshot {
    location: Location,
    manifest: Manifest,
    schema: SchemaRef,
    entries: Vec<SegmentEntry>,
    opened: Opened,
    deleted: Vec<OnceLock<Arc<[Mask]>>>,
    deletion_files: Mutex<deletions::DeletionFiles>,
}

/// Takes a shared lock on the latest manifest. Where nothing can be locked, no writer can work either.
fn lock_manifest(location: &Location) -> Result<Option<Guard>> {
    let path = location.manifest();
    match location.fs.lock(&path, Lock::Shared) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        locked => locked.map_err(Error::io("lock", &path)),
    }
}

/// The latest manifest, and the lock on it that keeps writers from removing its files.
fn pin(location: &Location) -> Result<(Manifest, Option<Guard>)> {
    let mut manifest = Manifest::read(location)?;
    loop {
        let Some(pin) = lock_manifest(location)? else { return Ok((manifest, None)) };
        // The same version before and after shows that it is the one locked, and was locked in time.
        let again = Manifest::read(location)?;
        if again.id == manifest.id {
            return Ok((again, Some(pin)));
        }
        manifest = again;
    }
}

fn indexed_columns<'a>(
    columns: &'a [Column],
    entries: &[SegmentEntry],
) -> impl Iterator<Item = &'a str> {
    let indexed = |column: &&Column| {
        entries.iter().any(|entry| entry.column(column.id).is_some_and(|c| c.1.indexed))
    };
    columns.iter().filter(indexed).map(|column| column.name.as_str())
}

impl Table {
    /// Reads the latest manifest in a directory. Opens no segment.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        let location = location.into();
        let (manifest, pin) = pin(&location)?;
        let entries = manifest.read_entries(&location)?;
        Ok(Self::of(location, (manifest, pin), entries))
    }

    /// Like [`Table::open`], leaving out the segments of lists that cannot be read, with why not.
    pub fn open_what_remains(location: impl Into<Location>) -> Result<(Self, Vec<Error>)> {
        let location = location.into();
        let (manifest, pin) = pin(&location)?;
        let (mut entries, mut damage) = (Vec::new(), Vec::new());
        for &list in &manifest.lists {
            match manifest.read_list(&location, list) {
                Ok(listed) => entries.extend(listed),
                Err(error) if location.is_access_failure(&error) => return Err(error),
                Err(error) => damage.push(error),
            }
        }
        entries.extend_from_slice(&manifest.segments);
        Ok((Self::of(location, (manifest, pin), entries), damage))
    }

    fn of(
        location: Location,
        (manifest, pin): (Manifest, Option<Guard>),
        entries: Vec<SegmentEntry>,
    ) -> Self {
        let field = |column: &Column| Field::new(&column.name, column.ty.to_arrow(), true);
        let schema = Arc::new(Schema::new(manifest.columns.iter().map(field).collect::<Vec<_>>()));
        let opened = Opened::new(entries.len(), location.is_remote());
        let deleted = entries.iter().map(|_| OnceLock::new()).collect();
        let deletion_files = Mutex::default();
        let snapshot =
            Snapshot { location, manifest, schema, entries, opened, deleted, deletion_files };
        Self(Arc::new(snapshot), pin.map(Arc::new))
    }

    /// A table's columns, each with whether it has any value, and its layout. Unlike opening the
    /// table, this takes no longer as it grows.
    pub fn describe(location: impl Into<Location>) -> Result<(Vec<(Column, bool)>, WriteOptions)> {
        let Manifest { columns, zones, layout, .. } = Manifest::read(&location.into())?;
        Ok((
            columns
                .into_iter()
                .zip(zones)
                .map(|(column, zone)| (column, zone.bounds.is_some()))
                .collect(),
            layout,
        ))
    }

    /// Whether there is a table at `location`, sound or not. A local manifest that cannot be read
    /// counts as one, and a failed request to an object store does not.
    pub fn is_at(location: impl Into<Location>) -> bool {
        let location = location.into();
        Self::try_is_at(&location).unwrap_or(!location.is_remote())
    }

    /// Like [`Table::is_at`], but fails if it cannot be determined whether the manifest exists.
    pub fn try_is_at(location: &Location) -> Result<bool> {
        use ErrorKind::{IsADirectory, NotADirectory, NotFound};
        match location.fs.read(&location.manifest()) {
            Ok(_) => Ok(true),
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | IsADirectory) => {
                Ok(location.has_committed_segments())
            }
            Err(cause) => Err(Error::io("read", &location.path)(cause)),
        }
    }

    /// The names of the tables in a database's directory, in order.
    pub fn names_in(database: impl Into<Location>) -> Result<Vec<String>> {
        Self::names_where(database, |_| true)
    }

    /// Like [`Table::names_in`], looking only into the directories whose names are `wanted`.
    pub fn names_where(
        database: impl Into<Location>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        let database = database.into();
        let names = database.list()?.into_iter().filter_map(|name| name.into_string().ok());
        let mut table_names = Vec::new();
        for name in names.filter(|name| wanted(name)) {
            let location = Location::new(Arc::clone(&database.fs), database.path.join(&name));
            let is_table = match Self::try_is_at(&location) {
                // One unreadable table must not hide the others. Opening it reports the cause.
                Err(Error::Io { cause, .. })
                    if !location.is_remote() || cause.kind() == ErrorKind::PermissionDenied =>
                {
                    true
                }
                other => other?,
            };
            table_names.extend(is_table.then_some(name));
        }
        table_names.sort_unstable();
        Ok(table_names)
    }

    /// Whether this is still the table's latest version.
    pub fn is_latest(&self) -> bool {
        let Snapshot { location, manifest, .. } = &*self.0;
        let header = location.fs.read_range(&location.manifest(), 0..Manifest::MAX_HEADER_BYTES);
        header.is_ok_and(|bytes| manifest.is_stored_in(&bytes))
    }

    /// The table's directory.
    pub fn path(&self) -> &Path {
        &self.0.location.path
    }

    /// The same, with its file system.
    pub fn location(&self) -> Location {
        self.0.location.clone()
    }

    /// The layout that it was created, replaced or compacted with.
    pub fn write_options(&self) -> WriteOptions {
        self.0.manifest.layout.clone()
    }

    /// How many deleted rows its segments still hold.
    pub fn deleted_rows(&self) -> u64 {
        self.segments().iter().map(|entry| (entry.rows - entry.live_rows()) as u64).sum()
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.0.manifest.columns
    }

    /// The columns as the Arrow types that a scan yields.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }

    /// About how many distinct values the column at `position` has, NULL aside.
    pub fn distinct_estimate(&self, position: usize) -> u64 {
        self.0.manifest.sketches[position].estimate().min(self.row_count())
    }

    /// How many rows the table has, leaving out deleted ones.
    pub fn row_count(&self) -> u64 {
        self.segments().iter().map(|entry| entry.live_rows() as u64).sum()
    }

    /// The size of its segment files.
    pub fn size_bytes(&self) -> u64 {
        self.segments().iter().fold(0, |sum, entry| sum.saturating_add(entry.size_bytes))
    }

    /// The names of the columns that have a key index in any segment.
    pub fn indexed_columns(&self) -> Vec<&str> {
        indexed_columns(self.columns(), self.segments()).collect()
    }

    /// What the manifest says of each segment, in row order.
    pub fn segments(&self) -> &[SegmentEntry] {
        &self.0.entries
    }

    /// The path of the segment at `position`.
    pub fn segment_path(&self, position: usize) -> PathBuf {
        self.0.location.file(FileKind::Segment, self.0.entries[position].id)
    }

    /// A handle of the caller's own on the segment at `position`, whose file is opened only once.
    ///
    /// The first handle holds a file descriptor. To keep many segments, keep their [`Segment::share`].
    pub fn open_segment(&self, position: usize) -> Result<Segment> {
        if let Some(segment) = self.0.opened.get(position)
            && segment.check_intact().is_ok()
        {
            return Ok(segment);
        }
        let segment = self.open_listed(position)?;
        self.0.opened.keep(position, &segment);
        Ok(segment)
    }

    /// Opens the segment at `position` afresh, and checks that it is the one listed.
    pub(crate) fn open_listed(&self, position: usize) -> Result<Segment> {
        let (entry, fs) = (&self.0.entries[position], Arc::clone(&self.0.location.fs));
        let segment = Segment::open_sized(
            &Location::new(fs, self.segment_path(position)),
            Some(entry.size_bytes),
        )?;
        let ids = entry.columns.iter().map(|column| column.id);
        let found = SegmentEntry::of(&segment, ids);
        if (SegmentEntry { deleted: entry.deleted, ..found }) != *entry {
            return Err(Damage::WrongFile.in_file(segment.path()));
        }
        Ok(segment)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").field(&self.path()).finish()
    }
}
