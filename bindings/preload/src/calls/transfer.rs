//! Reading, writing, seeking, sizing and syncing.

use crate::descriptors::{file, on_file, on_opened};
use crate::interpose::{Answer, HOST, as_number, done, require};
use crate::paths::on_path;
use crate::pointer::{Ptr, Text};
use crate::process::{settings, with_volume};
use libc::iovec;
use perdure_fs::{Allocate, Errno, Seek};
use std::ffi::c_int;

/// Linux moves no more in one call.
pub const MAX_TRANSFER_BYTES: usize = 0x7fff_f000;

#[inline]
fn unsigned(number: i64) -> Answer<u64> {
    number.try_into().map_err(|_| Errno::INVAL)
}

#[inline]
fn read_at(fd: c_int, buffer: Ptr, length: usize, offset: Option<i64>) -> Answer {
    let offset = offset.map(unsigned).transpose()?;
    on_file(fd, |volume, _, file| {
        volume.read(file.handle, offset, buffer.slice_mut(length.min(MAX_TRANSFER_BYTES))?)
    })
}

#[inline]
fn write_at(fd: c_int, buffer: Ptr, length: usize, offset: Option<i64>) -> Answer {
    let offset = offset.map(unsigned).transpose()?;
    on_file(fd, |volume, caller, file| {
        volume.write(caller, file.handle, offset, buffer.slice(length.min(MAX_TRANSFER_BYTES))?)
    })
}

/// The pieces, and a buffer as long as all of them: one transfer is atomic, and several are not.
fn gather<'a>(fd: c_int, pieces: Ptr<iovec>, count: c_int) -> Answer<(&'a [iovec], Vec<u8>)> {
    file(fd)?;
    require((0..=libc::UIO_MAXIOV).contains(&count), Errno::INVAL)?;
    let pieces = pieces.slice(count as usize)?;
    require(pieces.iter().all(|piece| piece.iov_len as isize >= 0), Errno::INVAL)?;
    let length = pieces.iter().fold(0, |sum, piece| (sum + piece.iov_len).min(MAX_TRANSFER_BYTES));
    let mut whole = Vec::new();
    whole.try_reserve_exact(length).map_err(|_| Errno(libc::ENOMEM))?;
    whole.resize(length, 0);
    Ok((pieces, whole))
}

fn read_pieces(fd: c_int, pieces: Ptr<iovec>, count: c_int, offset: Option<i64>) -> Answer {
    let (pieces, mut whole) = gather(fd, pieces, count)?;
    let length = match read_at(fd, Ptr::new(whole.as_mut_ptr()), whole.len(), offset) {
        Err(Errno::ISDIR) if whole.is_empty() => 0,
        length => length?,
    };
    let mut rest = &whole[..length];
    for piece in pieces {
        let part;
        (part, rest) = rest.split_at(piece.iov_len.min(rest.len()));
        Ptr::new(piece.iov_base.cast::<u8>()).slice_mut(part.len())?.copy_from_slice(part);
    }
    Ok(length)
}

fn write_pieces(fd: c_int, pieces: Ptr<iovec>, count: c_int, offset: Option<i64>) -> Answer {
    let (pieces, mut whole) = gather(fd, pieces, count)?;
    let mut rest = &mut whole[..];
    for piece in pieces {
        let part;
        (part, rest) = rest.split_at_mut(piece.iov_len.min(rest.len()));
        part.copy_from_slice(Ptr::new(piece.iov_base.cast::<u8>()).slice(part.len())?);
    }
    write_at(fd, Ptr::new(whole.as_ptr()), whole.len(), offset)
}

/// The offset that `preadv2` or `pwritev2` means.
fn flagged(fd: c_int, offset: i64, flags: c_int) -> Answer<Option<i64>> {
    file(fd)?;
    require(flags & !(libc::RWF_HIPRI | libc::RWF_DSYNC | libc::RWF_SYNC) == 0, Errno::OPNOTSUPP)?;
    Ok((offset != -1).then_some(offset))
}

fn seek(fd: c_int, offset: i64, whence: c_int) -> Answer {
    on_file(fd, |volume, _, file| {
        let ways = [Seek::Start, Seek::Current, Seek::End, Seek::Data, Seek::Hole];
        let from = *ways.get(whence as usize).ok_or(Errno::INVAL)?;
        Ok(volume.seek(file.handle, from, offset)? as usize)
    })
}

fn allocate(fd: c_int, how: c_int, offset: i64, length: i64) -> Answer {
    const PUNCH: c_int = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    on_opened(fd, |volume, caller, opened| {
        require(offset >= 0 && length > 0, Errno::INVAL)?;
        let how = match how {
            0 => Allocate::Extend,
            libc::FALLOC_FL_KEEP_SIZE => Allocate::KeepSize,
            PUNCH => Allocate::PunchHole,
            _ => return Err(Errno::OPNOTSUPP),
        };
        volume.allocate(caller, opened.handle, how, offset as u64, length as u64).map(done)
    })
}

