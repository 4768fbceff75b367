//! Letting transactions in under the keeper's lease, and ending it between them.
//!
//! A thread says that it is running, on a cache line of its own, and then looks at the gate. Whoever
//! ends the lease shuts the gate, and then looks at each thread. One of them sees the other.
//!
//! A watcher ends a lease that is idle or that someone waits for, so `check`, `pack` and `gc` get
//! their turn at a pool that is open. On disk there is no lease, and the gate stays open.

use crate::keeper::{Keeper, Tenure};
use crate::{lock, space::Shared};
use perdure::{Error, ErrorKind, ObjectId, Result};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::thread;
use std::time::{Duration, Instant};

const WATCH_INTERVAL: Duration = Duration::from_millis(2);
/// A running transaction may be waiting for a lock of the program's that a newcomer holds, so
/// newcomers are kept out for a time that doubles from the one to the other.
const PATIENCE: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(128)];

/// Odd while its thread is in a transaction.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Activity(AtomicU64);

impl Activity {
    pub fn is_running(&self) -> bool {
        self.0.load(SeqCst) % 2 == 1
    }

    #[inline]
    fn enter(&self) {
        self.0.store(self.0.load(Relaxed) + 1, SeqCst);
    }

    #[inline]
    pub fn leave(&self) {
        self.0.store(self.0.load(Relaxed) + 1, Release);
    }
}

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Gate {
    is_open: AtomicBool,
    /// A transaction that begins after a snapshot was taken needs a lease that knows of it.
    pin_epoch: AtomicU64,
    pub is_pinned: AtomicBool,
    /// Lanes from an earlier connection to a daemon are of no use.
    pub connections: AtomicU64,
}

impl Shared {
    #[inline]
    fn lets_in(&self) -> bool {
        self.gate.is_open.load(SeqCst)
            && self.gate.pin_epoch.load(Relaxed) == self.engine.pin_epoch()
    }

    #[inline]
    pub fn enter(&self, activity: &Activity) -> Result<()> {
        activity.enter();
        if !self.is_in_place || self.lets_in() {
            return Ok(());
        }
        activity.leave();
        self.enter_slowly(activity)
    }

    #[cold]
    fn enter_slowly(&self, activity: &Activity) -> Result<()> {
        let start = Instant::now();
        loop {
            let mut keeper = lock(&self.keeper);
            keeper.check()?;
            if keeper.tenure == Tenure::Lease && !self.lets_in() && !self.try_end_lease(&mut keeper)
            {
                let patience = keeper.patience.clamp(PATIENCE[0], PATIENCE[1]);
                if start.elapsed() < patience {
                    drop(keeper);
                    thread::yield_now();
                    continue;
                }
                keeper.patience = 2 * patience;
                self.open_gate(self.engine.pin_epoch());
            }
            if keeper.tenure == Tenure::None {
                let is_pinned = keeper.take_lease(&self.leased_objects())?;
                self.check_files(keeper.session()).inspect_err(|_| keeper.end_lease())?;
                self.gate.is_pinned.store(is_pinned, Relaxed);
                self.gate.connections.store(keeper.session().connections(), Relaxed);
                self.open_gate(keeper.session().seen_pin_epoch());
                self.lease_began.notify_one();
            }
            self.gate.connections.store(keeper.session().connections(), Relaxed);
            activity.enter();
            return Ok(());
        }
    }

    fn open_gate(&self, pin_epoch: u64) {
        self.gate.pin_epoch.store(pin_epoch, Relaxed);
        self.gate.is_open.store(true, SeqCst);
    }

    /// If it fails, the gate stays shut.
    fn try_end_lease(&self, keeper: &mut Keeper) -> bool {
        self.gate.is_open.store(false, SeqCst);
        let is_quiet = keeper.is_quiet();
        if is_quiet {
            keeper.end_lease();
        }
        is_quiet
    }

    /// Runs `act` once any lease covers `objects` too.
    pub fn when_covering<T>(
        &self,
        objects: &[ObjectId],
        act: impl FnOnce(&mut Keeper) -> T,
    ) -> Result<T> {
        let (start, timeout) = (Instant::now(), self.timeout());
        loop {
            let mut keeper = lock(&self.keeper);
            if keeper.tenure == Tenure::None
                || objects.is_empty()
                || self.try_end_lease(&mut keeper)
            {
                return Ok(act(&mut keeper));
            }
            let session = keeper.session();
            objects.iter().try_for_each(|id| session.try_lock(*id))?;
            // A snapshot that the lease knows nothing of may be reading them already.
            if session.seen_pin_epoch() == self.engine.pin_epoch() {
                self.open_gate(session.seen_pin_epoch());
                return Ok(act(&mut keeper));
            }
            drop(keeper);
            if start.elapsed() > timeout {
                let message =
                    format!("waited {timeout:?} for another thread's transaction on a pool");
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            thread::sleep(PATIENCE[0]);
        }
    }

    /// The watcher's whole life.
    pub fn watch_lease(&self) {
        let (mut keeper, mut last_count) = (lock(&self.keeper), 0);
        while !self.is_closing.load(Relaxed) {
            if keeper.tenure == Tenure::None {
                keeper = self.lease_began.wait(keeper).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let woken = self.lease_began.wait_timeout(keeper, WATCH_INTERVAL);
            keeper = woken.unwrap_or_else(PoisonError::into_inner).0;
            let count = keeper.activities.iter().map(|activity| activity.0.load(Relaxed)).sum();
            let is_idle = std::mem::replace(&mut last_count, count) == count && keeper.is_quiet();
            if keeper.tenure == Tenure::Lease
                && (is_idle || !self.gate.is_open.load(SeqCst) || keeper.session().is_waited_for())
            {
                self.try_end_lease(&mut keeper);
            }
        }
    }
}
