//! A deque at an offset, whatever its items are: a ring of chunks of one size.
//!
//! An item's position counts from the start of the ring's first chunk. A chunk is allocated for
//! its first item and freed with its last, and the first and last items share one only if all do.

use crate::Result;
use crate::collections::Allowance;
use crate::typed::item::Item;
use perdure_derive::Stored;
use perdure_engine::{Editor, Scope};

/// A chunk holds as many items as fit in this, rounded down to a power of two, and at least four.
const CHUNK_BYTES: u64 = 1024;

const HEAD: u64 = 24;
const CHUNK_END: u64 = 8;
const CHUNK_START: u64 = 24;
const ENTRY_BYTES: u64 = size_of::<Chunk>() as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Front,
    Back,
}

/// A `DequeChunk` of any type. Outside `start..end` its room is zeros.
#[derive(Stored, Clone, Copy, Default, PartialEq)]
#[repr(C)]
struct Chunk {
    items: u64,
    end: u64,
    capacity: u64,
    start: u64,
}

/// A `DequeTable` of any type.
#[derive(Stored, Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Ring {
    chunks: u64,
    count: u64,
    capacity: u64,
    head: u64,
    pub length: u64,
    /// Recorded, since a migration may change the size of the items.
    chunk_items: u64,
}

impl Ring {
    /// The ring at an offset, whose numbers are known to be small enough to reckon with.
    #[inline]
    pub fn read(scope: Scope<'_>, at: u64) -> Result<Self> {
        let ring = *scope.get::<Self>(at)?;
        let is_sound = match ring.length {
            0 => ring.count | ring.capacity | ring.head == 0,
            length => {
                ring.chunk_items.is_power_of_two()
                    && ring.chunk_items <= CHUNK_BYTES
                    && ring.count.is_power_of_two()
                    && ring.count == ring.capacity
                    && ring.chunks.max(ring.count).max(length) < scope.size()
                    && ring.head < ring.positions()
                    && ring.within(ring.head) + length <= ring.positions()
            }
        };
        is_sound.then_some(ring).ok_or_else(|| broken(scope))
    }

    #[inline]
    fn positions(&self) -> u64 {
        self.count * self.chunk_items
    }

    #[inline]
    fn within(&self, position: u64) -> u64 {
        position & (self.chunk_items - 1)
    }

    /// The offset of the entry of the chunk that a position is in. Positions wrap round.
    #[inline]
    fn entry(&self, position: u64) -> u64 {
        let index = position >> self.chunk_items.trailing_zeros() & (self.count - 1);
        self.chunks + index * ENTRY_BYTES
    }

    fn chunks_in_use(&self) -> u64 {
        (self.within(self.head) + self.length).div_ceil(self.chunk_items)
    }

    /// The offset of an item, if there is one at `index`.
    #[inline]
    pub fn get(&self, scope: Scope<'_>, item_bytes: u64, index: u64) -> Result<Option<u64>> {
        if index >= self.length {
            return Ok(None);
        }
        let position = self.head + index;
        let (chunk, within) = (scope.get::<Chunk>(self.entry(position))?, self.within(position));
        if !(chunk.start..chunk.end).contains(&within) {
            return Err(broken(scope));
        }
        Ok(Some(chunk.items.wrapping_add(within * item_bytes)))
    }

    /// Moves the entries in use to the start of a ring of another size. The chunks stay.
    #[cold]
    fn resize(
        &mut self,
        editor: &mut Editor<'_>,
        at: u64,
        entry: impl Item,
        count: u64,
    ) -> Result<()> {
        let mut new = Self::default();
        if count != 0 {
            let layout = entry.layout(editor, count)?;
            let (chunks, head) = (editor.allocate_zeroed(layout)?, self.within(self.head));
            new = Self { chunks, count, capacity: count, head, ..*self };
        }
        if self.length != 0 {
            let (first, used) = (self.entry(self.head), self.chunks_in_use() * ENTRY_BYTES);
            let straight = used.min(self.chunks + self.count * ENTRY_BYTES - first);
            editor.copy_to_new(first, new.chunks, straight)?;
            editor.copy_to_new(self.chunks, new.chunks + straight, used - straight)?;
        }
        if self.count != 0 {
            let layout = entry.layout(editor, self.count)?;
            editor.free(self.chunks, layout)?;
        }
        *self = new;
        editor.set(at, self)
    }
}

#[cold]
fn broken(scope: Scope<'_>) -> crate::Error {
    scope.damaged("a deque has lost its way")
}

