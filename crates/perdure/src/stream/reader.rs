//! The end of a stream that reads. It goes by system calls, a few for all that is waiting, so that
//! a writer who cuts the file short cannot give it a signal.

use super::as_io;
use super::ring::{self, BYTES, CLOSED, READER, Ring, SPIN, WORDS_BYTES, WRITER};
use crate::{Error, ErrorKind, ObjectId, Result, Store};
use core::fmt;
use core::sync::atomic::{Ordering::SeqCst, fence};
use perdure_engine::Watched;
use perdure_format::word_at;
use perdure_linux::futex;
use std::io;
use std::time::{Duration, Instant};

/// A word that was torn is whole the next time.
const MOST_NOISE: usize = 64;

/// The one reader of a stream. Nothing that the writer does can crash it. Each read costs several
/// system calls, so give it a large buffer, or wrap it in a `BufReader`.
pub struct Reader {
    ring: Ring,
    /// Only the system looks at this.
    memory: Watched,
    position: u32,
    timeout: Duration,
}

impl Reader {
    /// Opens the stream that bears `name`, and goes on where the last reader stopped.
    pub fn open(store: &Store, name: &str) -> Result<Self> {
        Self::open_object(store, store.read(|tx| tx.lookup_or_suggest(name))?)
            .map_err(|it| it.context(name))
    }

    /// The same by ID, as for a stream that came through a [gate](crate::gate).
    pub fn open_object(store: &Store, stream: ObjectId) -> Result<Self> {
        let (ring, position) = Ring::open(store, stream, READER)?;
        let memory = Watched::map(&*ring.file, ring.start + BYTES)?;
        Ok(Self { timeout: ring.default_timeout(), ring, memory, position })
    }

    /// How long to wait for bytes. At first it is the store's [time-out](crate::Options::timeout).
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Waits for bytes, takes as many as fit, and says how many that was.
    ///
    /// Once all have been read, it gives 0 if the last writer closed the stream, and the error
    /// [`Disconnected`](ErrorKind::Disconnected) if that one died.
    pub fn receive(&mut self, out: &mut [u8]) -> Result<usize> {
        let count = if out.is_empty() { 0 } else { self.wait_for_bytes()?.min(out.len()) };
        if count == 0 {
            return Ok(0);
        }
        let (start, capacity) = (self.ring.start, self.ring.capacity as usize);
        let at = self.position as usize & (capacity - 1);
        let (first, rest) = out[..count].split_at_mut(count.min(capacity - at));
        self.read_exactly(BYTES + at, first)?;
        self.read_exactly(BYTES, rest)?;
        self.position = self.position.wrapping_add(count as u32);
        fence(SeqCst);
        self.ring.write_word(READER.position, ring::encode(self.position))?;
        fence(SeqCst);
        let mut sleeps = [0; 8];
        if self.read_exactly(WRITER.sleeps, &mut sleeps).is_ok() && sleeps != [0; 8] {
            futex::wake(&self.memory, start + READER.position);
        }
        Ok(count)
    }

    fn read_exactly(&self, at: usize, out: &mut [u8]) -> Result<()> {
        let count = self.ring.file.read_at((self.ring.start + at) as u64, out)?;
        if count == out.len() { Ok(()) } else { Err(self.ring.noise()) }
    }

    /// How many bytes are waiting, and the writer's token.
    fn look(&self) -> Result<(usize, u64)> {
        let mut words = [0; WORDS_BYTES];
        for _ in 0..MOST_NOISE {
            self.read_exactly(0, &mut words[..WRITER.position + 8])?;
            fence(SeqCst);
            let word = |at| word_at(&words, at).unwrap_or(0);
            let waiting =
                ring::decode(word(WRITER.position)).map(|it| it.wrapping_sub(self.position));
            if let Some(waiting) = waiting.filter(|waiting| *waiting <= self.ring.capacity) {
                return Ok((waiting as usize, word(WRITER.token)));
            }
        }
        Err(self.ring.noise())
    }

    fn wait_for_bytes(&mut self) -> Result<usize> {
        let (since, mut has_slept) = (Instant::now(), self.timeout.is_zero());
        loop {
            self.ring.check()?;
            let (waiting, writer) = self.look()?;
            if waiting != 0 {
                return Ok(waiting);
            } else if writer == CLOSED || has_slept && self.ring.has_died(writer)? {
                // It may have written once more before it went.
                match self.look()? {
                    (0, CLOSED) => return Ok(0),
                    (0, same) if same == writer => {
                        return Err(Error::new(
                            ErrorKind::Disconnected,
                            "the stream's writer has died",
                        ));
                    }
                    _ => continue,
                }
            } else if since.elapsed() < SPIN.min(self.timeout) {
                std::thread::yield_now();
                continue;
            }
            let nap = self.ring.nap(since, self.timeout, "writer")?;
            self.ring.write_word(READER.sleeps, 1)?;
            fence(SeqCst);
            has_slept = self.look()? != (0, writer)
                || !futex::wait(
                    &self.memory,
                    self.ring.start + WRITER.position,
                    self.position,
                    nap,
                );
        }
    }
}

impl io::Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.receive(out).map_err(as_io)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.ring.close();
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("stream::Reader")
    }
}
