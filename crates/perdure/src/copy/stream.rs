//! A pack's envelope: a header, one zstd frame, and the BLAKE3 hash of both.

use crate::{Error, ErrorKind, Result};
use alloc::format;
use core::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use zstd::stream::{read::Decoder, write::Encoder};

const MAGIC: [u8; 8] = *b"PERDUREP";
const VERSION: u64 = 1;
const HEADER_BYTES: usize = 16;
const LEVEL: i32 = 3;
/// A reader keeps at most 8 MiB of history, whatever the frame asks for.
const MAX_WINDOW_LOG: u32 = 23;

pub(super) fn broken(why: impl Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("the pack is damaged: {why}"))
}

fn unwritable(error: io::Error) -> Error {
    let is_full = error.kind() == io::ErrorKind::StorageFull;
    let kind = if is_full { ErrorKind::NoSpace } else { ErrorKind::Io };
    Error::new(kind, format!("cannot write the pack: {error}"))
}

/// An error unless a pack can start with these bytes, so that no store need be made to find out.
#[doc(hidden)]
pub fn check_pack_start(start: &[u8]) -> Result<()> {
    match perdure_format::word_at(start, MAGIC.len()).filter(|_| start.starts_with(&MAGIC)) {
        Some(VERSION) => Ok(()),
        Some(version) => Err(Error::new(
            ErrorKind::Unsupported,
            format!(
                "the pack has format {version}, and this program reads {VERSION}: upgrade Perdure"
            ),
        )),
        None => Err(Error::new(ErrorKind::InvalidInput, "this is not a pack: `pack` makes one")),
    }
}

/// Hashes the bytes that pass.
struct Hashed<T> {
    inner: T,
    hasher: blake3::Hasher,
    /// Tells a failure of the input itself from the decoder's refusal of it.
    has_failed: bool,
}

impl<T> Hashed<T> {
    fn new(inner: T) -> Self {
        Self { inner, hasher: blake3::Hasher::new(), has_failed: false }
    }

    fn explain(&self, error: io::Error) -> Error {
        match error.kind() {
            _ if self.has_failed => {
                Error::new(ErrorKind::Io, format!("cannot read the pack: {error}"))
            }
            io::ErrorKind::UnexpectedEof => broken("it ends too soon"),
            _ => broken(error),
        }
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<R: Read> BufRead for Hashed<BufReader<R>> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        loop {
            match self.inner.fill_buf() {
                Ok(_) => return Ok(self.inner.buffer()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    self.has_failed = true;
                    return Err(error);
                }
            }
        }
    }

    fn consume(&mut self, count: usize) {
        self.hasher.update(&self.inner.buffer()[..count]);
        self.inner.consume(count);
    }
}

impl<R: Read> Read for Hashed<BufReader<R>> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

pub(super) struct Writer<W: Write>(Encoder<'static, Hashed<W>>);

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Result<Self> {
        let mut out = Hashed::new(out);
        out.write_all(&[MAGIC, VERSION.to_le_bytes()].concat()).map_err(unwritable)?;
        Encoder::new(out, LEVEL).map(Self).map_err(unwritable)
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(unwritable)
    }

    pub fn finish(self) -> Result<()> {
        let Hashed { mut inner, hasher, .. } = self.0.finish().map_err(unwritable)?;
        let written = inner.write_all(hasher.finalize().as_bytes());
        written.and_then(|()| inner.flush()).map_err(unwritable)
    }
}

pub(super) struct Reader<R: Read>(Decoder<'static, Hashed<BufReader<R>>>);

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Result<Self> {
        let mut input = Hashed::new(BufReader::with_capacity(128 << 10, input));
        let mut start = alloc::vec::Vec::new();
        let read = input.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut start);
        read.map_err(|error| input.explain(error))?;
        check_pack_start(&start)?;
        let mut decoder = Decoder::with_buffer(input).map_err(Error::other)?.single_frame();
        decoder.window_log_max(MAX_WINDOW_LOG).map_err(Error::other)?;
        Ok(Self(decoder))
    }

    pub fn fill(&mut self, out: &mut [u8]) -> Result<()> {
        self.0.read_exact(out).map_err(|error| self.0.get_ref().explain(error))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// Verifies that the frame ends here, then the hash, and that nothing follows it.
    pub fn finish(mut self) -> Result<()> {
        if self.0.read(&mut [0]).map_err(|error| self.0.get_ref().explain(error))? != 0 {
            return Err(broken("it holds more than it declares"));
        }
        let mut input = self.0.finish();
        let (expected, mut found) = (input.hasher.finalize(), [0; blake3::OUT_LEN]);
        input.read_exact(&mut found).map_err(|error| input.explain(error))?;
        if expected != found {
            return Err(broken("it fails its hash"));
        }
        match input.read(&mut [0]).map_err(|error| input.explain(error))? {
            0 => Ok(()),
            _ => Err(broken("other bytes follow its end")),
        }
    }
}
