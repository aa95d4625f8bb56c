//! One change to a table: new files, and then a new manifest that replaces the old in one step.
//!
//! The order on disk is: the writer's mark, its files, their names, the manifest's new name. So a
//! manifest never lists what a crash could lose, and the mark tells the next writer what to clear.
//! Writers make their files side by side, and take turns only to commit.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use super::files::{FileKind, SEQUENCE_BITS};
use super::manifest::{Manifest, SEGMENTS_PER_LIST, SegmentList};
use super::{SegmentEntry, cache, sweep};
use crate::fs::{Guard, Location, Lock};
use crate::{Error, Result};

const COMMIT_LOCK: &str = "commit.lock";
const REWRITE_LOCK: &str = "rewrite.lock";
/// A file this large goes to disk while the next is made.
const BACKGROUND_BYTES: usize = 1 << 20;

pub(super) struct Transaction {
    pub location: Location,
    /// The last ID that was given out; at first, that of the writer's mark.
    last_id: u64,
    mark: Option<Guard>,
    /// Held by a writer that removes rows or segments, so that none vanish under another.
    turn: Option<Guard>,
    made_dirs: Vec<PathBuf>,
    writing: Option<JoinHandle<Result<()>>>,
}

fn unless_exists(made: io::Result<()>) -> io::Result<bool> {
    made.map(|()| true).or_else(|error| {
        if error.kind() == ErrorKind::AlreadyExists { Ok(false) } else { Err(error) }
    })
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Transaction {
    /// Starts a change, making the table's directory if need be. If it `rewrites`, it first waits
    /// for any other that does.
    pub fn begin(location: Location, rewrites: bool) -> Result<Self> {
        let last_id = crate::random_id() << SEQUENCE_BITS;
        let mut change = Self {
            location,
            last_id,
            mark: None,
            turn: None,
            made_dirs: Vec::new(),
            writing: None,
        };
        change.make_dirs(&change.location.work_dir())?;
        {
            // Under the lock, no sweep can find the mark between its making and its locking.
            let _commit = change.lock(COMMIT_LOCK)?;
            sweep::sweep(&change.location);
            let (fs, mark) = (&change.location.fs, change.location.file(FileKind::Writer, last_id));
            let locked = fs.create(&mark, &[]).and_then(|()| fs.lock(&mark, Lock::Exclusive));
            change.mark = locked.map_err(Error::io("create", &mark))?;
        }
        change.sync(&change.location.work_dir())?;
        change.turn = if rewrites { change.lock(REWRITE_LOCK)? } else { None };
        Ok(change)
    }

    fn make_dirs(&mut self, dir: &Path) -> Result<()> {
        let mut made = unless_exists(self.location.fs.create_dir(dir));
        if made.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
            && parent(dir) != dir
        {
            self.make_dirs(parent(dir))?;
            made = unless_exists(self.location.fs.create_dir(dir));
        }
        if made.map_err(Error::io("create", dir))? {
            self.made_dirs.push(dir.to_owned());
            self.sync(parent(dir))?;
        }
        Ok(())
    }

    fn sync(&self, path: &Path) -> Result<()> {
        self.location.fs.sync(path).map_err(Error::io("sync", path))
    }

    fn lock(&self, name: &str) -> Result<Option<Guard>> {
        let (fs, path) = (&self.location.fs, self.location.work_dir().join(name));
        let locked = fs.lock(&path, Lock::Exclusive).or_else(|error| match error.kind() {
            ErrorKind::NotFound => {
                unless_exists(fs.create(&path, &[])).and_then(|_| fs.lock(&path, Lock::Exclusive))
            }
            _ => Err(error),
        });
        locked.map_err(Error::io("lock", &path))
    }

    pub fn next_id(&mut self) -> Result<u64> {
        if (self.last_id + 1).trailing_zeros() >= SEQUENCE_BITS {
            return Err(Error::BadOption(
                "one change can make a million files: use larger segments".to_owned(),
            ));
        }
        self.last_id += 1;
        Ok(self.last_id)
    }

    /// Makes a file. It is durable, or has failed, by the time of the commit.
    pub fn write(&mut self, kind: FileKind, id: u64, bytes: Vec<u8>) -> Result<()> {
        self.finish_writing()?;
        let (fs, path, large) = (
            Arc::clone(&self.location.fs),
            self.location.file(kind, id),
            bytes.len() > BACKGROUND_BYTES,
        );
        let write = move || {
            fs.create(&path, &bytes)
                .and_then(|()| fs.sync(&path))
                .map_err(Error::io("write", &path))
        };
        if !large {
            return write();
        }
        self.writing = Some(std::thread::spawn(write));
        Ok(())
    }

    pub fn finish_writing(&mut self) -> Result<()> {
        let joined = self.writing.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Replaces the manifest by what `change` makes of the latest, if there is one. If this fails,
    /// the table is wholly as it was or wholly changed.
    pub fn commit(
        self,
        change: impl FnOnce(Option<Manifest>) -> Result<Manifest>,
    ) -> Result<Manifest> {
        self.commit_with_files(|_, latest| change(latest))
    }

    /// Like [`Transaction::commit`], for a `change` that writes more files.
    pub fn commit_with_files(
        mut self,
        change: impl FnOnce(&mut Self, Option<Manifest>) -> Result<Manifest>,
    ) -> Result<Manifest> {
        self.finish_writing()?;
        let _commit = self.lock(COMMIT_LOCK)?;
        // Only a replacement can go on with no manifest to build upon.
        let read =
            if self.turn.is_some() { Manifest::read_if_sound } else { Manifest::read_if_any };
        let latest = read(&self.location)?;
        let replaced_id = latest.as_ref().map(|latest| latest.id);
        let mut manifest = change(&mut self, latest)?;
        manifest.rewrites += u64::from(self.turn.is_some());
        let full = manifest.segments.len() / SEGMENTS_PER_LIST * SEGMENTS_PER_LIST;
        manifest.lists.extend(self.write_lists(manifest.segments.drain(..full).as_slice())?);
        manifest.id = self.next_id()?;
        self.write(FileKind::Draft, manifest.id, manifest.to_bytes())?;
        self.finish_writing()?;

        let location = &self.location;
        self.sync(&location.path)?;
        if replaced_id.is_none() {
            // An earlier writer may have made the directories and died before syncing them.
            for dir in location
                .path
                .ancestors()
                .skip(1)
                .map(|dir| if dir.as_os_str().is_empty() { Path::new(".") } else { dir })
            {
                match location.fs.sync(dir) {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::PermissionDenied
                                | ErrorKind::InvalidInput
                                | ErrorKind::ReadOnlyFilesystem
                        ) =>
                    {
                        break;
                    }
                    synced => synced.map_err(Error::io("sync", dir))?,
                }
            }
        }
        self.publish_draft(manifest.id, replaced_id.is_some())?;
        self.sync(&location.path)?;
        replaced_id.into_iter().for_each(cache::evict_from_all_caches);

        // All that this writer made is now listed, so its mark need not cost anyone a search.
        let _ = location.fs.remove(
            &location.file(FileKind::Writer, self.last_id >> SEQUENCE_BITS << SEQUENCE_BITS),
        );
        (self.mark, self.made_dirs) = (None, Vec::new());
        sweep::sweep(&self.location);
        Ok(manifest)
    }

    /// Writes `entries` to list files, and returns their IDs.
    pub fn write_lists(&mut self, entries: &[SegmentEntry]) -> Result<Vec<u64>> {
        let write_list = |segments: &[SegmentEntry]| {
            let list = SegmentList { id: self.next_id()?, segments: segments.to_vec() };
            self.write(FileKind::List, list.id, list.to_bytes()).map(|()| list.id)
        };
        entries.chunks(SEGMENTS_PER_LIST).map(write_list).collect()
    }

    /// Makes the draft `id` the manifest. Readers lock the manifest that they opened, so one that is
    /// replaced keeps a second name, through which writers can ask if any still do.
    fn publish_draft(&self, id: u64, has_manifest: bool) -> Result<()> {
        let (fs, target) = (&self.location.fs, self.location.manifest());
        let [draft, retired] =
            [FileKind::Draft, FileKind::Retired].map(|kind| self.location.file(kind, id));
        if has_manifest {
            match fs.link(&target, &retired) {
                // Under `fs.protected_hardlinks`, a user cannot link a manifest that another wrote.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    fs.rename(&draft, &retired).map_err(Error::io("create", &retired))?;
                    let action =
                        "link or exchange another user's manifest (make it group-writable)";
                    fs.exchange(&retired, &target).map_err(Error::io(action, &target))?;
                    return self.sync(&self.location.work_dir());
                }
                linked => linked.map_err(Error::io("create", &retired))?,
            }
            if self.turn.is_some() {
                self.sync(&self.location.work_dir())?;
            }
        }
        fs.rename(&draft, &target).map_err(Error::io("replace", &target))
    }
}

impl Drop for Transaction {
    /// An uncommitted writer lets go of its mark, and is then cleared like one that was killed.
    fn drop(&mut self) {
        let _ = self.writing.take().map(JoinHandle::join);
        if self.mark.take().is_none() && self.made_dirs.is_empty() {
            return;
        }
        let commit = self.lock(COMMIT_LOCK);
        if commit.is_ok() {
            sweep::sweep(&self.location);
        }
        let (fs, work) = (&self.location.fs, self.location.work_dir());
        let idle = fs
            .list(&work)
            .is_ok_and(|names| names.iter().all(|name| FileKind::parse(name).is_none()));
        if idle
            && self.made_dirs.contains(&work)
            && matches!(Manifest::read_if_any(&self.location), Ok(None))
        {
            [COMMIT_LOCK, REWRITE_LOCK].iter().for_each(|name| drop(fs.remove(&work.join(name))));
        }
        self.made_dirs.iter().rev().for_each(|dir| drop(fs.remove_dir(dir)));
    }
}
