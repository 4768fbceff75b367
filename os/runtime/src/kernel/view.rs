//! The program's own view. Mapping an object is a few stores to that, and no system call.

use super::cpu::copy_shared;
use super::{Mutex, Result, call, start};
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use perdure_abi::program::{VIEW, VIEW_BYTES};
use perdure_abi::view::{ENTRY_BYTES, Entry, SLOT_BYTES, SLOTS};
use perdure_abi::{Id, PAGE_BYTES, Refusal, Rights};

pub(super) const HEAP: Range<u64> = 2 * SLOT_BYTES..18 * SLOT_BYTES;
/// Where a persistent program has a page of its own.
pub(super) const KEPT: u64 = 20 * SLOT_BYTES;
/// The runtime leaves the slots from this one on to the program.
pub const FIRST_OWN_SLOT: u64 = SLOTS / 2;

/// The slots that have been given back, in order, and the first that has never been used.
static FREE: Mutex<(Vec<Range<u64>>, u64)> = Mutex::new((Vec::new(), 32));

fn words_of(number: u64) -> &'static [AtomicU64; 8] {
    assert!(number < VIEW_BYTES / ENTRY_BYTES);
    // SAFETY: every program's view is mapped there, and is reached only by atomics.
    unsafe { &*((VIEW + number * ENTRY_BYTES) as *const [AtomicU64; 8]) }
}

/// Sets an entry of the view. What was there may stay mapped until it is
/// [invalidated](call::invalidate).
///
/// # Safety
///
/// No reference may lead to the addresses that this changes.
pub unsafe fn set_entry(number: u64, entry: Entry) {
    let (words, new) = (words_of(number), bytemuck::cast::<_, [u64; 8]>(entry));
    words[0].store(0, Release);
    words.iter().zip(new).rev().for_each(|(word, new)| word.store(new, Release));
}

/// For addresses that the caller has to itself.
pub(super) fn set_slots(addresses: Range<u64>, object: Id, rights: Rights, lingers: bool) {
    for address in addresses.clone().step_by(SLOT_BYTES as usize) {
        let (offset, lingers) = (address - addresses.start, lingers.into());
        let entry = Entry { offset, lingers, ..Entry::new(address, SLOT_BYTES, object, rights) };
        // SAFETY: nothing is there yet, or its window is being dropped.
        unsafe { set_entry(address / SLOT_BYTES, entry) };
    }
}

/// Of a persistent program: words that stay in its view from boot to boot. [Flush](super::cpu::flush) them.
pub fn kept_words() -> Option<&'static [AtomicU64; PAGE_BYTES as usize / 8]> {
    // SAFETY: the loader has mapped a page there, which is reached only by atomics.
    (start::greeting().is_persistent == 1).then(|| unsafe { &*(KEPT as *const _) })
}

/// An object, mapped from its start. Touching it past its end, or without the right, is a fault.
///
/// As with the [calls](call), nothing stops it from being aimed at the program's own heap or stack.
pub struct Window {
    slots: Range<u64>,
    object: Id,
}

impl Window {
    /// Maps at least `length` bytes. Rights are checked only when it is touched.
    pub fn new(object: Id, length: u64, rights: Rights) -> Result<Self> {
        Self::map(object, length, rights, false)
    }

    pub(super) fn map(object: Id, length: u64, rights: Rights, lingers: bool) -> Result<Self> {
        let count = length.div_ceil(SLOT_BYTES).max(1);
        let (returned, fresh) = &mut *FREE.lock();
        let first = match returned.iter().position(|free| free.end - free.start >= count) {
            Some(at) => {
                let first = returned[at].start;
                returned[at].start += count;
                returned.retain(|free| !free.is_empty());
                first
            }
            None if count > FIRST_OWN_SLOT - *fresh => return Err(Refusal::TooLarge),
            None => core::mem::replace(fresh, *fresh + count),
        };
        let window = Self { slots: first..first + count, object };
        set_slots(window.addresses(), object, rights, lingers);
        Ok(window)
    }

    /// What it shows.
    pub fn object(&self) -> Id {
        self.object
    }

    /// Where it lies, which is whole slots.
    pub fn addresses(&self) -> Range<u64> {
        self.slots.start * SLOT_BYTES..self.slots.end * SLOT_BYTES
    }

    pub(super) fn at(&self, offset: usize, length: usize) -> *mut u8 {
        let Range { start, end } = self.addresses();
        assert!(offset.saturating_add(length) as u64 <= end - start);
        core::ptr::with_exposed_provenance_mut(start as usize + offset)
    }

    /// A word of the object. The offset is rounded down to one. Use each address at one width.
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: aligned, and within addresses that are the window's for as long as it lives.
        unsafe { &*self.at(offset & !7, 8).cast() }
    }

    /// Like [`word`](Self::word), for those that can be waited on.
    pub fn short_word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: as in `word`.
        unsafe { &*self.at(offset & !3, 4).cast() }
    }

    /// Copies bytes out. Those that change meanwhile come out as any mixture.
    pub fn read(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the source is within the window, which no plain reference reaches.
        unsafe { copy_shared(self.at(offset, out.len()), out.as_mut_ptr(), out.len()) };
    }

    /// Copies bytes in.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: as in `read`.
        unsafe { copy_shared(bytes.as_ptr(), self.at(offset, bytes.len()), bytes.len()) };
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let Range { start, end } = self.addresses();
        set_slots(start..end, Id::NONE, Rights::NONE, false);
        if call::invalidate(Id::NONE, start, end - start).is_err() {
            return;
        }
        let returned = &mut FREE.lock().0;
        returned
            .insert(returned.partition_point(|it| it.start < self.slots.start), self.slots.clone());
        returned.dedup_by(|later, earlier| {
            let touch = earlier.end == later.start;
            earlier.end = if touch { later.end } else { earlier.end };
            touch
        });
    }
}

/// Maps each piece of an object at the end of a slot, for good. Gives the first slot's address.
pub(super) fn spread_over_slots(object: Id, pieces: u64, piece_bytes: u64) -> Result<u64> {
    let window =
        core::mem::ManuallyDrop::new(Window::new(object, pieces * SLOT_BYTES, Rights::NONE)?);
    for (slot, offset) in window.slots.clone().zip((0..).step_by(piece_bytes as usize)) {
        let entry = Entry::new(
            (slot + 1) * SLOT_BYTES - piece_bytes,
            piece_bytes,
            object,
            Rights::READ_WRITE,
        );
        // SAFETY: the slot is the window's, which gives out no reference.
        unsafe { set_entry(slot, Entry { offset, ..entry }) };
    }
    Ok(window.addresses().start)
}

/// What the launcher sent along.
#[doc(hidden)]
pub fn bundle() -> Result<&'static [u8]> {
    let length = call::describe(Id::BUNDLE)?.length;
    let window = core::mem::ManuallyDrop::new(Window::new(Id::BUNDLE, length, Rights::READ)?);
    // SAFETY: it stays mapped, and nothing changes it.
    Ok(unsafe { core::slice::from_raw_parts(window.at(0, 0), length as usize) })
}
