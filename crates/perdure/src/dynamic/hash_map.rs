//! Hash maps and sets whose types a schema describes. Keys are their stored bytes, and values are
//! offsets in the map's object.

pub use crate::collections::hash_map::raw::Cursor;

use super::collection::{Entry, NodeFields};
use super::{Describer, Item, KeyForm, Parameter, Part, Type};
use crate::collections::hash_map::buckets::{Tier, Tiers};
use crate::collections::{hash_map::raw, nodes::Nodes};
use crate::{PMap, PSet, Result};
use perdure_engine::{Editor, Scope};
use perdure_format::heap::TypeIndex;
use perdure_format::schema::{Kind, Shape, TypeRef};

/// The type that `PMap<K, V>` has in Rust.
pub fn map_type(key: &Type, value: &Type) -> Result<Type> {
    key.root().check_key_type()?;
    Describer::instance::<PMap<Parameter<0>, Parameter<1>>>(&[key, value])
}

/// The type that `PSet<K>` has in Rust.
pub fn set_type(key: &Type) -> Result<Type> {
    key.root().check_key_type()?;
    Describer::instance::<PSet<Parameter<0>>>(&[key])
}

/// The hash maps or sets of one type. Each method takes the offset `at` of one. Make changes within
/// [`whole`](super::whole), since an error may leave one half done.
#[derive(Clone, Copy)]
pub struct HashMap<'a> {
    of: Part<'a>,
    /// The types of a group, a segment, a bucket and a node.
    tiers: [TypeRef; 4],
    key: TypeRef,
    value: Option<TypeRef>,
    fields: NodeFields,
}

impl<'a> HashMap<'a> {
    /// `None` unless the type is a hash map or set.
    pub fn of(of: Part<'a>) -> Option<Self> {
        let (schema, &Shape::Collection(layout)) = (of.schema(), of.shape()) else { return None };
        let recorded = schema.collection(layout)?;
        let table = match recorded.kind {
            Kind::HashMap => layout,
            Kind::HashSet => schema.held(schema.field(layout, "map")?.of)?,
            _ => return None,
        };
        let group = schema.held(schema.field(table, "groups")?.of)?;
        let segment = schema.held(group)?;
        let tiers = [group, segment, schema.held(segment)?, recorded.node];
        let fields = NodeFields::of(schema, recorded.node)?;
        Some(Self { of, tiers, key: recorded.key?, value: recorded.value, fields })
    }

    pub fn key(self) -> Part<'a> {
        self.of.beside(self.key)
    }

    /// `None` for a set.
    pub fn value(self) -> Option<Part<'a>> {
        self.value.map(|value| self.of.beside(value))
    }

    pub fn form(self) -> KeyForm {
        self.fields.form()
    }

    #[inline]
    pub fn len(self, scope: Scope<'_>, at: u64) -> Result<u64> {
        raw::length(scope, at)
    }

    /// The offset of a key's value.
    #[inline]
    pub fn get(self, scope: Scope<'_>, at: u64, key: &[u8]) -> Result<Option<u64>> {
        self.form().check(key)?;
        Ok(raw::find(scope, at, self.fields, key)?.map(|node| self.fields.value(node)))
    }

    /// The next entry of a walk, which starts from the default cursor.
    pub fn next<'t>(
        self,
        scope: Scope<'t>,
        at: u64,
        cursor: &mut Cursor,
    ) -> Result<Option<Entry<'t>>> {
        cursor.next(scope, at)?.map(|node| self.fields.entry(scope, node)).transpose()
    }

    /// The offset of a key's value, and whether it is new, and so all zeros.
    pub fn entry(self, editor: &mut Editor<'_>, at: u64, key: &[u8]) -> Result<(u64, bool)> {
        self.key().check_new_key(self.form(), key)?;
        let (node, is_new) = raw::entry(editor, at, Node(&self), key)?;
        Ok((self.fields.value(node), is_new))
    }

    /// Frees a key and its value, and says whether it was there.
    pub fn remove(self, editor: &mut Editor<'_>, at: u64, key: &[u8]) -> Result<bool> {
        self.form().check(key)?;
        raw::remove(editor, at, Node(&self), key)
    }

    /// Frees all entries.
    pub fn clear(self, editor: &mut Editor<'_>, at: u64) -> Result<()> {
        self.of.clear(editor, at)
    }
}

/// The type of a map's nodes.
#[derive(Clone, Copy)]
struct Node<'m>(&'m HashMap<'m>);

impl<'m> Node<'m> {
    fn part(self) -> Part<'m> {
        self.0.of.beside(self.0.tiers[3])
    }
}

impl Item for Node<'_> {
    fn bytes(self) -> u64 {
        self.part().bytes()
    }

    fn align(self) -> u64 {
        self.part().align()
    }

    fn record(self, editor: &mut Editor<'_>) -> Result<TypeIndex> {
        self.part().record(editor)
    }

    fn free_contents(self, editor: &mut Editor<'_>, offset: u64, count: u64) -> Result<()> {
        self.part().free_contents(editor, offset, count)
    }
}

impl Nodes for Node<'_> {
    fn form(self) -> KeyForm {
        self.0.form()
    }

    fn key_offset(self) -> u64 {
        self.0.fields.key_offset()
    }

    fn value_offset(self) -> u64 {
        self.0.fields.value_offset()
    }
}

impl Tiers for Node<'_> {
    fn record_tier(self, editor: &mut Editor<'_>, tier: Tier) -> Result<TypeIndex> {
        self.0.of.beside(self.0.tiers[tier as usize]).record(editor)
    }
}
