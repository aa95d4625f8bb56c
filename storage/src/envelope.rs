//! Small values as bytes that say what they are: magic, format version, payload, checksum.
//!
//! Manifests, segment lists and runtime filters on the wire all travel this way.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Damage, FORMAT_VERSION};

/// Serializes `value` between a header and a checksum.
pub fn seal(magic: &[u8; 8], value: &impl Serialize) -> Vec<u8> {
    let mut bytes = [&magic[..], &FORMAT_VERSION.to_le_bytes()].concat();
    append(&mut bytes, value);
    let checksum = crc32fast::hash(&bytes);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

/// Checks and reads what [`seal`] wrote.
pub fn open<T: DeserializeOwned>(magic: &[u8; 8], bytes: &[u8]) -> Result<T, Damage> {
    let (sealed, checksum) = bytes.split_last_chunk().ok_or(Damage::PastEnd)?;
    let rest = sealed.strip_prefix(magic).ok_or(Damage::Malformed("its magic bytes are wrong"))?;
    if crc32fast::hash(sealed) != u32::from_le_bytes(*checksum) {
        return Err(Damage::ChecksumMismatch(0));
    }
    let (version, payload) = rest.split_first_chunk().ok_or(Damage::PastEnd)?;
    check_version(u32::from_le_bytes(*version))?;
    parse(payload)
}

pub(crate) fn check_version(version: u32) -> Result<(), Damage> {
    if version > FORMAT_VERSION { Err(Damage::Newer(version)) } else { Ok(()) }
}

#[expect(clippy::expect_used, reason = "postcard fails only on a full buffer or unsized sequence")]
pub(crate) fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_extend(value, bytes).expect("a Vec takes any bytes");
}

pub(crate) fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Damage> {
    postcard::from_bytes_exact(payload)
        .map_err(|_| Damage::Malformed("its metadata cannot be parsed"))
}
