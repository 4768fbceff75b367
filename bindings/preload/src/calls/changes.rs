//! Modes, owners and times.

use super::status::SECOND_NS;
use crate::descriptors::on_opened;
use crate::interpose::{Answer, HOST, done, require};
use crate::paths::{Path, on_path};
use crate::pointer::{Ptr, Text};
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, timespec, timeval};
use perdure_fs::{Changes, Errno, Time};
use std::ffi::c_int;

/// Bad times are reported only once the file is found, and so are passed along until then.
type Wanted = Answer<Changes>;

fn change_path(at: c_int, path: &mut Path, flags: c_int, wanted: Wanted) -> Answer {
    require(flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0, Errno::INVAL)?;
    on_path(at, path, flags, |volume, caller, place| {
        let changes = wanted.or_else(|errno| volume.status(caller, place).and(Err(errno)))?;
        volume.change(caller, place, &changes).map(done)
    })
}

fn change_file(fd: c_int, wanted: Wanted) -> Answer {
    on_opened(fd, |volume, caller, opened| {
        volume.change(caller, opened.status.node.into(), &wanted?).map(done)
    })
}

fn new_mode(mode: u32) -> Wanted {
    Ok(Changes { mode: Some(mode & 0o7777), ..Changes::default() })
}

fn new_owner(uid: u32, gid: u32) -> Wanted {
    let given = |id| (id != u32::MAX).then_some(id);
    Ok(Changes { owner: Some((given(uid), given(gid))), ..Changes::default() })
}

fn new_times(times: Option<[timespec; 2]>) -> Wanted {
    let time = |index: usize| match times.map(|times| (times[index].tv_sec, times[index].tv_nsec)) {
        None | Some((_, libc::UTIME_NOW)) => Ok(Some(Time::Now)),
        Some((_, libc::UTIME_OMIT)) => Ok(None),
        Some((seconds, part_ns @ 0..SECOND_NS)) => {
            Ok(Some(Time::Nanoseconds(seconds.saturating_mul(SECOND_NS).saturating_add(part_ns))))
        }
        _ => Err(Errno::INVAL),
    };
    Ok(Changes { accessed: time(0)?, modified: time(1)?, ..Changes::default() })
}

fn new_coarse_times(times: Ptr<[timeval; 2]>) -> Wanted {
    let fine =
        |it: timeval| timespec { tv_sec: it.tv_sec, tv_nsec: it.tv_usec.saturating_mul(1000) };
    new_times(times.get().map(|times| times.map(fine)))
}

/// Linux does not so much as look for the file then.
fn changes_nothing(times: Ptr<[timespec; 2]>) -> bool {
    times.get().is_some_and(|times| times.iter().all(|time| time.tv_nsec == libc::UTIME_OMIT))
}

interpose! {
    fn chmod(path: Text, mode: u32) -> c_int = [path] change_path(AT_FDCWD, path, 0, new_mode(mode));
    fn lchmod(path: Text, mode: u32) -> c_int = [path]
        change_path(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, new_mode(mode));
    fn fchmodat(at: c_int, path: Text, mode: u32, flags: c_int) -> c_int = [path]
        change_path(at, path, flags, new_mode(mode));
    fn fchmod(fd: c_int, mode: u32) -> c_int = [] change_file(fd, new_mode(mode));

    fn chown(path: Text, uid: u32, gid: u32) -> c_int = [path]
        change_path(AT_FDCWD, path, 0, new_owner(uid, gid));
    fn lchown(path: Text, uid: u32, gid: u32) -> c_int = [path]
        change_path(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, new_owner(uid, gid));
    fn fchownat(at: c_int, path: Text, uid: u32, gid: u32, flags: c_int) -> c_int = [path]
        change_path(at, path, flags, new_owner(uid, gid));
    fn fchown(fd: c_int, uid: u32, gid: u32) -> c_int = [] change_file(fd, new_owner(uid, gid));

    fn utimensat(at: c_int, path: Text, times: Ptr<[timespec; 2]>, flags: c_int) -> c_int = [path]
        if changes_nothing(times) { Ok(0) } else { change_path(at, path, flags, new_times(times.get())) };
    fn futimens(fd: c_int, times: Ptr<[timespec; 2]>) -> c_int = []
        if changes_nothing(times) { Err(HOST) } else { change_file(fd, new_times(times.get())) };
    fn utimes(path: Text, times: Ptr<[timeval; 2]>) -> c_int = [path]
        change_path(AT_FDCWD, path, 0, new_coarse_times(times));
    fn lutimes(path: Text, times: Ptr<[timeval; 2]>) -> c_int = [path]
        change_path(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, new_coarse_times(times));
    fn futimes(fd: c_int, times: Ptr<[timeval; 2]>) -> c_int = []
        change_file(fd, new_coarse_times(times));
    fn futimesat(at: c_int, path: Text, times: Ptr<[timeval; 2]>) -> c_int = [path]
        match path.text().is_null() {
            true => change_file(at, new_coarse_times(times)),
            false => change_path(at, path, 0, new_coarse_times(times)),
        };
    fn utime(path: Text, seconds: Ptr<[i64; 2]>) -> c_int = [path] {
        let times = seconds.get().map(|both| both.map(|tv_sec| timespec { tv_sec, tv_nsec: 0 }));
        change_path(AT_FDCWD, path, 0, new_times(times))
    };
}
