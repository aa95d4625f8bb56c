//! Sorts more rows than fit in memory: sorted runs go to a temporary file, and are merged.
//!
//! The order is that of the keys, ascending, with NULL last. Equal rows keep their order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray, Int64Array};
use arrow_row::{Row, RowConverter, Rows, SortField};
use arrow_schema::{DataType, SortOptions};
use rayon::prelude::*;

use crate::footprint::{compact_strings, row_bytes};
use crate::spill::SpillFile;
use crate::{Column, Error, KeyArray, KeyValues, Result};

/// How many runs are merged at once. A chunk of each must fit in memory, twice over.
const FAN_IN: usize = 64;
const MAX_CHUNK_BYTES: usize = 4 << 20;

/// Some rows, column by column.
type Chunk = Vec<ArrayRef>;
/// Where the chunks of some sorted rows lie in the file.
type Run = VecDeque<Range<u64>>;
type Deliver<'a> = &'a mut dyn FnMut(Chunk) -> Result<()>;

pub(super) struct Sorter {
    /// The positions of the columns to sort by.
    by: Vec<usize>,
    converter: RowConverter,
    max_bytes: usize,
    held: Vec<(Chunk, Rows)>,
    held_bytes: usize,
    file: SpillFile,
    runs: Vec<Run>,
}

/// A row's first bytes as numbers, which settle most comparisons; then its chunk and its row.
type Entry = ([u64; 2], u32, u32);

fn prefix(row: Row<'_>) -> [u64; 2] {
    let (mut bytes, len) = ([[0; 8]; 2], row.data().len().min(16));
    bytes.as_flattened_mut()[..len].copy_from_slice(&row.data()[..len]);
    bytes.map(u64::from_be_bytes)
}

fn failed(cause: impl ToString) -> Error {
    Error::BadOption(format!("the rows cannot be sorted: {}", cause.to_string()))
}

/// The given rows of the given chunks.
fn gather(chunks: &[&Chunk], rows: &[(usize, usize)]) -> Result<Chunk> {
    let column = |at: usize| {
        let arrays: Vec<&dyn Array> = chunks.iter().map(|chunk| &*chunk[at]).collect();
        arrow_select::interleave::interleave(&arrays, rows).map(|array| compact_strings(&array, 2))
    };
    (0..chunks[0].len()).into_par_iter().map(column).collect::<Result<_, _>>().map_err(failed)
}

impl Sorter {
    /// Holds about `max_bytes` while it is given rows, and half that while it merges.
    pub fn new(
        columns: &[Column],
        by: Vec<usize>,
        max_bytes: usize,
        directory: PathBuf,
    ) -> Result<Self> {
        let field = |&at: &usize| {
            let keys =
                if columns[at].ty.has_byte_keys() { DataType::BinaryView } else { DataType::Int64 };
            SortField::new_with_options(keys, SortOptions { descending: false, nulls_first: false })
        };
        let converter = RowConverter::new(by.iter().map(field).collect()).map_err(failed)?;
        let (held, runs, file) = (Vec::new(), Vec::new(), SpillFile::new(directory));
        Ok(Self { by, converter, max_bytes, held, held_bytes: 0, file, runs })
    }

    /// The chunk's sort keys, as bytes that compare as the keys do.
    fn keyed(&self, chunk: Chunk) -> Result<(Chunk, Rows)> {
        let keys = |&at: &usize| -> Result<ArrayRef> {
            let KeyArray { values, nulls } = KeyArray::new(&chunk[at]).map_err(failed)?;
            Ok(match values {
                KeyValues::Ints(keys) => Arc::new(Int64Array::new(keys, nulls)),
                KeyValues::Bytes(keys) if keys.nulls() == nulls.as_ref() => Arc::new(keys),
                KeyValues::Bytes(keys) => {
                    let (views, buffers, _) = keys.into_parts();
                    Arc::new(BinaryViewArray::try_new(views, buffers, nulls).map_err(failed)?)
                }
            })
        };
        let keys = self.by.iter().map(keys).collect::<Result<Vec<_>>>()?;
        Ok((chunk, self.converter.convert_columns(&keys).map_err(failed)?))
    }

    /// Adds rows, whose arrays have their narrow Arrow types.
    pub fn push(&mut self, chunk: Chunk) -> Result<()> {
        let (chunk, keys) =
            self.keyed(chunk.iter().map(|array| compact_strings(array, 3)).collect())?;
        self.held_bytes += keys.size() + keys.num_rows() * size_of::<Entry>();
        self.held_bytes += chunk.iter().map(|array| row_bytes(array)).sum::<usize>();
        self.held.push((chunk, keys));
        if self.held_bytes > self.max_bytes { self.spill() } else { Ok(()) }
    }

