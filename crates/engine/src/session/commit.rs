//! Committing a transaction. The protocols themselves are in `log::undo` and `log::redo`.
//!
//! A new object is first made durable under its final name, still marked unborn. The transaction
//! then changes that mark like any other word, so the object is born exactly when it commits.

use super::{Locks, Session, State};
use crate::log::MANY_OBJECTS;
use crate::platform::Medium;
use crate::ranges::merge;
use crate::served::{Entry, Notes};
use crate::view::{Access, Object};
use crate::{Error, Result, Scope};
use alloc::{collections::BTreeSet, vec::Vec};
use perdure_format::log::Patch;
use perdure_format::{ObjectId, files, header};

const UNBORN: [u8; 8] = header::UNBORN.to_le_bytes();
pub(super) const LIVE: [u8; 8] = header::LIVE.to_le_bytes();

pub(super) fn states(
    ids: &BTreeSet<ObjectId>,
    state: &'static [u8],
) -> impl Iterator<Item = Patch<'static>> {
    ids.iter().map(|&id| Patch { id, offset: header::STATE, bytes: state })
}

impl Session {
    /// Commits and ends the transaction. After a failure it is still there, to abort or restart.
    #[inline]
    pub fn commit(&mut self) -> Result<()> {
        self.check_running()?;
        if self.has_changes() {
            self.savepoints.clear();
            self.make_durable().map_err(|error| self.doom(error))?;
        }
        self.finish();
        Ok(())
    }

    #[inline]
    pub(super) fn has_changes(&mut self) -> bool {
        self.journal.get_mut().has_changes() || !self.drafts.is_empty()
    }

    #[inline(never)]
    pub(super) fn make_durable(&mut self) -> Result<()> {
        if !self.drafts.is_empty() {
            self.place_drafts()?;
        }
        let is_on_disk = self.store.medium == Medium::Disk;
        if is_on_disk {
            self.write_sums()?;
        }
        // The last look: a pin that comes later has this commit in its snapshot.
        let is_pinned = self.notice_pins();
        if is_pinned {
            self.drafts.iter().try_for_each(|id| self.hide_from_pins(*id))?;
        }
        // Failing to serve a pin dooms a daemon's client.
        self.check_writing()?;
        let ledger = if self.notes.is_empty() { None } else { self.enter_new_names()? };
        if is_on_disk { self.commit_on_disk() } else { self.commit_in_place() }?;
        if !self.notes.is_empty() {
            self.enter_old_names(ledger);
        }
        if !self.drafts.is_empty() {
            self.drafts.clear();
            self.sealed.get_mut().clear();
        }
        self.view.try_for_each_written(|object| {
            if object.access.get() == Access::Deleted {
                self.remove_deleted(object, is_pinned);
            }
            Ok(())
        })
    }

    #[cold]
    fn remove_deleted(&self, object: &Object, is_pinned: bool) {
        let is_kept = is_pinned && self.keep_for_pins(object.id, object.header(header::RESERVED));
        if is_kept && self.link.is_none() {
            return self.close_file(object.id);
        }
        // Idle mappings would keep its blocks. They read nothing but its header before they let go.
        if !is_kept && object.header(header::FROZEN) == 0 {
            let _ = self.with_file(object.id, |file| file.truncate(header::SIZE_STEP));
        }
        self.remove_file(object.id, Entry::Object(object.id));
        if object.header(header::FROZEN) == header::FROZEN_WITH_TAIL && self.link.is_none() {
            let _ = self.store.platform.remove(&files::companion(object.id));
        }
    }

