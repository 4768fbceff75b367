//! The thread that finishes a takeover, reviews rights, and sweeps.

use crate::life::die;
use crate::state::State;
use crate::{Daemon, lock};
use perdure::Result;
use perdure_engine::served::takeover::Takeover;
use std::time::{Duration, Instant};
use std::{sync::PoisonError, thread};

/// A process closes its sockets and its tokens in no set order.
const SWEEP_DELAY: Duration = Duration::from_millis(200);
const GLANCE_NS: u64 = 20_000_000;

impl Daemon {
    pub(crate) fn do_chores(&self) {
        if let Some(takeover) = self.engine.takeover() {
            self.outwait_readers(takeover).unwrap_or_else(|error| die(error));
        }
        self.state().is_taking_over = false;
        loop {
            let is_idle = |state: &mut State| !state.needs_review && !state.needs_sweep;
            let state = self.chores.wait_while(self.state(), is_idle);
            let needs_review =
                std::mem::take(&mut state.unwrap_or_else(PoisonError::into_inner).needs_review);
            if !needs_review {
                thread::sleep(SWEEP_DELAY);
            }
            let _running = self.running.read();
            if let Err(error) = if needs_review { self.review() } else { self.sweep() } {
                self.log.note(error);
            }
        }
    }

    /// It waits a little at a time, since a stop must not wait for readers that need a daemon.
    fn outwait_readers(&self, mut takeover: Takeover) -> Result<()> {
        let (start, patience) = (Instant::now(), self.config.patience);
        loop {
            let _running = self.running.read();
            let overdue = takeover.end_readers(self.platform(), GLANCE_NS)?;
            if overdue.is_empty() || start.elapsed() > patience {
                self.replace(&lock(&self.surgery), overdue, None, &[], |_, _| {})?;
                return takeover.finish(self.platform());
            }
        }
    }

    /// Removes what dead clients left.
    pub(crate) fn sweep(&self) -> Result<()> {
        self.state().needs_sweep = false;
        perdure_engine::sweep_files(self.platform(), &|token| {
            self.is_taken(&self.state(), token, None)
        })?;
        let (_surgery, mut state) = (lock(&self.surgery), self.state());
        if self.is_untidy(&state) { self.compact(&mut state) } else { Ok(()) }
    }
}
