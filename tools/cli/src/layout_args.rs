//! The flags that say how a table is laid out.

use clap::Args;
use clap::builder::RangedU64ValueParser;
use skipstone::storage::MAX_PAGE_ROWS;
use skipstone::{IndexChoice, WriteOptions};

use crate::engine_args::memory_limit;
use crate::names;

#[derive(Args)]
#[command(next_help_heading = "Layout")]
pub struct LayoutArgs {
    /// Sort the rows by these columns, so that zone maps prune on the first
    #[arg(long, value_name = "COLS")]
    sort_by: Vec<String>,

    /// Give key indexes to exactly these columns [default: those that look like keys]
    #[arg(long, value_name = "COLS", conflicts_with = "no_index")]
    index: Vec<String>,

    /// Build no key index
    #[arg(long)]
    no_index: bool,

    /// Rows in a page [default: 1024]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_PAGE_ROWS as u64))]
    page_rows: Option<usize>,

    /// The most rows in a segment, which also ends after 1,024 pages
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    segment_rows: Option<usize>,

    /// Hold about this much memory at most, as in 512MiB; sorting spills past it [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = memory_limit)]
    memory_limit: Option<usize>,
}

impl LayoutArgs {
    /// `base`, changed by the flags that were given.
    pub fn apply_to(&self, base: WriteOptions) -> WriteOptions {
        let index = match (self.no_index, self.index.is_empty()) {
            (true, _) => IndexChoice::None,
            (_, true) => base.index,
            _ => IndexChoice::Columns(names::list(&self.index)),
        };
        WriteOptions {
            page_rows: self.page_rows.unwrap_or(base.page_rows),
            segment_rows: self.segment_rows.unwrap_or(base.segment_rows),
            index,
            sort_by: if self.sort_by.is_empty() {
                base.sort_by
            } else {
                names::list(&self.sort_by)
            },
            memory_limit: self.memory_limit.unwrap_or(base.memory_limit),
            ..base
        }
    }
}
