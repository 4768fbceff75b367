//! The vector.

mod change;
pub(crate) mod raw;
mod sort;

use crate::typed::{describe::Types, owned::Owned};
use crate::{Persistent, Ref, Result};
use alloc::vec::Vec;
use core::{fmt, iter::FusedIterator, marker::PhantomData, ops::Range, slice};
use perdure_derive::Stored;
use perdure_engine::Scope;
use perdure_format::schema::Shape;

/// A growable array, whose items lie side by side in its own object.
///
/// Outside an object there are only empty ones. It doubles its room when it is full, and gives
/// half back when it falls to a quarter. All items move then, so do not keep handles or pointers to
/// them across a change of its length.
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

    /// How many items it has room for.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.capacity as usize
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

impl<T: Persistent> PVec<T> {
    /// Its room, in which the items before `first` are unused.
    pub(super) fn room(&self, first: u64) -> Option<Owned> {
        let room = || Owned::array::<T>(self.items, self.length, self.capacity).from(first);
        (self.capacity != 0).then(room)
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
        out.extend(self.room(0));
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
        let offset = self.items.wrapping_add(index.wrapping_mul(size_of::<T>()) as u64);
        (index < self.len()).then(|| Ref::new(self.scope, offset)).transpose()
    }

    /// The first item, if there is one.
    #[inline]
    pub fn first(self) -> Result<Option<Ref<'t, T>>> {
        self.get(0)
    }

    /// The last item, if there is one.
    #[inline]
    pub fn last(self) -> Result<Option<Ref<'t, T>>> {
        self.get(self.len().saturating_sub(1))
    }

    /// The items in order, as references that can follow pointers. All are verified at once, so
    /// the iterator gives no errors.
    #[inline]
    pub fn iter(self) -> Result<VecIter<'t, T>> {
        Ok(VecIter { items: self.as_slice()?.iter(), scope: self.scope })
    }
}

/// A vector's items, which have been verified.
#[must_use]
pub struct VecIter<'t, T> {
    items: slice::Iter<'t, T>,
    scope: Scope<'t>,
}

impl<'t, T> Iterator for VecIter<'t, T> {
    type Item = Ref<'t, T>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.items.next().map(|value| Ref { value, scope: self.scope })
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.items.nth(skipped).map(|value| Ref { value, scope: self.scope })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }
}

impl<T> DoubleEndedIterator for VecIter<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.items.next_back().map(|value| Ref { value, scope: self.scope })
    }
}

impl<T> ExactSizeIterator for VecIter<'_, T> {}

impl<T> FusedIterator for VecIter<'_, T> {}

impl<T> Clone for VecIter<'_, T> {
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), scope: self.scope }
    }
}

/// A vector's items in a `for` loop, each verified as it is reached.
#[must_use]
pub struct VecIntoIter<'t, T> {
    of: Ref<'t, PVec<T>>,
    indices: Range<usize>,
}

indexed_iterator!(VecIntoIter);

impl<'t, T: Persistent> IntoIterator for Ref<'t, PVec<T>> {
    type Item = Result<Ref<'t, T>>;
    type IntoIter = VecIntoIter<'t, T>;

    fn into_iter(self) -> Self::IntoIter {
        VecIntoIter { of: self, indices: 0..self.len() }
    }
}
