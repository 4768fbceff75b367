//! Who has how much memory.
//!
//! A process may hold at most [`GREED`] times what is left. So one that takes all it can is refused
//! while smaller ones still find room, and the kernel's own heap, which has no way to fail, never runs
//! dry.

use super::{frame, heap};
use crate::Result;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_abi::Refusal;

const GREED: u64 = 8;

#[derive(Default)]
pub struct Account {
    pages: AtomicU64,
}

/// One page on an account, until it is dropped.
pub struct Charge(Arc<Account>);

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
    /// Whether it may have so many more pages, or their worth of the heap.
    pub fn admit(&self, pages: u64) -> Result<()> {
        let is_fair =
            self.pages.load(Relaxed) + pages <= GREED * spare_pages().saturating_sub(pages);
        if is_fair { Ok(()) } else { Err(Refusal::NoMemory) }
    }

    pub fn charge(self: &Arc<Self>) -> Result<Charge> {
        self.admit(1)?;
        self.pages.fetch_add(1, Relaxed);
        Ok(Charge(self.clone()))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.pages.fetch_sub(1, Relaxed);
    }
}
