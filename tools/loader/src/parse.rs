//! One chunk as arrays, with its bad rows set aside.
//!
//! Whether a row is bad never depends on an inferred type, so every reading of the input sets aside
//! the same rows, and they give no evidence.

use arrow_array::{UInt32Array, new_null_array};
use arrow_schema::ArrowError;

use crate::Problem;
use crate::csv::chunk::{Chunk, Cut};
use crate::csv::rows::{Fault, Row, Rows};
use crate::csv::total::find_total_label;
use crate::error::excerpt;
use crate::job::{CsvFile, Job};
use crate::partition::repeat_value;
use crate::types::column::{ColumnRead, ColumnTask, array_type, read_column};
use crate::types::evidence::{FractionLengths, Seen};
use crate::typing::{ColumnState, Typing};

#[derive(Default)]
pub struct Parsed {
    pub columns: Vec<ColumnRead>,
    pub rows: usize,
    pub layout: RowLayout,
    pub lines: u64,
    /// In input order. Complete only if the job keeps rejects; otherwise it holds the first.
    pub bad_rows: Vec<BadRow>,
    /// What made the rest of the input unreadable.
    pub fault: Option<Fault>,
}

/// What a chunk holds besides rows of data.
#[derive(Default)]
pub struct RowLayout {
    /// Rows of nothing but delimiters.
    pub empty_row_count: u64,
    pub repeated_header_count: u64,
    pub has_data: bool,
    /// Whether an empty row precedes a row of data, or ends the input without a line break.
    pub has_null_row: bool,
    /// The offset and label of the last row of data, if it looks like a total.
    pub total_row: Option<(usize, String)>,
}

pub struct BadRow {
    pub fault: Fault,
    /// The index of the column at fault, and its value.
    pub cell: Option<(usize, Vec<u8>)>,
    pub text: Vec<u8>,
}

pub fn parse(cut: &Cut, file: &CsvFile, job: &Job, typing: &Typing) -> Result<Parsed, ArrowError> {
    let Some(chunk) = cut.chunk() else {
        let fault = Some(Fault { offset: 0, problem: Problem::RowTooLong });
        return Ok(Parsed { fault, ..Parsed::default() });
    };
    let mut sieve = Sieve { rows: Rows::new(chunk, file.delimiter), file, job, bad_rows: vec![] };
    for (broken, text) in sieve.rows.take_broken() {
        sieve.bad_rows.push(BadRow { fault: broken, cell: None, text });
    }
    let layout = sieve.drop_misshapen(typing.keeps_empty_rows, chunk.is_unterminated);
    if job.keeps_rejects && str::from_utf8(chunk.text()).is_err() {
        sieve.drop_invalid_text();
    }
    let mut columns = sieve.read_columns(typing)?;
    if job.keeps_rejects && sieve.drop_misfits(&columns, typing) > 0 {
        columns = sieve.read_columns(typing)?;
    }
    let Sieve { rows, mut bad_rows, .. } = sieve;
    bad_rows.sort_by_key(|bad| bad.fault.offset);
    let lines = rows.lines();
    Ok(Parsed { columns, rows: rows.rows.len(), layout, lines, bad_rows, fault: rows.fault })
}

struct Sieve<'a> {
    rows: Rows<'a>,
    file: &'a CsvFile,
    job: &'a Job,
    bad_rows: Vec<BadRow>,
}

