//! A session's side of a daemon: as a client, and as the daemon's own way to the redo log.

use super::{Mode, Session, State};
use crate::platform::Medium;
use crate::served::{Commit, Uncommitted};
use crate::{Error, ErrorKind, Result};
use alloc::string::ToString;
use core::ops::Range;
use perdure_format::ObjectId;

impl Session {
    /// A refusal of the object itself leaves the transaction able to go on.
    #[inline]
    pub(super) fn lock_through_link(&self, id: ObjectId, is_exclusive: bool) -> Result<()> {
        let link = self.link.as_ref().ok_or_else(|| self.refusal())?;
        match link.lock(id, is_exclusive) {
            Ok(is_replaced) => {
                self.notice_files(id, is_replaced);
                Ok(())
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound)
                    || self.state.get() != State::Running(Mode::Write) =>
            {
                Err(error)
            }
            Err(error) => Err(self.doom(error)),
        }
    }

    /// Has a writer run again if the error says that it has lost its locks or its daemon.
    #[cold]
    pub(super) fn give_way(&self, error: Error) -> Error {
        let has_lost = matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Expired);
        match self.state.get() == State::Running(Mode::Write) && has_lost {
            true => self.doom(Error::new(ErrorKind::Conflict, error.to_string())),
            false => error,
        }
    }

    /// Call after each lock. The first on a new connection always says that it was replaced.
    #[inline]
    pub(super) fn notice_files(&self, id: ObjectId, is_replaced: bool) {
        if is_replaced {
            self.notice_replacement(id);
        }
    }

    #[cold]
    fn notice_replacement(&self, id: ObjectId) {
        self.notice_connection();
        self.close_file(id);
        match self.view.find_touched(id) {
            Some(object) => object.outdate(),
            None => self.view.remove(&self.store, id),
        }
    }

    /// A link connects again only while nothing is locked for writing, so the old log is empty.
    pub(super) fn notice_connection(&self) {
        let connections = self.connections();
        if self.era.replace(connections) != connections {
            self.journal.borrow_mut().undo = None;
            self.forget_pins();
        }
    }

    #[inline]
    pub(super) fn commit_in_place_served(&mut self) -> Result<()> {
        let log = self.journal.get_mut().undo.as_mut().filter(|log| !log.is_empty());
        let (Some(link), Some(log)) = (&self.link, log) else { return Ok(()) };
        let salt = log.salt();
        let outcome = if self.notes.is_empty() {
            log.empty(&self.store);
            link.confirm(salt)
        } else {
            if self.store.medium == Medium::Pmem {
                self.store.platform.fence();
            }
            link.commit(Commit::InPlace { salt }, &self.notes).inspect(|()| log.empty(&self.store))
        };
        outcome.map_err(|failure| self.explain(failure))
    }

    pub(super) fn hand_record_over(&mut self, record: &[u8]) -> Result<()> {
        let link = self.link.as_ref().ok_or_else(|| self.refusal())?;
        let outcome = link.commit(Commit::OnDisk { record }, &self.notes);
        outcome.map_err(|failure| self.explain(failure))?;
        self.view.keep_private_pages(|_| {});
        Ok(())
    }

    #[cold]
    fn explain(&mut self, failure: Uncommitted) -> Error {
        match failure {
            Uncommitted::Refused(error) => error,
            Uncommitted::InDoubt(error) => self.abandon(error),
        }
    }

    #[inline]
    pub(super) fn release_through_link(&mut self) {
        // Others' commits reach the files alone, so no private page may outlast its lock.
        if self.view.has_private_pages() {
            self.view.drop_untouched_private_pages();
        }
        self.link.as_ref().inspect(|link| link.release_all());
    }

    /// The count of connections that its [lanes](Self::lane) belong to.
    pub fn connections(&self) -> u64 {
        self.link.as_ref().map_or(0, |link| link.connections())
    }

    /// For a daemon: the first step of a client's commit on disk.
    pub fn log_record(&mut self, record: &mut [u8]) -> Result<Range<u64>> {
        let logged = self.append(record, false);
        self.files.get_mut().clear();
        // No transaction's end will release the log's lock.
        logged.inspect_err(|_| {
            let _ = self.as_member(|member, control| {
                member.release_all(control);
                Ok(())
            });
        })
    }

    /// The other steps. After a failure the outcome is unknown until the store is recovered.
    pub fn apply_record(&mut self, positions: Range<u64>, record: &[u8]) -> Result<()> {
        let applied = self.drain_to(positions.end, Some((positions.start, record)));
        // An object may get a new file between two commits.
        self.files.get_mut().clear();
        applied
    }

    /// For a daemon, outside any transaction.
    pub fn checkpoint(&mut self) -> Result<()> {
        let emptied = self.empty_log();
        self.files.get_mut().clear();
        self.as_member(|member, control| {
            member.release_all(control);
            emptied
        })
    }
}
