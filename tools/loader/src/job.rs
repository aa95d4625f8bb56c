//! What is there to load: which inputs, laid out how, into which columns?
//!
//! Only the top of each input is read here. The first input with a row decides whether there
//! are headers; each has its own delimiter, title and padding.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use encoding_rs::Encoding;
use skipstone_storage::ColumnType;

use crate::columns::{Columns, Matching};
use crate::csv::dialect::{Head, Position, is_delimiter};
use crate::csv::header::{self, FirstRow};
use crate::csv::line_breaks;
use crate::csv::rows::{Cell, Rows};
use crate::csv::shape::Shape;
use crate::error::Quoted;
use crate::input::Source;
use crate::partition::{Partition, remove_stored_partitions};
use crate::types::odd::odd_value;
use crate::types::plan::Constraints;
use crate::types::rules::Rules;
use crate::{
    Decision, Empties, Error, Header, Input, LoadOptions, Location, MAX_ROW_BYTES, Result,
};

pub struct Job {
    pub files: Vec<CsvFile>,
    pub columns: Columns,
    /// One for each column.
    pub constraints: Vec<Constraints>,
    /// For the first columns, any value near the top that explains why they are text.
    pub odd_values: Vec<Option<Decision>>,
    /// Whether rows of nothing but delimiters are rows of NULLs wherever they are.
    pub keeps_empty_rows: bool,
    pub keeps_rejects: bool,
    pub chunk_bytes: usize,
    pub decisions: Vec<Decision>,
}

pub struct CsvFile {
    pub source: Source,
    pub delimiter: u8,
    pub trim: bool,
    pub shape: Shape,
    pub rules: Rules,
    /// Where the rows start, after any header.
    pub start: Position,
    /// For each column of the table, its field in this file. Columns that later files add are absent.
    pub fields: Vec<Option<usize>>,
    /// The header as written, if a row of data could not be the same.
    pub header: Option<Vec<u8>>,
    /// The columns that the path gives: each one's index, and its value as a line of CSV.
    pub partition_values: Vec<(usize, String)>,
}

impl Job {
    /// `known_names` are columns that the inputs are known to have, if they have a header.
    pub fn new(
        inputs: Vec<Input>,
        options: &LoadOptions,
        spool_dir: &Path,
        known_names: &[String],
    ) -> Result<Self> {
        if options.delimiter.is_some_and(|byte| !is_delimiter(byte)) {
            let expected = "one ASCII character other than a quote or a line break";
            return Err(Error::BadOption { flag: "--delimiter", expected });
        }
        let encoding = options.encoding.as_deref().map(encoding_named).transpose()?;

        let mut job = Self {
            files: vec![],
            columns: Columns::default(),
            constraints: vec![],
            odd_values: vec![],
            keeps_empty_rows: false,
            keeps_rejects: options.rejects.is_some(),
            chunk_bytes: 0,
            decisions: vec![],
        };
        let mut header = options.header;
        let mut file_partitions = Vec::new();
        for mut input in inputs {
            let partitions = std::mem::take(&mut input.partitions);
            let source = Source::new(input, encoding, spool_dir)?;
            match Head::read(&source, options)? {
                Some(head) => {
                    job.add(source, &head, &mut header, options, known_names)?;
                    file_partitions.push(partitions);
                }
                None => job.decisions.push(Decision::EmptyInput { input: source.name }),
            }
        }
        if job.files.is_empty() {
            job.columns = Columns::lone(options.lone_column.clone().ok_or(Error::Empty)?);
        }
        let fields = job.files.iter().map(|file| (&file.source.name, &file.fields[..]));
        job.decisions.extend(job.columns.missing(fields));
        job.add_partitions(file_partitions);
        let declared = declared_types(&job.columns.names, options)?;
        // Our own CSV spells a row of NULLs with bare delimiters, and must load back given its types.
        let mut types = declared.iter().zip(&job.columns.doubtful);
        job.keeps_empty_rows = match options.empty_rows {
            Empties::Detect => {
                job.keeps_empty_rows || types.all(|(given, doubtful)| given.is_some() || *doubtful)
            }
            given => given == Empties::Keep,
        };
        let (date_order, is_mark_given) = (options.date_order, options.decimal_mark.is_some());
        let constrain = |declared| Constraints {
            declared,
            date_order,
            is_mark_given,
            ..Constraints::default()
        };
        job.constraints = declared.into_iter().map(constrain).collect();
        // Small enough to stay in cache while each column is read, yet many rows even when wide.
        let usual_bytes = (job.constraints.len() << 12).clamp(512 << 10, 16 << 20);
        // Two waves of chunks, raw and parsed, should take about a quarter of the memory.
        let affordable = options.write.memory_limit / 128 / rayon::current_num_threads();
        let usual_bytes = usual_bytes.min(affordable.max(1 << 16));
        job.chunk_bytes = options.chunk_bytes.unwrap_or(usual_bytes).clamp(1, MAX_ROW_BYTES);
        Ok(job)
    }

