//! The double-ended queue.

pub(crate) mod raw;

use super::{common::no_item, vec::raw::swap_bytes};
use crate::typed::{describe::Types, item::Of, owned::Owned};
use crate::{Handle, PVec, Persistent, ReadTx, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::{mem::offset_of, ops::Range};
use perdure_derive::Stored;
use perdure_engine::Editor;
use perdure_format::schema::Shape;
use raw::{End, Ring};

/// A queue that grows and shrinks at both ends, whose items lie in chunks in its own object.
///
/// Outside an object there are only empty ones. Pushing and popping move no item, so handles and
/// pointers to the others can be kept.
#[derive(Stored)]
#[repr(C)]
pub struct PDeque<T>(DequeTable<T>);

#[derive(Persistent)]
#[repr(C)]
struct DequeTable<T> {
    chunks: PVec<DequeChunk<T>>,
    head: u64,
    length: u64,
    chunk_items: u64,
}

#[derive(Stored)]
#[repr(C)]
struct DequeChunk<T> {
    items: PVec<T>,
    /// The items before this are zeros, which need not be a `T`.
    start: u64,
}

impl<T: Persistent> Persistent for DequeChunk<T> {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = true;

    fn shape(types: &mut Types) -> Shape {
        let items = types.field::<PVec<T>>("items", offset_of!(Self, items));
        let start = types.field::<u64>("start", offset_of!(Self, start));
        Shape::Struct { name: "DequeChunk".into(), fields: [items, start].into() }
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        out.extend(self.items.room(self.start));
    }
}

impl<T> DequeTable<T> {
    const EMPTY: Self = Self { chunks: PVec::new(), head: 0, length: 0, chunk_items: 0 };

    #[inline]
    fn length(&self) -> u64 {
        self.length
    }
}

collection!(PDeque<T>, DequeTable);

impl<'t, T: Persistent> Ref<'t, PDeque<T>> {
    /// The item at `index` from the front, if there is one.
    #[inline]
    pub fn get(self, index: usize) -> Result<Option<Ref<'t, T>>> {
        let ring = Ring::read(self.scope, self.place())?;
        let item = ring.get(self.scope, size_of::<T>() as u64, index as u64)?;
        item.map(|offset| Ref::new(self.scope, offset)).transpose()
    }

    /// The first item, if there is one.
    #[inline]
    pub fn front(self) -> Result<Option<Ref<'t, T>>> {
        self.get(0)
    }

    /// The last item, if there is one.
    #[inline]
    pub fn back(self) -> Result<Option<Ref<'t, T>>> {
        self.get(self.len().saturating_sub(1))
    }

    /// The items from front to back.
    pub fn iter(self) -> DequeIter<'t, T> {
        DequeIter { of: self, indices: 0..self.len() }
    }
}

/// A deque's items.
#[must_use]
pub struct DequeIter<'t, T> {
    of: Ref<'t, PDeque<T>>,
    indices: Range<usize>,
}

indexed_iterator!(DequeIter);

impl<'t, T: Persistent> IntoIterator for Ref<'t, PDeque<T>> {
    type Item = Result<Ref<'t, T>>;
    type IntoIter = DequeIter<'t, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Persistent> Handle<PDeque<T>> {
    const TYPES: (Of<DequeChunk<T>>, Of<T>) = (Of::IT, Of::IT);

    /// The place of the item at `index` from the front, if there is one.
    pub fn get(self, tx: &ReadTx, index: usize) -> Result<Option<Handle<T>>> {
        Ok(tx.get(self)?.get(index)?.map(Ref::handle))
    }

    #[inline]
    fn push(self, editor: &mut Editor<'_>, end: End, value: &T) -> Result<Handle<T>> {
        let item = raw::push(editor, self.offset, Self::TYPES, end)?;
        editor.set(item, value).map(|()| self.beside(item))
    }

    /// Puts an item before the first, and gives its place.
    #[inline]
    pub fn push_front(self, tx: &mut WriteTx, value: T) -> Result<Handle<T>> {
        self.change(tx, |editor| self.push(editor, End::Front, &value))
    }

    /// Puts an item after the last, and gives its place.
    #[inline]
    pub fn push_back(self, tx: &mut WriteTx, value: T) -> Result<Handle<T>> {
        self.change(tx, |editor| self.push(editor, End::Back, &value))
    }

    /// Puts each item at the back.
    pub fn extend(self, tx: &mut WriteTx, values: impl IntoIterator<Item = T>) -> Result<()> {
        self.change(tx, |editor| {
            values.into_iter().try_for_each(|value| self.push(editor, End::Back, &value).map(drop))
        })
    }

    /// Frees the first item, if there is one, and gives what `take` made of it.
    #[inline]
    pub fn pop_front_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(Ref<'_, T>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.change(tx, |editor| {
            let taken = self.read(editor)?.front()?.map(take).transpose()?;
            raw::pop(editor, self.offset, Self::TYPES, End::Front).map(|()| taken)
        })
    }

    /// Frees the last item, if there is one, and gives what `take` made of it.
    #[inline]
    pub fn pop_back_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(Ref<'_, T>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.change(tx, |editor| {
            let taken = self.read(editor)?.back()?.map(take).transpose()?;
            raw::pop(editor, self.offset, Self::TYPES, End::Back).map(|()| taken)
        })
    }

    fn cut(self, editor: &mut Editor<'_>, length: usize) -> Result<()> {
        (length..self.read(editor)?.len())
            .try_for_each(|_| raw::pop(editor, self.offset, Self::TYPES, End::Back))
    }

    /// Frees all but the first `length` items.
    pub fn truncate(self, tx: &mut WriteTx, length: usize) -> Result<()> {
        self.change(tx, |editor| self.cut(editor, length))
    }

    fn exchange(self, editor: &mut Editor<'_>, indices: [usize; 2]) -> Result<()> {
        let deque = self.read(editor)?;
        let [one, other] = indices.map(|index| {
            let item = deque.get(index)?.map(Ref::place);
            item.ok_or_else(|| no_item(index as u64, deque.0.length))
        });
        swap_bytes(editor, one?, other?, size_of::<T>() as u64)
    }

    /// Exchanges two items.
    pub fn swap(self, tx: &mut WriteTx, one: usize, other: usize) -> Result<()> {
        self.change(tx, |editor| self.exchange(editor, [one, other]))
    }

    /// Frees the items for which `keep` gives `false`, and moves the later ones towards the front.
    /// If it fails, all stay.
    pub fn retain(
        self,
        tx: &mut WriteTx,
        mut keep: impl FnMut(Ref<'_, T>) -> Result<bool>,
    ) -> Result<()> {
        self.change(tx, |editor| {
            let mut kept = Vec::new();
            for (index, item) in self.read(editor)?.iter().enumerate() {
                kept.extend(keep(item?)?.then_some(index));
            }
            for (to, &from) in kept.iter().enumerate().filter(|(to, from)| to != *from) {
                self.exchange(editor, [to, from])?;
            }
            self.cut(editor, kept.len())
        })
    }
}

impl<T: Persistent + Copy> Handle<PDeque<T>> {
    /// Takes the first item out, if there is one.
    #[inline]
    pub fn pop_front(self, tx: &mut WriteTx) -> Result<Option<T>> {
        self.pop_front_with(tx, |item| Ok(*item))
    }

    /// Takes the last item out, if there is one.
    #[inline]
    pub fn pop_back(self, tx: &mut WriteTx) -> Result<Option<T>> {
        self.pop_back_with(tx, |item| Ok(*item))
    }
}
