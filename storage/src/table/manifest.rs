//! The manifest: a table's columns and segments. The order of fields is part of the file format.
//!
//! The root names the newest segments itself and the older ones through immutable list files, so
//! a small table opens with one read and an append never rewrites the whole list.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::files::FileKind;
use super::{WriteOptions, widen};
use crate::index::{Sketch, Zone};
use crate::segment::SegmentMeta;
use crate::{ColumnType, Damage, Error, Location, MAX_COLUMNS, Result, Segment, envelope};

const MANIFEST_MAGIC: &[u8; 8] = b"SKIP.TAB";
const LIST_MAGIC: &[u8; 8] = b"SKIP.LST";
pub(super) const SEGMENTS_PER_LIST: usize = 64;
const NO_VALUES: Zone = Zone { nulls: 0, bounds: None };

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The number by which segments know it; never reused.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: ColumnType,
}

/// What the manifest says of a segment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentEntry {
    /// The random number that names its file.
    pub id: u64,
    /// The file's size.
    pub size_bytes: u64,
    /// How many rows it has.
    pub rows: usize,
    /// How many rows each page but the last has.
    pub page_rows: usize,
    /// Its columns, as in its footer.
    pub columns: Vec<SegmentColumn>,
    /// Its deleted rows, if it has any.
    pub deleted: Option<Deletions>,
    #[serde(skip)]
    pub(super) column_indices: ColumnIndices,
}

/// The index of each column of a wide segment by ID, computed when one is not at the index of its ID.
#[derive(Clone, Debug, Default, Eq)]
pub(super) struct ColumnIndices(OnceLock<HashMap<u32, usize>>);

/// It is derived from the columns, so it never makes two entries differ.
impl PartialEq for ColumnIndices {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Where a segment's deleted rows are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deletions {
    /// The ID of the file that has their bitmap.
    pub file: u64,
    /// How many they are.
    pub rows: usize,
}

/// What the manifest says of one column of a segment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentColumn {
    /// The column's ID.
    pub id: u32,
    /// The type in which the segment stores it.
    pub ty: ColumnType,
    /// The zone of all its rows, in keys of that type.
    pub zone: Zone,
    /// Whether it has a key index.
    pub indexed: bool,
}

impl SegmentEntry {
    pub(super) fn new(
        id: u64,
        size_bytes: u64,
        meta: &SegmentMeta,
        column_ids: impl Iterator<Item = u32>,
    ) -> Self {
        let columns = meta.columns.iter().zip(column_ids).map(|(column, id)| SegmentColumn {
            id,
            ty: column.ty.clone(),
            zone: column.zone.clone(),
            indexed: column.index.is_some(),
        });
        Self {
            id,
            size_bytes,
            rows: meta.rows,
            page_rows: meta.page_rows,
            columns: columns.collect(),
            deleted: None,
            column_indices: ColumnIndices::default(),
        }
    }

    /// The entry of `segment`, whose columns have these IDs, with no row deleted.
    pub fn of(segment: &Segment, column_ids: impl Iterator<Item = u32>) -> Self {
        Self::new(segment.id(), segment.size_bytes(), segment.meta(), column_ids)
    }

    /// How many pages the segment has.
    pub fn page_count(&self) -> usize {
        self.rows.div_ceil(self.page_rows)
    }

    /// How many rows `page` has.
    pub fn rows_in_page(&self, page: usize) -> usize {
        self.page_rows.min(self.rows - page * self.page_rows)
    }

    /// How many of its rows are not deleted.
    pub fn live_rows(&self) -> usize {
        self.rows - self.deleted.map_or(0, |deleted| deleted.rows)
    }

    /// The column with this ID, and its position in the segment. One added later is absent.
    #[inline]
    pub fn column(&self, id: u32) -> Option<(usize, &SegmentColumn)> {
        let usual = self
            .columns
            .get(id as usize)
            .filter(|column| column.id == id)
            .map(|column| (id as usize, column));
        usual.or_else(|| self.find_column(id))
    }

    fn find_column(&self, id: u32) -> Option<(usize, &SegmentColumn)> {
        const MAX_LINEAR_SEARCH_COLUMNS: usize = 64;
        let mut columns = self.columns.iter().enumerate();
        if self.columns.len() <= MAX_LINEAR_SEARCH_COLUMNS {
            return columns.find(|(_, column)| column.id == id);
        }
        let compute_indices = || columns.rev().map(|(index, column)| (column.id, index)).collect();
        let index = *self.column_indices.0.get_or_init(compute_indices).get(&id)?;
        Some((index, self.columns.get(index)?))
    }

