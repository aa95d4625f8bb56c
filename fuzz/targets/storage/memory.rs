//! Files in memory, for one writer at a time. Every lock that waits is granted at once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use skipstone::storage::fs::{FileSystem, Guard, Location, Lock};

pub type Files = BTreeMap<PathBuf, Vec<u8>>;
pub const TABLE: &str = "/t";

#[derive(Default)]
pub struct Memory(pub Mutex<Files>);

pub fn location(files: Files, path: &Path) -> Location {
    Location::new(Arc::new(Memory(files.into())), path)
}

impl FileSystem for Memory {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.lock().unwrap().get(path).cloned().ok_or(ErrorKind::NotFound.into())
    }

    fn create(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if self.read(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.0.lock().unwrap().insert(path.into(), bytes.into());
        Ok(())
    }

    fn sync(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let bytes = self.read(from)?;
        self.0.lock().unwrap().insert(to.into(), bytes);
        self.remove(from)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.create(to, &self.read(from)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.lock().unwrap().remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn remove_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        let files = self.0.lock().unwrap();
        let inside = files.keys().filter(|path| path.parent() == Some(dir));
        Ok(inside.filter_map(|path| Some(path.file_name()?.into())).collect())
    }

    fn lock(&self, path: &Path, kind: Lock) -> io::Result<Option<Guard>> {
        self.read(path)?;
        Ok((kind != Lock::TryExclusive).then(|| Box::new(()) as Guard))
    }
}
