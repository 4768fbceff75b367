//! The memory of an undo log.

use crate::Result;
use crate::platform::{File, Mapping, Sharing};
use alloc::boxed::Box;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering, compiler_fence, fence};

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
        // A releasing store lets later ones pass it.
        fence(Ordering::Release);
        compiler_fence(Ordering::SeqCst);
    }
}
