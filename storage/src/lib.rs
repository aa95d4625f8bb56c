//! Skipstone's files: key order, encodings, pages, zone maps, blooms, segments and tables.
//!
//! This crate knows no joins. It answers "can this segment or page hold this key?" and "what are
//! the values of these rows?", and checks every byte before using it. `format-spec.md` describes
//! the bytes. Most programs want the `skipstone` crate instead.

pub mod encoding;
pub mod envelope;
mod error;
pub mod footprint;
pub mod fs;
pub mod index;
mod interrupt;
pub mod key;
mod mapping;
mod mask;
mod names;
pub mod remote;
pub mod segment;
pub mod simd;
pub mod spill;
pub mod table;
mod types;

pub use error::{Damage, Error, Result};
pub use fs::Location;
pub use interrupt::Interrupt;
pub use key::{Key, KeyArray, KeyRef, KeyValues, Value};
pub use mask::Mask;
pub use names::UnknownColumn;
pub use segment::Segment;
pub use table::{
    Column, Committed, Compacted, IndexChoice, Table, TableCache, TableWriter, Verified,
    WriteOptions, compact, compact_with_progress, delete_rows, is_stored_data, verify,
    verify_with_progress,
};
pub use types::{ColumnType, TimeUnit};

/// The version of the file format that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The most rows in a page.
pub const MAX_PAGE_ROWS: usize = Mask::BITS;

/// The most pages in a segment.
pub const MAX_SEGMENT_PAGES: usize = Mask::BITS;

/// The most columns in a table.
pub const MAX_COLUMNS: usize = 16_384;

/// A number that no other writer, in any process, is likely to pick.
fn random_id() -> u64 {
    use std::hash::BuildHasher;
    std::hash::RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()))
}
