//! One collection's state, and its manners: short waits and small transactions.

use super::GcReport;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, Store, WriteTx};
use alloc::collections::{BTreeMap, BTreeSet};
use perdure_engine::{Mode, Scope};

/// How long to wait for an object while holding no other.
pub(super) const PATIENCE_NS: u64 = 2_000_000_000;
const MOST_EDITS: u64 = 1 << 16;
/// A small change dirties two pages at worst, and the step that passes the limit needs room too.
const BYTES_PER_EDIT: u64 = 16 << 10;

pub(super) struct Run<'s> {
    pub store: &'s Store,
    pub report: GcReport,
    pub obstacles: BTreeMap<ObjectId, Error>,
    /// How many changes one transaction may make.
    pub edits: u64,
}

pub(super) fn is_busy(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Conflict)
}

impl<'s> Run<'s> {
    pub fn new(store: &'s Store) -> Self {
        let limit = store.pool.store.settings().transaction_bytes;
        let edits = (limit / BYTES_PER_EDIT).clamp(1, MOST_EDITS);
        Self { store, report: GcReport::default(), obstacles: BTreeMap::new(), edits }
    }

    /// A transaction that is not run again if it loses a deadlock.
    pub fn attempt<T>(&self, body: impl FnOnce(&mut WriteTx) -> Result<T>) -> Result<T> {
        let mut lease = self.store.pool.lease()?;
        let session = lease.session();
        session.begin(Mode::Write)?;
        session.limit_waits(PATIENCE_NS, false)?;
        let value = body(WriteTx::of(session))?;
        session.limit_waits(u64::MAX, false)?;
        session.commit().map(|()| value)
    }

    /// Reads one object in a transaction of its own.
    pub fn read<T>(&self, id: ObjectId, body: impl FnOnce(Scope<'_>) -> Result<T>) -> Result<T> {
        self.store.read(|tx: &mut ReadTx| {
            tx.session.limit_waits(PATIENCE_NS, false)?;
            body(tx.session.scope(id)?)
        })
    }

    /// Says whether a transaction that failed like this is worth trying in smaller steps.
    pub fn make_smaller(&mut self, error: &Error) -> bool {
        let can =
            self.edits > 1 && matches!(error.kind(), ErrorKind::NoSpace | ErrorKind::TooLarge);
        if can {
            self.edits = (self.edits / 8).max(1);
        }
        can
    }

    /// Changes one object. `body` is told at what count of the session's edits to stop, and is run
    /// again with less if the log has no room. `None` if the object is gone, or an obstacle.
    pub fn change<T>(
        &mut self,
        id: ObjectId,
        mut body: impl FnMut(&mut WriteTx, u64) -> Result<T>,
    ) -> Option<T> {
        loop {
            let outcome = self.attempt(|tx| {
                tx.session.try_lock(id)?;
                body(tx, tx.session.edits() + self.edits)
            });
            if !outcome.as_ref().is_err_and(|error| self.make_smaller(error)) {
                return self.note(id, outcome);
            }
        }
    }

    /// Takes any failure but the object's absence for an obstacle.
    pub fn note<T>(&mut self, id: ObjectId, outcome: Result<T>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => drop(self.obstacles.entry(id).or_insert(error)),
        }
        None
    }

    pub fn shrink(&mut self, objects: &BTreeSet<ObjectId>) -> Result<()> {
        for &id in objects {
            let cut = self
                .attempt(|tx| tx.session.edit(id)?.tidy())
                .and_then(|()| self.attempt(|tx| tx.session.lower_size(id)))
                .and_then(|()| self.attempt(|tx| tx.session.cut_file(id)));
            match cut {
                Ok(bytes) => self.report.bytes_returned += bytes,
                Err(error) if error.kind() == ErrorKind::Io => return Err(error),
                // The tail can wait for the next collection.
                Err(_) => {}
            }
        }
        Ok(())
    }
}
