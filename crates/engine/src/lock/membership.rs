//! Joining and leaving a store, and clearing up after members that died.

use super::control::{self, Control, MAX_SLOTS, RESERVED_SLOTS, marked_slot};
use super::wait::timed_out;
use super::{Member, Stripe, token};
use crate::log::{self, redo::Doubt};
use crate::platform::{Open, Platform, Tokens};
use crate::served::{replace::replace, takeover::Takeover};
use crate::{Error, ErrorKind, Result, Store, snapshot};
use alloc::{boxed::Box, format, vec::Vec};
use core::{mem::ManuallyDrop, sync::atomic::Ordering::*};
use perdure_format::{ObjectId, files};

/// Keeps every other session from joining or leaving.
pub(crate) struct Opening<'a>(&'a dyn Tokens);

impl<'a> Opening<'a> {
    pub fn take(platform: &dyn Platform, tokens: &'a dyn Tokens, timeout_ns: u64) -> Result<Self> {
        // A short time-out is meant for transactions, not for a neighbour's recovery.
        let timeout_ns = timeout_ns.max(5_000_000_000);
        let start_ns = platform.now_ns();
        while !tokens.try_take(token::OPENING, true)? {
            let waited_ns = platform.now_ns() - start_ns;
            if waited_ns > timeout_ns {
                let what = format!("the store at {}", platform.location());
                return Err(timed_out(timeout_ns, &what, "another process is opening or closing"));
            }
            platform.pause((waited_ns / 8).clamp(20_000, 20_000_000));
        }
        Ok(Self(tokens))
    }

    /// For a holder that lives on, and would keep everyone out if a failure went unnoticed.
    fn release(self) -> Result<()> {
        ManuallyDrop::new(self).0.release(token::OPENING)
    }
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        // Should this fail, the token goes with its holder.
        let _ = self.0.release(token::OPENING);
    }
}

/// A live session that holds locks.
#[derive(Clone, Debug)]
pub struct Holder {
    pub process_id: u64,
    pub reads: Vec<ObjectId>,
    pub writes: Vec<ObjectId>,
}

impl Member {
    pub fn join(store: &Store, control: &Control) -> Result<Self> {
        let platform = &*store.platform;
        let tokens = platform.tokens(true)?;
        let opening = Opening::take(platform, &*tokens, store.settings.timeout_ns)?;
        if !store.settings.is_daemon && tokens.is_taken(token::DAEMON)? {
            return Err(served_elsewhere(platform));
        }
        let is_first = !tokens.is_taken(token::MEMBERS)?;
        if is_first {
            recover_store(store, control)?;
        }
        tokens.try_take(token::MEMBERS, false)?;
        if is_first {
            control.incarnation().fetch_add(1, SeqCst);
        }
        let slot = claim_slot(store, control, &*tokens)?;
        control.slot(slot).in_use().store(1, SeqCst);
        control.slot(slot).process_id().store(platform.process_id(), SeqCst);
        opening.release()?;
        Ok(Self::new(tokens, slot))
    }

    /// Leaves with no lock held. The last member empties the log, so that the next finds no work.
    pub fn leave(&self, store: &Store, control: &Control) -> Result<()> {
        control.slot(self.slot).in_use().store(0, SeqCst);
        self.tokens.release(token::slot(self.slot))?;
        // Whoever is joining or leaving just now takes that duty over, or the next to open does.
        if !self.tokens.try_take(token::OPENING, true)? {
            return Ok(());
        }
        let _opening = Opening(&*self.tokens);
        let has_records = control.redo().capacity.load(SeqCst) != 0;
        if has_records && !self.tokens.is_taken(token::MEMBERS)? {
            let is_synced = control.owner(Stripe::LOG).load(SeqCst) == 0
                && control.redo().applied.load(SeqCst) == control.redo().tail.load(SeqCst);
            let doubt = if is_synced { Doubt::None } else { Doubt::MayBeUnsynced };
            log::redo::checkpoint(&*store.platform, control, doubt)?;
        }
        self.tokens.release(token::MEMBERS)
    }

    /// Says whether the slot's owner was dead.
    pub fn repair_if_dead(&self, store: &Store, control: &Control, slot: usize) -> Result<bool> {
        if slot == self.slot || self.tokens.is_taken(token::slot(slot))? {
            return Ok(false);
        }
        // Dropping a holder cannot fail. A token that stayed would make the dead owner look alive.
        let tokens = store.platform.tokens(true)?;
        if !tokens.try_take(token::slot(slot), true)? {
            return Ok(false);
        }
        repair(store, control, slot).map(|()| true)
    }

