//! A view: an object that says what lies where in an address space.
//!
//! It is a list of entries. Entry `n` is the first for the `n`th GiB of addresses, its *slot*, and
//! leads to any others. The first of them that covers an address counts. The kernel reads them on a
//! fault, so adding one takes no call. After changing or clearing one, call `Invalidate`.

use crate::{Id, Rights};
use bytemuck::{Pod, Zeroable};

/// The addresses of one slot.
pub const SLOT_BYTES: u64 = 1 << 30;
/// How many slots an address space has.
pub const SLOTS: u64 = 1 << 17;
/// Programs have the addresses below this.
pub const END: u64 = SLOTS * SLOT_BYTES - crate::PAGE_BYTES;
/// The size of an [`Entry`].
pub const ENTRY_BYTES: u64 = size_of::<Entry>() as u64;
/// The kernel follows no more of one slot's entries.
pub const MAX_CHAIN: usize = 1024;

/// A range of an object at an address. Addresses, offsets and lengths are in bytes, and multiples
/// of the page size.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The most that may be done through it. It is read first, so set it last.
    pub rights: Rights,
    /// Where it starts.
    pub address: u64,
    /// It counts only within its slot.
    pub length: u64,
    /// What lies there.
    pub object: Id,
    /// Where in the object it starts.
    pub offset: u64,
    /// The number of the slot's next entry, or 0.
    pub next: u64,
    /// If 1, it reads as zeros once its object is deleted.
    pub lingers: u64,
}

impl Entry {
    /// For the start of an object, and with no next entry.
    pub fn new(address: u64, length: u64, object: Id, rights: Rights) -> Self {
        Self { rights, address, length, object, ..Self::default() }
    }

    /// Whether it is in use, and this address is one of its own.
    pub fn covers(&self, address: u64) -> bool {
        self.rights != Rights::NONE && address.wrapping_sub(self.address) < self.length
    }
}
