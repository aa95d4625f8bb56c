//! How is a table stored, and why does a filter prune it or not?
//!
//! An [`Inspector`] answers from footers and indexes, sampling those of a large table, and decodes
//! a data page only when asked about a key or a page. Damage ends nothing: what cannot be read is
//! left out, and listed by [`Inspector::damage`]. Every report serializes for scripts.

mod advice;
mod columns;
mod key;
mod overview;
mod ranges;
mod segments;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::Serialize;

pub use columns::{BloomReport, ColumnReport};
pub use key::{KeyInSegment, KeyReport, RuledOutBy};
pub use overview::{Overview, Sizes};
pub use ranges::PageRange;
pub use segments::{PageReport, PageRows, Part, SegmentColumnReport, SegmentReport};

use crate::storage::index::ZoneRef;
use crate::storage::segment::{ColumnMeta, ColumnReader};
use crate::storage::table::SegmentEntry;
use crate::storage::{self, Column, Location, Segment, UnknownColumn};
use crate::{ColumnType, Error, Result, Value};

/// A table, or one segment file taken as a table, open for questions about how it is stored.
pub struct Inspector {
    path: PathBuf,
    table: Option<storage::Table>,
    columns: Vec<Column>,
    entries: Vec<SegmentEntry>,
    /// `None` for one that cannot be opened.
    segments: Vec<Option<Segment>>,
    damage: Mutex<BTreeMap<Option<usize>, Error>>,
}

/// The first thing found wrong with a segment, or with the lists of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DamageReport {
    /// The segment's number.
    pub segment: Option<usize>,
    /// The file, the place, and what to do.
    pub message: String,
}

impl Inspector {
    /// Opens a table's directory, or a `.seg` file.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        let location = location.into();
        if location.path().extension().is_some_and(|extension| extension == "seg")
            && location.path().is_file()
        {
            return Ok(Self::of_segment(&Segment::open(location)?));
        }
        let (table, lost) = storage::Table::open_what_remains(location)?;
        let inspector = Self::new(&table);
        lost.into_iter().for_each(|error| inspector.report(None, error.into()));
        inspector.check_access()?;
        Ok(inspector)
    }

    /// Fails if an outage or a denied access, which is not corruption, has prevented a read so far.
    pub fn check_access(&self) -> Result<()> {
        let Some(location) = self.table.as_ref().map(storage::Table::location) else {
            return Ok(());
        };
        let mut errors = self.damage.lock().unwrap_or_else(PoisonError::into_inner);
        let mut failures = errors.extract_if(
            ..,
            |_, error| matches!(error, Error::Storage(error) if location.is_access_failure(error)),
        );
        failures.next().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Inspects the version of a table that is open.
    pub fn new(table: &storage::Table) -> Self {
        let mut inspector = Self {
            path: table.path().to_owned(),
            table: Some(table.clone()),
            columns: table.columns().to_vec(),
            entries: table.segments().to_vec(),
            segments: Vec::new(),
            damage: Mutex::default(),
        };
        let open =
            |number| inspector.unless_damaged(number, || Ok(table.open_segment(number)?.share()));
        inspector.segments = (0..table.segments().len()).into_par_iter().map(open).collect();
        inspector
    }

    fn of_segment(segment: &Segment) -> Self {
        let column =
            |(id, c): (u32, &ColumnMeta)| Column { id, name: c.name.clone(), ty: c.ty.clone() };
        Self {
            path: segment.path().to_owned(),
            table: None,
            columns: (0..).zip(&segment.meta().columns).map(column).collect(),
            entries: vec![SegmentEntry::of(segment, 0..)],
            segments: vec![Some(segment.share())],
            damage: Mutex::default(),
        }
    }

    /// The table's directory, or the segment's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column of this name, in any letter case if that leaves only one.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        let mut alike =
            self.columns.iter().filter(|c| c.name.to_lowercase() == name.to_lowercase());
        let known = self.columns.iter().map(|column| column.name.as_str());
        (exact.or_else(|| alike.next().filter(|_| alike.next().is_none())))
            .ok_or_else(|| UnknownColumn::new(name, known).into())
    }

    /// How many segments there are. They are numbered from 0.
    pub fn segment_count(&self) -> usize {
        self.entries.len()
    }

    /// What the questions so far have found wrong.
    pub fn damage(&self) -> Vec<DamageReport> {
        let found = self.damage.lock().unwrap_or_else(PoisonError::into_inner);
        let report =
            |(&segment, error): (_, &Error)| DamageReport { segment, message: error.to_string() };
        found.iter().map(report).collect()
    }

    fn report(&self, segment: Option<usize>, error: Error) {
        let mut found = self.damage.lock().unwrap_or_else(PoisonError::into_inner);
        found.entry(segment).or_insert(error);
    }

    fn is_damaged(&self, number: usize) -> bool {
        self.damage.lock().unwrap_or_else(PoisonError::into_inner).contains_key(&Some(number))
    }

    /// What `read` gives of segment `number`; if it fails, that is noted as damage.
    fn unless_damaged<T>(&self, number: usize, read: impl FnOnce() -> Result<T>) -> Option<T> {
        read().map_err(|error| self.report(Some(number), error)).ok()
    }

    fn entry(&self, number: usize) -> Result<&SegmentEntry> {
        self.entries.get(number).ok_or_else(|| out_of_range("segment", number, self.entries.len()))
    }

    /// What the footer of segment `number` says of `column`, unless it lacks it or cannot be read.
    fn meta(&self, number: usize, column: &Column) -> Option<&ColumnMeta> {
        let position = self.entries[number].column(column.id)?.0;
        self.segments[number].as_ref()?.meta().columns.get(position)
    }

    /// What `read` gives of `column` in segment `number`, unless it is absent or damaged there.
    fn read<'s, T>(
        &'s self,
        (number, column): (usize, &Column),
        read: impl FnOnce(&ColumnReader<'s>) -> Result<T>,
    ) -> Option<T> {
        let (segment, position) =
            (self.segments[number].as_ref()?, self.entries[number].column(column.id)?.0);
        self.unless_damaged(number, || {
            let value = read(&segment.column(position)?);
            segment.check_intact()?;
            value
        })
    }

    fn page_count(&self) -> usize {
        self.entries.iter().map(SegmentEntry::page_count).sum()
    }
}

fn out_of_range(what: &str, number: usize, count: usize) -> Error {
    Error::InvalidQuery(match count {
        0 => format!("there is no {what} {number}: the table has no rows"),
        _ => format!("there is no {what} {number}: they are numbered from 0 to {}", count - 1),
    })
}

/// A zone's lower and upper bounds, which are NULL if all its rows are.
fn bounds(zone: ZoneRef<'_>, ty: &ColumnType) -> [Value; 2] {
    let keys = zone.bounds.map(<[_; 2]>::from);
    keys.map_or([Value::Null, Value::Null], |keys| keys.map(|key| ty.value_of(key)))
}
