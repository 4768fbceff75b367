//! The system calls on files. Each older form becomes its `at` form, and goes to the server.

use super::Thread;
use super::gate::Argument::{self, *};
use crate::errno::*;
use crate::wire::{ABSENT, Op};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::*;
use syscalls::Sysno as Call;

const HERE: Argument<'_> = Number(AT_FDCWD as u64);
/// The path of a call on a descriptor itself, and its flag.
const ITSELF: Argument<'_> = Input(&[]);
const BY_DESCRIPTOR: Argument<'_> = Number(AT_EMPTY_PATH as u64);
const FOLLOWING: Argument<'_> = Number(0);
const NOT_FOLLOWING: Argument<'_> = Number(AT_SYMLINK_NOFOLLOW as u64);

fn position(offset: u64) -> Result<u64> {
    if (offset as i64) < 0 { Err(EINVAL) } else { Ok(offset) }
}

impl Thread {
    pub(super) fn call_on_files(
        &mut self,
        call: Call,
        arguments @ [a, b, c, d, e, _]: [u64; 6],
    ) -> Result<u64> {
        let ([first, second, third, fourth, fifth, _], zero) = (arguments.map(Number), Number(0));
        let (status, room) = (|at| Out(at, 144), |at, length: u64| Out(at, length as usize));
        let (op, arguments): (_, &[_]) = match call {
            Call::read => return self.transfer(Op::Read, a, &[[b, c]], ABSENT, 0),
            Call::write => return self.transfer(Op::Write, a, &[[b, c]], ABSENT, 0),
            Call::pread64 => return self.transfer(Op::Read, a, &[[b, c]], position(d)?, 0),
            Call::pwrite64 => return self.transfer(Op::Write, a, &[[b, c]], position(d)?, 0),
            Call::readv => return self.transfer(Op::Read, a, &self.vectors(b, c)?, ABSENT, 0),
            Call::writev => return self.transfer(Op::Write, a, &self.vectors(b, c)?, ABSENT, 0),
            Call::preadv => {
                return self.transfer(Op::Read, a, &self.vectors(b, c)?, position(d)?, 0);
            }
            Call::pwritev => {
                return self.transfer(Op::Write, a, &self.vectors(b, c)?, position(d)?, 0);
            }
            Call::open => return self.open([HERE, Path(a), second, third], b),
            Call::openat => return self.open([first, Path(b), third, fourth], c),
            Call::creat => {
                return self.open(
                    [HERE, Path(a), Number((O_CREAT | O_WRONLY | O_TRUNC).into()), second],
                    1,
                );
            }
            Call::poll | Call::ppoll | Call::select | Call::pselect6 => {
                return self.call_to_poll(call, arguments);
            }
            Call::close => (Op::Close, &[first]),
            Call::close_range => (Op::CloseRange, &[first, second, third]),
            Call::lseek => (Op::Seek, &[first, second, third]),
            Call::dup => (Op::Duplicate, &[first]),
            Call::dup3 if a as u32 == b as u32 => return Err(EINVAL),
            Call::dup2 => (Op::Duplicate, &[first, second, Number(1)]),
            Call::dup3 => (Op::Duplicate, &[first, second, Number(1), third]),
            Call::fcntl => match b as u32 {
                F_GETLK | F_OFD_GETLK => (Op::Control, &[first, second, Both(c, 32)]),
                F_SETLK | F_SETLKW | F_OFD_SETLK | F_OFD_SETLKW => {
                    (Op::Control, &[first, second, In(c, 32)])
                }
                _ => (Op::Control, &[first, second, third]),
            },
            Call::ioctl => match b as u32 {
                TCGETS => (Op::Ioctl, &[first, second, Out(c, 36)]),
                TCSETS | TCSETSW | TCSETSF => (Op::Ioctl, &[first, second, In(c, 36)]),
                TIOCGWINSZ => (Op::Ioctl, &[first, second, Out(c, 8)]),
                TIOCGPGRP | FIONREAD => (Op::Ioctl, &[first, second, Out(c, 4)]),
                TIOCSPGRP | FIONBIO => (Op::Ioctl, &[first, second, In(c, 4)]),
                _ => (Op::Ioctl, &[first, second]),
            },
            Call::flock => (Op::Flock, &[first, second]),
            Call::fsync | Call::fdatasync | Call::syncfs => (Op::Sync, &[Number(a & 0xffff_ffff)]),
            Call::sync => (Op::Sync, &[Number(ABSENT)]),
            Call::truncate if a == 0 => return Err(EFAULT),
            Call::truncate => (Op::Truncate, &[HERE, Path(a), Number(position(b)?)]),
            Call::ftruncate => (Op::Truncate, &[first, Path(0), Number(position(b)?)]),
            Call::fallocate => {
                (Op::Allocate, &[first, second, Number(position(c)?), Number(position(d)?)])
            }
            // No advice changes a result, and seeking has the same errors.
            Call::fadvise64 => {
                return self.ask(Op::Seek, &[first, zero, Number(SEEK_CUR.into())]).map(|_| 0);
            }
            Call::getdents64 => (Op::List, &[first, room(b, c & 0xffff_ffff)]),
            Call::stat => (Op::Status, &[HERE, Path(a), status(b), FOLLOWING]),
            Call::lstat => (Op::Status, &[HERE, Path(a), status(b), NOT_FOLLOWING]),
            Call::fstat => (Op::Status, &[first, ITSELF, status(b), BY_DESCRIPTOR]),
            Call::newfstatat => (Op::Status, &[first, Path(b), status(c), fourth]),
            Call::statfs => (Op::Statistics, &[HERE, Path(a), Out(b, 120), FOLLOWING]),
            Call::fstatfs => (Op::Statistics, &[first, ITSELF, Out(b, 120), BY_DESCRIPTOR]),
            Call::access => (Op::Access, &[HERE, Path(a), second]),
            Call::faccessat => (Op::Access, &[first, Path(b), third]),
            Call::faccessat2 => (Op::Access, &[first, Path(b), third, fourth]),
            Call::readlink => (Op::ReadLink, &[HERE, Path(a), room(b, c)]),
            Call::readlinkat => (Op::ReadLink, &[first, Path(b), room(c, d)]),
            Call::mkdir => (Op::Make, &[HERE, Path(a), Number(b & 0o1777 | u64::from(S_IFDIR))]),
            Call::mkdirat => (Op::Make, &[first, Path(b), Number(c & 0o1777 | u64::from(S_IFDIR))]),
            Call::mknod if b as u32 & S_IFMT == S_IFDIR => return Err(EPERM),
            Call::mknodat if c as u32 & S_IFMT == S_IFDIR => return Err(EPERM),
            Call::mknod => (Op::Make, &[HERE, Path(a), second, third]),
            Call::mknodat => (Op::Make, &[first, Path(b), third, fourth]),
            Call::symlink => (Op::Symlink, &[Path(a), HERE, Path(b)]),
            Call::symlinkat => (Op::Symlink, &[Path(a), second, Path(c)]),
            Call::link => (Op::Link, &[HERE, Path(a), HERE, Path(b)]),
            Call::linkat => (Op::Link, &[first, Path(b), third, Path(d), fifth]),
            Call::unlink => (Op::Unlink, &[HERE, Path(a)]),
            Call::rmdir => (Op::Unlink, &[HERE, Path(a), Number(AT_REMOVEDIR.into())]),
            Call::unlinkat => (Op::Unlink, &[first, Path(b), third]),
            Call::rename => (Op::Rename, &[HERE, Path(a), HERE, Path(b)]),
            Call::renameat => (Op::Rename, &[first, Path(b), third, Path(d)]),
            Call::renameat2 => (Op::Rename, &[first, Path(b), third, Path(d), fifth]),
            Call::chmod => (Op::ChangeMode, &[HERE, Path(a), second]),
            Call::fchmod => (Op::ChangeMode, &[first, ITSELF, second, BY_DESCRIPTOR]),
            Call::fchmodat => (Op::ChangeMode, &[first, Path(b), third]),
            Call::chown => (Op::ChangeOwner, &[HERE, Path(a), second, third]),
            Call::lchown => (Op::ChangeOwner, &[HERE, Path(a), second, third, NOT_FOLLOWING]),
            Call::fchown => (Op::ChangeOwner, &[first, ITSELF, second, third, BY_DESCRIPTOR]),
            Call::fchownat => (Op::ChangeOwner, &[first, Path(b), third, fourth, fifth]),
            Call::utimensat if b == 0 => {
                (Op::ChangeTimes, &[first, ITSELF, In(c, 32), BY_DESCRIPTOR])
            }
            Call::utimensat => (Op::ChangeTimes, &[first, Path(b), In(c, 32), fourth]),
            Call::chdir => (Op::ChangeDirectory, &[HERE, Path(a)]),
            Call::fchdir => (Op::ChangeDirectory, &[first, ITSELF, BY_DESCRIPTOR]),
            Call::getcwd => (Op::Directory, &[room(a, b)]),
            Call::umask => (Op::Umask, &[first]),
            Call::pipe => (Op::Pipe, &[Out(a, 8)]),
            Call::pipe2 => (Op::Pipe, &[Out(a, 8), second]),
            _ => {
                let (place, how) = match call {
                    Call::getxattr | Call::listxattr | Call::setxattr | Call::removexattr => {
                        ([HERE, Path(a)], FOLLOWING)
                    }
                    Call::lgetxattr | Call::llistxattr | Call::lsetxattr | Call::lremovexattr => {
                        ([HERE, Path(a)], NOT_FOLLOWING)
                    }
                    Call::fgetxattr | Call::flistxattr | Call::fsetxattr | Call::fremovexattr => {
                        ([first, ITSELF], BY_DESCRIPTOR)
                    }
                    _ => return Err(ENOSYS),
                };
                let (op, name, value, flags) = match call.name() {
                    name if b == 0 && !name.contains("list") => return Err(EFAULT),
                    name if name.contains("set") && c == 0 && d != 0 => return Err(EFAULT),
                    name if name.contains("get") => (Op::GetAttribute, Path(b), room(c, d), zero),
                    name if name.contains("list") => (Op::GetAttribute, Path(0), room(b, c), zero),
                    name if name.contains("set") && d == 0 => {
                        (Op::SetAttribute, Path(b), ITSELF, Number(e))
                    }
                    name if name.contains("set") => {
                        (Op::SetAttribute, Path(b), In(c, d as usize), Number(e))
                    }
                    _ => (Op::SetAttribute, Path(b), Path(0), zero),
                };
                (op, &[place[0], place[1], name, value, flags, how])
            }
        };
        self.insist(op, arguments)
    }

    /// A named pipe is open at once, and then waits for its other end.
    fn open(&mut self, arguments: [Argument<'_>; 4], flags: u64) -> Result<u64> {
        let opened = self.ask(Op::Open, &arguments)?;
        let descriptor = Number(opened as u32 as u64);
        if opened >> 32 != 0 && flags as u32 & O_NONBLOCK == 0 {
            let met = self.insist(Op::Control, &[descriptor, Number(ABSENT)]);
            met.inspect_err(|_| _ = self.ask(Op::Close, &[descriptor]))?;
        }
        Ok(opened as u32 as u64)
    }
}
