//! Tokens, as open-file-description locks on single bytes of the control file.
//!
//! The kernel drops such a lock with the last descriptor of its description, whatever namespace
//! the process is in. A forked child would keep its parent's alive, so it closes them at once.

use crate::errors::failed;
use perdure_engine::Result;
use perdure_engine::platform::Tokens;
use rustix::io::Errno;
use std::cell::UnsafeCell;
use std::os::fd::{IntoRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::{fs, io, path::PathBuf, sync::Once};

pub(crate) static FORKS: AtomicU64 = AtomicU64::new(0);

/// The descriptors that hold tokens. A `Mutex` could not be held across the three fork handlers.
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

pub(crate) struct FileTokens {
    descriptor: RawFd,
    forks: u64,
    path: PathBuf,
}

impl FileTokens {
    pub fn open(path: PathBuf, open: impl FnOnce() -> Result<fs::File>) -> Result<Self> {
        with_registry(|descriptors| {
            let descriptor = open()?.into_raw_fd();
            descriptors.push(descriptor);
            Ok(Self { descriptor, forks: FORKS.load(SeqCst), path })
        })
    }

    /// Gives the type of lock that the call left in its argument.
    fn call(&self, command: libc::c_int, kind: libc::c_int, token: u64) -> io::Result<libc::c_int> {
        if self.forks != FORKS.load(SeqCst) {
            return Err(Errno::BADF.into());
        }
        // SAFETY: all zeros is a valid `flock`.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        (lock.l_type, lock.l_whence) = (kind as _, libc::SEEK_SET as _);
        (lock.l_start, lock.l_len) = (token as _, 1);
        // SAFETY: both commands take a pointer to a `flock`, and the descriptor is ours.
        match unsafe { libc::fcntl(self.descriptor, command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock.l_type.into()),
        }
    }
}

impl Tokens for FileTokens {
    fn try_take(&self, token: u64, exclusive: bool) -> Result<bool> {
        let kind = if exclusive { libc::F_WRLCK } else { libc::F_RDLCK };
        match self.call(libc::F_OFD_SETLK, kind, token) {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                Ok(false)
            }
            Err(error) => Err(failed("lock", &self.path, error)),
        }
    }

    fn release(&self, token: u64) -> Result<()> {
        let released = self.call(libc::F_OFD_SETLK, libc::F_UNLCK, token);
        released.map(drop).map_err(|error| failed("unlock", &self.path, error))
    }

    fn is_taken(&self, token: u64) -> Result<bool> {
        let found = self.call(libc::F_OFD_GETLK, libc::F_WRLCK, token);
        found.map(|kind| kind != libc::F_UNLCK).map_err(|error| failed("lock", &self.path, error))
    }
}

impl Drop for FileTokens {
    fn drop(&mut self) {
        with_registry(|descriptors| {
            if self.forks == FORKS.load(SeqCst) {
                descriptors.retain(|descriptor| *descriptor != self.descriptor);
                // SAFETY: the descriptor is ours, and no fork has closed it.
                unsafe { libc::close(self.descriptor) };
            }
        });
    }
}
