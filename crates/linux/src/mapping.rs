//! Mappings of files, and of anonymous memory.

use crate::{errors::failed, file::LinuxFile};
use perdure_engine::Result;
use perdure_engine::platform::{Mapping, Sharing};
use rustix::io::{Errno, retry_on_intr};
use rustix::mm::{
    Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap, mmap_anonymous, mremap, mremap_fixed,
    munmap,
};
use std::{ffi::c_void, ops::Range, path::Path, ptr::NonNull, sync::Arc};

/// With 4 KiB pages. With larger ones, asking for this much to be collapsed does nothing.
pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;
const MADV_COLLAPSE: libc::c_int = 25;

/// How to map a file, which `is_dax` if it lies on persistent memory.
pub fn map_flags(sharing: Sharing, is_dax: bool) -> (ProtFlags, MapFlags) {
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    match sharing {
        Sharing::ReadOnly => (ProtFlags::READ, MapFlags::SHARED),
        Sharing::Shared if is_dax => (writable, MapFlags::SHARED_VALIDATE | MapFlags::SYNC),
        Sharing::Shared => (writable, MapFlags::SHARED),
        // Only the pages that are stored to take memory, so the rest must not be accounted.
        Sharing::Private => (writable, MapFlags::PRIVATE | MapFlags::NORESERVE),
    }
}

pub(crate) struct Map {
    base: *mut c_void,
    length: usize,
    path: Arc<Path>,
    /// Whether it may show huge pages, which a mapping can use only if it starts on one.
    prefers_alignment: bool,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Map {}

/// Takes unused addresses that start on a huge page, for the caller to map over.
fn reserve_aligned(length: usize) -> Option<*mut c_void> {
    let used = length.checked_next_multiple_of(rustix::param::page_size())?;
    let (nowhere, none, spare) = (std::ptr::null_mut(), ProtFlags::empty(), HUGE_PAGE_BYTES);
    // SAFETY: the kernel picks an unused range, and the rest acts within that alone.
    unsafe {
        let range =
            mmap_anonymous(nowhere, used.checked_add(spare)?, none, MapFlags::PRIVATE).ok()?;
        let before = range.addr().wrapping_neg() % spare;
        let base = range.byte_add(before);
        for (start, unused) in [(range, before), (base.byte_add(used), spare - before)] {
            let _ = munmap(start, unused);
        }
        Some(base)
    }
}

impl Map {
    pub fn new(file: &LinuxFile, length: usize, sharing: Sharing) -> Result<Self> {
        let (protection, flags) = map_flags(sharing, file.is_dax);
        let mut map = Self::with(file, length, protection, flags)?;
        map.prefers_alignment = file.is_in_memory && sharing != Sharing::Private;
        map.align();
        Ok(map)
    }

    /// Moves it to the start of a huge page, if that may pay and addresses can be had.
    fn align(&mut self) {
        if !self.prefers_alignment
            || self.length < HUGE_PAGE_BYTES
            || self.base.addr().is_multiple_of(HUGE_PAGE_BYTES)
        {
            return;
        }
        let Some(place) = reserve_aligned(self.length) else { return };
        let (length, flags) = (self.length, MremapFlags::MAYMOVE);
        // SAFETY: both ranges are our own, and callers hold no address within the first. After a
        // failure the second may have been unmapped and be another's, so it is left alone.
        match unsafe { mremap_fixed(self.base, length, length, flags, place) } {
            Ok(base) => self.base = base,
            // That may have lost the addresses, and would each time.
            Err(_) => self.prefers_alignment = false,
        }
    }

    /// Asks for the huge page's worth at `start` to be one. Linux has been able to since 6.1.
    pub fn collapse(&self, start: usize) -> bool {
        assert!(start + HUGE_PAGE_BYTES <= self.length);
        // SAFETY: the range is within our own mapping, and its contents do not change.
        unsafe { libc::madvise(self.base.byte_add(start), HUGE_PAGE_BYTES, MADV_COLLAPSE) == 0 }
    }

    /// `path` is for messages.
    pub fn anonymous(length: usize, path: &Path) -> Result<Self> {
        let (protection, flags) = map_flags(Sharing::Private, false);
        // SAFETY: the kernel picks an unused address, so no existing memory is affected.
        let base = unsafe { mmap_anonymous(std::ptr::null_mut(), length, protection, flags) };
        let base = base.map_err(|error| failed(&format!("map {length} bytes for"), path, error))?;
        Ok(Self { base, length, path: path.into(), prefers_alignment: false })
    }

    /// Whether stores through a mapping of `file` are durable once flushed from the CPU's caches.
    pub fn is_dax(file: &LinuxFile) -> bool {
        Self::with(file, 1, ProtFlags::READ, MapFlags::SHARED_VALIDATE | MapFlags::SYNC).is_ok()
    }

    /// Faults the first `length` bytes in, with an error where a load would raise a signal.
    pub fn populate(&self, length: usize) -> Result<()> {
        let length = length.min(self.length);
        // SAFETY: the range is within our own mapping, and its contents do not change.
        match retry_on_intr(|| unsafe { madvise(self.base, length, Advice::LinuxPopulateRead) }) {
            // Linux before 5.14 has no such advice.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(Errno::FAULT) => Err(failed("fill the holes in", &self.path, Errno::NOSPC)),
            Err(error) => Err(failed("read", &self.path, error)),
        }
    }

    fn with(
        file: &LinuxFile,
        length: usize,
        protection: ProtFlags,
        flags: MapFlags,
    ) -> Result<Self> {
        // SAFETY: the kernel picks an unused address, so no existing memory is affected.
        let base = unsafe { mmap(std::ptr::null_mut(), length, protection, flags, &file.file, 0) };
        let base =
            base.map_err(|error| failed(&format!("map {length} bytes of"), &file.path, error))?;
        Ok(Self { base, length, path: file.path.clone(), prefers_alignment: false })
    }
}

// SAFETY: `base` and `length` always describe a live mapping, which starts on a page.
unsafe impl Mapping for Map {
    fn base(&self) -> NonNull<u8> {
        NonNull::new(self.base.cast()).expect("the kernel does not choose address zero")
    }

    fn length(&self) -> usize {
        self.length
    }

    fn resize(&mut self, length: usize) -> Result<()> {
        // SAFETY: this is our own mapping, and the trait lets it move here.
        let base = unsafe { mremap(self.base, self.length, length, MremapFlags::MAYMOVE) };
        self.base =
            base.map_err(|error| failed(&format!("map {length} bytes of"), &self.path, error))?;
        self.length = length;
        self.align();
        Ok(())
    }

    fn discard(&mut self, range: Range<usize>) -> Result<()> {
        let end = range.end.min(self.length);
        let start = range.start.min(end) & !(rustix::param::page_size() - 1);
        // SAFETY: the range is within our own mapping, which stays mapped.
        unsafe { madvise(self.base.byte_add(start), end - start, Advice::LinuxDontNeed) }
            .map_err(|error| failed("drop private pages of", &self.path, error))
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        // SAFETY: this is our own mapping, and nothing may use it once it is dropped.
        let _ = unsafe { munmap(self.base, self.length) };
    }
}
