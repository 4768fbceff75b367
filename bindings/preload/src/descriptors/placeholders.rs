//! What the kernel has open for a private descriptor. Closed ones are kept as spares, so that
//! `open` and `close` need no system call.

use super::{ON_HOST, SPARE, set_state, slot};
use crate::interpose::{Answer, Returned};
use crate::process::signals::is_busy;
use perdure_fs::Errno;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::*};

/// These have a bit for each descriptor.
static SPARES: AtomicU64 = AtomicU64::new(0);
/// What may be free in the kernel, and so would have to be given out before a higher spare.
static HOLES: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn take() -> Answer<c_int> {
    let without_lowest = |spares: u64| {
        let is_lowest = spares.trailing_zeros() < HOLES.load(Relaxed).trailing_zeros();
        is_lowest.then(|| spares & (spares - 1))
    };
    match SPARES.fetch_update(Acquire, Relaxed, without_lowest) {
        Ok(spares) => Ok(spares.trailing_zeros() as c_int),
        Err(_) => make(),
    }
}

/// Opened for neither reading nor writing, it refuses both, and is always ready, as a file is.
fn make() -> Answer<c_int> {
    close_spares();
    let (path, flags) = (c"/dev/null".as_ptr(), i64::from(libc::O_ACCMODE | libc::O_CLOEXEC));
    let fd = real!(syscall(libc::SYS_open, path, flags) -> i64).answer()? as c_int;
    HOLES.fetch_and(u64::MAX.checked_shl(fd as u32 + 1).unwrap_or(0), Relaxed);
    slot(fd).map(|_| fd).map_err(|_| {
        discard(fd);
        Errno(libc::EMFILE)
    })
}

#[inline]
pub fn give_back(fd: c_int) {
    // Programs close a standard descriptor so that the next one, of any kind, takes its place.
    if !(3..64).contains(&fd) {
        return discard(fd);
    }
    set_state(fd, SPARE);
    SPARES.fetch_or(1 << fd, Release);
}

pub fn discard(fd: c_int) {
    set_state(fd, ON_HOST);
    real!(syscall(libc::SYS_close, i64::from(fd)) -> i64);
    note_hole(fd);
}

/// For a descriptor that the kernel closes.
pub fn note_hole(fd: c_int) {
    let bit = 1u64.checked_shl(fd as u32).unwrap_or(0);
    if HOLES.load(Relaxed) & bit != bit {
        HOLES.fetch_or(bit, Relaxed);
    }
}

fn close_spares() {
    let taken = SPARES.swap(0, Acquire);
    (0..64).filter(|fd| taken >> fd & 1 != 0).for_each(discard);
}

/// Before the kernel picks a descriptor for the program, since it must be the lowest that is free.
pub fn release_spares() {
    if SPARES.load(Relaxed) != 0 && !is_busy() {
        close_spares();
    }
}