    #[cold]
    fn place_drafts(&mut self) -> Result<()> {
        let drafts: Vec<_> = self.drafts.iter().copied().collect();
        // A conflict comes now or never, and leaves the drafts as they were.
        for &id in drafts.iter().filter(|_| self.link.is_none()) {
            self.as_member(|member, control| member.exclude(&self.store, control, id))?;
        }
        let store = self.store.clone();
        let platform = &*store.platform;
        let many = drafts.len() >= MANY_OBJECTS && self.link.is_none();
        for &id in &drafts {
            let size = self.finish_draft(id)?;
            if store.medium == Medium::Pmem && !id.is_volatile() {
                platform.flush(self.scope(id)?.bytes(0, size)?);
                platform.fence();
            }
            let has_tail = self.scope(id)?.header(header::FROZEN) == header::FROZEN_WITH_TAIL;
            self.with_file(id, |file| {
                if !has_tail {
                    file.truncate(size)?;
                }
                if many || id.is_volatile() { Ok(()) } else { file.sync() }
            })?;
        }
        self.view.untouch(&store, |object| object.access.get() == Access::Draft);
        // A name may become durable at any moment, and a torn file under it would pass for damage.
        let any_durable = drafts.iter().any(|id| !id.is_volatile());
        if many && any_durable {
            platform.sync_all_files()?;
        }
        if let Some(link) = &self.link {
            link.place(self.draft_token()?, &drafts)?;
            self.notice_connection();
        } else {
            let place = |id| platform.rename(&self.entry_of(id).path(), &files::object(id));
            drafts.into_iter().try_for_each(place)?;
            if any_durable {
                platform.sync_directory(files::OBJECTS)?;
            }
        }
        self.drafts_are_placed = true;
        Ok(())
    }

    #[inline]
    fn commit_in_place(&mut self) -> Result<()> {
        if !self.drafts.is_empty() {
            self.give_birth_in_place()?;
        }
        if self.store.medium == Medium::Pmem {
            self.view.try_for_each_written(|object| self.flush_changes(object))?;
        }
        if self.link.is_some() {
            return self.commit_in_place_served();
        }
        if let Some(log) = self.journal.get_mut().undo.as_mut().filter(|log| !log.is_empty()) {
            log.empty(&self.store);
        }
        Ok(())
    }

    #[cold]
    fn give_birth_in_place(&self) -> Result<()> {
        let unborn: Vec<_> = states(&self.drafts, &UNBORN).collect();
        self.undo_log(&mut self.journal.borrow_mut())?.save(&self.store, &unborn)?;
        self.drafts.iter().try_for_each(|&id| {
            self.with_file(id, |file| {
                file.write_at(header::STATE, &LIVE)?;
                if self.store.medium == Medium::Pmem && !id.is_volatile() {
                    file.sync()
                } else {
                    Ok(())
                }
            })
        })
    }

    fn flush_changes(&self, object: &Object) -> Result<()> {
        let scope = Scope::new(self, object);
        let mut changed = object.changed.borrow_mut();
        if changed.len() > 2 {
            merge(&mut changed, 64);
        }
        for range in changed.iter().filter(|_| !object.id.is_volatile()) {
            self.store.platform.flush(scope.bytes(range.start, range.end - range.start)?);
        }
        Ok(())
    }

    /// Plays dead, with every lock held: whoever next wants one runs recovery first.
    #[cold]
    pub(super) fn abandon(&mut self, error: Error) -> Error {
        *self.locks.get_mut() = Locks::Abandoned;
        error.context("the commit may or may not take effect")
    }

    /// Lets go of the objects, but not of their locks.
    #[inline]
    pub(super) fn let_go(&mut self) {
        self.view.end_transaction(&self.store);
        if self.journal.get_mut().has_changes() {
            self.journal.get_mut().reset();
        }
        // A transaction may take a note, and then turn out to change nothing.
        if !self.notes.is_empty() && self.drafts.is_empty() {
            self.notes = Notes::default();
        }
        self.trim_backlog();
        self.drafts_are_placed = false;
    }

    #[inline]
    pub(super) fn finish(&mut self) {
        self.let_go();
        self.pins.is_frozen.set(false);
        self.savepoints.clear();
        if self.state.replace(State::Idle) == State::Doomed {
            self.failure.take();
        }
        let is_inherited = self.is_inherited();
        match (self.locks.get_mut(), &self.store.control) {
            _ if is_inherited => {}
            (Locks::Member(member), Some(control)) => member.release_all(control),
            (Locks::Served, _) => self.release_through_link(),
            (Locks::Guest(guest), _) => {
                let released = guest.release_all();
                if released.is_err() {
                    *self.locks.get_mut() = Locks::Abandoned;
                }
            }
            _ => {}
        }
    }
}
