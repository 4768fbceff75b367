//! Handles: the places of values.

use crate::{Error, ErrorKind, ObjectId, Persistent, Ref, Result, WriteTx};
use alloc::format;
use core::{fmt, hash, marker::PhantomData};
use perdure_engine::Editor;

/// The place of a value: an object and an offset.
///
/// It borrows nothing, so it can be kept across changes, transactions and threads. It cannot be
/// stored in an object: [`WriteTx::point`] turns it into a [`Ptr`](crate::Ptr).
pub struct Handle<T> {
    pub(crate) object: ObjectId,
    pub(crate) offset: u64,
    pub(crate) read_only: bool,
    of: PhantomData<fn() -> T>,
}

/// Stands for a field of type `T` in the closure of [`Handle::at`].
pub struct Field<T>(usize, PhantomData<fn() -> T>);

impl<T> Field<T> {
    #[doc(hidden)]
    pub const fn at(offset: usize) -> Self {
        Self(offset, PhantomData)
    }
}

impl<T> Handle<T> {
    #[inline]
    pub(crate) fn new(object: ObjectId, offset: u64, read_only: bool) -> Self {
        Self { object, offset, read_only, of: PhantomData }
    }

    /// Another place in the same object, with the same rights.
    #[inline]
    pub(crate) fn beside<U>(self, offset: u64) -> Handle<U> {
        Handle::new(self.object, offset, self.read_only)
    }

    /// The object that the value is in.
    #[inline]
    pub fn object(self) -> ObjectId {
        self.object
    }

    /// The same place, through which nothing can be changed. A pointer made from it passes that
    /// on to all that is reached through it. This guards against mistakes, not against attackers.
    #[must_use = "it gives another handle, and leaves this one as it is"]
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    #[inline]
    pub(crate) fn edit(self, tx: &mut WriteTx) -> Result<Editor<'_>> {
        if self.read_only {
            return Err(refuse_writing(self.object));
        }
        tx.session.edit(self.object)
    }

    /// Runs a change of several steps on the value's object.
    #[inline]
    pub(crate) fn change<R>(
        self,
        tx: &mut WriteTx,
        change: impl FnOnce(&mut Editor<'_>) -> Result<R>,
    ) -> Result<R> {
        tx.whole(|tx| change(&mut self.edit(tx)?))
    }
}

#[cold]
fn refuse_writing(object: ObjectId) -> Error {
    let message = format!("object {object:?} was reached through a read-only pointer or handle");
    Error::new(ErrorKind::PermissionDenied, message)
}

impl<T: Persistent> Handle<T> {
    /// The value, in the midst of a change.
    #[inline]
    pub(crate) fn read<'e>(self, editor: &'e Editor<'_>) -> Result<Ref<'e, T>> {
        Ref::new(editor.scope(), self.offset)
    }

    /// The place of a struct's field: `node.at(|node| &node.next)`.
    #[inline]
    pub fn at<U>(self, field: impl FnOnce(&T::Fields) -> &Field<U>) -> Handle<U> {
        self.beside(self.offset + field(&T::FIELDS).0 as u64)
    }
}

impl<T: Persistent, const N: usize> Handle<[T; N]> {
    /// The place of an array's item, if it has one at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Option<Handle<T>> {
        (index < N).then(|| self.beside(self.offset + (index * size_of::<T>()) as u64))
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

/// Handles are equal when they name the same place, whatever their rights.
impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.object, self.offset) == (other.object, other.offset)
    }
}

impl<T> Eq for Handle<T> {}

impl<T> hash::Hash for Handle<T> {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        (self.object, self.offset).hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}@{}", self.object, self.offset)
    }
}
