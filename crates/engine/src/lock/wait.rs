//! Waiting for a lock: fairly, never for the dead, and never in a circle.
//!
//! Waiters poll, so releasing a lock is one store and a holder's death needs no wake-up call.

use super::control::{Control, mark};
use super::{Member, Stripe, token};
use crate::{Error, ErrorKind, Platform, Result, Store};
use alloc::{format, string::String, vec};
use core::sync::atomic::Ordering::*;
use perdure_format::ObjectId;

const SPIN_NS: u64 = 20_000;
const LONGEST_SLEEP_NS: u64 = 2_000_000;
/// Handing a lock to a sleeper idles it, so only those who have waited this long are owed it.
const HEIR_AFTER_NS: u64 = 300_000;
/// An heir that leaves a free lock alone for this long is dead or stopped.
const HEIR_PATIENCE_NS: u64 = 20_000_000;
/// Guests can say that they wait, but not for what, so by then a writer assumes the worst.
const GUEST_PATIENCE_NS: u64 = 250_000;

#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Object(ObjectId),
    /// Not to take, only to see its writer move on.
    Watched(ObjectId),
    Log(Stripe),
}

/// Who stands in the way, by the mark of their slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocker {
    Writer(u16),
    Reader(u16),
    Heir(u16),
    Guest,
}

pub(super) struct Wait<'a> {
    store: &'a Store,
    control: &'a Control,
    wanted: Wanted,
    stripe: Stripe,
}

impl<'a> Wait<'a> {
    #[cold]
    pub fn new(store: &'a Store, control: &'a Control, wanted: Wanted) -> Self {
        let stripe = match wanted {
            Wanted::Object(id) | Wanted::Watched(id) => Stripe::of(id),
            Wanted::Log(stripe) => stripe,
        };
        Self { store, control, wanted, stripe }
    }

    /// Repeats `attempt` until it meets nobody.
    #[cold]
    pub fn until(
        self,
        me: &mut Member,
        mut attempt: impl FnMut(&mut Member) -> Result<Option<Blocker>>,
    ) -> Result<()> {
        let slot = self.control.slot(me.slot);
        let ticket = *me.contest.ticket.get_or_insert_with(|| self.control.next_ticket());
        slot.ticket().store(ticket, SeqCst);
        slot.is_writer().store(me.contest.is_writer.into(), SeqCst);
        slot.waits_for().store(u64::from(self.stripe.0) + 1, SeqCst);
        let outcome = self.poll(me, ticket, &mut attempt);
        slot.waits_for().store(0, SeqCst);
        let _ = self.control.heir(self.stripe).compare_exchange(mark(me.slot), 0, SeqCst, Relaxed);
        outcome
    }

