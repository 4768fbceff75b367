//! A store, and running transactions on it.

use crate::names::Resolvers;
use crate::pool::Pool;
use crate::{Error, Medium, ReadTx, Result, WriteTx};
use alloc::sync::Arc;
use core::fmt;
use perdure_engine::Mode;

/// A directory of objects, open in this process.
///
/// Any number of threads and processes may use one store at once. Clones share their mappings.
#[derive(Clone)]
pub struct Store {
    pub(crate) pool: Arc<Pool>,
    #[cfg(feature = "std")]
    pub(crate) syncer: Arc<crate::syncer::Syncer>,
}

impl Store {
    /// Opens the store in the directory `path`, making it if need be. After a crash, this or the
    /// first transaction that needs it recovers the store. `path` may also be a daemon's socket.
    /// See [`Options`](crate::Options) for more.
    #[cfg(feature = "std")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        crate::Options::new().open(path)
    }

    pub(crate) fn new(store: Arc<perdure_engine::Store>, resolvers: Resolvers) -> Result<Self> {
        let pool = Pool::new(store, resolvers);
        drop(pool.lease()?);
        Ok(Self {
            pool: Arc::new(pool),
            #[cfg(feature = "std")]
            syncer: Arc::default(),
        })
    }

    /// What the store lies on, which decides what a commit survives.
    pub fn medium(&self) -> Medium {
        self.pool.store.medium()
    }

    /// Runs `body` on one consistent state of the store. It is never run twice.
    #[inline]
    pub fn read<T>(&self, body: impl FnOnce(&mut ReadTx) -> Result<T>) -> Result<T> {
        self.try_read(body)
    }

    /// [`read`](Self::read), with an error type of your own.
    #[inline]
    pub fn try_read<T, E: From<Error>>(
        &self,
        body: impl FnOnce(&mut ReadTx) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut lease = self.pool.lease()?;
        lease.session().begin(Mode::Read)?;
        body(ReadTx::of_mut(lease.session()))
    }

    /// Runs `body` as one transaction: all of it takes effect, durably, or none of it.
    ///
    /// An error or a panic aborts it. If it has to give way to another transaction to end a
    /// deadlock, it is undone and `body` runs again.
    ///
    /// Only when the device fails during the commit itself is the outcome unknown. The error then
    /// says so, and the next transaction on those objects sees it settled either way.
    #[inline]
    pub fn write<T>(&self, body: impl FnMut(&mut WriteTx) -> Result<T>) -> Result<T> {
        self.try_write(body)
    }

    /// [`write`](Self::write), with an error type of your own.
    #[inline]
    pub fn try_write<T, E: From<Error>>(
        &self,
        mut body: impl FnMut(&mut WriteTx) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut lease = self.pool.lease()?;
        let session = lease.session();
        session.begin(Mode::Write)?;
        loop {
            let outcome = body(WriteTx::of(session)).and_then(|value| {
                session.commit()?;
                Ok(value)
            });
            if outcome.is_ok() || !session.has_lost_conflict() {
                return outcome;
            }
            session.restart(None);
        }
    }

    /// One transaction in two parts. `fill` runs once, and makes new objects and changes nothing
    /// else. `publish` may run again, and leaves those objects alone.
    pub(crate) fn fill_and_publish<T, E: From<Error>>(
        &self,
        fill: impl FnOnce(&mut WriteTx) -> Result<T, E>,
        publish: impl Fn(&mut WriteTx, &T) -> Result<()>,
    ) -> Result<T, E> {
        let mut lease = self.pool.lease()?;
        let session = lease.session();
        session.begin(Mode::Write)?;
        let (made, drafts) = (fill(WriteTx::of(session))?, session.drafts());
        while let Err(error) = publish(WriteTx::of(session), &made).and_then(|()| session.commit())
        {
            if !session.has_lost_conflict() {
                return Err(error.into());
            }
            session.restart(drafts.iter().copied());
        }
        Ok(made)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Store({}, on {})", self.pool.store.platform().location(), self.medium())
    }
}
