//! Copies from one descriptor to another, which go through a buffer if either is the volume's.

use super::transfer::{MAX_TRANSFER_BYTES, lseek, pread, pwrite, write};
use super::{control::fcntl, status};
use crate::descriptors::file;
use crate::interpose::{Answer, HOST, Returned, require};
use crate::pointer::Ptr;
use perdure_fs::Errno;
use std::ffi::c_int;

const BUFFER_BYTES: usize = 128 << 10;

/// A descriptor, and the offset to use and advance in place of its own.
type End = (c_int, Ptr<i64>);

fn involves_volume(first: c_int, second: c_int) -> Answer<()> {
    file(first).or_else(|errno| if errno == HOST { file(second) } else { Err(errno) }).map(drop)
}

fn position((fd, offset): End) -> Answer<i64> {
    offset.get().map_or_else(|| Ok(lseek(fd, 0, libc::SEEK_CUR).answer()? as i64), Ok)
}

fn copy(from: End, (to, to_offset): End, length: usize) -> Answer {
    let (length, start) =
        (length.min(MAX_TRANSFER_BYTES), position(from).map_err(|_| Errno::INVAL)?);
    let mut buffer = vec![0; length.min(BUFFER_BYTES)];
    let (bytes, mut copied) = (Ptr::new(buffer.as_mut_ptr()), 0);
    loop {
        let wanted = (length - copied).min(BUFFER_BYTES);
        let step = pread(from.0, bytes, wanted, start + copied as i64).answer().and_then(|got| {
            let Some(offset) = to_offset.get() else { return write(to, bytes, got).answer() };
            let put = pwrite(to, bytes, got, offset).answer()?;
            to_offset.write(offset + put as i64).and(Ok(put))
        });
        copied += if copied == 0 { step? } else { step.unwrap_or(0) };
        if step != Ok(BUFFER_BYTES) {
            break;
        }
    }
    let end = start + copied as i64;
    from.1.write(end).or_else(|_| lseek(from.0, end, libc::SEEK_SET).answer()).and(Ok(copied))
}

fn flags(fd: c_int) -> Answer<c_int> {
    Ok(fcntl(fd, libc::F_GETFL, 0).answer()? as c_int)
}

/// The flags of `to`, if the two are open for reading and for writing.
fn check_access(from: c_int, to: c_int) -> Answer<c_int> {
    let (from, to) = (flags(from)?, flags(to)?);
    let is_readable = from & libc::O_ACCMODE != libc::O_WRONLY && from & libc::O_PATH == 0;
    require(is_readable && to & libc::O_ACCMODE != libc::O_RDONLY, Errno::BADF).and(Ok(to))
}

fn copy_range(from: End, to: End, length: usize) -> Answer {
    let (source, target) = (status::of_descriptor(from.0)?, status::of_descriptor(to.0)?);
    require((flags(from.0)? | flags(to.0)?) & libc::O_PATH == 0, Errno::BADF)?;
    let kinds = [source.st_mode & libc::S_IFMT, target.st_mode & libc::S_IFMT];
    require(!kinds.contains(&libc::S_IFDIR), Errno::ISDIR)?;
    require(kinds == [libc::S_IFREG; 2], Errno::INVAL)?;
    require(check_access(from.0, to.0)? & libc::O_APPEND == 0, Errno::BADF)?;
    let (start, target_start) = (position(from)?, position(to)?);
    require(start >= 0 && target_start >= 0, Errno::INVAL)?;
    let length = length.min((source.st_size - start).max(0) as usize);
    let is_one_file = (source.st_dev, source.st_ino) == (target.st_dev, target.st_ino);
    require(!is_one_file || start.abs_diff(target_start) >= length as u64, Errno::INVAL)?;
    copy(from, to, length)
}

interpose! {
    fn copy_file_range(
        from: c_int, from_offset: Ptr<i64>, to: c_int, to_offset: Ptr<i64>, length: usize,
        options: u32
    ) -> isize = [] {
        involves_volume(from, to)?;
        require(options == 0, Errno::INVAL)?;
        copy_range((from, from_offset), (to, to_offset), length)
    };
    fn sendfile | sendfile64(to: c_int, from: c_int, offset: Ptr<i64>, length: usize) -> isize = [] {
        involves_volume(from, to)?;
        require(check_access(from, to)? & libc::O_APPEND == 0, Errno::INVAL)?;
        copy((from, offset), (to, Ptr::NULL), length)
    };
    // As for any file system that cannot splice.
    fn splice(
        from: c_int, from_offset: Ptr, to: c_int, to_offset: Ptr, length: usize, flags: u32
    ) -> isize = [] involves_volume(from, to).and(Err(Errno::INVAL));
}
