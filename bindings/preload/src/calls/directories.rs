//! Listing directories.

use super::open::{close, open_path};
use super::transfer::lseek;
use crate::descriptors::{self, on_file, on_opened};
use crate::interpose::{Answer, HOST, Returned, as_number, done, require};
use crate::paths::Path;
use crate::pointer::{Ptr, Text};
use libc::dirent64;
use perdure_fs::{Entry, Errno, Seek, mode};
use std::ffi::c_int;
use std::mem::offset_of;
use std::sync::{Mutex, MutexGuard, PoisonError};

const NAME_AT: usize = offset_of!(dirent64, d_name);
const BUFFER_BYTES: usize = 8192;
/// Where glibc's `DIR` starts with a descriptor, which is never negative.
const MARK: c_int = -0x5052_4452;

#[repr(C)]
pub struct Stream {
    mark: c_int,
    fd: c_int,
    listing: Mutex<Listing>,
}

#[repr(C, align(8))]
struct Listing {
    /// With room to spare, for programs that copy the whole of a `dirent`.
    records: [u8; BUFFER_BYTES + size_of::<dirent64>()],
    next: usize,
    end: usize,
    position: i64,
}

/// Writes a `dirent64`, if there is room for it.
fn record(entry: &Entry, room: &mut [u8]) -> Option<usize> {
    let length = (NAME_AT + entry.name.len() + 1).next_multiple_of(8);
    let (head, name) = room.get_mut(..length)?.split_at_mut(NAME_AT);
    head[..8].copy_from_slice(&entry.node.0.to_ne_bytes());
    head[8..16].copy_from_slice(&entry.cookie.to_ne_bytes());
    head[16..18].copy_from_slice(&(length as u16).to_ne_bytes());
    head[18] = (entry.kind >> 12) as u8;
    name.fill(0);
    name[..entry.name.len()].copy_from_slice(entry.name);
    Some(length)
}

/// The handle's cursor holds the cookie.
fn list(fd: c_int, buffer: Ptr, capacity_bytes: usize) -> Answer {
    on_opened(fd, |volume, _, opened| {
        require(opened.status.mode & mode::KIND == mode::DIRECTORY, Errno::NOTDIR)?;
        let buffer = buffer.slice_mut(capacity_bytes.min(c_int::MAX as usize))?;
        let mut cookie = volume.seek(opened.handle, Seek::Current, 0)?;
        let (mut filled, mut is_full) = (0, false);
        volume.list(opened.status.node, cookie, |entry| {
            match record(&entry, &mut buffer[filled..]) {
                Some(length) => (filled, cookie) = (filled + length, entry.cookie),
                None => is_full = true,
            }
            !is_full
        })?;
        require(filled > 0 || !is_full, Errno::INVAL)?;
        volume.seek(opened.handle, Seek::Start, cookie as i64).and(Ok(filled))
    })
}

impl Stream {
    fn make(fd: c_int) -> usize {
        let records = [0; BUFFER_BYTES + size_of::<dirent64>()];
        let listing = Mutex::new(Listing { records, next: 0, end: 0, position: 0 });
        Box::into_raw(Box::new(Self { mark: MARK, fd, listing })) as usize
    }

    fn of<'a>(stream: Ptr<Self>) -> Answer<&'a Self> {
        require(stream.cast().get() == Some(MARK), HOST)?;
        Ok(&stream.slice(1)?[0])
    }

    fn listing(&self) -> MutexGuard<'_, Listing> {
        self.listing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next record, which is good until the call after.
    fn next<'a>(&self) -> Answer<Option<&'a [u8]>> {
        let listing = &mut *self.listing();
        let records = Ptr::new(listing.records.as_mut_ptr());
        if listing.next == listing.end {
            listing.end = match list(self.fd, records, BUFFER_BYTES) {
                // A directory that has been removed is merely empty.
                Err(Errno::NOENT) => 0,
                Err(HOST) => return Err(Errno::BADF),
                filled => filled?,
            };
            listing.next = 0;
        }
        if listing.end == 0 {
            return Ok(None);
        }
        let record = records.add(listing.next);
        let length: u16 = record.add(offset_of!(dirent64, d_reclen)).cast().read()?;
        listing.position = record.add(offset_of!(dirent64, d_off)).cast().read()?;
        listing.next += usize::from(length);
        record.slice(length.into()).map(Some)
    }

    fn seek(&self, position: i64) -> Answer {
        let listing = &mut *self.listing();
        (listing.next, listing.end, listing.position) = (0, 0, position);
        lseek(self.fd, position, libc::SEEK_SET).answer()
    }
}

