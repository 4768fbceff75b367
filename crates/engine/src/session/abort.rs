//! Undoing a transaction, to end it or to run it again.

use super::{Locks, Mode, Session, State};
use crate::Result;
use crate::log::undo;
use crate::platform::Medium;
use crate::served::{Entry, Notes};
use alloc::{collections::BTreeSet, vec::Vec};
use perdure_format::{ObjectId, files};

impl Session {
    /// Undoes and ends the transaction, if there is one.
    #[inline]
    pub fn abort(&mut self) {
        if self.state.get() != State::Idle {
            if self.has_changes() {
                self.roll_back(None);
            }
            self.finish();
        }
    }

    /// Undoes a transaction that lost a conflict, and begins it again at the same age. The new
    /// objects in `keep` are carried over as they are.
    #[cold]
    pub fn restart(&mut self, keep: impl IntoIterator<Item = ObjectId>) {
        self.roll_back(keep);
        self.finish();
        if let (Locks::Served, Some(link)) = (self.locks.get_mut(), &self.link) {
            link.back_off();
            self.state.set(State::Running(Mode::Write));
        }
        if let (Locks::Member(member), Some(control)) = (self.locks.get_mut(), &self.store.control)
        {
            member.back_off(&self.store, control);
            self.state.set(State::Running(Mode::Write));
        }
    }

    #[cold]
    pub(super) fn roll_back(&mut self, keep: impl IntoIterator<Item = ObjectId>) {
        if !self.is_usable() {
            // The files and the log are the parent process's, or recovery's.
            self.drafts.clear();
            self.notes = Notes::default();
            return;
        }
        if self.store.medium == Medium::Disk {
            self.view.drop_written_pages();
        } else if self.undo_in_place().is_err() {
            *self.locks.get_mut() = Locks::Abandoned;
            self.drafts.clear();
        }
        let _ = self.view.try_for_each_written::<()>(|object| {
            object.types.borrow_mut().clear();
            Ok(())
        });
        let keep: BTreeSet<_> = keep.into_iter().filter(|id| self.drafts.contains(id)).collect();
        for &id in self.drafts.difference(&keep) {
            self.remove_file(id, self.entry_of(id));
            let top = self.store.root();
            if !self.drafts_are_placed && ![top.of_contexts(), top.of_origins()].contains(&id) {
                self.remove_file(id, Entry::Object(id));
            }
        }
        self.keep_notes_of(&keep);
        self.sealed.get_mut().retain(|id| keep.contains(id));
        self.drafts = keep;
    }

    fn undo_in_place(&mut self) -> Result<()> {
        let undo = &mut self.journal.get_mut().undo;
        let Some(log) = undo.as_mut().filter(|log| !log.is_empty()) else { return Ok(()) };
        if let Some(link) = &self.link
            && (self.drafts_are_placed || link.has_hung_up())
        {
            *undo = None;
            link.hang_up();
            return Ok(());
        }
        if self.drafts_are_placed {
            // The log speaks of objects that are not mapped, so this is a job for recovery.
            *undo = None;
            let path = files::undo(self.slot()?);
            return undo::recover_log(&*self.store.platform, &path).map(drop);
        }
        for patch in log.patches().collect::<Vec<_>>().into_iter().rev() {
            let restored = self.view.restore(patch.id, patch.offset, patch.bytes);
            if let Some(bytes) = restored.filter(|_| self.store.medium == Medium::Pmem) {
                self.store.platform.flush(bytes);
            }
        }
        log.empty(&self.store);
        Ok(())
    }
}
