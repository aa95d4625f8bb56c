//! What is known of each column's type so far, and which guesses does that rest on?
//!
//! Plans change only in [`Typing::replan`], so all chunks parsed between two calls agree.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use skipstone_storage::ColumnType;

use crate::job::{CsvFile, Job};
use crate::types::amount::{CURRENCIES, MarkFlags};
use crate::types::evidence::{Evidence, Seen};
use crate::types::plan::{Constraints, Plan, TextBecause, infer};
use crate::types::rules::NULL_MARKERS;
use crate::{Column, DecimalMark, Decision, Empties, LoadOptions};

pub struct Typing {
    pub columns: Vec<ColumnState>,
    /// Whether rows of nothing but delimiters are rows of NULLs.
    pub keeps_empty_rows: bool,
    /// Whether such a row was found among the data, which makes the next plan keep them.
    pub has_null_rows: bool,
    /// Complete once a pass has ended.
    pub row_notes: RowNotes,
    guesses_empty_rows: bool,
}

/// What one pass found out about the rows.
#[derive(Clone, Default)]
pub struct RowNotes {
    /// Rows of nothing but delimiters.
    pub empty_row_count: u64,
    pub repeated_header_count: u64,
    /// By the index of the file that ends with it.
    pub total_rows: BTreeMap<usize, Decision>,
}

pub struct ColumnState {
    pub name: String,
    pub constraints: Constraints,
    pub evidence: Evidence,
    pub plan: Plan,
    /// Left out of the result, since all that has been seen of it is trailing delimiters.
    pub omitted: bool,
    /// Names the value that made the column text.
    pub kept_as_text: Option<Decision>,
    /// The first text with spaces around it, if the constraints ask for that.
    pub spaced_text: Option<String>,
    /// Whether some file's fractions are irregular, so that two cells may spell one number.
    pub has_irregular_fractions: bool,
}

#[derive(PartialEq)]
pub enum Replanned {
    Same,
    Changed,
}

impl Typing {
    pub fn new(job: &Job, options: &LoadOptions) -> Self {
        let state = |(at, name): (usize, &String)| {
            let constraints = job.constraints[at].clone();
            let evidence = constraints.get_initial_evidence();
            ColumnState {
                name: name.clone(),
                plan: Plan::new(&evidence, &constraints),
                constraints,
                evidence,
                omitted: job.columns.doubtful[at]
                    && options.types.iter().all(|(typed, _)| typed != name),
                kept_as_text: None,
                spaced_text: None,
                has_irregular_fractions: false,
            }
        };
        Self {
            columns: job.columns.names.iter().enumerate().map(state).collect(),
            keeps_empty_rows: job.keeps_empty_rows,
            has_null_rows: false,
            row_notes: RowNotes::default(),
            guesses_empty_rows: options.empty_rows == Empties::Detect,
        }
    }

    pub fn replan(&mut self) -> Replanned {
        let mut outcome = Replanned::Same;
        if self.has_null_rows && self.guesses_empty_rows && !self.keeps_empty_rows {
            (self.keeps_empty_rows, outcome) = (true, Replanned::Changed);
        }
        for column in &mut self.columns {
            let plan = Plan::new(&column.evidence, &column.constraints);
            let omitted = column.omitted && !column.evidence.seen.contains(Seen::FILLED);
            if plan != column.plan || omitted != column.omitted {
                (column.plan, column.omitted, outcome) = (plan, omitted, Replanned::Changed);
            }
        }
        outcome
    }

    /// Whether `news` settles as text a column with values that are not words.
    pub fn turns_to_text(&self, column: &ColumnState, news: &Evidence) -> bool {
        let is_text = |evidence| infer(evidence, &column.constraints) == Err(TextBecause::Settled);
        let mut merged = column.evidence;
        merged.merge(news);
        column.constraints.declared.is_none()
            && !is_text(&column.evidence)
            && is_text(&merged)
            && merged.has_values()
    }

    fn shown(&self) -> impl Iterator<Item = &ColumnState> {
        self.columns.iter().filter(|column| !column.omitted)
    }

    pub fn schema(&self, data_type: impl Fn(&ColumnType) -> DataType) -> SchemaRef {
        let field = |c: &ColumnState| Field::new(&c.name, data_type(&c.plan.column_type), true);
        Arc::new(Schema::new(self.shown().map(field).collect::<Vec<_>>()))
    }

