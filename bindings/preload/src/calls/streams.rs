//! stdio.
//!
//! glibc's streams reach their descriptors by calls that no preloaded library sees, but through
//! two tables of functions. Once the volume is attached, five entries in each lead here. So every
//! stream is glibc's own, `stdout` too, and follows its descriptor wherever `dup2` takes that.

use super::open::{close, dup3, open_path};
use super::regions::{self, PAGE_BYTES};
use super::{control::fcntl, status, transfer};
use crate::descriptors::{self, file};
use crate::interpose::{Answer, HOST, Returned, require};
use crate::paths::Path;
use crate::pointer::{Ptr, Text, terminated};
use libc::{O_ACCMODE, O_APPEND, O_CLOEXEC, O_CREAT, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY};
use perdure_engine::{Error, ErrorKind};
use perdure_fs::Errno;
use std::ffi::c_int;

/// `struct _IO_FILE` of `bits/types/struct_FILE.h`, as far as it matters here.
#[repr(C)]
pub struct Stream {
    flags: c_int,
    buffers: [usize; 13],
    fd: c_int,
    other: [c_int; 7],
    offset: i64,
}

const NO_READS: c_int = 0x4;
const NO_WRITES: c_int = 0x8;
const HAS_FAILED: c_int = 0x20;
const IS_APPENDING: c_int = 0x1000;
const TABLE_WORDS: usize = 21;

fn fields<'a>(stream: Ptr<Stream>) -> &'a mut Stream {
    // SAFETY: the program gave a stream, which the caller has locked or has to itself.
    unsafe { &mut *stream.raw() }
}

fn is_on_host(stream: Ptr<Stream>) -> bool {
    matches!(file(fields(stream).fd), Err(HOST))
}

extern "C-unwind" fn read(stream: Ptr<Stream>, buffer: Ptr, length: usize) -> isize {
    match is_on_host(stream) {
        true => real!(_IO_file_read(stream, buffer, length) -> isize),
        false => transfer::read(fields(stream).fd, buffer, length),
    }
}

extern "C-unwind" fn write(stream: Ptr<Stream>, buffer: Ptr, length: usize) -> isize {
    if is_on_host(stream) {
        return real!(_IO_file_write(stream, buffer, length) -> isize);
    }
    let (stream, mut written) = (fields(stream), 0);
    while written < length {
        match transfer::write(stream.fd, buffer.add(written), length - written) {
            step @ 1.. => written += step as usize,
            _ => {
                stream.flags |= HAS_FAILED;
                break;
            }
        }
    }
    if stream.offset >= 0 {
        stream.offset += written as i64;
    }
    written as isize
}

extern "C-unwind" fn seek(stream: Ptr<Stream>, offset: i64, whence: c_int) -> i64 {
    transfer::lseek(fields(stream).fd, offset, whence)
}

extern "C-unwind" fn examine(stream: Ptr<Stream>, out: Ptr<libc::stat>) -> c_int {
    status::fstat(fields(stream).fd, out)
}

extern "C-unwind" fn finish(stream: Ptr<Stream>) -> c_int {
    match descriptors::close(fields(stream).fd) {
        Err(HOST) => real!(_IO_file_close(stream) -> c_int),
        closed => Returned::of(closed),
    }
}

/// Entries are found by what they hold, so nothing rests on the order of the tables.
pub fn divert() -> perdure_engine::Result<()> {
    let diversions = [
        (real!(@address _IO_file_read), read as *const () as usize),
        (real!(@address _IO_file_write), write as *const () as usize),
        (real!(@address _IO_file_seek), seek as *const () as usize),
        (real!(@address _IO_file_stat), examine as *const () as usize),
        (real!(@address _IO_file_close), finish as *const () as usize),
    ];
    let tables = [real!(@address _IO_file_jumps), real!(@address _IO_wfile_jumps)];
    let diverted = regions::alone(|| {
        tables.into_iter().map(Ptr::<usize>::from_word).try_for_each(|table| {
            while_writable(table, || {
                diversions.iter().try_for_each(|(old, new)| {
                    let mut entries = (0..TABLE_WORDS).map(|index| table.add(index));
                    let entry = entries.find(|it| [Some(*old), Some(*new)].contains(&it.get()));
                    entry.ok_or(Errno::OPNOTSUPP)?.write(*new).map(drop)
                })
            })
        })
    });
    let message = "this C library's streams cannot be served: use `perdure fs mount`";
    diverted.map_err(|_| Error::new(ErrorKind::Unsupported, message))
}

fn while_writable(table: Ptr<usize>, change: impl FnOnce() -> Answer<()>) -> Answer<()> {
    // Some builds of glibc leave the tables among its variables. To tell, have the kernel add 0.
    let (wake, add_nothing) =
        (i64::from(libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG), 1i64 << 28);
    if real!(syscall(libc::SYS_futex, table, wake, 0i64, 0i64, table, add_nothing) -> i64) >= 0 {
        return change();
    }
    let start = table.address() & !(PAGE_BYTES - 1);
    let length = table.add(TABLE_WORDS).address() - start;
    let protect = |how: c_int| real!(mprotect(start, length, how) -> c_int).answer();
    protect(libc::PROT_READ | libc::PROT_WRITE)?;
    change().and(protect(libc::PROT_READ).map(drop))
}

