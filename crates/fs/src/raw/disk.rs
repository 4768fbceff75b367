//! Taking the working copy's changes to the object, on disk.
//!
//! Linux may write a shared page at any moment, so the lines that processes change are a copy that
//! means nothing after a restart. A sync takes the changed ones at one moment, between operations.

use super::Area;
use super::line::{load, set_bits, store};
use super::log::{self, Batch, FIRST_RECORD};
use super::state::{DATA_DIRTY, DIRTY_GROUPS, DIRTY_WORDS, FAILED, LOG_END, SYNCING, UNSETTLED};
use super::state::{LAST_GOOD_SYNC, SYNCS_BEGUN};
use crate::layout::{DIRTY, GROUP, IN_FLIGHT};
use crate::{Errno, Result, Volume};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU64, Ordering::*};
use perdure_engine::platform::Open;
use perdure_engine::{Error, ErrorKind, Medium};
use perdure_format::files;

const DIRTY_BITS: u32 = DIRTY_WORDS as u32 * 64;

#[inline]
fn set_bit(words: &[AtomicU64], bit: u32) {
    let (word, bit) = (&words[bit as usize / 64], 1 << (bit % 64));
    if word.load(Relaxed) & bit == 0 {
        word.fetch_or(bit, Relaxed);
    }
}

fn is_block_bitmap(number: u32) -> bool {
    number % 64 == 1
}

impl Volume {
    #[inline]
    fn dirty_groups(&self) -> &[AtomicU64; DIRTY_WORDS] {
        self.state.words(DIRTY_GROUPS)
    }

    #[inline]
    pub(super) fn mark_dirty(&self, number: u32) {
        if let Ok(dirty) = self.line(number / GROUP * GROUP + DIRTY) {
            set_bit(dirty, number % GROUP);
            set_bit(self.dirty_groups(), number / GROUP % DIRTY_BITS);
        }
    }

    #[inline]
    pub(super) fn mark_data_dirty(&self) {
        set_bit(self.state.words::<1>(DATA_DIRTY), 0);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.state.word(FAILED).load(Relaxed) != 0
    }

    /// Whether a restart would undo an operation.
    pub fn has_unsynced(&self) -> bool {
        let mut marks =
            self.dirty_groups().iter().chain([DATA_DIRTY, UNSETTLED].map(|at| self.state.word(at)));
        self.medium == Medium::Disk && marks.any(|word| word.load(SeqCst) != 0)
    }

    /// Makes every operation that has ended durable. On the other media they are already.
    pub fn sync(&self) -> Result<()> {
        if self.medium != Medium::Disk {
            return Ok(());
        }
        let [begun, last_good] = [SYNCS_BEGUN, LAST_GOOD_SYNC].map(|at| self.state.word(at));
        // As a change, so that the next to begin sees all that this thread has stored.
        let too_early = begun.fetch_add(0, SeqCst);
        // Those who wait together share the sync of the first.
        let is_covered = || last_good.load(SeqCst) > too_early;
        let Some(_syncing) = self.hold_unless(SYNCING, is_covered)? else { return Ok(()) };
        let failed = self.state.word(FAILED);
        if failed.load(SeqCst) != 0 {
            return Err(Errno::IO);
        }
        let number = begun.fetch_add(1, SeqCst) + 1;
        let open = |id| self.platform().open(&files::object(id), Open::Write);
        let (head, object) = (open(self.parts.head)?, open(self.parts.lines)?);
        let blocks = open(self.parts.blocks)?;
        // A failed sync marks its pages clean, so trying again would prove nothing.
        let stop_writing = |_: perdure_engine::Error| {
            failed.store(1, SeqCst);
            Errno::IO
        };
        let (platform, end) = (self.platform(), self.state.word(LOG_END));
        let was_cut_short = self.state.word(UNSETTLED).swap(1, SeqCst) != 0;
        if was_cut_short {
            log::recover(platform, &*head, &*object, self.superblock).map_err(stop_writing)?;
            end.store(FIRST_RECORD, SeqCst);
        }
        let batch = self.take_changes(was_cut_short)?;
        let write = || {
            // The data first, so that no line shows what is not there.
            blocks.sync()?;
            if batch.numbers.is_empty() {
                return Ok(());
            }
            let start = end.load(SeqCst);
            let record = batch.encode(log::epoch(&*head)?, start);
            head.write_at(start, &record)?;
            // The commit point.
            head.sync()?;
            batch.write_to(&*object, self.superblock)?;
            end.store(start + record.len() as u64, SeqCst);
            if start + record.len() as u64 > log::usual_end(self.superblock) {
                log::restart(platform, &*head, &*object)?;
                end.store(FIRST_RECORD, SeqCst);
            }
            Ok(())
        };
        write().map_err(stop_writing)?;
        for (&number, &line) in batch.numbers.iter().zip(&batch.lines) {
            if is_block_bitmap(number) {
                store(self.line(number + 1)?, line);
            }
        }
        // Last, so that the successor of a process that dies here frees those blocks too.
        for group in batch.numbers.chunk_by(|one, next| one / GROUP == next / GROUP) {
            store(self.line(group[0] / GROUP * GROUP + IN_FLIGHT)?, [0; 8]);
        }
        self.state.word(UNSETTLED).store(0, SeqCst);
        last_good.store(number, SeqCst);
        Ok(())
    }

