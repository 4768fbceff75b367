//! Changing a vector of a Rust type.

use super::{PVec, raw::Vector};
use crate::typed::item::Of;
use crate::{Handle, Persistent, ReadTx, Ref, Result, WriteTx};
use alloc::vec::Vec;
use perdure_engine::Editor;

impl<T: Persistent> Handle<PVec<T>> {
    #[inline]
    pub(super) fn with_vector<R>(
        self,
        tx: &mut WriteTx,
        change: impl FnOnce(&mut Vector<Of<T>>, &mut Editor<'_>) -> Result<R>,
    ) -> Result<R> {
        self.change(tx, |editor| {
            change(&mut Vector::read(editor.scope(), self.offset, Of::IT)?, editor)
        })
    }

    /// The place of the item at `index`, if there is one.
    pub fn get(self, tx: &ReadTx, index: usize) -> Result<Option<Handle<T>>> {
        Ok(tx.get(self)?.get(index)?.map(Ref::handle))
    }

    /// Makes room for `extra` more items, so that adding them moves none.
    pub fn reserve(self, tx: &mut WriteTx, extra: usize) -> Result<()> {
        self.with_vector(tx, |vector, editor| vector.reserve(editor, extra as u64))
    }

    /// Gives back all spare room.
    pub fn shrink_to_fit(self, tx: &mut WriteTx) -> Result<()> {
        self.with_vector(tx, |vector, editor| vector.set_capacity(editor, 0))
    }

    /// Appends an item, and gives its place.
    #[inline]
    pub fn push(self, tx: &mut WriteTx, value: T) -> Result<Handle<T>> {
        self.with_vector(tx, |vector, editor| {
            let item = vector.push(editor, 1)?;
            editor.set(item, &value).map(|()| self.beside(item))
        })
    }

    /// Appends each item.
    pub fn extend(self, tx: &mut WriteTx, values: impl IntoIterator<Item = T>) -> Result<()> {
        self.with_vector(tx, |vector, editor| {
            let mut values = values.into_iter();
            vector.reserve(editor, values.size_hint().0 as u64)?;
            values.try_for_each(|value| {
                let item = vector.push(editor, 1)?;
                editor.set(item, &value)
            })
        })
    }

    /// Puts an item at `index`, moving the later ones up, and gives its place.
    pub fn insert(self, tx: &mut WriteTx, index: usize, value: T) -> Result<Handle<T>> {
        self.with_vector(tx, |vector, editor| {
            let item = vector.insert(editor, index as u64)?;
            editor.set(item, &value).map(|()| self.beside(item))
        })
    }

    /// Frees the item at `index`, moving the later ones down.
    pub fn remove(self, tx: &mut WriteTx, index: usize) -> Result<()> {
        self.with_vector(tx, |vector, editor| vector.remove(editor, index as u64))
    }

    /// Frees the item at `index`, and moves the last one there.
    pub fn swap_remove(self, tx: &mut WriteTx, index: usize) -> Result<()> {
        self.with_vector(tx, |vector, editor| vector.swap_remove(editor, index as u64))
    }

    /// Frees the last item, if there is one, and gives what `take` made of it. Strings,
    /// collections and pointers cannot leave their object, so `take` copies out what it needs.
    pub fn pop_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(Ref<'_, T>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.with_vector(tx, |vector, editor| {
            let taken = self.read(editor)?.last()?.map(take).transpose()?;
            vector.truncate(editor, vector.length().saturating_sub(1)).map(|()| taken)
        })
    }

    /// Frees the items for which `keep` gives `false`. If it fails, all stay.
    pub fn retain(
        self,
        tx: &mut WriteTx,
        mut keep: impl FnMut(Ref<'_, T>) -> Result<bool>,
    ) -> Result<()> {
        self.with_vector(tx, |vector, editor| {
            let mut doomed = Vec::new();
            for (index, item) in (0..).zip(self.read(editor)?.iter()?) {
                doomed.extend((!keep(item)?).then_some(index));
            }
            vector.remove_all(editor, &doomed)
        })
    }

    /// Exchanges two items.
    pub fn swap(self, tx: &mut WriteTx, one: usize, other: usize) -> Result<()> {
        self.with_vector(tx, |vector, editor| vector.swap(editor, one as u64, other as u64))
    }

    /// Frees all but the first `length` items.
    pub fn truncate(self, tx: &mut WriteTx, length: usize) -> Result<()> {
        self.with_vector(tx, |vector, editor| vector.truncate(editor, length as u64))
    }

    /// Frees all items, and their room.
    pub fn clear(self, tx: &mut WriteTx) -> Result<()> {
        tx.set(self, PVec::new())
    }
}

impl<T: Persistent + Copy> Handle<PVec<T>> {
    fn append(
        vector: &mut Vector<Of<T>>,
        editor: &mut Editor<'_>,
        values: impl ExactSizeIterator<Item = T>,
    ) -> Result<()> {
        if let count @ 1.. = values.len() as u64 {
            let first = vector.push(editor, count)?;
            let room = editor.write(first, count * size_of::<T>() as u64)?;
            values.zip(room.chunks_exact_mut(size_of::<T>())).for_each(|(it, out)| it.store(out));
        }
        Ok(())
    }

    /// Appends copies of `values`.
    pub fn extend_from_slice(self, tx: &mut WriteTx, values: &[T]) -> Result<()> {
        self.with_vector(tx, |vector, editor| Self::append(vector, editor, values.iter().copied()))
    }

    /// Truncates it to `length`, or fills it up to that with copies of `value`.
    pub fn resize(self, tx: &mut WriteTx, length: usize, value: T) -> Result<()> {
        self.with_vector(tx, |vector, editor| {
            vector.truncate(editor, length as u64)?;
            let missing = core::iter::repeat_n(value, length - vector.length() as usize);
            Self::append(vector, editor, missing)
        })
    }

    /// Takes the last item out, if there is one.
    pub fn pop(self, tx: &mut WriteTx) -> Result<Option<T>> {
        self.pop_with(tx, |item| Ok(*item))
    }
}
