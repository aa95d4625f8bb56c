//! Rewrites segments: merges small ones, drops deleted rows, and applies a new order or index.

use std::time::Duration;

use arrow_array::{ArrayRef, new_null_array};
use rayon::prelude::*;

use super::manifest::Manifest;
use super::sweep::count_retained_versions;
use super::transaction::Transaction;
use super::writer::SegmentsWriter;
use super::{Column, SegmentEntry, Table, WriteOptions};
use crate::encoding::Scratch;
use crate::fs::Location;
use crate::segment::Selection;
use crate::{Error, Mask, Result};

/// Queries that are about to end get this long, this many times, to release an old version.
const READER_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_READER_POLLS: usize = 5;

/// What a compaction did.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Compacted {
    pub segments_before: usize,
    pub segments_after: usize,
    /// Deleted rows that are now gone from the latest version's files.
    pub rows_removed: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
    /// Earlier versions whose files could not be removed, normally because a reader has them open.
    /// Deleted rows are erased from the disk only if this is 0.
    pub retained_versions: usize,
}

impl Compacted {
    /// Returns what to tell the user if `retained_versions` is not 0.
    pub fn describe_retention(&self) -> Option<&'static str> {
        (self.retained_versions > 0).then_some(
            "deleted rows may still be on disk: the files of an earlier version could not be \
             removed, normally because a reader has that version open. Close its tables and \
             results, in every process, and compact again",
        )
    }
}

/// Compacts a table under the options that `change` makes of its own.
///
/// If they lay it out differently, or appends have broken its sort order, all is rewritten; otherwise
/// only the runs of segments that are small, have deleted rows, or store a column in an older type.
/// Rows keep their order, except that each run is sorted if the options say so.
pub fn compact(
    location: impl Into<Location>,
    change: impl FnOnce(WriteOptions) -> WriteOptions,
) -> Result<Compacted> {
    compact_with_progress(location, change, |_, _| {})
}

/// Like [`compact`], telling `progress` how many segments it has rewritten, and of how many.
pub fn compact_with_progress(
    location: impl Into<Location>,
    change: impl FnOnce(WriteOptions) -> WriteOptions,
    progress: impl Fn(usize, usize),
) -> Result<Compacted> {
    let (mut transaction, table) = Transaction::rewrite(location.into())?;
    let options = change(table.write_options());
    options.check(table.columns().iter().map(|column| column.name.as_str()))?;
    let everything = !options.same_layout(&table.write_options())
        || options.sort_by.first().is_some_and(|name| !table.ascends_by(name));
    let stale = |entry: &SegmentEntry| {
        let older = |column: &Column| {
            entry.values_of(column.id).is_some_and(|(_, stored)| stored.ty != column.ty)
        };
        everything || entry.deleted.is_some() || table.columns().iter().any(older)
    };
    let mut wanted = Vec::new();
    for (position, entry) in table.segments().iter().enumerate() {
        // A segment of wide rows is full long before it has many. Only its file can tell, so ask last.
        let rewrite = stale(entry)
            || entry.rows * 2 <= options.max_segment_rows()
                && table.raw_bytes(position)? * 2 <= options.segment_bytes();
        wanted.push((position, rewrite));
    }

    let (mut entries, mut added) = (Vec::new(), Manifest::new(Vec::new(), &options));
    let runs = wanted.chunk_by(|a, b| a.1 == b.1);
    // A lone small segment has nothing to be merged with.
    let is_due =
        |run: &[(usize, bool)]| run[0].1 && (run.len() > 1 || stale(&table.segments()[run[0].0]));
    let (mut rewritten, due) = (0, runs.clone().filter(|run| is_due(run)).map(<[_]>::len).sum());
    for run in runs {
        if !is_due(run) {
            entries.extend_from_slice(&table.segments()[run[0].0..][..run.len()]);
            continue;
        }
        let mut writer = SegmentsWriter::new(table.columns().to_vec(), &options, table.path())?;
        for &(position, _) in run {
            table.read_segment(
                position,
                table.columns(),
                options.segment_bytes() / 8,
                |arrays| writer.push(arrays, &mut transaction),
            )?;
            rewritten += 1;
            progress(rewritten, due);
        }
        added = writer.finish(&mut transaction)?;
        entries.append(&mut added.segments);
    }

    let location = table.location();
    let outcome = Compacted {
        segments_before: table.segments().len(),
        segments_after: entries.len(),
        rows_removed: table.deleted_rows(),
        bytes_before: table.size_bytes(),
        bytes_after: entries.iter().map(|entry| entry.size_bytes).sum(),
        retained_versions: 0,
    };
    if rewritten > 0 || everything {
        let whole = rewritten == outcome.segments_before && rewritten > 0;
        transaction.commit_rewrite(table, entries, |manifest| {
            manifest.layout = added.layout;
            // Only fresh sketches forget deleted rows, and they would miss rows appended meanwhile.
            if whole && manifest.segments.len() == outcome.segments_after {
                manifest.sketches = added.sketches;
            }
            Ok(())
        })?;
    } else {
        drop((table, transaction));
    }
    // The change is committed, so a failure here only means that erasure cannot be confirmed.
    Ok(Compacted { retained_versions: wait_for_readers(&location).unwrap_or(1), ..outcome })
}

