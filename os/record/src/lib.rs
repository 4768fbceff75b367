//! Internal to Perdure: the record of which objects are on the NVDIMM, and in which pages.
//!
//! Page 0 names the current *generation*. Two logs follow, for even and odd generations, and then
//! the objects' pages. A log is a row of checksummed batches of [`Change`]s, and its first batch is a
//! checkpoint: all that there was when the generation began.
//!
//! A commit flushes the pages that it places, fences, and then appends its batch, which counts once
//! it is whole. If the log is full, a checkpoint goes into the other one, and then the generation
//! changes in one store. Each opening does that too, so no batch ever lies on a torn one.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod change;
mod state;

pub use change::{Change, Extent};
pub use state::{State, Stored};

use alloc::vec::Vec;
use core::{fmt, ops::Range};
use perdure_abi::PAGE_BYTES;
use perdure_format::checksum;

const MAGIC: u64 = u64::from_le_bytes(*b"PERDUREN");
const VERSION: u64 = 1;
/// After the magic number, the version and the number of pages.
const GENERATION: u64 = 24;
/// A checksum, and the length of the changes.
const BATCH_HEADER_BYTES: u64 = 16;

/// The NVDIMM. Stores are durable once they are flushed and then fenced.
pub trait Memory {
    fn pages(&self) -> u64;
    fn read(&self, at: u64, out: &mut [u8]);
    fn write(&mut self, at: u64, bytes: &[u8]);
    /// In one store.
    fn write_word(&mut self, at: u64, word: u64);
    #[track_caller]
    fn flush(&mut self, range: Range<u64>);
    #[track_caller]
    fn fence(&mut self);
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Error {
    Foreign,
    Version(u64),
    Damaged,
    Full,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => write!(out, "the NVDIMM holds no record of objects"),
            Self::Version(it) => write!(out, "the NVDIMM has format {it}: upgrade Perdure"),
            Self::Damaged => write!(out, "the NVDIMM's record of objects is damaged"),
            Self::Full => write!(out, "the NVDIMM's record of objects is full"),
        }
    }
}

pub struct Record<M> {
    memory: M,
    state: State,
    generation: u64,
    /// Where the next batch goes.
    end: u64,
}

fn log_pages(pages: u64) -> u64 {
    (pages / 16).max(1)
}

fn log(pages: u64, generation: u64) -> Range<u64> {
    let start = (1 + generation % 2 * log_pages(pages)) * PAGE_BYTES;
    start..start + log_pages(pages) * PAGE_BYTES
}

/// The pages that objects can have, on an NVDIMM of so many.
pub fn frames(pages: u64) -> Range<u64> {
    1 + 2 * log_pages(pages)..pages
}

fn words<const COUNT: usize>(memory: &impl Memory, at: u64) -> [u64; COUNT] {
    let mut words = [0; COUNT];
    memory.read(at, bytemuck::cast_slice_mut(&mut words));
    words
}

/// What the record says, and its generation. This writes nothing.
pub fn read(memory: &impl Memory) -> Result<(State, u64), Error> {
    if frames(memory.pages()).is_empty() {
        return Err(Error::Foreign);
    }
    let [magic, version, pages, generation] = words(memory, 0);
    match (magic, version) {
        (MAGIC, VERSION) if pages == memory.pages() => {}
        (MAGIC, VERSION) => return Err(Error::Damaged),
        (MAGIC, version) => return Err(Error::Version(version)),
        _ => return Err(Error::Foreign),
    }
    let (mut rest, mut state, mut batches) = (log(pages, generation), State::default(), 0);
    while let Some(mut batch) = next_batch(memory, &mut rest, generation) {
        while !batch.is_empty() {
            let change =
                Change::decode(memory, &mut batch).filter(|it| it.is_sound(&frames(pages)));
            state.apply(&change.ok_or(Error::Damaged)?);
        }
        batches += 1;
    }
    if batches == 0 { Err(Error::Damaged) } else { Ok((state, generation)) }
}