    fn poll(
        &self,
        me: &mut Member,
        ticket: u64,
        attempt: &mut dyn FnMut(&mut Member) -> Result<Option<Blocker>>,
    ) -> Result<()> {
        let platform = &*self.store.platform;
        let start_ns = platform.now_ns();
        let mut same_since = None;
        while let Some(blocker) = attempt(me)? {
            let waited_ns = platform.now_ns() - start_ns;
            let same_ns = match same_since {
                Some((same, since_ns)) if same == blocker => waited_ns - since_ns,
                _ => {
                    same_since = Some((blocker, waited_ns));
                    0
                }
            };
            // A holder that died or stopped while it waited still looks like part of a cycle.
            // Giving way to it unexamined would repeat for ever.
            let gives_way = self.must_give_way(me, ticket, blocker, waited_ns);
            let is_stuck = gives_way || waited_ns > SPIN_NS;
            match blocker {
                Blocker::Writer(holder) | Blocker::Reader(holder) if is_stuck => {
                    if let Some(slot) = self.control.named_slot(holder)
                        && me.repair_if_dead(self.store, self.control, slot)?
                    {
                        continue;
                    }
                }
                Blocker::Heir(heir) if same_ns > HEIR_PATIENCE_NS => {
                    let word = self.control.heir(self.stripe);
                    let _ = word.compare_exchange(heir, 0, SeqCst, Relaxed);
                    continue;
                }
                _ => {}
            }
            if waited_ns.saturating_add(me.contest.lost_ns) > self.store.settings.timeout_ns
                && !matches!(blocker, Blocker::Heir(_))
                && is_stuck
            {
                return Err(self.timed_out(blocker));
            }
            if gives_way {
                me.contest.lost_ns += waited_ns;
                let message = format!("gave way to another transaction over {}", self.what());
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            if waited_ns > HEIR_AFTER_NS && !matches!(self.wanted, Wanted::Watched(_)) {
                self.claim_inheritance(me.slot, ticket);
            }
            if waited_ns > SPIN_NS && matches!(self.wanted, Wanted::Object(_) | Wanted::Watched(_))
            {
                check_interruption(platform)?;
            }
            let sleep_ns = (waited_ns / 8).clamp(SPIN_NS, LONGEST_SLEEP_NS);
            platform.pause(if waited_ns < SPIN_NS { 0 } else { sleep_ns });
        }
        Ok(())
    }

    fn claim_inheritance(&self, me: usize, ticket: u64) {
        let heir = self.control.heir(self.stripe);
        let seen = heir.load(Relaxed);
        let older = |slot| self.control.slot(slot).ticket().load(Relaxed) <= ticket;
        if !self.control.named_slot(seen).is_some_and(older) {
            let _ = heir.compare_exchange(seen, mark(me), SeqCst, Relaxed);
        }
    }

    fn must_give_way(&self, me: &Member, ticket: u64, blocker: Blocker, waited_ns: u64) -> bool {
        if !me.contest.is_writer || me.holds_nothing() || self.stripe >= Stripe::LOG {
            return false;
        }
        match blocker {
            Blocker::Guest => {
                waited_ns > GUEST_PATIENCE_NS << me.contest.losses.min(10)
                    && me.tokens.is_taken(token::WAITING_GUESTS).unwrap_or(true)
            }
            Blocker::Heir(_) => false,
            _ => self.is_youngest_writer_in_a_cycle(me.slot, ticket),
        }
    }

    /// Follows who waits for whom, through readers and older writers only. Every cycle has a
    /// youngest writer, so exactly that one finds its way back to itself.
    fn is_youngest_writer_in_a_cycle(&self, me: usize, ticket: u64) -> bool {
        let control = self.control;
        let slots = control.slot_count();
        let (mut pending, mut seen) = (vec![me], vec![false; slots]);
        while let Some(waiter) = pending.pop() {
            let Some(stripe) = control.slot(waiter).waits_for().load(SeqCst).checked_sub(1) else {
                continue;
            };
            let stripe = Stripe((stripe as u16).min(Stripe::SYNC.0));
            let owner = control.named_slot(control.owner(stripe).load(SeqCst));
            let blocks = |&slot: &usize| match owner {
                Some(owner) if owner == waiter => {
                    slot != waiter && control.slot(slot).reads(stripe)
                }
                _ => owner == Some(slot),
            };
            for blocker in (0..slots).filter(blocks) {
                let slot = control.slot(blocker);
                if blocker == me {
                    return true;
                }
                let yields_first =
                    slot.is_writer().load(SeqCst) != 0 && slot.ticket().load(SeqCst) > ticket;
                if !yields_first && !core::mem::replace(&mut seen[blocker], true) {
                    pending.push(blocker);
                }
            }
        }
        false
    }

    fn what(&self) -> String {
        match self.wanted {
            Wanted::Object(id) | Wanted::Watched(id) => format!("object {id:?}"),
            Wanted::Log(_) => "the store's log".into(),
        }
    }

    fn timed_out(&self, blocker: Blocker) -> Error {
        let process = |holder, doing| {
            let slot = self.control.named_slot(holder).map(|slot| self.control.slot(slot));
            let id = slot.map_or(0, |slot| slot.process_id().load(Relaxed));
            match id == self.store.platform.process_id() {
                true => format!("process {id} is {doing} (this process, and perhaps this thread)"),
                false => format!("process {id} is {doing}"),
            }
        };
        let holder = match blocker {
            Blocker::Writer(holder) | Blocker::Heir(holder) => process(holder, "writing"),
            Blocker::Reader(holder) => process(holder, "reading"),
            Blocker::Guest => "a process with read-only access to the store is reading".into(),
        };
        timed_out(self.store.settings.timeout_ns, &self.what(), &holder)
    }
}

pub(super) fn check_interruption(platform: &dyn Platform) -> Result<()> {
    match platform.is_interrupted() {
        true => {
            Err(Error::new(ErrorKind::Timeout, "a wait for another transaction was interrupted"))
        }
        false => Ok(()),
    }
}

pub(super) fn timed_out(timeout_ns: u64, what: &str, holder: &str) -> Error {
    let timeout = core::time::Duration::from_nanos(timeout_ns);
    let advice = "let it finish, end it, or raise the time-out";
    Error::new(
        ErrorKind::Timeout,
        format!("waited {timeout:?} for {what}, which {holder}: {advice}"),
    )
}
