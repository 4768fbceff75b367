//! Dividing the memory that the loader left free among each node's heap and frames.

use super::{HEAP_SHARE, frame, heap, nvdimm};
use crate::{acpi::Topology, arch::Handover};
use perdure_abi::PAGE_BYTES;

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
