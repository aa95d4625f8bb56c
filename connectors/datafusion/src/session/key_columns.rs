//! Finds the columns of table scans that a plan compares for equality.
//!
//! It follows plain column references through joins, subqueries and unions, in an unanalyzed plan.

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, TableReference};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, Subquery};

/// A column of a table scan.
#[derive(Clone)]
pub(super) struct ScanColumn {
    pub table: TableReference,
    pub index: usize,
    pub field: FieldRef,
}

/// Returns each pair of columns that `plan` compares by `=`, `<>`, `IN` or `USING`, in both orders.
pub(super) fn find_compared_columns(plan: &LogicalPlan) -> Result<Vec<[ScanColumn; 2]>> {
    let mut finder = Finder { scopes: Vec::new(), pairs: Vec::new() };
    finder.visit_plan(plan).map(|()| finder.pairs)
}

struct Finder {
    /// The inputs of the current node, after those of each enclosing query's node.
    scopes: Vec<Vec<LogicalPlan>>,
    pairs: Vec<[ScanColumn; 2]>,
}

impl Finder {
    fn visit_plan(&mut self, plan: &LogicalPlan) -> Result<()> {
        plan.apply(|node| {
            self.scopes.push(node.inputs().into_iter().cloned().collect());
            if let LogicalPlan::Join(join) = node {
                for (left, right) in &join.on {
                    self.add_pairs(trace_input(&join.left, left), trace_input(&join.right, right));
                }
                // The right side of a lateral join is a subquery in the scope of the left.
                if let LogicalPlan::Subquery(lateral) = &*join.right {
                    self.visit_plan(&lateral.subquery)?;
                }
            }
            node.apply_expressions(|root| root.apply(|expr| self.visit_expression(expr)))?;
            self.scopes.pop();
            Ok(TreeNodeRecursion::Continue)
        })
        .map(drop)
    }

    fn visit_expression(&mut self, expr: &Expr) -> Result<TreeNodeRecursion> {
        match expr {
            Expr::BinaryExpr(binary) if is_equality(binary.op) => {
                self.add_pairs(self.trace(&binary.left), self.trace(&binary.right));
            }
            Expr::InList(in_list) => {
                for item in &in_list.list {
                    self.add_pairs(self.trace(&in_list.expr), self.trace(item));
                }
            }
            Expr::InSubquery(test) => self.visit_membership(&test.expr, &test.subquery)?,
            Expr::SetComparison(test) if is_equality(test.op) => {
                self.visit_membership(&test.expr, &test.subquery)?;
            }
            Expr::SetComparison(test) => self.visit_plan(&test.subquery.subquery)?,
            Expr::Exists(test) => self.visit_plan(&test.subquery.subquery)?,
            Expr::ScalarSubquery(scalar) => self.visit_plan(&scalar.subquery)?,
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    }

    fn visit_membership(&mut self, value: &Expr, subquery: &Subquery) -> Result<()> {
        let column_count = subquery.subquery.schema().fields().len();
        let values = match value {
            Expr::ScalarFunction(tuple) if tuple.name() == "struct" => &tuple.args[..],
            value => std::slice::from_ref(value),
        };
        for (index, value) in values.iter().enumerate().take(column_count) {
            self.add_pairs(self.trace(value), trace_output(&subquery.subquery, index));
        }
        self.visit_plan(&subquery.subquery)
    }

    /// The scan columns whose values `expr` passes on unchanged.
    fn trace(&self, expr: &Expr) -> Vec<ScanColumn> {
        let mut scopes = self.scopes.iter().rev();
        let traced = match expr {
            Expr::Column(column) => scopes.next().and_then(|inputs| trace_column(inputs, column)),
            Expr::OuterReferenceColumn(_, column) => {
                scopes.skip(1).find_map(|inputs| trace_column(inputs, column))
            }
            Expr::ScalarSubquery(scalar) => Some(trace_output(&scalar.subquery, 0)),
            _ => None,
        };
        traced.unwrap_or_default()
    }

    fn add_pairs(&mut self, left: Vec<ScanColumn>, right: Vec<ScanColumn>) {
        for (left, right) in
            left.iter().flat_map(|left| right.iter().map(move |right| (left, right)))
        {
            self.pairs.extend([[left.clone(), right.clone()], [right.clone(), left.clone()]]);
        }
    }
}

fn is_equality(operator: Operator) -> bool {
    use Operator::{Eq, IsDistinctFrom, IsNotDistinctFrom, NotEq};
    matches!(operator, Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// Traces `column` through the first of `inputs` that has it. Returns `None` if none does.
fn trace_column<'a>(
    inputs: impl IntoIterator<Item = &'a LogicalPlan>,
    column: &Column,
) -> Option<Vec<ScanColumn>> {
    let trace = |input: &LogicalPlan| {
        Some(trace_output(input, input.schema().maybe_index_of_column(column)?))
    };
    inputs.into_iter().find_map(trace)
}

/// Traces `expr` through `input`, if it is a column of that.
fn trace_input(input: &LogicalPlan, expr: &Expr) -> Vec<ScanColumn> {
    match expr {
        Expr::Alias(alias) => trace_input(input, &alias.expr),
        Expr::Column(column) => trace_column([input], column).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// The scan columns from which the output column of `plan` at `index` takes its values.
fn trace_output(plan: &LogicalPlan, index: usize) -> Vec<ScanColumn> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            let field = FieldRef::clone(&scan.projected_schema.fields()[index]);
            let index = scan.projection.as_ref().map_or(index, |projection| projection[index]);
            vec![ScanColumn { table: scan.table_name.clone(), index, field }]
        }
        LogicalPlan::Projection(projection) => {
            trace_input(&projection.input, &projection.expr[index])
        }
        LogicalPlan::Subquery(subquery) => trace_output(&subquery.subquery, index),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            let inputs =
                plan.inputs().into_iter().filter(|input| index < input.schema().fields().len());
            inputs.flat_map(|input| trace_output(input, index)).collect()
        }
        _ => {
            let column = Column::from(plan.schema().qualified_field(index));
            trace_column(plan.inputs(), &column).unwrap_or_default()
        }
    }
}
