//! The locks of a session that has a slot in the control file.

use super::control::{Control, DRAINING, gate_patience_ns, mark};
use super::wait::{Blocker, Wait, Wanted};
use super::{Stripe, token};
use crate::platform::Tokens;
use crate::{Result, Store};
use alloc::{boxed::Box, vec::Vec};
use core::sync::atomic::Ordering::*;
use perdure_format::ObjectId;

/// After this many lost deadlocks a writer holds new transactions back until it is done.
const LOSSES_BEFORE_GATE: u32 = 4;

pub(crate) struct Member {
    pub(super) tokens: Box<dyn Tokens>,
    pub(super) slot: usize,
    shared: Vec<Stripe>,
    exclusive: Vec<Stripe>,
    /// Whether there were guests, and the tick at which that was asked.
    guests: (bool, Option<u64>),
    pub(super) contest: Contest,
}

/// What a transaction carries from one attempt to the next.
#[derive(Default)]
pub(super) struct Contest {
    pub is_writer: bool,
    /// Taken at the first wait. The lower it is, the older the transaction.
    pub ticket: Option<u64>,
    pub losses: u32,
    /// The time spent in and after waits that ended in a loss. It counts towards the time-out.
    pub lost_ns: u64,
}

impl Member {
    pub(super) fn new(tokens: Box<dyn Tokens>, slot: usize) -> Self {
        let (shared, exclusive, guests, contest) = Default::default();
        Self { tokens, slot, shared, exclusive, guests, contest }
    }

    pub fn slot(&self) -> usize {
        self.slot
    }

    pub fn tokens(&self) -> &dyn Tokens {
        &*self.tokens
    }

    #[inline]
    pub fn begin(&mut self, is_writer: bool) {
        self.contest = Contest { is_writer, ..Contest::default() };
    }

    /// Prepares another attempt after a conflict, with no lock held.
    pub fn back_off(&mut self, store: &Store, control: &Control) {
        self.contest.losses += 1;
        let losses = self.contest.losses;
        if losses >= LOSSES_BEFORE_GATE {
            let patience_ms = 1u64 << losses.min(10);
            let gate = patience_ms << 16 | u64::from(mark(self.slot));
            let _ = control.gate().compare_exchange(0, gate, SeqCst, Relaxed);
        }
        let pause_ns = if losses == 1 { 0 } else { 20_000 * u64::from(losses.min(50)) };
        self.contest.lost_ns += pause_ns;
        store.platform.pause(pause_ns);
    }

    #[inline]
    pub(super) fn holds_nothing(&self) -> bool {
        self.shared.is_empty() && self.exclusive.is_empty()
    }

    #[inline]
    pub fn share(&mut self, store: &Store, control: &Control, id: ObjectId) -> Result<()> {
        let stripe = Stripe::of(id);
        if control.slot(self.slot).reads(stripe) || self.owns(control, stripe) {
            return Ok(());
        }
        self.pass_gate(store, control);
        if self.try_share(control, stripe).is_some() {
            let wanted = Wanted::Object(id);
            Wait::new(store, control, wanted)
                .until(self, |me| Ok(me.try_share(control, stripe)))?;
        }
        Ok(())
    }

    #[inline]
    pub fn exclude(&mut self, store: &Store, control: &Control, id: ObjectId) -> Result<()> {
        let (stripe, wanted) = (Stripe::of(id), Wanted::Object(id));
        if self.owns(control, stripe) {
            return Ok(());
        }
        self.pass_gate(store, control);
        if self.try_own(control, stripe).is_some() {
            Wait::new(store, control, wanted).until(self, |me| Ok(me.try_own(control, stripe)))?;
        }
        // From here on no new reader gets in. A failure dooms the transaction, so nothing is
        // written under a lock that is owned but not drained.
        if self.reader(control, stripe).is_some() {
            Wait::new(store, control, wanted).until(self, |me| Ok(me.reader(control, stripe)))?;
        }
        if self.has_guests(store)? && self.guest(control, stripe)?.is_some() {
            Wait::new(store, control, wanted).until(self, |me| me.guest(control, stripe))?;
        }
        Ok(())
    }

    /// Like `exclude`, but a failure leaves no lock half taken, so the transaction can go on.
    pub fn try_exclude(&mut self, store: &Store, control: &Control, id: ObjectId) -> Result<()> {
        let held = self.exclusive.len();
        self.exclude(store, control, id).inspect_err(|_| {
            self.exclusive.drain(held..).for_each(|it| control.owner(it).store(0, Release));
        })
    }

    /// Shortens the transaction's waits. With `gives_way` it is the one to lose any deadlock.
    pub fn limit_waits(&mut self, store: &Store, patience_ns: u64, gives_way: bool) {
        self.contest.lost_ns = store.settings.timeout_ns.saturating_sub(patience_ns);
        self.contest.ticket = gives_way.then_some(u64::MAX);
    }

    /// Takes one of the redo log's locks, under which no object's is ever waited for. Gives up and
    /// says `false` once there is no need.
    pub fn lock_log(
        &mut self,
        store: &Store,
        control: &Control,
        stripe: Stripe,
        is_needless: impl Fn(&Control) -> bool,
    ) -> Result<bool> {
        let attempt =
            |me: &mut Self| if is_needless(control) { None } else { me.try_own(control, stripe) };
        if attempt(self).is_some() {
            Wait::new(store, control, Wanted::Log(stripe)).until(self, |me| Ok(attempt(me)))?;
        }
        Ok(self.owns(control, stripe))
    }

    pub fn unlock_log(&mut self, control: &Control, stripe: Stripe) {
        if self.exclusive.pop_if(|last| *last == stripe).is_some() {
            control.owner(stripe).store(0, Release);
        }
    }

