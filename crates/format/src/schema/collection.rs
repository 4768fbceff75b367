//! Telling a collection's kind, and its keys and values, from the struct that it is laid out as.

use super::{Field, Schema, Shape, TypeRef};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    HashMap,
    HashSet,
    Deque,
    RbMap,
    BTreeMap,
    BTreeSet,
}

impl Kind {
    /// Its name in Rust.
    pub fn name(self) -> &'static str {
        match self {
            Self::HashMap => "PMap",
            Self::HashSet => "PSet",
            Self::Deque => "PDeque",
            Self::RbMap => "PRbMap",
            Self::BTreeMap => "PBTreeMap",
            Self::BTreeSet => "PBTreeSet",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub kind: Kind,
    /// The struct that holds entries: a node, or a deque's chunk.
    pub node: TypeRef,
    /// `None` for a deque.
    pub key: Option<TypeRef>,
    /// `None` for a set.
    pub value: Option<TypeRef>,
}

impl Schema {
    /// A struct's field.
    pub fn field(&self, of: TypeRef, name: &str) -> Option<&Field> {
        let Shape::Struct { fields, .. } = &self.get(of).shape else { return None };
        // The fields of a layout come early, and a crafted struct may have any number.
        fields.iter().take(16).find(|field| field.name == name)
    }

    /// What a box or vector holds, or a collection's layout.
    pub fn held(&self, of: TypeRef) -> Option<TypeRef> {
        match self.get(of).shape {
            Shape::Box(inner) | Shape::Vec(inner) | Shape::Collection(inner) => Some(inner),
            _ => None,
        }
    }

    /// The collection that is laid out as `layout`, if this version knows its kind.
    pub fn collection(&self, layout: TypeRef) -> Option<Collection> {
        let Shape::Struct { name, .. } = &self.get(layout).shape else { return None };
        let field = |of, name| Some(self.field(of, name)?.of);
        let held = |of, name| self.held(field(of, name)?);
        let hash_node = |table| (0..3).try_fold(held(table, "groups")?, |of, _| self.held(of));
        let (kind, node) = match &**name {
            "MapTable" => (Kind::HashMap, hash_node(layout)?),
            "SetTable" => (Kind::HashSet, hash_node(held(layout, "map")?)?),
            "DequeTable" => (Kind::Deque, held(layout, "chunks")?),
            "RbMapTable" => (Kind::RbMap, held(layout, "root")?),
            "BTreeMapRoot" => (Kind::BTreeMap, held(layout, "root")?),
            "BTreeSetRoot" => (Kind::BTreeSet, held(layout, "root")?),
            _ => return None,
        };
        let key = match kind {
            Kind::Deque => None,
            Kind::BTreeMap | Kind::BTreeSet => Some(held(layout, "key")?),
            _ => Some(field(node, "key")?),
        };
        let value = match kind {
            Kind::HashSet | Kind::BTreeSet => None,
            Kind::HashMap | Kind::RbMap => Some(field(node, "value")?),
            Kind::Deque => Some(held(node, "items")?),
            Kind::BTreeMap => Some(held(node, "values")?),
        };
        Some(Collection { kind, node, key, value })
    }
}
