//! The kernel's heap. A processor allocates from its own node's part, while that has room.

use super::nearest::take_nearest;
use crate::arch::{self, DIRECT_MAP, MAX_NODES};
use crate::sync::Lock;
use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::{ops::Range, ptr::NonNull};
use talc::{ClaimOnOom, Span, Talc};

#[repr(align(128))]
struct Part {
    talc: Lock<Talc<ClaimOnOom>>,
    /// What it has lies between these, and nothing of another part's does.
    bounds: [AtomicU64; 2],
    used_bytes: AtomicU64,
}

struct Heap([Part; MAX_NODES]);

/// Serves until the nodes are known.
static mut EARLY: [u8; 64 << 10] = [0; 64 << 10];
static CAPACITY_BYTES: AtomicU64 = AtomicU64::new(0);

#[global_allocator]
static HEAP: Heap = {
    /// # Safety
    ///
    /// Nothing else uses the span.
    const unsafe fn part(first: Span) -> Part {
        // SAFETY: by the caller's promise.
        let talc = Lock::new(Talc::new(unsafe { ClaimOnOom::new(first) }));
        Part {
            talc,
            bounds: [AtomicU64::new(u64::MAX), AtomicU64::new(0)],
            used_bytes: AtomicU64::new(0),
        }
    }
    // SAFETY: the span is empty.
    let mut parts = [const { unsafe { part(Span::empty()) } }; MAX_NODES];
    // SAFETY: this is the only use of `EARLY`.
    parts[0] = unsafe { part(Span::from_array(&raw mut EARLY)) };
    Heap(parts)
};

/// # Safety
///
/// It is memory that nothing else uses, and only the first processor runs.
pub(super) unsafe fn add(node: usize, range: Range<u64>) {
    let (start, end) = (DIRECT_MAP + range.start, DIRECT_MAP + range.end);
    let overlaps = |(other, part): (usize, &Part)| {
        let [low, high] = HEAP.0[node].bounds.each_ref().map(|it| it.load(Relaxed));
        other != node
            && low.min(start) < part.bounds[1].load(Relaxed)
            && part.bounds[0].load(Relaxed) < high.max(end)
    };
    // Where nodes are interleaved, some of their memory goes unused.
    if HEAP.0.iter().enumerate().any(overlaps) {
        return;
    }
    let part = &HEAP.0[node];
    // SAFETY: by the caller's promise.
    if unsafe { part.talc.lock().claim(Span::new(start as *mut u8, end as *mut u8)) }.is_ok() {
        part.bounds[0].fetch_min(start, Relaxed);
        part.bounds[1].fetch_max(end, Relaxed);
        CAPACITY_BYTES.fetch_add(end - start, Relaxed);
    }
}

pub(super) fn capacity_bytes() -> u64 {
    CAPACITY_BYTES.load(Relaxed)
}

pub fn used_bytes() -> u64 {
    HEAP.0.iter().map(|part| part.used_bytes.load(Relaxed)).sum()
}

/// With what the allocator adds.
fn cost(layout: Layout) -> u64 {
    (layout.size().max(16) + layout.align().max(8)) as u64
}

// SAFETY: each part is an allocator under a lock, and a block goes back to the one that it is from.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let take = |node: usize, talc: &mut Talc<_>| {
            // SAFETY: the size is not zero, by the caller's promise.
            let block = unsafe { talc.malloc(layout) }.ok()?;
            self.0[node].used_bytes.fetch_add(cost(layout), Relaxed);
            Some(block.as_ptr())
        };
        take_nearest(arch::node(), |node| &self.0[node].talc, take).unwrap_or_default()
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let has = |part: &&Part| {
            (part.bounds[0].load(Relaxed)..part.bounds[1].load(Relaxed)).contains(&(block as u64))
        };
        let part = self.0.iter().find(has).unwrap_or(&self.0[0]);
        part.used_bytes.fetch_sub(cost(layout), Relaxed);
        // SAFETY: the block is this part's, and has this layout by the caller's promise.
        unsafe { part.talc.lock().free(NonNull::new_unchecked(block), layout) };
    }
}
