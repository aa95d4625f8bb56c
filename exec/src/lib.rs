//! Skipstone: a columnar storage engine whose joins skip the pages that cannot match.
//!
//! A join's small side tells which keys matter. Turned into a runtime filter, those keys let the
//! scan of the big side skip whole segments and pages before decoding them, with nothing to set.
//!
//! ```no_run
//! use skipstone::{JoinKind, Table, col};
//!
//! let planes = Table::open("db/planes")?.scan().filter(col("seats").gt(300));
//! let mut rows = Table::open("db/flights")?
//!     .scan()
//!     .join(JoinKind::Inner, planes, [("tailnum", "tailnum")])
//!     .select(["flight", "dest", "model"])
//!     .execute()?;
//! for batch in &mut rows {
//!     println!("{} rows", batch?.num_rows());
//! }
//! println!("{}", rows.profile());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The cargo feature `parse` reads conditions from SQL text, and `s3` reads tables at `s3://` paths.

mod advice;
mod delete;
mod error;
mod expr;
mod filter;
pub mod inspect;
mod join;
mod options;
mod plan;
mod profile;
mod query;
mod rows;
mod run;
mod scan;
mod table;
mod text;

pub use advice::{Action, Advice};
pub use delete::Deleted;
pub use error::{Error, Result};
pub use expr::{CompareOp, Expr, MAX_EXPR_DEPTH, TimeZone, col, lit};
pub use filter::{
    ArrivingFilter, FilterKind, FilterOrigin, FilterSender, FilterSpec, PartialFilter,
    RuntimeFilter,
};
pub use join::JoinKind;
pub use options::{JoinStrategy, QueryOptions};
pub use plan::{MAX_JOIN_KEYS, MAX_SOURCES};
pub use profile::{
    Fate, FilterEffect, FilterScope, JoinProfile, PageMap, PredicateProfile, Profile,
    RuntimeFilterProfile, ScanProfile,
};
pub use query::{Join, Query};
pub use rows::{Profiler, Rows};
pub use run::{default_memory_limit, limit_thread_count};
pub use skipstone_storage as storage;
pub use skipstone_storage::{
    ColumnType, Committed, Compacted, IndexChoice, Interrupt, TableCache, TableWriter, TimeUnit,
    Value, Verified, WriteOptions, compact, verify,
};
pub use table::Table;
pub use text::{counted, format_bytes, format_count, format_share, is_printable, printable};