/// Returns how many earlier versions are still retained after a short wait.
fn wait_for_readers(location: &Location) -> Result<usize> {
    for _ in 0..MAX_READER_POLLS {
        if count_retained_versions(location)? == 0 {
            return Ok(0);
        }
        std::thread::sleep(READER_POLL_INTERVAL);
        // Beginning a transaction removes the files that no reader needs.
        drop(Transaction::begin(location.clone(), false)?);
    }
    count_retained_versions(location)
}

impl Table {
    /// Whether the zones show each segment to follow the one before it in a column, NULL last.
    fn ascends_by(&self, name: &str) -> bool {
        let Some(column) = self.columns().iter().find(|column| column.name == name) else {
            return true;
        };
        self.segments().windows(2).all(|pair| {
            match (pair[0].values_of(column.id), pair[1].values_of(column.id)) {
                (_, None) => true,
                (None, Some(_)) => false,
                (Some((_, first)), Some((_, next))) => {
                    let ends = first.zone.bounds.as_ref().zip(next.zone.bounds.as_ref());
                    first.ty == next.ty
                        && first.zone.nulls == 0
                        && ends.is_some_and(|(first, next)| first.1 <= next.0)
                }
            }
        })
    }

    /// About what the rows of the segment at `position` take in memory.
    fn raw_bytes(&self, position: usize) -> Result<usize> {
        let segment = self.open_listed(position)?;
        let columns = segment.meta().columns.iter();
        Ok(columns.fold(0, |sum, column| {
            sum.saturating_add(column.string_bytes as usize)
                .saturating_add(12 * segment.meta().rows)
        }))
    }

    /// Delivers a segment's rows that are not deleted, in the table's types, about `bytes` at a time.
    pub(super) fn read_segment(
        &self,
        position: usize,
        columns: &[Column],
        bytes: usize,
        mut deliver: impl FnMut(Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        // Opened for this alone, so that its pages leave memory when it is done.
        let (entry, segment, deleted) =
            (&self.segments()[position], self.open_listed(position)?, self.deleted(position)?);
        let live = |page: usize| {
            let rows = Mask::first(segment.meta().rows_in_page(page));
            Selection::new(page, deleted.as_ref().map_or(rows, |deleted| rows - deleted[page]))
        };
        let selections: Vec<Selection> =
            (0..entry.page_count()).map(live).filter(|rows| rows.count > 0).collect();
        let pages = bytes / (self.raw_bytes(position)? / entry.page_count()).max(1);
        for selections in selections.chunks(pages.clamp(1, 64)) {
            let read = |column: &Column| match entry.values_of(column.id) {
                None => Ok(new_null_array(
                    &column.ty.to_narrow_arrow(),
                    selections.iter().map(|rows| rows.count).sum(),
                )),
                Some((at, _)) => {
                    let array = segment.column(at)?.read(selections, None, &mut Scratch::new())?;
                    column.ty.cast(array).map_err(Error::bad_column(&column.name))
                }
            };
            let arrays = columns.par_iter().map(read).collect::<Result<_>>();
            deliver(segment.check_intact().and(arrays)?)?;
        }
        Ok(())
    }
}
