//! One column of one chunk as an Arrow array, and the evidence that its cells give.
//!
//! The evidence is complete even where the array could not be built, so a wrong plan never costs
//! more than one further reading. Text comes out as `Utf8` and narrow decimals as `Decimal64`.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, StringArray,
};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use skipstone_storage::{ColumnType, TimeUnit};

use super::amount::MarkFlags;
use super::common;
use super::evidence::{Evidence, FractionLengths, Seen};
use super::number::Number;
use super::plan::{Constraints, NARROW_PRECISION, Plan, TextBecause, infer};
use super::rules::Rules;
use super::time::{NANOS_PER_SECOND, SECONDS_PER_DAY, ticks_per_second};
use super::value::{Converter, Misfit};
use crate::csv::rows::{Cell, Fault, Row, Rows};
use crate::error::excerpt;
use crate::{DecimalMark, Problem};

/// The type of the arrays that [`read_column`] builds for a column type.
pub fn array_type(column_type: &ColumnType) -> DataType {
    match *column_type {
        ColumnType::Text => DataType::Utf8,
        ColumnType::Binary => DataType::Binary,
        ColumnType::Decimal { precision, scale } if precision <= NARROW_PRECISION => {
            DataType::Decimal64(precision, scale.cast_signed())
        }
        _ => column_type.to_arrow(),
    }
}

pub struct ColumnRead {
    /// The array, or cells that the plan cannot read, in order.
    pub array: Result<ArrayRef, Vec<Fault>>,
    /// The evidence given to [`read_column`], grown by this chunk.
    pub evidence: Evidence,
    /// The offset and text of the cell that settled the column as text, if one here did.
    pub settled_by: Option<(usize, String)>,
    /// Those of this chunk alone.
    pub fraction_lengths: FractionLengths,
    /// The first cell with spaces around it, if the constraints ask for that.
    pub spaced_text: Option<String>,
}

pub struct ColumnTask<'a> {
    pub field: usize,
    pub plan: &'a Plan,
    pub evidence: Evidence,
    pub constraints: &'a Constraints,
    /// Whether to name every value that the type cannot hold, and not just the first.
    pub all_faults: bool,
}

pub fn read_column(rows: &Rows, rules: &Rules, mut task: ColumnTask) -> ColumnRead {
    let is_blank_line = |row: &Row| row.width == 1 && rows.cell(*row, 0).is_bare_empty();
    task.evidence.note(Seen::BLANK_LINE, task.field == 0 && rows.rows.iter().any(is_blank_line));
    let mut reader = ColumnReader {
        rows,
        rules,
        is_inferred: task.constraints.declared.is_none(),
        incompatible_flags: task.constraints.get_incompatible_flags(),
        fraction_lengths: FractionLengths::default(),
        task,
        faults: Vec::new(),
        has_certain_fault: false,
        settled_by: None,
    };
    let array = reader.array();
    let array = if reader.faults.is_empty() { Ok(array) } else { Err(reader.faults) };
    let ColumnReader { task, settled_by, fraction_lengths, .. } = reader;
    let is_spaced = |cell: &Cell| matches!(cell.raw(), [b' ', ..] | [.., b' ']);
    let spaced_cell =
        task.constraints.reports_spaces.then(|| rows.column(task.field).find(is_spaced));
    let spaced_text = spaced_cell.flatten().map(|cell| excerpt(&cell.unescaped()));
    ColumnRead { array, evidence: task.evidence, settled_by, fraction_lengths, spaced_text }
}

struct ColumnReader<'a> {
    rows: &'a Rows<'a>,
    rules: &'a Rules,
    task: ColumnTask<'a>,
    is_inferred: bool,
    incompatible_flags: Seen,
    fraction_lengths: FractionLengths,
    faults: Vec<Fault>,
    has_certain_fault: bool,
    settled_by: Option<(usize, String)>,
}

