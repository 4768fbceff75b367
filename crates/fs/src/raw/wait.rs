//! Waiting for others, and taking over from those that have died.

use super::state::{self, GATE, HOLDER, SYNCING};
use crate::{Errno, Result, Volume};
use core::sync::atomic::{AtomicU64, Ordering::*};

const SPINS: u32 = 100;
const LONGEST_PAUSE_NS: u64 = 1_000_000;
/// A sync may have much to write, so its lock gets this many time-outs.
const SYNC_PATIENCE: u64 = 20;

pub(super) struct Wait<'v> {
    volume: &'v Volume,
    rounds: u32,
    since_ns: u64,
    limit_ns: u64,
}

impl<'v> Wait<'v> {
    pub fn new(volume: &'v Volume) -> Self {
        Self { volume, rounds: 0, since_ns: 0, limit_ns: volume.store.settings().timeout_ns }
    }

    /// Says whether it has been long enough to ask if the other is alive.
    pub fn pause(&mut self) -> Result<bool> {
        let platform = self.volume.platform();
        self.rounds = self.rounds.saturating_add(1);
        if self.rounds < SPINS {
            platform.pause(0);
            return Ok(false);
        }
        let now_ns = platform.now_ns();
        if self.rounds == SPINS {
            self.since_ns = now_ns;
            return Ok(true);
        }
        let waited_ns = now_ns.saturating_sub(self.since_ns);
        if waited_ns > self.limit_ns {
            return Err(Errno::TIMEDOUT);
        }
        platform.pause((waited_ns / 4).clamp(10_000, LONGEST_PAUSE_NS));
        Ok(true)
    }
}

/// One of the locks in the shared state. What each guards can be done again from its start.
pub(crate) struct Held<'v>(&'v AtomicU64);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

impl Volume {
    pub(crate) fn hold(&self, lock: usize) -> Result<Held<'_>> {
        self.hold_unless(lock, || false)?.ok_or(Errno::IO)
    }

    /// `None` if the lock has become needless meanwhile.
    pub(super) fn hold_unless(
        &self,
        lock: usize,
        is_needless: impl Fn() -> bool,
    ) -> Result<Option<Held<'_>>> {
        let (word, token, mut wait) = (self.state.word(lock), self.token()?, Wait::new(self));
        if lock == SYNCING {
            wait.limit_ns = wait.limit_ns.saturating_mul(SYNC_PATIENCE);
        }
        while !is_needless() {
            match word.compare_exchange(0, token, SeqCst, SeqCst) {
                Ok(_) => return Ok(Some(Held(word))),
                Err(holder) => self.wait_for_holder(word, holder, &mut wait)?,
            }
        }
        Ok(None)
    }

    pub(super) fn wait_for_holder(
        &self,
        word: &AtomicU64,
        holder: u64,
        wait: &mut Wait<'_>,
    ) -> Result<()> {
        if wait.pause()? && word.load(SeqCst) == holder && !self.is_alive(holder)? {
            let _ = word.compare_exchange(holder, 0, SeqCst, Relaxed);
        }
        Ok(())
    }

    /// Until the result is dropped, what is stored is whole, and nobody else changes it.
    ///
    /// A committer takes its lane and then looks at the gate, so one of the two sees the other.
    pub(crate) fn close_gate(&self) -> Result<Held<'_>> {
        let gate = self.hold(GATE)?;
        for lane in 0..self.superblock.lanes {
            let mut wait = Wait::new(self);
            while state::lane(&self.state, lane).owner.load(SeqCst) != 0 {
                if wait.pause()? {
                    self.repair_if_dead(lane)?;
                }
            }
        }
        Ok(gate)
    }

    /// Gives the lock's version once it is free.
    #[cold]
    pub(super) fn wait_for_lock(&self, lock: &AtomicU64) -> Result<u64> {
        let mut wait = Wait::new(self);
        loop {
            let version = lock.load(Acquire);
            let Some(lane) = (version & HOLDER).checked_sub(1) else { return Ok(version) };
            if lane as usize >= self.superblock.lanes {
                return Err(Errno::IO);
            }
            if wait.pause()? {
                self.repair_if_dead(lane as usize)?;
            }
        }
    }
}
