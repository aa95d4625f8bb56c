//! The file of rejected rows: one JSON object a line, in input order.
//!
//! It is opened first, so that a bad path fails early, and filled just before the commit, so that a dry
//! run or bad input leaves it as it was. It is never one of the inputs, or part of a table.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use serde::Serialize;

use crate::parse::BadRow;
use crate::{Error, Input, LoadOptions, Location, Problem, Result};

pub struct Rejects {
    path: PathBuf,
    file: File,
    /// Whether the file is ours and still unwanted.
    remove_on_drop: bool,
    pending: BufWriter<File>,
}

#[derive(Serialize)]
struct Record<'a> {
    file: &'a str,
    line: u64,
    column: Option<&'a str>,
    value: Option<Cow<'a, str>>,
    reason: String,
    row: Cow<'a, str>,
    /// The exact bytes of a row that JSON cannot hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    row_hex: Option<String>,
}

impl Rejects {
    /// Returns `None` if the options name no file.
    pub fn open(options: &LoadOptions, inputs: &[Input], spool_dir: &Path) -> Result<Option<Self>> {
        let Some(path) = &options.rejects else { return Ok(None) };
        skipstone_storage::Location::from(path).writable()?;
        if path.is_file() && (is_data(path, inputs) || skipstone_storage::is_stored_data(path)) {
            let expected =
                "a file for the bad rows, not an input or other data that it would replace";
            return Err(Error::BadOption { flag: "--rejects", expected });
        }
        let remove_on_drop = fs::symlink_metadata(path).is_err();
        let open = || {
            let pending = BufWriter::new(tempfile::tempfile_in(spool_dir)?);
            let file = File::options().append(true).create(true).open(path)?;
            Ok(Some(Self { path: path.to_owned(), file, remove_on_drop, pending }))
        };
        open().map_err(|cause| Error::Rejects { path: path.to_owned(), cause })
    }

    pub fn add(&mut self, at: &Location, bad: &BadRow) -> Result<()> {
        let hex = |_| bad.text.iter().map(|byte| format!("{byte:02x}")).collect();
        let record = Record {
            file: &at.input,
            line: at.line,
            column: at.column.as_deref(),
            value: bad.cell.as_ref().map(|(_, value)| String::from_utf8_lossy(value)),
            reason: match &bad.fault.problem {
                broken @ (Problem::UnclosedQuote { .. } | Problem::TextAfterQuote { .. }) => {
                    format!(
                        "{broken}. If the value was meant to span lines, those after this one were read as rows"
                    )
                }
                problem => problem.to_string(),
            },
            row: String::from_utf8_lossy(&bad.text),
            row_hex: str::from_utf8(&bad.text).err().map(hex),
        };
        let written = serde_json::to_writer(&mut self.pending, &record).map_err(io::Error::from);
        written.and_then(|()| self.pending.write_all(b"\n")).map_err(|cause| self.error(cause))
    }

    /// Replaces the file's contents with the rows added, even if there are none.
    pub fn finish(mut self) -> Result<()> {
        self.copy_out().map_err(|cause| self.error(cause))?;
        self.remove_on_drop = false;
        Ok(())
    }

    fn copy_out(&mut self) -> io::Result<()> {
        self.pending.rewind()?;
        if self.file.metadata()?.is_file() {
            self.file = File::create(&self.path)?;
        }
        // From file to file, `io::copy` asks the kernel, and gives up if a signal interrupts that.
        io::copy(self.pending.get_mut() as &mut dyn Read, &mut self.file)?;
        // The commit that follows is durable, so the list of what it left out must be too.
        if self.file.metadata()?.is_file() { self.file.sync_all() } else { Ok(()) }
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::Rejects { path: self.path.clone(), cause }
    }
}

impl Drop for Rejects {
    fn drop(&mut self) {
        if self.remove_on_drop {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Whether the file is an input under any name, or was meant as one, as in `--rejects *.csv`.
fn is_data(path: &Path, inputs: &[Input]) -> bool {
    let Ok(handle) = Handle::from_path(path) else { return false };
    let extension = path.extension().unwrap_or_default();
    let named_as_data =
        ["csv", "tsv", "gz", "zst", "parquet"].iter().any(|e| extension.eq_ignore_ascii_case(e));
    let mut first = [0];
    let holds_other_text = handle.as_file().read_exact(&mut first).is_ok() && first != *b"{";
    (named_as_data && holds_other_text)
        || inputs.iter().any(|input| input.handle().is_some_and(|input| input == handle))
}
