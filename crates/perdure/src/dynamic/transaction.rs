//! A transaction that its caller begins and ends, where a closure cannot span it.

use crate::{ReadTx, Result, Store, WriteTx};
use alloc::boxed::Box;
use perdure_engine::{Mode, Session};

/// Aborts when it is dropped. A thread may have several, and can then wait for itself.
pub struct Transaction {
    store: Store,
    /// Absent only while it is dropped.
    session: Option<Box<Session>>,
}

impl Transaction {
    /// Has not begun yet. It can begin again each time it has ended.
    pub fn new(store: &Store) -> Result<Self> {
        Ok(Self { session: Some(store.pool.take_out()?), store: store.clone() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Aborts what was running, and begins.
    #[inline]
    pub fn begin(&mut self, mode: Mode) -> Result<()> {
        self.session().abort();
        if !self.session().is_usable() {
            self.session = Some(self.store.pool.new_session()?);
        }
        self.session().begin(mode)
    }

    /// Makes the running transaction's commit a [deferred](Store::write_deferred) one.
    pub fn defer(&mut self) -> Result<()> {
        self.store.start_syncing()?;
        self.session().defer_sync();
        Ok(())
    }

    #[inline]
    pub fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("it is taken only when the transaction is dropped")
    }

    #[inline]
    pub fn reader(&mut self) -> &mut ReadTx {
        ReadTx::of_mut(self.session())
    }

    /// Its changes fail unless the transaction began as one that writes.
    #[inline]
    pub fn writer(&mut self) -> &mut WriteTx {
        WriteTx::of(self.session())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let Some(session) = self.session.take() {
            self.store.pool.give_back(session);
        }
    }
}
