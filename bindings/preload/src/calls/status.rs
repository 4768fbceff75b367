//! Asking about files and about the file system.

use crate::descriptors::{self, on_file};
use crate::interpose::{Answer, HOST, Returned, done, os, require};
use crate::paths::{Path, on_path};
use crate::pointer::{Ptr, Text, Zeroed};
use crate::process::{credentials, settings, with_volume};
use libc::{AT_EACCESS, AT_EMPTY_PATH, AT_FDCWD, AT_NO_AUTOMOUNT, AT_SYMLINK_NOFOLLOW};
use perdure_fs::{BLOCK_BYTES, Errno, MAX_NAME_BYTES, Status};
use std::ffi::c_int;

pub const SECOND_NS: i64 = 1_000_000_000;
/// `f_type`: "PRDR".
const MAGIC: i64 = 0x5052_4452;

#[inline]
fn device() -> u64 {
    settings::get().map_or(0, |settings| settings.device)
}

#[inline]
fn split(time_ns: i64) -> (i64, i64) {
    (time_ns.div_euclid(SECOND_NS), time_ns.rem_euclid(SECOND_NS))
}

#[inline]
fn plain(status: Status) -> libc::stat {
    let mut out = libc::stat::zeroed();
    (out.st_dev, out.st_ino, out.st_rdev) = (device(), status.node.0, status.device);
    (out.st_mode, out.st_nlink) = (status.mode, status.links.into());
    (out.st_uid, out.st_gid, out.st_size) = (status.uid, status.gid, status.size_bytes as i64);
    (out.st_blksize, out.st_blocks) = (BLOCK_BYTES as i64, (status.stored_bytes / 512) as i64);
    (out.st_atime, out.st_atime_nsec) = split(status.accessed_ns);
    (out.st_mtime, out.st_mtime_nsec) = split(status.modified_ns);
    (out.st_ctime, out.st_ctime_nsec) = split(status.changed_ns);
    out
}

fn extended(status: Status) -> libc::statx {
    let mut out = libc::statx::zeroed();
    (out.stx_mask, out.stx_ino) = (libc::STATX_BASIC_STATS, status.node.0);
    (out.stx_mode, out.stx_nlink) = (status.mode as u16, status.links);
    (out.stx_uid, out.stx_gid, out.stx_size) = (status.uid, status.gid, status.size_bytes);
    (out.stx_blksize, out.stx_blocks) = (BLOCK_BYTES as u32, status.stored_bytes / 512);
    (out.stx_dev_major, out.stx_dev_minor) = (libc::major(device()), libc::minor(device()));
    out.stx_rdev_major = libc::major(status.device);
    out.stx_rdev_minor = libc::minor(status.device);
    for (time, time_ns) in [
        (&mut out.stx_atime, status.accessed_ns),
        (&mut out.stx_mtime, status.modified_ns),
        (&mut out.stx_ctime, status.changed_ns),
    ] {
        (time.tv_sec, time.tv_nsec) = (split(time_ns).0, split(time_ns).1 as u32);
    }
    out
}

#[inline]
fn of_path(at: c_int, path: &mut Path, flags: c_int) -> Answer<Status> {
    let known = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | libc::AT_STATX_SYNC_TYPE;
    require(flags & !known == 0, Errno::INVAL)?;
    on_path(at, path, flags, |volume, caller, place| volume.status(caller, place))
}

/// Of the volume or not.
pub fn of_descriptor(fd: c_int) -> Answer<libc::stat> {
    let mut status = libc::stat::zeroed();
    fstat(fd, Ptr::to(&mut status)).answer().and(Ok(status))
}

fn check_access(at: c_int, path: &mut Path, wanted: c_int, flags: c_int) -> Answer {
    let known = AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    require(wanted & !7 == 0 && flags & !known == 0, Errno::INVAL)?;
    on_path(at, path, flags, |volume, caller, place| {
        let caller = if flags & AT_EACCESS == 0 { credentials::real() } else { *caller };
        volume.access(&caller, place, wanted as _).map(done)
    })
}

/// The volume grows, so the room that the host has left counts as its own.
fn space() -> Answer<libc::statvfs> {
    let host = rustix::fs::statvfs(settings::get().ok_or(HOST)?.store()).map_err(os)?;
    let usage = with_volume(|volume, _| volume.usage())?;
    let in_blocks = |count: u64| count.saturating_mul(host.f_frsize) / BLOCK_BYTES;
    let mut out = libc::statvfs::zeroed();
    (out.f_bsize, out.f_frsize, out.f_namemax) = (BLOCK_BYTES, BLOCK_BYTES, MAX_NAME_BYTES as u64);
    out.f_blocks = usage.blocks + in_blocks(host.f_bfree);
    out.f_bfree = usage.free_blocks + in_blocks(host.f_bfree);
    out.f_bavail = usage.free_blocks + in_blocks(host.f_bavail);
    (out.f_files, out.f_ffree) = usage.files(in_blocks(host.f_bavail) * BLOCK_BYTES);
    (out.f_favail, out.f_fsid) = (out.f_ffree, device());
    out.f_flag = libc::ST_NOATIME | libc::ST_NODEV | libc::ST_NOSUID;
    Ok(out)
}

