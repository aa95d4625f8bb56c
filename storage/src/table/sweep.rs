//! Removes the files that no manifest in use lists, and no living writer is making.
//!
//! A file goes only on proof that it is the table's own: a replaced manifest listed it, or it bears
//! the ID of a writer that died. What fails now is tried again by the next writer.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use super::files::{FileKind, SEQUENCE_BITS};
use super::manifest::Manifest;
use crate::fs::{Location, Lock};
use crate::{Damage, Error, Result};

type Files = BTreeSet<(FileKind, u64)>;

/// The caller holds the commit lock.
pub(super) fn sweep(location: &Location) {
    let _ = try_sweep(location);
}

fn try_sweep(location: &Location) -> Result<()> {
    let (fs, work) = (&location.fs, location.work_dir());
    let (mut unused, mut pinned) = (Files::new(), Vec::new());
    for (kind, id) in fs
        .list(&work)
        .map_err(Error::io("list", &work))?
        .iter()
        .filter_map(|name| FileKind::parse(name))
    {
        let path = location.file(kind, id);
        match (kind, fs.lock(&path, Lock::TryExclusive).map_err(Error::io("lock", &path))?) {
            (FileKind::Writer | FileKind::Retired, Some(_)) => drop(unused.insert((kind, id))),
            (FileKind::Retired, None) => pinned.push(path),
            _ => {}
        }
    }
    if unused.is_empty() {
        return Ok(());
    }
    let latest = Manifest::read_if_any(location)?;
    let (mut garbage, mut dead_writers) = (Files::new(), Vec::new());
    for &(kind, id) in &unused {
        if kind == FileKind::Writer {
            dead_writers.push(id >> SEQUENCE_BITS);
            continue;
        }
        let retired = match Manifest::read_file(location, &location.file(kind, id)) {
            // It proves nothing, and must not hold up the removal of what others list.
            Err(Error::Corrupt { .. }) => continue,
            read => read?,
        };
        // An append drops no file, so after one there is nothing to look for.
        if latest.as_ref().is_some_and(|latest| latest.rewrites != retired.rewrites) {
            garbage.extend(files_of(location, &retired, true)?);
        }
    }
    if !dead_writers.is_empty() {
        let names = fs.list(&location.path).map_err(Error::io("list", &location.path))?;
        let theirs = |&(kind, id): &(FileKind, u64)| {
            kind < FileKind::Writer && dead_writers.contains(&(id >> SEQUENCE_BITS))
        };
        garbage.extend(names.iter().filter_map(|name| FileKind::parse(name)).filter(theirs));
    }
    // Even with no garbage, a dead writer's last rename must be durable before its mark goes.
    if !garbage.is_empty() || !dead_writers.is_empty() {
        let pinned = pinned.iter().map(|path| Manifest::read_file(location, path));
        for manifest in latest.map(Ok).into_iter().chain(pinned) {
            garbage = &garbage - &files_of(location, &manifest?, false)?;
        }
        remove_durably(location, &garbage)?;
    }
    unused.iter().try_for_each(|&(kind, id)| remove(location, kind, id))
}

/// Counts the replaced versions that remain on disk with files that the latest has dropped.
pub(super) fn count_retained_versions(location: &Location) -> Result<usize> {
    let (latest, work) = (Manifest::read(location)?, location.work_dir());
    let names = location.fs.list(&work).map_err(Error::io("list", &work))?;
    let is_retained = |&(kind, id): &(FileKind, u64)| {
        kind == FileKind::Retired
            && match Manifest::read_file(location, &location.file(kind, id)) {
                Ok(retired) => retired.rewrites != latest.rewrites,
                Err(Error::Io { cause, .. }) => cause.kind() != ErrorKind::NotFound,
                Err(_) => true,
            }
    };
    Ok(names.iter().filter_map(|name| FileKind::parse(name)).filter(is_retained).count())
}

fn remove_durably(location: &Location, garbage: &Files) -> Result<()> {
    let sync = || location.fs.sync(&location.path).map_err(Error::io("sync", &location.path));
    // First, the manifest that dropped them must be durable. Lists go last, since they name the rest.
    sync()?;
    let (lists, listed): (Vec<_>, Vec<_>) =
        garbage.iter().partition(|file| file.0 == FileKind::List);
    for files in [listed, lists].into_iter().filter(|files| !files.is_empty()) {
        files.into_iter().try_for_each(|&(kind, id)| remove(location, kind, id))?;
        sync()?;
    }
    Ok(())
}

fn remove(location: &Location, kind: FileKind, id: u64) -> Result<()> {
    let path = location.file(kind, id);
    match location.fs.remove(&path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io("remove", &path)(error)),
        _ => Ok(()),
    }
}

/// The files that `manifest` needs. If it is `partly_removed`, its lists may be gone or damaged.
fn files_of(location: &Location, manifest: &Manifest, partly_removed: bool) -> Result<Files> {
    let mut entries = manifest.segments.clone();
    for &id in &manifest.lists {
        match manifest.read_list(location, id) {
            Err(Error::Corrupt {
                damage: Damage::Missing | Damage::ChecksumMismatch(_), ..
            }) if partly_removed => {}
            listed => entries.extend(listed?),
        }
    }
    let segments = entries.iter().map(|entry| (FileKind::Segment, entry.id));
    let deletions =
        entries.iter().filter_map(|entry| Some((FileKind::Deletions, entry.deleted?.file)));
    Ok(segments
        .chain(deletions)
        .chain(manifest.lists.iter().map(|&id| (FileKind::List, id)))
        .collect())
}
