//! SQL on an Apache Ballista cluster, with runtime filters that cross its stages.
//!
//! The client plans. Before a shuffle join it runs the build side as a job of its own, merges the
//! executors' partial filters, and puts the result into the probe side's scans. Then it shares out
//! the segments that are left. Ballista schedules, shuffles and retries.
//!
//! ```no_run
//! use skipstone::QueryOptions;
//! use skipstone_ballista::Cluster;
//! use skipstone_datafusion::Session;
//!
//! let session = Session::open("/shared/db", &QueryOptions::default())?;
//! let query = session.sql("SELECT count(*) FROM events JOIN users USING (user_id)", Vec::new())?;
//! let mut rows = Cluster::new("127.0.0.1:50050").execute(query, QueryOptions::default())?;
//! for batch in &mut rows {
//!     println!("{} rows", batch?.num_rows());
//! }
//! println!("{}", rows.profile());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod connect;
mod plan;
mod servers;
mod task;

use skipstone_datafusion::external;

use connect::MAX_MESSAGE_BYTES;

pub use client::{Cluster, ClusterRows};
pub use servers::{Executor, Scheduler};
pub use task::Codec;
