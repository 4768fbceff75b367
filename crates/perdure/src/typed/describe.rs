//! From a Rust type to the schema that an object records.

use crate::Persistent;
use alloc::vec::Vec;
use core::{alloc::Layout, any::TypeId};
use perdure_engine::{MAX_ALIGN, TypeSpec};
use perdure_format::schema::{Field, Schema, Shape, Type, TypeRef, Variant};

/// A schema in the making. Types are numbered in the order they are met, so that the same
/// declarations always give the same bytes.
#[derive(Default)]
pub struct Types {
    met: Vec<TypeId>,
    types: Vec<Type>,
}

impl Types {
    /// The place of `T`, which is added if it is new.
    pub fn of<T: Persistent>(&mut self) -> TypeRef {
        const {
            assert!(align_of::<T>() <= MAX_ALIGN, "a persistent type is aligned to 64 at most");
        }
        if let Some(at) = self.met.iter().position(|met| *met == TypeId::of::<T>()) {
            return at as TypeRef;
        }
        let at = self.met.len();
        let (bytes, align) = (size_of::<T>() as u64, align_of::<T>() as u64);
        self.met.push(TypeId::of::<T>());
        self.types.push(Type { bytes, align, shape: Shape::Unit });
        if bytes != 0 {
            self.types[at].shape = T::shape(self);
        }
        at as TypeRef
    }

    /// A type that is allocated or pointed to.
    pub(crate) fn sized<T: Persistent>(&mut self) -> TypeRef {
        const { assert!(size_of::<T>() != 0, "a value of no size cannot be allocated") };
        self.of::<T>()
    }

    /// Describes a field of type `T`.
    pub fn field<T: Persistent>(&mut self, name: &str, offset: usize) -> Field {
        Field { name: name.into(), offset: offset as u64, of: self.of::<T>() }
    }
}

#[inline]
pub(crate) fn spec<T: Persistent>() -> TypeSpec {
    let schema = || {
        let mut types = Types::default();
        types.sized::<T>();
        Schema { types: types.types }
    };
    TypeSpec { key: TypeId::of::<T>(), schema }
}

/// Describes a variant, given its tag as it is stored.
pub fn variant(name: &str, tag: &[u8], fields: Vec<Field>) -> Variant {
    Variant { name: name.into(), tag: read_tag(tag), fields }
}

/// An enum's tag, from its stored bytes.
#[inline]
pub(crate) fn read_tag(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |tag, byte| tag << 8 | u64::from(*byte))
}

/// The offset of the last field of a C struct.
pub const fn last_offset(fields: &[Layout]) -> usize {
    let (mut at, mut offset, mut end) = (0, 0, 0usize);
    while at < fields.len() {
        offset = end.next_multiple_of(fields[at].align());
        end = offset + fields[at].size();
        at += 1;
    }
    offset
}
