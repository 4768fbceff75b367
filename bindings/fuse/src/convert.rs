//! FUSE's terms and the volume's.

use fuser::{FileAttr, FileType, Request, TimeOrNow};
use perdure_fs::{BLOCK_BYTES, Caller, Errno, Status, Time, mode, open};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// For what needs no rights.
pub const SYSTEM: Caller<'static> = Caller::trusted(0, 0);

/// The kernel has checked this caller's rights, with the groups that FUSE does not pass on.
pub fn caller(request: &Request) -> Caller<'static> {
    let [uid, gid] = [request.uid(), request.gid()].map(|id| id.unwrap_or(u32::MAX));
    Caller::trusted(uid, gid)
}

pub fn errno(errno: Errno) -> fuser::Errno {
    fuser::Errno::from_i32(errno.0)
}

/// For a call on a node that is gone, whose path may lead elsewhere by now. On `ESTALE` the kernel
/// walks the path again.
pub fn stale_if_gone(errno: Errno) -> Errno {
    if errno == Errno::NOENT { Errno::STALE } else { errno }
}

/// Each write says whether it appends or syncs, since `fcntl` and mappings change that. Other flags
/// differ by architecture: aarch64's `O_DIRECT` is the volume's `DIRECTORY`.
pub fn open_flags(flags: i32) -> u32 {
    flags as u32 & (open::ACCESS | open::EXCLUSIVE | open::TRUNCATE)
}

pub fn kind(bits: u32) -> FileType {
    match bits & mode::KIND {
        mode::FIFO => FileType::NamedPipe,
        mode::CHARACTER => FileType::CharDevice,
        mode::DIRECTORY => FileType::Directory,
        mode::BLOCK => FileType::BlockDevice,
        mode::SYMLINK => FileType::Symlink,
        mode::SOCKET => FileType::Socket,
        _ => FileType::RegularFile,
    }
}

pub fn attributes(number: fuser::INodeNo, status: &Status) -> FileAttr {
    FileAttr {
        ino: number,
        size: status.size_bytes,
        blocks: status.stored_bytes.div_ceil(512),
        atime: system_time(status.accessed_ns),
        mtime: system_time(status.modified_ns),
        ctime: system_time(status.changed_ns),
        crtime: UNIX_EPOCH,
        kind: kind(status.mode),
        perm: (status.mode & !mode::KIND) as u16,
        nlink: status.links,
        uid: status.uid,
        gid: status.gid,
        // Every number that Linux can have is in the low half.
        rdev: status.device as u32,
        blksize: BLOCK_BYTES as u32,
        flags: 0,
    }
}

fn system_time(time_ns: i64) -> SystemTime {
    let distance = Duration::from_nanos(time_ns.unsigned_abs());
    if time_ns < 0 { UNIX_EPOCH - distance } else { UNIX_EPOCH + distance }
}

/// A time out of range becomes the nearest that fits, as on Linux's own file systems.
pub fn time(time: TimeOrNow) -> Time {
    let TimeOrNow::SpecificTime(time) = time else { return Time::Now };
    let clamp_ns = |distance: Duration| i64::try_from(distance.as_nanos()).unwrap_or(i64::MAX);
    let since = time.duration_since(UNIX_EPOCH);
    Time::Nanoseconds(since.map_or_else(|before| -clamp_ns(before.duration()), clamp_ns))
}
