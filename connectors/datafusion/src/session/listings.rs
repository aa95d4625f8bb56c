//! `SHOW TABLES` and `DESCRIBE`, in the names and types that the rest of Skipstone shows.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::DFSchema;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use skipstone::ColumnType;

pub(super) enum Listing {
    Tables,
    Columns(ast::ObjectName),
}

impl Listing {
    pub fn of(statement: &Statement) -> Option<Self> {
        let Statement::Statement(inner) = statement else { return None };
        match &**inner {
            ast::Statement::ShowTables { .. } if inner.to_string() == "SHOW TABLES" => {
                Some(Self::Tables)
            }
            ast::Statement::ExplainTable { table_name, .. } => {
                Some(Self::Columns(table_name.clone()))
            }
            _ => None,
        }
    }
}

pub(super) fn tables(names: Vec<String>) -> Result<LogicalPlan> {
    listing([("name", names)])
}

pub(super) fn columns(names: Vec<String>, schema: &DFSchema) -> Result<LogicalPlan> {
    let types = schema.fields().iter().map(|field| ColumnType::name_of(field.data_type()));
    listing([("column_name", names), ("column_type", types.collect())])
}

fn listing<const N: usize>(columns: [(&str, Vec<String>); N]) -> Result<LogicalPlan> {
    let columns =
        columns.map(|(name, cells)| (name, Arc::new(StringArray::from(cells)) as ArrayRef));
    let batch = RecordBatch::try_from_iter(columns)?;
    let table = MemTable::try_new(batch.schema(), vec![vec![batch]])?;
    LogicalPlanBuilder::scan("listing", provider_as_source(Arc::new(table)), None)?.build()
}
