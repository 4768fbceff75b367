//! The program's mappings, and the entries of the view that follow from them.
//!
//! All private memory is one object, whose offsets are the addresses. So a fork copies one object.

use super::machine;
use crate::errno::{ENOMEM, Result};
use crate::wire::Op;
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::ops::Range;
use linux_raw_sys::general::{PROT_EXEC, PROT_READ, PROT_WRITE};
use perdure_runtime::kernel::abi::program::FIRST_FREE_ENTRY;
use perdure_runtime::kernel::abi::view::{self, Entry, SLOT_BYTES};
use perdure_runtime::kernel::abi::{Id, Rights};
use perdure_runtime::kernel::{call, view::FIRST_OWN_SLOT};

/// The program's addresses. The runtime has those between.
pub const LOW: Range<u64> = 0x1_0000..SLOT_BYTES;
pub const HIGH: Range<u64> = FIRST_OWN_SLOT * SLOT_BYTES..view::END;
pub const STACK_BYTES: u64 = 8 << 20;
/// Fewer than the kernel follows in one slot.
const MAX_REGIONS: usize = 1000;

/// The server keeps a file open, or shared memory alive, for as long as this lasts.
pub struct Loan {
    pub gate: Id,
    pub number: u64,
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = super::gate::ask(self.gate, Op::Return, [self.number, 0, 0, 0, 0, 0], [&[]; 6], 0);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Shape {
    /// What is mapped, if it is shared.
    pub object: Id,
    /// What to add to an address for its offset there.
    pub shift: u64,
    pub protection: u32,
    pub is_shared: u8,
    pub may_write: u8,
    pub is_forked: u8,
    /// Whether the object goes on past the region, as the file does.
    pub can_grow: u8,
}

impl Shape {
    pub fn private(protection: u32) -> Self {
        Self {
            object: Id::NONE,
            shift: 0,
            protection,
            is_shared: 0,
            may_write: 1,
            is_forked: 1,
            can_grow: 1,
        }
    }
}

#[derive(Clone)]
pub struct Region {
    pub range: Range<u64>,
    pub shape: Shape,
    pub loan: Option<Arc<Loan>>,
}

pub struct Memory {
    pub object: Id,
    /// Where the heap starts, and its break.
    pub heap: Range<u64>,
    /// By their starts.
    regions: BTreeMap<u64, Region>,
    /// The entries of each slot.
    chains: BTreeMap<u64, Vec<u64>>,
    free_entries: Vec<u64>,
    next_entry: u64,
}

impl Memory {
    pub fn new(object: Id, heap: Range<u64>) -> Self {
        let (regions, chains, free_entries) = Default::default();
        Self { object, heap, regions, chains, free_entries, next_entry: FIRST_FREE_ENTRY }
    }

    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &Region> {
        let before =
            self.regions.range(..range.start).next_back().filter(|it| it.1.range.end > range.start);
        before.into_iter().chain(self.regions.range(range)).map(|it| it.1)
    }

    /// Whether all of it is mapped, with these rights if any.
    pub fn allows(&self, address: u64, length: u64, needed: u32) -> bool {
        let Some(end) = address.checked_add(length) else { return false };
        let step = |at, it: &Region| {
            let rights = it.shape.protection | if it.shape.protection != 0 { PROT_READ } else { 0 };
            (it.range.start <= at && rights & needed == needed).then_some(it.range.end)
        };
        length == 0
            || self.overlapping(address..end).try_fold(address, step).is_some_and(|it| it >= end)
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        is_programs(&range) && self.overlapping(range).next().is_none()
    }

    /// Of what a child of `vfork` mapped for itself, since a new mapping there must have zeros.
    pub fn clear_gaps(&self) {
        let mut start = 0;
        let ranges = self.regions.values().map(|it| (it.range.start, it.range.end));
        for (next, end) in ranges.chain([(HIGH.end, 0)]) {
            if start < next {
                let _ = call::discard(self.object, start, next - start);
            }
            start = end;
        }
    }

    /// The highest room there is, a little way below the stack.
    pub fn find_room(&self, length: u64) -> Result<u64> {
        let mut end = HIGH.end - 2 * STACK_BYTES;
        for Region { range, .. } in self.regions.range(HIGH.start..end).rev().map(|it| it.1) {
            if end.saturating_sub(range.end) >= length {
                break;
            }
            end = range.start;
        }
        end.checked_sub(length).filter(|start| *start >= HIGH.start).ok_or(ENOMEM)
    }

