//! Streams: objects with a ring of bytes, for any number of writers and readers.
//!
//! Nothing here waits for bytes or room. Take a [`watch`](Stream::watch), look, and wait on that.

use super::view::Window;
use super::{Result, call, process};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use perdure_abi::{Description, Id, PAGE_BYTES, Rights, Watch};

/// How many bytes can wait in a stream.
pub const CAPACITY: usize = 64 << 10;
const RING: usize = PAGE_BYTES as usize;
/// It changes with anything else.
const VERSION: usize = 0;
/// Each end has the number of the process that is at it, and then how many bytes it has moved.
const WRITERS: usize = 64;
const READERS: usize = 128;
const NOTES: usize = 192;

/// A stream, mapped into this process.
pub struct Stream(Window);

/// A turn at one end. A process that dies there has moved all of its bytes or none.
struct Turn<'a>(&'a AtomicU64);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(0, SeqCst);
    }
}

impl Stream {
    /// Makes an empty one, as described but for the length.
    pub fn create(wanted: Description) -> Result<Self> {
        let id = call::create(Description { length: (RING + CAPACITY) as u64, ..wanted })?;
        Self::open(id).inspect_err(|_| _ = call::delete(id))
    }

    /// Reading and writing each take both rights.
    pub fn open(id: Id) -> Result<Self> {
        call::describe(id)?;
        Window::new(id, (RING + CAPACITY) as u64, Rights::READ_WRITE).map(Self)
    }

    /// Its object.
    pub fn id(&self) -> Id {
        self.0.object()
    }

    /// To wait for its next change of any kind.
    pub fn watch(&self) -> Watch {
        call::watch(self.0.short_word(VERSION), self.0.short_word(VERSION).load(SeqCst))
    }

    /// Wakes all who watch.
    pub fn announce(&self) {
        self.0.short_word(VERSION).fetch_add(1, SeqCst);
        call::wake(self.0.short_word(VERSION), u64::MAX);
    }

    /// One of sixteen words, for whatever the two ends agree on.
    pub fn note(&self, number: usize) -> &AtomicU32 {
        self.0.short_word(NOTES + number % 16 * 4)
    }

    fn moved(&self, end: usize) -> &AtomicU64 {
        self.0.word(end + 8)
    }

    /// How many bytes are in it.
    pub fn waiting(&self) -> usize {
        let read = self.moved(READERS).load(SeqCst);
        self.moved(WRITERS).load(SeqCst).wrapping_sub(read).min(CAPACITY as u64) as usize
    }

    fn take_turn(&self, end: usize) -> Turn<'_> {
        let (word, mut expected) = (self.0.word(end), 0);
        while let Err(holder) = word.compare_exchange(expected, process::own().low, SeqCst, SeqCst)
        {
            call::yield_now();
            expected =
                if holder != 0 && process::has_ended(Id::numbered(holder)) { holder } else { 0 };
        }
        Turn(word)
    }

    /// Writes as many bytes as there is room for, and says how many. Unless that is `least` or more,
    /// it writes none.
    pub fn write(&self, bytes: &[u8], least: usize) -> usize {
        let _turn = self.take_turn(WRITERS);
        let count = bytes.len().min(CAPACITY - self.waiting());
        if count < least.max(1) {
            return 0;
        }
        let at = self.moved(WRITERS).load(SeqCst) as usize % CAPACITY;
        let (first, rest) = bytes[..count].split_at(count.min(CAPACITY - at));
        self.0.write(RING + at, first);
        self.0.write(RING, rest);
        self.moved(WRITERS).fetch_add(count as u64, SeqCst);
        self.announce();
        count
    }

    /// Takes the bytes that are there, and says how many. It reads no further than the first `stop`.
    pub fn read(&self, out: &mut [u8], stop: Option<u8>) -> usize {
        let _turn = self.take_turn(READERS);
        let (count, at) =
            (out.len().min(self.waiting()), self.moved(READERS).load(SeqCst) as usize % CAPACITY);
        let (first, rest) = out[..count].split_at_mut(count.min(CAPACITY - at));
        self.0.read(RING + at, first);
        self.0.read(RING, rest);
        let last = stop.and_then(|stop| out[..count].iter().position(|byte| *byte == stop));
        let count = last.map_or(count, |last| last + 1);
        if count != 0 {
            self.moved(READERS).fetch_add(count as u64, SeqCst);
            self.announce();
        }
        count
    }
}