fn sync_file(fd: c_int) -> Answer {
    on_opened(fd, |volume, _, opened| volume.sync_file(opened.handle).map(done))
}

fn heed_advice(fd: c_int, is_valid: bool) -> Answer {
    on_opened(fd, |_, _, _| require(is_valid, Errno::INVAL).map(done))
}

interpose! {
    fn read | __read(fd: c_int, buffer: Ptr, length: usize) -> isize = []
        read_at(fd, buffer, length, None);
    fn pread | pread64(fd: c_int, buffer: Ptr, length: usize, offset: i64) -> isize = []
        read_at(fd, buffer, length, Some(offset));
    fn __read_chk(fd: c_int, buffer: Ptr, length: usize, room: usize) -> isize = []
        if length > room { Err(HOST) } else { read_at(fd, buffer, length, None) };
    fn __pread_chk | __pread64_chk(
        fd: c_int, buffer: Ptr, length: usize, offset: i64, room: usize
    ) -> isize = []
        if length > room { Err(HOST) } else { read_at(fd, buffer, length, Some(offset)) };
    fn write | __write(fd: c_int, buffer: Ptr, length: usize) -> isize = []
        write_at(fd, buffer, length, None);
    fn pwrite | pwrite64(fd: c_int, buffer: Ptr, length: usize, offset: i64) -> isize = []
        write_at(fd, buffer, length, Some(offset));

    fn readv(fd: c_int, pieces: Ptr<iovec>, count: c_int) -> isize = []
        read_pieces(fd, pieces, count, None);
    fn preadv | preadv64(fd: c_int, pieces: Ptr<iovec>, count: c_int, offset: i64) -> isize = []
        read_pieces(fd, pieces, count, Some(offset));
    fn preadv2 | preadv64v2(
        fd: c_int, pieces: Ptr<iovec>, count: c_int, offset: i64, flags: c_int
    ) -> isize = [] read_pieces(fd, pieces, count, flagged(fd, offset, flags)?);
    fn writev(fd: c_int, pieces: Ptr<iovec>, count: c_int) -> isize = []
        write_pieces(fd, pieces, count, None);
    fn pwritev | pwritev64(fd: c_int, pieces: Ptr<iovec>, count: c_int, offset: i64) -> isize = []
        write_pieces(fd, pieces, count, Some(offset));
    fn pwritev2 | pwritev64v2(
        fd: c_int, pieces: Ptr<iovec>, count: c_int, offset: i64, flags: c_int
    ) -> isize = [] {
        let length = write_pieces(fd, pieces, count, flagged(fd, offset, flags)?)?;
        if flags & !libc::RWF_HIPRI == 0 { Ok(length) } else { sync_file(fd).and(Ok(length)) }
    };

    fn lseek | lseek64(fd: c_int, offset: i64, whence: c_int) -> i64 = [] seek(fd, offset, whence);
    fn ftruncate | ftruncate64(fd: c_int, size_bytes: i64) -> c_int = [] {
        let size_bytes = unsigned(size_bytes)?;
        on_file(fd, |volume, caller, file| volume.set_size(caller, file.handle, size_bytes).map(done))
    };
    fn truncate | truncate64(path: Text, size_bytes: i64) -> c_int = [path] {
        let size_bytes = unsigned(size_bytes)?;
        on_path(libc::AT_FDCWD, path, 0, |volume, caller, place| {
            volume.truncate(caller, place, size_bytes).map(done)
        })
    };
    fn fallocate | fallocate64(fd: c_int, how: c_int, offset: i64, length: i64) -> c_int = []
        allocate(fd, how, offset, length);
    fn posix_fallocate | posix_fallocate64(fd: c_int, offset: i64, length: i64) -> c_int = []
        as_number(allocate(fd, 0, offset, length));

    fn fsync | fdatasync(fd: c_int) -> c_int = [] sync_file(fd);
    fn syncfs(fd: c_int) -> c_int = [] on_opened(fd, |volume, _, _| volume.sync().map(done));
    fn sync() -> () = [] {
        settings::get().map(|_| with_volume(|volume, _| volume.sync()));
        Err(HOST)
    };
    // Linux does not promise that this makes anything durable.
    fn sync_file_range(fd: c_int, offset: i64, length: i64, flags: u32) -> c_int = []
        heed_advice(fd, offset >= 0 && length >= 0 && flags < 8);
    fn readahead(fd: c_int, offset: i64, length: usize) -> isize = [] heed_advice(fd, true);
    fn posix_fadvise | posix_fadvise64(fd: c_int, offset: i64, length: i64, advice: u32) -> c_int = []
        as_number(heed_advice(fd, length >= 0 && advice <= libc::POSIX_FADV_NOREUSE as u32));
}
