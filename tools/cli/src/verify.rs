//! `skipstone verify`: is all of this table intact? Any damage is listed, and exits 1.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use skipstone::{counted, format_bytes, storage};

use crate::progress::Progress;
use crate::terminal::{show, tell};

const EXAMPLES: &str = "\
Examples:
  skipstone verify db/events";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// The table's directory
    table: PathBuf,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let found = storage::verify_with_progress(&self.table, Progress::of_segments("Verifying"))?;
        let table = self.table.display();
        // On standard error, where a closed pipe cannot turn damage into success.
        found.damage.iter().for_each(|damage| tell(&damage.to_string()));
        let faults = counted(found.damage.len() as u64, "fault");
        ensure!(found.damage.is_empty(), "{table} is damaged: {faults} found");
        let (rows, segments) =
            (counted(found.rows, "row"), counted(found.segments as u64, "segment"));
        Ok(show(&format!("{table} is intact: {rows}, {segments}, {}", format_bytes(found.bytes)))?)
    }
}
