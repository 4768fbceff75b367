//! Opening, closing and duplicating.

use crate::descriptors::{self, duplicate};
use crate::interpose::{Answer, HOST, Returned, require};
use crate::paths::{Path, on_path};
use crate::pointer::Text;
use crate::process::credentials::masked;
use libc::{AT_FDCWD, O_CLOEXEC, O_CREAT, O_DIRECTORY, O_EXCL, O_NOFOLLOW, O_PATH};
use std::ffi::c_int;

#[inline]
pub fn open_path(at: c_int, path: &mut Path, flags: c_int, mode: u32) -> Answer {
    let kept_with_path = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    let flags = if flags & O_PATH != 0 { flags & kept_with_path } else { flags };
    let stops_at_link = flags & O_NOFOLLOW != 0 || flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL;
    let how = if stops_at_link { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
    let opened = on_path(at, path, how, |volume, caller, place| {
        descriptors::add(flags & O_CLOEXEC != 0, || {
            volume.open(caller, place, (flags & !O_CLOEXEC) as u32, masked(mode & 0o7777))
        })
    });
    if opened == Err(HOST) {
        descriptors::release_spares();
    }
    opened
}

/// glibc ends a program that would create a file with no mode.
fn open_without_mode(at: c_int, path: &mut Path, flags: c_int) -> Answer {
    require(flags & O_CREAT == 0 && flags & libc::O_TMPFILE != libc::O_TMPFILE, HOST)?;
    open_path(at, path, flags, 0)
}

/// Does the volume's part, and leaves the rest to glibc.
fn close_between(first: u32, last: u32, flags: u32) -> Answer {
    require(flags & !(libc::CLOSE_RANGE_CLOEXEC | libc::CLOSE_RANGE_UNSHARE) == 0, HOST)?;
    for fd in descriptors::all().filter(|fd| (first..=last).contains(&(*fd as u32))) {
        _ = match flags & libc::CLOSE_RANGE_CLOEXEC {
            0 => descriptors::close(fd),
            _ => descriptors::close_on_exec(fd, Some(true)),
        };
    }
    descriptors::release_spares();
    (first..=last.min(63)).for_each(|fd| descriptors::note_hole(fd as c_int));
    Err(HOST)
}

interpose! {
    fn open | open64 | __open | __open64(path: Text, flags: c_int, mode: u32) -> c_int = [path]
        open_path(AT_FDCWD, path, flags, mode);
    fn openat | openat64(at: c_int, path: Text, flags: c_int, mode: u32) -> c_int = [path]
        open_path(at, path, flags, mode);
    fn __open_2 | __open64_2(path: Text, flags: c_int) -> c_int = [path]
        open_without_mode(AT_FDCWD, path, flags);
    fn __openat_2 | __openat64_2(at: c_int, path: Text, flags: c_int) -> c_int = [path]
        open_without_mode(at, path, flags);
    fn creat | creat64(path: Text, mode: u32) -> c_int = [path]
        open_path(AT_FDCWD, path, O_CREAT | libc::O_WRONLY | libc::O_TRUNC, mode);

    fn close | __close(fd: c_int) -> c_int = [] descriptors::close(fd);
    fn close_range(first: u32, last: u32, flags: u32) -> c_int = []
        close_between(first, last, flags);
    fn closefrom(first: c_int) -> () = [] close_between(first.max(0) as u32, u32::MAX, 0);

    fn dup(fd: c_int) -> c_int = [] duplicate(fd, None, || real!(dup(fd) -> c_int).answer());
    fn dup2(fd: c_int, onto: c_int) -> c_int = []
        duplicate(fd, Some(onto), || real!(dup2(fd, onto) -> c_int).answer());
    fn dup3(fd: c_int, onto: c_int, flags: c_int) -> c_int = []
        duplicate(fd, Some(onto), || real!(dup3(fd, onto, flags) -> c_int).answer());
}
