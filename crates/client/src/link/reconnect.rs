//! Riding out a daemon's restart.
//!
//! A transaction that has locked nothing for writing goes on: it takes its read locks again at the
//! new daemon, which lets nobody write until it has, and only then lets go of the old ones. Any
//! other is undone and run again.

use super::State;
use super::attachment::Attachment;
use crate::line::{Descriptors, Failure};
use crate::remote::MOST_TRIES;
use crate::slot::{READ, WRITE};
use crate::wire::Request;
use perdure_engine::served::board::{IDLE, READING};
use perdure_engine::{Error, Result};
use serde::de::DeserializeOwned;
use std::time::Duration;

impl State {
    pub fn attached(&mut self) -> Result<&mut Attachment> {
        let attachment = match self.attachment.take() {
            Some(attachment) => attachment,
            None => self.attach(self.shared.address.timeout)?,
        };
        Ok(self.attachment.insert(attachment))
    }

    fn attach(&mut self, limit: Duration) -> Result<Attachment> {
        for _ in 0..MOST_TRIES {
            match Attachment::new(&self.shared, self.shared.line(limit)?) {
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Ended | Failure::Unanswered) => {}
                Ok(attachment) => {
                    self.connections += 1;
                    self.files = Default::default();
                    return Ok(attachment);
                }
            }
        }
        Err(self.shared.keeps_hanging_up())
    }

    /// Runs `act` again whenever its connection ends.
    pub fn persist<T>(
        &mut self,
        mut act: impl FnMut(&mut Self) -> Result<T, Failure>,
    ) -> Result<T> {
        for _ in 0..MOST_TRIES {
            match act(self) {
                Ok(value) => return Ok(value),
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Ended | Failure::Unanswered) => self.reconnect()?,
            }
        }
        Err(self.shared.keeps_hanging_up())
    }

    /// For a request that does no harm twice.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<(T, Descriptors)> {
        let shared = self.shared.clone();
        self.persist(|state| state.attached()?.line.ask(&shared.address, request, &[]))
    }

    /// For tidying, which is not worth waiting for a daemon.
    pub fn tell_if_connected(&mut self, request: &Request) -> Result<()> {
        if self.attachment.is_none() {
            self.attachment = Some(self.attach(Duration::ZERO)?);
        }
        let shared = self.shared.clone();
        match self.attached()?.line.ask(&shared.address, request, &[]) {
            Ok(((), _)) => Ok(()),
            Err(Failure::Error(error)) => Err(error),
            Err(_) => Err(self.interrupted()),
        }
    }

    pub fn interrupted(&self) -> Error {
        let message =
            "the daemon restarted or rights changed during this transaction: run it again";
        self.contest.loss(message)
    }

    fn reconnect(&mut self) -> Result<()> {
        let Some(old) = &mut self.attachment else { return Ok(()) };
        old.line.is_broken = true;
        if self.is_writing {
            return Err(self.interrupted());
        } else if self.held.is_empty() {
            self.attachment.take().inspect(|old| old.set_state(IDLE));
            return Ok(());
        }
        old.set_state(READING);
        // The next daemon may go too. The one after it still waits for the old locks.
        for _ in 0..MOST_TRIES {
            let new = self.attach(self.shared.address.timeout)?;
            match self.move_locks_to(new) {
                Ok(()) => return Ok(()),
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Ended | Failure::Unanswered) => {}
            }
        }
        Err(self.shared.keeps_hanging_up())
    }

    fn move_locks_to(&mut self, mut new: Attachment) -> Result<(), Failure> {
        let Some(old) = &mut self.attachment else { return Ok(()) };
        let mut held = Vec::new();
        for &at in &self.held {
            let (seat, id) = (&old.seats[at as usize], old.seats[at as usize].id);
            let at = new.seat_for(id)?;
            new.show(at, READ, false);
            // A writer may be waiting for the old lock alone, so this must not wait for it.
            let is_known = match new.refresh(&self.shared, at, false) {
                Err(Failure::Error(_)) => false,
                other => other?,
            };
            if !is_known
                || new.peer_with(at, WRITE).next().is_some()
                || new.seats[at as usize].edition != seat.edition
            {
                return Err(self.interrupted().into());
            }
            new.seats[at as usize].held = READ;
            held.push(at);
        }
        old.notice_evictions();
        new.is_evicted |= old.is_evicted;
        old.release(&mut self.held);
        (self.attachment, self.held) = (Some(new), held);
        Ok(())
    }
}
