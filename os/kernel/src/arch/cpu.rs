//! Each processor's own words and tables, and the instructions that need no more.

use super::trap;
use alloc::{boxed::Box, vec};
use core::arch::asm;
use core::arch::x86_64::{__cpuid, __cpuid_count};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use x86_64::VirtAddr;
use x86_64::instructions::{random::RdRand, tables::load_tss};
use x86_64::registers::control::{Cr4, Cr4Flags};
use x86_64::registers::model_specific::{GsBase, KernelGsBase};
use x86_64::registers::segmentation::{CS, SS, Segment};
use x86_64::structures::gdt::{Descriptor, GlobalDescriptorTable};
use x86_64::structures::tss::TaskStateSegment;

pub const KERNEL_CODE: u64 = 0x08;
pub const USER_DATA: u64 = 0x1b;
pub const USER_CODE: u64 = 0x23;

/// The offsets of the words that `gs` leads to.
pub mod local {
    pub const KERNEL_STACK: usize = 0;
    pub const USER_STACK: usize = 8;
    pub const TRAP_STACK: usize = 16;
    pub const INDEX: usize = 24;
    pub const NODE: usize = 32;
    /// Of the interrupt that ended a halt.
    pub const VECTOR: usize = 40;
    /// When the timer rings, or 0.
    pub const ALARM: usize = 48;
    pub const SPINS: usize = 56;
    pub const FS_BASE: usize = 64;
}

#[repr(align(128))]
struct Locals(#[expect(dead_code, reason = "reached through gs")] [AtomicU64; 16]);

static EARLY: Locals = Locals([const { AtomicU64::new(0) }; 16]);
static HAS_CLWB: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn get<const AT: usize>() -> u64 {
    let word;
    // SAFETY: in the kernel, `gs` leads to this processor's `Locals`.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) word, const AT, options(nostack, readonly)) };
    word
}

#[inline]
pub(super) fn set<const AT: usize>(word: u64) {
    // SAFETY: as in `get`.
    unsafe { asm!("mov gs:[{}], {}", const AT, in(reg) word, options(nostack)) };
}

#[inline]
pub fn cpu() -> usize {
    get::<{ local::INDEX }>() as usize
}

#[inline]
pub fn node() -> usize {
    get::<{ local::NODE }>() as usize
}

/// Enough to allocate.
pub(super) fn set_up_early() {
    GsBase::write(VirtAddr::from_ptr(&EARLY));
}

/// Gives its top.
pub(super) fn new_stack(bytes: usize) -> u64 {
    vec![0u128; bytes / 16].leak().as_mut_ptr_range().end as u64
}

pub(super) fn check_features() {
    assert!(RdRand::new().is_some(), "the processor lacks rdrand");
    HAS_CLWB.store(extended_features() & 1 << 24 != 0, Relaxed);
}

#[allow(unused_unsafe, reason = "`cpuid` is safe only in newer compilers")]
fn extended_features() -> u32 {
    // SAFETY: every x86-64 has `cpuid`, and leaf 7 is asked only if it exists.
    unsafe { if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 } }
}

pub(super) fn set_up(index: usize, node: usize) {
    let locals = Box::leak(Box::new(Locals([const { AtomicU64::new(0) }; 16])));
    GsBase::write(VirtAddr::from_ptr(locals));
    KernelGsBase::write(VirtAddr::zero());
    set::<{ local::INDEX }>(index as u64);
    set::<{ local::NODE }>(node as u64);
    set::<{ local::TRAP_STACK }>(new_stack(4096));

    let task = Box::leak(Box::new(TaskStateSegment::new()));
    task.privilege_stack_table[0] = VirtAddr::new(get::<{ local::TRAP_STACK }>());
    for at in 0..trap::SPECIAL_STACKS {
        task.interrupt_stack_table[at] = VirtAddr::new(new_stack(16 << 10));
    }
    let table = Box::leak(Box::new(GlobalDescriptorTable::new()));
    let code = table.append(Descriptor::kernel_code_segment());
    let data = table.append(Descriptor::kernel_data_segment());
    assert_eq!(table.append(Descriptor::user_data_segment()).0, USER_DATA as u16);
    assert_eq!(table.append(Descriptor::user_code_segment()).0, USER_CODE as u16);
    let task = table.append(Descriptor::tss_segment(task));
    table.load();
    let guard =
        |bit: u32, flag| if extended_features() >> bit & 1 != 0 { flag } else { Cr4Flags::empty() };
    let guards = guard(7, Cr4Flags::SUPERVISOR_MODE_EXECUTION_PROTECTION)
        | guard(20, Cr4Flags::SUPERVISOR_MODE_ACCESS_PREVENTION);
    // SAFETY: the selectors are those of the table just loaded, which is never freed. The kernel
    // reaches programs' memory only through the direct map.
    unsafe {
        CS::set_reg(code);
        SS::set_reg(data);
        load_tss(task);
        Cr4::update(|flags| *flags |= guards);
    }
    trap::set_up();
}

pub fn random() -> u64 {
    let source = RdRand::new().expect("it was there at boot");
    core::iter::repeat_with(|| source.get_u64()).flatten().next().unwrap_or_default()
}

/// Starts writing a cache line back.
///
/// # Safety
///
/// The address is mapped.
pub unsafe fn flush_line(address: *const u8) {
    // SAFETY: neither changes any memory, and the processor has the one that is chosen.
    unsafe {
        if HAS_CLWB.load(Relaxed) {
            asm!("clwb [{}]", in(reg) address, options(nostack));
        } else {
            asm!("clflush [{}]", in(reg) address, options(nostack));
        }
    }
}

pub fn fence() {
    // SAFETY: it only orders stores.
    unsafe { asm!("sfence", options(nostack)) };
}
