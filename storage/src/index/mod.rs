//! Indexes: what a segment can prove about its keys without decoding a page.
//!
//! Only proof prunes. Each index may say that a key is present when it is not, never the reverse.

mod bloom;
mod page_blooms;
mod segment_filter;
mod sketch;
mod zone;

pub use bloom::Bloom;
pub use page_blooms::PageBlooms;
pub(crate) use page_blooms::{build_page_blooms, distinct_in_page};
pub use segment_filter::SegmentFilter;
pub(crate) use segment_filter::{bitmap_filter, bloom_filter};
pub use sketch::Sketch;
pub use zone::{PageZones, Zone, ZoneRef};
pub(crate) use zone::{byte_bounds, encode_page_zones};
