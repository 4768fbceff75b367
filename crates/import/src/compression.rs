//! Recognises compressed input by its first bytes.

use std::io::{self, Cursor, Read};

use crate::InputError;
use crate::limits::MAX_ZSTD_WINDOW_BYTES;

pub(crate) type Bytes<'a> = Box<dyn Read + 'a>;

pub(crate) fn decompress<'a>(input: &'a mut dyn Read) -> Result<Bytes<'a>, InputError> {
    let magic = read_head(input, 10)?;
    let whole = Cursor::new(magic.clone()).chain(input);
    let refuse =
        |what: &str, way_out: &str| Err(InputError::new(format!("the input is {what}; {way_out}")));
    match magic[..] {
        [0x1f, 0x8b, ..] => {
            Ok(Box::new(Labelled { inner: flate2::read::MultiGzDecoder::new(whole), name: "gzip" }))
        }
        // The second form is a skippable frame, which pzstd writes first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut inner = zstd::Decoder::new(whole).map_err(unreadable)?;
            inner.window_log_max(MAX_ZSTD_WINDOW_BYTES.ilog2()).map_err(unreadable)?;
            Ok(Box::new(Labelled { inner, name: "zstd" }))
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            refuse("a zip archive or a workbook", "unpack it, or save the sheet as CSV")
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => refuse("xz data", "pipe it through `xz -dc`"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y'] => {
            refuse("bzip2 data", "pipe it through `bzip2 -dc`")
        }
        _ => Ok(Box::new(whole)),
    }
}

/// Reads `length_bytes`, or all there is.
pub(crate) fn read_head(input: &mut dyn Read, length_bytes: u64) -> Result<Vec<u8>, InputError> {
    let mut head = Vec::new();
    input.take(length_bytes).read_to_end(&mut head).map_err(unreadable)?;
    Ok(head)
}

pub(crate) fn unreadable(error: io::Error) -> InputError {
    InputError::new(format!("cannot read the input: {error}"))
}

/// Puts a decompressor's errors in the user's terms.
struct Labelled<R> {
    inner: R,
    name: &'static str,
}

impl<R: Read> Read for Labelled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| {
            let name = self.name;
            let message = if error.raw_os_error().is_some() {
                return error;
            } else if error.kind() == io::ErrorKind::UnexpectedEof {
                format!("the {name} data is truncated")
            } else if error.to_string().contains("too much memory") {
                let limit_mib = MAX_ZSTD_WINDOW_BYTES >> 20;
                format!(
                    "its zstd window is over {limit_mib} MiB; pipe it through `zstd -dc --long=31`"
                )
            } else {
                format!("the {name} data is damaged ({error})")
            };
            io::Error::new(error.kind(), message)
        })
    }
}
