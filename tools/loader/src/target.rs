//! Which table do the rows go into, and what do they change in one that is already there?
//!
//! An input meets the table's columns as it would those of an earlier input.

use std::collections::HashMap;
use std::path::Path;

use arrow_schema::Schema;
use skipstone_storage::{self as storage, ColumnType, Table, TableWriter, WriteOptions};

use crate::columns::{Columns, Matching};
use crate::formats::Formats;
use crate::job::Job;
use crate::typing::Typing;
use crate::{Column, Decision, LoadOptions, LoadReport, Mode, Result};

/// The layout that rows appended to `table_dir` should follow: the table's, or else the default.
pub fn layout_of(table_dir: impl AsRef<Path>) -> Result<WriteOptions> {
    Ok(describe(table_dir.as_ref())?.1)
}

fn describe(dir: &Path) -> Result<(Vec<(storage::Column, bool)>, WriteOptions)> {
    match Table::describe(dir) {
        Err(storage::Error::NotATable { .. }) => Ok(Default::default()),
        described => Ok(described?),
    }
}

/// A column of nothing but NULL is text for want of evidence, so it takes any type.
fn must_declare(stored: &ColumnType, has_values: bool) -> bool {
    matches!(stored, ColumnType::Binary | ColumnType::Boolean)
        || (*stored == ColumnType::Text && has_values)
}

pub struct Target<'a> {
    dir: &'a Path,
    options: &'a LoadOptions,
    /// The columns being appended to, each with whether it has any value.
    earlier: Vec<(storage::Column, bool)>,
    earlier_formats: Formats,
}

impl<'a> Target<'a> {
    pub fn new(dir: &'a Path, options: &'a LoadOptions) -> Result<Self> {
        storage::Location::from(dir).writable()?;
        let earlier = if options.mode == Mode::Append { describe(dir)?.0 } else { Vec::new() };
        let earlier_formats =
            if earlier.is_empty() { Formats::default() } else { Formats::read(dir) };
        Ok(Self { dir, options, earlier, earlier_formats })
    }

    /// The names of the columns being appended to.
    pub fn get_column_names(&self) -> Vec<String> {
        self.earlier.iter().map(|(column, _)| column.name.clone()).collect()
    }

    /// The types of the columns being appended to that values alone may not show: `123` can be text
    /// or binary, and `1` a boolean.
    pub fn get_declared_types(&self) -> Vec<(String, ColumnType)> {
        let declared =
            self.earlier.iter().filter(|(c, has_values)| must_declare(&c.ty, *has_values));
        declared.map(|(column, _)| (column.name.clone(), column.ty.clone())).collect()
    }

    /// Respells `names` as the table does, and returns the place there of each of its columns.
    /// Names past `required` may be no more than trailing delimiters.
    pub fn match_names(
        &self,
        input: &str,
        names: &mut [String],
        required: usize,
        decisions: &mut Vec<Decision>,
    ) -> Result<Vec<Option<usize>>> {
        if self.earlier.is_empty() {
            return Ok(Vec::new());
        }
        let own = self.get_column_names();
        let (mut columns, table) = (Columns::default(), self.dir.display().to_string());
        let matching = Matching::new(self.options);
        columns.add(&table, &own, own.len(), matching, decisions)?;
        let mut fields = columns.add(input, names, required, matching, decisions)?;
        fields.truncate(own.len());
        let mut missing = Vec::new();
        for (name, field) in own.into_iter().zip(&fields) {
            match field {
                Some(field) => names[*field] = name,
                None => missing.push(name),
            }
        }
        if !missing.is_empty() {
            let input = input.to_owned();
            decisions.push(Decision::MissingColumns { input, other_inputs: 0, columns: missing });
        }
        Ok(fields)
    }

    /// Gives CSV columns the table's names, and constrains them by its types.
    pub fn adapt(&self, job: &mut Job) -> Result<()> {
        let input = match &job.files[..] {
            [only] => &only.source.name,
            _ => "the input",
        };
        let required = job.columns.doubtful.iter().rposition(|d| !d).map_or(0, |last| last + 1);
        let fields =
            self.match_names(input, &mut job.columns.names, required, &mut job.decisions)?;
        for ((column, has_values), field) in self.earlier.iter().zip(fields) {
            let Some(field) = field else { continue };
            let constraints = &mut job.constraints[field];
            constraints.earlier_formats = self.earlier_formats.get(&column.name);
            if constraints.declared.is_some() {
                continue;
            } else if must_declare(&column.ty, *has_values) {
                constraints.declared = Some(column.ty.clone());
            } else if *has_values {
                // Not declared, so that the type can widen, and a float rounds no digit.
                constraints.stored = Some(column.ty.clone());
            }
        }
        Ok(())
    }

    /// A dry run starts a writer too, for the checks that this makes. It keeps it only to append,
    /// since whether the table can take the rows depends on their values.
    pub fn start(&self, schema: &Schema) -> Result<Option<TableWriter>> {
        let layout = self.options.write.clone();
        let writer = match self.options.mode {
            Mode::Create => TableWriter::create(self.dir, schema, layout),
            Mode::Append => TableWriter::append(self.dir, schema, layout),
            Mode::Replace => TableWriter::replace(self.dir, schema, layout),
        };
        Ok((!self.options.dry_run || !self.earlier.is_empty()).then_some(writer?))
    }

    /// Commits, unless this is a dry run, and adds to `report` what became of the table.
    pub fn finish(
        &self,
        writer: Option<TableWriter>,
        typing: Option<&Typing>,
        mut report: LoadReport,
    ) -> Result<LoadReport> {
        let columns = match writer {
            None => return Ok(report),
            Some(writer) if self.options.dry_run => writer.rehearse()?,
            Some(writer) => {
                let committed = writer.commit()?;
                let mut formats = self.earlier_formats.clone();
                typing.inspect(|typing| formats.merge(typing));
                if self.earlier.is_empty() || formats != self.earlier_formats {
                    formats.write(self.dir);
                }
                report.table_bytes = Some(committed.size_bytes);
                report.indexed_columns = committed.indexed_columns;
                committed.columns
            }
        };
        let before: HashMap<_, _> = self.earlier.iter().map(|(c, _)| (&c.name, &c.ty)).collect();
        for now in columns.iter().filter(|_| !before.is_empty()) {
            let (column, to) = (now.name.clone(), now.ty.clone());
            report.decisions.extend(match before.get(&column) {
                None => Some(Decision::ColumnAdded { column }),
                Some(&from) if *from == to => None,
                Some(&from) => Some(Decision::ColumnWidened { column, from: from.clone(), to }),
            });
        }
        let column = |c: storage::Column| Column { name: c.name, column_type: c.ty };
        report.columns = columns.into_iter().map(column).collect();
        Ok(report)
    }
}
