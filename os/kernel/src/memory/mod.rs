//! Physical memory: each node's frames and heap, and the NVDIMM.

#[forbid(unsafe_code)]
mod account;
#[allow(unsafe_code)]
mod boot;
#[allow(unsafe_code)]
mod frame;
#[allow(unsafe_code)]
mod heap;
#[forbid(unsafe_code)]
mod nearest;
#[allow(unsafe_code)]
mod nvdimm;

pub use account::{Account, Charge, is_plentiful};
pub use boot::take_over;
pub use frame::{Frame, all_pages, free_pages, node_of};
pub use heap::used_bytes as heap_bytes;
pub use nvdimm::{Nvdimm, free_pages as free_nvdimm_pages};

/// What part of a node's memory is its heap.
const HEAP_SHARE: u64 = 6;
