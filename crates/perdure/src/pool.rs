//! Lends sessions to threads. A thread keeps coming back to the same one, whose mappings are warm,
//! and there are only as many as have ever been needed at once.

use crate::names::Resolvers;
use crate::{Error, ErrorKind, Result};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_engine::{Session, Store};
use spin::mutex::{SpinMutex, SpinMutexGuard};

const KEPT_SESSIONS: usize = 256;

#[derive(Default)]
#[repr(align(128))]
struct Berth {
    session: SpinMutex<Option<Box<Session>>>,
    borrower: AtomicU64,
}

pub(crate) struct Pool {
    pub store: Arc<Store>,
    resolvers: Arc<Resolvers>,
    berths: Vec<Berth>,
}

/// Aborts the session's transaction when dropped, so also on a panic.
pub(crate) enum Lease<'p> {
    Kept(SpinMutexGuard<'p, Option<Box<Session>>>, &'p AtomicU64),
    /// For one transaction, while every berth is taken.
    Passing(Option<Box<Session>>),
}

impl Pool {
    pub fn new(store: Arc<Store>, resolvers: Resolvers) -> Self {
        let berths = (0..KEPT_SESSIONS).map(|_| Berth::default()).collect();
        Self { store, resolvers: Arc::new(resolvers), berths }
    }

    #[inline(always)]
    pub fn lease(&self) -> Result<Lease<'_>> {
        let (thread, usual) = thread::recall();
        self.lease_to(thread, usual)
    }

    /// A session that is the caller's own, until it is [given back](Self::give_back).
    #[inline]
    pub fn take_out(&self) -> Result<Box<Session>> {
        let taken = self.lease_to(0, thread::recall().1)?.slot().take();
        taken.map_or_else(|| self.new_session(), Ok)
    }

    #[inline]
    pub fn give_back(&self, mut session: Box<Session>) {
        session.abort();
        for at in [thread::recall().1].into_iter().chain(0..KEPT_SESSIONS) {
            if let Some(mut berth) = self.berths[at].session.try_lock().filter(|it| it.is_none()) {
                *berth = Some(session);
                return thread::remember(at);
            }
        }
    }

    /// This locks no object, so it may go on beside the thread's own transaction.
    pub fn sync(&self) -> Result<()> {
        // Not in the first berth, which would cost a writer its warm session.
        self.lease_to(0, KEPT_SESSIONS - 1)?.session().drain_log()
    }

    #[inline(always)]
    fn lease_to(&self, thread: u64, usual: usize) -> Result<Lease<'_>> {
        let mut lease = match self.take(usual, thread) {
            Some(lease) => lease,
            None => self.take_another(thread)?,
        };
        // `mem::swap` can leave a snapshot's session here.
        if !lease.slot().as_mut().is_some_and(|it| it.is_usable() && !it.is_snapshot()) {
            self.renew(lease.slot())?;
        }
        Ok(lease)
    }

    #[inline]
    fn take(&self, at: usize, thread: u64) -> Option<Lease<'_>> {
        let berth = self.berths.get(at)?;
        let guard = berth.session.try_lock()?;
        berth.borrower.store(thread, Relaxed);
        Some(Lease::Kept(guard, &berth.borrower))
    }

    #[cold]
    fn take_another(&self, thread: u64) -> Result<Lease<'_>> {
        if thread != 0 && self.berths.iter().any(|berth| berth.borrower.load(Relaxed) == thread) {
            let message = "this thread is in a transaction on this store already, and a second \
                           would wait for the first: use the one you have";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let found = (0..KEPT_SESSIONS)
            .find_map(|at| self.take(at, thread).inspect(|_| thread::remember(at)));
        Ok(found.unwrap_or(Lease::Passing(None)))
    }

    #[cold]
    fn renew(&self, slot: &mut Option<Box<Session>>) -> Result<()> {
        *slot = None;
        *slot = Some(self.new_session()?);
        Ok(())
    }

    pub fn new_session(&self) -> Result<Box<Session>> {
        Session::new(self.store.clone(), self.resolvers.clone()).map(Box::new)
    }
}

impl Lease<'_> {
    #[inline]
    fn slot(&mut self) -> &mut Option<Box<Session>> {
        match self {
            Self::Kept(slot, _) => slot,
            Self::Passing(slot) => slot,
        }
    }

    #[inline]
    pub fn session(&mut self) -> &mut Session {
        self.slot().as_mut().expect("a lease is given out with a session")
    }
}

impl Drop for Lease<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(session) = self.slot() {
            session.abort();
        }
        if let Self::Kept(_, borrower) = self {
            borrower.store(0, Relaxed);
        }
    }
}

#[cfg(feature = "std")]
mod thread {
    use super::{AtomicU64, Relaxed};
    use core::cell::Cell;

    std::thread_local!(static THIS: Cell<(u64, usize)> = const { Cell::new((0, 0)) });

    /// A number for this thread, and the berth it used last.
    #[inline]
    pub fn recall() -> (u64, usize) {
        static THREADS: AtomicU64 = AtomicU64::new(1);
        if THIS.get().0 == 0 {
            THIS.set((THREADS.fetch_add(1, Relaxed), 0));
        }
        THIS.get()
    }

    pub fn remember(berth: usize) {
        THIS.set((THIS.get().0, berth));
    }
}

#[cfg(not(feature = "std"))]
mod thread {
    pub fn recall() -> (u64, usize) {
        (0, 0)
    }

    pub fn remember(_: usize) {}
}
