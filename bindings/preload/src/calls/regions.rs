//! The address ranges that show files of the volume, and the handles that keep their blocks.
//!
//! Allocators call `munmap` with their own locks held. So the list is in static memory, and its
//! lock is never held while allocating or waiting.

use crate::descriptors::sharing;
use crate::interpose::{Answer, Returned, require};
use crate::process::{signals::Busy, with_volume};
use perdure_fs::{Errno, Handle};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::{cell::Cell, cell::UnsafeCell, ffi::c_int, mem::MaybeUninit, os::fd::AsRawFd};

pub const PAGE_BYTES: usize = 4096;
/// As many as Linux lets a process have, by default.
const CAPACITY: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Region {
    pub start: usize,
    pub end: usize,
    pub file_offset: u64,
    pub protection: c_int,
    pub is_shared: bool,
    pub may_write: bool,
    pub handle: Handle,
    pub keeper: Keeper,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    Process,
    /// The address of a page that keeps the handle's token locked, here and in forked children.
    Anchor(usize),
    /// Another thread made the mapping during a fork.
    Parent,
}

struct List(UnsafeCell<[MaybeUninit<Region>; CAPACITY]>);

// SAFETY: it is reached only while `IS_REACHED` is held.
unsafe impl Sync for List {}

static LIST: List = List(UnsafeCell::new([MaybeUninit::uninit(); CAPACITY]));
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// Held for each change, and across a fork.
static IS_LOCKED: AtomicBool = AtomicBool::new(false);
/// Held for each look too, but not across a fork, which may wait for an allocator that is unmapping.
static IS_REACHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Other fork handlers may unmap memory while this thread holds the lock for the fork.
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

fn lock(flag: &AtomicBool) {
    while flag.swap(true, Acquire) {
        std::thread::yield_now();
    }
}

/// No other such `act`, no handler in this thread and no fork comes between.
pub fn alone<T>(act: impl FnOnce() -> T) -> T {
    let _busy = Busy::begin();
    if IS_FORKING.get() {
        return act();
    }
    lock(&IS_LOCKED);
    let result = act();
    IS_LOCKED.store(false, Release);
    result
}

pub fn hold_for_fork() {
    let _busy = Busy::begin();
    lock(&IS_LOCKED);
    IS_FORKING.set(true);
}

pub fn release_after_fork(is_child: bool) {
    let _busy = Busy::begin();
    if is_child {
        // Any thread that had it was only looking.
        IS_REACHED.store(false, Release);
        edit(|all| {
            let unshared = all.iter_mut().filter(|region| region.keeper == Keeper::Process);
            unshared.for_each(|region| region.keeper = Keeper::Parent);
        });
    }
    IS_FORKING.set(false);
    IS_LOCKED.store(false, Release);
}

fn reach<T>(act: impl FnOnce(&mut [Region]) -> T) -> T {
    let _busy = Busy::begin();
    lock(&IS_REACHED);
    // SAFETY: the lock is held, and the first `COUNT` regions have been written.
    let result =
        act(unsafe { std::slice::from_raw_parts_mut(LIST.0.get().cast(), COUNT.load(Relaxed)) });
    IS_REACHED.store(false, Release);
    result
}

fn edit<T>(act: impl FnOnce(&mut [Region]) -> T) -> T {
    alone(|| reach(act))
}

/// Only within `edit`, whose slice stops short of the new region.
fn push(region: Region) -> Answer<()> {
    let count = COUNT.load(Relaxed);
    require(count < CAPACITY, Errno(libc::ENOMEM))?;
    // SAFETY: the lock is held, and the place is within the list.
    unsafe { LIST.0.get().cast::<Region>().add(count).write(region) };
    COUNT.store(count + 1, Relaxed);
    Ok(())
}

pub fn add(region: Region) -> Answer<()> {
    edit(|_| push(region))
}

/// The lowest that overlaps the range.
#[inline]
pub fn find(start: usize, end: usize) -> Option<Region> {
    if COUNT.load(Relaxed) == 0 {
        return None;
    }
    let overlaps = |region: &&Region| region.start < end && start < region.end;
    reach(|all| all.iter().filter(overlaps).min_by_key(|region| region.start).copied())
}

/// Notes a new protection, for `mremap`. A region that gets it in part has both.
pub fn protect(start: usize, end: usize, protection: c_int) {
    edit(|all| {
        for region in all.iter_mut().filter(|region| region.start < end && start < region.end) {
            let is_whole = start <= region.start && region.end <= end;
            region.protection = protection | if is_whole { 0 } else { region.protection };
        }
    });
}

/// Runs `unmap`, which unmaps or replaces the range, and forgets what lay there.
pub fn replace(start: usize, end: usize, unmap: impl FnOnce() -> Answer) -> Answer {
    /// No address is this high, so it marks what is no longer mapped.
    const GONE: usize = usize::MAX;
    // Under the lock, since another thread may be given the same addresses at once.
    let answer = edit(|all| {
        require(all.len() < CAPACITY, Errno(libc::ENOMEM))?;
        let answer = unmap()?;
        for region in all.iter_mut().filter(|region| region.start < end && start < region.end) {
            let file_offset = region.file_offset + (end - region.start) as u64;
            let tail = Region { start: end, file_offset, ..*region };
            match (region.start < start, end < region.end) {
                (true, true) => push(tail).map(|()| region.end = start)?,
                (true, false) => region.end = start,
                (false, true) => *region = tail,
                (false, false) => (region.start, region.end) = (GONE, GONE),
            }
        }
        Ok(answer)
    });
    let take_gone = |all: &mut [Region]| {
        let index = all.iter().position(|region| region.start == GONE)?;
        let (gone, last) = (all[index], all.len() - 1);
        all.swap(index, last);
        COUNT.store(last, Relaxed);
        Some((gone, all[..last].iter().all(|other| other.handle != gone.handle)))
    };
    while let Some((gone, was_last)) = edit(take_gone) {
        was_last.then(|| release(gone.handle, gone.keeper));
    }
    answer
}

fn release(handle: Handle, keeper: Keeper) {
    _ = with_volume(|volume, _| match keeper {
        Keeper::Process => volume.close(handle).map(drop),
        Keeper::Parent => Ok(()),
        Keeper::Anchor(anchor) => {
            real!(munmap(anchor, PAGE_BYTES) -> c_int);
            volume.close_if_abandoned(handle).map(drop)
        }
    });
}

/// Before a fork.
pub fn share_all() -> Answer<()> {
    let is_unshared = |region: &&Region| region.keeper == Keeper::Process;
    while let Some(handle) = edit(|all| all.iter().find(is_unshared).map(|region| region.handle)) {
        let anchor = with_volume(|volume, _| {
            let (token, how) = (sharing::entrust(volume, handle)?, libc::MAP_SHARED);
            real!(mmap(0usize, PAGE_BYTES, libc::PROT_NONE, how, token.as_raw_fd(), 0i64) -> isize)
                .answer()
        });
        let keeper = match anchor {
            // Another thread has unmapped it.
            Err(Errno::BADF) => Keeper::Parent,
            anchor => Keeper::Anchor(anchor?),
        };
        let kept = edit(|all| {
            let same =
                all.iter_mut().filter(|it| it.handle == handle && it.keeper == Keeper::Process);
            same.map(|region| region.keeper = keeper).count()
        });
        (kept == 0).then(|| release(handle, keeper));
    }
    Ok(())
}
