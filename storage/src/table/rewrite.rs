//! A change that removes rows or segments. One runs at a time, while appends go on beside it.

use std::collections::HashMap;

use super::manifest::{Manifest, SegmentList};
use super::transaction::Transaction;
use super::{SegmentEntry, Table};
use crate::Result;
use crate::fs::Location;

impl Transaction {
    /// Waits its turn to remove rows or segments, and opens the table as it then is.
    pub(super) fn rewrite(location: Location) -> Result<(Self, Table)> {
        let location = location.writable()?;
        Manifest::read(&location)?;
        let change = Self::begin(location.clone(), true)?;
        Ok((change, Table::open(location)?))
    }

    /// Puts `entries` in the place of the segments of `table`, keeping any appended since.
    pub(super) fn commit_rewrite(
        self,
        table: Table,
        mut entries: Vec<SegmentEntry>,
        adjust: impl FnOnce(&mut Manifest) -> Result<()>,
    ) -> Result<()> {
        let (location, replaced) = (self.location.clone(), table.segments().len());
        // Our own lock on the old version would keep its files.
        drop(table);
        let change = |transaction: &mut Self, latest: Option<Manifest>| {
            let mut manifest = latest.ok_or_else(|| location.no_table())?;
            let read_list =
                |&id: &u64| Ok(SegmentList { id, segments: manifest.read_list(&location, id)? });
            let old_lists = manifest.lists.iter().map(read_list).collect::<Result<Vec<_>>>()?;
            let old_entries =
                old_lists.iter().flat_map(|list| &list.segments).chain(&manifest.segments);
            entries.extend(old_entries.skip(replaced).cloned());
            (manifest.lists, manifest.segments) = (Vec::new(), entries);
            manifest.recompute_zones();
            adjust(&mut manifest)?;
            transaction.reuse_lists(&mut manifest, &old_lists).map(|()| manifest)
        };
        self.commit_with_files(change).map(drop)
    }

    /// Moves the segments of `manifest` to list files, as far as the last of `old_lists` that is
    /// unchanged. Only the segments between unchanged lists are written.
    fn reuse_lists(&mut self, manifest: &mut Manifest, old_lists: &[SegmentList]) -> Result<()> {
        let segments = &manifest.segments;
        let indices: HashMap<u64, usize> = segments.iter().map(|entry| entry.id).zip(0..).collect();
        let mut listed_count = 0;
        for list in old_lists {
            if let Some(&start) = list.segments.first().and_then(|first| indices.get(&first.id))
                && start >= listed_count
                && segments[start..].starts_with(&list.segments)
            {
                manifest.lists.extend(self.write_lists(&segments[listed_count..start])?);
                manifest.lists.push(list.id);
                listed_count = start + list.segments.len();
            }
        }
        manifest.segments.drain(..listed_count);
        Ok(())
    }
}
