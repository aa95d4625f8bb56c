//! A CSV or Parquet file as the build side of a join, for `join`, `delete` and SQL alike.
//!
//! Parquet keeps its types, as a table does. CSV keys are read as the type of their probe columns, so
//! `007` stays text beside text and is 7 beside numbers. A key that the type cannot hold widens the
//! file's column instead: it is neither rounded nor made NULL, so it matches nothing and an outer
//! join still outputs it.

use arrow_array::RecordBatchReader;
use skipstone_storage::{ColumnType, TimeUnit};

use crate::job::Job;
use crate::reader::survey_input;
use crate::types::amount::parse_amount;
use crate::types::plan::WIDE_PRECISION;
use crate::types::rules::Rules;
use crate::{BatchReader, Decision, Error, Input, LoadOptions, ParquetReader, Problem, Result};

/// An opened key file.
#[non_exhaustive]
pub struct KeyFile {
    /// Its rows.
    pub reader: Box<dyn RecordBatchReader + Send>,
    /// The guesses made about it.
    pub decisions: Vec<Decision>,
    /// Whether it is Parquet, to which the options for CSV do not apply.
    pub is_parquet: bool,
}

impl KeyFile {
    /// Opens `input`. `keys` pairs the names of its key columns, in any letter case, with the types of
    /// their probe columns.
    ///
    /// A type in `options` takes precedence. A name in either that the file lacks is ignored.
    pub fn open(
        mut input: Input,
        keys: &[(String, ColumnType)],
        options: &LoadOptions,
    ) -> Result<Self> {
        let spool_directory = options.spool_dir.clone().unwrap_or_else(std::env::temp_dir);
        if input.is_parquet()? {
            let reader = ParquetReader::open(vec![input], &spool_directory)?;
            let decisions = reader.decisions().to_vec();
            return Ok(Self { reader: Box::new(reader), decisions, is_parquet: true });
        }
        let key_names: Vec<String> = keys.iter().map(|(name, _)| name.clone()).collect();
        let untyped_options = LoadOptions { types: Vec::new(), ..options.clone() };
        let mut job = Job::new(vec![input], &untyped_options, &spool_directory, &key_names)?;
        job.constraints
            .iter_mut()
            .for_each(|column| column.reports_spaces = options.trim.is_none());
        let mut key_indices = Vec::new();
        for (name, key_type) in keys {
            if let Some(index) = job.columns.find(name) {
                job.constraints[index].declared = Some(key_type.clone());
                job.columns.doubtful[index] = false;
                key_indices.push(index);
            }
        }
        for (name, given_type) in &options.types {
            if let Some(index) = job.columns.names.iter().position(|known| known == name) {
                job.constraints[index].declared = Some(given_type.clone());
                key_indices.retain(|&key_index| key_index != index);
            }
        }

        let survey = loop {
            let (location, text, key_type) = match survey_input(&job, options, None) {
                Ok(survey) => break survey,
                Err(Error::BadRow { at, problem }) => match *problem {
                    Problem::WrongType { text, expected } => (at, text, expected),
                    _ => return Err(Error::BadRow { at, problem }),
                },
                Err(error) => return Err(error),
            };
            let is_at_fault =
                |index: &&usize| location.column.as_ref() == Some(&job.columns.names[**index]);
            let key = key_indices.iter().find(is_at_fault).zip(job.files.first());
            let problem = match key {
                None => Problem::WrongType { text, expected: key_type },
                Some((&index, file)) => match widen_key_type(&key_type, &text, &file.rules) {
                    Some(wider) => {
                        job.constraints[index].declared = Some(wider);
                        continue;
                    }
                    None => {
                        let is_first_line =
                            location.line == options.skip_lines.unwrap_or(0) as u64 + 1;
                        Problem::IncomparableKey { text, key_type, is_first_line }
                    }
                },
            };
            return Err(Error::BadRow { at: location, problem: Box::new(problem) });
        };
        let reader = BatchReader::new(job, survey);
        Ok(Self { decisions: reader.decisions(), reader: Box::new(reader), is_parquet: false })
    }
}

/// A type wider than `narrow` that may hold `text` exactly, if `text` is a value of its kind.
fn widen_key_type(narrow: &ColumnType, text: &str, rules: &Rules) -> Option<ColumnType> {
    let decimal = |least_scale: u8| {
        let scale = parse_amount(text.trim().as_bytes(), rules, |number, _| number.scale())?;
        let scale = u8::try_from(scale).ok()?.max(least_scale);
        Some(ColumnType::Decimal { precision: WIDE_PRECISION, scale }).filter(ColumnType::is_valid)
    };
    let timestamp = |unit, zone: &Option<String>| {
        let has_time = text.contains(':');
        has_time.then(|| ColumnType::Timestamp { unit, zone: zone.clone() })
    };
    let wider = match narrow {
        ColumnType::Decimal { scale, .. } => decimal(*scale),
        ColumnType::Date => timestamp(TimeUnit::Micro, &None),
        ColumnType::Timestamp { unit, zone } if *unit < TimeUnit::Micro => {
            timestamp(TimeUnit::Micro, zone)
        }
        ColumnType::Timestamp { zone, .. } => timestamp(TimeUnit::Nano, zone),
        integer if integer.to_arrow().is_integer() => decimal(0),
        _ => None,
    };
    wider.filter(|wider| wider != narrow)
}
