//! One version of one table, as DataFusion sees it: its schema, its statistics, and its scan.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, Statistics, internal_datafusion_err};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_plan::ExecutionPlan;
use skipstone::{Table, TableCache};

use crate::SkipstoneExec;
use crate::plan::{Condition, Fragment};

/// A Skipstone table for DataFusion, which takes over projections, filters and limits.
#[derive(Clone, Debug)]
pub struct SkipstoneTable {
    pub(crate) table: Table,
    pub(crate) schema: SchemaRef,
    /// The cache of the database that it was looked up in, through which a view finds later versions.
    pub(crate) cache: Option<TableCache>,
}

impl SkipstoneTable {
    /// This version of the table. Its joins prune in a session that has the [`ScanJoinRule`](crate::ScanJoinRule).
    pub fn new(table: Table) -> Self {
        Self { schema: table.schema(), table, cache: None }
    }

    /// The same table with other names for its columns.
    pub(crate) fn renamed(self, rename: impl FnOnce(&Schema) -> SchemaRef) -> Self {
        Self { schema: rename(&self.schema), ..self }
    }

    /// Returns the tables that `plan` and its subqueries scan.
    pub(crate) fn find_all(plan: &LogicalPlan) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && let Ok(provider) = source_as_provider(&scan.source)
            {
                tables
                    .extend(provider.downcast_ref::<Self>().map(|provider| provider.table.clone()));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(tables)
    }

    fn conditions<'e>(
        &self,
        filters: impl Iterator<Item = &'e Expr>,
    ) -> Result<Vec<Option<Condition>>> {
        let mut filters = filters.peekable();
        if filters.peek().is_none() {
            return Ok(Vec::new());
        }
        let (schema, props) =
            (DFSchema::try_from(Arc::clone(&self.schema))?, ExecutionProps::new());
        let condition = |filter: &Expr| {
            let physical = create_physical_expr(
                &unnormalize_col(filter.clone()),
                &schema,
                &props,
                &Default::default(),
            );
            Condition::new(physical.ok()?, &self.schema, |column| column)
        };
        Ok(filters.map(condition).collect())
    }
}

#[async_trait]
impl TableProvider for SkipstoneTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Fragment::Scan(self.table.clone()).statistics(&self.schema))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let verdict = |condition: Option<Condition>| match condition {
            Some(_) => TableProviderFilterPushDown::Exact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(self.conditions(filters.iter().copied())?.into_iter().map(verdict).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut fragment = Fragment::Scan(self.table.clone());
        for condition in self.conditions(filters.iter())? {
            let refused =
                || internal_datafusion_err!("Skipstone was given a filter that it had refused");
            fragment = Fragment::Filter(fragment.into(), condition.ok_or_else(refused)?);
        }
        if let Some(rows) = limit {
            fragment = Fragment::Limit(fragment.into(), rows);
        }
        let columns =
            projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[_]>::to_vec);
        let schema = Arc::new(self.schema.project(&columns)?);
        let fragment = Fragment::Project(fragment.into(), columns);
        Ok(Arc::new(SkipstoneExec::new(fragment, Vec::new(), schema, state.config_options())))
    }
}
