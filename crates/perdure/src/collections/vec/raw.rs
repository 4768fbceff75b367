//! A vector at an offset, whatever its items are.

use crate::Result;
use crate::collections::common::no_item;
use crate::typed::item::Item;
use alloc::vec::Vec;
use core::ops::Range;
use perdure_engine::{Editor, Scope};

const LENGTH: u64 = 8;

/// A vector whose room is known to lie within the object.
#[derive(Clone, Copy)]
pub struct Vector<I> {
    at: u64,
    item: I,
    items: u64,
    length: u64,
    capacity: u64,
}

#[allow(missing_docs)]
impl<I: Item> Vector<I> {
    /// The vector at an offset. It must be read again after a change that it did not make itself.
    #[inline]
    pub fn read(scope: Scope<'_>, at: u64, item: I) -> Result<Self> {
        let [items, length, capacity] = *scope.get::<[u64; 3]>(at)?;
        let end = items.saturating_add(capacity.saturating_mul(item.bytes()));
        if length > capacity || end > scope.size() {
            return Err(scope.damaged(format_args!("the vector at offset {at} is past its room")));
        }
        Ok(Self { at, item, items, length, capacity })
    }

    #[inline]
    pub fn length(&self) -> u64 {
        self.length
    }

    #[inline]
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    #[inline]
    fn place(&self, index: u64) -> u64 {
        self.items + index * self.item.bytes()
    }

    /// The offset of an item, or an error that says that there is none.
    #[inline]
    pub fn get(&self, index: u64) -> Result<u64> {
        if index < self.length { Ok(self.place(index)) } else { Err(no_item(index, self.length)) }
    }

    /// Makes room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, editor: &mut Editor<'_>, extra: u64) -> Result<()> {
        match self.length.saturating_add(extra) {
            needed if needed <= self.capacity => Ok(()),
            needed => self.set_capacity(editor, needed.max(2 * self.capacity)),
        }
    }

    /// Moves the items to room for this many, or for themselves if they are more.
    #[cold]
    pub(crate) fn set_capacity(&mut self, editor: &mut Editor<'_>, capacity: u64) -> Result<()> {
        let (capacity, used) = (capacity.max(self.length), self.length * self.item.bytes());
        if capacity == self.capacity {
            return Ok(());
        }
        let mut items = 0;
        if capacity != 0 {
            let layout = self.item.layout(editor, capacity)?;
            items = editor.allocate(layout)?;
            editor.copy_to_new(self.items, items, used)?;
            editor.fill(items + used, layout.bytes - used)?.fill(0);
        }
        if self.capacity != 0 {
            let old = self.item.layout(editor, self.capacity)?;
            editor.free(self.items, old)?;
        }
        (self.items, self.capacity) = (items, capacity);
        editor.set(self.at, &[items, self.length, capacity])
    }

    /// Appends `count` items of zeros, and gives the offset of the first.
    #[inline]
    pub fn push(&mut self, editor: &mut Editor<'_>, count: u64) -> Result<u64> {
        self.reserve(editor, count)?;
        self.length += count;
        editor.set(self.at + LENGTH, &self.length).map(|()| self.place(self.length - count))
    }

    /// Puts an item of zeros at `index`, moving the later ones up, and gives its offset.
    pub fn insert(&mut self, editor: &mut Editor<'_>, index: u64) -> Result<u64> {
        let later = self.length.checked_sub(index).ok_or_else(|| no_item(index, self.length))?;
        self.push(editor, 1)?;
        editor.shift(self.place(index), self.place(index + 1), later * self.item.bytes())?;
        editor.write(self.place(index), self.item.bytes())?.fill(0);
        Ok(self.place(index))
    }

    /// Frees the item at `index`, moving the later ones down.
    pub fn remove(&mut self, editor: &mut Editor<'_>, index: u64) -> Result<()> {
        self.item.free_contents(editor, self.get(index)?, 1)?;
        self.move_down(editor, index + 1..self.length, index)?;
        self.forget_from(editor, self.length - 1)
    }

    /// Frees the item at `index`, and moves the last one there.
    pub fn swap_remove(&mut self, editor: &mut Editor<'_>, index: u64) -> Result<()> {
        self.item.free_contents(editor, self.get(index)?, 1)?;
        self.move_down(editor, self.length - 1..self.length, index)?;
        self.forget_from(editor, self.length - 1)
    }

    /// Frees all but the first `length` items.
    pub fn truncate(&mut self, editor: &mut Editor<'_>, length: u64) -> Result<()> {
        if length >= self.length {
            return Ok(());
        }
        self.item.free_contents(editor, self.place(length), self.length - length)?;
        self.forget_from(editor, length)
    }

    /// Frees all items, and their room.
    pub fn clear(&mut self, editor: &mut Editor<'_>) -> Result<()> {
        self.truncate(editor, 0)?;
        self.set_capacity(editor, 0)
    }

    /// Frees the items at these indices, which rise, and closes the gaps.
    pub(crate) fn remove_all(&mut self, editor: &mut Editor<'_>, doomed: &[u64]) -> Result<()> {
        for (gone, &index) in (0..).zip(doomed) {
            let next = doomed.get(gone as usize + 1).copied().unwrap_or(self.length);
            self.item.free_contents(editor, self.get(index)?, 1)?;
            self.move_down(editor, index + 1..next, index - gone)?;
        }
        match doomed.len() as u64 {
            0 => Ok(()),
            count => self.forget_from(editor, self.length - count),
        }
    }

    pub fn swap(&self, editor: &mut Editor<'_>, one: u64, other: u64) -> Result<()> {
        swap_bytes(editor, self.get(one)?, self.get(other)?, self.item.bytes())
    }

    /// `order` gives, for each index, that of the item which is to be there.
    pub(crate) fn permute(
        &self,
        editor: &mut Editor<'_>,
        order: impl Iterator<Item = usize>,
    ) -> Result<()> {
        if self.length > 1 {
            let (all, bytes) = (self.length * self.item.bytes(), self.item.bytes() as usize);
            let items = editor.write(self.items, all)?;
            let old = Vec::from(&*items);
            for (item, from) in items.chunks_exact_mut(bytes).zip(order) {
                item.copy_from_slice(&old[from * bytes..][..bytes]);
            }
        }
        Ok(())
    }

    fn move_down(&self, editor: &mut Editor<'_>, from: Range<u64>, to: u64) -> Result<()> {
        let bytes = (from.end - from.start) * self.item.bytes();
        editor.shift(self.place(from.start), self.place(to), bytes)
    }

    /// Ends the vector before items that have been freed or moved. Room is halved at a quarter, so
    /// that a length which goes up and down does not move the items each time.
    fn forget_from(&mut self, editor: &mut Editor<'_>, length: u64) -> Result<()> {
        let count = core::mem::replace(&mut self.length, length) - length;
        if length <= self.capacity / 4 {
            return self.set_capacity(editor, 2 * length);
        }
        editor.write(self.place(length), count * self.item.bytes())?.fill(0);
        editor.set(self.at + LENGTH, &length)
    }
}

pub(crate) fn swap_bytes(editor: &mut Editor<'_>, one: u64, other: u64, bytes: u64) -> Result<()> {
    let saved = Vec::from(editor.scope().bytes(one, bytes)?);
    editor.shift(other, one, bytes)?;
    editor.write(other, bytes).map(|out| out.copy_from_slice(&saved))
}
