//! From the loader's 32 bits, and the other processors' 16, to Rust.

use super::{DIRECT_MAP, MAX_PHYSICAL, apic, clock, cpu};
use crate::acpi::Topology;
use alloc::vec::Vec;
use core::arch::global_asm;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

const OFFSET: u64 = 0xffff_ffff_8000_0000;
/// Where the other processors begin.
const TRAMPOLINE: u64 = 0x8000;
const STACK_BYTES: usize = 256 << 10;

global_asm!(
    include_str!("boot.s"),
    offset = const OFFSET as i64,
    trampoline = const TRAMPOLINE,
    stack_bytes = const STACK_BYTES,
    next_stack = sym NEXT_STACK,
    first = sym first,
    other = sym other,
    options(att_syntax),
);

unsafe extern "C" {
    static kernel_end: u8;
    static boot_root: u8;
    static trampoline_start: u8;
    static trampoline_end: u8;
}

static NEXT_STACK: AtomicU64 = AtomicU64::new(0);
static STARTED: AtomicUsize = AtomicUsize::new(1);

/// What the loader tells us.
pub struct Handover {
    pub rsdp: u64,
    /// Memory that nothing uses.
    pub free: Vec<Range<u64>>,
    pub bundle: &'static [u8],
}

/// Bytes that the firmware or the loader left. They are never in [`Handover::free`].
pub fn firmware(address: u64, length: usize) -> &'static [u8] {
    assert!(address.saturating_add(length as u64) <= MAX_PHYSICAL);
    // SAFETY: it is mapped, by the assertion, and nothing writes to what the firmware left.
    unsafe { core::slice::from_raw_parts((DIRECT_MAP + address) as *const u8, length) }
}

/// The address of the page table that has only the kernel.
pub fn kernel_root() -> u64 {
    &raw const boot_root as u64 - OFFSET
}

/// Takes the address of Xen's `hvm_start_info`.
extern "C" fn first(info: u64) -> ! {
    cpu::set_up_early();
    let word = |at| bytemuck::pod_read_unaligned::<u64>(firmware(at, 8));
    assert!(word(info + 8) >> 32 != 0, "no bundle came with the kernel: use `perdure boot`");
    let (start, length) = (word(word(info + 16)), word(word(info + 16) + 8));
    let floor = &raw const kernel_end as u64 - OFFSET;
    let regions = (0..word(info + 48) & 0xffff_ffff).map(|index| word(info + 40) + index * 24);
    let free = regions.filter(|at| word(at + 16) as u32 == 1).flat_map(|at| {
        let (low, high) = (word(at).max(floor), (word(at) + word(at + 8)).min(MAX_PHYSICAL));
        [low..high.min(start), low.max(start + length)..high]
    });
    let bundle = firmware(start, length as usize);
    crate::start(Handover { rsdp: word(info + 32), free: free.collect(), bundle })
}

extern "C" fn other() -> ! {
    let index = STARTED.load(SeqCst);
    cpu::set_up_early();
    cpu::set_up(index, crate::machine::get().topology.cpus[index].1);
    apic::set_up();
    STARTED.store(index + 1, SeqCst);
    crate::task::run()
}

pub fn start_others(topology: &Topology) {
    let (start, end) = (&raw const trampoline_start, &raw const trampoline_end);
    // SAFETY: the source is the kernel's own text, and nothing else uses that low page.
    unsafe { start.copy_to((DIRECT_MAP + TRAMPOLINE) as *mut u8, end as usize - start as usize) };
    for index in 1..topology.cpus.len() {
        NEXT_STACK.store(cpu::new_stack(STACK_BYTES), SeqCst);
        let deadline_ns = clock::now_ns() + 20_000_000_000;
        apic::reset(index);
        while STARTED.load(SeqCst) == index {
            assert!(clock::now_ns() < deadline_ns, "processor {index} does not start");
            // One that has started takes no notice.
            apic::start(index, TRAMPOLINE);
            (0..1000).for_each(|_| crate::sync::relax());
        }
    }
}
