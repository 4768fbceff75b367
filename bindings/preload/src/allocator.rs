//! This library's own memory. A signal's handler may make a file call while its thread is inside
//! `malloc`, and the program's allocator may make one too. So this takes no lock and calls neither.

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering::*};

/// Larger requests are mappings of their own.
const SLAB_BYTES: usize = 64 << 10;
const PAGE_BYTES: usize = 4096;
/// The rest of a list's head counts its changes, so that one that has come back does not pass for
/// one that never left.
const ADDRESS: usize = (1 << 47) - 1;

/// A list of free blocks for each power of two. A block starts with the address of the next.
struct Lists([AtomicUsize; SLAB_BYTES.ilog2() as usize + 1]);

#[global_allocator]
static LISTS: Lists = Lists([const { AtomicUsize::new(0) }; SLAB_BYTES.ilog2() as usize + 1]);

fn block_bytes(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(16).next_power_of_two()
}

fn map(bytes: usize) -> *mut u8 {
    let protection = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel picks an unused address.
    let mapped = unsafe { mmap_anonymous(null_mut(), bytes, protection, MapFlags::PRIVATE) };
    mapped.map_or(null_mut(), |address| address.cast())
}

fn link(block: usize) -> &'static AtomicUsize {
    // SAFETY: only blocks of slabs come here, which are aligned and never unmapped. One that another
    // thread has just taken may hold anything, and the change to the head then fails.
    unsafe { AtomicUsize::from_ptr(with_exposed_provenance_mut(block)) }
}

fn changed(head: usize, first: usize) -> usize {
    (head | ADDRESS).wrapping_add(1) | first & ADDRESS
}

impl Lists {
    fn push(&self, bytes: usize, block: *mut u8) {
        let block = block.expose_provenance();
        let _ = self.0[bytes.ilog2() as usize].fetch_update(AcqRel, Acquire, |head| {
            link(block).store(head & ADDRESS, Relaxed);
            Some(changed(head, block))
        });
    }

    fn pop(&self, bytes: usize) -> Option<*mut u8> {
        let head = self.0[bytes.ilog2() as usize].fetch_update(AcqRel, Acquire, |head| {
            (head & ADDRESS != 0).then(|| changed(head, link(head & ADDRESS).load(Relaxed)))
        });
        head.ok().map(|head| with_exposed_provenance_mut(head & ADDRESS))
    }
}

// SAFETY: a block is as large as its layout, is aligned to its size or to a page, and is in one
// list or one owner's hands at a time.
unsafe impl GlobalAlloc for Lists {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match block_bytes(layout) {
            _ if layout.align() > PAGE_BYTES => null_mut(),
            bytes if bytes > SLAB_BYTES => map(layout.size()),
            bytes => self.pop(bytes).unwrap_or_else(|| {
                let (slab_bytes, slab) = (bytes.max(PAGE_BYTES), map(bytes.max(PAGE_BYTES)));
                let others = (bytes..slab_bytes).step_by(bytes).filter(|_| !slab.is_null());
                others.for_each(|offset| self.push(bytes, slab.wrapping_add(offset)));
                slab
            }),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match block_bytes(layout) {
            // SAFETY: it is a whole mapping that `alloc` made, and its owner is done with it.
            bytes if bytes > SLAB_BYTES => _ = unsafe { munmap(block.cast(), layout.size()) },
            bytes => self.push(bytes, block),
        }
    }
}