impl<'a> ColumnReader<'a> {
    fn array(&mut self) -> ArrayRef {
        let plan = self.task.plan;
        let convert = self.converter();
        match plan.column_type {
            ColumnType::Text => self.text(),
            ColumnType::Binary => self.binary(),
            ColumnType::Boolean => {
                let (values, nulls) = self.values(|_| None, Converter::boolean);
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            ColumnType::Int8 => self.integers::<Int8Type>(),
            ColumnType::Int16 => self.integers::<Int16Type>(),
            ColumnType::Int32 => self.integers::<Int32Type>(),
            ColumnType::Int64 => self.integers::<Int64Type>(),
            ColumnType::UInt8 => self.integers::<UInt8Type>(),
            ColumnType::UInt16 => self.integers::<UInt16Type>(),
            ColumnType::UInt32 => self.integers::<UInt32Type>(),
            ColumnType::UInt64 => self.integers::<UInt64Type>(),
            ColumnType::Float32 => self.primitive::<Float32Type>(|_| None, |t| convert.float(t)),
            ColumnType::Float64 => self.primitive::<Float64Type>(|_| None, |t| convert.float(t)),
            ColumnType::Decimal { precision, scale } if precision <= NARROW_PRECISION => {
                self.decimals::<Decimal64Type>(precision, scale)
            }
            ColumnType::Decimal { precision, scale } => {
                self.decimals::<Decimal128Type>(precision, scale)
            }
            ColumnType::Date => self.dates(),
            ColumnType::Timestamp { unit, ref zone } => match unit {
                TimeUnit::Second => self.timestamps::<TimestampSecondType>(unit, zone),
                TimeUnit::Milli => self.timestamps::<TimestampMillisecondType>(unit, zone),
                TimeUnit::Micro => self.timestamps::<TimestampMicrosecondType>(unit, zone),
                TimeUnit::Nano => self.timestamps::<TimestampNanosecondType>(unit, zone),
            },
        }
    }

    fn converter(&self) -> Converter<'a> {
        Converter { plan: self.task.plan, rules: self.rules, is_declared: !self.is_inferred }
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64> + TryFrom<i128>>>(
        &mut self,
    ) -> ArrayRef {
        let (convert, mut range) = (self.converter(), Range::EMPTY);
        let array = self.primitive::<T>(
            |cell| range.include(common::integer(cell)?).try_into().ok(),
            |text| convert.exact(text, u8::MAX, 0),
        );
        self.observe_range(range, 0);
        array
    }

    fn decimals<T>(&mut self, precision: u8, scale: u8) -> ArrayRef
    where
        T: ArrowPrimitiveType<Native: From<i64> + TryFrom<i128>>,
    {
        let (convert, mut range) = (self.converter(), Range::EMPTY);
        let (seen, mut lengths) = (self.task.evidence.seen, FractionLengths::default());
        let is_trusted = |&mark: &_| {
            mark == self.rules.usual_mark
                || (seen.contains(Seen::CONFIRMED_MARK) && self.rules.expects_either_mark())
        };
        let mark = self.task.plan.mark.filter(is_trusted);
        let is_proven = mark.is_none_or(|mark| seen.contains(MarkFlags::new(mark).proven));
        let (mark_byte, is_point) = (mark.map(DecimalMark::byte), mark == Some(DecimalMark::Point));
        let limit = 10u64.saturating_pow(precision.into());
        let array = self.primitive::<T>(
            |cell| {
                let (value, length) = common::decimal(cell, scale.into(), mark_byte)?;
                // A cell that would prove the mark is new evidence.
                if !is_proven && length > 0 && !Number::parse(cell.raw())?.may_be_grouped() {
                    return None;
                }
                if is_point && cell.onward[0] != b'-' {
                    lengths.insert(length, cell.raw().ends_with(b"0"));
                }
                (value.unsigned_abs() < limit).then(|| range.include(value).into())
            },
            |text| convert.exact(text, precision, scale),
        );
        self.fraction_lengths.merge(lengths);
        self.observe_range(range, scale);
        array
    }

    fn dates(&mut self) -> ArrayRef {
        let (convert, mut range) = (self.converter(), Range::EMPTY);
        let array = self.primitive::<Date32Type>(
            |cell| common::date(cell).inspect(|&days| _ = range.include(days.into())),
            |text| convert.date(text),
        );
        self.observe_reach(range, SECONDS_PER_DAY * NANOS_PER_SECOND);
        array
    }

    fn timestamps<T>(&mut self, unit: TimeUnit, zone: &Option<String>) -> ArrayRef
    where
        T: ArrowPrimitiveType<Native = i64>,
    {
        let (convert, mut range) = (self.converter(), Range::EMPTY);
        let array = self.primitive::<T>(
            |cell| Some(range.include(common::timestamp(cell, unit, zone.is_some())?)),
            |text| convert.timestamp(text, unit, zone.as_deref()),
        );
        self.observe_reach(range, NANOS_PER_SECOND / ticks_per_second(unit));
        array
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        common: impl FnMut(Cell) -> Option<T::Native>,
        general: impl Fn(&[u8]) -> Result<T::Native, Misfit>,
    ) -> ArrayRef {
        let (values, nulls) = self.values(common, general);
        let array = PrimitiveArray::<T>::new(values.into(), nulls);
        Arc::new(array.with_data_type(array_type(&self.task.plan.column_type)))
    }

    /// Reads each cell by `common`, or failing that takes it as evidence and reads it by `general`.
    #[inline(never)]
    fn values<T: Default + Clone>(
        &mut self,
        mut common: impl FnMut(Cell) -> Option<T>,
        general: impl Fn(&[u8]) -> Result<T, Misfit>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let (rows, field) = (self.rows, self.task.field);
        let mut values = vec![T::default(); rows.rows.len()];
        let mut null_rows = Vec::new();
        let check_null_texts = self.rules.has_numeric_null_text();
        for (index, (&row, slot)) in rows.rows.iter().zip(&mut values).enumerate() {
            let cell = rows.cell(row, field);
            let is_null = check_null_texts && self.rules.is_null_text(cell.raw());
            let value = if is_null { None } else { common(cell) };
            match value.or_else(|| self.uncommon(row, &general)) {
                Some(value) => *slot = value,
                None => null_rows.push(index),
            }
        }
        let nulls = null_buffer(&null_rows, values.len());
        (values, nulls)
    }

    #[inline(never)]
    fn uncommon<T>(&mut self, row: Row, general: impl Fn(&[u8]) -> Result<T, Misfit>) -> Option<T> {
        let cell = self.rows.cell(row, self.task.field);
        let earlier_evidence = self.task.evidence;
        let text = self.observe(cell)?;
        let value = if self.task.evidence.seen.intersects(self.incompatible_flags) {
            self.task.evidence = earlier_evidence;
            Err(Misfit::Incompatible)
        } else {
            general(text)
        };
        let misfit = match value {
            Ok(value) => return Some(value),
            Err(_) if str::from_utf8(cell.raw()).is_err() => Misfit::InvalidText,
            Err(misfit) => misfit,
        };
        self.note(misfit, cell);
        None
    }

    /// Keeps the first misfit, and the first that no later value can make readable.
    fn note(&mut self, misfit: Misfit, cell: Cell) {
        let first_certain = !self.has_certain_fault && misfit.is_certain(self.is_inferred);
        self.has_certain_fault |= first_certain;
        if self.faults.is_empty() || first_certain || self.task.all_faults {
            let problem = misfit.problem(&cell.unescaped(), self.task.plan, self.task.constraints);
            self.faults.push(Fault { offset: cell.offset, problem });
        }
    }

    fn is_settled_text(&self) -> bool {
        infer(&self.task.evidence, self.task.constraints) == Err(TextBecause::Settled)
    }

    fn observe<'c>(&mut self, cell: Cell<'c>) -> Option<&'c [u8]> {
        let earlier_evidence = self.task.evidence;
        let text = self.task.evidence.observe(cell.raw(), self.rules)?;
        let is_news = self.task.evidence != earlier_evidence;
        if is_news && self.is_inferred && self.settled_by.is_none() && self.is_settled_text() {
            self.settled_by = Some((cell.offset, excerpt(&cell.unescaped())));
        }
        if self.is_inferred
            && let Some(fraction) = Number::parse(text).and_then(|n| n.get_version_fraction())
        {
            self.fraction_lengths.insert(fraction.len(), fraction.ends_with(b"0"));
        }
        Some(text)
    }

    /// Takes as evidence the extremes of the numbers that the fast parsers read.
    fn observe_range(&mut self, range: Range, scale: u8) {
        for value in range.ends() {
            let whole = value / 10i64.saturating_pow(scale.into());
            self.task.evidence.observe_integer(whole);
        }
    }

    /// The same for dates and timestamps.
    fn observe_reach(&mut self, range: Range, nanos_per_step: i64) {
        let beyond = range.ends().any(|steps| steps.checked_mul(nanos_per_step).is_none());
        self.task.evidence.note(Seen::BEYOND_NANOS, beyond);
    }

    fn text(&mut self) -> ArrayRef {
        let (rows, field) = (self.rows, self.task.field);
        if self.is_inferred && !self.is_settled_text() {
            for cell in rows.column(field) {
                self.observe(cell);
                if self.settled_by.is_some() {
                    break;
                }
            }
        }
        let bytes = self.bytes();
        match StringArray::try_from_binary(bytes.clone()) {
            Ok(text) => Arc::new(text),
            Err(_) => {
                let invalid = rows.column(field).find(|cell| str::from_utf8(cell.raw()).is_err());
                self.faults.extend(invalid.map(|cell| Fault {
                    offset: cell.offset,
                    problem: Problem::InvalidText { text: excerpt(&cell.unescaped()) },
                }));
                Arc::new(bytes)
            }
        }
    }

    fn binary(&mut self) -> ArrayRef {
        let (rows, written) = (self.rows, self.bytes());
        let values = rows.column(self.task.field).zip(&written).map(|(cell, text)| {
            let text = text?;
            let note = |misfit: &Misfit| self.note(*misfit, cell);
            Converter::binary(text).inspect_err(note).ok()
        });
        Arc::new(values.collect::<BinaryArray>())
    }

    #[inline(never)]
    fn bytes(&self) -> BinaryArray {
        /// Copying this many bytes and dropping the surplus beats a call to copy exactly.
        const SHORT: usize = 48;
        let (rows, rules, field) = (self.rows, self.rules, self.task.field);
        let mut bytes = Vec::with_capacity(rows.column_bytes(field) + SHORT);
        let mut offsets = vec![0; rows.rows.len() + 1];
        let mut null_rows = Vec::new();
        for (index, (&row, offset)) in rows.rows.iter().zip(&mut offsets[1..]).enumerate() {
            let cell = rows.cell(row, field);
            let protected = cell.quoted && !rules.quotes_everything;
            let is_null = cell.len == 0 && (!cell.quoted || rules.quoted_empty_is_null);
            if is_null || (!protected && rules.is_null_text(cell.raw())) {
                null_rows.push(index);
            } else if cell.may_hold_escapes {
                bytes.extend_from_slice(&cell.unescaped());
            } else if let Some(short) =
                cell.onward.first_chunk::<SHORT>().filter(|_| cell.len <= SHORT)
            {
                let len = bytes.len() + cell.len;
                bytes.extend_from_slice(short);
                bytes.truncate(len);
            } else {
                bytes.extend_from_slice(cell.raw());
            }
            *offset = bytes.len() as i32;
        }
        let nulls = null_buffer(&null_rows, rows.rows.len());
        BinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)
    }
}

fn null_buffer(null_rows: &[usize], len: usize) -> Option<NullBuffer> {
    (!null_rows.is_empty()).then(|| {
        let mut valid = BooleanBufferBuilder::new(len);
        valid.append_n(len, true);
        null_rows.iter().for_each(|&row| valid.set_bit(row, false));
        valid.finish().into()
    })
}

#[derive(Clone, Copy)]
struct Range {
    min: i64,
    max: i64,
}

impl Range {
    const EMPTY: Self = Self { min: i64::MAX, max: i64::MIN };

    #[inline(always)]
    fn include(&mut self, value: i64) -> i64 {
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        value
    }

    fn ends(self) -> impl Iterator<Item = i64> {
        [self.min, self.max].into_iter().filter(move |_| self.min <= self.max)
    }
}
