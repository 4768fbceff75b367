//! Page tables for programs' addresses.

use super::{DIRECT_MAP, MAX_CPUS, boot, cpu};
use crate::memory::Frame;
use crate::sync::Lock;
use alloc::{sync::Arc, vec::Vec};
use core::arch::asm;
use core::sync::atomic::{AtomicU64, Ordering::*};
use perdure_abi::{PAGE_BYTES, Rights, view};
use x86_64::{VirtAddr, instructions::tlb};

const PRESENT: u64 = 1;
const WRITABLE: u64 = 2;
const USER: u64 = 4;
const NO_EXECUTE: u64 = 1 << 63;
const ADDRESS: u64 = 0x000f_ffff_ffff_f000;

/// Tables are added, and never taken away. Whoever [sets](Self::set) a page keeps its frame until
/// it has been cleared and is in no TLB.
pub struct Tables {
    root: Frame,
    lower: Lock<Vec<Frame>>,
}

/// Keeps each processor's tables from being freed under it.
static ACTIVE: [Lock<Option<Arc<Tables>>>; MAX_CPUS] = [const { Lock::new(None) }; MAX_CPUS];

impl Tables {
    pub fn new(root: Frame) -> Self {
        root.write(2048, boot::firmware(boot::kernel_root() + 2048, 2048));
        Self { root, lower: Lock::new(Vec::new()) }
    }

    /// The page's entry, or the one in which a table is missing, and how many tables lie below that.
    fn walk(&self, page: u64) -> (&AtomicU64, usize) {
        assert!(page < view::END / PAGE_BYTES);
        let (mut table, mut below) = (self.root.address(), 3);
        loop {
            let address = DIRECT_MAP + table + (page >> (9 * below) & 511) * 8;
            // SAFETY: a word of the root or of one of `lower`, which live as long as `self`.
            let entry = unsafe { &*(address as *const AtomicU64) };
            if below == 0 || entry.load(Acquire) & PRESENT == 0 {
                return (entry, below);
            }
            (table, below) = (entry.load(Acquire) & ADDRESS, below - 1);
        }
    }

    pub fn missing(&self, page: u64) -> usize {
        self.walk(page).1
    }

    /// Takes an empty frame, for the next table that is [missing](Self::missing).
    pub fn add(&self, page: u64, table: Frame) {
        if let (entry, 1..) = self.walk(page) {
            entry.store(table.address() | PRESENT | WRITABLE | USER, Release);
            self.lower.lock().push(table);
        }
    }

    pub fn set(&self, page: u64, to: Option<(&Frame, Rights)>) {
        let bits = to.map_or(0, |(frame, rights)| {
            let writable = if rights.has(Rights::WRITE) { WRITABLE } else { 0 };
            let no_execute = if rights.has(Rights::EXECUTE) { 0 } else { NO_EXECUTE };
            frame.address() | PRESENT | USER | writable | no_execute
        });
        let (entry, missing) = self.walk(page);
        assert_eq!(missing, 0);
        entry.store(bits, Release);
    }

    /// The address of the page's frame, and the bits that say what it allows.
    pub fn get(&self, page: u64) -> (u64, u64) {
        let bits = self.walk(page).0.load(Acquire);
        (bits & ADDRESS, bits & (PRESENT | WRITABLE | USER | NO_EXECUTE))
    }
}

/// With none, this processor has only the kernel's addresses.
pub fn activate(tables: Option<&Arc<Tables>>) {
    let mut active = ACTIVE[cpu::cpu()].lock();
    let root = tables.map_or(boot::kernel_root(), |tables| tables.root.address());
    // SAFETY: every root has the kernel's half, and this one is kept until the next call.
    unsafe { asm!("mov cr3, {}", in(reg) root, options(nostack)) };
    *active = tables.cloned();
}

pub fn flush_tlb() {
    tlb::flush_all();
}

pub fn flush_page(page: u64) {
    tlb::flush(VirtAddr::new(page * PAGE_BYTES));
}
