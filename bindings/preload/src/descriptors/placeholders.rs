//! What the kernel has open for a private descriptor. Closed ones are kept as spares, so that
//! `open` and `close` need no system call.

use super::{ON_HOST, SPARE, set_state, slot};
use crate::interpose::{Answer, Returned};
use crate::process::signals::is_busy;
use perdure_fs::Errno;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::*};

/// A bit for each descriptor.
static SPARES: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn take() -> Answer<c_int> {
    let without_lowest = |spares: u64| (spares != 0).then(|| spares & (spares - 1));
    match SPARES.fetch_update(Acquire, Relaxed, without_lowest) {
        Ok(spares) => Ok(spares.trailing_zeros() as c_int),
        Err(_) => make(),
    }
}

/// Opened for neither reading nor writing, it refuses both, and is always ready, as a file is.
fn make() -> Answer<c_int> {
    let (path, flags) = (c"/dev/null".as_ptr(), i64::from(libc::O_ACCMODE | libc::O_CLOEXEC));
    let fd = real!(syscall(libc::SYS_open, path, flags) -> i64).answer()? as c_int;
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

fn close(fd: c_int) {
    set_state(fd, ON_HOST);
    real!(syscall(libc::SYS_close, i64::from(fd)) -> i64);
}

pub fn discard(fd: c_int) {
    close(fd);
    close_spares_above(fd);
}

fn close_spares_above(fd: c_int) {
    let above = u64::MAX.checked_shl(fd.saturating_add(1) as u32).unwrap_or(0);
    if SPARES.load(Relaxed) & above != 0 {
        let taken = SPARES.fetch_and(!above, Acquire) & above;
        (0..64).filter(|fd| taken >> fd & 1 != 0).for_each(close);
    }
}

/// A new descriptor must be the lowest that is free, and `fd` is about to be.
pub fn release_spares_above(fd: c_int) {
    if SPARES.load(Relaxed) != 0 && !is_busy() {
        close_spares_above(fd);
    }
}

/// Before the kernel picks a descriptor.
pub fn release_spares() {
    release_spares_above(-1);
}
