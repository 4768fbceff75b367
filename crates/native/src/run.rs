//! A run of slots, and which of them a thread may take.
//!
//! The marks in the piece say what is committed, or about to be. A slot that a transaction has freed
//! is not available before that has committed, which only this record knows.

use crate::{lock, memory::Span};
use perdure::ObjectId;
use std::sync::Mutex;

pub(crate) struct Run {
    pub stored: perdure_engine::Run,
    pub pool: ObjectId,
    pub piece: ObjectId,
    /// The address of its piece.
    pub base: u64,
    /// Its place in its heap's list of classes.
    pub class: usize,
    pub slots: Mutex<Slots>,
    /// For debugging: what its slots hold, but for what running transactions have declared.
    pub shadow: Mutex<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// A thread is taking its slots.
    InUse,
    /// It is in its class's list, for the next thread that needs one.
    Listed,
    /// It has no available slot, or is being given back.
    Aside,
}

pub(crate) struct Slots {
    /// A bit for each available slot. No word before `first_word` has any.
    bits: Vec<u64>,
    first_word: usize,
    pub available: u64,
    pub standing: Standing,
}

impl Slots {
    pub fn new(marks: &[u8]) -> Self {
        let word = |marks: &[u8]| {
            marks.iter().rev().fold(0, |word, mark| word << 1 | u64::from(*mark == 0))
        };
        let bits: Vec<u64> = marks.chunks(64).map(word).collect();
        let available = bits.iter().map(|word| u64::from(word.count_ones())).sum();
        Self { bits, first_word: 0, available, standing: Standing::Aside }
    }

    #[inline]
    pub fn put_back(&mut self, slot: u64) {
        self.bits[slot as usize / 64] |= 1 << (slot % 64);
        self.first_word = self.first_word.min(slot as usize / 64);
        self.available += 1;
    }
}

impl Run {
    /// The lowest available slot. With none, the run stops being in use.
    #[inline]
    pub fn take(&self) -> Option<u64> {
        let slots = &mut *lock(&self.slots);
        if slots.available == 0 {
            slots.standing = Standing::Aside;
            return None;
        }
        slots.first_word += slots.bits[slots.first_word..].iter().position(|word| *word != 0)?;
        let word = &mut slots.bits[slots.first_word];
        let slot = slots.first_word as u64 * 64 + u64::from(word.trailing_zeros());
        (*word, slots.available) = (*word & (*word - 1), slots.available - 1);
        Some(slot)
    }

    /// The address of its first slot.
    #[inline]
    pub fn start(&self) -> u64 {
        self.base + self.stored.slots()
    }

    #[inline]
    pub fn mark(&self, slot: u64) -> Span {
        Span::in_piece(self.base + self.stored.marks() + slot, 1)
    }

    #[inline]
    pub fn slot(&self, slot: u64) -> Span {
        let bytes = self.stored.slot_bytes;
        Span::in_piece(self.start() + slot * bytes, bytes)
    }

    pub fn all_slots(&self) -> Span {
        Span::in_piece(self.start(), self.stored.end() - self.stored.slots())
    }

    /// The slot that starts at `address`.
    pub fn slot_at(&self, address: u64) -> Option<u64> {
        let within = address.checked_sub(self.start())?;
        let slot = within / self.stored.slot_bytes;
        (slot < self.stored.count && within.is_multiple_of(self.stored.slot_bytes)).then_some(slot)
    }
}
