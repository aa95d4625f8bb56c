//! Deletes the rows that a query finds, through the same pruning as any other query.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use roaring::RoaringBitmap;

use crate::scan::locate_row;
use crate::{Error, Profile, Query, Result, Rows, Table, storage};

/// What a deletion did.
#[derive(Clone, Debug)]
pub struct Deleted {
    /// How many rows it deleted.
    pub rows: u64,
    /// How it found them.
    pub profile: Profile,
}

impl Table {
    /// Deletes the rows that come out of the filters and joins that `choose` adds to a scan.
    ///
    /// It acts on the table's latest version, all at once. This handle keeps its own version: open
    /// the table again to see the change.
    pub fn delete(&self, choose: impl FnOnce(Query) -> Query) -> Result<Deleted> {
        let mut profile = None;
        let rows = storage::delete_rows(self.location(), |latest| {
            let latest = Table::from(latest.clone());
            let mut found = Rows::row_ids(&choose(latest.scan()), &latest)?;
            let mut chosen = BTreeMap::<usize, RoaringBitmap>::new();
            while let Some(batch) = found.next_batch() {
                for id in batch?.column(0).as_primitive::<Int64Type>().iter().flatten() {
                    let (position, page, row) = locate_row(id as usize);
                    chosen
                        .entry(position)
                        .or_default()
                        .insert((page * latest.segments()[position].page_rows + row) as u32);
                }
            }
            profile = Some(found.profile());
            Ok::<_, Error>(chosen)
        })?;
        Ok(Deleted {
            rows,
            profile: profile.ok_or_else(|| Error::internal("nothing was scanned"))?,
        })
    }
}
