//! The vector.

use super::describe::Types;
use super::owned::{self, Owned};
use crate::{Error, ErrorKind, Handle, Persistent, ReadTx, Ref, Result, WriteTx};
use alloc::{format, vec::Vec};
use core::{fmt, marker::PhantomData};
use perdure_derive::Stored;
use perdure_engine::{Editor, Scope};
use perdure_format::schema::Shape;

/// A growable array, whose items lie side by side in its own object.
///
/// Outside an object there are only empty ones. Items move when it grows, and when one before
/// them is inserted or removed, so do not keep handles or pointers to them across that.
#[derive(Stored)]
#[repr(C)]
pub struct PVec<T> {
    items: u64,
    length: u64,
    /// Room past the length is all zeros, so that a walk by type finds no stale pointer there.
    capacity: u64,
    of: PhantomData<fn() -> T>,
}

impl<T> PVec<T> {
    /// An empty vector.
    pub const fn new() -> Self {
        Self { items: 0, length: 0, capacity: 0, of: PhantomData }
    }

    /// The number of items.
    #[inline]
    pub fn len(&self) -> usize {
        self.length as usize
    }

    /// Whether it has no items.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }
}

impl<T> Default for PVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for PVec<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "PVec({} items)", self.length)
    }
}

impl<T: Persistent> Persistent for PVec<T> {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = true;

    fn shape(types: &mut Types) -> Shape {
        Shape::Vec(types.sized::<T>())
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        if self.capacity != 0 {
            out.push(Owned::array::<T>(self.items, self.length, self.capacity));
        }
    }
}

impl<T: Persistent> PVec<T> {
    const ITEM_BYTES: u64 = size_of::<T>() as u64;

    /// A copy of the vector at `offset`, whose room is known to lie within the object.
    #[inline]
    fn read(scope: Scope<'_>, offset: u64) -> Result<Self> {
        let &Self { items, length, capacity, of } = scope.get(offset)?;
        scope.bytes(items, capacity.saturating_mul(Self::ITEM_BYTES))?;
        if length > capacity {
            return Err(scope.damaged("a vector is longer than its room"));
        }
        Ok(Self { items, length, capacity, of })
    }

    #[inline]
    fn item(&self, index: u64) -> u64 {
        self.items.wrapping_add(index.wrapping_mul(Self::ITEM_BYTES))
    }

    #[inline]
    fn with_room(editor: &mut Editor<'_>, offset: u64, extra: u64) -> Result<Self> {
        let vector = Self::read(editor.scope(), offset)?;
        match vector.length.saturating_add(extra) {
            needed if needed <= vector.capacity => Ok(vector),
            needed => vector.moved(editor, offset, needed.max(2 * vector.capacity)),
        }
    }

    #[cold]
    fn moved(&self, editor: &mut Editor<'_>, offset: u64, capacity: u64) -> Result<Self> {
        let (layout, used) =
            (owned::layout_of::<T>(editor, capacity)?, self.length * Self::ITEM_BYTES);
        let moved = Self { items: editor.allocate(layout)?, capacity, ..*self };
        editor.copy_to_new(self.items, moved.items, used)?;
        editor.fill(moved.items + used, layout.bytes - used)?.fill(0);
        if self.capacity != 0 {
            Owned::array::<T>(self.items, 0, self.capacity).free(editor)?;
        }
        editor.set(offset, &moved).map(|()| moved)
    }

    /// Appends to the vector at `offset`, and gives the new item's offset.
    #[inline]
    pub(super) fn push(editor: &mut Editor<'_>, offset: u64, value: &T) -> Result<u64> {
        let vector = Self::with_room(editor, offset, 1)?;
        editor.set(vector.item(vector.length), value)?;
        editor.set(offset + 8, &(vector.length + 1)).map(|()| vector.item(vector.length))
    }

    /// Frees `count` items from `index` on, and closes the gap.
    fn cut(&self, editor: &mut Editor<'_>, offset: u64, index: u64, count: u64) -> Result<()> {
        let length = self.length - count;
        owned::free_contents::<T>(editor, self.item(index), count)?;
        editor.shift(
            self.item(index + count),
            self.item(index),
            (length - index) * Self::ITEM_BYTES,
        )?;
        editor.write(self.item(length), count * Self::ITEM_BYTES)?.fill(0);
        editor.set(offset + 8, &length)
    }

    #[cold]
    fn no_item(&self, index: usize) -> Error {
        let message = format!("index {index} is past the end of a vector of {} items", self.length);
        Error::new(ErrorKind::InvalidInput, message)
    }
}