    /// Call before a change that adds so many regions, and may split two.
    pub fn expect(&self, regions: usize) -> Result<()> {
        if self.regions.len() + regions + 2 > MAX_REGIONS { Err(ENOMEM) } else { Ok(()) }
    }

    /// Takes the regions in a range out of the table. The view has them until it is published.
    pub fn take(&mut self, range: Range<u64>) -> Vec<Region> {
        let mut taken = Vec::from_iter(self.overlapping(range.clone()).cloned());
        for region in &mut taken {
            self.regions.remove(&region.range.start);
            for rest in [region.range.start..range.start, range.end..region.range.end] {
                if !rest.is_empty() {
                    self.regions.insert(rest.start, Region { range: rest, ..region.clone() });
                }
            }
            region.range = region.range.start.max(range.start)..region.range.end.min(range.end);
        }
        taken
    }

    /// Its range must be free.
    pub fn add(&mut self, mut new: Region) {
        let loan = |it: &Region| it.loan.as_ref().map(|loan| loan.number);
        let around = self.overlapping(new.range.start - 1..new.range.end + 1);
        for alike in Vec::from_iter(
            around.filter(|it| it.shape == new.shape && loan(it) == loan(&new)).cloned(),
        ) {
            self.regions.remove(&alike.range.start);
            new.range = new.range.start.min(alike.range.start)..new.range.end.max(alike.range.end);
        }
        self.regions.insert(new.range.start, new);
    }

    /// Puts new regions, which may be none, in place of all that a range has.
    pub fn replace(&mut self, range: Range<u64>, new: impl IntoIterator<Item = Region>) {
        let old = self.take(range.clone());
        new.into_iter().for_each(|region| self.add(region));
        self.publish(range);
        for Region { range, .. } in old.iter().filter(|it| it.shape.is_shared == 0) {
            let _ = call::discard(self.object, range.start, range.end - range.start);
        }
    }

    /// Other threads may be faulting, so each slot gets a new chain in one store. The old entries are
    /// used again only after the invalidation, which voids whatever the kernel has read of them.
    pub fn publish(&mut self, range: Range<u64>) {
        let mut old = Vec::new();
        for slot in range.start / SLOT_BYTES..range.end.div_ceil(SLOT_BYTES) {
            let regions = self.overlapping(slot * SLOT_BYTES..(slot + 1) * SLOT_BYTES);
            let entries = Vec::from_iter(
                regions.filter(|it| it.shape.protection != 0).map(|it| self.entry(it)),
            );
            let mut chain = Vec::new();
            for entry in entries {
                let number = self.free_entries.pop().unwrap_or_else(|| {
                    self.next_entry += 1;
                    self.next_entry - 1
                });
                machine::set_entry(
                    number,
                    Entry { next: chain.last().copied().unwrap_or(0), ..entry },
                );
                chain.push(number);
            }
            let next = chain.last().copied().unwrap_or(0);
            let replaced =
                if next == 0 { self.chains.remove(&slot) } else { self.chains.insert(slot, chain) };
            if next != 0 || replaced.is_some() {
                machine::set_entry(slot, Entry { next, ..Entry::default() });
            }
            old.extend(replaced.into_iter().flatten());
        }
        if !old.is_empty() {
            call::invalidate(Id::NONE, range.start, range.end - range.start)
                .expect("the view is ours");
            self.free_entries.extend(old);
        }
    }

    fn entry(&self, Region { range, shape, .. }: &Region) -> Entry {
        let right = |flag, right| if shape.protection & flag != 0 { right } else { Rights::NONE };
        let rights =
            Rights::READ | right(PROT_WRITE, Rights::WRITE) | right(PROT_EXEC, Rights::EXECUTE);
        let object = if shape.is_shared == 1 { shape.object } else { self.object };
        let (offset, lingers) =
            (range.start.wrapping_add(shape.shift), (shape.is_shared & shape.can_grow).into());
        Entry {
            offset,
            lingers,
            ..Entry::new(range.start, range.end - range.start, object, rights)
        }
    }

    /// What all regions together take of the view, which is an entry for each GiB.
    pub fn has_entries_for(&self, length: u64) -> bool {
        let used = self.next_entry - FIRST_FREE_ENTRY - self.free_entries.len() as u64;
        used + 2 * (length / SLOT_BYTES) < view::SLOTS / 4
    }
}

pub fn is_programs(range: &Range<u64>) -> bool {
    [LOW, HIGH]
        .iter()
        .any(|it| it.start <= range.start && range.start <= range.end && range.end <= it.end)
}
