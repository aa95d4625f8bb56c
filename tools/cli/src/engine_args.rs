//! The flags that say how joins are run.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use skipstone::{JoinStrategy, QueryOptions};

/// How joins are run.
#[derive(Args)]
pub struct EngineArgs {
    /// Push no filters from joins into scans, to see what they save
    #[arg(long)]
    no_runtime_filters: bool,

    /// Spill joins to disk past this much memory, as in 512MiB or 4GB [default: half the machine's]
    #[arg(long, value_name = "SIZE", value_parser = memory_limit)]
    memory_limit: Option<usize>,

    /// Where to spill [default: the system's temporary directory]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,

    /// Force a join strategy [default: broadcast, unless the build side is too large]
    #[arg(long)]
    strategy: Option<Strategy>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Strategy {
    Broadcast,
    Shuffle,
}

/// Reads `--memory-limit`.
pub fn memory_limit(text: &str) -> Result<usize, String> {
    const LEAST: u64 = 16 << 20;
    let bytes = parse_size::parse_size(text).map_err(|_| "write a size such as 512MiB or 4GB")?;
    match bytes < LEAST {
        true => Err("the least is 16MiB; a number without a unit is bytes".to_owned()),
        false => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
    }
}

impl EngineArgs {
    pub fn options(&self) -> QueryOptions {
        QueryOptions {
            runtime_filters: !self.no_runtime_filters,
            memory_limit: self.memory_limit,
            temp_dir: self.temp_dir.clone(),
            strategy: self.strategy.map(|strategy| match strategy {
                Strategy::Broadcast => JoinStrategy::Broadcast,
                Strategy::Shuffle => JoinStrategy::Shuffle,
            }),
            ..QueryOptions::default()
        }
    }
}