    /// Like [`SegmentEntry::column`], unless the column is NULL throughout, in whatever type.
    #[inline]
    pub fn values_of(&self, id: u32) -> Option<(usize, &SegmentColumn)> {
        self.column(id).filter(|(_, column)| column.zone.bounds.is_some())
    }

    fn check(&self, columns: &[Column]) -> Result<(), Damage> {
        SegmentMeta::check_shape(self.rows, self.page_rows)?;
        Damage::unless(
            self.deleted.is_none_or(|deleted| deleted.rows <= self.rows),
            "too many rows are deleted",
        )?;
        self.columns.iter().try_for_each(|column| column.zone.check(&column.ty))?;
        let fits = |column: &Column| {
            self.values_of(column.id)
                .is_none_or(|(_, stored)| widen::holds(&column.ty, (&stored.ty, &stored.zone)))
        };
        Damage::unless(columns.iter().all(fits), "a segment's column does not suit the table's")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The ID of the file as it was written, which no other version has.
    pub id: u64,
    /// How many commits have dropped files.
    pub rewrites: u64,
    pub layout: WriteOptions,
    pub columns: Vec<Column>,
    /// One for each column, as are the zones, whose NULL counts mean nothing.
    pub sketches: Vec<Sketch>,
    pub zones: Vec<Zone>,
    /// The IDs of the list files, oldest segments first.
    pub lists: Vec<u64>,
    /// The segments that follow those of the lists.
    pub segments: Vec<SegmentEntry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SegmentList {
    pub id: u64,
    pub segments: Vec<SegmentEntry>,
}

impl SegmentList {
    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(LIST_MAGIC, self)
    }
}

impl Manifest {
    /// The magic, the format version and the longest ID: all that [`Manifest::is_stored_in`] reads.
    pub const MAX_HEADER_BYTES: usize = 8 + 4 + 10;