    pub fn to_columns(&self) -> Vec<Column> {
        let column = |c: &ColumnState| Column {
            name: c.name.clone(),
            column_type: c.plan.column_type.clone(),
        };
        self.shown().map(column).collect()
    }

    /// The job's guesses about layout, then those about values.
    pub fn decisions(&self, job: &Job) -> Vec<Decision> {
        let mut decisions = job.decisions.clone();
        let shown: HashSet<&String> = self.shown().map(|column| &column.name).collect();
        decisions
            .retain(|made| !matches!(made, Decision::Renamed { to, .. } if !shown.contains(to)));
        let trails = |file: &&CsvFile| {
            let mut fields = file.fields.iter().zip(&self.columns);
            file.shape.usual > file.shape.columns || fields.any(|(at, c)| at.is_some() && c.omitted)
        };
        if let Some(file) = job.files.iter().find(trails) {
            decisions.push(Decision::TrailingDelimiters { input: file.source.name.clone() });
        }
        let RowNotes { empty_row_count, repeated_header_count, total_rows } =
            self.row_notes.clone();
        if empty_row_count > 0 && self.guesses_empty_rows {
            decisions
                .push(Decision::EmptyRows { rows: empty_row_count, kept: self.keeps_empty_rows });
        }
        if repeated_header_count > 0 {
            decisions.push(Decision::RepeatedHeaders { row_count: repeated_header_count });
        }
        decisions.extend(total_rows.into_values());
        if self.columns.iter().any(|column| column.evidence.seen.contains(Seen::BLANK_LINE)) {
            decisions.push(Decision::BlankLines);
        }
        for marker in NULL_MARKERS {
            let has_marker = |c: &&ColumnState| {
                c.plan.column_type != ColumnType::Text && c.evidence.has_marker(marker)
            };
            let columns: Vec<_> =
                self.columns.iter().filter(has_marker).map(|c| c.name.clone()).collect();
            if !columns.is_empty() {
                decisions.push(Decision::NullMarker { marker, columns });
            }
        }
        for (index, state) in self.columns.iter().enumerate() {
            decisions.extend(state.describe_formats());
            decisions
                .extend(state.explain_text(job.odd_values.get(index).and_then(Option::as_ref)));
        }
        decisions
    }
}

impl ColumnState {
    /// The guesses that the plan makes about the formats of the cells.
    fn describe_formats(&self) -> Vec<Decision> {
        let (column, seen) = (|| self.name.clone(), self.evidence.seen);
        let mut decisions = Vec::new();
        if let (Some(text), ColumnType::Text) = (self.spaced_text.clone(), &self.plan.column_type) {
            decisions.push(Decision::SpacesInText { column: column(), text });
        }
        if self.constraints.date_order.is_none() {
            let orders = self.plan.date_orders.into_iter().flatten();
            decisions.extend(orders.map(|order| Decision::DateOrder { column: column(), order }));
            decisions.dedup();
        }
        if self.plan.mark == Some(DecimalMark::Comma) && !self.constraints.is_mark_given {
            decisions.push(Decision::DecimalComma { column: column() });
        }
        let grouping =
            self.plan.mark.map_or(Seen::empty(), |mark| MarkFlags::new(mark.opposite()).unusual);
        if self.plan.column_type.to_arrow().is_numeric()
            && self.constraints.declared.is_none()
            && seen.intersects(Seen::GROUPED | Seen::CURRENCY | Seen::AMBIGUOUS_FORMAT | grouping)
        {
            let currency = CURRENCIES.iter().find(|(_, flag)| seen.contains(*flag));
            let currency = currency.map(|(sign, _)| *sign);
            decisions.push(Decision::FormattedAmounts { column: column(), currency });
        }
        decisions
    }

    /// Why a column that has numbers or dates is text.
    fn explain_text(&self, odd_value: Option<&Decision>) -> Option<Decision> {
        let column = self.name.clone();
        let is_inferred = self.constraints.declared.is_none() && self.constraints.stored.is_none();
        match infer(&self.evidence, &self.constraints).err().filter(|_| is_inferred)? {
            TextBecause::AmbiguousDates => Some(Decision::AmbiguousDates { column }),
            TextBecause::AmbiguousNumbers => Some(Decision::AmbiguousNumbers { column }),
            TextBecause::Settled => match odd_value {
                Some(Decision::FormattedNumber { .. }) => odd_value.cloned(),
                _ => self.kept_as_text.as_ref().or(odd_value).cloned(),
            },
            TextBecause::NoValuesYet => None,
        }
    }
}
