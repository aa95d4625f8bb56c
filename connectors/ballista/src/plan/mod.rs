//! Turns a physical plan into one for the cluster: which joins broadcast, which filters are made,
//! and which segments go to which tasks.

mod broadcast;
mod estimate;
mod filters;
mod lineage;
mod settings;
mod shares;

pub(crate) use broadcast::{can_broadcast, with_table};
pub(crate) use filters::with_filters;
pub(crate) use settings::{for_cluster, optimized};
pub(crate) use shares::{SharedScan, shared_out};

use datafusion::arrow::array::RecordBatchIterator;
use skipstone::{Query, RuntimeFilter};
use skipstone_datafusion::plan::Fragment;

/// The query of a fragment that reads only tables, and the names of its columns.
fn query_of(fragment: &Fragment, filters: &[(usize, RuntimeFilter)]) -> (Query, Vec<String>) {
    fragment.query(filters, &mut |schema| {
        Query::from_reader("input", RecordBatchIterator::new([], schema))
    })
}
