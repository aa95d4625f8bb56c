//! Deleted rows: a bitmap for each segment, kept beside it until a compaction rewrites it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::Table;
use super::files::FileKind;
use super::manifest::Deletions;
use super::transaction::Transaction;
use crate::fs::Location;
use crate::{Damage, Error, Mask, Result, envelope};

const MAGIC: &[u8; 8] = b"SKIP.DEL";

/// The bitmaps that one `delete` wrote, by segment ID, in Roaring's portable form.
#[derive(Serialize, Deserialize)]
pub(super) struct DeletionFile {
    id: u64,
    bitmaps: BTreeMap<u64, Vec<u8>>,
}

pub(super) type DeletionFiles = HashMap<u64, Arc<DeletionFile>>;

impl Table {
    fn deletion_file(&self, id: u64) -> Result<Arc<DeletionFile>> {
        let mut files = self.0.deletion_files.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = files.get(&id) {
            return Ok(Arc::clone(file));
        }
        let path = self.0.location.file(FileKind::Deletions, id);
        let bytes = self.0.location.fs.read(&path).map_err(Error::listed_file(&path))?;
        let file = envelope::open::<DeletionFile>(MAGIC, &bytes)
            .and_then(|file| (file.id == id).then_some(file).ok_or(Damage::WrongFile));
        Ok(Arc::clone(
            files.entry(id).or_insert(Arc::new(file.map_err(|damage| damage.in_file(&path))?)),
        ))
    }

    /// The numbers of the deleted rows of the segment at `position`.
    pub(super) fn deleted_numbers(&self, position: usize) -> Result<RoaringBitmap> {
        let entry = &self.segments()[position];
        let Some(Deletions { file, rows }) = entry.deleted else { return Ok(RoaringBitmap::new()) };
        let bitmap = self
            .deletion_file(file)?
            .bitmaps
            .get(&entry.id)
            .map(|bytes| RoaringBitmap::deserialize_from(&bytes[..]));
        let fits = |bitmap: &RoaringBitmap| {
            bitmap.len() == rows as u64
                && bitmap.max().is_none_or(|row| (row as usize) < entry.rows)
        };
        let wrong = || Damage::WrongFile.in_file(&self.0.location.file(FileKind::Deletions, file));
        bitmap.and_then(Result::ok).filter(fits).ok_or_else(wrong)
    }

    /// The deleted rows of each page of the segment at `position`, if it has any.
    pub fn deleted(&self, position: usize) -> Result<Option<Arc<[Mask]>>> {
        let (entry, known) = (&self.segments()[position], &self.0.deleted[position]);
        if entry.deleted.is_some() && known.get().is_none() {
            let mut pages = vec![Mask::NONE; entry.page_count()];
            for row in self.deleted_numbers(position)?.iter().map(|row| row as usize) {
                pages[row / entry.page_rows].insert(row % entry.page_rows);
            }
            known.get_or_init(|| pages.into());
        }
        Ok(known.get().cloned())
    }
}

/// Deletes the rows that `choose` picks from the table's latest version, as row numbers by segment
/// position. Returns how many were not deleted already.
pub fn delete_rows<E: From<Error>>(
    location: impl Into<Location>,
    choose: impl FnOnce(&Table) -> Result<BTreeMap<usize, RoaringBitmap>, E>,
) -> Result<u64, E> {
    let (mut change, table) = Transaction::rewrite(location.into())?;
    let chosen = choose(&table)?;
    let mut file = DeletionFile { id: change.next_id()?, bitmaps: BTreeMap::new() };
    let (mut entries, mut deleted) = (table.segments().to_vec(), 0);
    for (position, rows) in chosen {
        let entry = entries
            .get_mut(position)
            .filter(|entry| rows.max().is_none_or(|row| (row as usize) < entry.rows));
        let entry = entry
            .ok_or_else(|| Error::BadOption("a row to delete is not in the table".to_owned()))?;
        let earlier = table.deleted_numbers(position)?;
        let mut all = &earlier | rows;
        if all.len() > earlier.len() {
            deleted += all.len() - earlier.len();
            entry.deleted = Some(Deletions { file: file.id, rows: all.len() as usize });
        }
        if all.len() > earlier.len() && entry.live_rows() > 0 {
            all.optimize();
            let bytes = file.bitmaps.entry(entry.id).or_default();
            all.serialize_into(bytes).map_err(Error::io("write", table.path()))?;
        }
    }
    if !file.bitmaps.is_empty() {
        change.write(FileKind::Deletions, file.id, envelope::seal(MAGIC, &file))?;
    }
    if deleted > 0 {
        entries.retain(|entry| entry.live_rows() > 0);
        change.commit_rewrite(table, entries, |_| Ok(()))?;
    }
    Ok(deleted)
}