    /// Waits until the object has no writer that is unaware of the pins up to `epoch`.
    pub fn outwait(
        &mut self,
        store: &Store,
        control: &Control,
        id: ObjectId,
        epoch: u64,
    ) -> Result<()> {
        let unaware = || {
            let owner = control.owner(Stripe::of(id)).load(SeqCst);
            let slot = control.slot(control.named_slot(owner)?);
            (slot.seen_epoch().load(SeqCst) < epoch).then_some(Blocker::Writer(owner))
        };
        if unaware().is_some() {
            Wait::new(store, control, Wanted::Watched(id)).until(self, |_| Ok(unaware()))?;
        }
        Ok(())
    }

    /// Guests cannot say what they wait for, so any guest may be waiting.
    pub fn is_waited_for(&mut self, store: &Store, control: &Control) -> Result<bool> {
        let waits = |slot| {
            let wanted = control.slot(slot).waits_for().load(SeqCst).checked_sub(1);
            wanted.is_some_and(|it| self.owns(control, Stripe((it as u16).min(Stripe::SYNC.0))))
        };
        Ok((0..control.slot_count()).any(waits) || self.has_guests(store)?)
    }

    #[inline]
    pub fn release_all(&mut self, control: &Control) {
        while let Some(stripe) = self.exclusive.pop() {
            control.owner(stripe).store(0, Release);
        }
        while let Some(stripe) = self.shared.pop() {
            control.slot(self.slot).read_bit(stripe).0.store(0, Release);
        }
        if self.contest.losses >= LOSSES_BEFORE_GATE {
            let mine = |gate| (gate as u16 == mark(self.slot)).then_some(0);
            let _ = control.gate().fetch_update(SeqCst, Relaxed, mine);
        }
    }

    #[inline]
    fn owns(&self, control: &Control, stripe: Stripe) -> bool {
        control.owner(stripe).load(Relaxed) == mark(self.slot)
    }

    #[inline]
    fn pass_gate(&self, store: &Store, control: &Control) {
        if control.gate().load(Relaxed) != 0 && self.holds_nothing() {
            self.wait_at_gate(store, control);
        }
    }

    /// The gate only delays: a holder that outlasts its patience may be dead, and loses it.
    #[cold]
    fn wait_at_gate(&self, store: &Store, control: &Control) {
        let gate = control.gate().load(Relaxed);
        let deadline_ns = store.platform.now_ns() + gate_patience_ns(gate);
        while gate != 0 && gate as u16 != mark(self.slot) && control.gate().load(Relaxed) == gate {
            if store.platform.now_ns() > deadline_ns {
                let _ = control.gate().compare_exchange(gate, 0, SeqCst, Relaxed);
            }
            store.platform.pause(50_000);
        }
    }

    #[inline]
    fn other_heir(&self, control: &Control, stripe: Stripe) -> Option<Blocker> {
        let heir = control.heir(stripe).load(Relaxed);
        (heir != 0 && heir != mark(self.slot)).then_some(Blocker::Heir(heir))
    }

    #[inline]
    fn try_share(&mut self, control: &Control, stripe: Stripe) -> Option<Blocker> {
        let owner = control.owner(stripe);
        match owner.load(Relaxed) {
            0 => {}
            writer => return Some(Blocker::Writer(writer)),
        }
        if let heir @ Some(_) = self.other_heir(control, stripe) {
            return heir;
        }
        let (word, bit) = control.slot(self.slot).read_bit(stripe);
        let before = word.load(Relaxed);
        word.store(before | bit, SeqCst);
        match owner.load(SeqCst) {
            0 => {
                self.shared.push(stripe);
                None
            }
            writer => {
                word.store(before, Release);
                Some(Blocker::Writer(writer))
            }
        }
    }

    #[inline]
    fn try_own(&mut self, control: &Control, stripe: Stripe) -> Option<Blocker> {
        let owner = control.owner(stripe);
        match owner.load(Relaxed) {
            0 => {}
            writer => return Some(Blocker::Writer(writer)),
        }
        // An heir would have to wait for a reader in any case, so one that reads goes first.
        if let heir @ Some(_) = self.other_heir(control, stripe)
            && !control.slot(self.slot).reads(stripe)
        {
            return heir;
        }
        match owner.compare_exchange(0, mark(self.slot), SeqCst, Relaxed) {
            Ok(_) => {
                self.exclusive.push(stripe);
                None
            }
            Err(writer) => Some(Blocker::Writer(writer)),
        }
    }

    #[inline]
    fn reader(&self, control: &Control, stripe: Stripe) -> Option<Blocker> {
        (0..control.slot_count())
            .find(|&slot| slot != self.slot && control.slot(slot).reads(stripe))
            .map(|slot| Blocker::Reader(mark(slot)))
    }

    /// Asks the system once per tick. A new guest lets a tick pass before it trusts its locks.
    #[inline]
    fn has_guests(&mut self, store: &Store) -> Result<bool> {
        let tick = Some(store.platform.tick());
        if tick != self.guests.1 {
            self.guests = (self.tokens.is_taken(token::GUESTS)?, tick);
        }
        Ok(self.guests.0)
    }

    /// The flag is clear when the system is asked, so a guest that saw it set is always found.
    fn guest(&self, control: &Control, stripe: Stripe) -> Result<Option<Blocker>> {
        let owner = control.owner(stripe);
        let is_read = || self.tokens.is_taken(token::stripe(stripe));
        if owner.load(Relaxed) & DRAINING != 0 && is_read()? {
            return Ok(Some(Blocker::Guest));
        }
        owner.store(mark(self.slot), SeqCst);
        if !is_read()? {
            return Ok(None);
        }
        owner.store(mark(self.slot) | DRAINING, SeqCst);
        Ok(Some(Blocker::Guest))
    }
}
