//! Allocating arrays of a type, and freeing them with all that they own.

use super::item::{Item, Of};
use crate::{Persistent, Result};
use alloc::vec::Vec;
use perdure_engine::{Editor, Scope};

/// An allocation that a value owns, in the value's own object.
pub struct Owned {
    offset: u64,
    first: u64,
    length: u64,
    capacity: u64,
    free: fn(&mut Editor<'_>, &Owned, &mut Vec<Owned>) -> Result<()>,
}

impl Owned {
    /// Room for `capacity` values, of which the first `length` are in use.
    pub(crate) fn array<T: Persistent>(offset: u64, length: u64, capacity: u64) -> Self {
        let free = |editor: &mut Editor<'_>, array: &Owned, pending: &mut Vec<Owned>| {
            let layout = Of::<T>::IT.layout(editor, array.capacity)?;
            editor.scope().check_allocated(array.offset, layout)?;
            let end = array.length.min(array.capacity);
            let first = array.first.min(end);
            let offset = array.offset + first * size_of::<T>() as u64;
            list::<T>(editor.scope(), offset, end - first, pending)?;
            editor.free(array.offset, layout)
        };
        Self { offset, first: 0, length, capacity, free }
    }

    /// The same, where the values before `first` are not in use either.
    pub(crate) fn from(self, first: u64) -> Self {
        Self { first, ..self }
    }

    /// Frees the allocation and all that it owns.
    pub(crate) fn free(self, editor: &mut Editor<'_>) -> Result<()> {
        let mut pending = Vec::new();
        (self.free)(editor, &self, &mut pending)?;
        free_all(editor, pending)
    }
}

#[inline]
pub(crate) fn allocate<T: Persistent>(editor: &mut Editor<'_>, value: &T) -> Result<u64> {
    let layout = Of::<T>::IT.layout(editor, 1)?;
    let offset = editor.allocate(layout)?;
    editor.init(offset, value).map(|()| offset)
}

/// Frees what the `count` values at `offset` own, but not the values.
#[inline]
pub(crate) fn free_contents<T: Persistent>(
    editor: &mut Editor<'_>,
    offset: u64,
    count: u64,
) -> Result<()> {
    if !T::OWNS {
        return Ok(());
    }
    let mut pending = Vec::new();
    list::<T>(editor.scope(), offset, count, &mut pending)?;
    free_all(editor, pending)
}

fn list<T: Persistent>(
    scope: Scope<'_>,
    offset: u64,
    count: u64,
    out: &mut Vec<Owned>,
) -> Result<()> {
    if T::OWNS {
        scope.slice::<T>(offset, count)?.iter().for_each(|value| value.owned(out));
    }
    Ok(())
}

/// A loop, so that a long chain of boxes needs no stack. An owner is freed before what it owns,
/// so in a damaged object a cycle ends at the second visit.
fn free_all(editor: &mut Editor<'_>, mut pending: Vec<Owned>) -> Result<()> {
    while let Some(next) = pending.pop() {
        (next.free)(editor, &next, &mut pending)?;
    }
    Ok(())
}
