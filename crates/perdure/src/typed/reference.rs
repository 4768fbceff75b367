//! References: values read where they lie.

use crate::{Handle, Persistent, Ptr, Result};
use core::{fmt, ops::Deref};
use perdure_engine::Scope;

/// A value in an object, read in place. It dereferences to `T`, and borrows its transaction.
///
/// It also knows its object, which a plain `&T` does not, and so can follow the value's pointers.
pub struct Ref<'t, T> {
    pub(crate) value: &'t T,
    pub(crate) scope: Scope<'t>,
}

impl<'t, T: Persistent> Ref<'t, T> {
    #[inline]
    pub(crate) fn new(scope: Scope<'t>, offset: u64) -> Result<Self> {
        Ok(Self { value: scope.get(offset)?, scope })
    }

    /// The value's offset in its object.
    #[inline]
    pub(crate) fn place(self) -> u64 {
        self.scope.offset_of(self.value)
    }

    /// The value's place, which outlives this borrow.
    #[inline]
    pub fn handle(self) -> Handle<T> {
        Handle::new(self.scope.id(), self.place(), self.scope.is_read_only())
    }

    /// A plain reference that lasts as long as the transaction's borrow, not just this `Ref`.
    #[inline]
    pub fn into_ref(self) -> &'t T {
        self.value
    }

    /// A part of the value: `city.at(|city| &city.name)`.
    ///
    /// # Panics
    ///
    /// If the closure returns something that is not part of the value.
    #[inline(always)]
    pub fn at<U>(self, part: impl FnOnce(&T) -> &U) -> Ref<'t, U> {
        self.part(part(self.value))
    }

    /// A part that the value may lack, such as a field of one variant of an enum.
    ///
    /// # Panics
    ///
    /// If the closure returns something that is not part of the value.
    #[inline(always)]
    pub fn try_at<U>(self, part: impl FnOnce(&T) -> Option<&U>) -> Option<Ref<'t, U>> {
        part(self.value).map(|value| self.part(value))
    }

    /// Follows a pointer in the value: `node.follow(|node| &node.next)`. `None` if it is null.
    #[inline(always)]
    pub fn follow<U: Persistent>(
        self,
        pointer: impl FnOnce(&T) -> &Ptr<U>,
    ) -> Result<Option<Ref<'t, U>>> {
        self.at(pointer).get()
    }

    /// A pointer means something only in its own object, so a part must really be one.
    #[inline(always)]
    fn part<U>(self, value: &'t U) -> Ref<'t, U> {
        let distance =
            core::ptr::from_ref(value).addr().wrapping_sub(core::ptr::from_ref(self.value).addr());
        let is_inside =
            size_of::<T>().checked_sub(size_of::<U>()).is_some_and(|last| distance <= last);
        assert!(is_inside, "the closure must return a part of the value it is given");
        Ref { value, scope: self.scope }
    }
}

impl<T> Clone for Ref<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<'_, T> {}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Ref<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(out)
    }
}
