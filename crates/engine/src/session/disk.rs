//! Committing on disk, in the steps that `log::redo` gives.

use super::Session;
use super::commit::{LIVE, states};
use crate::error::if_found;
use crate::lock::{Control, Stripe};
use crate::log::Patches;
use crate::log::redo::{self, Doubt, RedoLog};
use crate::platform::Medium;
use crate::view::Access;
use crate::{Error, Result, Scope};
use alloc::{vec, vec::Vec};
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use perdure_format::log::{self, Patch};

/// Deferred commits are synced once this much of the log is waiting.
const BACKLOG_BYTES: u64 = 1 << 20;

impl Session {
    /// Lets this transaction's commit return before it is synced, where that saves anything.
    pub fn defer_sync(&mut self) {
        // A daemon's clients cannot see each other's records, so for them it syncs every commit.
        self.is_deferred = self.store.medium == Medium::Disk && self.link.is_none();
    }

    pub(super) fn commit_on_disk(&mut self) -> Result<()> {
        let mut record = self.redo_record()?;
        if self.link.is_some() {
            return self.hand_record_over(&record);
        }
        // Making and deleting objects changes files, which must not get ahead of the log.
        let is_deferred = self.is_deferred
            && self.drafts.is_empty()
            && record.len() as u64 <= BACKLOG_BYTES
            && (self.view)
                .try_for_each_written(|it| {
                    (it.access.get() != Access::Deleted).then_some(()).ok_or(())
                })
                .is_ok();
        let positions = self.append(&mut record, is_deferred)?;
        self.note_own_record(positions.clone(), is_deferred.then_some(&record));
        let store = self.store.clone();
        let state = store.control.as_ref().map(Control::redo).ok_or_else(|| self.refusal())?;
        if is_deferred {
            self.has_deferred = true;
            state.unlocked_to.fetch_max(positions.end, SeqCst);
            let waiting_bytes = positions.end.saturating_sub(state.applied.load(SeqCst));
            if waiting_bytes < BACKLOG_BYTES && !self.is_backlog_due() {
                return Ok(());
            }
        }
        self.drain_to(positions.end, Some((positions.start, &record))).map_err(|error| {
            // The record is in the log, so its new objects must stay.
            self.drafts.clear();
            self.is_in_doubt = true;
            state.make_urgent();
            error.context("the commit is logged but not synced, so may or may not take effect")
        })
    }

    /// All that the transaction changed.
    fn redo_record(&self) -> Result<Vec<u8>> {
        self.check_private_bytes()?;
        let mut record = vec![0; log::RECORD_HEADER_BYTES];
        self.view.try_for_each_written::<Error>(|object| {
            for range in object.changed.borrow().iter() {
                let bytes = Scope::new(self, object).bytes(range.start, range.end - range.start)?;
                Patch { id: object.id, offset: range.start, bytes }.append_to(&mut record);
            }
            Ok(())
        })?;
        states(&self.drafts, &LIVE).for_each(|patch| patch.append_to(&mut record));
        Ok(record)
    }

    pub(super) fn with_log<T>(
        &self,
        act: impl FnOnce(&RedoLog, &Control) -> Result<T>,
    ) -> Result<T> {
        let control = self.store.control.as_ref().ok_or_else(|| self.refusal())?;
        if self.redo.get().is_none() {
            let _ = self.redo.set(RedoLog::open(&*self.store.platform)?);
        }
        act(self.redo.get().ok_or_else(|| self.refusal())?, control)
    }

    pub(super) fn append(&mut self, record: &mut [u8], may_grow: bool) -> Result<Range<u64>> {
        let (store, bytes) = (&*self.store, record.len() as u64);
        self.as_member(|member, control| member.lock_log(store, control, Stripe::LOG, |_| false))?;
        let appended = self.with_log(|log, control| {
            if !log.fits(store, control, bytes, may_grow) {
                self.under_sync_lock(u64::MAX, || {
                    self.sync_and_apply(None)?;
                    redo::checkpoint(&*store.platform, control, Doubt::None)
                })?;
            }
            log.prepare(store, control, bytes)?;
            let state = control.redo();
            if state.applied.load(SeqCst) == state.tail.load(SeqCst) {
                state.waiting_since.store(store.platform.tick(), SeqCst);
            }
            Ok(log.append(control, record))
        })?;
        let positions = appended.map_err(|error| self.abandon(error))?;
        self.as_member(|member, control| {
            member.unlock_log(control, Stripe::LOG);
            Ok(positions)
        })
    }

    /// Checkpoints the log, and keeps its lock until the transaction ends.
    pub(super) fn empty_log(&self) -> Result<()> {
        if let Some(link) = &self.link {
            return link.empty_redo_log();
        }
        let store = &*self.store;
        self.as_member(|member, control| member.lock_log(store, control, Stripe::LOG, |_| false))?;
        self.under_sync_lock(u64::MAX, || {
            self.sync_and_apply(None)?;
            self.with_log(|_, control| redo::checkpoint(&*store.platform, control, Doubt::None))
        })
    }

    /// Makes every commit so far durable, and the objects' files current.
    pub fn drain_log(&self) -> Result<()> {
        match &self.store.control {
            Some(control) => self.drain_to(control.redo().tail.load(SeqCst), None),
            None => Ok(()),
        }
    }

    /// `own` is a record that the caller has at hand, and its position.
    pub(super) fn drain_to(&self, position: u64, own: Option<(u64, &[u8])>) -> Result<()> {
        self.under_sync_lock(position, || self.sync_and_apply(own))
    }

    /// Runs `act`, unless the log is applied up to `position` first by whoever has the lock.
    fn under_sync_lock(&self, position: u64, act: impl FnOnce() -> Result<()>) -> Result<()> {
        let is_done = |control: &Control| control.redo().applied.load(SeqCst) >= position;
        if !self.as_member(|member, control| {
            member.lock_log(&self.store, control, Stripe::SYNC, is_done)
        })? {
            return Ok(());
        }
        let outcome = act();
        self.as_member(|member, control| {
            member.unlock_log(control, Stripe::SYNC);
            outcome
        })
    }

    fn sync_and_apply(&self, own: Option<(u64, &[u8])>) -> Result<()> {
        self.with_log(|log, control| {
            let (state, now) = (control.redo(), self.store.platform.tick());
            let (start, end) = (state.applied.load(SeqCst), state.tail.load(SeqCst));
            if control.replacements().load(SeqCst) != self.era.get() {
                self.files.borrow_mut().clear();
            }
            let read;
            let records = match own {
                _ if start == end => return Ok(()),
                Some((at, record)) if at == start && record.len() as u64 == end - start => record,
                _ => {
                    read = log.read(control, start..end)?.ok_or_else(redo::lost_records)?;
                    &read
                }
            };
            let all = || log::split(records).flat_map(log::patches);
            if all().any(|patch| !patch.id.is_volatile()) {
                log.sync(control, start, records)?;
            }
            // A volatile object may have been removed since.
            if log::split(records).count() == 1 {
                for Patch { id, offset, bytes } in all().filter(|it| !it.bytes.is_empty()) {
                    if_found(self.with_file(id, |file| file.write_at(offset, bytes)))?;
                }
            } else {
                let patches = Patches::latest(all());
                for id in patches.objects() {
                    if_found(self.with_file(id, |file| patches.write(id, file)))?;
                }
            }
            state.waiting_since.store(now, SeqCst);
            state.applied.store(end, SeqCst);
            Ok(())
        })
    }
}
