//! An operation in progress: what it has read, and what it means to write.
//!
//! Until it is validated, what it has read may be any mixture of states. The code above treats that
//! as it treats damage, and whatever comes of it is thrown away.

use super::line::load;
use super::state::{self, HOLDER, LOCK_COUNT};
use super::{Data, Held, attempts::Need};
use crate::layout::{BATCH_LINES, Line};
use crate::volume::Lines;
use crate::{Errno, Image, Node, Result, Volume};
use alloc::vec::Vec;
use bytemuck::Pod;
use core::sync::atomic::{AtomicU64, Ordering::*};
use smallvec::SmallVec;

/// Only a cycle takes an operation this far.
const MAX_GETS: u32 = 1 << 20;
/// Most operations read no more lines than this, and do that in a few instructions.
const FIRST_READS: usize = 48;
/// Work that can be split stops here, which leaves room for the largest step that cannot.
const ROOMY_LINES: usize = 100;
const ROOMY_READS: usize = 1 << 14;

pub(super) struct Write {
    pub line: Line,
    pub number: u32,
    /// If not, the line is only locked.
    pub is_changed: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'v> {
    Live(&'v Volume),
    Still(&'v Image),
}

pub(crate) struct Tx<'v> {
    pub(super) source: Source<'v>,
    /// Empty for an image.
    lines: Lines<'v>,
    locks: &'v [AtomicU64],
    /// A lock's number in the low bits, and its count of changes above them.
    first_reads: [u64; FIRST_READS],
    first_reads_count: usize,
    later_reads: SmallVec<[u64; 64]>,
    pub(super) writes: SmallVec<[Write; 20]>,
    /// A bit for each write, by its number modulo 64.
    written: u64,
    pub(super) data: SmallVec<[(u64, Data<'v>); 4]>,
    pub(super) lane: usize,
    pub(super) gate: Option<Held<'v>>,
    /// The areas, as bits, that could not grow.
    pub(super) full_areas: u8,
    pub(super) conflicts: u32,
    gets: u32,
    now_ns: Option<i64>,
    pub(super) need: Option<Need>,
    /// A file that the operation leaves with more to free.
    pub leftover: Option<Node>,
    /// Where a path went on outside the volume.
    pub way_out: Option<Vec<u8>>,
}

#[inline]
pub(super) fn note(lock: usize, version: u64) -> u64 {
    (version >> 8).wrapping_mul(LOCK_COUNT as u64) | lock as u64
}

impl<'v> Tx<'v> {
    #[inline]
    pub(super) fn new(source: Source<'v>, lane: usize) -> Self {
        let (lines, locks) = match source {
            Source::Live(volume) => (volume.all_lines(), &state::locks(&volume.state)[..]),
            Source::Still(_) => Default::default(),
        };
        Self {
            source,
            lines,
            locks,
            first_reads: [0; FIRST_READS],
            first_reads_count: 0,
            later_reads: SmallVec::new(),
            writes: SmallVec::new(),
            written: 0,
            data: SmallVec::new(),
            lane,
            gate: None,
            full_areas: 0,
            conflicts: 0,
            gets: 0,
            now_ns: None,
            need: None,
            leftover: None,
            way_out: None,
        }
    }

    pub fn of_image(image: &'v Image) -> Self {
        Self::new(Source::Still(image), 0)
    }

    #[inline]
    pub fn volume(&self) -> Result<&'v Volume> {
        match self.source {
            Source::Live(volume) => Ok(volume),
            Source::Still(_) => Err(Errno::ROFS),
        }
    }

    #[inline]
    pub fn seed(&self) -> u64 {
        match self.source {
            Source::Live(volume) => volume.superblock.seed,
            Source::Still(image) => image.superblock.seed,
        }
    }

    #[inline]
    pub fn now_ns(&mut self) -> Result<i64> {
        let volume = self.volume()?;
        Ok(*self.now_ns.get_or_insert_with(|| volume.platform().wall_clock_ns()))
    }

    #[inline]
    fn position(&self, number: u32) -> Option<usize> {
        if self.written >> (number % 64) & 1 == 0 {
            return None;
        }
        self.writes.iter().rposition(|write| write.number == number)
    }

    #[inline(always)]
    pub fn get<T: Pod>(&mut self, number: u32) -> Result<T> {
        let mut line = [0; 8];
        match self.start_read(number) {
            Some(words) => line = load(words),
            None => self.read_slowly(number, &mut line)?,
        }
        Ok(bytemuck::cast(line))
    }

    /// One of the sixteen numbers in a line, without a copy of the rest.
    #[inline(always)]
    pub fn child(&mut self, number: u32, index: usize) -> Result<u32> {
        let word = match self.start_read(number) {
            Some(words) => words[index / 2 % 8].load(Relaxed),
            None => self.get_slowly(number)?[index / 2 % 8],
        };
        Ok((word >> (index % 2 * 32)) as u32)
    }

    #[inline(never)]
    fn get_slowly(&mut self, number: u32) -> Result<Line> {
        self.get(number)
    }

    /// Notes the version of a line that is to be read, unless anything is out of the ordinary.
    #[inline(always)]
    pub fn start_read(&mut self, number: u32) -> Option<&'v [AtomicU64; 8]> {
        let (words, at) = (self.lines.get(number)?, state::lock_of(number));
        let version = self.locks.get(at)?.load(Acquire);
        let is_plain = version & HOLDER == 0
            && self.written >> (number % 64) & 1 == 0
            && self.first_reads_count < FIRST_READS;
        is_plain.then(|| {
            self.first_reads[self.first_reads_count] = note(at, version);
            self.first_reads_count += 1;
            words
        })
    }

    #[inline(never)]
    fn read_slowly(&mut self, number: u32, out: &mut Line) -> Result<()> {
        self.gets += 1;
        if self.gets > MAX_GETS {
            return Err(Errno::IO);
        }
        *out = match (self.position(number), self.source) {
            (Some(at), _) => self.writes[at].line,
            (None, Source::Still(image)) => image.line(number)?,
            (None, Source::Live(volume)) => {
                let (words, at) = (self.words(number)?, state::lock_of(number));
                let mut version = self.locks[at].load(Acquire);
                if version & HOLDER != 0 {
                    version = volume.wait_for_lock(&self.locks[at])?;
                }
                self.later_reads.push(note(at, version));
                load(words)
            }
        };
        Ok(())
    }

    #[inline]
    fn words(&mut self, number: u32) -> Result<&'v [AtomicU64; 8]> {
        if self.lines.get(number).is_none() {
            self.lines = self.volume()?.all_lines();
        }
        self.lines.get(number).ok_or(Errno::IO)
    }

