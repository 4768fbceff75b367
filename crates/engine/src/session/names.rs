//! Telling a daemon, the one that runs or the next, what decides who may reach an object.
//!
//! A client that may write a directory could put any ID in it. So of such a directory, a daemon
//! believes only the names that the ledger has too. A new name goes there before its commit, and
//! the end of one after.

use super::Session;
use crate::error::if_found;
use crate::lock::token;
use crate::platform::{File, Open};
use crate::served::{Notes, ledger, replace::replace};
use crate::{Error, ErrorKind, Result};
use alloc::{boxed::Box, collections::BTreeSet, format, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use perdure_format::ledger::Fact;
use perdure_format::{ObjectId, files};

impl Session {
    /// Call after adding a name to a directory, or removing one.
    pub fn note_name(&mut self, fact: Fact) {
        self.savepoints.note_name();
        self.notes.names.push(fact);
    }

    /// Call after the transaction's last change to the store's contexts.
    pub fn note_policy(&mut self, encoded: Vec<u8>) {
        self.notes.policy = Some(encoded);
    }

    pub(super) fn keep_notes_of(&mut self, directories: &BTreeSet<ObjectId>) {
        self.notes.policy = None;
        self.notes.names.retain(|fact| {
            matches!(fact, Fact::Named(it) | Fact::Unnamed(it) if directories.contains(&it.directory))
        });
    }

    /// Gives the ledger, if the store has one and it is this session's to write.
    #[cold]
    pub(super) fn enter_new_names(&self) -> Result<Option<Box<dyn File>>> {
        if self.link.is_some() {
            return Ok(None);
        }
        let file = if_found(self.store.platform.open(files::LEDGER, Open::Write))?;
        file.map(|file| self.enter(&*file, true).map(|()| file)).transpose()
    }

    /// If this fails, a client that can write the directory could put the name back.
    #[cold]
    pub(super) fn enter_old_names(&mut self, ledger: Option<Box<dyn File>>) {
        let _ = ledger.map(|file| self.enter(&*file, false));
        self.notes = Notes::default();
    }

    fn enter(&self, file: &dyn File, new_ones: bool) -> Result<()> {
        let is_due = |fact: &Fact| matches!(fact, Fact::Named(_)) == new_ones;
        let facts = Vec::from_iter(self.notes.names.iter().copied().filter(is_due));
        if facts.is_empty() {
            return Ok(());
        }
        let platform = &*self.store.platform;
        let timeout_ns = self.store.settings.timeout_ns.max(1_000_000_000);
        let Some(tokens) = token::take_within(platform, token::LEDGER, timeout_ns, 100_000)? else {
            let message = "another process has stopped in mid-commit: let it finish, or end it";
            return Err(Error::new(ErrorKind::Timeout, message));
        };
        ledger::append(file, facts)?;
        drop(tokens);
        file.sync()
    }

    /// Through a daemon: returns once nobody has a descriptor that is stronger than its rights.
    pub fn review(&self) -> Result<()> {
        self.link.as_ref().map_or(Ok(()), |link| link.review())
    }

    /// With no daemon: gives an object a new file. The transaction may not have touched it.
    pub fn replace_file(&mut self, id: ObjectId) -> Result<()> {
        assert!(self.view.find_touched(id).is_none());
        self.try_lock(id).map_err(|error| self.doom(error))?;
        self.drain_log()?;
        // Before, in case this process dies, and after, for those who look with no lock.
        let announce =
            || self.as_member(|_, control| Ok(control.replacements().fetch_add(1, SeqCst)));
        announce()?;
        let replaced = replace(&*self.store.platform, id);
        announce()?;
        self.close_file(id);
        replaced.map_err(|error| error.context(format!("cannot take object {id:?} back")))
    }
}
