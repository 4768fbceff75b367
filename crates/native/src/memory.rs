//! Addresses that a pool has taken, and bytes that the program and we both reach.

use crate::failed;
use perdure::{Error, ErrorKind, Result};
use perdure_engine::platform::{File, Sharing};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use std::{ffi::c_void, ops::Range, ptr};

/// A multiple of every page size, and the size of the usual huge page.
pub(crate) const REGION_ALIGN: u64 = 2 << 20;
/// Linux puts nothing here by itself, and neither does AddressSanitizer.
const USUAL_ADDRESSES: Range<u64> = 0x2000_0000_0000..0x5000_0000_0000;
/// For AArch64 kernels that give a process 39 or 42 bits of addresses.
const LOW_ADDRESSES: Range<u64> = 0x20_0000_0000..0x50_0000_0000;
/// Below this, a program's own heap may want to grow.
const LOWEST_ADDRESS: u64 = 1 << 32;

const UNBACKED: MapFlags = MapFlags::PRIVATE.union(MapFlags::NORESERVE);

/// Bytes that stay readable and writable, and that no other thread changes while we use them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Span {
    start: usize,
    length: usize,
}

impl Span {
    /// # Safety
    ///
    /// The above holds until the transaction or call that it is given to has ended.
    pub unsafe fn new(start: *const c_void, length: usize) -> Self {
        Self { start: start.expose_provenance(), length }
    }

    #[inline]
    pub(crate) fn range(self) -> Range<u64> {
        self.start as u64..self.start.saturating_add(self.length) as u64
    }

    #[inline]
    pub(crate) fn length(self) -> usize {
        self.length
    }

    pub(crate) fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.length);
        Self { start: self.start + range.start, length: range.len() }
    }

    #[inline]
    fn first(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start.max(1))
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: as the type promises.
        unsafe { std::slice::from_raw_parts(self.first(), self.length) }
    }

    #[inline]
    pub(crate) fn write(self, bytes: &[u8]) {
        assert!(bytes.len() == self.length);
        // SAFETY: as the type promises.
        unsafe { self.first().copy_from(bytes.as_ptr(), self.length) }
    }

    #[inline]
    pub(crate) fn fill(self, byte: u8) {
        // SAFETY: as the type promises.
        unsafe { self.first().write_bytes(byte, self.length) }
    }

    /// Bytes of a run, in a piece that shows its file. Its pool must stay open while they are used.
    #[inline]
    pub(crate) fn in_piece(address: u64, length: u64) -> Self {
        Self { start: address as usize, length: length as usize }
    }
}

/// Addresses that are ours until this is dropped.
pub(crate) struct Region {
    pub address: u64,
    pub bytes: u64,
}

impl Region {
    /// `None` if any of them are taken.
    pub fn reserve_at(address: u64, bytes: u64) -> Option<Self> {
        if address < LOWEST_ADDRESS || !address.is_multiple_of(64 << 10) {
            return None;
        }
        // Linux takes an address without `MAP_FIXED` if it is free, and otherwise picks its own.
        Self::reserve(address, bytes).ok().filter(|region| region.address == address)
    }

    /// Where the next process will probably find them free too.
    pub fn reserve_anywhere(bytes: u64, random: u64) -> Result<Self> {
        let within = |Range { start, end }: Range<u64>| {
            start + random % (end - start) / REGION_ALIGN * REGION_ALIGN
        };
        let usual = Self::reserve(within(USUAL_ADDRESSES), bytes)?;
        // Linux picks from the top, so an address below them all means that there are none so high.
        if cfg!(target_arch = "aarch64") && usual.address < USUAL_ADDRESSES.start {
            drop(usual);
            return Self::reserve(within(LOW_ADDRESSES), bytes);
        }
        Ok(usual)
    }

