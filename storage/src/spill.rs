//! A temporary file of batches. It has no name, so it is gone however the process ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;

use crate::footprint::compact_strings;
use crate::{Error, Result};

/// A place for rows that do not fit in memory. Any thread can write and read it.
pub struct SpillFile {
    directory: PathBuf,
    /// Made by the first write.
    file: Mutex<Option<File>>,
}

impl SpillFile {
    /// The file will be in `directory`.
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, file: Mutex::new(None) }
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let done = match &mut *file {
            Some(file) => work(file),
            None => tempfile::tempfile_in(&self.directory).and_then(|new| work(file.insert(new))),
        };
        done.map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::Spill { directory: self.directory.clone(), cause }
    }

    /// Appends some columns of equal length, and says where they lie.
    pub fn write(&self, columns: &[ArrayRef]) -> Result<Range<u64>> {
        let encode = || {
            let columns = columns.iter().map(|column| ("", compact_strings(column, 0)));
            let batch = RecordBatch::try_from_iter(columns)?;
            let room = Vec::with_capacity(batch.get_array_memory_size() + 1024);
            let mut writer = StreamWriter::try_new(room, batch.schema_ref())?;
            writer.write(&batch)?;
            writer.into_inner()
        };
        let bytes = encode().map_err(|cause| self.failed(io::Error::other(cause)))?;
        self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(&bytes).map(|()| start..start + bytes.len() as u64)
        })
    }

    /// The columns that were written at `extent`.
    pub fn read(&self, extent: &Range<u64>) -> Result<Vec<ArrayRef>> {
        let mut bytes = Vec::with_capacity((extent.end - extent.start) as usize);
        self.with_file(|file| {
            file.seek(SeekFrom::Start(extent.start))?;
            file.take(extent.end - extent.start).read_to_end(&mut bytes)
        })?;
        let batch = StreamDecoder::new().decode(&mut Buffer::from(bytes)).and_then(|batch| {
            batch.ok_or_else(|| ArrowError::IpcError("a spilled batch is cut short".to_owned()))
        });
        Ok(batch.map_err(|cause| self.failed(io::Error::other(cause)))?.into_parts().1)
    }
}
