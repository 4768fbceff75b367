//! The NVDIMM: which of its frames are taken, and its bytes for the record.

use crate::arch::{self, DIRECT_MAP, MAX_PHYSICAL};
use crate::sync::Lock;
use alloc::{vec, vec::Vec};
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::*};
use perdure_abi::PAGE_BYTES;
use perdure_record::Memory;

struct Free {
    /// A bit for each frame. It is worked out from the record at boot.
    bits: Vec<u64>,
    /// No word before this has any.
    first: usize,
    count: u64,
}

static FREE: Lock<Free> = Lock::new(Free { bits: Vec::new(), first: 0, count: 0 });
static START: AtomicU64 = AtomicU64::new(0);
static PAGES: AtomicU64 = AtomicU64::new(0);

/// # Safety
///
/// Nothing else uses these addresses.
pub(super) unsafe fn add(range: Range<u64>) {
    assert!(range.end <= MAX_PHYSICAL, "the NVDIMM is too large");
    let pages = (range.end - range.start) / PAGE_BYTES;
    START.store(range.start, Relaxed);
    PAGES.store(pages, Relaxed);
    let (mut bits, frames) =
        (vec![u64::MAX; pages.div_ceil(64) as usize], perdure_record::frames(pages));
    for number in (0..frames.start.min(pages)).chain(pages..pages.next_multiple_of(64)) {
        bits[number as usize / 64] &= !(1 << (number % 64));
    }
    *FREE.lock() = Free { bits, first: 0, count: frames.end.saturating_sub(frames.start) };
}

pub fn free_pages() -> u64 {
    FREE.lock().count
}

pub(super) fn number(address: u64) -> u64 {
    (address - START.load(Relaxed)) / PAGE_BYTES
}

impl Free {
    fn claim(&mut self, number: u64) -> Option<u64> {
        let word =
            self.bits.get_mut(number as usize / 64).filter(|it| **it >> (number % 64) & 1 != 0)?;
        *word &= !(1 << (number % 64));
        self.count -= 1;
        Some(START.load(Relaxed) + number * PAGE_BYTES)
    }
}

pub(super) fn claim(number: u64) -> Option<u64> {
    FREE.lock().claim(number)
}

pub(super) fn take() -> Option<u64> {
    let mut free = FREE.lock();
    free.first += free.bits[free.first..].iter().position(|word| *word != 0)?;
    let number = free.first as u64 * 64 + u64::from(free.bits[free.first].trailing_zeros());
    free.claim(number)
}

pub(super) fn give_back(address: u64) {
    let (mut free, number) = (FREE.lock(), number(address) as usize);
    free.bits[number / 64] |= 1 << (number % 64);
    free.first = free.first.min(number / 64);
    free.count += 1;
}

pub struct Nvdimm;

impl Nvdimm {
    fn at(&self, offset: u64, length: usize) -> *mut u8 {
        assert!(offset + length as u64 <= self.pages() * PAGE_BYTES);
        (DIRECT_MAP + START.load(Relaxed) + offset) as *mut u8
    }
}

impl Memory for Nvdimm {
    fn pages(&self) -> u64 {
        PAGES.load(Relaxed)
    }

    fn read(&self, at: u64, out: &mut [u8]) {
        // SAFETY: it is on the NVDIMM, which no plain reference reaches.
        unsafe { self.at(at, out.len()).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
    }

    fn write(&mut self, at: u64, bytes: &[u8]) {
        // SAFETY: as in `read`.
        unsafe { self.at(at, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    fn write_word(&mut self, at: u64, word: u64) {
        // SAFETY: as in `read`, and aligned by the rounding.
        unsafe { AtomicU64::from_ptr(self.at(at & !7, 8).cast()) }.store(word, Release);
    }

    fn flush(&mut self, range: Range<u64>) {
        for line in (range.start & !63..range.end).step_by(64) {
            // SAFETY: it is on the NVDIMM.
            unsafe { arch::flush_line(self.at(line, 1)) };
        }
    }

    fn fence(&mut self) {
        arch::fence();
    }
}
