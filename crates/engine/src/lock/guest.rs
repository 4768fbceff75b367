//! The locks of a reader that may not write to the store, not even to its control file.
//!
//! A guest locks an object by taking a token, which writers look for while any guest is present.
//! It cannot repair what a dead writer left either, so it applies the logs to a private mapping.

use super::control::{
    DRAINING, GATE, INCARNATION, REDO_APPLIED, REDO_UNLOCKED_TO, gate_patience_ns, marked_slot,
    owner_offset,
};
use super::membership::served_elsewhere;
use super::wait::{check_interruption, timed_out};
use super::{Stripe, token};
use crate::log::{self, Patches};
use crate::platform::{File, Open, Tokens};
use crate::{Result, Store};
use alloc::{boxed::Box, collections::BTreeSet, format};
use core::sync::atomic::{Ordering::Acquire, fence};
use perdure_format::{ObjectId, files};

pub(crate) struct Guest {
    tokens: Box<dyn Tokens>,
    control: Box<dyn File>,
    held: BTreeSet<Stripe>,
    /// What the logs say, and the incarnation and position that it holds for.
    logs: (Patches, Option<(u64, u64)>),
    /// Whether it has the token of guests that wait.
    is_waiting: bool,
    /// What the gate said when this guest last ran out of patience. It cannot clear it.
    outlasted_gate: u64,
}

impl Guest {
    pub fn join(store: &Store) -> Result<Self> {
        let platform = &*store.platform;
        let (tokens, control) =
            (platform.tokens(false)?, platform.open(files::CONTROL, Open::Read)?);
        tokens.try_take(token::GUESTS, false)?;
        // A daemon's clients do not look for guests, and their logs are not a guest's to read.
        let has_board = platform.open(files::BOARD, Open::Read).is_ok();
        if has_board || tokens.is_taken(token::DAEMON)? {
            return Err(served_elsewhere(platform));
        }
        // Members that are already there look for guests again at the next tick.
        if tokens.is_taken(token::MEMBERS)? {
            let tick = platform.tick();
            while platform.tick() == tick {
                platform.pause(500_000);
            }
        }
        let (held, logs, is_waiting, outlasted_gate) = Default::default();
        Ok(Self { tokens, control, held, logs, is_waiting, outlasted_gate })
    }

    pub fn tokens(&self) -> &dyn Tokens {
        &*self.tokens
    }

    /// Locks the object, and gives what recovery would write to it, if it has yet to run.
    pub fn share(&mut self, store: &Store, id: ObjectId) -> Result<Option<&Patches>> {
        if self.held.is_empty() {
            self.pass_gate(store)?;
        }
        let needs_logs = self.lock(store, id);
        if core::mem::take(&mut self.is_waiting) {
            self.tokens.release(token::WAITING_GUESTS)?;
        }
        Ok((needs_logs? && self.logs.0.touches(id)).then_some(&self.logs.0))
    }

    /// Lets a writer that keeps losing deadlocks finish, unless it is dead or takes too long.
    fn pass_gate(&mut self, store: &Store) -> Result<()> {
        let start_ns = store.platform.now_ns();
        loop {
            let gate = u64::from_le_bytes(self.read_control(GATE)?);
            let Some(slot) = marked_slot(gate as u16) else {
                self.outlasted_gate = 0;
                return Ok(());
            };
            if gate == self.outlasted_gate || !self.tokens.is_taken(token::slot(slot))? {
                return Ok(());
            }
            if store.platform.now_ns() - start_ns > gate_patience_ns(gate) {
                self.outlasted_gate = gate;
            }
            store.platform.pause(50_000);
        }
    }

    /// Says whether recovery has yet to run, in which case `logs` holds what it would write.
    fn lock(&mut self, store: &Store, id: ObjectId) -> Result<bool> {
        let (platform, stripe) = (&*store.platform, Stripe::of(id));
        let start_ns = platform.now_ns();
        // A newcomer lets a waiting writer go first, so that guests in relay cannot starve it.
        let mut is_newcomer = !self.held.contains(&stripe);
        loop {
            self.tokens.try_take(token::stripe(stripe), false)?;
            self.held.insert(stripe);
            let incarnation = u64::from_le_bytes(self.read_control(INCARNATION)?);
            if !self.tokens.is_taken(token::MEMBERS)? {
                if self.read_logs(
                    store,
                    &log::undo_slots(platform)?,
                    Some((incarnation, u64::MAX)),
                )? {
                    break;
                }
            } else {
                let owner = u16::from_le_bytes(self.read_control(owner_offset(stripe))?);
                let is_free = match marked_slot(owner) {
                    None => true,
                    Some(slot) if !self.tokens.is_taken(token::slot(slot))? => {
                        if self.read_logs(store, &[slot], None)? {
                            break;
                        }
                        false
                    }
                    Some(_) if owner & DRAINING == 0 => {
                        is_newcomer = false;
                        false
                    }
                    Some(_) if is_newcomer => {
                        self.held.remove(&stripe);
                        self.tokens.release(token::stripe(stripe))?;
                        false
                    }
                    Some(_) => true,
                };
                if is_free {
                    // Deferred commits are in the log alone.
                    let end = u64::from_le_bytes(self.read_control(REDO_UNLOCKED_TO)?);
                    if end <= u64::from_le_bytes(self.read_control(REDO_APPLIED)?) {
                        return Ok(false);
                    } else if self.read_logs(store, &[], Some((incarnation, end)))? {
                        break;
                    }
                }
            }
            let waited_ns = platform.now_ns() - start_ns;
            if waited_ns > store.settings.timeout_ns {
                let what = format!("object {id:?}");
                return Err(timed_out(
                    store.settings.timeout_ns,
                    &what,
                    "another process is writing",
                ));
            }
            if !self.is_waiting && self.held.iter().any(|held| *held != stripe) {
                self.is_waiting = self.tokens.try_take(token::WAITING_GUESTS, false)?;
            }
            check_interruption(platform)?;
            platform.pause((waited_ns / 8).clamp(20_000, 2_000_000));
        }
        Ok(true)
    }

    /// Says whether they could be read, which they cannot while they are being emptied.
    fn read_logs(
        &mut self,
        store: &Store,
        slots: &[usize],
        state: Option<(u64, u64)>,
    ) -> Result<bool> {
        if state.is_none() || self.logs.1 != state {
            let Some(patches) = log::unrecovered(&*store.platform, slots)? else {
                return Ok(false);
            };
            self.logs = (patches, state);
        }
        Ok(true)
    }

    pub fn release_all(&mut self) -> Result<()> {
        let held = core::mem::take(&mut self.held);
        held.into_iter().try_for_each(|stripe| self.tokens.release(token::stripe(stripe)))
    }

    fn read_control<const N: usize>(&self, at: usize) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.control.read_at(at as u64, &mut bytes)?;
        // A system call's loads acquire nothing.
        fence(Acquire);
        Ok(bytes)
    }
}
