//! The counts by which a table tells that what it found earlier may have moved.

use perdure::ObjectId;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

/// Tables that share a stamp only look their rows up again needlessly.
const STAMPS: usize = 64;

/// Stands for all that a change to one table may move.
#[derive(Clone, Copy)]
pub struct Stamp(u8);

impl Stamp {
    /// Links lead from any document into any other.
    pub const DOCUMENTS: Self = Self(0);

    pub fn of(object: ObjectId) -> Self {
        Self(1 + (object.bits() as u16 % (STAMPS as u16 - 1)) as u8)
    }
}

pub struct Versions {
    /// Goes up whenever a name may have come to mean something else.
    epoch: Cell<u64>,
    /// Each goes up with each change to the tables of its stamp.
    changes: [Cell<u64>; STAMPS],
    /// How often each list has lost items.
    removals: RefCell<HashMap<(ObjectId, u64), u64>>,
}

impl Versions {
    /// None is 0, so that can stand for a table that is yet to be found.
    pub fn new() -> Self {
        let changes = [const { Cell::new(0) }; STAMPS];
        Self { epoch: Cell::new(1), changes, removals: RefCell::default() }
    }

    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epoch.get()
    }

    pub fn next_epoch(&self) {
        self.epoch.set(self.epoch.get() + 1);
    }

    /// While this stays the same, the transaction runs and no row of such a table has moved.
    #[inline(always)]
    pub fn of(&self, stamp: Stamp) -> u64 {
        self.epoch.get() + self.changes[usize::from(stamp.0) % STAMPS].get()
    }

    #[inline]
    pub fn note_change(&self, stamp: Stamp) {
        let changes = &self.changes[usize::from(stamp.0) % STAMPS];
        changes.set(changes.get() + 1);
    }

    pub fn removals(&self, list: (ObjectId, u64)) -> u64 {
        self.removals.borrow().get(&list).copied().unwrap_or(0)
    }

    pub fn note_removals(&self, list: (ObjectId, u64)) {
        *self.removals.borrow_mut().entry(list).or_default() += 1;
    }
}
