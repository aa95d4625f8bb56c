//! From stored bytes to UTF-8: decompression, then the text encoding.
//!
//! Nothing is repaired. A compressed stream that is cut short or damaged is a read error, and a
//! malformed sequence becomes a byte that UTF-8 never holds, so the parser finds its line and column.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use crate::input::Stream;

const MALFORMED: u8 = 0xff;
const BUFFER_BYTES: usize = 64 << 10;

/// Unchecked UTF-8 without a byte order mark, which overrules `encoding`.
pub fn text(raw: Stream, encoding: Option<&'static Encoding>) -> io::Result<Stream> {
    let mut bytes = decompressed(raw)?;
    let mut start = first_bytes(&mut bytes)?;
    let (encoding, mark_len) = Encoding::for_bom(&start).unwrap_or((encoding.unwrap_or(UTF_8), 0));
    let mut stream: Stream = Box::new(Cursor::new(start.split_off(mark_len)).chain(bytes));
    if encoding != UTF_8 {
        stream = Box::new(Transcoder {
            input: BufReader::with_capacity(BUFFER_BYTES, stream),
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            output: vec![0; BUFFER_BYTES],
            unread: 0..0,
        });
    }
    Ok(stream)
}

fn first_bytes(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    stream.take(4).read_to_end(&mut start).map(|_| start)
}

fn decompressed(mut raw: Stream) -> io::Result<Stream> {
    let magic = first_bytes(&mut raw)?;
    let whole = Cursor::new(magic.clone()).chain(raw);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(Unpacked("gzip", MultiGzDecoder::new(whole))),
        // The second is a skippable frame, which parallel compressors put first.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(Unpacked("zstd", zstd::Decoder::new(whole)?))
        }
        _ => Box::new(whole),
    })
}

/// A decompressor whose errors name its format.
struct Unpacked<R>(&'static str, R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|cause| {
            let message = match cause.kind() {
                io::ErrorKind::UnexpectedEof => {
                    format!("its {} data is cut short; fetch or compress it again", self.0)
                }
                _ => format!("unpacking its {} data failed: {cause}", self.0),
            };
            io::Error::new(cause.kind(), message)
        })
    }
}

struct Transcoder {
    input: BufReader<Stream>,
    /// `None` once it has finished.
    decoder: Option<Decoder>,
    output: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let input = self.input.fill_buf()?;
            let (last, room) = (input.is_empty(), &mut self.output[..BUFFER_BYTES - 1]);
            let (result, used, mut len) =
                decoder.decode_to_utf8_without_replacement(input, room, last);
            self.input.consume(used);
            match result {
                DecoderResult::Malformed(..) => (self.output[len], len) = (MALFORMED, len + 1),
                DecoderResult::InputEmpty if last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.unread = 0..len;
        }
        let count = (&self.output[self.unread.clone()]).read(buffer)?;
        self.unread.start += count;
        Ok(count)
    }
}
