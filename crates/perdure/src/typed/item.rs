//! What a collection needs to know of its items, whether Rust knows their type or a schema does.

use super::describe::spec;
use super::owned;
use crate::{Persistent, Result};
use core::marker::PhantomData;
use perdure_engine::{Editor, Layout};
use perdure_format::heap::TypeIndex;

/// A type of item: [`Of`] a Rust type, or a [`Part`](crate::dynamic::Part) of a schema.
pub trait Item: Copy {
    /// The size of one.
    fn bytes(self) -> u64;

    /// Its alignment.
    fn align(self) -> u64;

    /// The type's place in the object's table, to which it is added if need be.
    fn record(self, editor: &mut Editor<'_>) -> Result<TypeIndex>;

    /// Frees what the `count` items at `offset` own, but not the items.
    fn free_contents(self, editor: &mut Editor<'_>, offset: u64, count: u64) -> Result<()>;

    /// What to allocate, or to free, for `count` items.
    #[inline]
    fn layout(self, editor: &mut Editor<'_>, count: u64) -> Result<Layout> {
        let (of, bytes) = (self.record(editor)?, count.saturating_mul(self.bytes()));
        Ok(Layout { of, bytes, align: self.align() })
    }
}

/// The Rust type `T`, all of whose answers are constants.
pub struct Of<T>(PhantomData<fn() -> T>);

impl<T> Of<T> {
    /// The only value.
    pub const IT: Self = Self(PhantomData);
}

impl<T> Clone for Of<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Of<T> {}

impl<T: Persistent> Item for Of<T> {
    #[inline]
    fn bytes(self) -> u64 {
        size_of::<T>() as u64
    }

    #[inline]
    fn align(self) -> u64 {
        align_of::<T>() as u64
    }

    #[inline]
    fn record(self, editor: &mut Editor<'_>) -> Result<TypeIndex> {
        editor.record_type(spec::<T>())
    }

    #[inline]
    fn free_contents(self, editor: &mut Editor<'_>, offset: u64, count: u64) -> Result<()> {
        owned::free_contents::<T>(editor, offset, count)
    }
}
