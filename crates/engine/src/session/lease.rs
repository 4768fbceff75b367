//! A *lease*: a transaction that is kept running for its locks, while its owner changes the objects
//! by other means than an [`Editor`], such as [lanes](super::lane) or plain stores and flushes.
//!
//! Such changes cannot be worked out afterwards for a snapshot. So a lease looks for pins once, with
//! all its locks held, and a later snapshot waits until it ends, and has all of it.

use super::{Mode, Session, State};
use crate::{Editor, Result, Scope};

impl Session {
    /// Looks for pins for the last time in this transaction, which may then lock only objects that
    /// it makes. Says whether there are any, and so whether [`Editor::save_for_snapshots`] is needed.
    pub fn freeze_pins(&self) -> bool {
        let is_pinned = self.notice_pins();
        self.pins.is_frozen.set(true);
        is_pinned
    }

    /// Commits what has changed so far, and goes on with the same locks. After a failure the
    /// transaction is still there, to abort or to [revert](Self::revert).
    pub fn settle(&mut self) -> Result<()> {
        self.check_writing()?;
        if self.has_changes() {
            self.make_durable().map_err(|error| self.doom(error))?;
        }
        self.let_go();
        Ok(())
    }

    /// Undoes what has changed since the transaction began or settled, and goes on with the same
    /// locks. An object whose lock was refused must not be asked for again.
    pub fn revert(&mut self) {
        if self.state.get() != State::Idle {
            self.roll_back(None);
            self.let_go();
            self.failure.take();
            self.state.set(State::Running(Mode::Write));
        }
    }

    /// Whether a commit of this session has failed in a way that leaves its outcome unknown.
    pub fn is_in_doubt(&mut self) -> bool {
        self.is_in_doubt
            || !self.is_usable()
            || self.link.as_ref().is_some_and(|it| it.has_hung_up())
    }

    /// Whether anyone may be waiting for one of the transaction's write locks.
    pub fn is_waited_for(&self) -> bool {
        if let Some(link) = &self.link {
            return link.is_waited_for();
        }
        self.as_member(|member, control| member.is_waited_for(&self.store, control)).unwrap_or(true)
    }

    /// The store's [count of pins](crate::Store::pin_epoch) when this session last looked for them.
    pub fn seen_pin_epoch(&self) -> u64 {
        self.pins.epoch.get()
    }
}

impl Editor<'_> {
    /// Call before changing bytes by other means, if there are pins.
    pub fn save_for_snapshots(&mut self, offset: u64, length: u64) -> Result<()> {
        let scope = self.scope();
        scope.bytes(offset, length)?;
        scope.session.save_for_pins(scope.object, &(offset..offset + length))
    }
}

impl Scope<'_> {
    /// Whether the object's file is known to hold what this shows, once the log is drained.
    pub fn mirrors_file(self) -> bool {
        self.object.is_reusable.get()
    }
}