    fn chunk_bytes(&self) -> usize {
        (self.max_bytes / (4 * FAN_IN)).min(MAX_CHUNK_BYTES)
    }

    /// A run of the chunks that `fill` delivers.
    fn write_run(&self, fill: impl FnOnce(Deliver<'_>) -> Result<()>) -> Result<Run> {
        let mut run = Run::new();
        fill(&mut |chunk| self.file.write(&chunk).map(|extent| run.push_back(extent)))?;
        Ok(run)
    }

    fn spill(&mut self) -> Result<()> {
        let run = self.write_run(|deliver| self.sort_held(deliver))?;
        self.runs.push(run);
        (self.held, self.held_bytes) = (Vec::new(), 0);
        Ok(())
    }

    fn sort_held(&self, deliver: Deliver<'_>) -> Result<()> {
        let mut order: Vec<Entry> =
            Vec::with_capacity(self.held.iter().map(|held| held.1.num_rows()).sum());
        for (chunk, (_, keys)) in (0..).zip(&self.held) {
            order.extend((0..).zip(keys).map(|(row, key)| (prefix(key), chunk, row)));
        }
        let key = |entry: &Entry| self.held[entry.1 as usize].1.row(entry.2 as usize);
        let short = self.held.iter().all(|(_, keys)| keys.lengths().all(|len| len <= 16));
        order.par_sort_unstable_by(|a, b| {
            let rest = || if short { std::cmp::Ordering::Equal } else { key(a).cmp(&key(b)) };
            a.0.cmp(&b.0).then_with(rest).then((a.1, a.2).cmp(&(b.1, b.2)))
        });
        let chunks: Vec<&Chunk> = self.held.iter().map(|held| &held.0).collect();
        let chunk_rows = (self.chunk_bytes() * order.len() / self.held_bytes.max(1)).max(1);
        order.chunks(chunk_rows).try_for_each(|entries| {
            let rows: Vec<_> =
                entries.iter().map(|entry| (entry.1 as usize, entry.2 as usize)).collect();
            deliver(gather(&chunks, &rows)?)
        })
    }

    /// Delivers all the rows, in order.
    pub fn finish(mut self, deliver: Deliver<'_>) -> Result<()> {
        // Half the memory is the caller's from here on, for the rows that it is given.
        if self.runs.is_empty() && self.held_bytes <= self.max_bytes / 2 {
            return self.sort_held(deliver);
        }
        self.spill()?;
        let mut runs = std::mem::take(&mut self.runs);
        while runs.len() > FAN_IN {
            let merge = |some: &[Run]| self.write_run(|deliver| self.merge(some.to_vec(), deliver));
            runs = runs.chunks(FAN_IN).map(merge).collect::<Result<_>>()?;
        }
        self.merge(runs, deliver)
    }

    fn merge(&self, mut runs: Vec<Run>, deliver: Deliver<'_>) -> Result<()> {
        let read = |run: &mut Run| {
            run.pop_front().map(|extent| self.keyed(self.file.read(&extent)?)).transpose()
        };
        // Each run's current chunk, and how many of its rows have been delivered.
        let mut heads = Vec::new();
        for mut run in runs.drain(..) {
            heads.extend(read(&mut run)?.map(|(chunk, keys)| (chunk, keys, 0, run)));
        }
        while !heads.is_empty() {
            let chunks: Vec<&Chunk> = heads.iter().map(|head| &head.0).collect();
            let entry = |run: usize, row: usize| {
                let key = heads[run].1.row(row);
                Reverse((prefix(key), key, run, row))
            };
            let mut heap: BinaryHeap<_> =
                (0..heads.len()).map(|run| entry(run, heads[run].2)).collect();
            // Rows are taken until some run's chunk ends, or they make a chunk themselves.
            let (mut rows, most) =
                (Vec::new(), heads.iter().map(|head| head.1.num_rows()).max().unwrap_or(1));
            while let Some(mut least) = heap.peek_mut() {
                let Reverse((_, _, run, row)) = *least;
                rows.push((run, row));
                if row + 1 == heads[run].1.num_rows() || rows.len() == most {
                    break;
                }
                *least = entry(run, row + 1);
            }
            deliver(gather(&chunks, &rows)?)?;
            rows.iter().for_each(|&(run, row)| heads[run].2 = row + 1);
            if let Some(run) = heads.iter().position(|head| head.2 == head.1.num_rows()) {
                match read(&mut heads[run].3)? {
                    Some((chunk, keys)) => {
                        (heads[run].0, heads[run].1, heads[run].2) = (chunk, keys, 0)
                    }
                    None => drop(heads.remove(run)),
                }
            }
        }
        Ok(())
    }
}
