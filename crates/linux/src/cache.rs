//! Writing cache lines back to persistent memory.

use std::arch::asm;
use std::sync::atomic::AtomicU64;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("Perdure flushes the caches of x86-64 and AArch64 processors only");

pub(crate) use processor::Flusher;

fn lines<T>(bytes: &[T], line_bytes: usize) -> impl Iterator<Item = usize> {
    let range = bytes.as_ptr_range();
    let start = range.start.expose_provenance() & !(line_bytes - 1);
    (start..if bytes.is_empty() { start } else { range.end.addr() }).step_by(line_bytes)
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use super::{AtomicU64, asm, lines};
    use std::arch::x86_64::{__cpuid, __cpuid_count};

    /// The best instruction that the processor has.
    #[derive(Clone, Copy)]
    pub(crate) enum Flusher {
        Clwb,
        Clflushopt,
        Clflush,
    }

    impl Flusher {
        #[allow(unused_unsafe, reason = "`cpuid` is safe only in newer compilers")]
        pub fn detect() -> Self {
            // SAFETY: every x86-64 processor has `cpuid`, and leaf 7 is asked only if it exists.
            let features = unsafe { if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 } };
            match (features >> 24 & 1, features >> 23 & 1) {
                (1, _) => Self::Clwb,
                (_, 1) => Self::Clflushopt,
                _ => Self::Clflush,
            }
        }

        #[inline]
        pub fn flush<T>(self, bytes: &[T]) {
            for line in lines(bytes, 64) {
                // SAFETY: the processor has the instruction, which changes no byte of a line that
                // `bytes` shows to be mapped.
                unsafe {
                    match self {
                        Self::Clwb => asm!("clwb [{}]", in(reg) line, options(nostack)),
                        Self::Clflushopt => asm!("clflushopt [{}]", in(reg) line, options(nostack)),
                        Self::Clflush => asm!("clflush [{}]", in(reg) line, options(nostack)),
                    }
                }
            }
        }

        /// Non-temporal stores, which take half the time of a store and a flush.
        #[inline]
        pub fn write_through(self, to: &mut [[u8; 8]], from: &[[u8; 8]]) {
            for (to, word) in to.iter_mut().zip(from) {
                let (to, word) = (to.as_mut_ptr(), u64::from_ne_bytes(*word));
                // SAFETY: the eight bytes are ours to write.
                unsafe {
                    asm!("movnti [{}], {}", in(reg) to, in(reg) word, options(nostack, preserves_flags))
                }
            }
        }

        #[inline]
        pub fn store_through(self, to: &[AtomicU64], from: &[[u8; 8]]) {
            for (to, word) in to.iter().zip(from) {
                let (to, word) = (to.as_ptr(), u64::from_ne_bytes(*word));
                // SAFETY: it is one aligned store to an atomic.
                unsafe {
                    asm!("movnti [{}], {}", in(reg) to, in(reg) word, options(nostack, preserves_flags))
                }
            }
        }

        #[inline]
        pub fn fence(self) {
            // SAFETY: a fence has no operands.
            unsafe { asm!("sfence", options(nostack, preserves_flags)) }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use super::{AtomicU64, asm, lines};

    #[derive(Clone, Copy)]
    pub(crate) struct Flusher {
        line_bytes: usize,
        /// Whether the processor can clean to the point of persistence, not just of coherence.
        has_cvap: bool,
    }

    impl Flusher {
        pub fn detect() -> Self {
            let cache_type: usize;
            // SAFETY: Linux lets programs read this register.
            unsafe { asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack)) };
            let has_cvap = std::arch::is_aarch64_feature_detected!("dpb");
            Self { line_bytes: 4 << (cache_type >> 16 & 15), has_cvap }
        }

        #[inline]
        pub fn flush<T>(self, bytes: &[T]) {
            for line in lines(bytes, self.line_bytes) {
                // SAFETY: the processor has the instruction, which changes no byte of a line that
                // `bytes` shows to be mapped. The `sys` form is `dc cvap` for any assembler.
                unsafe {
                    if self.has_cvap {
                        asm!("sys #3, c7, c12, #1, {}", in(reg) line, options(nostack));
                    } else {
                        asm!("dc cvac, {}", in(reg) line, options(nostack));
                    }
                }
            }
        }

        #[inline]
        pub fn write_through(self, to: &mut [[u8; 8]], from: &[[u8; 8]]) {
            for (to, word) in to.iter_mut().zip(from) {
                let (to, word) = (to.as_mut_ptr(), u64::from_ne_bytes(*word));
                // SAFETY: the eight bytes are ours to write.
                unsafe {
                    asm!("str {}, [{}]", in(reg) word, in(reg) to, options(nostack, preserves_flags))
                }
            }
            self.flush(to.as_flattened());
        }

        #[inline]
        pub fn store_through(self, to: &[AtomicU64], from: &[[u8; 8]]) {
            for (to, word) in to.iter().zip(from) {
                to.store(u64::from_ne_bytes(*word), std::sync::atomic::Ordering::Relaxed);
            }
            self.flush(to);
        }

        #[inline]
        pub fn fence(self) {
            // SAFETY: a barrier has no operands.
            unsafe { asm!("dsb sy", options(nostack, preserves_flags)) }
        }
    }
}
