//! What can be a key. Collections see every key as bytes, and a form that says how those compare.

use crate::{Error, ErrorKind, PBytes, PString, Persistent, Ref, Result};
use alloc::{borrow::ToOwned, format};
use core::cmp::Ordering;
use perdure_engine::{Editor, Scope};
use perdure_format::header::HEAP_START;
use perdure_format::schema::{Schema, Shape, TypeRef};
use perdure_format::word_at;

/// How a type of key is stored and ordered. A number is its size.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum KeyForm {
    /// A `PString`, in byte order.
    Text,
    /// A `PBytes`, in byte order.
    Bytes,
    /// An array of bytes, in byte order.
    Array(u64),
    /// A little-endian integer, or a `char`.
    Unsigned(u64),
    /// A little-endian integer in two's complement.
    Signed(u64),
}

impl KeyForm {
    /// The form of a recorded type, if it can be a key.
    pub fn of(schema: &Schema, of: TypeRef) -> Option<Self> {
        let (of, is_byte) = (schema.get(of), |item| schema.name_of(item) == "u8");
        match of.shape {
            Shape::String => Some(Self::Text),
            Shape::Bytes => Some(Self::Bytes),
            Shape::Array(item) if is_byte(item) => Some(Self::Array(of.bytes)),
            Shape::Unsigned | Shape::Char => Some(Self::Unsigned(of.bytes)),
            // How an array of no bytes is recorded.
            Shape::Unit => Some(Self::Array(0)),
            Shape::Signed => Some(Self::Signed(of.bytes)),
            _ => None,
        }
    }

    /// The size that every key has, if they have one.
    #[inline]
    pub(crate) fn fixed_bytes(self) -> Option<u64> {
        match self {
            Self::Text | Self::Bytes => None,
            Self::Array(bytes) | Self::Unsigned(bytes) | Self::Signed(bytes) => Some(bytes),
        }
    }

    /// An error unless these bytes, which no Rust type vouches for, are a key.
    pub fn check(self, key: &[u8]) -> Result<()> {
        let message = match self.fixed_bytes() {
            Some(bytes) if bytes != key.len() as u64 => {
                format!("these keys have {bytes} bytes, and this one has {}", key.len())
            }
            None if self == Self::Text && core::str::from_utf8(key).is_err() => {
                "these keys are text, and this one is not UTF-8".into()
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// The bytes of the key that is stored at `offset`.
    #[inline]
    pub fn read<'t>(self, scope: Scope<'t>, offset: u64) -> Result<&'t [u8]> {
        match self.fixed_bytes() {
            Some(bytes) => scope.bytes(offset, bytes),
            None => Ref::<PBytes>::new(scope, offset)?.as_bytes(),
        }
    }

    /// Stores a key in room that this transaction allocated.
    #[inline]
    pub fn write(self, editor: &mut Editor<'_>, offset: u64, key: &[u8]) -> Result<()> {
        match self.fixed_bytes() {
            Some(_) => editor.fill(offset, key.len() as u64).map(|out| out.copy_from_slice(key)),
            None => PBytes::write(editor, offset, key),
        }
    }

    /// The order of two keys, which is that of the Rust values.
    #[inline]
    pub fn compare(self, one: &[u8], other: &[u8]) -> Ordering {
        let number = |key: &[u8], bytes: u64| {
            let (mut wide, bytes) = ([0; 16], bytes.min(16) as usize);
            key.get(..bytes).inspect(|key| wide[16 - bytes..].copy_from_slice(key));
            u128::from_le_bytes(wide)
        };
        match self {
            Self::Unsigned(8) => word_at(one, 0).cmp(&word_at(other, 0)),
            Self::Unsigned(bytes) => number(one, bytes).cmp(&number(other, bytes)),
            Self::Signed(bytes) => {
                (number(one, bytes) as i128).cmp(&(number(other, bytes) as i128))
            }
            // The first eight bytes settle most comparisons, without a call.
            _ => match (one.first_chunk(), other.first_chunk()) {
                (Some(one), Some(other)) if one != other => {
                    u64::from_be_bytes(*one).cmp(&u64::from_be_bytes(*other))
                }
                _ => one.cmp(other),
            },
        }
    }
}

/// A type that can be a key of a map or a member of a set: [`PString`], [`PBytes`], an integer,
/// `char`, or an array of bytes. No other type can implement it.
pub trait Key: Persistent + sealed::Sealed {
    /// What a key is given as: `str` for [`PString`], `[u8]` for [`PBytes`], and otherwise the
    /// type itself.
    type Borrowed: ?Sized + 'static;

    #[doc(hidden)]
    const FORM: KeyForm;

    #[doc(hidden)]
    fn bytes(key: &Self::Borrowed) -> impl AsRef<[u8]>;

    /// The key whose bytes these are, which lie in the object.
    #[doc(hidden)]
    fn view<'t>(scope: Scope<'t>, bytes: &'t [u8]) -> Result<&'t Self::Borrowed>;
}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for PString {}
impl sealed::Sealed for PBytes {}

/// A key that has been taken out of its object.
pub(crate) type OwnedKey<K> = <<K as Key>::Borrowed as ToOwned>::Owned;

impl Key for PString {
    type Borrowed = str;
    const FORM: KeyForm = KeyForm::Text;

    #[inline]
    fn bytes(key: &str) -> impl AsRef<[u8]> {
        key
    }

    #[inline]
    fn view<'t>(scope: Scope<'t>, bytes: &'t [u8]) -> Result<&'t str> {
        core::str::from_utf8(bytes).map_err(|_| scope.damaged("a key is not UTF-8"))
    }
}

impl Key for PBytes {
    type Borrowed = [u8];
    const FORM: KeyForm = KeyForm::Bytes;

    #[inline]
    fn bytes(key: &[u8]) -> impl AsRef<[u8]> {
        key
    }

    #[inline]
    fn view<'t>(_: Scope<'t>, bytes: &'t [u8]) -> Result<&'t [u8]> {
        Ok(bytes)
    }
}

macro_rules! plain_keys {
    ($([$($generics:tt)*] $key:ty, $form:ident, $bytes:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $key {}

        impl<$($generics)*> Key for $key {
            type Borrowed = Self;
            const FORM: KeyForm = KeyForm::$form(size_of::<Self>() as u64);

            #[inline]
            fn bytes(key: &Self) -> impl AsRef<[u8]> {
                $bytes(*key)
            }

            #[inline]
            fn view<'t>(scope: Scope<'t>, bytes: &'t [u8]) -> Result<&'t Self> {
                scope.get(bytes.first().map_or(HEAP_START, |first| scope.offset_of(first)))
            }
        }
    )*};
    ($form:ident: $($integer:ty)*) => {
        plain_keys!($([] $integer, $form, <$integer>::to_le_bytes;)*);
    };
}

plain_keys!(Unsigned: u8 u16 u32 u64 u128);
plain_keys!(Signed: i8 i16 i32 i64 i128);
plain_keys! {
    [] char, Unsigned, |key| u32::from(key).to_le_bytes();
    [const N: usize] [u8; N], Array, core::convert::identity;
}