fn open_stream(at: c_int, path: &mut Path) -> Answer {
    let flags = libc::O_RDONLY | libc::O_DIRECTORY | libc::O_CLOEXEC;
    Ok(Stream::make(open_path(at, path, flags, 0)? as c_int))
}

fn copy_next(stream: &Stream, entry: Ptr, result: Ptr<Ptr>) -> Answer {
    result.write(Ptr::NULL)?;
    let Some(record) = stream.next()? else { return Ok(0) };
    // The caller need not have room for the padding.
    let length = record.len().min(NAME_AT + perdure_fs::MAX_NAME_BYTES + 1);
    entry.slice_mut(length)?.copy_from_slice(&record[..length]);
    result.write(entry)
}

type Filter = Option<extern "C-unwind" fn(Ptr) -> c_int>;

fn scan(at: c_int, path: &mut Path, out: Ptr<Ptr<Ptr>>, filter: Filter, order: Ptr) -> Answer {
    let stream = Ptr::from_word(open_stream(at, path)?);
    let mut entries = Vec::new();
    let mut collect = || {
        while let Some(record) = Stream::of(stream)?.next()? {
            if filter.is_none_or(|filter| filter(Ptr::new(record.as_ptr())) != 0) {
                entries.push(Ptr::allocate(record.len())?);
                entries[entries.len() - 1].slice_mut(record.len())?.copy_from_slice(record);
            }
        }
        Ptr::allocate(entries.len())
    };
    let array = collect();
    closedir(stream);
    let array = array.inspect_err(|_| {
        // SAFETY: they were allocated above, and nobody else has them.
        entries.iter().for_each(|entry| unsafe { libc::free(entry.raw().cast()) });
    })?;
    array.slice_mut(entries.len())?.copy_from_slice(&entries);
    if !order.is_null() {
        real!(qsort(array, entries.len(), size_of::<Ptr>(), order) -> ());
    }
    out.write(array).and(Ok(entries.len()))
}

interpose! {
    fn getdents64(fd: c_int, buffer: Ptr, capacity_bytes: usize) -> isize = []
        list(fd, buffer, capacity_bytes);
    fn opendir(path: Text) -> Ptr<Stream> = [path] open_stream(libc::AT_FDCWD, path);
    fn fdopendir(fd: c_int) -> Ptr<Stream> = [] {
        let status = on_file(fd, |volume, _, file| volume.opened(file.handle))?.status;
        require(status.mode & mode::KIND == mode::DIRECTORY, Errno::NOTDIR)?;
        _ = descriptors::close_on_exec(fd, Some(true));
        Ok(Stream::make(fd))
    };
    fn closedir(stream: Ptr<Stream>) -> c_int = [] {
        let on_host = |_: &Errno| stream.cast().get().into_iter().for_each(descriptors::note_hole);
        let fd = Stream::of(stream).inspect_err(on_host)?.fd;
        // SAFETY: it has the mark, so `Stream::make` made it, and the program is done with it.
        drop(unsafe { Box::from_raw(stream.raw()) });
        close(fd).answer()
    };
    fn readdir | readdir64(stream: Ptr<Stream>) -> Ptr = []
        Ok(Stream::of(stream)?.next()?.map_or(0, |record| record.as_ptr() as usize));
    fn readdir_r | readdir64_r(stream: Ptr<Stream>, entry: Ptr, result: Ptr<Ptr>) -> c_int = []
        as_number(copy_next(Stream::of(stream)?, entry, result));
    fn dirfd(stream: Ptr<Stream>) -> c_int = [] Ok(Stream::of(stream)?.fd as usize);
    fn telldir(stream: Ptr<Stream>) -> i64 = [] Ok(Stream::of(stream)?.listing().position as usize);
    fn seekdir(stream: Ptr<Stream>, position: i64) -> () = [] Stream::of(stream)?.seek(position);
    fn rewinddir(stream: Ptr<Stream>) -> () = [] Stream::of(stream)?.seek(0).map(done);
    fn scandir | scandir64(
        path: Text, out: Ptr<Ptr<Ptr>>, filter: Filter, order: Ptr
    ) -> c_int = [path] scan(libc::AT_FDCWD, path, out, filter, order);
    fn scandirat | scandirat64(
        at: c_int, path: Text, out: Ptr<Ptr<Ptr>>, filter: Filter, order: Ptr
    ) -> c_int = [path] scan(at, path, out, filter, order);
}