    #[inline]
    pub(super) fn reads(&self) -> impl Iterator<Item = u64> {
        self.first_reads[..self.first_reads_count].iter().chain(&self.later_reads).copied()
    }

    /// For a walk of an image that bounds itself.
    pub fn forget_reads(&mut self) {
        self.gets = 0;
    }

    /// A line as the operation would see it, as a hint: nothing is validated.
    pub(super) fn peek(&self, number: u32) -> Result<Line> {
        match self.position(number) {
            Some(at) => Ok(self.writes[at].line),
            None => self.volume()?.line(number).map(load),
        }
    }

    #[inline(always)]
    fn push(&mut self, write: Write) -> Result<&mut Write> {
        if self.writes.len() == BATCH_LINES {
            return Err(Errno::NOSPC);
        }
        self.words(write.number)?;
        self.written |= 1 << (write.number % 64);
        self.writes.push(write);
        self.writes.last_mut().ok_or(Errno::IO)
    }

    #[inline]
    pub fn put<T: Pod>(&mut self, number: u32, value: T) -> Result<()> {
        let write = Write { line: bytemuck::cast(value), number, is_changed: true };
        match self.position(number) {
            Some(at) => self.writes[at] = write,
            None => _ = self.push(write)?,
        }
        Ok(())
    }

    #[inline]
    fn locked(&mut self, number: u32) -> Result<&mut Write> {
        match self.position(number) {
            Some(at) => Ok(&mut self.writes[at]),
            None => {
                let line = self.get(number)?;
                self.push(Write { line, number, is_changed: false })
            }
        }
    }

    #[inline]
    pub fn edit<T: Pod>(&mut self, number: u32) -> Result<&mut T> {
        let write = self.locked(number)?;
        write.is_changed = true;
        Ok(bytemuck::cast_mut(&mut write.line))
    }

    /// Locks the line for the commit. If it is as it was, its readers need not start again.
    #[inline]
    pub fn update<T: Pod>(&mut self, number: u32, value: T) -> Result<()> {
        let (write, line): (_, Line) = (self.locked(number)?, bytemuck::cast(value));
        write.is_changed |= write.line != line;
        write.line = line;
        Ok(())
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.has_room_to_write() && self.later_reads.len() < ROOMY_READS
    }

    #[inline]
    pub fn has_room_to_write(&self) -> bool {
        self.writes.len() < ROOMY_LINES
    }

    /// Forgets what one attempt has read and written.
    pub(super) fn clear(&mut self) {
        (self.first_reads_count, self.written, self.gets) = (0, 0, 0);
        self.later_reads.clear();
        self.writes.clear();
        self.data.clear();
        (self.now_ns, self.need, self.leftover) = (None, None, None);
    }
}
