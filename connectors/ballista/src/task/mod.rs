//! What executors run, and how it gets to them.

mod cancel;
mod codec;
mod engine;
mod failure;
mod keys;
mod scan;

pub use codec::Codec;
pub(crate) use engine::{BYTES_SHUFFLED, CountingEngine};
pub(crate) use failure::explain_failure;
pub(crate) use keys::KeysExec;
pub(crate) use scan::{ScanExec, ScanWork, Share, ShareReport};

use datafusion::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::external;

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(external)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(external)
}
