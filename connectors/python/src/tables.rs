//! Opening, loading, changing and inspecting tables.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use pyo3::prelude::*;
use serde_json::json;
use skipstone::inspect::Inspector;
use skipstone::{
    ColumnType, Expr, IndexChoice, Interrupt, QueryOptions, TableWriter, WriteOptions,
};
use skipstone_loader::{DateOrder, DecimalMark, Empties, Header, Input, LoadOptions, Mode};

use crate::errors::{input, raise, with_keywords};
use crate::query::{JoinArguments, Query, Settings};
use crate::remote::run_read;
use crate::signals::{Ending, watched};
use crate::values::{Batches, reader_of, value_of};

#[pyclass(frozen, module = "skipstone._native")]
pub struct TableCache(skipstone::TableCache);

#[pymethods]
impl TableCache {
    #[new]
    fn new() -> Self {
        Self(skipstone::TableCache::default())
    }

    fn open_table(&self, py: Python<'_>, path: PathBuf) -> PyResult<Table> {
        let cache = self.0.clone();
        run_read(py, &path.clone(), move || {
            Ok(Table(cache.open_table(path).map_err(raise)?.into()))
        })
    }
}

#[pyclass(frozen, module = "skipstone._native")]
pub struct Table(skipstone::Table);

#[pymethods]
impl Table {
    fn row_count(&self) -> u64 {
        self.0.row_count()
    }

    fn scan(&self) -> Query {
        Query(self.0.scan())
    }

    /// The report as text and as JSON.
    fn inspect(
        &self,
        py: Python<'_>,
        column: Option<String>,
        key: Option<(String, Bound<'_, PyAny>)>,
    ) -> PyResult<(String, String)> {
        let key =
            key.map(|(column, value)| PyResult::Ok((column, value_of(&value)?))).transpose()?;
        let table = self.0.clone();
        watched(py, Ending::Abandoned, move |_| {
            let inspector = Inspector::new(&table);
            let only = column
                .as_ref()
                .or(key.as_ref().map(|key| &key.0))
                .map(|name| inspector.column(name));
            let overview = inspector.overview(only.transpose().map_err(raise)?);
            let key = key
                .map(|(name, value)| inspector.key(inspector.column(&name)?, &value))
                .transpose()
                .map_err(raise)?;
            inspector.check_access().map_err(raise)?;
            let text = skipstone_cli::describe(&overview, key.as_ref(), &inspector.damage());
            let mut report = json!(overview);
            (report["key"], report["damage"]) = (json!(key), json!(inspector.damage()));
            Ok((text, report.to_string()))
        })
    }

    fn delete(
        &self,
        py: Python<'_>,
        condition: Option<&str>,
        join: Option<JoinArguments>,
        settings: Settings,
    ) -> PyResult<u64> {
        let options = settings.into_engine_options();
        let condition = condition.map(Expr::parse).transpose().map_err(raise)?;
        let (table, join) = (self.0.clone(), join.map(JoinArguments::into_join).transpose()?);
        watched(py, Ending::Awaited, move |interrupt| {
            let choose = |rows: skipstone::Query| {
                let rows = join.into_iter().fold(rows, skipstone::Query::join_with);
                condition
                    .into_iter()
                    .fold(rows, skipstone::Query::filter)
                    .options(QueryOptions { interrupt, ..options })
            };
            Ok(table.delete(choose).map_err(raise)?.rows)
        })
    }
}

/// What is to change of a table's layout.
#[derive(FromPyObject)]
pub struct Layout {
    sort_by: Option<Vec<String>>,
    index: Option<Vec<String>>,
    page_rows: Option<usize>,
    segment_rows: Option<usize>,
    memory_limit: Option<usize>,
}

impl Layout {
    fn apply_to(self, base: WriteOptions, interrupt: Option<Interrupt>) -> WriteOptions {
        let index = |names: Vec<String>| {
            if names.is_empty() { IndexChoice::None } else { IndexChoice::Columns(names) }
        };
        WriteOptions {
            page_rows: self.page_rows.unwrap_or(base.page_rows),
            segment_rows: self.segment_rows.unwrap_or(base.segment_rows),
            index: self.index.map_or(base.index, index),
            sort_by: self.sort_by.unwrap_or(base.sort_by),
            memory_limit: self.memory_limit.unwrap_or(base.memory_limit),
            interrupt,
        }
    }

