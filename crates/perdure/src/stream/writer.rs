//! The end of a stream that writes. It makes no system call while the reader keeps up.

use super::as_io;
use super::ring::{self, BYTES, READER, Ring, SPIN, WRITER};
use crate::{Error, ErrorKind, ObjectId, Result, Store};
use core::fmt;
use core::sync::atomic::{Ordering::SeqCst, fence};
use perdure_engine::Published;
use perdure_linux::futex;
use std::io;
use std::time::{Duration, Instant};

/// The one writer of a stream. Dropping it tells the reader that there is no more.
pub struct Writer {
    ring: Ring,
    memory: Published,
    position: u32,
    /// The room that there was when the reader's position was last looked at.
    room: usize,
    timeout: Duration,
}

impl Writer {
    /// Opens the stream that bears `name`, and goes on after what is in it. No reader need be there.
    pub fn open(store: &Store, name: &str) -> Result<Self> {
        Self::open_object(store, store.read(|tx| tx.lookup_or_suggest(name))?)
            .map_err(|it| it.context(name))
    }

    /// The same by ID, as for a stream that came through a [gate](crate::gate).
    pub fn open_object(store: &Store, stream: ObjectId) -> Result<Self> {
        let (ring, position) = Ring::open(store, stream, WRITER)?;
        let memory = Published::map(&*ring.file, ring.start + BYTES + ring.capacity as usize)?;
        Ok(Self { timeout: ring.default_timeout(), ring, memory, position, room: 0 })
    }

    /// How long to wait for room. At first it is the store's [time-out](crate::Options::timeout).
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Writes all of `bytes`, and waits for room if need be. As many as the stream can hold go in
    /// whole or not at all, even if this process dies.
    ///
    /// If it would wait for a reader that has died, the error is [`Disconnected`](ErrorKind::Disconnected).
    #[inline]
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        bytes.chunks(self.ring.capacity as usize).try_for_each(|piece| self.send_whole(piece))
    }

    #[inline]
    fn send_whole(&mut self, bytes: &[u8]) -> Result<()> {
        self.ring.check()?;
        if self.room < bytes.len() {
            self.wait_for_room(bytes.len())?;
        }
        let (start, capacity) = (self.ring.start, self.ring.capacity as usize);
        let at = self.position as usize & (capacity - 1);
        let (first, rest) = bytes.split_at(bytes.len().min(capacity - at));
        self.memory.write(start + BYTES + at, first);
        self.memory.write(start + BYTES, rest);
        (self.position, self.room) =
            (self.position.wrapping_add(bytes.len() as u32), self.room - bytes.len());
        self.memory.store(start + WRITER.position, ring::encode(self.position));
        fence(SeqCst);
        if self.memory.load(start + READER.sleeps) != 0 {
            self.memory.store(start + READER.sleeps, 0);
            futex::wake(&self.memory, start + WRITER.position);
        }
        Ok(())
    }

    #[cold]
    fn wait_for_room(&mut self, bytes: usize) -> Result<()> {
        let (start, since, mut has_slept) = (self.ring.start, Instant::now(), false);
        loop {
            let word = self.memory.load(start + READER.position);
            let used = ring::decode(word).map(|read| self.position.wrapping_sub(read));
            self.room =
                used.and_then(|used| self.ring.capacity.checked_sub(used)).unwrap_or(0) as usize;
            if self.room >= bytes {
                return Ok(());
            } else if since.elapsed() < SPIN.min(self.timeout) {
                std::thread::yield_now();
                continue;
            }
            self.ring.check()?;
            if has_slept && self.ring.has_died(self.memory.load(start + READER.token))? {
                return Err(Error::new(
                    ErrorKind::Disconnected,
                    "the stream is full, and its reader has died",
                ));
            }
            let nap = self.ring.nap(since, self.timeout, "reader to make room")?;
            self.memory.store(start + WRITER.sleeps, 1);
            fence(SeqCst);
            has_slept = !futex::wait(&self.memory, start + READER.position, word as u32, nap);
            self.memory.store(start + WRITER.sleeps, 0);
        }
    }
}

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(self.ring.capacity as usize)];
        self.send(piece).map(|()| piece.len()).map_err(as_io)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.ring.close() {
            futex::wake(&self.memory, self.ring.start + WRITER.position);
        }
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("stream::Writer")
    }
}
