//! Loads Parquet files, whose columns keep their types.
//!
//! Files are streamed one after another, so memory does not grow with the input. Damage that the
//! format lets a reader notice is an error; most writers store no checksums, so not all can be.

mod columns;
mod file;
mod reader;

use std::path::Path;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Schema};
use skipstone_storage::ColumnType;

use crate::columns::Matching;
use crate::error::Quoted;
use crate::target::Target;
use crate::{
    Empties, Error, Header, Input, LoadOptions, LoadReport, MAX_COLUMNS, Phase, Progress, Result,
};
pub(crate) use file::has_parquet_magic;
pub use reader::ParquetReader;

/// Why a Parquet file cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what the variant and its fields mean")]
pub enum ParquetProblem {
    #[error("the file is damaged or cut short ({}); copy or export it again", Quoted(.0))]
    Damaged(String),
    #[error(
        "the column {} has the type {}, which a table cannot hold; export the file without it, or \
         with it cast to text, as DuckDB does with COPY (SELECT * EXCLUDE (COL) FROM 'FILE') TO \
         'new.parquet'",
        Quoted(column),
        Quoted(&data_type.to_string())
    )]
    UnsupportedType { column: String, data_type: DataType },
    #[error("it is compressed with {0}; export it with snappy, zstd, gzip or lz4")]
    UnsupportedCodec(&'static str),
    #[error(
        "the column {} is {found} here but {expected} in an earlier file; export the files with \
         the same types, or load them into separate tables",
        Quoted(column)
    )]
    TypesDiffer { column: String, found: ColumnType, expected: ColumnType },
    #[error("it is encrypted; export it without encryption")]
    Encrypted,
    #[error(
        "its Arrow schema has a type that Arrow does not define, such as Polars' Int128 in the column \
         {}; export it as Int64 or Decimal(38, 0)",
        Quoted(.0)
    )]
    WideInteger(String),
    #[error("{0}")]
    Unconvertible(String),
    #[error("two columns are called {}; export the file with distinct names", Quoted(.0))]
    RepeatedName(String),
    #[error("it has {0} columns, and a table has 1 to {MAX_COLUMNS}")]
    ColumnCount(usize),
    #[error(
        "the column {} has both nanoseconds and times outside the years 1677 to 2262, which no \
         timestamp type holds together; export it in microseconds",
        Quoted(.0)
    )]
    TimesTooWide(String),
    #[error("it is Parquet but {0} is not; load each kind into a table of its own")]
    MixedWith(String),
}

impl ParquetProblem {
    fn of(self, input: &str) -> Error {
        Error::Parquet { input: input.to_owned(), problem: Box::new(self) }
    }
}

impl LoadOptions {
    /// Refuses the options that say how to read CSV.
    pub fn check_for_parquet(&self) -> Result<()> {
        let csv_flags = [
            ("--type", !self.types.is_empty()),
            ("--all-text", self.all_text),
            ("--null", !self.null_texts.is_empty()),
            ("--header", self.header == Header::Present),
            ("--no-header", self.header == Header::Absent),
            ("--delimiter", self.delimiter.is_some()),
            ("--skip", self.skip_lines.is_some()),
            ("--trim", self.trim == Some(true)),
            ("--empty-rows skip", self.empty_rows == Empties::Skip),
            ("--empty-columns skip", self.empty_columns == Empties::Skip),
            ("--rejects", self.rejects.is_some()),
            ("--date-order", self.date_order.is_some()),
            ("--decimal", self.decimal_mark.is_some()),
            ("--encoding", self.encoding.is_some()),
        ];
        let expected = "left out: it is for CSV, and Parquet has its own names and types";
        let given = csv_flags.into_iter().find(|(_, given)| *given);
        given.map_or(Ok(()), |(flag, _)| Err(Error::BadOption { flag, expected }))
    }
}

/// Whether the inputs are Parquet. A mixture of kinds is an error.
pub(crate) fn all_parquet(inputs: &mut [Input]) -> Result<bool> {
    let (mut parquet, mut other) = (None, None);
    for input in inputs {
        let kind = if input.is_parquet()? { &mut parquet } else { &mut other };
        kind.get_or_insert(&input.name);
    }
    match (parquet, other) {
        (Some(parquet), Some(other)) => Err(ParquetProblem::MixedWith(other.clone()).of(parquet)),
        _ => Ok(parquet.is_some()),
    }
}

pub(crate) fn load(
    target: &Target<'_>,
    inputs: Vec<Input>,
    options: &LoadOptions,
    spool_dir: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<LoadReport> {
    options.check_for_parquet()?;
    let mut reader = ParquetReader::open_with(
        inputs,
        options.spool_dir.as_deref().unwrap_or(spool_dir),
        Matching::new(options),
        &target.get_declared_types(),
    )?;
    let (mut columns, input_bytes) = (reader.columns().to_vec(), reader.size());
    let mut names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    let mut decisions = reader.decisions().to_vec();
    target.match_names("the input", &mut names, columns.len(), &mut decisions)?;
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    let schema = reader.schema();
    let fields = schema.fields().iter().zip(&columns);
    let fields = fields.map(|(field, column)| field.as_ref().clone().with_name(&column.name));
    let mut writer = target.start(&Schema::new(fields.collect::<Vec<_>>()))?;

    let (mut rows, mut unwritten) = (0, reader.next_batch()?);
    while let Some(batch) = unwritten {
        let write = || writer.as_mut().map_or(Ok(()), |writer| writer.write(&batch));
        let (written, next) = rayon::join(write, || reader.next_batch());
        written?;
        unwritten = next?;
        rows += batch.num_rows() as u64;
        let share = rows as f64 / reader.row_count().max(rows) as f64;
        let bytes_read = (input_bytes as f64 * share) as u64;
        progress(Progress {
            phase: Phase::Loading,
            bytes_read,
            bytes_total: Some(input_bytes),
            rows,
        });
    }

    target.finish(
        writer,
        None,
        LoadReport {
            columns,
            rows,
            rejected_rows: 0,
            input_bytes,
            table_bytes: None,
            indexed_columns: Vec::new(),
            reread: false,
            decisions,
        },
    )
}
