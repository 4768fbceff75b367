//! Memory that never moves, for the engine to point into.

use std::{cell::RefCell, ptr::NonNull};

pub(crate) const PAGE_BYTES: usize = 4096;
/// No file grows past this. A mapping may, since only what lies in the file can be touched.
pub(crate) const FILE_LIMIT_BYTES: usize = 1 << 20;

thread_local! {
    /// Used again, since fresh memory of this size takes system calls and page faults.
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Buffer {
    /// Reached through `base` alone.
    memory: Vec<u8>,
    base: NonNull<u8>,
    length: usize,
}

// SAFETY: `base` points into `memory`.
unsafe impl Send for Buffer {}

impl Buffer {
    pub fn new(bytes: &[u8]) -> Self {
        let fresh = || vec![0; FILE_LIMIT_BYTES + PAGE_BYTES];
        let mut memory = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(fresh);
        let start = memory.as_mut_ptr();
        let base = start.wrapping_add(start.addr().wrapping_neg() % PAGE_BYTES);
        assert!(bytes.len() <= FILE_LIMIT_BYTES);
        let base = NonNull::new(base).expect("it lies in an allocation");
        let mut buffer = Self { memory, base, length: bytes.len() };
        buffer.bytes_mut().copy_from_slice(bytes);
        buffer
    }

    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// Cuts it short, or adds zeros.
    pub fn resize(&mut self, length: usize) {
        assert!(length <= FILE_LIMIT_BYTES);
        let old = std::mem::replace(&mut self.length, length);
        self.bytes_mut()[old.min(length)..].fill(0);
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is initialised and within `memory`. A machine runs one process at a
        // time, which is in a call to the platform or at rest, so nothing stores to it meanwhile.
        unsafe { std::slice::from_raw_parts(self.base.as_ptr(), self.length) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.base.as_ptr(), self.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        // A thread that is ending has no more use for it.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(memory));
    }
}
