//! Appends rows whose types cannot be reconciled with the table's by widening alone.
//!
//! Floats become the decimals that they print as, and timestamps take a coarser unit, if every value
//! allows it. Failing that, the table's own values are converted, which rewrites it. The new rows are
//! first staged in their own types, since the choice depends on all of them.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use rayon::prelude::*;

use super::manifest::Manifest;
use super::transaction::Transaction;
use super::widen::{self, Values};
use super::writer::SegmentsWriter;
use super::{Column, Table, WriteOptions};
use crate::{ColumnType, Error, Result, TimeUnit};

const READ_BYTES: usize = 8 << 20;

/// A column whose types differ within one kind, by its index in the table and in the new rows.
pub(super) struct Conflict {
    table_index: usize,
    new_index: usize,
}

fn get_values(manifest: &Manifest, index: usize) -> Values<'_> {
    (&manifest.columns[index].ty, &manifest.zones[index])
}

/// The columns of `new` that `table` cannot take by widening, but may take after a conversion.
pub(super) fn find_conflicts(table: &Manifest, new: &Manifest) -> Vec<Conflict> {
    let table_indices: HashMap<&String, usize> =
        table.columns.iter().map(|column| &column.name).zip(0..).collect();
    let find_conflict = |(new_index, column): (usize, &Column)| {
        let table_index = *table_indices.get(&column.name)?;
        let (old, added) = (get_values(table, table_index), get_values(new, new_index));
        (widen::common_type(old, added).is_none() && old.0.get_supertype(added.0).is_some())
            .then_some(Conflict { table_index, new_index })
    };
    new.columns.iter().enumerate().filter_map(find_conflict).collect()
}

/// The outcome of [`convert_staged_rows`], ready to be committed.
pub(super) struct Converted {
    pub transaction: Transaction,
    pub new_rows: Manifest,
    /// If the table was rewritten, the ID of the version that was read, and its replacement.
    pub replacement: Option<(u64, Manifest)>,
}

/// Writes the `staged` rows again, and if need be the table, in types that can be appended.
pub(super) fn convert_staged_rows(mut staging: Transaction, staged: Manifest) -> Result<Converted> {
    staging.finish_writing()?;
    let (location, options) = (staging.location.clone(), staged.layout.clone());
    let entries = staged.segments.clone();
    let staged = Table::of(location.clone(), (staged, None), entries);

    let mut table = Table::open(location.clone())?;
    let (mut table_columns, mut new_columns) = choose_columns(&table, &staged)?;
    let rewrites_table = table_columns != table.columns();
    let mut transaction = Transaction::begin(location.clone(), rewrites_table)?;
    if rewrites_table && !table.is_latest() {
        table = Table::open(location)?;
        (table_columns, new_columns) = choose_columns(&table, &staged)?;
    }
    let mut replacement = None;
    if rewrites_table {
        let (memory_limit, interrupt) = (options.memory_limit, options.interrupt.clone());
        let options = WriteOptions { memory_limit, interrupt, ..table.write_options() };
        let rewritten = copy_rows(&table, table_columns, &options, &mut transaction)?;
        let Manifest { id, rewrites, .. } = table.0.manifest;
        replacement = Some((id, Manifest { rewrites, ..rewritten }));
    }
    let new_rows = copy_rows(&staged, new_columns, &options, &mut transaction)?;
    Ok(Converted { transaction, new_rows, replacement })
}

