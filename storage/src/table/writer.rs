//! Writes Arrow batches to a table. Nothing of them is visible until they are committed.

use std::collections::HashSet;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use rayon::prelude::*;

use super::files::FileKind;
use super::manifest::Manifest;
use super::read_set::ReadSet;
use super::retype::{Converted, convert_staged_rows, find_conflicts};
use super::segmenter::Segmenter;
use super::sort::Sorter;
use super::transaction::Transaction;
use super::{Column, SegmentEntry, WriteOptions};
use crate::footprint::{long_string_bytes, row_bytes};
use crate::fs::Location;
use crate::key::{MAX_VALUE_BYTES, check_length, column_type};
use crate::{Error, Interrupt, KeyArray, MAX_COLUMNS, Result};

/// Rows on their way into a table. Dropping it uncommitted removes all that it wrote.
pub struct TableWriter {
    segments: SegmentsWriter,
    mode: Mode,
    transaction: Transaction,
}

enum Mode {
    Create,
    /// With the table as it was at the start, if there was one.
    Append(Option<Box<Manifest>>),
    Replace(ReadSet),
}

/// What a writer committed.
#[derive(Clone, Debug)]
pub struct Committed {
    /// The rows that it added.
    pub rows: u64,
    /// The size of the segments that it added.
    pub size_bytes: u64,
    /// The columns that have a key index in any of those.
    pub indexed_columns: Vec<String>,
    /// The table's columns now.
    pub columns: Vec<Column>,
}

impl TableWriter {
    /// Starts a table in a directory, which is made if need be. Fails if a table is there.
    pub fn create(
        location: impl Into<Location>,
        schema: &Schema,
        options: WriteOptions,
    ) -> Result<Self> {
        let location = location.into().writable()?;
        if Manifest::read_if_any(&location)?.is_some() {
            return Err(Error::AlreadyExists { path: location.path });
        }
        Self::start(location, schema, &options, Mode::Create)
    }

    /// Adds rows to a table, or starts it. Columns are matched by name, and NULL where absent.
    ///
    /// A column's type widens if it must and can without loss. Otherwise the new values, or failing
    /// that the table's, are converted if each one prints the same; if not, the rows are refused.
    /// `options` lay out the new rows only: [`Table::write_options`](super::Table::write_options) has the table's own.
    pub fn append(
        location: impl Into<Location>,
        schema: &Schema,
        options: WriteOptions,
    ) -> Result<Self> {
        let location = location.into().writable()?;
        let mode = Mode::Append(match Manifest::read(&location) {
            Err(Error::NotATable { .. }) => None,
            read => Some(Box::new(read?)),
        });
        Self::start(location, schema, &options, mode)
    }

    /// Starts a table that takes the place of any other, even a damaged one, when it is committed.
    ///
    /// If this thread reads query results from that table meanwhile, and they are not of its latest
    /// version, the commit fails with [`Error::Conflict`].
    pub fn replace(
        location: impl Into<Location>,
        schema: &Schema,
        options: WriteOptions,
    ) -> Result<Self> {
        let location = location.into().writable()?;
        Manifest::read_if_sound(&location)?;
        Self::start(location, schema, &options, Mode::Replace(ReadSet::new()))
    }

    fn start(
        location: Location,
        schema: &Schema,
        options: &WriteOptions,
        mode: Mode,
    ) -> Result<Self> {
        if !matches!(mode, Mode::Append(Some(_))) {
            location.check_table_name()?;
        }
        let holds_tables = || {
            super::Table::names_where(location.clone(), |_| true)
                .is_ok_and(|names| !names.is_empty())
        };
        if !matches!(mode, Mode::Append(Some(_)))
            && holds_tables()
            && !super::Table::is_at(location.clone())
        {
            return Err(Error::IsDatabase { path: location.path });
        }
        let columns = columns_of(schema)?;
        let earlier = if let Mode::Append(Some(table)) = &mode { &table.columns[..] } else { &[] };
        options.check(columns.iter().chain(earlier).map(|column| column.name.as_str()))?;
        let segments = SegmentsWriter::new(columns, options, &location.path)?;
        Ok(Self {
            transaction: Transaction::begin(location, matches!(mode, Mode::Replace(_)))?,
            segments,
            mode,
        })
    }

