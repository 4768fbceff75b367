//! What every collection has.

use crate::{Error, ErrorKind, Result};
use alloc::format;
use perdure_engine::Scope;

/// The basics of a collection that wraps its layout, a struct with a `length`.
macro_rules! collection {
    ($name:ident<$($parameter:ident),*>, $layout:ident) => {
        impl<$($parameter),*> $name<$($parameter),*> {
            /// An empty one.
            pub const fn new() -> Self {
                Self($layout::EMPTY)
            }

            /// How many it holds.
            #[inline]
            pub fn len(&self) -> usize {
                self.0.length() as usize
            }

            /// Whether it holds nothing.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }

        impl<$($parameter),*> Default for $name<$($parameter),*> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<$($parameter),*> core::fmt::Debug for $name<$($parameter),*> {
            fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(out, "{}({} items)", stringify!($name), self.len())
            }
        }

        impl<$($parameter: Persistent),*> Persistent for $name<$($parameter),*> {
            type Fields = ();
            const FIELDS: () = ();
            const OWNS: bool = true;

            fn shape(types: &mut $crate::__private::Types) -> $crate::__private::Shape {
                $crate::__private::Shape::Collection(types.of::<$layout<$($parameter),*>>())
            }

            fn owned(&self, out: &mut alloc::vec::Vec<$crate::__private::Owned>) {
                self.0.owned(out);
            }
        }

        impl<$($parameter: Persistent),*> Handle<$name<$($parameter),*>> {
            /// Frees all that it holds.
            pub fn clear(self, tx: &mut WriteTx) -> Result<()> {
                tx.set(self, $name::new())
            }
        }
    };
}

/// An iterator that goes from either end through `self.indices`, and asks `self.of` for each item.
macro_rules! indexed_iterator {
    ($name:ident) => {
        impl<'t, T: Persistent> $name<'t, T> {
            #[inline]
            fn item(&mut self, index: usize) -> Option<Result<Ref<'t, T>>> {
                self.of.get(index).inspect_err(|_| self.indices = 0..0).transpose()
            }
        }

        impl<'t, T: Persistent> Iterator for $name<'t, T> {
            type Item = Result<Ref<'t, T>>;

            #[inline]
            fn next(&mut self) -> Option<Self::Item> {
                self.indices.next().and_then(|index| self.item(index))
            }

            fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
                self.indices.nth(skipped).and_then(|index| self.item(index))
            }
        }

        impl<T: Persistent> DoubleEndedIterator for $name<'_, T> {
            #[inline]
            fn next_back(&mut self) -> Option<Self::Item> {
                self.indices.next_back().and_then(|index| self.item(index))
            }
        }

        impl<T: Persistent> core::iter::FusedIterator for $name<'_, T> {}

        impl<T> Clone for $name<'_, T> {
            fn clone(&self) -> Self {
                Self { of: self.of, indices: self.indices.clone() }
            }
        }
    };
}

#[cold]
pub(super) fn no_item(index: u64, length: u64) -> Error {
    let message = format!("index {index} is past the end of {length} items");
    Error::new(ErrorKind::InvalidInput, message)
}

/// How many bytes may still be read to verify an object's collections. They share none unless
/// they are damaged, so the object's size bounds the work for all of them together.
pub(crate) struct Allowance(u64);

impl Allowance {
    /// Enough for every collection in the object.
    pub fn of(scope: Scope<'_>) -> Self {
        Self(scope.size())
    }

    pub fn spend(&mut self, scope: Scope<'_>, bytes: u64) -> Result<()> {
        let left = self.0.checked_sub(bytes);
        left.map(|left| self.0 = left)
            .ok_or_else(|| scope.damaged("its collections overlap or run in a circle"))
    }
}