/// The columns in which to write the table and the staged rows. An unresolved conflict is an error.
fn choose_columns(table: &Table, staged: &Table) -> Result<(Vec<Column>, Vec<Column>)> {
    let (mut table_columns, mut new_columns) =
        (table.columns().to_vec(), staged.columns().to_vec());
    for Conflict { table_index, new_index } in find_conflicts(&table.0.manifest, &staged.0.manifest)
    {
        let old = get_values(&table.0.manifest, table_index);
        let mut chosen = None;
        for candidate in list_candidates(old.0, staged, new_index)? {
            let is_widening = widen::holds(&candidate, old);
            // A decimal that is no widening is too narrow for the table's values.
            let may_rewrite = !matches!(candidate, ColumnType::Decimal { .. });
            if (is_widening || may_rewrite)
                && can_convert(staged, new_index, &candidate)?
                && (is_widening || can_convert(table, table_index, &candidate)?)
            {
                chosen = Some((candidate, is_widening));
                break;
            }
        }
        let Some((column_type, is_widening)) = chosen else {
            let column = &new_columns[new_index];
            return Err(Error::bad_column(&column.name)(format!(
                "is {} in the table and {} in the new rows, and no type holds both unchanged: give the new \
                 rows the table's type (`--type`), or load all the rows again (`--replace`)",
                old.0, column.ty
            )));
        };
        if !is_widening {
            table_columns[table_index].ty = column_type.clone();
        }
        new_columns[new_index].ty = column_type;
    }
    Ok((table_columns, new_columns))
}

/// The types that may hold a column of type `old` and the staged values, best first.
fn list_candidates(
    old: &ColumnType,
    staged: &Table,
    column_index: usize,
) -> Result<Vec<ColumnType>> {
    let new = &staged.columns()[column_index].ty;
    Ok(match old.get_supertype(new) {
        Some(ColumnType::Timestamp { zone, .. }) => {
            let units = [TimeUnit::Micro, TimeUnit::Milli, TimeUnit::Second];
            let coarser = units.map(|unit| ColumnType::Timestamp { unit, zone: zone.clone() });
            [old.clone()].into_iter().chain(coarser).collect()
        }
        _ if new.is_float() && !old.is_float() => {
            let mut scale = if let ColumnType::Decimal { scale, .. } = *old { scale } else { 0 };
            staged.visit_column(column_index, |floats| {
                scale = scale.max(super::convert::measure_decimal_scale(&floats));
                true
            })?;
            let decimals = [18, 38].map(|precision| ColumnType::Decimal { precision, scale });
            let exact = [old.clone()].into_iter().chain(decimals).filter(ColumnType::is_valid);
            exact.chain([ColumnType::Float64]).collect()
        }
        _ => vec![ColumnType::Float64],
    })
}

fn can_convert(table: &Table, column_index: usize, column_type: &ColumnType) -> Result<bool> {
    table.visit_column(column_index, |array| column_type.convert_exactly(array).is_ok())
}

/// Writes the rows of `source` to new segments with the types of `columns`.
fn copy_rows(
    source: &Table,
    columns: Vec<Column>,
    options: &WriteOptions,
    transaction: &mut Transaction,
) -> Result<Manifest> {
    let mut writer = SegmentsWriter::new(columns.clone(), options, source.path())?;
    let convert = |(array, column): (ArrayRef, &Column)| {
        column.ty.convert_exactly(array).map_err(Error::bad_column(&column.name))
    };
    for segment_index in 0..source.segments().len() {
        source.read_segment(segment_index, source.columns(), READ_BYTES, |arrays| {
            let arrays =
                arrays.into_par_iter().zip(&columns).map(convert).collect::<Result<_>>()?;
            writer.push(arrays, transaction)
        })?;
    }
    writer.finish(transaction)
}

impl Table {
    /// Passes the values of a column to `visit` until it returns false. Returns whether it never did.
    fn visit_column(
        &self,
        column_index: usize,
        mut visit: impl FnMut(ArrayRef) -> bool,
    ) -> Result<bool> {
        let (columns, mut is_accepted) = (&self.columns()[column_index..=column_index], true);
        for segment_index in 0..self.segments().len() {
            self.read_segment(segment_index, columns, READ_BYTES, |arrays| {
                is_accepted = is_accepted && arrays.into_iter().all(&mut visit);
                Ok(())
            })?;
            if !is_accepted {
                break;
            }
        }
        Ok(is_accepted)
    }
}