    /// The mode of this name, and the layout for the rows that it loads into the table at `path`.
    fn for_load(
        self,
        path: &Path,
        mode: &str,
        interrupt: Option<Interrupt>,
    ) -> PyResult<(Mode, WriteOptions)> {
        let (mode, base) = match mode {
            "create" => (Mode::Create, WriteOptions::default()),
            "replace" => (Mode::Replace, WriteOptions::default()),
            "append" => (Mode::Append, skipstone_loader::layout_of(path).map_err(raise)?),
            _ => {
                return Err(input(format!(
                    "mode is 'create', 'append' or 'replace', and not {mode:?}"
                )));
            }
        };
        Ok((mode, self.apply_to(base, interrupt)))
    }
}

/// How CSV files are to be read.
#[derive(FromPyObject)]
pub struct Csv {
    types: Vec<(String, String)>,
    all_text: bool,
    null: Vec<String>,
    header: Option<bool>,
    delimiter: Option<char>,
    encoding: Option<String>,
    rejects: Option<PathBuf>,
    skip: Option<usize>,
    trim: Option<bool>,
    day_first: Option<bool>,
    decimal_comma: Option<bool>,
    keeps_empty_rows: Option<bool>,
}

/// The rows loaded, those set aside, the guesses that were made, and those that are warnings.
#[pyfunction]
pub fn load_files(
    py: Python<'_>,
    path: PathBuf,
    files: Vec<PathBuf>,
    mode: String,
    layout: Layout,
    csv: Csv,
) -> PyResult<(u64, u64, Vec<String>, Vec<String>)> {
    let typed = |(name, ty): (String, String)| {
        Ok((name, ty.parse::<ColumnType>().map_err(|problem| input(problem.to_string()))?))
    };
    let byte = |delimiter: char| {
        u8::try_from(delimiter)
            .ok()
            .filter(u8::is_ascii)
            .ok_or_else(|| input("the delimiter must be ASCII"))
    };
    let options = LoadOptions {
        types: csv.types.into_iter().map(typed).collect::<PyResult<_>>()?,
        all_text: csv.all_text,
        null_texts: csv.null,
        header: csv.header.map_or_else(Header::default, |present| {
            if present { Header::Present } else { Header::Absent }
        }),
        delimiter: csv.delimiter.map(byte).transpose()?,
        encoding: csv.encoding,
        rejects: csv.rejects,
        skip_lines: csv.skip,
        trim: csv.trim,
        date_order: csv
            .day_first
            .map(|is| if is { DateOrder::DayFirst } else { DateOrder::MonthFirst }),
        decimal_mark: csv
            .decimal_comma
            .map(|is| if is { DecimalMark::Comma } else { DecimalMark::Point }),
        empty_rows: csv
            .keeps_empty_rows
            .map_or(Empties::Detect, |keeps| if keeps { Empties::Keep } else { Empties::Skip }),
        ..LoadOptions::default()
    };
    watched(py, Ending::Awaited, move |interrupt| {
        let (mode, write) = layout.for_load(&path, &mode, interrupt)?;
        let inputs =
            files.iter().map(Input::expand).collect::<Result<Vec<_>, _>>().map_err(raise)?;
        let options = LoadOptions { mode, write, ..options };
        let report =
            skipstone_loader::load(path, inputs.into_iter().flatten().collect(), &options, |_| {})
                .map_err(raise)?;
        Ok((
            report.rows,
            report.rejected_rows,
            report.decisions.iter().map(with_keywords).collect(),
            report.decisions.iter().filter(|d| d.is_warning()).map(with_keywords).collect(),
        ))
    })
}

/// Loads `Batches`, or any Arrow stream, in which bare values are a column called `name`.
#[pyfunction]
pub fn load_rows(
    py: Python<'_>,
    path: PathBuf,
    rows: &Bound<'_, PyAny>,
    name: &str,
    mode: String,
    layout: Layout,
) -> PyResult<u64> {
    let reader = rows
        .cast::<Batches>()
        .map_or_else(|_| reader_of(rows, name), |rows| Ok(rows.get().reader()))?;
    watched(py, Ending::Awaited, move |interrupt| {
        let (schema, (mode, options)) =
            (reader.schema(), layout.for_load(&path, &mode, interrupt)?);
        let schema = if mode == Mode::Append { match_stored_names(&schema, &path) } else { schema };
        let started = match mode {
            Mode::Create => TableWriter::create(path, &schema, options),
            Mode::Append => TableWriter::append(path, &schema, options),
            Mode::Replace => TableWriter::replace(path, &schema, options),
        };
        let mut writer = started.map_err(raise)?;
        for batch in reader {
            writer.write(&batch.map_err(raise)?).map_err(raise)?;
        }
        Ok(writer.commit().map_err(raise)?.rows)
    })
}

/// Returns `schema` with the table's spelling of each name that differs only in letter case, which is
/// how an appended file's columns are matched.
fn match_stored_names(schema: &SchemaRef, path: &Path) -> SchemaRef {
    let Ok(table) = skipstone::Table::open(path) else { return Arc::clone(schema) };
    let given: HashSet<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let stored: HashSet<&str> = table.columns().iter().map(|column| column.name.as_str()).collect();
    let mut unmatched: HashMap<String, &str> =
        stored.difference(&given).map(|name| (name.to_lowercase(), *name)).collect();
    let fields = schema.fields().iter().map(|field| {
        let is_new = !stored.contains(field.name().as_str());
        let name = is_new.then(|| unmatched.remove(&field.name().to_lowercase())).flatten();
        (**field).clone().with_name(name.unwrap_or(field.name()))
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Returns a warning if deleted rows may remain on disk.
#[pyfunction]
pub fn compact(py: Python<'_>, path: PathBuf, layout: Layout) -> PyResult<Option<&'static str>> {
    watched(py, Ending::Awaited, move |interrupt| {
        let compacted = skipstone::compact(path, |own| layout.apply_to(own, interrupt));
        Ok(compacted.map_err(raise)?.describe_retention())
    })
}

/// All that is wrong with a table.
#[pyfunction]
pub fn verify(py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
    watched(py, Ending::Abandoned, |_| {
        Ok(skipstone::verify(path).map_err(raise)?.damage.iter().map(ToString::to_string).collect())
    })
}

#[pyfunction]
pub fn table_names(py: Python<'_>, directory: PathBuf) -> PyResult<Vec<String>> {
    run_read(py, &directory.clone(), || skipstone::Table::names_in(directory).map_err(raise))
}