    /// Adds rows. Their columns must have the types, and the order, of the writer's schema.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (columns, written) =
            (&self.segments.written.columns, self.segments.written.segments.len());
        if batch.num_columns() != columns.len() {
            let (found, wanted) = (batch.num_columns(), columns.len());
            return Err(Error::BadOption(format!(
                "a batch has {found} columns, and the table {wanted}"
            )));
        }
        let arrays =
            batch.columns().par_iter().zip(columns).map(|(array, column)| checked(array, column));
        self.segments.push(arrays.collect::<Result<_>>()?, &mut self.transaction)?;
        // Rows that the table cannot take are refused after one segment, not after them all.
        match &self.mode {
            Mode::Append(Some(table))
                if self.segments.written.segments.len() > written
                    && find_conflicts(table, &self.segments.written).is_empty() =>
            {
                table.clone().add_columns(&self.segments.written).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Checks that the rows could be committed, and drops them. Returns the columns that the table
    /// would have.
    pub fn rehearse(self) -> Result<Vec<Column>> {
        let (mode, Converted { new_rows, replacement, .. }) = self.finish()?;
        match (replacement, mode) {
            (Some((_, mut table)), _) => table.add_columns(&new_rows).map(|_| table.columns),
            (None, Mode::Append(Some(mut table))) => {
                table.add_columns(&new_rows).map(|_| table.columns)
            }
            _ => Ok(new_rows.columns),
        }
    }

    /// Writes the last segment, and converts the rows if the table could not take them otherwise.
    fn finish(self) -> Result<(Mode, Converted)> {
        let Self { segments, mode, mut transaction } = self;
        let new_rows = segments.finish(&mut transaction)?;
        let converted = match &mode {
            Mode::Append(Some(table)) if !find_conflicts(table, &new_rows).is_empty() => {
                convert_staged_rows(transaction, new_rows)?
            }
            _ => Converted { transaction, new_rows, replacement: None },
        };
        Ok((mode, converted))
    }

    /// Makes the rows durable and visible, all at once.
    pub fn commit(self) -> Result<Committed> {
        let (mode, Converted { transaction, new_rows: written, replacement }) = self.finish()?;
        let (entries, path) = (&written.segments, transaction.location.path.clone());
        let (rows, size_bytes) = (
            entries.iter().map(|e| e.rows as u64).sum(),
            entries.iter().map(|e| e.size_bytes).sum(),
        );
        let indexed_columns =
            super::indexed_columns(&written.columns, entries).map(str::to_owned).collect();
        let manifest = transaction.commit(|latest| match (latest, mode) {
            (None, _) => Ok(written),
            (Some(_), Mode::Create) => Err(Error::AlreadyExists { path }),
            (Some(table), Mode::Append(_)) => match replacement {
                None => table.append(written),
                Some((id, rewritten)) if id == table.id => rewritten.append(written),
                Some(_) => Err(Error::BadOption(format!(
                    "another append reached {} while a column's type was being converted: try again",
                    path.display()
                ))),
            },
            (Some(table), Mode::Replace(read_set)) => {
                read_set.validate(&path, table.id)?;
                Ok(Manifest { rewrites: table.rewrites, ..written })
            }
        })?;
        Ok(Committed { rows, size_bytes, indexed_columns, columns: manifest.columns })
    }
}

/// Turns rows into segment files, sorting them first if asked to.
pub(super) struct SegmentsWriter {
    sorter: Option<Sorter>,
    /// The most bytes that the sorter is given at once.
    piece_bytes: usize,
    segmenter: Segmenter,
    /// The segments so far, as a table of their own.
    written: Manifest,
}

impl SegmentsWriter {
    pub fn new(columns: Vec<Column>, options: &WriteOptions, spill_dir: &Path) -> Result<Self> {
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let by: Vec<usize> = options.sort_by.iter().filter_map(position).collect();
        let sorter = (!by.is_empty())
            .then(|| Sorter::new(&columns, by, options.sort_bytes(), spill_dir.to_owned()));
        Ok(Self {
            sorter: sorter.transpose()?,
            piece_bytes: options.sort_bytes() / 8,
            segmenter: Segmenter::new(&columns, options),
            written: Manifest::new(columns, options),
        })
    }

    /// Adds rows, whose arrays have their narrow Arrow types.
    pub fn push(&mut self, arrays: Vec<ArrayRef>, transaction: &mut Transaction) -> Result<()> {
        Interrupt::check(self.written.layout.interrupt.as_ref())?;
        let Some(sorter) = &mut self.sorter else {
            let mut start = 0;
            while start < arrays[0].len() {
                start += self.segmenter.push(&arrays, start)?;
                if self.segmenter.is_full() {
                    self.write_segment(transaction)?;
                }
            }
            return Ok(());
        };
        let (rows, bytes) =
            (arrays[0].len(), arrays.iter().map(|array| row_bytes(array)).sum::<usize>());
        let piece_rows = (rows / (bytes / self.piece_bytes.max(1) + 1)).max(1);
        (0..rows).step_by(piece_rows).try_for_each(|start| {
            sorter.push(
                arrays
                    .iter()
                    .map(|array| array.slice(start, piece_rows.min(rows - start)))
                    .collect(),
            )
        })
    }

    fn write_segment(&mut self, transaction: &mut Transaction) -> Result<()> {
        let id = transaction.next_id()?;
        let Some(segment) = self.segmenter.finish(id) else { return Ok(()) };
        let ids = self.written.columns.iter().map(|column| column.id);
        self.written.segments.push(SegmentEntry::new(
            id,
            segment.bytes.len() as u64,
            &segment.meta,
            ids,
        ));
        self.written.include_last_segment(&segment.sketches);
        transaction.write(FileKind::Segment, id, segment.bytes)
    }

    pub fn finish(mut self, transaction: &mut Transaction) -> Result<Manifest> {
        if let Some(sorter) = self.sorter.take() {
            sorter.finish(&mut |arrays| self.push(arrays, transaction))?;
        }
        self.write_segment(transaction).map(|()| self.written)
    }
}

fn columns_of(schema: &Schema) -> Result<Vec<Column>> {
    let count = schema.fields().len();
    if !(1..=MAX_COLUMNS).contains(&count) {
        return Err(Error::BadOption(format!(
            "a table has 1 to {MAX_COLUMNS} columns, not {count}"
        )));
    }
    let mut names = HashSet::new();
    let mut columns = Vec::new();
    for (id, field) in (0..).zip(schema.fields()) {
        let bad = Error::bad_column(field.name());
        if !names.insert(field.name()) {
            return Err(bad("appears twice: rename one".to_owned()));
        }
        let ty = column_type(field.data_type()).map_err(bad)?;
        columns.push(Column { id, name: field.name().clone(), ty });
    }
    Ok(columns)
}

/// `array` in its narrow Arrow type, if `column` can hold it.
fn checked(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    let bad = Error::bad_column(&column.name);
    let ty = column_type(array.data_type()).map_err(&bad)?;
    if ty != column.ty {
        return Err(bad(format!("is {} in the table, and {ty} in a batch", column.ty)));
    }
    let array = KeyArray::narrow(array).map_err(&bad)?;
    if long_string_bytes(&array) > MAX_VALUE_BYTES {
        let text = array.as_string_view_opt().and_then(|text| text.lengths().max());
        let longest = text.or_else(|| array.as_binary_view_opt()?.lengths().max());
        check_length(longest.unwrap_or(0) as usize).map_err(bad)?;
    }
    Ok(array)
}
