//! Rows as a table for people: the first few, fitted to the terminal, and a count of them all.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use skipstone::{ColumnType, Query, counted, format_count, printable};

use super::cells::{Cell, Cells};
use super::{Destination, ResultRows};
use crate::grid::{Grid, Layout};

const HEAD_ROWS: u64 = 40;
/// Past this many rows, counting them afresh beats decoding columns that will not be shown.
const RECOUNT_ROWS: u64 = 100_000;

/// The first rows of a result, as a table for people.
pub struct Preview {
    grid: Grid,
    columns: usize,
    head: u64,
    seen: u64,
    /// The lines of EXPLAIN's result, which no grid would suit.
    plan: Option<Vec<String>>,
}

impl Preview {
    /// A table that will keep the first `head` rows.
    pub fn new(schema: &Schema, head: u64) -> Self {
        let fields = schema.fields();
        let mut grid = Grid::new(fields.iter().map(|f| (f.name().as_str(), layout(f.data_type()))));
        grid.push_heading(fields.iter().map(|field| ColumnType::name_of(field.data_type())));
        let is_plan = fields.iter().map(|field| field.name()).eq(["plan_type", "plan"]);
        Self { grid, columns: fields.len(), head, seen: 0, plan: is_plan.then(Vec::new) }
    }

    /// Takes in the next rows.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let shown = self.head.saturating_sub(self.seen).min(batch.num_rows() as u64) as usize;
        let columns = Cells::of_batch(&batch.slice(0, shown))?;
        (0..shown).for_each(|row| self.grid.push(columns.iter().map(|column| text(column, row))));
        if let Some(lines) = &mut self.plan {
            for cell in
                (0..shown).flat_map(|row| columns.iter().map(move |column| text(column, row)))
            {
                lines.extend(cell.split('\n').map(|line| printable(line).to_string()));
            }
        }
        self.seen += batch.num_rows() as u64;
        Ok(())
    }

    /// How many rows it has been given, kept or not.
    pub fn rows_seen(&self) -> u64 {
        self.seen
    }

    /// The text of every cell: the names, the types, and then the rows.
    pub fn cells(&self) -> Vec<Vec<String>> {
        self.grid.cells().to_vec()
    }

    /// The table within `width`, and how many columns that leaves.
    pub fn fitted(mut self, width: Option<usize>) -> (String, usize) {
        if let Some(lines) = self.plan {
            return (lines.join("\n"), self.columns);
        }
        let columns = width.map_or(self.columns, |width| self.grid.fit(width));
        (self.grid.to_string(), columns)
    }
}

/// What a command's flags add to writing a table.
pub struct Shown {
    /// How many rows to show, if not the usual.
    pub limit: Option<u64>,
    /// The query behind the rows, if it can be run again to count them.
    pub recount: Option<Query>,
}

/// Shows the first rows, and how many there are.
pub fn write(
    rows: &mut dyn ResultRows,
    Shown { limit, mut recount }: Shown,
    out: &mut Destination,
) -> Result<()> {
    let (head, all) = (limit.unwrap_or(HEAD_ROWS), rows.schema().fields().len());
    if all == 0 {
        return Ok(());
    }
    let (mut preview, mut total) = (Preview::new(&rows.schema(), head), 0);
    while let Some(batch) = rows.next_batch() {
        preview.add(&batch?)?;
        total = preview.rows_seen();
        if let Some(query) = recount.take_if(|_| total > head.max(RECOUNT_ROWS)) {
            total = query.count()?;
            break;
        }
    }
    let (grid, columns) = preview.fitted(out.width());
    let mut footer = counted(total, "row");
    if total > head {
        footer += &format!(", {} shown (--limit N shows more)", format_count(head));
    }
    if columns < all {
        footer += &format!(
            "\n{}, {columns} shown (select fewer to see the others)",
            counted(all as u64, "column")
        );
    }
    out.write(format!("{grid}\n\n{footer}\n").as_bytes())
}

pub fn layout(data_type: &DataType) -> Layout {
    match data_type {
        DataType::Utf8View | DataType::Utf8 | DataType::BinaryView => Layout::Text,
        numeric if numeric.is_numeric() => Layout::Number,
        _ => Layout::Whole,
    }
}

pub fn text(column: &Cells, row: usize) -> String {
    let mut written = Vec::new();
    match column.write(row, &mut written) {
        Cell::Null => "NULL".to_owned(),
        Cell::Text(text) => String::from_utf8_lossy(text).into_owned(),
        Cell::Bare | Cell::Word => String::from_utf8_lossy(&written).into_owned(),
    }
}
