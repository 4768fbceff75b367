//! The processor's own instructions: for random numbers, and to make stores durable.

use core::arch::{asm, x86_64};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_CLWB: AtomicBool = AtomicBool::new(false);

#[allow(unused_unsafe, reason = "`cpuid` is safe only in newer compilers")]
pub(super) fn set_up() {
    // SAFETY: every x86-64 has `cpuid`, and leaf 7 is asked only if it exists.
    let features =
        unsafe { if x86_64::__cpuid(0).eax >= 7 { x86_64::__cpuid_count(7, 0).ebx } else { 0 } };
    HAS_CLWB.store(features & 1 << 24 != 0, Relaxed);
}

pub(super) fn cycles() -> u64 {
    // SAFETY: every x86-64 has it.
    unsafe { x86_64::_rdtsc() }
}

/// From `rdrand`.
pub fn random() -> u64 {
    let mut word = 0;
    // SAFETY: the kernel does not boot without it.
    while unsafe { x86_64::_rdrand64_step(&mut word) } == 0 {}
    word
}

/// Starts writing back the cache lines under a value.
pub fn flush<T: ?Sized>(value: &T) {
    let start = (value as *const T).cast::<u8>().expose_provenance();
    for line in
        (start & !63..start + size_of_val(value)).step_by(64).filter(|_| size_of_val(value) != 0)
    {
        // SAFETY: neither changes any memory, and the processor has the one that is chosen.
        unsafe {
            if HAS_CLWB.load(Relaxed) {
                asm!("clwb [{}]", in(reg) line, options(nostack));
            } else {
                asm!("clflush [{}]", in(reg) line, options(nostack));
            }
        }
    }
}

/// Waits until what this thread has flushed is durable.
pub fn fence() {
    // SAFETY: it only orders stores.
    unsafe { asm!("sfence", options(nostack)) };
}

pub(super) fn store_words(to: &mut [[u8; 8]], from: &[[u8; 8]]) {
    for (to, from) in to.iter_mut().zip(from) {
        // SAFETY: one store to eight bytes that are borrowed for it.
        unsafe {
            asm!("mov [{}], {}", in(reg) to, in(reg) u64::from_ne_bytes(*from), options(nostack))
        };
    }
}

/// A copy that may race with other threads' accesses, which no copy of Rust's may.
///
/// # Safety
///
/// No plain reference that is in use leads to the destination.
#[doc(hidden)]
#[inline]
pub unsafe fn copy_shared(from: *const u8, to: *mut u8, length: usize) {
    // SAFETY: by the caller's promise. An address that is not mapped is a fault.
    unsafe {
        core::arch::asm!(
            "rep movsq", "mov rcx, {rest}", "rep movsb",
            rest = in(reg) length % 8, inout("rcx") length / 8 => _, inout("rsi") from => _, inout("rdi") to => _,
            options(nostack, preserves_flags),
        );
    }
}
