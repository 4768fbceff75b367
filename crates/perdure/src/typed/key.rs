//! What can be a map's key.

use crate::{PString, Persistent, Ref, Result};
use perdure_engine::Editor;
use perdure_format::checksum::key_hash;

/// A type that can be the key of a [`PMap`](crate::PMap): [`PString`], an integer, `char`, or an
/// array of bytes. Do not implement it yourself.
pub trait Key: Persistent {
    /// What a key is given as: `str` for [`PString`], and otherwise the type itself.
    type Borrowed: ?Sized;

    #[doc(hidden)]
    fn hash(key: &Self::Borrowed, seed: u64) -> u64;

    #[doc(hidden)]
    fn matches(stored: Ref<'_, Self>, key: &Self::Borrowed) -> Result<bool>;

    #[doc(hidden)]
    fn write(editor: &mut Editor<'_>, offset: u64, key: &Self::Borrowed) -> Result<()>;
}

impl Key for PString {
    type Borrowed = str;

    #[inline]
    fn hash(key: &str, seed: u64) -> u64 {
        key_hash(key.as_bytes(), seed)
    }

    #[inline]
    fn matches(stored: Ref<'_, Self>, key: &str) -> Result<bool> {
        Ok(stored.as_bytes()? == key.as_bytes())
    }

    fn write(editor: &mut Editor<'_>, offset: u64, key: &str) -> Result<()> {
        PString::write(editor, offset, key)
    }
}

macro_rules! plain_keys {
    ($([$($generics:tt)*] $key:ty, $bytes:expr;)*) => {$(
        impl<$($generics)*> Key for $key {
            type Borrowed = Self;

            #[inline]
            fn hash(key: &Self, seed: u64) -> u64 {
                key_hash(&$bytes(*key), seed)
            }

            #[inline]
            fn matches(stored: Ref<'_, Self>, key: &Self) -> Result<bool> {
                Ok(*stored == *key)
            }

            fn write(editor: &mut Editor<'_>, offset: u64, key: &Self) -> Result<()> {
                editor.init(offset, key)
            }
        }
    )*};
    ($($integer:ty)*) => { plain_keys!($([] $integer, <$integer>::to_le_bytes;)*); };
}

plain_keys!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);
plain_keys! {
    [] char, |key| u32::from(key).to_le_bytes();
    [const N: usize] [u8; N], core::convert::identity;
}
