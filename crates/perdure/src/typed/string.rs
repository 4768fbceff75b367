//! The string.

use super::describe::Types;
use super::owned::Owned;
use crate::{Handle, PBytes, Persistent, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::fmt;
use perdure_derive::Stored;
use perdure_format::schema::Shape;

/// UTF-8 text. Up to 15 bytes lie in the string itself, and more in its object's heap.
///
/// Outside an object there are only empty ones.
#[derive(Stored, Default)]
#[repr(C)]
pub struct PString(PBytes);

impl PString {
    /// An empty string.
    pub const fn new() -> Self {
        Self(PBytes::new())
    }

    /// Its length in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether its length is 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for PString {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "PString({} bytes)", self.len())
    }
}

impl Persistent for PString {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = true;

    fn shape(_: &mut Types) -> Shape {
        Shape::String
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        self.0.owned(out);
    }
}

impl<'t> Ref<'t, PString> {
    /// The text's bytes, in place.
    #[inline]
    pub fn as_bytes(self) -> Result<&'t [u8]> {
        self.at(|text| &text.0).as_bytes()
    }

    /// The text, in place. An error means that the object is damaged.
    #[inline]
    pub fn as_str(self) -> Result<&'t str> {
        core::str::from_utf8(self.as_bytes()?)
            .map_err(|_| self.scope.damaged("a string is not UTF-8"))
    }
}

impl Handle<PString> {
    /// Replaces the text.
    pub fn set(self, tx: &mut WriteTx, text: &str) -> Result<()> {
        self.beside::<PBytes>(self.offset).set(tx, text.as_bytes())
    }
}
