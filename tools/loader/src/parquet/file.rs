//! Is this input Parquet, and how do several threads read it without trusting it?
//!
//! Parquet is read from its end, so a pipe is first copied whole to an unnamed temporary file.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{ChunkReader, Length};

use super::ParquetProblem;
use crate::input::{Origin, spool_error};
use crate::partition::Partition;
use crate::{Error, Input, Result};

/// The bytes that [`has_parquet_magic`] needs.
const MAGIC_BYTES: u64 = 8;

/// Whether `head` has the format's mark, and then what text never has: the first byte of a header, or
/// the length of an encrypted one.
pub(crate) fn has_parquet_magic(head: &[u8]) -> bool {
    matches!(
        head,
        [b'P', b'A', b'R', b'1' | b'E', 0x15, ..] | [b'P', b'A', b'R', b'1' | b'E', _, _, 0, 0, ..]
    )
}

impl Input {
    /// Whether the input starts as Parquet does. It can still be read from its start afterwards.
    pub fn is_parquet(&mut self) -> Result<bool> {
        let head = self.origin.peek(MAGIC_BYTES);
        Ok(has_parquet_magic(
            &head.map_err(|cause| Error::Read { input: self.name.clone(), cause })?,
        ))
    }
}

impl Origin {
    fn peek(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        let (mut stream, reopens) = match self {
            Self::Path(path) => (Box::new(File::open(&path)?) as _, path.is_file()),
            Self::Stream(stream) => (std::mem::replace(stream, Box::new(io::empty())), false),
        };
        // The limit keeps a stream that has ended, such as a terminal, from being asked again.
        let ended = (stream.by_ref().take(count).read_to_end(&mut head)? as u64) < count;
        if !reopens {
            let rest = stream.take(if ended { 0 } else { u64::MAX });
            *self = Self::Stream(Box::new(Cursor::new(head.clone()).chain(rest)));
        }
        Ok(head)
    }
}

/// A file that is open only while it is read, since there may be thousands.
pub struct ParquetFile {
    pub name: String,
    pub size: u64,
    pub partitions: Vec<Partition>,
    place: Place,
}

enum Place {
    Path(PathBuf),
    Spooled(Arc<Mutex<File>>),
}

impl ParquetFile {
    pub fn new(input: Input, spool_dir: &Path) -> Result<Self> {
        let spool = |stream: &mut dyn Read| {
            let mut copy = tempfile::tempfile_in(spool_dir).map_err(spool_error)?;
            let size = io::copy(stream, &mut copy).map_err(spool_error)?;
            Ok((Place::Spooled(Arc::new(Mutex::new(copy))), size))
        };
        let placed = match input.origin {
            Origin::Path(path) if path.is_file() => {
                fs::metadata(&path).map(|metadata| (Place::Path(path), metadata.len()))
            }
            Origin::Path(path) => File::open(path).and_then(|mut pipe| spool(&mut pipe)),
            Origin::Stream(mut stream) => spool(&mut stream),
        };
        match placed {
            Ok((place, size)) => {
                Ok(Self { name: input.name, size, partitions: input.partitions, place })
            }
            Err(cause) => Err(Error::Read { input: input.name, cause }),
        }
    }

    /// The file's bytes, and its footer.
    pub fn open(&self) -> Result<(SharedFile, ArrowReaderMetadata)> {
        let file = match &self.place {
            Place::Spooled(file) => Arc::clone(file),
            Place::Path(path) => Arc::new(Mutex::new(
                File::open(path)
                    .map_err(|cause| Error::Read { input: self.name.clone(), cause })?,
            )),
        };
        let bytes = SharedFile { file, size: self.size, position: 0 };
        if bytes.get_bytes(0, 4).is_ok_and(|magic| magic == b"PARE"[..]) {
            return Err(ParquetProblem::Encrypted.of(&self.name));
        }
        let load = |skips_arrow_schema| {
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(skips_arrow_schema);
            self.decode(|| ArrowReaderMetadata::load(&bytes, options))
        };
        let footer = load(false).map_err(|error| {
            // Without its Arrow schema, such an integer would be loaded as binary.
            let column = load(true).ok().and_then(|footer| find_wide_integer_column(&footer));
            column.map_or(error, |column| ParquetProblem::WideInteger(column).of(&self.name))
        })?;
        if has_encrypted_column(&bytes, &footer) {
            return Err(ParquetProblem::Encrypted.of(&self.name));
        }
        Ok((bytes, footer))
    }

    /// Runs the `parquet` crate on this file. It meets some damage with a panic, which becomes an
    /// error here and is not printed; panics elsewhere still reach the program's own hook.
    pub fn decode<T>(&self, work: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
        thread_local!(static DECODING: Cell<bool> = const { Cell::new(false) });
        static QUIET_HOOK: Once = Once::new();
        QUIET_HOOK.call_once(|| {
            let usual = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !DECODING.get() {
                    usual(info);
                }
            }));
        });
        DECODING.set(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        DECODING.set(false);
        let cause = match outcome {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.to_string().rsplit("error: ").take(1).collect(),
            Err(_) => "its contents contradict each other".to_owned(),
        };
        Err(ParquetProblem::Damaged(cause).of(&self.name))
    }
}

/// The name of the first column that is stored as Polars stores 128-bit integers.
fn find_wide_integer_column(footer: &ArrowReaderMetadata) -> Option<String> {
    let column = footer.parquet_schema().columns().iter().find(|column| {
        column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY
            && column.type_length() == 16
            && column.logical_type_ref().is_none()
    });
    column.map(|column| column.path().string())
}

/// Whether a column under a plaintext footer starts with the length of an encrypted page header.
fn has_encrypted_column(bytes: &SharedFile, footer: &ArrowReaderMetadata) -> bool {
    /// At least a nonce and a tag. A plaintext header's first bytes give a far larger number.
    const ENCRYPTED_HEADER_BYTES: std::ops::Range<u32> = 28..1 << 16;
    let groups = footer.metadata().row_groups().iter().take(1);
    groups.flat_map(|group| group.columns()).any(|chunk| {
        let offset = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let start = bytes.get_bytes(offset.cast_unsigned(), 4).unwrap_or_default();
        let length = start.first_chunk().copied().map(u32::from_le_bytes);
        length.is_some_and(|length| ENCRYPTED_HEADER_BYTES.contains(&length))
    })
}

/// A position of its own in a file. Clones of a `File` would share theirs.
#[derive(Clone)]
pub struct SharedFile {
    file: Arc<Mutex<File>>,
    size: u64,
    position: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().map_err(|_| io::Error::other("an earlier read failed"))?;
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> ParquetResult<Self::T> {
        Ok(BufReader::new(Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, position: u64, length: usize) -> ParquetResult<Bytes> {
        if position.saturating_add(length as u64) > self.size {
            return Err(ParquetError::General("a page lies past the end".to_owned()));
        }
        let mut bytes = vec![0; length];
        Self { position, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
