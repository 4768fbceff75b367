//! `fcntl` and `ioctl`.

use super::locks;
use crate::descriptors::{self, close_on_exec, duplicate, on_file, on_opened};
use crate::interpose::{Answer, HOST, Returned, done};
use crate::pointer::Ptr;
use libc::{O_APPEND, O_CREAT, O_DIRECT, O_EXCL, O_NOATIME, O_NOCTTY, O_NONBLOCK, O_PATH, O_TRUNC};
use perdure_fs::{Errno, Seek, mode};
use std::ffi::c_int;

/// Linux reports it of every file, though glibc's constant is 0.
const O_LARGEFILE: c_int = 0o100_000;

fn flags(fd: c_int) -> Answer {
    let flags = on_file(fd, |volume, _, file| volume.opened(file.handle))?.flags as c_int;
    let implied = if flags & O_PATH == 0 { O_LARGEFILE } else { 0 };
    Ok((flags & !(O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC) | implied) as usize)
}

fn change_flags(fd: c_int, which: c_int, new: c_int) -> Answer {
    on_opened(fd, |volume, _, opened| {
        let flags = opened.flags as c_int & !which | new & which;
        volume.set_flags(opened.handle, flags as u32).map(done)
    })
}

fn control(fd: c_int, command: c_int, argument: usize) -> Answer {
    match command {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => {
            duplicate(fd, None, || real!(fcntl(fd, command, argument) -> c_int).answer())
        }
        libc::F_GETFD => close_on_exec(fd, None),
        libc::F_SETFD => close_on_exec(fd, Some(argument as c_int & libc::FD_CLOEXEC != 0)),
        libc::F_GETFL => flags(fd),
        libc::F_SETFL => {
            change_flags(fd, O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME, argument as c_int)
        }
        libc::F_GETLK..=libc::F_SETLKW | libc::F_OFD_GETLK..=libc::F_OFD_SETLKW => {
            locks::control(fd, command, Ptr::from_word(argument))
        }
        libc::F_GETPIPE_SZ | libc::F_SETPIPE_SZ => descriptors::file(fd).and(Err(Errno::BADF)),
        _ => descriptors::file(fd).and(Err(Errno::INVAL)),
    }
}

fn device_control(fd: c_int, request: u64, argument: usize) -> Answer {
    let number = Ptr::<c_int>::from_word(argument);
    // The kernel reads only 32 bits, and some callers extend the sign.
    match u64::from(request as u32) {
        libc::FIOCLEX => close_on_exec(fd, Some(true)),
        libc::FIONCLEX => close_on_exec(fd, Some(false)),
        libc::FIONBIO => {
            descriptors::file(fd)?;
            change_flags(fd, O_NONBLOCK, if number.read()? == 0 { 0 } else { O_NONBLOCK })
        }
        libc::FIONREAD => on_opened(fd, |volume, _, opened| {
            if opened.status.mode & mode::KIND != mode::REGULAR {
                return Err(Errno(libc::ENOTTY));
            }
            let offset = volume.seek(opened.handle, Seek::Current, 0)?;
            number.write(opened.status.size_bytes.wrapping_sub(offset) as c_int)
        }),
        request @ (libc::FICLONE | libc::FICLONERANGE) => {
            let source =
                if request == libc::FICLONE { argument as c_int } else { number.read()? };
            match (descriptors::file(fd), descriptors::file(source)) {
                (Err(HOST), Err(HOST)) => Err(HOST),
                (Ok(_), Ok(_)) => Err(Errno::OPNOTSUPP),
                _ => Err(Errno(libc::EXDEV)),
            }
        }
        _ => on_opened(fd, |_, _, _| Err(Errno(libc::ENOTTY))),
    }
}

interpose! {
    fn fcntl | fcntl64 | __fcntl(fd: c_int, command: c_int, argument: usize) -> c_int = []
        control(fd, command, argument);
    fn ioctl(fd: c_int, request: u64, argument: usize) -> c_int = []
        device_control(fd, request, argument);
}