    /// The size of all inputs, if known.
    pub fn size(&self) -> Option<u64> {
        self.files.iter().map(|file| file.source.size()).sum()
    }

    /// Adds the columns that the path of each file gives.
    fn add_partitions(&mut self, file_partitions: Vec<Vec<Partition>>) {
        let stored_count = self.columns.names.len();
        for (file, mut partitions) in self.files.iter_mut().zip(file_partitions) {
            let names = self.columns.names.iter().zip(&file.fields);
            let names = names.filter_map(|(name, field)| field.map(|_| name.clone()));
            remove_stored_partitions(&mut partitions, &names.collect::<Vec<_>>());
            for partition in partitions {
                let index = self.columns.find_or_add(&partition.column);
                file.partition_values.extend(partition.to_csv_line().map(|line| (index, line)));
            }
        }
        let columns = self.columns.names[stored_count..].to_vec();
        self.decisions
            .extend((!columns.is_empty()).then_some(Decision::PartitionColumns { columns }));
    }

    fn add(
        &mut self,
        source: Source,
        head: &Head,
        header: &mut Header,
        options: &LoadOptions,
        known_names: &[String],
    ) -> Result<()> {
        let delimiter = head.delimiter;
        let mut rows = Rows::new(&head.chunk, delimiter);
        let first_row = *rows.rows.first().ok_or(Error::Empty)?;
        rows.take_broken();
        let shape = Shape::of(first_row, &rows, options.empty_columns);
        let has_blank_line = rows.rows.iter().any(|&row| rows.is_empty(row));
        rows.retain(|rows, row| {
            rows.offset(row) == 0 || (shape.fits(row, rows) && !rows.is_empty(row))
        });
        let mut rules = Rules::new(options, delimiter);
        let cells = || rows.rows.iter().flat_map(|&row| rows.cells(row));
        rules.quotes_everything = cells().all(|cell| cell.quoted || cell.is_bare_empty());
        // A writer that tells empty text from NULL is a database, whose empty rows are real.
        self.keeps_empty_rows |=
            !rules.quotes_everything && cells().any(|cell| cell.quoted && cell.len == 0);

        let is_new = |known: &CsvFile| known.delimiter != delimiter;
        if options.delimiter.is_none() && delimiter != b',' && self.files.iter().all(is_new) {
            let input = source.name.clone();
            self.decisions.push(Decision::Delimiter { input, delimiter: delimiter.into() });
        }
        self.decisions.extend(head.title.clone());
        if head.trim && options.trim.is_none() && self.files.iter().all(|known| !known.trim) {
            self.decisions.push(Decision::Padding { input: source.name.clone() });
        }
        let lone_name = options.lone_column.as_ref().filter(|_| shape.required == 1);
        let has_header = match (*header, lone_name) {
            (Header::Detect, Some(name)) => {
                header::matches_name(&rows.cell(first_row, 0).unescaped(), name)
            }
            (Header::Detect, None) => {
                *header = self.detect_header(&rows, shape.required, &rules, known_names);
                *header == Header::Present
            }
            (Header::Absent, _)
                if options.header == Header::Detect
                    && matches!(header::judge(&rows, shape.required, &rules), FirstRow::Names) =>
            {
                let (input, first) = (source.name, self.files[0].source.name.clone());
                return Err(Error::ColumnsDiffer {
                    input,
                    first,
                    difference: "it has a header".to_owned(),
                });
            }
            (given, _) => given == Header::Present,
        };
        let (names, start) = if has_header {
            let written =
                header::written_names(&rows).map_err(|fault| head.error(&source, fault))?;
            let (names, renamed) = header::distinct_names(&written);
            if self.files.is_empty() {
                self.decisions.extend(renamed);
            }
            (names, head.position(rows.offset_after(first_row)))
        } else {
            let name = |field| match lone_name {
                Some(name) if field == 0 => name.clone(),
                _ => header::default_name(field),
            };
            let start = if shape.usual == 1 { head.blanks_start } else { head.start };
            ((0..shape.columns).map(name).collect(), start)
        };
        let is_header_distinct =
            has_header && matches!(header::judge(&rows, shape.required, &rules), FirstRow::Names);
        let header_text = is_header_distinct.then(|| rows.text(first_row).to_vec());
        if let Some(text) = &header_text {
            rows.retain(|rows, row| rows.offset(row) == 0 || !rows.repeats(row, text));
        }
        rules.quoted_empty_is_null = has_header
            && shape.columns == 1
            && rows.cell(first_row, 0).quoted
            && header::is_plain_name(&names[0])
            && !rules.quotes_everything
            && !has_blank_line;
        if self.files.is_empty() {
            let breaks: Vec<usize> = line_breaks(head.chunk.text()).collect();
            let odd = |field: usize| {
                let locate = |cell: Cell| Location {
                    input: source.name.clone(),
                    line: head.start.line + breaks.partition_point(|&at| at < cell.offset) as u64,
                    column: Some(names[field].clone()),
                };
                odd_value(rows.column(field).skip(has_header.into()), &rules, locate)
            };
            self.odd_values = (0..shape.required).map(odd).collect();
        }
        // Without names there is no telling which columns an input lacks.
        let matching = if has_header { Matching::new(options) } else { Matching::Same };
        let fields = self.columns.add(
            &source.name,
            &names,
            shape.required,
            matching,
            &mut self.decisions,
        )?;
        self.files.push(CsvFile {
            source,
            delimiter,
            trim: head.trim,
            shape,
            rules,
            start,
            fields,
            header: header_text,
            partition_values: Vec::new(),
        });
        Ok(())
    }

