//! Frames: pages of physical memory, and each node's allocator of them.

use super::nearest::take_nearest;
use super::{Account, Charge, nvdimm};
use crate::Result;
use crate::arch::{self, DIRECT_MAP, MAX_NODES};
use crate::sync::Lock;
use alloc::{sync::Arc, vec::Vec};
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use perdure_abi::{PAGE_BYTES, Refusal};

struct Free {
    /// What has never been given out.
    untouched: Vec<Range<u64>>,
    /// The first that was given back, which starts with the address of the next, or 0.
    returned: u64,
}

#[repr(align(128))]
struct Node {
    free: Lock<Free>,
    free_pages: AtomicU64,
}

static NODES: [Node; MAX_NODES] = [const {
    Node {
        free: Lock::new(Free { untouched: Vec::new(), returned: 0 }),
        free_pages: AtomicU64::new(0),
    }
}; MAX_NODES];
static ALL_PAGES: AtomicU64 = AtomicU64::new(0);
static RANGES: Lock<Vec<(Range<u64>, usize)>> = Lock::new(Vec::new());

/// # Safety
///
/// These are whole pages of memory, which nothing else uses.
pub(super) unsafe fn add(node: usize, range: Range<u64>) {
    NODES[node].free_pages.fetch_add((range.end - range.start) / PAGE_BYTES, Relaxed);
    ALL_PAGES.fetch_add((range.end - range.start) / PAGE_BYTES, Relaxed);
    RANGES.lock().push((range.clone(), node));
    NODES[node].free.lock().untouched.push(range);
}

pub fn free_pages() -> u64 {
    NODES.iter().map(|node| node.free_pages.load(Relaxed)).sum()
}

pub fn all_pages() -> u64 {
    ALL_PAGES.load(Relaxed)
}

pub fn node_of(address: u64) -> Option<usize> {
    RANGES.lock().iter().find(|(range, _)| range.contains(&address)).map(|(_, node)| *node)
}

fn take(node: usize, free: &mut Free) -> Option<(u64, usize)> {
    let address = match free.returned {
        0 => {
            let range = free.untouched.iter_mut().find(|range| !range.is_empty())?;
            range.start += PAGE_BYTES;
            range.start - PAGE_BYTES
        }
        address => {
            // SAFETY: the frame is free, and `drop` wrote this word.
            free.returned = unsafe { *((DIRECT_MAP + address) as *const u64) };
            address
        }
    };
    NODES[node].free_pages.fetch_sub(1, Relaxed);
    Some((address, node))
}

/// Programs may be changing its bytes, so it gives out no plain reference to them.
pub struct Frame {
    address: u64,
    /// None on the NVDIMM.
    source: Option<(u8, Charge)>,
}

impl Frame {
    /// Zeros, from that node if it has room.
    pub fn new(node: usize, account: &Arc<Account>) -> Result<Self> {
        let charge = account.charge_page()?;
        let (address, node) =
            take_nearest(node, |it| &NODES[it].free, take).ok_or(Refusal::NoMemory)?;
        Ok(Self { address, source: Some((node as u8, charge)) }.zeroed())
    }

    /// Zeros, on the NVDIMM.
    pub fn new_persistent() -> Result<Self> {
        Ok(Self { address: nvdimm::take().ok_or(Refusal::NoSpace)?, source: None }.zeroed())
    }

    /// The NVDIMM's frame of this number, as it is, unless it is taken.
    pub fn claim(number: u64) -> Option<Self> {
        nvdimm::claim(number).map(|address| Self { address, source: None })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Of one on the NVDIMM.
    pub fn number(&self) -> u64 {
        nvdimm::number(self.address)
    }

    fn at(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset + length <= PAGE_BYTES as usize);
        (DIRECT_MAP + self.address + offset as u64) as *mut u8
    }

    fn zeroed(self) -> Self {
        // SAFETY: the frame is ours alone.
        unsafe { self.at(0, 0).write_bytes(0, PAGE_BYTES as usize) };
        self
    }

    /// Bytes that change meanwhile come out as any mixture.
    pub fn read(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the source is in the frame, and apart from `out`.
        unsafe { self.at(offset, out.len()).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: as in `read`.
        unsafe {
            self.at(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    pub fn copy_from(&self, source: &Self) {
        // SAFETY: both are whole frames.
        unsafe { self.at(0, 0).copy_from(source.at(0, 0), PAGE_BYTES as usize) };
    }

    /// The offset is rounded down to a word.
    pub fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: in the frame, which outlives the reference, and aligned by the rounding.
        unsafe { &*self.at(offset & !3, 4).cast() }
    }

    pub fn flush(&self, offset: usize, length: usize) {
        for line in (offset & !63..offset + length).step_by(64) {
            // SAFETY: it is in the frame.
            unsafe { arch::flush_line(self.at(line, 1)) };
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        let Some((node, _)) = self.source else { return nvdimm::give_back(self.address) };
        let node = &NODES[usize::from(node)];
        let mut free = node.free.lock();
        self.write(0, &free.returned.to_le_bytes());
        free.returned = self.address;
        node.free_pages.fetch_add(1, Relaxed);
    }
}
