//! The box.

use super::describe::Types;
use super::owned::{self, Owned};
use crate::{Handle, Persistent, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::{fmt, marker::PhantomData};
use perdure_derive::Stored;
use perdure_format::schema::Shape;

/// Owns one `T` in the same object, or is empty: what `Option<Box<T>>` is in memory.
///
/// Outside an object there are only empty ones.
#[derive(Stored)]
#[repr(C)]
pub struct PBox<T> {
    pub(super) offset: u64,
    of: PhantomData<fn() -> T>,
}

impl<T> PBox<T> {
    /// An empty box.
    pub const fn new() -> Self {
        Self { offset: 0, of: PhantomData }
    }

    /// Whether it holds nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.offset == 0
    }
}

impl<T> Default for PBox<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for PBox<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.is_empty() { "PBox(empty)" } else { "PBox(..)" })
    }
}

impl<T: Persistent> Persistent for PBox<T> {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = true;

    fn shape(types: &mut Types) -> Shape {
        Shape::Box(types.sized::<T>())
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        if !self.is_empty() {
            out.push(Owned::array::<T>(self.offset, 1, 1));
        }
    }
}

impl<'t, T: Persistent> Ref<'t, PBox<T>> {
    /// What the box holds.
    #[inline]
    pub fn get(self) -> Result<Option<Ref<'t, T>>> {
        (!self.is_empty()).then(|| Ref::new(self.scope, self.offset)).transpose()
    }
}

impl<T: Persistent> Handle<PBox<T>> {
    /// Puts a value in the box, and frees what it held.
    pub fn set(self, tx: &mut WriteTx, value: T) -> Result<Handle<T>> {
        self.change(tx, |editor| {
            owned::free_contents::<PBox<T>>(editor, self.offset, 1)?;
            let offset = owned::allocate(editor, &value)?;
            editor.set(self.offset, &offset).map(|()| self.beside(offset))
        })
    }

    /// Frees what the box holds.
    pub fn clear(self, tx: &mut WriteTx) -> Result<()> {
        tx.set(self, PBox::new())
    }
}
