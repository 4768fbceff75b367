//! Running an operation again, until it has run on one consistent state and had what it needs.

use super::Area;
use super::state::{self, HOLDER, LOCK_COUNT};
use super::tx::{Source, Tx, note};
use crate::{Errno, Node, Result, Volume};
use core::sync::atomic::{Ordering::*, fence};

/// After this many conflicts an operation keeps the others out.
const PATIENT_ATTEMPTS: u32 = 24;

/// What must be done before an operation is run again.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Room(Area),
    Tidying(Node),
}

impl<'v> Tx<'v> {
    pub(super) fn need_room(&mut self, area: Area) -> Errno {
        self.need = Some(Need::Room(area));
        Errno::NOT_YET
    }

    pub fn need_tidying(&mut self, node: Node) -> Errno {
        self.need = Some(Need::Tidying(node));
        Errno::NOT_YET
    }

    /// Whether all that it read was so at one moment.
    #[inline]
    fn is_consistent(&self, volume: &Volume) -> Result<bool> {
        fence(Acquire);
        let locks = state::locks(&volume.state);
        let differences = self.reads().fold(0, |all, read| {
            let version = locks[read as usize % LOCK_COUNT].load(Acquire);
            all | (note(read as usize % LOCK_COUNT, version) ^ read) | version & HOLDER
        });
        // A line that is only locked comes out as it was.
        for read in self.reads().take_while(|_| differences != 0) {
            let at = read as usize % LOCK_COUNT;
            if note(at, volume.wait_for_lock(&locks[at])?) != read {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Commits, or validates a refusal. Unless that settles the operation, makes ready for another
    /// attempt.
    fn conclude(&mut self, volume: &'v Volume, is_success: bool) -> Result<bool> {
        let is_valid = match is_success && !self.writes.is_empty() {
            true => volume.commit(self)?,
            false => self.is_consistent(volume)?,
        };
        if is_valid && self.need.is_none() && self.leftover.is_none() {
            return Ok(true);
        }
        self.follow_up(volume, is_valid, is_success)
    }

    #[cold]
    fn follow_up(&mut self, volume: &'v Volume, is_valid: bool, is_success: bool) -> Result<bool> {
        if is_valid {
            self.gate = None;
            match self.need {
                Some(Need::Room(area)) if volume.make_room(area)? => {}
                Some(Need::Room(area)) => self.full_areas |= 1 << area as u8,
                Some(Need::Tidying(node)) => volume.tidy(node)?,
                None => {
                    // The operation stands. What cannot be freed now stays listed for the next.
                    let _ = self.leftover.filter(|_| is_success).map(|node| volume.tidy(node));
                    return Ok(true);
                }
            }
        } else {
            self.conflicts += 1;
            if self.conflicts >= PATIENT_ATTEMPTS && self.gate.is_none() {
                self.gate = Some(volume.close_gate()?);
            }
            (0..self.conflicts.min(8) / 2).for_each(|_| volume.platform().pause(0));
        }
        self.clear();
        Ok(false)
    }
}

impl Volume {
    /// Runs `operation` until it has run on one consistent state, and commits it if it succeeded.
    #[inline]
    pub(crate) fn run<'v, T>(
        &'v self,
        mut operation: impl FnMut(&mut Tx<'v>) -> Result<T>,
    ) -> Result<T> {
        let mut tx = Tx::new(Source::Live(self), self.member.lane_hint().load(Relaxed).into());
        loop {
            let outcome = operation(&mut tx);
            if matches!(outcome, Err(Errno::TIMEDOUT)) || tx.conclude(self, outcome.is_ok())? {
                return outcome;
            }
        }
    }
}