/// Adds an item of zeros, and gives its offset. `entry` is the type of the ring's entries.
#[inline]
pub(crate) fn push(
    editor: &mut Editor<'_>,
    at: u64,
    (entry, item): (impl Item, impl Item),
    end: End,
) -> Result<u64> {
    let mut ring = Ring::read(editor.scope(), at)?;
    if ring.length == 0 {
        ring.chunk_items = 1 << (CHUNK_BYTES / item.bytes()).max(4).ilog2();
    }
    let edge = if end == End::Front { ring.head } else { ring.head + ring.length };
    let needs_chunk = ring.within(edge) == 0;
    if needs_chunk && ring.chunks_in_use() == ring.count {
        ring.resize(editor, at, entry, (2 * ring.count).max(1))?;
    }
    if end == End::Front {
        ring.head = ring.head.wrapping_sub(1) & (ring.positions() - 1);
    }
    let position = if end == End::Front { ring.head } else { ring.head + ring.length };
    let (place, within) = (ring.entry(position), ring.within(position));
    if needs_chunk {
        let (layout, capacity) = (item.layout(editor, ring.chunk_items)?, ring.chunk_items);
        let items = editor.allocate_zeroed(layout)?;
        editor.set(place, &Chunk { items, end: within + 1, capacity, start: within })?;
    } else if end == End::Front {
        editor.set(place + CHUNK_START, &within)?;
    } else {
        editor.set(place + CHUNK_END, &(within + 1))?;
    }
    editor.set(at + HEAD, &[ring.head, ring.length + 1])?;
    Ok(editor.word(place)?.wrapping_add(within * item.bytes()))
}

/// Frees the item at one end, if there is one.
#[inline]
pub(crate) fn pop(
    editor: &mut Editor<'_>,
    at: u64,
    (entry, item): (impl Item, impl Item),
    end: End,
) -> Result<()> {
    let mut ring = Ring::read(editor.scope(), at)?;
    let index = if end == End::Front { 0 } else { ring.length.saturating_sub(1) };
    let Some(offset) = ring.get(editor.scope(), item.bytes(), index)? else { return Ok(()) };
    let (place, within) = (ring.entry(ring.head + index), ring.within(ring.head + index));
    let chunk = *editor.scope().get::<Chunk>(place)?;
    item.free_contents(editor, offset, 1)?;
    ring.length -= 1;
    if end == End::Front {
        ring.head = (ring.head + 1) & (ring.positions() - 1);
    }
    editor.set(at + HEAD, &[ring.head, ring.length])?;
    if chunk.end - chunk.start > 1 {
        editor.write(offset, item.bytes())?.fill(0);
        return match end {
            End::Front => editor.set(place + CHUNK_START, &(within + 1)),
            End::Back => editor.set(place + CHUNK_END, &within),
        };
    }
    let layout = item.layout(editor, ring.chunk_items)?;
    editor.free(chunk.items, layout)?;
    editor.set(place, &Chunk::default())?;
    match ring.length {
        0 => ring.resize(editor, at, entry, 0),
        _ if ring.chunks_in_use() <= ring.count / 4 => {
            ring.resize(editor, at, entry, ring.count / 2)
        }
        _ => Ok(()),
    }
}

/// An error unless each chunk holds just the items that the counts give it.
pub(crate) fn verify(
    scope: Scope<'_>,
    at: u64,
    item_bytes: u64,
    allowance: &mut Allowance,
) -> Result<()> {
    let ring = Ring::read(scope, at)?;
    allowance.spend(scope, ring.count * ENTRY_BYTES)?;
    for index in 0..ring.count {
        let (first, capacity) = (index * ring.chunk_items, ring.chunk_items);
        let chunk = *scope.get::<Chunk>(ring.entry(ring.head + first))?;
        let mut expected = Chunk::default();
        if index < ring.chunks_in_use() {
            let start = ring.within(ring.head).saturating_sub(first);
            let end = (ring.within(ring.head) + ring.length - first).min(capacity);
            expected = Chunk { items: chunk.items, end, capacity, start };
            allowance.spend(scope, capacity * item_bytes)?;
        }
        let unused = scope.bytes(expected.items, expected.start * item_bytes)?;
        if chunk != expected || unused.iter().any(|byte| *byte != 0) {
            return Err(scope.damaged(format_args!("the deque at offset {at} miscounts its items")));
        }
    }
    Ok(())
}
