//! The layout of the control file, which every member maps.

use super::{STRIPES, Stripe};
use crate::Result;
use crate::memory::{Atomics, Short, Word};
use crate::platform::File;
use core::sync::atomic::Ordering::*;
use perdure_format::log::FIRST_RECORD;

pub(super) const INCARNATION: usize = 0;
const SLOT_COUNT: usize = 8;
pub(super) const GATE: usize = 16;
const SETTLED: usize = 24;
const PIN_EPOCH: usize = 32;
const REPLACEMENTS: usize = 40;
const TICKETS: usize = 64;
const OBJECTS_MADE: usize = 72;
const REDO: usize = 128;
const REDO_WORDS: usize = 9;
pub(super) const REDO_APPLIED: usize = REDO + 4 * 8;
pub(super) const REDO_UNLOCKED_TO: usize = REDO + 5 * 8;
const LOCKS: usize = 256;
const SLOTS: usize = LOCKS + 4 * STRIPES + 64;
const SLOT_HEADER_BYTES: usize = 64;
const SLOT_BYTES: usize = SLOT_HEADER_BYTES + STRIPES / 8;

pub(super) const MAX_SLOTS: usize = 8192;
/// Slots that have their blocks from the start, so that a full disk keeps nobody out.
pub(super) const RESERVED_SLOTS: usize = 16;
/// Set in an owner while it waits for guests to finish, and has changed nothing.
pub(super) const DRAINING: u16 = 1 << 15;

pub(super) const fn file_bytes(slots: usize) -> u64 {
    (SLOTS + slots * SLOT_BYTES) as u64
}

pub(super) fn owner_offset(stripe: Stripe) -> usize {
    LOCKS + 4 * usize::from(stripe.0)
}

/// What stands for a slot in a lock word, where 0 is nobody.
#[inline]
pub(super) fn mark(slot: usize) -> u16 {
    slot as u16 + 1
}

#[inline]
pub(super) fn marked_slot(mark: u16) -> Option<usize> {
    usize::from(mark & !DRAINING).checked_sub(1)
}

/// How long a word read from the gate holds new transactions back.
pub(super) fn gate_patience_ns(gate: u64) -> u64 {
    (gate >> 16).min(1024) * 1_000_000
}

pub(crate) struct Control(Atomics);

/// The state of the redo log. See `log::redo` for positions.
pub(crate) struct RedoState<'a> {
    /// These four change under [`Stripe::LOG`].
    pub salt: &'a Word,
    /// 0 while the log holds nothing and has yet to be given a durable salt.
    pub capacity: &'a Word,
    /// The positions of the file's first record, and of the next one to come.
    pub base: &'a Word,
    pub tail: &'a Word,
    /// Records before this are durable, and in the objects' files. Changes under [`Stripe::SYNC`].
    pub applied: &'a Word,
    /// Records past this still have their objects locked, so nobody else needs to see them.
    pub unlocked_to: &'a Word,
    /// Records before this were meant to be durable, and must be before anyone sees them.
    pub urgent_to: &'a Word,
    /// Not 0 from the start of a sync until one has succeeded.
    pub doubt: &'a Word,
    /// The tick since which the oldest record that is not applied has waited, at most.
    pub waiting_since: &'a Word,
}

impl RedoState<'_> {
    /// Where a position lies in the file. Past any file's end if it is no longer there.
    pub fn offset_of(&self, position: u64) -> u64 {
        position.checked_sub(self.base.load(SeqCst)).map_or(u64::MAX, |at| at + FIRST_RECORD as u64)
    }

    /// Call before releasing the objects of a commit that failed to become durable.
    pub fn make_urgent(&self) {
        let tail = self.tail.load(SeqCst);
        self.urgent_to.fetch_max(tail, SeqCst);
        self.unlocked_to.fetch_max(tail, SeqCst);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    memory: &'a Atomics,
    start: usize,
}

impl Control {
    /// Nothing may be touched until a member has given the file its length.
    pub fn map(file: &dyn File) -> Result<Self> {
        Atomics::map(file, file_bytes(MAX_SLOTS) as usize).map(Self)
    }

    /// Changes whenever the first member has joined.
    pub(super) fn incarnation(&self) -> &Word {
        self.0.word(INCARNATION)
    }

    /// How many slots have been used.
    #[inline]
    pub fn slot_count(&self) -> usize {
        (self.0.word(SLOT_COUNT).load(SeqCst) as usize).min(MAX_SLOTS)
    }

    pub(super) fn set_slot_count(&self, count: usize) {
        self.0.word(SLOT_COUNT).store(count as u64, SeqCst);
    }

    /// A writer that keeps losing deadlocks, and how long new transactions wait for it.
    #[inline]
    pub(super) fn gate(&self) -> &Word {
        self.0.word(GATE)
    }

    /// Not 0 once the store's creation is known to be durable.
    pub(super) fn settled(&self) -> &Word {
        self.0.word(SETTLED)
    }

    pub(super) fn next_ticket(&self) -> u64 {
        self.0.word(TICKETS).fetch_add(1, Relaxed).wrapping_add(1)
    }

