//! Reaching objects' files, directly or through a daemon, and keeping the latest few open.

use super::Session;
use crate::Result;
use crate::platform::{File, Open};
use crate::served::Entry;
use alloc::boxed::Box;
use perdure_format::ObjectId;

const OPEN_FILES: usize = 8;

impl Session {
    pub(super) fn entry_of(&self, id: ObjectId) -> Entry {
        let is_draft = !self.drafts_are_placed && self.drafts.contains(&id);
        match self.draft_token.get().filter(|_| is_draft) {
            Some(token) => Entry::Draft { token, id },
            None => Entry::Object(id),
        }
    }

    pub(crate) fn open_entry(&self, entry: Entry, how: Open) -> Result<Box<dyn File>> {
        match &self.link {
            Some(link) => link.open(entry, how).map_err(|error| self.give_way(error)),
            None => self.store.platform.open(&entry.path(), how),
        }
    }

    /// An object's file, for a mapping that is the caller's own.
    pub fn open_file(&self, id: ObjectId, how: Open) -> Result<Box<dyn File>> {
        self.open_entry(self.entry_of(id), how)
    }

    /// Acts on an object's file, open for writing.
    pub(crate) fn with_file<T>(
        &self,
        id: ObjectId,
        act: impl FnOnce(&dyn File) -> Result<T>,
    ) -> Result<T> {
        let mut files = self.files.borrow_mut();
        let file = match files.iter().rposition(|(open, _)| *open == id) {
            Some(at) => files.remove(at).1,
            None => self.open_file(id, Open::Write)?,
        };
        let result = act(&*file);
        if files.len() == OPEN_FILES {
            files.remove(0);
        }
        files.push((id, file));
        result
    }

    pub(super) fn close_file(&self, id: ObjectId) {
        self.files.borrow_mut().retain(|(open, _)| *open != id);
    }

    /// Some object has a new file, and it is not one that this transaction has locked.
    #[cold]
    pub(super) fn forget_files(&self, era: u64) {
        self.era.set(era);
        self.files.borrow_mut().clear();
        self.view.evict(&self.store, 0);
    }

    /// A file that stays is only rubbish: its header says that it is not alive.
    #[cold]
    pub(super) fn remove_file(&self, id: ObjectId, entry: Entry) {
        self.close_file(id);
        let _ = match &self.link {
            Some(link) => link.remove(entry),
            None => self.store.platform.remove(&entry.path()),
        };
    }
}
