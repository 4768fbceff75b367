//! Memory that is shared with a process that is not trusted.

use super::Atomics;
use crate::Result;
use crate::platform::{File, Sharing};
use core::ops::Deref;
use core::sync::atomic::{AtomicU8, Ordering, fence};

/// Memory that another process changes, perhaps in bad faith. No reference into it is given out.
///
/// Whoever can write its file must be unable to shorten it, or be trusted not to.
pub struct Watched(Atomics);

impl Watched {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        Atomics::map_as(file, length, Sharing::ReadOnly).map(Self)
    }

    /// The address of `length` bytes, for the system or for a copy.
    #[inline]
    pub fn address(&self, at: usize, length: usize) -> *mut u8 {
        assert!(length <= self.0.length && at <= self.0.length - length);
        self.0.base.as_ptr().wrapping_add(at)
    }

    #[inline]
    fn byte(&self, at: usize) -> &AtomicU8 {
        // SAFETY: in bounds, and mapped while `self` is. Each address is used at one width.
        unsafe { &*self.address(at, 1).cast() }
    }

    /// Only relaxed loads are defined on read-only memory, hence the fence.
    #[inline]
    pub fn load(&self, at: usize) -> u64 {
        let word = self.0.word(at).in_search().load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        word
    }

    #[inline]
    pub fn load_byte(&self, at: usize) -> u8 {
        let byte = self.byte(at).load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        byte
    }

    /// Bytes that change meanwhile come out as any mixture.
    #[inline]
    pub fn read(&self, at: usize, out: &mut [u8]) {
        // SAFETY: the source is in bounds, and apart from `out` since no reference reaches it.
        unsafe { self.address(at, out.len()).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
    }
}

/// [`Watched`] memory that this process changes too.
pub struct Published(Watched);

impl Deref for Published {
    type Target = Watched;

    #[inline]
    fn deref(&self) -> &Watched {
        &self.0
    }
}

impl Published {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        Atomics::map(file, length).map(Watched).map(Self)
    }

    #[inline]
    pub fn store(&self, at: usize, word: u64) {
        self.0.0.word(at).in_search().store(word, Ordering::Release);
    }

    #[inline]
    pub fn store_byte(&self, at: usize, byte: u8) {
        self.byte(at).store(byte, Ordering::Release);
    }

    /// Gives the sum.
    pub fn add(&self, at: usize, amount: u64) -> u64 {
        self.0.0.word(at).in_search().fetch_add(amount, Ordering::SeqCst).wrapping_add(amount)
    }

    #[inline]
    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        // SAFETY: as in `read`. The mapping is writable, and no other thread is using it.
        unsafe {
            self.address(at, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }
}