    fn reserve(wanted: u64, bytes: u64) -> Result<Self> {
        let wanted = ptr::without_provenance_mut(wanted as usize);
        // SAFETY: without `MAP_FIXED`, no existing memory is affected.
        let start =
            unsafe { mm::mmap_anonymous(wanted, bytes as usize, ProtFlags::empty(), UNBACKED) };
        let start = start.map_err(|error| failed("find addresses for a pool", error))?;
        Ok(Self { address: start.expose_provenance() as u64, bytes })
    }

    fn start(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// Lets a touch of reserved addresses fault as that of a missing page does. A forked child,
    /// which would read zeros there, gets no mapping.
    pub fn let_fault(&self) -> rustix::io::Result<()> {
        // SAFETY: these are our own addresses, and nothing is stored there.
        unsafe {
            mm::madvise(self.start(), self.bytes as usize, Advice::LinuxDontFork)?;
            mm::mprotect(
                self.start(),
                self.bytes as usize,
                MprotectFlags::READ | MprotectFlags::WRITE,
            )
        }
    }

    /// Makes every touch a segmentation fault, rather than a read of zeros.
    pub fn shut(&self) {
        let flags = UNBACKED | MapFlags::FIXED;
        // SAFETY: these are our own addresses, and no file has been shown there.
        let _ = unsafe {
            mm::mmap_anonymous(self.start(), self.bytes as usize, ProtFlags::empty(), flags)
        };
    }

    /// Puts a file here, in one step.
    pub fn show(&self, file: &dyn File, sharing: Sharing) -> Result<()> {
        map(file, self.bytes, sharing, Some(self)).map(drop)
    }

    /// Puts a private copy of a file here, once `prepare` has changed its first `size` bytes.
    pub fn show_changed(
        &self,
        file: &dyn File,
        size: u64,
        is_writable: bool,
        prepare: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        assert!(size <= self.bytes && size <= file.length()?);
        let aside =
            Self { address: map(file, self.bytes, Sharing::Private, None)?, bytes: self.bytes };
        // SAFETY: the mapping is new, private and writable, and the file reaches this far.
        prepare(unsafe { std::slice::from_raw_parts_mut(aside.start().cast(), size as usize) })?;
        let (from, bytes, flags) = (aside.start(), self.bytes as usize, MremapFlags::MAYMOVE);
        // SAFETY: both ranges are our own, and nothing refers into either.
        let moved = unsafe {
            let guarded =
                if is_writable { Ok(()) } else { mm::mprotect(from, bytes, MprotectFlags::READ) };
            guarded.and_then(|()| mm::mremap_fixed(from, bytes, bytes, flags, self.start()))
        };
        moved.map_err(|error| failed("map a piece of a pool", error))?;
        std::mem::forget(aside);
        Ok(())
    }
}

fn map(file: &dyn File, bytes: u64, sharing: Sharing, over: Option<&Region>) -> Result<u64> {
    let unsupported = || Error::new(ErrorKind::Unsupported, "pools need a store on Linux");
    let (descriptor, is_dax) = perdure_linux::descriptor(file).ok_or_else(unsupported)?;
    let (protection, flags) = perdure_linux::map_flags(sharing, is_dax);
    let (at, flags) =
        over.map_or((ptr::null_mut(), flags), |it| (it.start(), flags | MapFlags::FIXED));
    // SAFETY: what this replaces is a region of our own, which held nothing or the same bytes.
    let start = unsafe { mm::mmap(at, bytes as usize, protection, flags, descriptor, 0) };
    let start = start.map_err(|error| failed("map a piece of a pool", error))?;
    // A forked child holds none of the pool's locks, so it must not be able to write here.
    // SAFETY: the mapping is our own, and this process sees no change.
    let kept = unsafe { mm::madvise(start, bytes as usize, Advice::LinuxDontFork) };
    kept.map_err(|error| failed("keep a pool from forked children", error))?;
    Ok(start.expose_provenance() as u64)
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: these are our own addresses, and the program has closed their pool.
        let _ = unsafe { mm::munmap(self.start(), self.bytes as usize) };
    }
}
