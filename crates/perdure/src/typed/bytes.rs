//! The byte string.

use super::describe::Types;
use super::item::{Item, Of};
use super::owned::{self, Owned};
use crate::{Handle, Persistent, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::fmt;
use perdure_derive::Stored;
use perdure_engine::Editor;
use perdure_format::{schema::Shape, word_at};

const INLINE_BYTES: usize = 15;

/// A string of any bytes. Up to 15 lie in the string itself, and more in its object's heap.
///
/// Outside an object there are only empty ones.
#[derive(Stored, Default)]
#[repr(C, align(8))]
pub struct PBytes {
    /// The bytes and, in the last byte, its length; or with that byte 0, an offset and a length.
    bytes: [u8; 16],
}

impl PBytes {
    /// An empty string.
    pub const fn new() -> Self {
        Self { bytes: [0; 16] }
    }

    /// Its length.
    #[inline]
    pub fn len(&self) -> usize {
        self.allocated().map_or(self.inline().len(), |(_, length)| length as usize)
    }

    /// Whether its length is 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn inline(&self) -> &[u8] {
        &self.bytes[..usize::from(self.bytes[INLINE_BYTES]).min(INLINE_BYTES)]
    }

    #[inline]
    pub(crate) fn allocated(&self) -> Option<(u64, u64)> {
        let (offset, length) = (word_at(&self.bytes, 0)?, word_at(&self.bytes, 8)?);
        (self.bytes[INLINE_BYTES] == 0 && length != 0).then_some((offset, length))
    }

    /// Stores `value` in the string at `offset`, which owns nothing.
    pub(crate) fn write(editor: &mut Editor<'_>, offset: u64, value: &[u8]) -> Result<()> {
        let length = value.len() as u64;
        if value.len() <= INLINE_BYTES {
            let mut bytes = [0; 16];
            bytes[..value.len()].copy_from_slice(value);
            bytes[INLINE_BYTES] = length as u8;
            return editor.set(offset, &bytes);
        }
        let layout = Of::<u8>::IT.layout(editor, length)?;
        let room = editor.allocate(layout)?;
        editor.fill(room, length)?.copy_from_slice(value);
        editor.set(offset, &[room, length])
    }
}

impl fmt::Debug for PBytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "PBytes({} bytes)", self.len())
    }
}

impl Persistent for PBytes {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = true;

    fn shape(_: &mut Types) -> Shape {
        Shape::Bytes
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        out.extend(
            self.allocated().map(|(offset, length)| Owned::array::<u8>(offset, length, length)),
        );
    }
}

impl<'t> Ref<'t, PBytes> {
    /// The bytes, in place.
    #[inline]
    pub fn as_bytes(self) -> Result<&'t [u8]> {
        match self.allocated() {
            Some((offset, length)) => self.scope.bytes(offset, length),
            None => Ok(self.value.inline()),
        }
    }
}

impl Handle<PBytes> {
    /// Replaces the bytes.
    pub fn set(self, tx: &mut WriteTx, value: &[u8]) -> Result<()> {
        self.change(tx, |editor| {
            owned::free_contents::<PBytes>(editor, self.offset, 1)?;
            PBytes::write(editor, self.offset, value)
        })
    }
}
