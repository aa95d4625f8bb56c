//! Views read their tables' latest versions, as a query that names the tables does.
//!
//! A view is stored as a plan, whose scans would pin the versions that it was made with. So they are
//! replaced by references when the view is registered, and resolved each time that it is looked up.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::view::ViewTable;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::plan_err;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use skipstone::{Table, TableCache};

use crate::{SkipstoneTable, external};

type Provider = Arc<dyn TableProvider>;

/// Returns `provider`, with no table of a database pinned if it is a view.
pub(super) fn unpin_tables(provider: Provider) -> Result<Provider> {
    replace_scanned_tables(provider, |scanned| {
        let SkipstoneTable { table, schema, cache } = scanned.downcast_ref()?;
        Some(Arc::new(TableReference {
            cache: cache.clone()?,
            path: table.path().to_owned(),
            stored_schema: table.schema(),
            schema: Arc::clone(schema),
        }))
    })
}

/// Returns `provider`, on the latest versions of its tables if it is a view.
///
/// A reference that cannot be resolved fails when it is scanned, so the view can still be dropped.
pub(super) fn pin_tables(provider: Provider) -> Result<Provider> {
    replace_scanned_tables(provider, |scanned| {
        Some(Arc::new(scanned.downcast_ref::<TableReference>()?.open_latest().ok()?))
    })
}

fn replace_scanned_tables(
    provider: Provider,
    replace: impl Fn(&Provider) -> Option<Provider>,
) -> Result<Provider> {
    let Some(plan) =
        provider.get_logical_plan().filter(|_| provider.table_type() == TableType::View)
    else {
        return Ok(provider);
    };
    let plan = plan.into_owned().transform_up_with_subqueries(|mut node| {
        if let LogicalPlan::TableScan(scan) = &mut node
            && let Some(replacement) =
                source_as_provider(&scan.source).ok().as_ref().and_then(&replace)
        {
            scan.source = provider_as_source(replacement);
            return Ok(Transformed::yes(node));
        }
        Ok(Transformed::no(node))
    })?;
    if !plan.transformed {
        return Ok(provider);
    }
    Ok(Arc::new(ViewTable::new(plan.data, provider.get_table_definition().map(str::to_owned))))
}

/// A table of a database, in no particular version.
#[derive(Debug)]
struct TableReference {
    cache: TableCache,
    path: std::path::PathBuf,
    /// The table's columns when the view was made.
    stored_schema: SchemaRef,
    /// The same columns, as the view's plan names them.
    schema: SchemaRef,
}

impl TableReference {
    fn open_latest(&self) -> Result<SkipstoneTable> {
        let table = Table::from(self.cache.open_table(&self.path).map_err(external)?);
        if table.schema() != self.stored_schema {
            return plan_err!("the columns of {} have changed: make its views again", table.name());
        }
        Ok(SkipstoneTable {
            table,
            schema: Arc::clone(&self.schema),
            cache: Some(self.cache.clone()),
        })
    }
}

#[async_trait]
impl TableProvider for TableReference {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.open_latest()?.scan(state, projection, filters, limit).await
    }
}
