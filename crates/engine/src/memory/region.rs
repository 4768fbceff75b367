//! A file that many threads and processes change at once, by a protocol of their own.

use crate::Result;
use crate::platform::{File, Mapping, Platform, Sharing};
use alloc::boxed::Box;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, AtomicU64};

/// The mapping never moves, and reaches past the file's end to leave it room. Whoever uses it keeps
/// within the file, on pain of a signal.
pub struct Region {
    base: NonNull<u8>,
    length: usize,
    _mapping: Box<dyn Mapping>,
}

// SAFETY: the memory is reached only by atomics and raw copies, and the mapping is only dropped.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        let mapping = file.map(length, Sharing::Shared)?;
        Ok(Self { base: mapping.base(), length: mapping.length(), _mapping: mapping })
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.length
    }

    #[inline]
    fn address(&self, at: usize, length: usize) -> *mut u8 {
        assert!(length <= self.length && at <= self.length - length);
        self.base.as_ptr().wrapping_add(at)
    }

    /// `at` is rounded down to a word.
    #[inline]
    pub fn words<const COUNT: usize>(&self, at: usize) -> &[AtomicU64; COUNT] {
        // SAFETY: in bounds, aligned by the rounding, and mapped while `self` is.
        unsafe { &*self.address(at & !7, COUNT * 8).cast() }
    }

    #[inline]
    pub fn word(&self, at: usize) -> &AtomicU64 {
        &self.words::<1>(at)[0]
    }

    /// As many as `count` lines of eight words, from `at` on, as far as the mapping goes.
    #[inline]
    pub fn lines(&self, at: usize, count: usize) -> &[[AtomicU64; 8]] {
        let at = (at & !7).min(self.length & !7);
        let count = count.min((self.length - at) / 64);
        // SAFETY: in bounds and aligned by the two lines above, and mapped while `self` is.
        unsafe { core::slice::from_raw_parts(self.base.as_ptr().add(at).cast(), count) }
    }

    /// Relaxed loads of each word.
    #[inline(always)]
    pub fn load_line(words: &[AtomicU64; 8]) -> [u64; 8] {
        // The compiler copies lines in 16-byte pieces, and stalls on those that were stored as two.
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        // SAFETY: it only loads from `words`, and any bits are valid on both sides of the cast.
        unsafe {
            use core::arch::{asm, x86_64::__m128i};
            let (first, second, third, fourth): (__m128i, __m128i, __m128i, __m128i);
            asm!(
                "movups {1}, [{0}]", "movups {2}, [{0} + 16]",
                "movups {3}, [{0} + 32]", "movups {4}, [{0} + 48]",
                in(reg) words.as_ptr(),
                out(xmm_reg) first, out(xmm_reg) second, out(xmm_reg) third, out(xmm_reg) fourth,
                options(nostack, preserves_flags, readonly),
            );
            core::mem::transmute([first, second, third, fourth])
        }
        #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
        core::array::from_fn(|at| words[at].load(core::sync::atomic::Ordering::Relaxed))
    }

    /// Whoever loads or stores these must not reach them as words too.
    pub fn bytes(&self, at: usize, length: usize) -> &[AtomicU8] {
        // SAFETY: in bounds, and mapped while `self` is.
        unsafe { core::slice::from_raw_parts(self.address(at, length).cast(), length) }
    }

    /// Bytes that change meanwhile come out as any mixture.
    #[inline]
    pub fn read(&self, at: usize, out: &mut [u8]) {
        // SAFETY: the source is in bounds. `out` may be a program's own mapping of the same file.
        unsafe { self.address(at, out.len()).copy_to(out.as_mut_ptr(), out.len()) };
    }

    #[inline]
    pub fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: as in `read`. The mapping is writable, and only atomic references reach it.
        unsafe { self.address(at, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    /// [`write`](Self::write) and [`flush`](Self::flush), past the caches where it can be.
    #[track_caller]
    pub fn write_through(&self, platform: &dyn Platform, at: usize, bytes: &[u8]) {
        let (head, rest) = bytes.split_at((at.wrapping_neg() % 64).min(bytes.len()));
        let (middle, tail) = rest.split_at(rest.len() / 64 * 64);
        for (at, edge) in [(at, head), (at + head.len() + middle.len(), tail)] {
            if !edge.is_empty() {
                self.write(at, edge);
                self.flush(platform, at, edge.len());
            }
        }
        if !middle.is_empty() {
            let (to, from) = (self.address(at + head.len(), middle.len()), middle.as_chunks().0);
            // SAFETY: in bounds, aligned to a cache line, and mapped while `self` is.
            platform
                .store_through(unsafe { core::slice::from_raw_parts(to.cast(), from.len()) }, from);
        }
    }

    #[track_caller]
    pub fn flush(&self, platform: &dyn Platform, at: usize, length: usize) {
        platform.flush_shared(self.bytes(at, length));
    }
}
