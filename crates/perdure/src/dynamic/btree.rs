//! B-tree maps and sets whose types a schema describes. Keys are their stored bytes, and values
//! are offsets in the tree's object.

pub use crate::collections::btree::{Entries, MAX_KEY_BYTES, Reader};

use super::{Describer, KeyForm, Parameter, Part, Type};
use crate::collections::btree::{NODE_BYTES, Writer};
use crate::{PBTreeMap, PBTreeSet, Result};
use perdure_engine::Editor;
use perdure_format::schema::{Schema, Shape, TypeRef};

/// The type that `PBTreeMap<K, V>` has in Rust.
pub fn map_type(key: &Type, value: &Type) -> Result<Type> {
    key.root().check_key_type()?;
    Describer::instance::<PBTreeMap<Parameter<0>, Parameter<1>>>(&[key, value])
}

/// The type that `PBTreeSet<K>` has in Rust.
pub fn set_type(key: &Type) -> Result<Type> {
    key.root().check_key_type()?;
    Describer::instance::<PBTreeSet<Parameter<0>>>(&[key])
}

/// The types of a tree, as places in a schema.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub key: TypeRef,
    /// `None` for a set.
    pub value: Option<TypeRef>,
    pub reader: Reader,
    node: TypeRef,
    child: TypeRef,
}

impl Recorded {
    /// `of` is a collection or its layout. `None` unless it is a B-tree map or set.
    pub fn of(schema: &Schema, of: TypeRef) -> Option<Self> {
        let layout = if let Shape::Collection(layout) = schema.get(of).shape { layout } else { of };
        let held = |of: TypeRef, name: &str, offset: u64| {
            let Shape::Struct { fields, .. } = &schema.get(of).shape else { return None };
            let field = fields.iter().find(|it| it.name == name && it.offset == offset)?;
            match schema.get(field.of).shape {
                Shape::Box(item) | Shape::Vec(item) => Some(item),
                _ => None,
            }
        };
        let is_map = match super::catalog::type_name(schema.get(layout))? {
            "BTreeMapRoot" => true,
            "BTreeSetRoot" => false,
            _ => return None,
        };
        let (node, key) = (held(layout, "root", 0)?, held(layout, "key", 16)?);
        let (child, value) = (held(node, "children", 0)?, held(node, "values", 24)?);
        let value_bytes = if is_map { schema.get(value).bytes } else { 0 };
        let reader = Reader { form: KeyForm::of(schema, key)?, value_bytes };
        let is_sound = schema.get(node).bytes == NODE_BYTES && schema.get(child).bytes == 8;
        is_sound.then_some(Self { key, value: is_map.then_some(value), reader, node, child })
    }
}

/// Changes the trees of one type. Each method takes the offset `at` of a map or set. Call them
/// within [`whole`](super::whole), since an error may leave a change half done.
#[derive(Clone, Copy)]
pub struct BTree<'a> {
    of: Part<'a>,
    recorded: Recorded,
}

impl<'a> BTree<'a> {
    /// `None` unless the type is a B-tree map or set.
    pub fn of(of: Part<'a>) -> Option<Self> {
        Recorded::of(of.schema(), of.at()).map(|recorded| Self { of, recorded })
    }

    pub fn key(self) -> Part<'a> {
        self.of.beside(self.recorded.key)
    }

    /// `None` for a set.
    pub fn value(self) -> Option<Part<'a>> {
        self.recorded.value.map(|value| self.of.beside(value))
    }

    pub fn form(self) -> KeyForm {
        self.recorded.reader.form
    }

    /// For `get`, `len`, `range`, `nearest` and `verify`.
    pub fn reader(self) -> Reader {
        self.recorded.reader
    }

    fn change<R>(self, at: u64, change: impl FnOnce(Writer<'_>) -> R) -> R {
        let Recorded { node, child, value, reader, .. } = self.recorded;
        let [node, child, value] =
            [node, child, value.unwrap_or(node)].map(|it| self.of.beside(it));
        change(Writer { reader, parts: &(node, child, value), at })
    }

    /// The offset of a key's value, and whether it is new, and so all zeros.
    pub fn entry(self, editor: &mut Editor<'_>, at: u64, key: &[u8]) -> Result<(u64, bool)> {
        self.key().check_new_key(self.form(), key)?;
        self.change(at, |tree| tree.entry(editor, key))
    }

    /// Frees a key and its value, and says whether it was there.
    pub fn remove(self, editor: &mut Editor<'_>, at: u64, key: &[u8]) -> Result<bool> {
        self.form().check(key)?;
        self.change(at, |tree| tree.remove(editor, key))
    }

    /// Frees all entries.
    pub fn clear(self, editor: &mut Editor<'_>, at: u64) -> Result<()> {
        self.of.clear(editor, at)
    }
}
