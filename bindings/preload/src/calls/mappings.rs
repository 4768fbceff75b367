//! `mmap` and its kin. A file's blocks are mapped from the store's file that holds them.

use super::regions::{self, Keeper, PAGE_BYTES, Region};
use crate::descriptors::on_opened;
use crate::interpose::{Answer, HOST, Returned, os, require};
use crate::pointer::Ptr;
use crate::process::{settings, signals::is_busy, with_volume};
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_PRIVATE, MAP_SHARED};
use libc::{MREMAP_MAYMOVE, PROT_WRITE};
use perdure_fs::{Errno, Mapped, Volume, mode, open};
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};
use std::{ffi::c_int, os::fd::AsRawFd};

const NO_MEMORY: Errno = Errno(libc::ENOMEM);

fn map(start: usize, length: usize, protection: c_int, flags: c_int, fd: c_int, at: i64) -> Answer {
    real!(mmap(start, length, protection, flags, fd, at) -> isize).answer()
}

fn unmap(start: usize, length: usize) -> Answer {
    real!(munmap(start, length) -> c_int).answer()
}

fn whole_pages(length: usize) -> Answer {
    length.checked_next_multiple_of(PAGE_BYTES).ok_or(NO_MEMORY)
}

/// Runs `replace`, after which nothing that lay in the range is mapped any more.
fn replacing(start: usize, length: usize, replace: impl FnOnce() -> Answer) -> Answer {
    let end = start.saturating_add(whole_pages(length).unwrap_or(0));
    match regions::find(start, end) {
        Some(_) => regions::replace(start, end, replace),
        None => replace(),
    }
}

/// Lays the file's blocks over the range.
fn show(volume: &Volume, mapped: &Mapped, region: &Region, flags: c_int) -> Answer<()> {
    if mapped.runs.is_empty() {
        return Ok(());
    }
    // Then the kernel refuses an `mprotect` that the descriptor would not have allowed.
    let access = if region.is_shared && region.may_write { OFlags::RDWR } else { OFlags::RDONLY };
    let path = settings::get().ok_or(HOST)?.store().join(volume.data_path());
    let data = rustix::fs::open(path, access | OFlags::CLOEXEC, Mode::empty()).map_err(os)?;
    let sharing = if region.is_shared { MAP_SHARED } else { MAP_PRIVATE };
    let flags = sharing | MAP_FIXED | flags & (libc::MAP_POPULATE | libc::MAP_NORESERVE);
    mapped.runs.iter().try_for_each(|run| {
        let start = region.start + (run.file_offset - region.file_offset) as usize;
        let length = (run.length_bytes as usize).min(region.end - start);
        let at = run.data_offset as i64;
        map(start, length, region.protection, flags, data.as_raw_fd(), at).map(drop)
    })
}

/// Maps a region like `wanted`, where `flags` and its start say.
fn establish(volume: &Volume, wanted: Region, flags: c_int) -> Answer {
    let length = wanted.end.wrapping_sub(wanted.start);
    // What has no block reads as zeros if private. If shared it faults, since a write would be lost.
    let empty = wanted.is_shared.then(|| memfd_create(c"perdure", MemfdFlags::CLOEXEC));
    let empty = empty.transpose().map_err(os)?;
    let (kind, beneath) =
        empty.as_ref().map_or((MAP_PRIVATE | MAP_ANONYMOUS, -1), |it| (MAP_SHARED, it.as_raw_fd()));
    let placing = MAP_FIXED | MAP_FIXED_NOREPLACE | libc::MAP_32BIT | libc::MAP_NORESERVE;
    let reserve =
        || map(wanted.start, length, wanted.protection, kind | flags & placing, beneath, 0);
    let mapped = volume.map(wanted.handle, wanted.file_offset, length as u64, wanted.is_shared)?;
    let reserved =
        if flags & MAP_FIXED == 0 { reserve() } else { replacing(wanted.start, length, reserve) };
    let placed = reserved.and_then(|start| {
        let (end, handle, keeper) = (start + length, mapped.handle, Keeper::Process);
        let region = Region { start, end, handle, keeper, ..wanted };
        let shown = show(volume, &mapped, &region, flags).and_then(|()| regions::add(region));
        shown.inspect_err(|_| _ = unmap(start, length)).and(Ok(start))
    });
    placed.inspect_err(|_| _ = volume.close(mapped.handle))
}