fn open_flags(mode: Text) -> Answer<c_int> {
    let (first, rest) = mode.bytes().split_first().ok_or(Errno::INVAL)?;
    let flags = match first {
        b'r' => O_RDONLY,
        b'w' => O_WRONLY | O_CREAT | O_TRUNC,
        b'a' => O_WRONLY | O_CREAT | O_APPEND,
        _ => return Err(Errno::INVAL),
    };
    let letters = rest.iter().take_while(|letter| **letter != b',');
    Ok(letters.fold(flags, |flags, letter| match letter {
        b'+' => flags & !O_ACCMODE | O_RDWR,
        b'x' => flags | libc::O_EXCL,
        b'e' => flags | O_CLOEXEC,
        _ => flags,
    }))
}

fn open_file(path: &mut Path, mode: Text) -> Answer<(c_int, c_int)> {
    let flags = open_flags(mode)?;
    if mode.bytes().windows(5).any(|part| part == b",ccs=") {
        crate::paths::refuse(libc::AT_FDCWD, path, 0)?;
    }
    let fd = open_path(libc::AT_FDCWD, path, flags, 0o666)? as c_int;
    seek_if_appending(fd, flags);
    Ok((fd, flags))
}

fn seek_if_appending(fd: c_int, flags: c_int) {
    if flags & (O_APPEND | O_ACCMODE) == O_APPEND | O_WRONLY {
        transfer::lseek(fd, 0, libc::SEEK_END);
    }
}

/// glibc would check the mode against the kernel's descriptor, which is only ever fit for "r".
fn wrap(fd: c_int, flags: c_int) -> Answer {
    let stream = real!(fdopen(fd, c"r".as_ptr()) -> Ptr<Stream>).answer()?;
    let barred = [NO_WRITES, NO_READS, 0, 0][(flags & O_ACCMODE) as usize];
    let appending = if flags & O_APPEND == 0 { 0 } else { IS_APPENDING };
    let fields = fields(Ptr::from_word(stream));
    fields.flags = fields.flags & !NO_WRITES | barred | appending;
    Ok(stream)
}

fn adopt(fd: c_int, mode: Text) -> Answer {
    file(fd)?;
    let (wanted, had) = (open_flags(mode)?, fcntl(fd, libc::F_GETFL, 0).answer()? as c_int);
    require([O_RDWR, wanted & O_ACCMODE].contains(&(had & O_ACCMODE)), Errno::INVAL)?;
    if wanted & !had & O_APPEND != 0 {
        fcntl(fd, libc::F_SETFL, (had | O_APPEND) as usize).answer()?;
        seek_if_appending(fd, wanted);
    }
    wrap(fd, wanted)
}

/// Has glibc reopen the stream on `/dev/null`, and then puts the file behind its descriptor.
fn reopen(path: &mut Path, mode: Text, stream: Ptr<Stream>) -> Answer {
    let old = fields(stream).fd;
    let own = terminated(format!("/proc/self/fd/{old}"))?;
    let same = &mut Path::new(Text::of(&own));
    let path = if path.text().is_null() && file(old).is_ok() { same } else { path };
    real!(fflush(stream) -> c_int);
    let opened = open_file(path, mode);
    let letters = mode.bytes().iter().copied().filter(|letter| *letter != b'x');
    let plain_mode = terminated(Vec::from_iter(letters))?;
    if file(old).is_ok() && !opened.is_ok_and(|(new, _)| new == old) {
        // glibc replaces the descriptor unseen, so it must be the host's by then.
        let null = super::open::open(Text::of(c"/dev/null"), O_RDWR | O_CLOEXEC, 0);
        dup3(null, old, 0);
        close(null);
    }
    let reopen =
        |path: Text, mode: Text| real!(freopen(path, mode, stream) -> Ptr<Stream>).answer();
    let (new, flags) = match opened {
        Err(HOST) => return reopen(path.text(), mode),
        // The stream is closed even so.
        Err(errno) => return reopen(Text::of(c""), mode).and(Err(errno)).map_err(|_| errno),
        Ok(opened) => opened,
    };
    // If the program had closed the stream's descriptor, `new` may have that very number.
    let aside = fcntl(new, libc::F_DUPFD_CLOEXEC, old.max(2) as usize + 1);
    close(new);
    let reopened = reopen(Text::of(c"/dev/null"), Text::of(&plain_mode));
    let placed = reopened.and_then(|_| dup3(aside, fields(stream).fd, flags & O_CLOEXEC).answer());
    close(aside);
    fields(stream).offset = -1;
    placed.and(reopened)
}

interpose! {
    fn fopen | fopen64(path: Text, mode: Text) -> Ptr<Stream> = [path] {
        let (fd, flags) = open_file(path, mode)?;
        wrap(fd, flags).inspect_err(|_| _ = close(fd))
    };
    fn fdopen(fd: c_int, mode: Text) -> Ptr<Stream> = [] adopt(fd, mode);
    fn freopen | freopen64(path: Text, mode: Text, stream: Ptr<Stream>) -> Ptr<Stream> = [path]
        reopen(path, mode, stream);
    fn setmntent(path: Text, mode: Text) -> Ptr<Stream> = [path]
        crate::paths::is_inside(libc::AT_FDCWD, path, 0).and_then(|()| fopen(path.text(), mode).answer());
}