/// Where its changes lie, if it is whole.
fn next_batch(memory: &impl Memory, rest: &mut Range<u64>, generation: u64) -> Option<Range<u64>> {
    let room = (rest.end - rest.start).checked_sub(BATCH_HEADER_BYTES)?;
    let ([sum, length], start) = (words(memory, rest.start), rest.start + BATCH_HEADER_BYTES);
    rest.start = start + Some(length).filter(|it| *it <= room)?;
    (sum == seal(memory, start..rest.start, generation)).then_some(start..rest.start)
}

/// Piece by piece, since a checkpoint can be larger than the kernel has room for.
fn seal(memory: &impl Memory, bytes: Range<u64>, generation: u64) -> u64 {
    let mut piece = [0; PAGE_BYTES as usize];
    let seed = checksum::of(&bytes.start.to_le_bytes(), generation);
    bytes.clone().step_by(piece.len()).fold(seed, |sum, at| {
        let piece = &mut piece[..(bytes.end - at).min(PAGE_BYTES) as usize];
        memory.read(at, piece);
        checksum::of(piece, sum)
    })
}

/// Gives its end.
fn append(
    memory: &mut impl Memory,
    at: u64,
    generation: u64,
    changes: impl Iterator<Item = Change>,
) -> u64 {
    let (start, mut bytes) = (at + BATCH_HEADER_BYTES, Vec::new());
    let end = changes.fold(start, |end, change| {
        change.encode(&mut bytes);
        memory.write(end, &bytes);
        end + bytes.len() as u64
    });
    memory.write(at, bytemuck::bytes_of(&[seal(memory, start..end, generation), end - start]));
    memory.flush(at..end);
    memory.fence();
    end
}

impl<M: Memory> Record<M> {
    /// Makes an empty record in memory that is all zeros.
    pub fn format(memory: M) -> Self {
        let mut record = Self { memory, state: State::default(), generation: 0, end: 0 };
        record.memory.write_word(8, VERSION);
        record.memory.write_word(16, record.memory.pages());
        record.checkpoint();
        record.publish(0, MAGIC);
        record
    }

    pub fn open(memory: M) -> Result<Self, Error> {
        let (state, generation) = read(&memory)?;
        let mut record = Self { memory, state, generation, end: 0 };
        if !record.has_room(0) {
            return Err(Error::Damaged);
        }
        // After a reset that kept the caches, the other log could still be the durable one.
        record.publish(GENERATION, generation);
        record.checkpoint();
        Ok(record)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn memory(&mut self) -> &mut M {
        &mut self.memory
    }

    /// A checkpoint must always fit, and leave room for batches.
    fn has_room(&self, growth_bytes: u64) -> bool {
        self.state.encoded_bytes() + growth_bytes
            <= log_pages(self.memory.pages()) * PAGE_BYTES / 4 * 3
    }

    /// Makes all the changes durable, with the contents of the pages that they place, or none of
    /// them. Deleting, and describing what exists, never fail.
    pub fn commit(&mut self, changes: &[Change]) -> Result<(), Error> {
        if !self.has_room(changes.iter().map(|it| self.state.most_growth_bytes(it)).sum()) {
            return Err(Error::Full);
        }
        for change in changes {
            if let Change::Place(_, Extent { frame, count, .. }) = change {
                self.memory.flush(frame * PAGE_BYTES..(frame + count) * PAGE_BYTES);
            }
            self.state.apply(change);
        }
        self.memory.fence();
        let room = log(self.memory.pages(), self.generation).end - self.end;
        if BATCH_HEADER_BYTES + changes.len() as u64 * change::MOST_BYTES <= room {
            // The commit point.
            self.end = append(&mut self.memory, self.end, self.generation, changes.iter().copied());
        } else {
            self.checkpoint();
        }
        Ok(())
    }

    fn checkpoint(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        let start = log(self.memory.pages(), self.generation).start;
        self.end = append(&mut self.memory, start, self.generation, self.state.changes());
        self.publish(GENERATION, self.generation); // The commit point.
    }

    fn publish(&mut self, at: u64, word: u64) {
        self.memory.write_word(at, word);
        self.memory.flush(0..GENERATION + 8);
        self.memory.fence();
    }
}
