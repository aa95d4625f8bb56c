//! A CSV or Parquet file as a join's build side.
//!
//! The loader's [`KeyFile`] reads it. This adds the checks of flags, and the notes.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use skipstone::{JoinKind, Query};
use skipstone_loader::{Decision, Input, KeyFile, LoadOptions};

use super::flags::JoinFlag;
use crate::csv_args::loader_error;
use crate::terminal::tell;

/// Reads all the file sides of one command, under the same flags.
pub struct FileSides {
    options: LoadOptions,
    /// The names given to `--type` that no file has had so far, each with the columns seen.
    unused_types: HashMap<String, Vec<String>>,
    has_csv: bool,
    has_parquet: bool,
}

impl FileSides {
    pub fn new(options: LoadOptions) -> Self {
        let unused_types = options.types.iter().map(|(name, _)| (name.clone(), vec![])).collect();
        Self { options, unused_types, has_csv: false, has_parquet: false }
    }

    pub fn read(&mut self, flag: &JoinFlag, probe: &Query) -> Result<Query> {
        let stem = flag.build.file_stem().filter(|_| !flag.reads_stdin());
        let name = stem.map_or("stdin".into(), |stem| stem.to_string_lossy());
        let (input, input_name) = match flag.reads_stdin() {
            true => (Input::stdin(), "stdin".to_owned()),
            false => (Input::path(&flag.build), flag.build.display().to_string()),
        };
        let mut key_types = Vec::new();
        for (probe_key, build_key) in &flag.keys {
            key_types.push((build_key.clone(), probe.column_type(probe_key)?));
        }
        let lone_column = flag.keys.first().map(|key| key.1.clone());
        let options = LoadOptions { lone_column, ..self.options.clone() };
        let KeyFile { reader, decisions, is_parquet, .. } =
            KeyFile::open(input, &key_types, &options).map_err(loader_error)?;
        for decision in decisions.iter().filter(|decision| matters(decision, flag)) {
            tell(&format!("note: {input_name}: {decision}"));
        }
        if is_parquet {
            self.has_parquet = true;
            return Ok(Query::from_reader(name, reader));
        }

        self.has_csv = true;
        let columns: Vec<String> =
            reader.schema().fields().iter().map(|f| f.name().clone()).collect();
        self.unused_types.retain(|name, _| !columns.contains(name));
        self.unused_types.values_mut().for_each(|known| known.extend(columns.clone()));
        Ok(Query::from_reader(name, reader))
    }

    /// A flag may be meant for any one of the CSV files, but it must be meant for one.
    pub fn check_flags_were_used(&self) -> Result<()> {
        if self.has_parquet && !self.has_csv {
            self.options.check_for_parquet().map_err(loader_error)?;
        }
        match self.unused_types.iter().min() {
            None => Ok(()),
            Some((_, known)) if known.is_empty() => {
                bail!("--type is for a BUILD that is a CSV file, and there is none")
            }
            Some((name, known)) => {
                let error =
                    skipstone::storage::UnknownColumn::new(name, known.iter().map(String::as_str));
                Err(anyhow!(error).context("in --type"))
            }
        }
    }
}

fn is_key(flag: &JoinFlag, column: &str) -> bool {
    flag.keys.iter().any(|key| key.1.eq_ignore_ascii_case(column))
}

/// Whether a different guess could have changed this join's result.
fn matters(decision: &Decision, flag: &JoinFlag) -> bool {
    use JoinKind::{Anti, Full, Right, RightAnti, Semi};
    let uses_every_column = !matches!(flag.kind, Semi | Anti) || !flag.conditions.is_empty();
    let is_used = |name: &String| uses_every_column || is_key(flag, name);
    match decision {
        // Had these been wrong, the keys' names would not have been found.
        Decision::Delimiter { .. } | Decision::HeaderAssumed => false,
        Decision::BlankLines => {
            flag.not_in || flag.null_safe || matches!(flag.kind, Right | Full | RightAnti)
        }
        Decision::SpacesInText { column, .. } => is_key(flag, column),
        Decision::NullMarker { columns, .. } => columns.iter().any(is_used),
        Decision::Renamed { from, .. } => is_used(from),
        Decision::KeptAsText { at, .. } | Decision::FormattedNumber { at, .. } => {
            at.column.iter().any(is_used)
        }
        Decision::DateOrder { column, .. }
        | Decision::DecimalComma { column }
        | Decision::FormattedAmounts { column, .. }
        | Decision::DistinctSpellings { column, .. }
        | Decision::AmbiguousDates { column }
        | Decision::AmbiguousNumbers { column } => is_used(column),
        _ => true,
    }
}
