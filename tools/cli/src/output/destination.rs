//! Where a result goes: standard output, or a file.
//!
//! A regular file is replaced only by a complete result. A terminal gets no control characters.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use skipstone::storage::{Location, is_stored_data};
use tempfile::NamedTempFile;

use crate::{progress, terminal};

pub enum Destination {
    Terminal,
    Pipe,
    /// A device or a named pipe, which renaming would destroy.
    InPlace(File, PathBuf),
    /// A temporary file beside the path that it will take.
    Draft(NamedTempFile, PathBuf),
}

impl Destination {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            return Ok(if io::stdout().is_terminal() { Self::Terminal } else { Self::Pipe });
        };
        Location::from(path).writable()?;
        if is_stored_data(path) {
            bail!("{} is part of a table, and would be lost. Name another file", path.display());
        }
        // A link stays, and its target is replaced. `/dev/stdout` may lead to a file that is still in use.
        let target = path.canonicalize().ok().filter(|_| {
            path.is_symlink() && !path.starts_with("/dev") && !path.starts_with("/proc")
        });
        let path = target.as_deref().unwrap_or(path);
        let opened = match fs::symlink_metadata(path).ok() {
            Some(old) if !old.is_file() => {
                File::create(path).map(|f| Self::InPlace(f, path.into()))
            }
            old => draft(path, old).map(|file| Self::Draft(file, path.into())),
        };
        opened.with_context(|| cannot_write(path))
    }

    /// The width to keep a table within, if any.
    pub fn width(&self) -> Option<usize> {
        matches!(self, Self::Terminal | Self::Pipe).then(terminal::width).flatten()
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Self::InPlace(file, _) => file.is_terminal(),
            other => matches!(other, Self::Terminal),
        }
    }

    /// What goes down a pipe may well be shown by the program at its end.
    fn may_reach_terminal(&self) -> bool {
        static IS_FILE: LazyLock<bool> = LazyLock::new(|| Path::new("/dev/stdout").is_file());
        self.is_terminal() || matches!(self, Self::Pipe) && !*IS_FILE
    }

    /// Writes `bytes`, and empties it for reuse.
    pub fn drain(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        self.write(bytes).map(|()| bytes.clear())
    }

    /// Writes unbuffered. A terminal must be given whole characters of UTF-8.
    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        let to_stdout = |text| io::stdout().write_all(text).context("cannot write the result");
        if !text.is_empty() && self.may_reach_terminal() {
            progress::end();
        }
        match self {
            Self::Terminal => {
                to_stdout(terminal::printable_lines(&String::from_utf8_lossy(text)).as_bytes())
            }
            Self::Pipe => to_stdout(text),
            Self::InPlace(file, path) => file.write_all(text).with_context(|| cannot_write(path)),
            Self::Draft(file, path) => file.write_all(text).with_context(|| cannot_write(path)),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Terminal | Self::Pipe => io::stdout().flush().context("cannot write the result"),
            Self::InPlace(..) => Ok(()),
            Self::Draft(file, path) => {
                publish_draft(file, &path, File::sync_all).with_context(|| cannot_write(&path))
            }
        }
    }
}

/// Renames `draft` to `path`. After a power cut, `path` holds the whole old file or the whole new one.
fn publish_draft(
    draft: NamedTempFile,
    path: &Path,
    mut sync: impl FnMut(&File) -> io::Result<()>,
) -> io::Result<()> {
    sync(draft.as_file())?;
    draft.persist(path)?;
    // A directory may be writable but not readable, and not every file system can sync one.
    let directory = std::path::absolute(path)?.parent().map(File::open);
    match directory.and_then(Result::ok).map_or(Ok(()), |directory| sync(&directory)) {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the process as Ctrl-C does, leaving no unfinished output file.
pub fn exit_interrupted() -> ! {
    drafts().iter().for_each(|unfinished| _ = fs::remove_file(unfinished));
    std::process::exit(130)
}

fn draft(path: &Path, old: Option<fs::Metadata>) -> io::Result<NamedTempFile> {
    // Made as any new file is, where `tempfile` would keep it private to its owner.
    let directory = path.parent().unwrap_or(path);
    let file = tempfile::Builder::new()
        .prefix(".skipstone-draft-")
        .make_in(directory, |name| File::create_new(name))?;
    drafts().push(file.path().to_owned());
    // An interrupt runs no destructor.
    super::set_interrupt_handler(|| exit_interrupted());
    match old.map(|old| old.permissions()) {
        Some(kept) if kept.readonly() => return Err(ErrorKind::PermissionDenied.into()),
        Some(kept) => file.as_file().set_permissions(kept)?,
        None => {}
    }
    Ok(file)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draft_is_synced_before_rename_and_directory_after() {
        let directory = tempfile::tempdir().unwrap();
        let (path, mut calls) = (directory.path().join("out.csv"), Vec::new());
        let record_sync = |file: &File| {
            calls.push((file.metadata()?.is_dir(), path.exists()));
            Ok(())
        };
        publish_draft(NamedTempFile::new_in(&directory).unwrap(), &path, record_sync).unwrap();
        assert_eq!(calls, [(false, false), (true, true)]);
    }

    #[test]
    fn failed_sync_keeps_old_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out.csv");
        fs::write(&path, "old").unwrap();
        let draft = NamedTempFile::new_in(&directory).unwrap();
        assert!(publish_draft(draft, &path, |_| Err(ErrorKind::StorageFull.into())).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }
}