fn map_file(
    start: usize,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    at: i64,
) -> Answer {
    require(flags & MAP_ANONYMOUS == 0 && (at as usize).is_multiple_of(PAGE_BYTES), HOST)?;
    on_opened(fd, |volume, _, opened| {
        require(length > 0, Errno::INVAL)?;
        let length = whole_pages(length)?;
        require(at >= 0 && at.checked_add_unsigned(length as u64).is_some(), Errno::OVERFLOW)?;
        let is_shared = match flags & libc::MAP_TYPE {
            libc::MAP_SHARED_VALIDATE if flags & libc::MAP_SYNC != 0 => Err(Errno::OPNOTSUPP),
            MAP_SHARED | libc::MAP_SHARED_VALIDATE => Ok(true),
            MAP_PRIVATE => Ok(false),
            _ => Err(Errno::INVAL),
        }?;
        let access = opened.flags & open::ACCESS;
        let may_write = access == open::READ_WRITE;
        let is_allowed = access == open::READ_ONLY && !(is_shared && protection & PROT_WRITE != 0);
        require(may_write || is_allowed, Errno::ACCES)?;
        require(opened.status.mode & mode::KIND == mode::REGULAR, Errno::NODEV)?;
        let (end, file_offset) = (start.wrapping_add(length), at as u64);
        let (handle, keeper) = (opened.handle, Keeper::Process);
        let wanted =
            Region { start, end, file_offset, protection, is_shared, may_write, handle, keeper };
        establish(volume, wanted, flags)
    })
}

fn remap(start: usize, old_length: usize, new_length: usize, flags: c_int) -> Answer {
    let region = regions::find(start, start.saturating_add(1)).ok_or(HOST)?;
    let (old_length, new_length) = (whole_pages(old_length)?, whole_pages(new_length)?);
    let is_valid = start.is_multiple_of(PAGE_BYTES) && old_length > 0 && new_length > 0;
    require(is_valid && flags & !MREMAP_MAYMOVE == 0, Errno::INVAL)?;
    if new_length <= old_length {
        let rest = old_length - new_length;
        return if rest == 0 {
            Ok(start)
        } else {
            munmap(start + new_length, rest).answer().and(Ok(start))
        };
    }
    let file_offset = region.file_offset + (start - region.start) as u64;
    with_volume(|volume, _| {
        let tail = Region {
            start: start + old_length,
            end: start.checked_add(new_length).ok_or(NO_MEMORY)?,
            file_offset: file_offset + old_length as u64,
            ..region
        };
        if establish(volume, tail, MAP_FIXED_NOREPLACE).is_ok() {
            return Ok(start);
        }
        require(flags & MREMAP_MAYMOVE != 0, NO_MEMORY)?;
        let moved =
            establish(volume, Region { start: 0, end: new_length, file_offset, ..region }, 0)?;
        if !region.is_shared && region.protection & PROT_WRITE != 0 {
            let old = Ptr::<u8>::from_word(start).slice(old_length)?;
            Ptr::from_word(moved).slice_mut(old_length)?.copy_from_slice(old);
        }
        replacing(start, old_length, || unmap(start, old_length)).and(Ok(moved))
    })
}

fn sync(mut start: usize, length: usize, flags: c_int) -> Answer {
    require(!is_busy(), HOST)?;
    real!(msync(start, length, flags) -> c_int).answer()?;
    let end = start.saturating_add(length);
    while let Some(region) = regions::find(start, end).filter(|_| flags & libc::MS_SYNC != 0) {
        if region.is_shared {
            with_volume(|volume, _| volume.sync_file(region.handle))?;
        }
        start = region.end;
    }
    Ok(0)
}

interpose! {
    fn mmap | mmap64(
        start: usize, length: usize, protection: c_int, flags: c_int, fd: c_int, at: i64
    ) -> isize = [] match map_file(start, length, protection, flags, fd, at) {
        Err(HOST) if flags & MAP_FIXED != 0 => {
            replacing(start, length, || map(start, length, protection, flags, fd, at))
        }
        answer => answer,
    };
    fn munmap(start: usize, length: usize) -> c_int = []
        replacing(start, length, || unmap(start, length));
    fn mremap(
        start: usize, old_length: usize, new_length: usize, flags: c_int, target: usize
    ) -> isize = [] remap(start, old_length, new_length, flags);
    fn mprotect(start: usize, length: usize, protection: c_int) -> c_int = [] {
        let end = start.saturating_add(whole_pages(length).unwrap_or(0));
        regions::find(start, end).ok_or(HOST)?;
        let changed = real!(mprotect(start, length, protection) -> c_int).answer();
        changed.inspect(|_| regions::protect(start, end, protection))
    };
    fn msync(start: usize, length: usize, flags: c_int) -> c_int = [] sync(start, length, flags);
}
