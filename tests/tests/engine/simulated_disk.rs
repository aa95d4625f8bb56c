//! A file system in memory that fails on request and knows what a power cut would spare.
//!
//! Unsynced changes to directories survive in any combination, and unsynced bytes up to any length.
//! A rename is all or nothing. Synced bytes are never damaged.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use fastrand::Rng;
use skipstone::storage::fs::{FileSystem, Guard, Lock};

/// What goes wrong, from the operation numbered `at`.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub at: usize,
    /// Whether later operations fail too.
    pub lasting: bool,
    /// Whether only operations that need space count and fail, leaving half a file.
    pub disk_full: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Directory,
    File(usize),
}

#[derive(Clone)]
struct Inode {
    bytes: Arc<[u8]>,
    synced: bool,
}

type Names = BTreeMap<PathBuf, Node>;
/// Entries of one directory that are set or removed in one step.
type Change = Vec<(PathBuf, Option<Node>)>;

#[derive(Clone, Default)]
struct State {
    inodes: Vec<Inode>,
    names: Names,
    durable_names: Names,
    unsynced: Vec<Change>,
    fault: Option<Fault>,
    operations: usize,
}

fn apply(names: &mut Names, change: &Change) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), *node),
            None => names.remove(path),
        };
    }
}

impl State {
    fn start_operation(&mut self, needs_space: bool) -> io::Result<()> {
        let Some(fault) = self.fault.filter(|fault| needs_space || !fault.disk_full) else {
            return Ok(());
        };
        let number = self.operations;
        self.operations += 1;
        if number < fault.at || (number > fault.at && !fault.lasting) {
            return Ok(());
        }
        Err(if fault.disk_full {
            ErrorKind::StorageFull.into()
        } else {
            io::Error::other("I/O error")
        })
    }

    fn node(&self, path: &Path) -> io::Result<Node> {
        let root = path.parent().is_none().then_some(Node::Directory);
        root.or(self.names.get(path).copied()).ok_or(ErrorKind::NotFound.into())
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        match self.node(path)? {
            Node::File(inode) => Ok(inode),
            Node::Directory => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn change(&mut self, change: Change) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        if self.node(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.node(path.parent().unwrap())?;
        self.change(vec![(path.into(), Some(node))]);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.node(dir)?;
        let inside = self.names.keys().filter(|path| path.parent() == Some(dir));
        Ok(inside.map(|path| path.file_name().unwrap().into()).collect())
    }
}

/// The locks that are held, as an inode and whether it is shared.
#[derive(Default)]
struct Locks {
    held: Mutex<Vec<(usize, bool)>>,
    released: Condvar,
}

struct Held(Arc<Locks>, (usize, bool));

impl Drop for Held {
    fn drop(&mut self) {
        let mut held = self.0.held.lock().unwrap();
        let at = held.iter().position(|lock| *lock == self.1).unwrap();
        held.swap_remove(at);
        self.0.released.notify_all();
    }
}

#[derive(Default)]
pub struct SimulatedDisk {
    state: Mutex<State>,
    locks: Arc<Locks>,
}

impl SimulatedDisk {
    fn holding(state: State) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(state), locks: Arc::default() })
    }

    /// A copy as the next process would find it, with no lock held, that will suffer `fault`.
    pub fn fork(&self, fault: Option<Fault>) -> Arc<Self> {
        Self::holding(State { fault, operations: 0, ..self.state.lock().unwrap().clone() })
    }

    /// A copy after a power cut, which spares nothing unsynced, or what `luck` picks.
    pub fn after_power_cut(&self, mut luck: Option<&mut Rng>) -> Arc<Self> {
        let State { mut inodes, mut durable_names, unsynced, .. } =
            self.state.lock().unwrap().clone();
        for change in unsynced.iter().filter(|_| luck.as_mut().is_some_and(|rng| rng.bool())) {
            apply(&mut durable_names, change);
        }
        for inode in inodes.iter_mut().filter(|inode| !inode.synced) {
            let kept = luck.as_mut().map_or(0, |rng| rng.usize(..=inode.bytes.len()));
            *inode = Inode { bytes: inode.bytes[..kept].into(), synced: true };
        }
        // Parents sort first, so whatever was under a lost directory is lost with it.
        let mut state = State { inodes, ..State::default() };
        for (path, node) in durable_names {
            if state.node(path.parent().unwrap()).is_ok() {
                state.names.insert(path, node);
            }
        }
        state.durable_names = state.names.clone();
        Self::holding(state)
    }

    /// Whether enough operations were made to reach the fault.
    pub fn has_failed(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.fault.is_some_and(|fault| state.operations > fault.at)
    }

    fn operation(&self, needs_space: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock().unwrap();
        state.start_operation(needs_space).map(|()| state)
    }
}

impl FileSystem for SimulatedDisk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let state = self.operation(false)?;
        Ok(state.inodes[state.inode(path)?].bytes.to_vec())
    }

    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        let outcome = state.start_operation(true);
        let written = match &outcome {
            Ok(()) => bytes,
            Err(error) if error.kind() == ErrorKind::StorageFull => &bytes[..bytes.len() / 2],
            Err(_) => return outcome,
        };
        let inode = state.inodes.len();
        state.add(path, Node::File(inode))?;
        state.inodes.push(Inode { bytes: written.into(), synced: false });
        outcome
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let state = &mut *self.operation(true)?;
        match state.node(path)? {
            Node::File(inode) => state.inodes[inode].synced = true,
            Node::Directory => {
                let inside = |change: &mut Change| change[0].0.parent() == Some(path);
                for change in state.unsynced.extract_if(.., inside) {
                    apply(&mut state.durable_names, &change);
                }
            }
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent(), "a move between directories is not simulated");
        let mut state = self.operation(true)?;
        let node = state.node(from)?;
        state.change(vec![(from.into(), None), (to.into(), Some(node))]);
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.operation(true)?;
        let inode = state.inode(from)?;
        state.add(to, Node::File(inode))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.operation(false)?;
        state.inode(path)?;
        state.change(vec![(path.into(), None)]);
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.operation(true)?.add(path, Node::Directory)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.operation(false)?;
        if !state.list(path)?.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        state.change(vec![(path.into(), None)]);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.operation(false)?.list(dir)
    }

    fn lock(&self, path: &Path, kind: Lock) -> io::Result<Option<Guard>> {
        let (inode, shared) = (self.operation(false)?.inode(path)?, kind == Lock::Shared);
        let mut held = self.locks.held.lock().unwrap();
        while held.iter().any(|other| other.0 == inode && !(shared && other.1)) {
            if kind == Lock::TryExclusive {
                return Ok(None);
            }
            held = self.locks.released.wait(held).unwrap();
        }
        held.push((inode, shared));
        Ok(Some(Box::new(Held(Arc::clone(&self.locks), (inode, shared)))))
    }
}