    /// Leaves nothing in the head's log or in the shared state that speaks of these lines, so that the
    /// head can be given others. Nobody else may be attached.
    pub fn retire(self) -> perdure_engine::Result<()> {
        let platform = self.platform();
        let open = |id| platform.open(&files::object(id), Open::Write);
        if self.medium == Medium::Disk {
            let unsynced = |_| Error::new(ErrorKind::Io, "cannot sync a volume");
            self.sync().map_err(unsynced)?;
            // Should this process die next, the next sync starts from the log as it finds it.
            self.state.word(UNSETTLED).store(1, SeqCst);
            log::restart(platform, &*open(self.parts.head)?, &*open(self.parts.lines)?)?;
        }
        platform.remove(&files::companion(self.parts.head))
    }

    /// The lines that differ from the object. They stay marked until they are durable.
    fn take_changes(&self, searches_all: bool) -> Result<Batch> {
        let _gate = self.close_gate()?;
        self.state.word(DATA_DIRTY).store(0, SeqCst);
        let (groups, mut changed) = (self.groups(Area::Lines), Vec::new());
        for (first, word) in (0..).step_by(64).zip(self.dirty_groups()) {
            let marks = if searches_all { u64::MAX } else { word.load(Relaxed) };
            if marks != 0 {
                word.store(0, Relaxed);
                let firsts = set_bits([marks, 0, 0, 0, 0, 0, 0, 0]).map(|bit| first + bit);
                changed.extend(firsts.flat_map(|it| (it..groups).step_by(DIRTY_BITS as usize)));
            }
        }
        let mut batch = Batch::default();
        for start in changed.into_iter().map(|group| group * GROUP) {
            let (dirty, in_flight) = (self.line(start + DIRTY)?, self.line(start + IN_FLIGHT)?);
            for (dirty, in_flight) in dirty.iter().zip(in_flight) {
                if dirty.load(Relaxed) != 0 {
                    in_flight.fetch_or(dirty.load(Relaxed), SeqCst);
                    dirty.store(0, SeqCst);
                }
            }
            for number in set_bits(load(in_flight)).map(|bit| start + bit) {
                let line = load(self.line(number)?);
                if is_block_bitmap(number) {
                    // Until this batch is durable, a restart may find it or the one before.
                    let guard = self.line(number + 1)?;
                    guard.iter().zip(line).for_each(|(word, bits)| _ = word.fetch_or(bits, SeqCst));
                }
                batch.numbers.push(number);
                batch.lines.push(line);
            }
        }
        Ok(batch)
    }
}
