//! `syscall`, by which programs make the calls that glibc was slow to wrap.

#![allow(non_upper_case_globals, reason = "the calls have the names that Linux gives them")]

use super::{attributes, changes, control, copies, directories, locks, mappings, names};
use super::{open, refused, status, transfer};
use crate::descriptors::file;
use crate::interpose::{Answer, HOST, Returned};
use crate::paths::{Path, is_inside};
use crate::pointer::{Ptr, Text};
use crate::process::{credentials, cwd};
use crate::programs::exec;
use libc::*;
use perdure_fs::Errno;

type Function<T> = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> T;

/// The functions that take just what their system calls do, and return an `int`.
fn narrow(number: i64) -> Option<*const ()> {
    Some(match number {
        SYS_open => open::open as _,
        SYS_openat => open::openat as _,
        SYS_creat => open::creat as _,
        SYS_close => open::close as _,
        SYS_close_range => open::close_range as _,
        SYS_dup => open::dup as _,
        SYS_dup2 => open::dup2 as _,
        SYS_dup3 => open::dup3 as _,
        SYS_fcntl => control::fcntl as _,
        SYS_ioctl => control::ioctl as _,
        SYS_flock => locks::flock as _,
        SYS_stat => status::stat as _,
        SYS_lstat => status::lstat as _,
        SYS_fstat => status::fstat as _,
        SYS_newfstatat => status::fstatat as _,
        SYS_statx => status::statx as _,
        SYS_statfs => status::statfs as _,
        SYS_fstatfs => status::fstatfs as _,
        SYS_access => status::access as _,
        SYS_faccessat2 => status::faccessat as _,
        SYS_truncate => transfer::truncate as _,
        SYS_ftruncate => transfer::ftruncate as _,
        SYS_fallocate => transfer::fallocate as _,
        SYS_fsync => transfer::fsync as _,
        SYS_fdatasync => transfer::fdatasync as _,
        SYS_syncfs => transfer::syncfs as _,
        SYS_sync_file_range => transfer::sync_file_range as _,
        SYS_mkdir => names::mkdir as _,
        SYS_mkdirat => names::mkdirat as _,
        SYS_mknod => names::mknod as _,
        SYS_mknodat => names::mknodat as _,
        SYS_link => names::link as _,
        SYS_linkat => names::linkat as _,
        SYS_symlink => names::symlink as _,
        SYS_symlinkat => names::symlinkat as _,
        SYS_unlink => names::unlink as _,
        SYS_unlinkat => names::unlinkat as _,
        SYS_rmdir => names::rmdir as _,
        SYS_rename => names::rename as _,
        SYS_renameat => names::renameat as _,
        SYS_renameat2 => names::renameat2 as _,
        SYS_chmod => changes::chmod as _,
        SYS_fchmod => changes::fchmod as _,
        SYS_fchmodat2 => changes::fchmodat as _,
        SYS_chown => changes::chown as _,
        SYS_lchown => changes::lchown as _,
        SYS_fchown => changes::fchown as _,
        SYS_fchownat => changes::fchownat as _,
        SYS_utime => changes::utime as _,
        SYS_utimes => changes::utimes as _,
        SYS_futimesat => changes::futimesat as _,
        SYS_utimensat => changes::utimensat as _,
        SYS_setxattr => attributes::setxattr as _,
        SYS_lsetxattr => attributes::lsetxattr as _,
        SYS_fsetxattr => attributes::fsetxattr as _,
        SYS_removexattr => attributes::removexattr as _,
        SYS_lremovexattr => attributes::lremovexattr as _,
        SYS_fremovexattr => attributes::fremovexattr as _,
        SYS_munmap => mappings::munmap as _,
        SYS_msync => mappings::msync as _,
        SYS_chdir => cwd::chdir as _,
        SYS_fchdir => cwd::fchdir as _,
        SYS_umask => credentials::umask as _,
        SYS_execve => exec::execve as _,
        SYS_execveat => exec::execveat as _,
        SYS_inotify_add_watch => refused::inotify_add_watch as _,
        _ => return None,
    })
}

/// As [`narrow`], for those that return a `long`.
fn wide(number: i64) -> Option<*const ()> {
    Some(match number {
        SYS_read => transfer::read as _,
        SYS_write => transfer::write as _,
        SYS_pread64 => transfer::pread as _,
        SYS_pwrite64 => transfer::pwrite as _,
        SYS_readv => transfer::readv as _,
        SYS_writev => transfer::writev as _,
        SYS_preadv => transfer::preadv as _,
        SYS_pwritev => transfer::pwritev as _,
        SYS_lseek => transfer::lseek as _,
        SYS_copy_file_range => copies::copy_file_range as _,
        SYS_sendfile => copies::sendfile as _,
        SYS_splice => copies::splice as _,
        SYS_getdents64 => directories::getdents64 as _,
        SYS_readlink => names::readlink as _,
        SYS_readlinkat => names::readlinkat as _,
        SYS_getxattr => attributes::getxattr as _,
        SYS_lgetxattr => attributes::lgetxattr as _,
        SYS_fgetxattr => attributes::fgetxattr as _,
        SYS_listxattr => attributes::listxattr as _,
        SYS_llistxattr => attributes::llistxattr as _,
        SYS_flistxattr => attributes::flistxattr as _,
        SYS_mmap => mappings::mmap as _,
        SYS_mremap => mappings::mremap as _,
        _ => return None,
    })
}

fn call<T: Returned>(function: *const (), [a, b, c, d, e, f]: [usize; 6]) -> Answer {
    // SAFETY: it takes at most six integers or pointers, all in registers, and returns a `T`.
    let function = unsafe { std::mem::transmute::<*const (), Function<T>>(function) };
    function(a, b, c, d, e, f).answer()
}

fn dispatch(number: i64, arguments: [usize; 6]) -> Answer {
    let [a, b, c, d, e, f] = arguments;
    let missing = Errno(ENOSYS);
    match number {
        SYS_faccessat => dispatch(SYS_faccessat2, [a, b, c, 0, 0, 0]),
        SYS_fchmodat => dispatch(SYS_fchmodat2, [a, b, c, 0, 0, 0]),
        SYS_utimensat if b == 0 => call::<c_int>(changes::futimens as _, [a, c, 0, 0, 0, 0]),
        SYS_preadv2 => call::<i64>(transfer::preadv2 as _, [a, b, c, d, f, 0]),
        SYS_pwritev2 => call::<i64>(transfer::pwritev2 as _, [a, b, c, d, f, 0]),
        SYS_getcwd if cwd::get().is_some() && a != 0 => {
            cwd::getcwd(Ptr::from_word(a), b).answer().map(|_| Text::from_word(a).bytes().len() + 1)
        }
        // Callers fall back, as they do on an older kernel.
        SYS_openat2 => {
            is_inside(a as c_int, &mut Path::new(Ptr::from_word(b)), 0).and(Err(missing))
        }
        SYS_getdents => file(a as c_int).and(Err(missing)),
        SYS_io_uring_setup | SYS_io_setup => Err(missing),
        SYS_setuid | SYS_setgid | SYS_setreuid | SYS_setregid | SYS_setresuid | SYS_setresgid
        | SYS_setgroups => credentials::changed(real!(syscall(number, a, b, c, d, e, f) -> i64)),
        _ => match (narrow(number), wide(number)) {
            (Some(function), _) => call::<c_int>(function, arguments),
            (_, Some(function)) => call::<i64>(function, arguments),
            _ => Err(HOST),
        },
    }
}

interpose! {
    fn syscall(number: i64, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> i64 = []
        dispatch(number, [a, b, c, d, e, f]);
}