    fn detect_header(
        &mut self,
        rows: &Rows,
        width: usize,
        rules: &Rules,
        known_names: &[String],
    ) -> Header {
        let cells = rows.rows.first().into_iter().flat_map(|&row| rows.cells(row));
        let first_row: HashSet<String> = cells
            .map(|cell| String::from_utf8_lossy(&cell.unescaped()).trim().to_lowercase())
            .collect();
        let is_named = |name: &String| first_row.contains(&name.to_lowercase());
        if !known_names.is_empty() && known_names.iter().all(is_named) {
            return Header::Present;
        }
        let has_default_names = !known_names.is_empty()
            && known_names
                .iter()
                .enumerate()
                .all(|(field, name)| *name == header::default_name(field));
        let (header, decision) = match header::judge(rows, width, rules) {
            FirstRow::Unclear if has_default_names => (Header::Absent, Some(Decision::NoHeader)),
            FirstRow::Names => (Header::Present, None),
            FirstRow::Unclear => (Header::Present, Some(Decision::HeaderAssumed)),
            FirstRow::Data => (Header::Absent, Some(Decision::NoHeader)),
        };
        self.decisions.extend(decision);
        header
    }
}

/// For each column of the first input, its place in another. Each is given with its name.
pub fn match_columns(
    (first, wanted): (&str, &[String]),
    (input, names): (&str, &[String]),
) -> Result<Vec<usize>> {
    let differ = |verb: &str, name: &str| Error::ColumnsDiffer {
        input: input.to_owned(),
        first: first.to_owned(),
        difference: format!("it {verb} {}", Quoted(name)),
    };
    let mut unmatched: HashMap<&String, usize> = names.iter().zip(0..).collect();
    let field_of = |name: &String| unmatched.remove(name).ok_or_else(|| differ("lacks", name));
    let fields = wanted.iter().map(field_of).collect::<Result<_>>()?;
    match unmatched.into_iter().min_by_key(|(_, field)| *field) {
        Some((extra, _)) => Err(differ("adds", extra)),
        None => Ok(fields),
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding> {
    let expected = "the name of an encoding, such as windows-1252, shift_jis or utf-16le";
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or(Error::BadOption { flag: "--encoding", expected })
}

fn declared_types(names: &[String], options: &LoadOptions) -> Result<Vec<Option<ColumnType>>> {
    let mut declared = vec![options.all_text.then_some(ColumnType::Text); names.len()];
    for (name, column_type) in &options.types {
        let Some(index) = names.iter().position(|known| known == name) else {
            return Err(Error::UnknownColumn(skipstone_storage::UnknownColumn::new(name, names)));
        };
        declared[index] = Some(column_type.clone());
    }
    Ok(declared)
}
