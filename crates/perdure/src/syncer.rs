//! The thread that syncs deferred commits.

use crate::pool::Pool;
use crate::{Error, ErrorKind, Result};
use alloc::{format, sync::Arc};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::time::Duration;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{Builder, JoinHandle};

#[derive(Default)]
pub(crate) struct Syncer {
    /// The fork count, from 1, of the process that has the thread. A fork leaves it behind.
    process: AtomicU64,
    thread: spin::mutex::SpinMutex<Option<Thread>>,
}

struct Thread {
    forks: (&'static AtomicU64, u64),
    /// Dropping the sender ends the thread.
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Syncer {
    #[inline]
    pub fn start(&self, pool: &Arc<Pool>) -> Result<()> {
        let process = pool.store.platform().forks().load(Relaxed) + 1;
        if self.process.load(Relaxed) == process || self.process.swap(process, Relaxed) == process {
            return Ok(());
        }
        self.spawn(pool.clone()).inspect_err(|_| self.process.store(0, Relaxed))
    }

    #[cold]
    fn spawn(&self, pool: Arc<Pool>) -> Result<()> {
        let (interval_ns, forks) =
            (pool.store.settings().sync_interval_ns, pool.store.platform().forks());
        if interval_ns == u64::MAX {
            return Ok(());
        }
        let (interval, (stop, stopped)) =
            (Duration::from_nanos(interval_ns.max(1_000_000)), channel());
        let spawned = Builder::new().name("perdure-sync".into()).spawn(move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                // A failure leaves the log in doubt, and the next commit that syncs reports it.
                let _ = pool.sync();
            }
        });
        let handle = spawned.map_err(|error| {
            Error::new(
                ErrorKind::Io,
                format!("cannot start the thread that syncs deferred commits: {error}"),
            )
        })?;
        *self.thread.lock() =
            Some(Thread { forks: (forks, forks.load(Relaxed)), running: Some((stop, handle)) });
        Ok(())
    }
}

/// Waits for the thread, so that the store is closed, and synced, when its last clone is dropped.
impl Drop for Thread {
    fn drop(&mut self) {
        match self.running.take() {
            Some((stop, handle)) if self.forks.0.load(Relaxed) == self.forks.1 => {
                drop(stop);
                let _ = handle.join();
            }
            inherited => core::mem::forget(inherited),
        }
    }
}
