//! The columns that some Parquet files have between them, and their types.
//!
//! Columns are matched by name, as in CSV, and widened to a type for all the files. Only footers are read, except for the old 96-bit
//! timestamps, whose values decide which unit holds them exactly.

use std::collections::HashSet;
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::{Compression, ConvertedType, LogicalType, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::errors::Result as ParquetResult;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;
use skipstone_storage::{ColumnType, TimeUnit};

use super::ParquetProblem;
use super::file::{ParquetFile, SharedFile};
use crate::columns::{Columns, Matching};
use crate::pandas::RangeIndex;
use crate::partition::{Partition, remove_stored_partitions};
use crate::{Column, Decision, Error, Header, Input, LoadOptions, MAX_COLUMNS, Period, Result};

/// What the files seen so far say.
#[derive(Default)]
pub struct Survey {
    pub rows: u64,
    pub decisions: Vec<Decision>,
    /// One for each file.
    pub layouts: Vec<FileLayout>,
    columns: Columns,
    evidence: Vec<Evidence>,
}

/// Where each column of the result comes from in one file.
#[derive(Default)]
pub struct FileLayout {
    input: String,
    /// The types of the file's own columns; `None` for the type that holds only NULL.
    pub types: Vec<Option<ColumnType>>,
    /// For each column, its index in the file. The index after the last is `range_index`.
    pub fields: Vec<Option<usize>>,
    pub range_index: Option<RangeIndex>,
    partitions: Vec<Partition>,
    /// The columns that the path gives: each one's index, and an array of its one value.
    pub partition_values: Vec<(usize, ArrayRef)>,
}

#[derive(Clone, Default)]
struct Evidence {
    /// `None` while every file has given the column the type that holds only NULL.
    column_type: Option<ColumnType>,
    needs_nanos: bool,
    beyond_nanos: bool,
}

impl Survey {
    pub fn add(&mut self, file: &ParquetFile, matching: Matching) -> Result<()> {
        let (bytes, footer) = file.open()?;
        let refuse = |problem: ParquetProblem| problem.of(&file.name);
        let mut types = column_types(&footer).map_err(refuse)?;
        let (mut names, input) = (names(&footer), file.name.clone());
        let mut range_index = RangeIndex::from_schema(footer.schema());
        range_index.take_if(|index| names.contains(&index.name));
        if let Some(stale) =
            range_index.take_if(|index| index.count_values() != Some(row_count(&footer)))
        {
            self.decisions.push(Decision::StaleIndex { input: input.clone(), column: stale.name });
        }
        if let Some(index) = &range_index {
            names.push(index.name.clone());
            types.push(Some(ColumnType::Int64));
        }
        let fields =
            self.columns.add(&input, &names, names.len(), matching, &mut self.decisions)?;
        self.evidence.resize(fields.len(), Evidence::default());
        for ((name, evidence), field) in
            self.columns.names.iter().zip(&mut self.evidence).zip(&fields)
        {
            let Some((field, found)) =
                field.and_then(|field| Some((field, types[field].as_ref()?)))
            else {
                continue;
            };
            let expected = evidence.column_type.take().unwrap_or_else(|| found.clone());
            evidence.column_type = Some(expected.get_supertype(found).ok_or_else(|| {
                let (column, found) = (name.clone(), found.clone());
                refuse(ParquetProblem::TypesDiffer { column, found, expected })
            })?);
            if is_int96(&footer, field) {
                file.decode(|| evidence.observe_int96(&bytes, &footer, field))?;
            } else if let ColumnType::Timestamp { unit, .. } = found {
                evidence.beyond_nanos |= exceeds_nanosecond_range(&footer, field, *unit);
            }
            if evidence.needs_nanos && evidence.beyond_nanos {
                return Err(refuse(ParquetProblem::TimesTooWide(name.clone())));
            }
        }
        let mut partitions = file.partitions.clone();
        remove_stored_partitions(&mut partitions, &names);
        self.layouts.push(FileLayout {
            input,
            types,
            fields,
            range_index,
            partitions,
            ..Default::default()
        });
        self.rows = self.rows.saturating_add(row_count(&footer));
        Ok(())
    }

    /// Adds the partition columns, and returns all the columns. A partition column in
    /// `declared_types` is read as that type.
    pub fn finish(&mut self, declared_types: &[(String, ColumnType)]) -> Result<Vec<Column>> {
        let fields = self.layouts.iter().map(|layout| (&layout.input, &layout.fields[..]));
        self.decisions.extend(self.columns.missing(fields));
        let partitions = self.layouts.iter().flat_map(|layout| &layout.partitions);
        let mut indices: Vec<usize> =
            partitions.map(|p| self.columns.find_or_add(&p.column)).collect();
        indices.sort_unstable();
        indices.dedup();
        self.evidence.resize(self.columns.names.len(), Evidence::default());
        for &index in &indices {
            self.read_partition_column(index, declared_types)?;
        }
        let columns: Vec<_> =
            indices.iter().map(|&index| self.columns.names[index].clone()).collect();
        self.decisions
            .extend((!columns.is_empty()).then_some(Decision::PartitionColumns { columns }));

        let column = |(name, evidence): (&String, &Evidence)| {
            let column_type = match evidence.column_type.clone() {
                Some(ColumnType::Timestamp { zone, unit: TimeUnit::Nano })
                    if evidence.beyond_nanos =>
                {
                    ColumnType::Timestamp { unit: TimeUnit::Micro, zone }
                }
                other => other.unwrap_or(ColumnType::Text),
            };
            Column { name: name.clone(), column_type }
        };
        Ok(self.columns.names.iter().zip(&self.evidence).map(column).collect())
    }

    /// Types the values of a partition column by reading them as CSV, with one row for each file.
    fn read_partition_column(
        &mut self,
        index: usize,
        declared_types: &[(String, ColumnType)],
    ) -> Result<()> {
        let is_column = |name: &str| self.columns.find(name) == Some(index);
        let to_line = |layout: &FileLayout| {
            let partition = layout.partitions.iter().find(|partition| is_column(&partition.column));
            partition.and_then(Partition::to_csv_line).unwrap_or_else(|| "\n".to_owned())
        };
        let csv = format!("value\n{}", self.layouts.iter().map(to_line).collect::<String>());
        let declared = declared_types.iter().find(|(name, _)| is_column(name)).map(|(_, ty)| ty);
        let column_type = self.evidence[index].column_type.as_ref().or(declared);
        let options = LoadOptions {
            types: column_type.iter().map(|&ty| ("value".to_owned(), ty.clone())).collect(),
            header: Header::Present,
            delimiter: Some(b','),
            ..LoadOptions::default()
        };
        let name = format!("the directory names for {}", self.columns.names[index]);
        let reader = crate::read(vec![Input::reader(name, Cursor::new(csv))], &options)?;
        self.evidence[index].column_type = reader.columns().pop().map(|column| column.column_type);
        let mut layouts = self.layouts.iter_mut();
        for batch in reader {
            let values = Arc::clone(batch.map_err(Error::Internal)?.column(0));
            for (row, layout) in (0..values.len()).zip(&mut layouts) {
                layout.partition_values.push((index, values.slice(row, 1)));
            }
        }
        Ok(())
    }
}

/// Whether the statistics show a timestamp of `unit` outside the years 1677 to 2262.
fn exceeds_nanosecond_range(footer: &ArrowReaderMetadata, field: usize, unit: TimeUnit) -> bool {
    footer.metadata().row_groups().iter().any(|group| {
        let statistics = group.columns().get(field).and_then(|chunk| chunk.statistics());
        let Some(Statistics::Int64(bounds)) = statistics else { return false };
        let mut bounds = bounds.min_opt().into_iter().chain(bounds.max_opt());
        bounds.any(|ticks| ticks.checked_mul(unit.nanos()).is_none())
    })
}

impl Evidence {
    /// Read as nanoseconds, a time such as 9999-12-31 would wrap around unnoticed.
    fn observe_int96(
        &mut self,
        bytes: &SharedFile,
        footer: &ArrowReaderMetadata,
        field: usize,
    ) -> ParquetResult<()> {
        let (mut levels, mut times) = (Vec::new(), Vec::new());
        for group in footer.metadata().row_groups() {
            let (chunk, rows) = (group.column(field), group.num_rows().try_into()?);
            let pages = SerializedPageReader::new(Arc::new(bytes.clone()), chunk, rows, None)?;
            let mut column =
                ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
            while column.read_records(8192, Some(&mut levels), None, &mut times)?.0 > 0 {
                levels.clear();
                for time in times.drain(..) {
                    let (whole_micros, overflows) = time.to_micros().overflowing_mul(1000);
                    self.needs_nanos |= time.to_nanos() != whole_micros;
                    self.beyond_nanos |= overflows;
                }
            }
        }
        Ok(())
    }
}

pub fn is_int96(footer: &ArrowReaderMetadata, field: usize) -> bool {
    footer.parquet_schema().columns().get(field).is_some_and(|c| c.physical_type() == Type::INT96)
}

/// ENUM is UTF-8 by the specification, but the `parquet` crate reads it as binary.
fn is_enum(footer: &ArrowReaderMetadata, field: usize) -> bool {
    footer.parquet_schema().columns().get(field).is_some_and(|column| {
        column.converted_type() == ConvertedType::ENUM
            || matches!(column.logical_type_ref(), Some(LogicalType::Enum))
    })
}

pub fn row_count(footer: &ArrowReaderMetadata) -> u64 {
    let groups = footer.metadata().row_groups().iter();
    groups.fold(0, |rows, group| rows.saturating_add(group.num_rows().cast_unsigned()))
}

fn names(footer: &ArrowReaderMetadata) -> Vec<String> {
    footer.schema().fields().iter().map(|field| field.name().clone()).collect()
}

/// Checks that a table can hold the file, and returns its columns' types.
fn column_types(footer: &ArrowReaderMetadata) -> Result<Vec<Option<ColumnType>>, ParquetProblem> {
    let fields = footer.schema().fields();
    if !(1..=MAX_COLUMNS).contains(&fields.len()) {
        return Err(ParquetProblem::ColumnCount(fields.len()));
    }
    for chunk in footer.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        match chunk.compression() {
            Compression::BROTLI(_) => return Err(ParquetProblem::UnsupportedCodec("brotli")),
            Compression::LZO => return Err(ParquetProblem::UnsupportedCodec("lzo")),
            _ => {}
        }
    }
    let (mut seen, mut types) = (HashSet::new(), Vec::new());
    for (index, field) in fields.iter().enumerate() {
        let (column, data_type) = (field.name().clone(), field.data_type().clone());
        if !seen.insert(field.name()) {
            return Err(ParquetProblem::RepeatedName(column));
        }
        let period =
            Period::from_field(field).map_err(|e| ParquetProblem::Unconvertible(e.to_string()))?;
        types.push(
            match period.map(Period::get_column_type).or(ColumnType::from_arrow(&data_type)) {
                Some(ColumnType::Binary) if is_enum(footer, index) => Some(ColumnType::Text),
                None => return Err(ParquetProblem::UnsupportedType { column, data_type }),
                known => known.filter(|_| data_type != DataType::Null),
            },
        );
    }
    Ok(types)
}
