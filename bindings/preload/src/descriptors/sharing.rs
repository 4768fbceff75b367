//! Handles that have several descriptors, in any processes.
//!
//! The kernel does the counting. Such a descriptor is an open file description of the store's
//! `control` file that holds a lock on the handle's token, and the handle lives for as long as the
//! lock does. A program that inherits one knows it by a mark, and reads the token from `/proc`.

use super::{Claim, File, all};
use crate::interpose::{Answer, HOST, Returned, errno, os, require, set_errno};
use crate::process::{settings, with_volume};
use perdure_fs::{Errno, Handle, Volume};
use rustix::fs::{Mode, OFlags, SeekFrom};
use std::ffi::c_int;
use std::os::fd::{AsRawFd, OwnedFd};

/// The mark is the signal for `O_ASYNC`. No program would choose this one, which glibc reserves.
const MARK: c_int = 33;
const F_SETSIG: c_int = 10;
const F_GETSIG: c_int = 11;
/// Past the end, so that a read that slips past this library gets none of the file's bytes.
const FAR_OFFSET: u64 = (1 << 31) - 1;

/// From now on `handle` lives for as long as the description that this gives.
pub fn entrust(volume: &Volume, handle: Handle) -> Answer<OwnedFd> {
    let control = settings::get().ok_or(HOST)?.control();
    let keeper = rustix::fs::open(control, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
    let keeper = keeper.map_err(os)?;
    // Or closing it would count as closing the file, and end this process's locks on that.
    super::set_state(keeper.as_raw_fd(), super::ON_HOST);
    let (l_type, l_start) = (libc::F_RDLCK as i16, volume.token_for(handle) as i64);
    let lock = libc::flock { l_type, l_whence: 0, l_start, l_len: 1, l_pid: 0 };
    real!(fcntl(keeper.as_raw_fd(), libc::F_OFD_SETLK, &raw const lock) -> c_int).answer()?;
    real!(fcntl(keeper.as_raw_fd(), F_SETSIG, i64::from(MARK)) -> c_int).answer()?;
    rustix::fs::seek(&keeper, SeekFrom::Start(FAR_OFFSET)).map_err(os)?;
    volume.entrust(handle)?;
    Ok(keeper)
}

pub fn share(fd: c_int) -> Answer<File> {
    let mut claim = Claim::new(fd)?;
    let file = claim.file;
    let flags = if claim.slot.closes_on_exec.load(super::Relaxed) { libc::O_CLOEXEC } else { 0 };
    let shared = match claim.is_shared {
        true => Ok(0),
        false => with_volume(|volume, _| {
            real!(dup3(entrust(volume, file.handle)?.as_raw_fd(), fd, flags) -> c_int).answer()
        }),
    };
    claim.is_shared = shared.is_ok();
    claim.release();
    shared.map(|_| file)
}

/// Says whether there were any.
pub fn share_all(is_wanted: impl Fn(c_int) -> bool) -> Answer<bool> {
    all().filter(|fd| is_wanted(*fd)).try_fold(false, |were_any, fd| match share(fd) {
        // Another thread has closed it.
        Err(HOST | Errno::BADF) => Ok(were_any),
        shared => shared.map(|_| true),
    })
}

/// `HOST` unless `fd` is a shared descriptor.
pub fn inherited(fd: c_int) -> Answer<File> {
    settings::get().ok_or(HOST)?;
    let before = errno();
    let signal = real!(fcntl(fd, F_GETSIG, 0usize) -> c_int);
    set_errno(before);
    require(signal == MARK, HOST)?;
    // A process that cannot attach says so on standard error, which may be this very descriptor.
    with_volume(|volume, _| {
        let report = std::fs::read_to_string(format!("/proc/self/fdinfo/{fd}"));
        let report = report.map_err(|_| Errno::IO)?;
        // The line ends in the first byte that is locked, and the last.
        let lock = report.lines().find(|line| line.starts_with("lock:"));
        let token = lock.and_then(|lock| lock.rsplit(' ').next()?.parse().ok());
        let handle = token.and_then(Volume::handle_of).ok_or(Errno::BADF)?;
        Ok(File { handle, node: volume.opened(handle)?.status.node })
    })
}
