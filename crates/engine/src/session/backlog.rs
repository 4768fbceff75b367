//! Seeing commits on disk that are in the log but not yet in the objects' files.
//!
//! A session follows the log as a replica would: it reads what it has not read, and replays that
//! into an object's private pages when it next touches the object. Those pages stay right for as
//! long as it misses no record, which also spares a steady writer a page fault per commit. Once it
//! has missed one, it starts again from the files.

use super::Session;
use crate::Result;
use crate::lock::Control;
use crate::log::redo;
use crate::view::Object;
use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::ops::Range;
use core::sync::atomic::{Ordering::Acquire, Ordering::SeqCst, fence};
use perdure_format::ObjectId;
use perdure_format::log::{self, Patch};

/// Past this much in private pages and remembered patches, a session starts again when it can.
const KEPT_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub(crate) struct Backlog {
    /// Counts the times that the session has started again.
    epoch: u64,
    /// No record between the last start and this position has been missed.
    read_to: u64,
    /// Each object's, in order.
    patches: BTreeMap<ObjectId, Vec<Logged>>,
    kept_bytes: u64,
}

struct Logged {
    record_end: u64,
    offset: u64,
    bytes: Box<[u8]>,
}

impl Backlog {
    fn add(&mut self, mut position: u64, records: &[u8]) {
        for record in log::split(records) {
            position += record.len() as u64;
            for Patch { id, offset, bytes } in log::patches(record) {
                self.patches.entry(id).or_default().push(Logged {
                    record_end: position,
                    offset,
                    bytes: bytes.into(),
                });
                self.kept_bytes += (size_of::<Logged>() + bytes.len()) as u64;
            }
        }
        self.read_to = position;
    }

    /// An object's patches from the records past `position`.
    pub fn after(&self, id: ObjectId, position: u64) -> impl Iterator<Item = (u64, &[u8])> {
        let all = self.patches.get(&id).map_or(&[][..], Vec::as_slice);
        all[all.partition_point(|patch| patch.record_end <= position)..]
            .iter()
            .map(|patch| (patch.offset, &*patch.bytes))
    }

    /// What an object has seen once it has all of its patches.
    pub fn progress(&self) -> (u64, u64) {
        (self.epoch, self.read_to)
    }
}

impl Session {
    /// Call with `id` locked and untouched. Brings the mapping that it has up to date, or drops it.
    /// Gives the position past which a new mapping lacks patches, if it would lack any.
    #[inline]
    pub(super) fn follow_log(&self, id: ObjectId) -> Result<Option<u64>> {
        let Some(control) = &self.store.control else { return Ok(None) };
        let state = control.redo();
        if state.unlocked_to.load(SeqCst) <= state.applied.load(SeqCst)
            && !self.view.has_private_pages()
        {
            return Ok(None);
        }
        self.replay(control, id)
    }

    fn replay(&self, control: &Control, id: ObjectId) -> Result<Option<u64>> {
        let applied = self.read_backlog(control)?;
        let backlog = &mut *self.backlog.borrow_mut();
        let patches_after = |from| backlog.after(id, from);
        let private_bytes =
            self.view.replay(&self.store, id, backlog.progress(), applied, patches_after);
        backlog.kept_bytes += private_bytes;
        Ok(backlog.after(id, applied).next().map(|_| applied))
    }

    /// Reads the records whose objects are unlocked. Gives a position up to which the files are
    /// current, and from which the session has missed nothing.
    pub(crate) fn read_backlog(&self, control: &Control) -> Result<u64> {
        let state = control.redo();
        let urgent_to = state.urgent_to.load(SeqCst);
        if state.applied.load(SeqCst) < urgent_to {
            let drained = self.drain_to(urgent_to, None);
            drained.map_err(|error| error.context("cannot finish what a failed writer left"))?;
        } else if state.applied.load(SeqCst) < state.unlocked_to.load(SeqCst)
            && self.is_overdue(control)
        {
            // Its writer has gone. A failure is for the next commit to report.
            let _ = self.drain_log();
        }
        let backlog = &mut *self.backlog.borrow_mut();
        loop {
            let (end, applied) = (state.unlocked_to.load(SeqCst), state.applied.load(SeqCst));
            if backlog.read_to < applied {
                self.start_again(backlog, applied);
            }
            let start = backlog.read_to;
            if start >= end {
                return Ok(applied);
            }
            let records = self.with_log(|log, control| log.read(control, start..end))?;
            fence(Acquire);
            match records {
                // A checkpoint may have put other records there, but only after applying these.
                Some(records) if state.applied.load(SeqCst) <= start => {
                    backlog.add(start, &records)
                }
                None if state.applied.load(SeqCst) <= start => return Err(redo::lost_records()),
                _ => {}
            }
        }
    }

    fn start_again(&self, backlog: &mut Backlog, applied: u64) {
        *backlog = Backlog { epoch: backlog.epoch + 1, read_to: applied, ..Backlog::default() };
        self.view.drop_untouched_private_pages();
    }

    fn is_overdue(&self, control: &Control) -> bool {
        // Clocks differ between time namespaces, which only makes a sync come early.
        let waited_ns =
            self.store.platform.tick().abs_diff(control.redo().waiting_since.load(SeqCst));
        waited_ns > self.store.settings.sync_interval_ns
    }

    pub(super) fn is_backlog_due(&self) -> bool {
        self.backlog.borrow().kept_bytes > KEPT_BYTES
            || self.store.control.as_ref().is_some_and(|control| self.is_overdue(control))
    }

    /// The written objects' private pages already hold this record. A deferred one is remembered
    /// too, in case they are dropped before it is applied.
    pub(super) fn note_own_record(&mut self, positions: Range<u64>, deferred: Option<&Vec<u8>>) {
        let backlog = self.backlog.get_mut();
        let has_missed_nothing = backlog.read_to == positions.start;
        match deferred {
            Some(record) if has_missed_nothing => backlog.add(positions.start, record),
            None if has_missed_nothing => backlog.read_to = positions.end,
            _ => {}
        }
        let progress = backlog.progress();
        backlog.kept_bytes += self.view.keep_private_pages(|object: &Object| {
            // One that was touched before the session started again has seen less than that.
            if object.replayed.get().0 == progress.0 && has_missed_nothing {
                object.replayed.set(progress);
            }
        });
    }

    /// Call between transactions. Gives memory back, at the latest when a writer that never pauses
    /// has kept the files from catching up for long.
    #[inline]
    pub(super) fn trim_backlog(&mut self) {
        if self.backlog.get_mut().kept_bytes > KEPT_BYTES / 8
            && let Some(control) = &self.store.control
        {
            let (backlog, applied) =
                (&mut *self.backlog.borrow_mut(), control.redo().applied.load(SeqCst));
            if applied >= backlog.read_to || backlog.kept_bytes > 2 * KEPT_BYTES {
                self.start_again(backlog, applied);
            }
        }
    }
}
