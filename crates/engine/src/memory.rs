//! Mappings that are not objects: the control file, and a session's undo log.

use crate::Result;
use crate::platform::{File, Mapping, Sharing};
use alloc::boxed::Box;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU16, AtomicU64, Ordering, compiler_fence};

/// Memory that every process changes, through atomics alone.
pub(crate) struct Atomics {
    base: NonNull<u8>,
    length: usize,
    _mapping: Box<dyn Mapping>,
}

// SAFETY: the memory is reached only as atomics, and the mapping is only ever dropped.
unsafe impl Send for Atomics {}
// SAFETY: as for `Send`.
unsafe impl Sync for Atomics {}

impl Atomics {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        let mapping = file.map(length, Sharing::Shared)?;
        Ok(Self { base: mapping.base(), length: mapping.length(), _mapping: mapping })
    }

    #[inline]
    pub fn word(&self, at: usize) -> &AtomicU64 {
        assert!(at / 8 < self.length / 8);
        // SAFETY: in bounds by the assertion, aligned by the rounding, and mapped while `self` is.
        unsafe { self.base.cast::<AtomicU64>().add(at / 8).as_ref() }
    }

    #[inline]
    pub fn short(&self, at: usize) -> &AtomicU16 {
        assert!(at / 2 < self.length / 2);
        // SAFETY: as in `word`. The control file's layout gives each address one width.
        unsafe { self.base.cast::<AtomicU16>().add(at / 2).as_ref() }
    }
}

/// A shared mapping of a whole file that nobody else touches while its owner lives.
pub(crate) struct Exclusive {
    base: NonNull<u8>,
    length: usize,
    mapping: Box<dyn Mapping>,
}

// SAFETY: the pointer is into `mapping`, which is `Send`.
unsafe impl Send for Exclusive {}

impl Exclusive {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        let mapping = file.map(length, Sharing::Shared)?;
        Ok(Self { base: mapping.base(), length: mapping.length(), mapping })
    }

    pub fn resize(&mut self, length: usize) -> Result<()> {
        self.mapping.resize(length)?;
        (self.base, self.length) = (self.mapping.base(), self.mapping.length());
        Ok(())
    }

    #[inline]
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is writable and this long, and `&mut self` excludes other references.
        unsafe { core::slice::from_raw_parts_mut(self.base.as_ptr(), self.length) }
    }

    /// Sets the first word in one store, after every earlier store and before every later one.
    #[inline]
    pub fn publish_first_word(&mut self, word: u64) {
        assert!(self.length >= 8);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the base is aligned, writable and at least a word long.
        unsafe { self.base.cast::<AtomicU64>().as_ref() }.store(word, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
    }
}
