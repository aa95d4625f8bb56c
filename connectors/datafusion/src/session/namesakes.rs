//! Aggregates that differ only in casts or brackets, as do `min(t)` and `min(t::date)`.
//!
//! DataFusion gives them one name, and then refuses the query. A `coalesce` of one argument changes
//! the name and nothing else.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, visit_expressions_mut,
};

use super::dialect::wrap_in_identity;

const AGGREGATES: [&str; 7] = ["avg", "count", "max", "median", "min", "stddev", "sum"];

/// The calls met so far, by what they are without casts and brackets.
#[derive(Default)]
pub(super) struct Namesakes(HashMap<String, Vec<String>>);

impl Namesakes {
    pub fn set_apart(&mut self, call: &mut Function) {
        if call.over.is_none() && !AGGREGATES.contains(&&*call.name.to_string().to_lowercase()) {
            return;
        }
        let (written, known) = (call.to_string(), self.0.entry(bare(call.clone())).or_default());
        let rank = known.iter().position(|other| *other == written).unwrap_or_else(|| {
            known.push(written);
            known.len() - 1
        });
        if let FunctionArguments::List(list) = &mut call.args
            && let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))) =
                list.args.first_mut()
        {
            (0..rank).for_each(|_| wrap_in_identity(argument));
        }
    }
}

fn bare(mut call: Function) -> String {
    let _: ControlFlow<()> = visit_expressions_mut(&mut call, |expr| {
        if let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = expr {
            *expr = (**inner).clone();
        }
        ControlFlow::Continue(())
    });
    call.to_string()
}
