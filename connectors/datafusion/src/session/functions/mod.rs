//! The functions that the binder calls where DataFusion's own differ from DuckDB's.
//!
//! A statement cannot name them. Their arguments already have the types that they expect.

pub(super) mod cast;
mod format;
pub(super) mod numeric;
mod parse;
pub(super) mod quantile;
pub(super) mod sliding;
pub(super) mod temporal;
pub(super) mod text;

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray, Datum, Scalar, StringViewArray};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    AggregateUDF, ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

/// The scalar functions that a [`Session`](crate::Session)'s plans call and DataFusion lacks, for
/// another process that runs those plans.
pub fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let groups = [cast::FUNCTIONS, numeric::FUNCTIONS, temporal::FUNCTIONS, text::FUNCTIONS];
    groups.into_iter().flatten().map(|function| Arc::new(ScalarUDF::from(*function)))
}

/// Like [`functions`], for aggregate functions.
pub fn aggregate_functions() -> impl Iterator<Item = Arc<AggregateUDF>> {
    sliding::list_functions().chain([quantile::create_function()])
}

/// A deterministic scalar function, identified by its name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    name: &'static str,
    return_type: ReturnType,
    invoke: fn(&Call) -> Result<ArrayRef>,
}

#[derive(Clone, Copy, Debug)]
enum ReturnType {
    /// The type of the argument at this index.
    Argument(usize),
    Fixed(&'static DataType),
}

impl Function {
    pub fn call(self, arguments: impl Into<Vec<Expr>>) -> Expr {
        ScalarUDF::from(self).call(arguments.into())
    }

    /// Calls it on `left` and `right`, or appends `right` if `left` is such a call. DataFusion plans
    /// nested calls in cubic time.
    pub fn chain(self, left: Expr, right: Expr) -> Expr {
        match left {
            Expr::ScalarFunction(mut call) if call.name() == self.name => {
                call.args.push(right);
                Expr::ScalarFunction(call)
            }
            _ => self.call([left, right]),
        }
    }

    /// Returns the first argument of `expr`, if `expr` calls this function.
    pub fn get_operand(self, expr: &Expr) -> Option<&Expr> {
        match expr {
            Expr::ScalarFunction(call) if call.name() == self.name => call.args.first(),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        self.name
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match self.return_type {
            ReturnType::Argument(index) => arguments.get(index).cloned().unwrap_or(DataType::Null),
            ReturnType::Fixed(data_type) => data_type.clone(),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // The optimizer evaluates conditions with an untyped NULL for each column.
        if *self != numeric::FIRST_NON_NULL
            && call.args.iter().any(|value| value.data_type().is_null())
        {
            return call.return_field.data_type().try_into().map(ColumnarValue::Scalar);
        }
        let is_constant = call.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let result = (self.invoke)(&Call {
            arguments: &call.args,
            row_count: if is_constant { 1 } else { call.number_rows },
            return_type: call.return_field.data_type(),
        })?;
        Ok(match is_constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    }
}

/// The arguments of one invocation of a [`Function`].
struct Call<'a> {
    arguments: &'a [ColumnarValue],
    row_count: usize,
    return_type: &'a DataType,
}

impl Call<'_> {
    fn get_argument(&self, index: usize) -> Result<&ColumnarValue> {
        self.arguments.get(index).ok_or_else(|| internal_datafusion_err!("no argument {index}"))
    }

    fn get_array(&self, index: usize) -> Result<ArrayRef> {
        self.get_argument(index)?.to_array(self.row_count)
    }

    /// Like `get_array`, without repeating a constant for each row.
    fn get_datum(&self, index: usize) -> Result<Box<dyn Datum>> {
        Ok(match self.get_argument(index)? {
            ColumnarValue::Array(array) => Box::new(Arc::clone(array)),
            ColumnarValue::Scalar(value) => Box::new(Scalar::new(value.to_array()?)),
        })
    }

    fn get_text(&self, index: usize) -> Result<StringViewArray> {
        Ok(compute::cast(&self.get_array(index)?, &DataType::Utf8View)?.as_string_view().clone())
    }
}
