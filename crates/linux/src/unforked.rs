//! Descriptors that a forked child closes at once, since others take their closing for a death.

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use std::cell::UnsafeCell;
use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

pub(crate) static FORKS: AtomicU64 = AtomicU64::new(0);

/// A `Mutex` could not be held across the three fork handlers.
struct Registry {
    is_locked: AtomicBool,
    descriptors: UnsafeCell<Vec<RawFd>>,
}

// SAFETY: `descriptors` is reached only while `is_locked` is held.
unsafe impl Sync for Registry {}

static REGISTRY: Registry =
    Registry { is_locked: AtomicBool::new(false), descriptors: UnsafeCell::new(Vec::new()) };

extern "C" fn lock_registry() {
    while REGISTRY.is_locked.swap(true, Acquire) {
        std::thread::yield_now();
    }
}

extern "C" fn unlock_registry() {
    REGISTRY.is_locked.store(false, Release);
}

extern "C" fn close_in_child() {
    FORKS.fetch_add(1, SeqCst);
    // SAFETY: the forking thread holds the registry's lock. Each descriptor is one of ours, and
    // its owner sees the new fork count and leaves it alone.
    unsafe { (*REGISTRY.descriptors.get()).drain(..).for_each(|fd| _ = libc::close(fd)) };
    unlock_registry();
}

/// No fork happens while `act` runs.
fn with_registry<T>(act: impl FnOnce(&mut Vec<RawFd>) -> T) -> T {
    static HANDLERS: Once = Once::new();
    // SAFETY: the handlers use only atomics, `sched_yield` and `close`.
    HANDLERS.call_once(|| unsafe {
        libc::pthread_atfork(Some(lock_registry), Some(unlock_registry), Some(close_in_child));
    });
    lock_registry();
    // SAFETY: the lock is held.
    let result = act(unsafe { &mut *REGISTRY.descriptors.get() });
    unlock_registry();
    result
}

pub struct Unforked {
    descriptor: RawFd,
    forks: u64,
}

impl Unforked {
    /// No fork happens while `open` runs, so it must not wait.
    pub fn open<E>(open: impl FnOnce() -> Result<OwnedFd, E>) -> Result<Self, E> {
        Self::open_all(|| Ok(((), vec![open()?]))).map(|((), mut all)| all.remove(0))
    }

    pub fn open_all<T, E>(
        open: impl FnOnce() -> Result<(T, Vec<OwnedFd>), E>,
    ) -> Result<(T, Vec<Self>), E> {
        with_registry(|descriptors| {
            let ((value, opened), forks) = (open()?, FORKS.load(SeqCst));
            let raw = Vec::from_iter(opened.into_iter().map(IntoRawFd::into_raw_fd));
            descriptors.extend(&raw);
            Ok((value, raw.into_iter().map(|descriptor| Self { descriptor, forks }).collect()))
        })
    }

    pub fn is_inherited(&self) -> bool {
        self.forks != FORKS.load(SeqCst)
    }

    /// An error in a forked child.
    pub fn get(&self) -> io::Result<BorrowedFd<'_>> {
        if self.is_inherited() {
            return Err(rustix::io::Errno::BADF.into());
        }
        // SAFETY: it is open until `self` is dropped. A fork, which takes `unsafe`, must not come
        // between this call and the use of its result.
        Ok(unsafe { BorrowedFd::borrow_raw(self.descriptor) })
    }

    /// Keeps the description open with no descriptor. No child inherits that, and `exec` ends it.
    pub(crate) fn map(&self) -> io::Result<UnforkedMapping> {
        let (file, nowhere) = (self.get()?, std::ptr::null_mut());
        let advised = with_registry(|_| {
            // SAFETY: the kernel picks an unused address, and the advice is about that alone.
            unsafe {
                let base = mmap(nowhere, 1, ProtFlags::empty(), MapFlags::PRIVATE, file, 0)?;
                let mapping = UnforkedMapping { address: base.addr(), forks: self.forks };
                madvise(base, 1, Advice::LinuxDontFork).map(|()| mapping)
            }
        });
        Ok(advised?)
    }

    /// Makes it an ordinary descriptor.
    pub fn into_owned(self) -> io::Result<OwnedFd> {
        let mut this = std::mem::ManuallyDrop::new(self);
        with_registry(|descriptors| this.take(descriptors)).ok_or(rustix::io::Errno::BADF.into())
    }

    fn take(&mut self, descriptors: &mut Vec<RawFd>) -> Option<OwnedFd> {
        let at =
            descriptors.iter().rposition(|it| *it == self.descriptor && !self.is_inherited())?;
        // SAFETY: the descriptor is ours, no fork has closed it, and it leaves the registry here.
        Some(unsafe { OwnedFd::from_raw_fd(descriptors.swap_remove(at)) })
    }
}

impl Drop for Unforked {
    fn drop(&mut self) {
        with_registry(|descriptors| drop(self.take(descriptors)));
    }
}

pub(crate) struct UnforkedMapping {
    address: usize,
    forks: u64,
}

impl Drop for UnforkedMapping {
    fn drop(&mut self) {
        if self.forks == FORKS.load(SeqCst) {
            // SAFETY: the page is ours, in this process, and nothing points into it.
            let _ = unsafe { munmap(std::ptr::without_provenance_mut(self.address), 1) };
        }
    }
}
