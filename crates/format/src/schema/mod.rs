//! Recorded types. A schema lists a type, first, and every type that it holds or points to.

mod codec;
mod collection;
mod difference;
mod validate;

pub use collection::{Collection, Kind};

use alloc::{format, string::String, vec::Vec};

/// How deeply types may hold one another by value.
pub const MAX_NESTING: usize = 64;

/// A place in a schema.
pub type TypeRef = u32;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Schema {
    pub types: Vec<Type>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Type {
    pub bytes: u64,
    pub align: u64,
    pub shape: Shape,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Shape {
    Unit,
    Bool,
    Char,
    Unsigned,
    Signed,
    Float,
    /// Up to 15 bytes in place, or the offset and length of UTF-8 bytes that it owns.
    String,
    /// Like a string, but any bytes.
    Bytes,
    /// A pointer into any object.
    Pointer(TypeRef),
    /// A native pointer, in a pool: an address of the process that had it open.
    Address(TypeRef),
    /// The offset of a value that it owns, or 0.
    Box(TypeRef),
    /// The offset, length and capacity of values that it owns.
    Vec(TypeRef),
    /// A collection, laid out as the struct that it refers to, whose name tells its kind.
    Collection(TypeRef),
    Array(TypeRef),
    Struct {
        name: String,
        fields: Vec<Field>,
    },
    /// A tag at offset 0 selects the variant.
    Enum {
        name: String,
        tag_bytes: u8,
        variants: Vec<Variant>,
    },
    /// Bytes whose layout the format fixes under this name, such as a document's.
    Opaque {
        name: String,
    },
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub of: TypeRef,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Variant {
    pub name: String,
    pub tag: u64,
    pub fields: Vec<Field>,
}

impl Schema {
    /// The type at a place that this schema refers to.
    pub fn get(&self, at: TypeRef) -> &Type {
        &self.types[at as usize]
    }

    /// The type's name as a Rust programmer would write it.
    pub fn name_of(&self, at: TypeRef) -> String {
        self.name_within(at, 6)
    }

    fn name_within(&self, at: TypeRef, depth: u32) -> String {
        let inner = |at| if depth == 0 { "..".into() } else { self.name_within(at, depth - 1) };
        let Type { bytes, shape, .. } = self.get(at);
        match shape {
            Shape::Unit => "()".into(),
            Shape::Bool => "bool".into(),
            Shape::Char => "char".into(),
            Shape::Unsigned => format!("u{}", bytes * 8),
            Shape::Signed => format!("i{}", bytes * 8),
            Shape::Float => format!("f{}", bytes * 8),
            Shape::String => "PString".into(),
            Shape::Bytes => "PBytes".into(),
            Shape::Address(to) => format!("*{}", inner(*to)),
            Shape::Pointer(to) => format!("Ptr<{}>", inner(*to)),
            Shape::Box(of) => format!("PBox<{}>", inner(*of)),
            Shape::Vec(of) => format!("PVec<{}>", inner(*of)),
            Shape::Collection(layout) => match self.collection(*layout) {
                Some(Collection { kind, key, value, .. }) => {
                    let parameters: Vec<_> = key.into_iter().chain(value).map(inner).collect();
                    format!("{}<{}>", kind.name(), parameters.join(", "))
                }
                None => inner(*layout),
            },
            Shape::Array(of) => format!("[{}; {}]", inner(*of), bytes / self.get(*of).bytes.max(1)),
            Shape::Struct { name, .. } | Shape::Enum { name, .. } | Shape::Opaque { name } => {
                name.clone()
            }
        }
    }
}