impl<'t, T: Persistent> Ref<'t, PVec<T>> {
    /// The items, in place.
    #[inline]
    pub fn as_slice(self) -> Result<&'t [T]> {
        self.scope.slice(self.items, self.length)
    }

    /// The item at `index`, if there is one.
    #[inline]
    pub fn get(self, index: usize) -> Result<Option<Ref<'t, T>>> {
        (index < self.len()).then(|| Ref::new(self.scope, self.item(index as u64))).transpose()
    }

    /// The items in order, as references that can follow pointers.
    #[inline]
    pub fn iter(self) -> Result<impl DoubleEndedIterator<Item = Ref<'t, T>> + ExactSizeIterator> {
        Ok(self.as_slice()?.iter().map(move |value| Ref { value, scope: self.scope }))
    }
}

impl<T: Persistent> Handle<PVec<T>> {
    /// The place of the item at `index`, if there is one.
    pub fn get(self, tx: &ReadTx, index: usize) -> Result<Option<Handle<T>>> {
        Ok(tx.get(self)?.get(index)?.map(Ref::handle))
    }

    /// Makes room for `extra` more items, so that adding them moves none.
    pub fn reserve(self, tx: &mut WriteTx, extra: usize) -> Result<()> {
        self.change(tx, |editor| PVec::<T>::with_room(editor, self.offset, extra as u64).map(drop))
    }

    /// Appends an item, and gives its place.
    #[inline]
    pub fn push(self, tx: &mut WriteTx, value: T) -> Result<Handle<T>> {
        self.change(tx, |editor| PVec::push(editor, self.offset, &value))
            .map(|item| self.beside(item))
    }

    /// Puts an item at `index`, moving the later ones up, and gives its place.
    pub fn insert(self, tx: &mut WriteTx, index: usize, value: T) -> Result<Handle<T>> {
        self.change(tx, |editor| {
            let vector = PVec::<T>::read(editor.scope(), self.offset)?;
            let later =
                vector.length.checked_sub(index as u64).ok_or_else(|| vector.no_item(index))?;
            let vector = PVec::<T>::with_room(editor, self.offset, 1)?;
            let (item, item_bytes) = (vector.item(index as u64), PVec::<T>::ITEM_BYTES);
            editor.shift(item, item + item_bytes, later * item_bytes)?;
            editor.set(item, &value)?;
            editor.set(self.offset + 8, &(vector.length + 1)).map(|()| self.beside(item))
        })
    }

    /// Frees the item at `index`, moving the later ones down.
    pub fn remove(self, tx: &mut WriteTx, index: usize) -> Result<()> {
        self.change(tx, |editor| match PVec::<T>::read(editor.scope(), self.offset)? {
            vector if index < vector.len() => vector.cut(editor, self.offset, index as u64, 1),
            vector => Err(vector.no_item(index)),
        })
    }

    /// Frees all but the first `length` items, and keeps their room.
    pub fn truncate(self, tx: &mut WriteTx, length: usize) -> Result<()> {
        self.change(tx, |editor| {
            let vector = PVec::<T>::read(editor.scope(), self.offset)?;
            match vector.length.saturating_sub(length as u64) {
                0 => Ok(()),
                count => vector.cut(editor, self.offset, length as u64, count),
            }
        })
    }

    /// Frees all items, and their room.
    pub fn clear(self, tx: &mut WriteTx) -> Result<()> {
        tx.set(self, PVec::new())
    }
}

impl<T: Persistent + Copy> Handle<PVec<T>> {
    /// Appends copies of `values`.
    pub fn extend_from_slice(self, tx: &mut WriteTx, values: &[T]) -> Result<()> {
        self.change(tx, |editor| {
            let vector = PVec::<T>::with_room(editor, self.offset, values.len() as u64)?;
            if !values.is_empty() {
                let room = editor.write(vector.item(vector.length), size_of_val(values) as u64)?;
                let places = room.chunks_exact_mut(size_of::<T>());
                values.iter().zip(places).for_each(|(value, place)| value.store(place));
            }
            editor.set(self.offset + 8, &(vector.length + values.len() as u64))
        })
    }

    /// Takes the last item out, if there is one.
    pub fn pop(self, tx: &mut WriteTx) -> Result<Option<T>> {
        self.change(tx, |editor| {
            let vector = PVec::<T>::read(editor.scope(), self.offset)?;
            let Some(last) = vector.length.checked_sub(1) else { return Ok(None) };
            let value = *editor.scope().get::<T>(vector.item(last))?;
            vector.cut(editor, self.offset, last, 1).map(|()| Some(value))
        })
    }
}