impl Sieve<'_> {
    /// Drops blank lines and repeated headers too, and empty rows unless `keeps_empty_rows`.
    fn drop_misshapen(&mut self, keeps_empty_rows: bool, is_unterminated: bool) -> RowLayout {
        let (shape, job, header) = (self.file.shape, self.job, self.file.header.as_deref());
        let (mut layout, mut found_bad) = (RowLayout::default(), false);
        let (mut last_data_row, mut first_empty_offset) = (None, None);
        let end_offset = self.rows.rows.last().map(|&row| self.rows.offset(row));
        self.rows.retain(|rows, row| {
            let fits = shape.fits(row, rows);
            // In a single column, a blank line is a row.
            if shape.usual.max(row.width as usize) > 1 && rows.is_empty(row) {
                if row.width == 1 || !(fits || job.keeps_empty_rows) {
                    return false;
                }
                layout.empty_row_count += u64::from(fits);
                layout.has_null_row |= is_unterminated && Some(rows.offset(row)) == end_offset;
                first_empty_offset.get_or_insert(rows.offset(row));
                if !keeps_empty_rows {
                    return false;
                }
            } else if header.is_some_and(|header| rows.repeats(row, header)) {
                layout.repeated_header_count += 1;
                return false;
            } else {
                last_data_row = Some(row);
            }
            if !fits && (job.keeps_rejects || !found_bad) {
                let fault = Fault { offset: rows.offset(row), problem: shape.problem(row, rows) };
                self.bad_rows.push(BadRow { fault, cell: None, text: rows.text(row).to_vec() });
                found_bad = true;
            }
            fits
        });
        if let Some(row) = last_data_row {
            let offset = self.rows.offset(row);
            let label = find_total_label(row, &self.rows, &self.file.rules);
            layout.has_data = true;
            layout.has_null_row |= first_empty_offset.is_some_and(|empty| empty < offset);
            layout.total_row = label.map(|label| (offset, label));
        }
        layout
    }

    fn drop_invalid_text(&mut self) {
        self.drop_bad_cells(|rows, row, _, field| {
            let cell = rows.cell(row, field);
            let valid = str::from_utf8(cell.raw()).is_ok();
            (!valid).then(|| Problem::InvalidText { text: excerpt(&cell.unescaped()) })
        });
    }

    /// Drops the rows with a value that a given or stored type cannot hold, and says how many.
    fn drop_misfits(&mut self, columns: &[ColumnRead], typing: &Typing) -> usize {
        let faults = |column: usize| match &columns[column].array {
            Err(faults) => &faults[..],
            Ok(_) => &[],
        };
        let is_rejectable = |column: usize, problem: &Problem| {
            let is_declared = typing.columns[column].constraints.declared.is_some();
            matches!(problem, Problem::Incompatible { .. })
                || (is_declared && problem.can_be_rejected())
        };
        let before = self.rows.rows.len();
        if (0..columns.len()).any(|column| !faults(column).is_empty()) {
            self.drop_bad_cells(|rows, row, column, field| {
                let (faults, offset) = (faults(column), rows.cell(row, field).offset);
                let index = faults.binary_search_by_key(&offset, |fault| fault.offset).ok()?;
                Some(faults[index].problem.clone()).filter(|problem| is_rejectable(column, problem))
            });
        }
        before - self.rows.rows.len()
    }

    /// `check` is given a row, a column of the table and its field in the row.
    fn drop_bad_cells(&mut self, check: impl Fn(&Rows, Row, usize, usize) -> Option<Problem>) {
        self.rows.retain(|rows, row| {
            let bad = self.file.fields.iter().enumerate().find_map(|(column, field)| {
                let field = field.filter(|&field| field < row.width as usize)?;
                let (problem, cell) = (check(rows, row, column, field)?, rows.cell(row, field));
                Some(BadRow {
                    fault: Fault { offset: cell.offset, problem },
                    cell: Some((column, cell.unescaped().into_owned())),
                    text: rows.text(row).to_vec(),
                })
            });
            bad.map(|bad| self.bad_rows.push(bad)).is_none()
        });
    }

    fn read_columns(&mut self, typing: &Typing) -> Result<Vec<ColumnRead>, ArrowError> {
        typing.columns.iter().enumerate().map(|(index, state)| self.read(index, state)).collect()
    }

    /// Reads a column that is not in the file: NULL, or the value that its directory names.
    fn read_constant(
        &self,
        column_index: usize,
        task: ColumnTask,
    ) -> Result<ColumnRead, ArrowError> {
        let row_count = self.rows.rows.len();
        let value = self.file.partition_values.iter().find(|(index, _)| *index == column_index);
        let (Some((_, cell)), Some(&first_row)) = (value, self.rows.rows.first()) else {
            return Ok(ColumnRead {
                array: Ok(new_null_array(&array_type(&task.plan.column_type), row_count)),
                evidence: task.evidence,
                settled_by: None,
                spaced_text: None,
                fraction_lengths: FractionLengths::default(),
            });
        };
        let (chunk, offset) = (Chunk::new(cell.clone().into_bytes()), self.rows.offset(first_row));
        let mut read = read_column(&Rows::new(&chunk, b','), &self.file.rules, task);
        read.settled_by.iter_mut().for_each(|cell| cell.0 = offset);
        match &mut read.array {
            Ok(array) => *array = repeat_value(array, 0, row_count)?,
            Err(faults) => faults.iter_mut().for_each(|fault| fault.offset = offset),
        }
        Ok(read)
    }

    fn read(&mut self, column_index: usize, state: &ColumnState) -> Result<ColumnRead, ArrowError> {
        let ColumnState { plan, evidence, constraints, .. } = state;
        let is_constrained = constraints.declared.is_some() || constraints.stored.is_some();
        let all_faults = self.job.keeps_rejects && is_constrained;
        let task = ColumnTask { field: 0, plan, evidence: *evidence, constraints, all_faults };
        let Some(&Some(field)) = self.file.fields.get(column_index) else {
            return self.read_constant(column_index, task);
        };
        let task = ColumnTask { field, ..task };
        let (rows, rules) = (&mut self.rows, &self.file.rules);
        if field < self.file.shape.required {
            return Ok(read_column(rows, rules, task));
        }

        // A row may lack this field. Read those that fill it, and spread their values out.
        let mut filled = Vec::new();
        let place = |&row: &Row| {
            (field < row.width as usize && !rows.cell(row, field).is_blank()).then(|| {
                filled.push(row);
                filled.len() as u32 - 1
            })
        };
        let places: UInt32Array = rows.rows.iter().map(place).collect();
        let any_filled = !filled.is_empty();
        let mut read = rows.with_only(filled, |rows| read_column(rows, rules, task));
        read.evidence.note(Seen::FILLED, any_filled);
        if let Ok(array) = &mut read.array {
            *array = arrow_select::take::take(array, &places, None)?;
        }
        Ok(read)
    }
}
