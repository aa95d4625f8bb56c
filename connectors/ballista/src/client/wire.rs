//! A plan as bytes, with the values of its scalar subqueries, which have been run, in their places.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use prost::Message;
use skipstone_datafusion::plan::Plan;

use crate::Codec;

pub(super) fn to_bytes(plan: &Plan) -> Result<Vec<u8>> {
    Ok(WithValues.execution_plan_to_proto(plan, &Codec::default())?.encode_to_vec())
}

/// Returns the value of a scalar `subquery` that has been run.
pub(super) fn evaluate_to_literal(subquery: &dyn PhysicalExpr) -> Result<Arc<dyn PhysicalExpr>> {
    let value =
        subquery.evaluate(&RecordBatch::new_empty(Schema::empty().into()))?.into_array(1)?;
    Ok(Arc::new(Literal::new(ScalarValue::try_from_array(&value, 0)?)))
}

struct WithValues;

impl PhysicalProtoConverterExtension for WithValues {
    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(plan), codec, self)
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        if !expr.is::<ScalarSubqueryExpr>() {
            return serialize_physical_expr_with_converter(expr, codec, self);
        }
        self.physical_expr_to_proto(&evaluate_to_literal(&**expr)?, codec)
    }

    fn proto_to_execution_plan(
        &self,
        _: &PhysicalPlanNode,
        _: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        internal_err!("the client reads no plans")
    }

    fn proto_to_physical_expr(
        &self,
        _: &PhysicalExprNode,
        _: &Schema,
        _: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        internal_err!("the client reads no plans")
    }
}
