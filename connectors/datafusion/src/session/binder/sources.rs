//! Binds the leaves of a plan: tables, VALUES lists and CTEs.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, MaterializedCte, MaterializedCtePlan,
    MaterializedCteScan, RecursiveQuery, TableScan, Values, cast,
};

use super::coercion::Usage;
use super::{Binder, Bound, map_columns};
use crate::SkipstoneTable;
use crate::session::functions::numeric::NORMALIZE_NAN;

impl Binder {
    pub(super) fn bind_scan(&mut self, scan: TableScan) -> Bound {
        let provider = source_as_provider(&scan.source)?;
        if let Some(work_table) = provider.downcast_ref::<CteWorkTable>()
            && let Some(schema) = self.get_cte_schema(work_table.name())
        {
            // Each iteration can produce NULLs that the first did not.
            let fields = schema.fields().iter().map(|field| (**field).clone().with_nullable(true));
            let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
            let source = provider_as_source(Arc::new(CteWorkTable::new(work_table.name(), schema)));
            return LogicalPlanBuilder::scan(scan.table_name, source, None)?
                .build()
                .map(Transformed::yes);
        }
        let is_stored = provider.is::<SkipstoneTable>();
        let scan = Arc::new(LogicalPlan::TableScan(scan));
        let bound = map_columns(Arc::clone(&scan), |_, column, from| {
            let to = self.get_canonical_type(from);
            let column = if to == *from { column } else { cast(column, to.clone()) };
            // A stored table has one NaN.
            Ok(if to.is_floating() && !is_stored { NORMALIZE_NAN.call([column]) } else { column })
        })?;
        let is_changed = !Arc::ptr_eq(&scan, &bound);
        drop(scan);
        Ok(Transformed::new_transformed(Arc::unwrap_or_clone(bound), is_changed))
    }

    /// Returns the type that the other rules expect in place of `data_type`.
    pub(super) fn get_canonical_type(&self, data_type: &DataType) -> DataType {
        match data_type {
            DataType::Timestamp(unit, Some(zone)) if !self.is_session_zone(zone) => {
                DataType::Timestamp(*unit, Some(Arc::clone(&self.time_zone)))
            }
            DataType::Dictionary(_, values) => self.get_canonical_type(values),
            DataType::RunEndEncoded(_, values) => self.get_canonical_type(values.data_type()),
            DataType::Float16 => DataType::Float32,
            DataType::Date64 => DataType::Timestamp(TimeUnit::Millisecond, None),
            DataType::Decimal32(precision, scale) | DataType::Decimal64(precision, scale) => {
                DataType::Decimal128(*precision, *scale)
            }
            other => other.clone(),
        }
    }

    pub(super) fn bind_values(&mut self, Values { schema, mut values }: Values) -> Bound {
        let input = DFSchemaRef::new(DFSchema::empty());
        for cell in values.iter_mut().flatten() {
            // The planner added this cast by its own rules. A written cast is inside a function.
            let written = match std::mem::take(cell) {
                Expr::Cast(added) => *added.expr,
                Expr::Literal(value, _) if value.is_null() => Expr::default(),
                other => other,
            };
            *cell = self.bind_expression(written, &input)?;
        }
        let mut fields = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let cells = values.iter_mut().map(|row| &mut row[index]).collect();
            let data_type = self.unify(cells, &input, Usage::Choice)?;
            let is_nullable = values.iter().any(|row| row[index].nullable(&input).unwrap_or(true));
            fields.push((**field).clone().with_data_type(data_type).with_nullable(is_nullable));
        }
        let schema = DFSchema::try_from(Schema::new(fields))?.into();
        Ok(Transformed::yes(LogicalPlan::Values(Values { schema, values })))
    }

    pub(super) fn bind_recursive_query(&mut self, query: RecursiveQuery) -> Bound {
        let RecursiveQuery { name, static_term, recursive_term, is_distinct, .. } = query;
        let (static_term, recursive_term) =
            self.bind_in_scope(&name, static_term, recursive_term)?;
        let types = static_term.schema().fields().iter().map(|field| field.data_type().clone());
        let recursive_term = self.convert_columns(recursive_term, &types.collect::<Vec<_>>())?;
        let query = RecursiveQuery::try_new(name, static_term, recursive_term, is_distinct)?;
        Ok(Transformed::yes(LogicalPlan::RecursiveQuery(query)))
    }

    pub(super) fn bind_cte(&mut self, mut cte: MaterializedCte) -> Bound {
        (cte.cte, cte.continuation) = self.bind_in_scope(&cte.name, cte.cte, cte.continuation)?;
        Ok(Transformed::yes(LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(cte))))
    }

    pub(super) fn bind_cte_scan(&mut self, mut scan: MaterializedCteScan) -> Bound {
        if let Some(bound) = self.get_cte_schema(&scan.name) {
            let fields = scan.schema.iter().zip(bound.fields());
            let fields = fields.map(|((table, field), bound)| {
                (table.cloned(), Arc::new((**bound).clone().with_name(field.name())))
            });
            scan.schema =
                DFSchema::new_with_metadata(fields.collect(), std::collections::HashMap::new())?
                    .into();
        }
        Ok(Transformed::yes(LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan))))
    }

    /// Binds the `definition` of the CTE `name`, and then the `reader` that scans it.
    fn bind_in_scope(
        &mut self,
        name: &str,
        definition: Arc<LogicalPlan>,
        reader: Arc<LogicalPlan>,
    ) -> Result<(Arc<LogicalPlan>, Arc<LogicalPlan>)> {
        let definition = self.bind(Arc::unwrap_or_clone(definition))?.data;
        self.cte_schemas.push((name.to_owned(), Arc::clone(definition.schema())));
        let reader = self.bind(Arc::unwrap_or_clone(reader))?.data;
        self.cte_schemas.pop();
        Ok((definition.into(), reader.into()))
    }

    fn get_cte_schema(&self, name: &str) -> Option<&DFSchemaRef> {
        self.cte_schemas.iter().rev().find(|(other, _)| other == name).map(|(_, schema)| schema)
    }
}
