//! Physical memory: each node's frames and heap, and the NVDIMM.

#[deny(unsafe_code)]
mod account;
mod frame;
mod heap;
mod nvdimm;

pub use account::{Account, Charge, is_plentiful};
pub use frame::{Frame, all_pages, free_pages, node_of};
pub use heap::used_bytes as heap_bytes;
pub use nvdimm::{Nvdimm, free_pages as free_nvdimm_pages};

use crate::{acpi::Topology, arch::Handover};
use perdure_abi::PAGE_BYTES;

/// What part of a node's memory is its heap.
const HEAP_SHARE: u64 = 6;

pub fn take_over(topology: &Topology, handover: &Handover) {
    for (theirs, node) in &topology.memory {
        for free in &handover.free {
            let start = free.start.max(theirs.start).next_multiple_of(PAGE_BYTES);
            let pages = free.end.min(theirs.end).saturating_sub(start) / PAGE_BYTES;
            let middle = start + pages / HEAP_SHARE * PAGE_BYTES;
            if pages >= HEAP_SHARE {
                // SAFETY: nothing uses it, and the loader's ranges are apart, as are the nodes'.
                unsafe {
                    heap::add(*node, start..middle);
                    frame::add(*node, middle..start + pages * PAGE_BYTES);
                }
            }
        }
    }
    // SAFETY: the firmware says that it is the NVDIMM, and so no part of memory.
    unsafe { nvdimm::add(topology.nvdimm.clone()) };
}