    /// Who else holds locks on any of `objects`.
    pub fn holders(&self, control: &Control, objects: &[ObjectId]) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for at in (0..control.slot_count()).filter(|at| *at != self.slot) {
            let slot = control.slot(at);
            if slot.in_use().load(SeqCst) == 0 || !self.tokens.is_taken(token::slot(at))? {
                continue;
            }
            let owns = |id| marked_slot(control.owner(Stripe::of(id)).load(SeqCst)) == Some(at);
            let held = objects.iter().copied().filter(|&id| owns(id) || slot.reads(Stripe::of(id)));
            let (writes, reads): (Vec<_>, Vec<_>) = held.partition(|&id| owns(id));
            if !(writes.is_empty() && reads.is_empty()) {
                holders.push(Holder { process_id: slot.process_id().load(SeqCst), reads, writes });
            }
        }
        Ok(holders)
    }
}

/// The first member trusts nothing in the control file: the machine may have lost power since.
fn recover_store(store: &Store, control: &Control) -> Result<()> {
    let platform = &*store.platform;
    platform.open(files::CONTROL, Open::Write)?.reserve(control::file_bytes(RESERVED_SLOTS))?;
    if control.settled().load(SeqCst) == 0 {
        platform.sync_directory("")?;
        control.settled().store(1, SeqCst);
    }
    // Both kinds of log are looked for, since the store may have been copied from another medium.
    for slot in log::undo_slots(platform)? {
        log::undo::recover(platform, slot)?;
    }
    let takeover = Takeover::begin(platform)?;
    log::redo::checkpoint(platform, control, Doubt::MayBeUnsynced)?;
    control.reset();
    let Some(mut takeover) = takeover else { return Ok(()) };
    takeover.end_writers(platform, store.settings.patience_ns)?;
    if store.settings.is_daemon {
        // Readers may be waiting to go on with this daemon.
        *store.takeover.lock() = Some(takeover);
        return Ok(());
    }
    let overdue = takeover.end_readers(platform, store.settings.patience_ns)?;
    overdue.into_iter().try_for_each(|id| replace(platform, id))?;
    takeover.finish(platform)?;
    platform.remove(files::BOARD)
}

pub(super) fn served_elsewhere(platform: &dyn Platform) -> Error {
    let message = format!(
        "a daemon has the store at {}, or has left clients in it: open its socket instead",
        platform.location()
    );
    Error::new(ErrorKind::PermissionDenied, message)
}

impl Store {
    /// Keeps every other process out for as long as the tokens are kept. Call before any session.
    pub fn become_daemon(&self) -> Result<Box<dyn Tokens>> {
        let platform = &*self.platform;
        let tokens = platform.tokens(true)?;
        let opening = Opening::take(platform, &*tokens, self.settings.timeout_ns)?;
        let why = if !tokens.try_take(token::DAEMON, true)? {
            "another daemon serves it"
        } else if tokens.is_taken(token::MEMBERS)? || tokens.is_taken(token::GUESTS)? {
            "a process has its directory open: close that first, and open it again afterwards"
        } else if tokens.is_taken(token::VOLUMES)? {
            "one of its volumes is in use: end what uses it, or give it a store of its own"
        } else {
            opening.release()?;
            return Ok(tokens);
        };
        let message = format!("cannot serve the store at {}: {why}", platform.location());
        Err(Error::new(ErrorKind::AlreadyExists, message))
    }

    /// For a daemon, after its first session: the readers that an earlier daemon left.
    pub fn takeover(&self) -> Option<Takeover> {
        self.takeover.lock().take()
    }
}

/// Called with the dead slot's token held.
fn repair(store: &Store, control: &Control, slot: usize) -> Result<()> {
    if control.slot(slot).in_use().load(SeqCst) == 0 {
        return Ok(());
    }
    let failed = |error: Error| error.context("cannot finish what a failed writer left");
    log::undo::recover(&*store.platform, slot).map_err(failed)?;
    if marked_slot(control.owner(Stripe::LOG).load(SeqCst)) == Some(slot) {
        log::redo::adopt(&*store.platform, control).map_err(failed)?;
    }
    control.redo().make_urgent();
    if control.has_pin(slot) {
        control.release_pin(slot);
        // What stays only takes space, until the next sweep.
        let _ = snapshot::sweep(&*store.platform, control);
    }
    control.release_all(slot);
    Ok(())
}

fn claim_slot(store: &Store, control: &Control, tokens: &dyn Tokens) -> Result<usize> {
    let count = control.slot_count();
    let in_use = |slot: &usize| control.slot(*slot).in_use().load(SeqCst) != 0;
    for slot in (0..count).filter(|slot| !in_use(slot)).chain((0..count).filter(in_use)) {
        if tokens.try_take(token::slot(slot), true)? {
            repair(store, control, slot)?;
            return Ok(slot);
        }
    }
    if count == MAX_SLOTS || !tokens.try_take(token::slot(count), true)? {
        let message = format!("{count} threads and processes have the store open: close some");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    if count >= RESERVED_SLOTS {
        let file = store.platform.open(files::CONTROL, Open::Write)?;
        file.reserve(control::file_bytes(count + 1))?;
    }
    control.slot(count).clear();
    control.set_slot_count(count + 1);
    Ok(count)
}
