//! Who has how much memory.
//!
//! A process may hold at most [`GREED`] times what is left. So one that takes all it can is refused
//! while smaller ones still find room, and the kernel's own heap, which has no way to fail, never runs
//! dry. All the processes of a context together have a like limit, or many could do what one cannot.

use super::{HEAP_SHARE, frame, heap};
use crate::Result;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_abi::{PAGE_BYTES, Refusal};

const GREED: u64 = 8;
const CONTEXT_GREED: u64 = 32;
/// The heap is the smaller, so a byte of it counts as so many of frames.
const HEAP_WEIGHT: u64 = HEAP_SHARE * 4 / 3;

pub struct Account {
    bytes: AtomicU64,
    greed: u64,
    /// That of the context above it, unless that is the root.
    parent: Option<Arc<Self>>,
}

/// Some memory on an account, until it is dropped.
pub struct Charge(Arc<Account>, u64);

/// The free frames, or fewer if the heap is the fuller of the two. A quarter of that is kept back.
fn spare_pages() -> u64 {
    let usable_bytes = heap::capacity_bytes() / 4 * 3;
    let spare_bytes = usable_bytes.saturating_sub(heap::used_bytes());
    let in_proportion =
        u128::from(spare_bytes) * u128::from(frame::all_pages()) / u128::from(usable_bytes);
    frame::free_pages().min(in_proportion as u64)
}

/// Whether there is room for another process. Many small ones could otherwise starve a larger.
pub fn is_plentiful() -> bool {
    spare_pages() > frame::all_pages() / 16
}

impl Account {
    pub fn of_process(parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { bytes: AtomicU64::new(0), greed: GREED, parent })
    }

    pub fn of_context(parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { bytes: AtomicU64::new(0), greed: CONTEXT_GREED, parent })
    }

    fn lineage(&self) -> impl Iterator<Item = &Self> {
        core::iter::successors(Some(self), |it| it.parent.as_deref())
    }

    /// Whether it may hold `held_bytes` more, of which `taken_bytes` are not in use yet.
    fn judge(&self, held_bytes: u64, taken_bytes: u64) -> Result<()> {
        let is_fair = || {
            let left_bytes = (spare_pages() * PAGE_BYTES).saturating_sub(taken_bytes);
            self.lineage().all(|it| it.bytes.load(Relaxed) + held_bytes < it.greed * left_bytes)
        };
        // The counts are read node by node while memory moves, so a refusal gets a second look.
        if is_fair() || is_fair() { Ok(()) } else { Err(Refusal::NoMemory) }
    }

    fn charge(self: &Arc<Self>, held_bytes: u64, taken_bytes: u64) -> Result<Charge> {
        self.judge(held_bytes, taken_bytes)?;
        self.lineage().for_each(|it| _ = it.bytes.fetch_add(held_bytes, Relaxed));
        Ok(Charge(self.clone(), held_bytes))
    }

    /// Whether it may have so much of the heap for a moment, or on no account.
    pub fn admit_heap(&self, bytes: u64) -> Result<()> {
        self.judge(0, bytes * HEAP_WEIGHT)
    }

    pub fn charge_page(self: &Arc<Self>) -> Result<Charge> {
        self.charge(PAGE_BYTES, PAGE_BYTES)
    }

    pub fn charge_heap(self: &Arc<Self>, bytes: u64) -> Result<Charge> {
        self.charge(bytes * HEAP_WEIGHT, bytes * HEAP_WEIGHT)
    }

    /// For pages that another has made, and that this one keeps from being freed.
    pub fn charge_shared(self: &Arc<Self>, pages: u64) -> Result<Charge> {
        self.charge(pages * PAGE_BYTES, 0)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.lineage().for_each(|it| _ = it.bytes.fetch_sub(self.1, Relaxed));
    }
}
