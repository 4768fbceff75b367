//! Words that processes share, such as those of the control file.

use crate::Result;
use crate::platform::{File, Mapping, Sharing};
use alloc::boxed::Box;
use core::sync::atomic::{AtomicU16, AtomicU64};
use core::{ops::Deref, ptr::NonNull};

/// Called before each access to the control file, once it is set.
#[cfg(feature = "interleave")]
pub static BEFORE_SHARED_ACCESS: spin::Once<fn()> = spin::Once::new();

/// An atomic in the control file.
#[repr(transparent)]
pub(crate) struct Shared<T>(T);

pub(crate) type Word = Shared<AtomicU64>;
pub(crate) type Short = Shared<AtomicU16>;

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        #[cfg(feature = "interleave")]
        BEFORE_SHARED_ACCESS.get().inspect(|switch| switch());
        &self.0
    }
}

impl<T> Shared<T> {
    /// For a search of a whole table for marks that nobody can add meanwhile. A scheduler would
    /// learn nothing from switching at each of its entries.
    #[inline(always)]
    pub fn in_search(&self) -> &T {
        &self.0
    }
}

/// Memory that every process changes, through atomics alone.
pub(crate) struct Atomics {
    pub(super) base: NonNull<u8>,
    pub(super) length: usize,
    _mapping: Box<dyn Mapping>,
}

// SAFETY: the memory is reached only as atomics, and the mapping is only ever dropped.
unsafe impl Send for Atomics {}
// SAFETY: as for `Send`.
unsafe impl Sync for Atomics {}

impl Atomics {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        Self::map_as(file, length, Sharing::Shared)
    }

    pub(super) fn map_as(file: &dyn File, length: usize, sharing: Sharing) -> Result<Self> {
        let mapping = file.map(length, sharing)?;
        Ok(Self { base: mapping.base(), length: mapping.length(), _mapping: mapping })
    }

    #[inline]
    pub fn word(&self, at: usize) -> &Word {
        assert!(at / 8 < self.length / 8);
        // SAFETY: in bounds by the assertion, aligned by the rounding, and mapped while `self` is.
        unsafe { self.base.cast::<Word>().add(at / 8).as_ref() }
    }

    #[inline]
    pub fn short(&self, at: usize) -> &Short {
        assert!(at / 2 < self.length / 2);
        // SAFETY: as in `word`. Accesses that can race use one width for each address.
        unsafe { self.base.cast::<Short>().add(at / 2).as_ref() }
    }

    #[inline]
    pub fn words(&self, at: usize, count: usize) -> &[Word] {
        assert!(at / 8 < self.length / 8 && count <= self.length / 8 - at / 8);
        // SAFETY: as in `word`.
        unsafe { core::slice::from_raw_parts(self.base.cast::<Word>().add(at / 8).as_ptr(), count) }
    }
}