    pub fn count_object(&self) -> u64 {
        self.0.word(OBJECTS_MADE).fetch_add(1, Relaxed)
    }

    #[inline]
    pub fn redo(&self) -> RedoState<'_> {
        let words = self.0.words(REDO, REDO_WORDS);
        let [salt, capacity, base, tail, applied, unlocked_to, urgent_to, doubt, waiting_since] =
            core::array::from_fn(|at| &words[at]);
        RedoState {
            salt,
            capacity,
            base,
            tail,
            applied,
            unlocked_to,
            urgent_to,
            doubt,
            waiting_since,
        }
    }

    /// Goes up whenever a snapshot's pin comes or goes.
    #[inline]
    pub fn pin_epoch(&self) -> &Word {
        self.0.word(PIN_EPOCH)
    }

    /// Goes up whenever an object gets a new file.
    #[inline]
    pub fn replacements(&self) -> &Word {
        self.0.word(REPLACEMENTS)
    }

    /// The writer that holds the lock.
    #[inline]
    pub(super) fn owner(&self, stripe: Stripe) -> &Short {
        self.0.short(owner_offset(stripe))
    }

    /// Who has waited longest for the lock, and should have it next.
    #[inline]
    pub(super) fn heir(&self, stripe: Stripe) -> &Short {
        self.0.short(owner_offset(stripe) + 2)
    }

    #[inline]
    pub(super) fn slot(&self, slot: usize) -> Slot<'_> {
        Slot { memory: &self.0, start: SLOTS + slot * SLOT_BYTES }
    }

    /// The slot that a lock word names, if there is such a slot.
    pub(super) fn named_slot(&self, mark: u16) -> Option<usize> {
        marked_slot(mark).filter(|slot| *slot < self.slot_count())
    }

    pub(super) fn stripes() -> impl Iterator<Item = Stripe> {
        (0..=Stripe::SYNC.0).map(Stripe)
    }

    /// Forgets everything that earlier members left.
    pub(super) fn reset(&self) {
        for at in [SLOT_COUNT, GATE, TICKETS] {
            clear(self.0.word(at));
        }
        // A volume's users are no members, and remember the epoch, so it must not come round again.
        if self.0.word(PIN_EPOCH).in_search().load(Relaxed) >> 62 != 0 {
            clear(self.0.word(PIN_EPOCH));
        }
        self.0.words(REDO, REDO_WORDS).iter().for_each(clear);
        // No other member exists, so the locks can be read by the word.
        self.0.words(LOCKS, (SLOTS - LOCKS) / 8).iter().for_each(clear);
    }

    /// Releases all that a slot holds.
    pub(super) fn release_all(&self, slot: usize) {
        for stripe in Self::stripes() {
            for lock in [self.owner(stripe), self.heir(stripe)] {
                let seen = lock.in_search().load(Relaxed);
                if marked_slot(seen) == Some(slot) {
                    let _ = lock.compare_exchange(seen, 0, SeqCst, Relaxed);
                }
            }
        }
        self.slot(slot).clear();
    }
}

/// Leaves a page clean where it can, since on disk a dirty one is written back.
#[inline]
fn clear(word: &Word) {
    if word.in_search().load(Relaxed) != 0 {
        word.store(0, SeqCst);
    }
}

impl<'a> Slot<'a> {
    /// Not 0 from when a member takes the slot until it leaves in good order or is repaired.
    pub fn in_use(self) -> &'a Word {
        self.memory.word(self.start)
    }

    pub fn process_id(self) -> &'a Word {
        self.memory.word(self.start + 8)
    }

    /// The stripe that it waits for plus 1, or 0.
    pub fn waits_for(self) -> &'a Word {
        self.memory.word(self.start + 16)
    }

    /// While it waits: its age, as a ticket that is lower the older it is.
    pub fn ticket(self) -> &'a Word {
        self.memory.word(self.start + 24)
    }

    /// While it waits: whether it can back off.
    pub fn is_writer(self) -> &'a Word {
        self.memory.word(self.start + 32)
    }

    /// The ID of its snapshot's pin, or 0.
    pub fn pin(self) -> &'a Word {
        self.memory.word(self.start + 40)
    }

    pub fn pin_budget(self) -> &'a Word {
        self.memory.word(self.start + 48)
    }

    /// It saves what it changes for every pin up to this epoch.
    pub fn seen_epoch(self) -> &'a Word {
        self.memory.word(self.start + 56)
    }

    /// The word that says whether it reads `stripe`, and the bit in it.
    #[inline]
    pub fn read_bit(self, stripe: Stripe) -> (&'a Word, u64) {
        let stripe = usize::from(stripe.0) % STRIPES;
        (self.memory.word(self.start + SLOT_HEADER_BYTES + stripe / 64 * 8), 1 << (stripe % 64))
    }

    #[inline]
    pub fn reads(self, stripe: Stripe) -> bool {
        let (word, bit) = self.read_bit(stripe);
        stripe < Stripe::LOG && word.load(SeqCst) & bit != 0
    }

    /// Backwards, so that `in_use` goes last.
    pub fn clear(self) {
        self.memory.words(self.start, SLOT_BYTES / 8).iter().rev().for_each(clear);
    }
}
