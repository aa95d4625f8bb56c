//! Skipstone's nodes of a plan as bytes. All others are left to Ballista's codec.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{exec_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf;
use prost::Message;
use serde::{Deserialize, Serialize};
use skipstone::FilterSpec;
use skipstone_datafusion::plan::Plan;

use super::scan::Outline;
use super::{KeysExec, ScanExec, decode, encode};
use crate::external;

/// No message of Ballista's starts with a zero byte.
const MARK: &[u8] = b"\0skipstone ";
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");

/// The physical codec that a cluster's scheduler, executors and clients must all have.
#[derive(Debug, Default)]
pub struct Codec(BallistaPhysicalExtensionCodec);

#[derive(Serialize, Deserialize)]
enum Node {
    Scan { schema: Vec<u8>, outline: Arc<Outline> },
    Keys(FilterSpec),
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let Some(ours) = bytes.strip_prefix(MARK) else {
            return self.0.try_decode(bytes, inputs, context, converter);
        };
        let Some(node) = ours.strip_prefix(VERSION.as_bytes()) else {
            return exec_err!("the client and the cluster must run the same release of Skipstone");
        };
        let [input] = inputs else { return internal_err!("Skipstone's nodes have one input") };
        Ok(match decode(node)? {
            Node::Scan { schema, outline } => {
                let schema = protobuf::Schema::decode(&schema[..]).map_err(external)?;
                let schema = Schema::try_from(&schema)?.into();
                Arc::new(ScanExec::new(Arc::clone(input), schema, outline))
            }
            Node::Keys(spec) => Arc::new(KeysExec::new(Arc::clone(input), spec)),
        })
    }

    fn try_encode(
        &self,
        plan: Plan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let node = if let Some(scan) = plan.downcast_ref::<ScanExec>() {
            let schema = protobuf::Schema::try_from(&*scan.schema())?.encode_to_vec();
            Node::Scan { schema, outline: Arc::clone(&scan.outline) }
        } else if let Some(keys) = plan.downcast_ref::<KeysExec>() {
            Node::Keys(keys.spec.clone())
        } else {
            return self.0.try_encode(plan, out, converter);
        };
        out.extend([MARK, VERSION.as_bytes(), &encode(&node)?].concat());
        Ok(())
    }
}
