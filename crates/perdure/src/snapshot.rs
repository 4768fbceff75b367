//! Snapshots.

use crate::{ReadTx, Result, Store};
use alloc::boxed::Box;
use core::{fmt, ops::Deref, ops::DerefMut};
use perdure_engine::Session;

/// The whole store as it was at one moment, for as long as you like. It has every method of
/// [`ReadTx`], and blocks no writer, not even one in the same thread.
///
/// Writers keep a copy of each 4 KiB that they change for the first time, until the snapshot is
/// dropped or its process dies. If that passes [`Options::snapshot_bytes`](crate::Options), or the
/// disk is full, the snapshot expires: what it has not read yet gives
/// [`Expired`](crate::ErrorKind::Expired).
///
/// Its first read of an object waits for a writer that had the object before the snapshot was
/// taken, until that one's next change or commit. So do not take and read one inside a write.
///
/// It copies what it reads into memory. In a long scan, call [`release`](ReadTx::release) now and
/// then to give that back.
pub struct Snapshot(Box<Session>);

impl Store {
    /// Takes a snapshot, in a time that does not depend on the store's size. It holds every commit
    /// that has returned. A user who may only read the store's directory cannot take one.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut session = self.pool.new_session()?;
        session.begin_snapshot().map(|()| Snapshot(session))
    }
}

impl Deref for Snapshot {
    type Target = ReadTx;

    fn deref(&self) -> &ReadTx {
        ReadTx::of(&self.0)
    }
}

impl DerefMut for Snapshot {
    fn deref_mut(&mut self) -> &mut ReadTx {
        ReadTx::of_mut(&mut self.0)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Snapshot({})", self.0.store().platform().location())
    }
}
