//! An object's heap. Every allocation is an array of one recorded type.
//!
//! The allocator keeps all its state in the object and changes it through the transaction, so it
//! needs no recovery of its own. It trusts none of that state: damage gives an error.

mod extents;
mod runs;
mod slabs;
mod survey;

pub use runs::Run;
pub use survey::{Allocation, Survey};

use crate::{Editor, Error, ErrorKind, Result};
use alloc::format;
use perdure_format::heap::*;
use perdure_format::{MAX_OBJECT_BYTES, header};

/// What to allocate.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub of: TypeIndex,
    pub bytes: u64,
    /// A power of two, at most 64, that divides `bytes`.
    pub align: u64,
}

impl Layout {
    pub(crate) fn internal(bytes: u64) -> Self {
        Self { of: TypeIndex::INTERNAL, bytes, align: 8 }
    }

    #[inline]
    fn slot_bytes(self) -> Option<u64> {
        let fits = self.bytes <= MAX_SLOT_BYTES && self.of != TypeIndex::INTERNAL;
        fits.then(|| self.bytes.max(1).next_multiple_of(8))
    }
}

impl Editor<'_> {
    /// Room that holds anything, until the caller [`fill`](Self::fill)s it. What the heap adds to
    /// round it up is zero, so that a walk by type finds no stray values there.
    #[inline]
    pub fn allocate(&mut self, layout: Layout) -> Result<u64> {
        // The most that an extent for a small value can add to the heap.
        const SMALL_EXTENT_BYTES: u64 = 2 * MAX_SLOT_BYTES;
        let is_small_object = self.scope().header(header::TOP) < SLABS_FROM - SMALL_EXTENT_BYTES;
        let allocated = match layout.slot_bytes() {
            Some(slot_bytes) if !is_small_object => {
                self.take_slot(layout.of, slot_bytes).and_then(|slot| {
                    if slot_bytes != layout.bytes {
                        self.init(slot + slot_bytes - 8, &0u64)?;
                    }
                    Ok(slot)
                })
            }
            _ if layout.bytes >= MAX_OBJECT_BYTES => {
                let message =
                    format!("{} bytes do not fit an object, which holds 1 TiB", layout.bytes);
                Err(Error::new(ErrorKind::TooLarge, message))
            }
            _ => self.take_extent(layout),
        };
        allocated.map_err(|error| self.scope().session.doom(error))
    }

    pub fn allocate_zeroed(&mut self, layout: Layout) -> Result<u64> {
        let offset = self.allocate(layout)?;
        self.fill(offset, layout.bytes)?.fill(0);
        Ok(offset)
    }

    /// Frees what was allocated with this layout.
    #[inline]
    pub fn free(&mut self, offset: u64, layout: Layout) -> Result<()> {
        self.scope().check_allocated(offset, layout)?;
        self.scope().session.note_free();
        let freed = match layout.slot_bytes() {
            Some(slot_bytes) if offset >= SLABS_FROM => {
                self.return_slot(offset, layout.of, slot_bytes)
            }
            _ => self.return_extent(offset - EXTENT_HEADER_BYTES),
        };
        freed.map_err(|error| self.scope().session.doom(error))
    }

    /// Puts `item` first in the list of free extents or of slabs whose head is the word at `head`.
    fn link(&mut self, head: u64, item: u64) -> Result<()> {
        let first = self.word(head)?;
        self.set(item + NEXT, &[first, 0])?;
        if first != 0 {
            self.set(first.saturating_add(PREVIOUS), &item)?;
        }
        self.set_any(head, item)
    }

    /// Takes `item` out of its list, and says whether that left the list empty.
    fn unlink(&mut self, head: u64, item: u64) -> Result<bool> {
        let [next, previous] = *self.scope().get::<[u64; 2]>(item + NEXT)?;
        let forward = if previous == 0 { head } else { previous.saturating_add(NEXT) };
        let backward = next.saturating_add(PREVIOUS);
        if self.word(forward)? != item || next != 0 && self.word(backward)? != item {
            return Err(self
                .scope()
                .damaged(format_args!("a free list is broken at offset {item}")));
        }
        if previous == 0 { self.set_any(head, next) } else { self.set(forward, &next) }?;
        if next != 0 {
            self.set(backward, &previous)?;
        }
        Ok(next == 0 && previous == 0)
    }
}

impl crate::Scope<'_> {
    /// An error unless an allocation with this layout starts at `offset`.
    #[inline]
    pub fn check_allocated(self, offset: u64, layout: Layout) -> Result<()> {
        let is_allocated = match layout.slot_bytes() {
            Some(slot_bytes) if offset >= SLABS_FROM => {
                self.is_slot_taken(offset, layout.of, slot_bytes)
            }
            _ => self.extent(offset.wrapping_sub(EXTENT_HEADER_BYTES)).is_ok_and(|extent| {
                let spare = (extent.bytes - EXTENT_HEADER_BYTES).checked_sub(layout.bytes);
                (extent.kind, extent.type_index) == (ExtentKind::Value, layout.of)
                    && spare.is_some_and(|spare| spare < 2 * MIN_EXTENT_BYTES)
            }),
        };
        if is_allocated { Ok(()) } else { Err(self.not_allocated(offset)) }
    }

    #[cold]
    fn not_allocated(self, offset: u64) -> Error {
        let message = format!(
            "no such allocation starts at offset {offset} of object {:?}: it was freed, or is part \
             of a larger value",
            self.id()
        );
        Error::new(ErrorKind::Stale, message)
    }
}
