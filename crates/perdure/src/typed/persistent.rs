//! The trait of types that can live in an object.

use super::{describe::Types, owned::Owned};
use alloc::vec::Vec;
use perdure_engine::Stored;
use perdure_format::schema::Shape;

/// A type that can live in an object. Derive it; do not implement it by hand.
///
/// A struct needs `#[repr(C)]`, and an enum `#[repr(u8)]` or another integer type. Their fields
/// may be integers of a fixed width, floats, `bool`, `char`, `()`, arrays, [`Ptr`](crate::Ptr),
/// [`PBox`](crate::PBox), [`PVec`](crate::PVec), [`PString`](crate::PString),
/// [`PBytes`](crate::PBytes), the other [collections](crate::collections) and other persistent
/// types. The type must have a size, and an alignment of at most 64.
///
/// The object records the names and layout of the type and its fields, and refuses to open as a
/// type that differs. The module that the type is in does not matter.
///
/// ```
/// use perdure::{PString, PVec, Persistent};
///
/// #[derive(Persistent)]
/// #[repr(u8)]
/// enum Shape {
///     Dot,
///     Circle { radius: f64 },
///     Label(PString),
/// }
///
/// #[derive(Persistent)]
/// #[repr(C)]
/// struct Drawing {
///     shapes: PVec<Shape>,
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in an object",
    note = "use `PBox`, `PVec`, `PString`, `PMap` or `Ptr` for what lives on a heap, integers of a \
            fixed width, and `#[derive(Persistent)]` for your own types"
)]
pub trait Persistent: Stored {
    #[doc(hidden)]
    type Fields;
    #[doc(hidden)]
    const FIELDS: Self::Fields;
    /// Whether a value can own allocations.
    #[doc(hidden)]
    const OWNS: bool = false;

    #[doc(hidden)]
    fn shape(types: &mut Types) -> Shape;

    /// Lists the allocations that the value owns directly.
    #[doc(hidden)]
    fn owned(&self, _out: &mut Vec<Owned>) {}
}

macro_rules! scalars {
    ($($shape:ident: $($scalar:ty)*;)*) => {$($(
        impl Persistent for $scalar {
            type Fields = ();
            const FIELDS: () = ();

            fn shape(_: &mut Types) -> Shape {
                Shape::$shape
            }
        }
    )*)*};
}

scalars! {
    Unit: ();
    Bool: bool;
    Char: char;
    Unsigned: u8 u16 u32 u64 u128;
    Signed: i8 i16 i32 i64 i128;
    Float: f32 f64;
}

impl<T: Persistent, const N: usize> Persistent for [T; N] {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = T::OWNS;

    fn shape(types: &mut Types) -> Shape {
        Shape::Array(types.of::<T>())
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        self.iter().filter(|_| T::OWNS).for_each(|item| item.owned(out));
    }
}
