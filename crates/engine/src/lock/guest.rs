//! The locks of a reader that may not write to the store, not even to its control file.
//!
//! A guest locks an object by taking a token, which writers look for while any guest is present.
//! It cannot repair what a dead writer left either, so it applies the logs to a private mapping.

use super::control::{DRAINING, INCARNATION, marked_slot, owner_offset};
use super::wait::timed_out;
use super::{Stripe, token};
use crate::log::{self, Patches};
use crate::platform::{File, Open, Tokens};
use crate::{Result, Store};
use alloc::{boxed::Box, collections::BTreeSet, format};
use perdure_format::{ObjectId, files};

pub(crate) struct Guest {
    tokens: Box<dyn Tokens>,
    control: Box<dyn File>,
    held: BTreeSet<Stripe>,
    /// What the logs say, and the incarnation it holds for while the store has no member.
    logs: (Patches, Option<u64>),
}

impl Guest {
    pub fn join(store: &Store) -> Result<Self> {
        let platform = &*store.platform;
        let (tokens, control) =
            (platform.tokens(false)?, platform.open(files::CONTROL, Open::Read)?);
        tokens.try_take(token::GUESTS, false)?;
        // Members that are already there look for guests again at the next tick.
        if tokens.is_taken(token::MEMBERS)? {
            let tick = platform.tick();
            while platform.tick() == tick {
                platform.pause(500_000);
            }
        }
        Ok(Self { tokens, control, held: BTreeSet::new(), logs: Default::default() })
    }

    pub fn tokens(&self) -> &dyn Tokens {
        &*self.tokens
    }

    /// Locks the object, and gives what recovery would write to it, if it has yet to run.
    pub fn share(&mut self, store: &Store, id: ObjectId) -> Result<Option<&Patches>> {
        let (platform, stripe) = (&*store.platform, Stripe::of(id));
        let start_ns = platform.now_ns();
        // A newcomer lets a waiting writer go first, so that guests in relay cannot starve it.
        let mut is_newcomer = !self.held.contains(&stripe);
        loop {
            self.tokens.try_take(token::stripe(stripe), false)?;
            self.held.insert(stripe);
            let incarnation = u64::from_le_bytes(self.read_control(INCARNATION)?);
            if !self.tokens.is_taken(token::MEMBERS)? {
                if self.logs.1 == Some(incarnation) {
                    break;
                }
                if let Some(patches) = log::unrecovered(platform, &log::undo_slots(platform)?)? {
                    self.logs = (patches, Some(incarnation));
                    break;
                }
            } else {
                let owner = u16::from_le_bytes(self.read_control(owner_offset(stripe))?);
                let Some(slot) = marked_slot(owner) else { return Ok(None) };
                if !self.tokens.is_taken(token::slot(slot))? {
                    if let Some(patches) = log::unrecovered(platform, &[slot])? {
                        self.logs = (patches, None);
                        break;
                    }
                } else if owner & DRAINING == 0 {
                    is_newcomer = false;
                } else if is_newcomer {
                    self.held.remove(&stripe);
                    self.tokens.release(token::stripe(stripe))?;
                } else {
                    return Ok(None);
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
            platform.pause((waited_ns / 8).clamp(20_000, 2_000_000));
        }
        Ok(self.logs.0.touches(id).then_some(&self.logs.0))
    }

    pub fn release_all(&mut self) -> Result<()> {
        let held = core::mem::take(&mut self.held);
        held.into_iter().try_for_each(|stripe| self.tokens.release(token::stripe(stripe)))
    }

    fn read_control<const N: usize>(&self, at: usize) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.control.read_at(at as u64, &mut bytes)?;
        Ok(bytes)
    }
}