fn system() -> Answer<libc::statfs64> {
    const ARE_FLAGS_VALID: i64 = 0x20;
    let (space, mut out) = (space()?, libc::statfs64::zeroed());
    (out.f_type, out.f_flags) = (MAGIC, space.f_flag as i64 | ARE_FLAGS_VALID);
    (out.f_bsize, out.f_frsize) = (space.f_bsize as i64, space.f_frsize as i64);
    (out.f_blocks, out.f_bfree, out.f_bavail) = (space.f_blocks, space.f_bfree, space.f_bavail);
    (out.f_files, out.f_ffree) = (space.f_files, space.f_ffree);
    out.f_namelen = space.f_namemax as i64;
    Ptr::to(&mut out.f_fsid).cast().write(space.f_fsid)?;
    Ok(out)
}

fn limit(name: c_int) -> Answer {
    match name {
        libc::_PC_NAME_MAX => Ok(MAX_NAME_BYTES),
        libc::_PC_FILESIZEBITS => Ok(64),
        // glibc's other answers hold for any file system.
        _ => Ok(real!(pathconf(c"/proc".as_ptr(), name) -> i64) as usize),
    }
}

type Out = Ptr<libc::stat>;

interpose! {
    fn stat | stat64(path: Text, out: Out) -> c_int = [path]
        out.write(plain(of_path(AT_FDCWD, path, 0)?));
    fn lstat | lstat64(path: Text, out: Out) -> c_int = [path]
        out.write(plain(of_path(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)?));
    fn fstatat | fstatat64(at: c_int, path: Text, out: Out, flags: c_int) -> c_int = [path]
        out.write(plain(of_path(at, path, flags)?));
    fn fstat | fstat64(fd: c_int, out: Out) -> c_int = []
        on_file(fd, |volume, _, file| out.write(plain(volume.opened(file.handle)?.status)));
    fn statx(at: c_int, path: Text, flags: c_int, mask: u32, out: Ptr<libc::statx>) -> c_int = [path]
        out.write(extended(of_path(at, path, flags)?));

    // What programs built with glibc before 2.33 call.
    fn __xstat | __xstat64(version: c_int, path: Text, out: Out) -> c_int = []
        stat(path, out).answer();
    fn __lxstat | __lxstat64(version: c_int, path: Text, out: Out) -> c_int = []
        lstat(path, out).answer();
    fn __fxstat | __fxstat64(version: c_int, fd: c_int, out: Out) -> c_int = []
        fstat(fd, out).answer();
    fn __fxstatat | __fxstatat64(
        version: c_int, at: c_int, path: Text, out: Out, flags: c_int
    ) -> c_int = [] fstatat(at, path, out, flags).answer();

    fn access(path: Text, wanted: c_int) -> c_int = [path] check_access(AT_FDCWD, path, wanted, 0);
    fn eaccess | euidaccess(path: Text, wanted: c_int) -> c_int = [path]
        check_access(AT_FDCWD, path, wanted, AT_EACCESS);
    fn faccessat(at: c_int, path: Text, wanted: c_int, flags: c_int) -> c_int = [path]
        check_access(at, path, wanted, flags);

    fn statfs | statfs64(path: Text, out: Ptr<libc::statfs64>) -> c_int = [path]
        of_path(AT_FDCWD, path, 0).and_then(|_| out.write(system()?));
    fn fstatfs | fstatfs64(fd: c_int, out: Ptr<libc::statfs64>) -> c_int = []
        descriptors::file(fd).and_then(|_| out.write(system()?));
    fn statvfs | statvfs64(path: Text, out: Ptr<libc::statvfs>) -> c_int = [path]
        of_path(AT_FDCWD, path, 0).and_then(|_| out.write(space()?));
    fn fstatvfs | fstatvfs64(fd: c_int, out: Ptr<libc::statvfs>) -> c_int = []
        descriptors::file(fd).and_then(|_| out.write(space()?));
    fn pathconf(path: Text, name: c_int) -> i64 = [path]
        of_path(AT_FDCWD, path, 0).and_then(|_| limit(name));
    fn fpathconf(fd: c_int, name: c_int) -> i64 = [] descriptors::file(fd).and_then(|_| limit(name));
}
