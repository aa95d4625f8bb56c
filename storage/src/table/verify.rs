//! What, if anything, is damaged in this table?
//!
//! Every file that the manifest leads to is read whole, and damage does not end the search. What
//! only a damaged file leads to cannot be checked. Sketches, being estimates, are only checksummed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Table;
use crate::{Error, Location, Result};

/// What [`verify`] checked, and what it found.
#[derive(Debug, Default)]
pub struct Verified {
    /// How many segments are listed in files that could be read.
    pub segments: usize,
    /// Their rows, leaving out deleted ones.
    pub rows: u64,
    /// The size of their files.
    pub bytes: u64,
    /// All that is wrong; empty if the table is sound.
    pub damage: Vec<Error>,
}

/// Checks every checksum of a table, decodes every page, and compares every zone map, dictionary
/// and key index with the values. Fails only if there is no table, or if an outage or a denied
/// access prevents the check.
pub fn verify(location: impl Into<Location>) -> Result<Verified> {
    verify_with_progress(location, |_, _| {})
}

/// Like [`verify`], telling `progress` how many segments it has checked, and of how many.
pub fn verify_with_progress(
    location: impl Into<Location>,
    progress: impl Fn(usize, usize) + Sync,
) -> Result<Verified> {
    let location = location.into();
    let keep_corruption =
        |error| if location.is_access_failure(&error) { Err(error) } else { Ok(error) };
    let (table, mut damage) = match Table::open_what_remains(location.clone()) {
        Ok(opened) => opened,
        Err(error @ Error::NotATable { .. }) => return Err(error),
        Err(error) => {
            return Ok(Verified { damage: vec![keep_corruption(error)?], ..Verified::default() });
        }
    };
    let segments = table.segments().len();
    let checked = AtomicUsize::new(0);
    let segment_errors = (0..segments).into_par_iter().flat_map_iter(|index| {
        let errors = table.segment_damage(index);
        progress(checked.fetch_add(1, Relaxed) + 1, segments);
        errors
    });
    damage.extend(segment_errors.map(keep_corruption).collect::<Result<Vec<_>>>()?);
    for error in (0..segments).filter_map(|index| table.deleted_numbers(index).err()) {
        damage.push(keep_corruption(error)?);
    }
    // Segments share deletion files, and a column's parts share checksum blocks.
    let mut seen = HashSet::new();
    damage.retain(|error| seen.insert(error.to_string()));
    Ok(Verified { segments, rows: table.row_count(), bytes: table.size_bytes(), damage })
}

impl Table {
    fn segment_damage(&self, position: usize) -> Vec<Error> {
        let segment = match self.open_listed(position) {
            Ok(segment) => segment,
            Err(error) => return vec![error],
        };
        segment.will_read_all();
        let columns = (0..segment.meta().columns.len()).into_par_iter();
        let mut damage: Vec<_> = columns.flat_map_iter(|at| segment.column_damage(at)).collect();
        damage.extend(segment.other_damage(&damage));
        damage.extend(segment.check_intact().err());
        damage
    }
}