    /// A table with no rows.
    pub fn new(columns: Vec<Column>, layout: &WriteOptions) -> Self {
        let (sketches, zones) =
            (vec![Sketch::default(); columns.len()], vec![NO_VALUES; columns.len()]);
        Self {
            id: 0,
            rewrites: 0,
            layout: layout.clone(),
            columns,
            sketches,
            zones,
            lists: Vec::new(),
            segments: Vec::new(),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(MANIFEST_MAGIC, self)
    }

    /// Whether a manifest file holds this version, going by the ID that it starts with.
    pub fn is_stored_in(&self, file: &[u8]) -> bool {
        let start = envelope::seal(MANIFEST_MAGIC, &self.id);
        file.starts_with(&start[..start.len() - size_of::<u32>()])
    }

    pub fn read(table: &Location) -> Result<Self> {
        if let Some(manifest) = Self::read_if_any(table)? {
            return Ok(manifest);
        }
        let lost = table.has_committed_segments();
        // The table's first commit may have come in between.
        Self::read_if_any(table)?.ok_or_else(|| match lost {
            true => Damage::Missing.in_file(&table.manifest()),
            false => table.no_table(),
        })
    }

    /// Like [`Manifest::read_if_any`], taking a damaged manifest for none.
    pub fn read_if_sound(table: &Location) -> Result<Option<Self>> {
        match Self::read_if_any(table) {
            Err(Error::Corrupt { .. }) => Ok(None),
            other => other,
        }
    }

    pub fn read_if_any(table: &Location) -> Result<Option<Self>> {
        match Self::read_file(table, &table.manifest()) {
            Err(Error::Io { cause, .. })
                if matches!(
                    cause.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory
                ) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub fn read_file(table: &Location, path: &Path) -> Result<Self> {
        let bytes = table.fs.read(path).map_err(Error::io("read", path))?;
        Self::parse(&bytes).map_err(|damage| damage.in_file(path))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Damage> {
        let manifest: Self = envelope::open(MANIFEST_MAGIC, bytes)?;
        let count = manifest.columns.len();
        let described = (1..=MAX_COLUMNS).contains(&count)
            && manifest.sketches.len() == count
            && manifest.zones.len() == count;
        Damage::unless(described, "its columns are wrong")?;
        let mut zones = manifest.columns.iter().zip(&manifest.zones);
        zones.try_for_each(|(column, zone)| zone.check(&column.ty))?;
        manifest.check(&manifest.segments).map(|()| manifest)
    }

    fn check(&self, entries: &[SegmentEntry]) -> Result<(), Damage> {
        entries.iter().try_for_each(|entry| entry.check(&self.columns))
    }

    pub fn read_list(&self, table: &Location, id: u64) -> Result<Vec<SegmentEntry>> {
        let path = table.file(FileKind::List, id);
        let bytes = table.fs.read(&path).map_err(Error::listed_file(&path))?;
        self.parse_list(id, &bytes).map_err(|damage| damage.in_file(&path))
    }

    fn parse_list(&self, id: u64, bytes: &[u8]) -> Result<Vec<SegmentEntry>, Damage> {
        let checked = |list: SegmentList| match list.id == id {
            true => self.check(&list.segments).map(|()| list.segments),
            false => Err(Damage::WrongFile),
        };
        envelope::open(LIST_MAGIC, bytes).and_then(checked)
    }

    /// Every segment, in row order.
    pub fn read_entries(&self, table: &Location) -> Result<Vec<SegmentEntry>> {
        let path = |id: u64| table.file(FileKind::List, id);
        // A store is asked for all at once. Reading them one by one then names any that is missing.
        let requests = || self.lists.iter().map(|&id| (path(id), None)).collect();
        let mut fetched = match table.fs.store().map(|store| store.get(requests())) {
            Some(Err(cause)) if cause.kind() != ErrorKind::NotFound => {
                return Err(Error::io("read", &table.path)(cause));
            }
            other => other.into_iter().flatten().flatten(),
        };
        let mut entries = Vec::new();
        for &id in &self.lists {
            entries.extend(match fetched.next() {
                Some(bytes) => self.parse_list(id, &bytes).map_err(|d| d.in_file(&path(id)))?,
                None => self.read_list(table, id)?,
            });
        }
        entries.extend_from_slice(&self.segments);
        Ok(entries)
    }

    /// Takes the last segment, which has these `sketches`, into the table's own figures.
    pub fn include_last_segment(&mut self, sketches: &[Sketch]) {
        self.sketches.iter_mut().zip(sketches).for_each(|(all, new)| all.merge(new));
        self.include_zones(self.segments.len() - 1);
    }

    /// Makes the zones anew, so that they keep no trace of dropped segments. There must be no lists.
    pub fn recompute_zones(&mut self) {
        self.zones.fill(NO_VALUES);
        self.include_zones(0);
    }

    fn include_zones(&mut self, first_segment: usize) {
        for (column, zone) in self.columns.iter().zip(&mut self.zones) {
            for (_, stored) in
                self.segments[first_segment..].iter().filter_map(|entry| entry.values_of(column.id))
            {
                *zone =
                    widen::union_as(&column.ty, [(&column.ty, zone), (&stored.ty, &stored.zone)]);
            }
        }
    }

    /// Adds or widens columns so as to hold the values of `new`, and gives their IDs here.
    pub fn add_columns(&mut self, new: &Self) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        let indices: HashMap<String, usize> =
            self.columns.iter().map(|column| column.name.clone()).zip(0..).collect();
        let mut next_id =
            self.columns.iter().map(|column| column.id.saturating_add(1)).max().unwrap_or(0);
        for ((added, zone), sketch) in new.columns.iter().zip(&new.zones).zip(&new.sketches) {
            let position = indices.get(&added.name).copied().unwrap_or_else(|| {
                let id = next_id;
                next_id = id.saturating_add(1);
                self.columns.push(Column { id, ..added.clone() });
                self.sketches.push(Sketch::default());
                self.zones.push(NO_VALUES);
                self.columns.len() - 1
            });
            let column = &mut self.columns[position];
            let both = [(&column.ty, &self.zones[position]), (&added.ty, zone)];
            let ty = widen::common_type(both[0], both[1]).ok_or_else(|| {
                Error::bad_column(&column.name)(format!(
                    "is {} in the table and {} in the new rows, and no type holds both unchanged: give the new \
                     rows the table's type (`--type`), or load all the rows again (`--replace`)",
                    column.ty, added.ty
                ))
            })?;
            (self.zones[position], column.ty) = (widen::union_as(&ty, both), ty);
            self.sketches[position].merge(sketch);
            ids.push(column.id);
        }
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::BadOption(format!("a table has at most {MAX_COLUMNS} columns")));
        }
        Ok(ids)
    }

    /// This table, and then the segments of `new`, which has no lists.
    pub fn append(mut self, new: Self) -> Result<Self> {
        let ids = self.add_columns(&new)?;
        for mut entry in new.segments {
            entry.columns.iter_mut().zip(&ids).for_each(|(column, id)| column.id = *id);
            entry.column_indices = ColumnIndices::default();
            self.segments.push(entry);
        }
        Ok(self)
    }
}
