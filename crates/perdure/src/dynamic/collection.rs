//! Reading and verifying any kind of collection by its schema alone.

use super::{KeyForm, btree};
use crate::Result;
use crate::collections::nodes::{LINK_BYTES, Nodes};
use crate::collections::{common::Allowance, deque, hash_map, rb_map};
use alloc::boxed::Box;
use perdure_engine::Scope;
use perdure_format::schema::{Kind, Schema, Shape, TypeRef};

/// One entry of a collection.
#[derive(Clone, Copy)]
pub struct Entry<'t> {
    /// The key's bytes. Empty in a deque.
    pub key: &'t [u8],
    /// The value's offset. It means nothing in a set.
    pub value: u64,
}

/// A collection's entries, in its own order. An error means damage, and nothing may follow it.
pub type Entries<'t> = Box<dyn Iterator<Item = Result<Entry<'t>>> + 't>;

/// The collections of one type. Each method takes the offset `at` of one.
#[derive(Clone, Copy)]
pub struct Collection {
    pub kind: Kind,
    /// `None` for a deque.
    pub key: Option<TypeRef>,
    /// `None` for a set.
    pub value: Option<TypeRef>,
    structure: Structure,
}

#[derive(Clone, Copy)]
enum Structure {
    Hash(NodeFields),
    RedBlack(NodeFields),
    BTree(btree::Reader),
    Deque { item_bytes: u64 },
}

impl Collection {
    /// `None` unless the type is a collection of a kind that this version knows.
    pub fn of(schema: &Schema, of: TypeRef) -> Option<Self> {
        let Shape::Collection(layout) = schema.get(of).shape else { return None };
        let recorded = schema.collection(layout)?;
        let structure = match recorded.kind {
            Kind::HashMap | Kind::HashSet => {
                Structure::Hash(NodeFields::of(schema, recorded.node)?)
            }
            Kind::RbMap => Structure::RedBlack(NodeFields::of(schema, recorded.node)?),
            Kind::Deque => Structure::Deque { item_bytes: schema.get(recorded.value?).bytes },
            Kind::BTreeMap | Kind::BTreeSet => {
                Structure::BTree(btree::Recorded::of(schema, layout)?.reader)
            }
        };
        Some(Self { kind: recorded.kind, key: recorded.key, value: recorded.value, structure })
    }

    pub fn len(self, scope: Scope<'_>, at: u64) -> Result<u64> {
        match self.structure {
            Structure::Hash(_) => hash_map::raw::length(scope, at),
            Structure::RedBlack(_) => rb_map::raw::length(scope, at),
            Structure::BTree(tree) => tree.len(scope, at),
            Structure::Deque { .. } => Ok(deque::raw::Ring::read(scope, at)?.length),
        }
    }

    /// The offset of a key's value. A deque's keys are its indices, as little-endian `u64`.
    pub fn get(self, scope: Scope<'_>, at: u64, key: &[u8]) -> Result<Option<u64>> {
        self.form().check(key)?;
        match self.structure {
            Structure::Hash(nodes) => {
                Ok(hash_map::raw::find(scope, at, nodes, key)?.map(|node| nodes.value(node)))
            }
            Structure::RedBlack(nodes) => {
                Ok(rb_map::raw::find(scope, at, nodes, key)?.map(|node| nodes.value(node)))
            }
            Structure::BTree(tree) => tree.get(scope, at, key),
            Structure::Deque { item_bytes } => {
                let index = perdure_format::word_at(key, 0).unwrap_or(u64::MAX);
                deque::raw::Ring::read(scope, at)?.get(scope, item_bytes, index)
            }
        }
    }

    /// The form of the keys that [`get`](Self::get) takes.
    pub fn form(self) -> KeyForm {
        match self.structure {
            Structure::Hash(nodes) | Structure::RedBlack(nodes) => nodes.form,
            Structure::BTree(tree) => tree.form,
            Structure::Deque { .. } => KeyForm::Unsigned(8),
        }
    }

    pub fn entries<'t>(self, scope: Scope<'t>, at: u64) -> Result<Entries<'t>> {
        let entry = |nodes: NodeFields| move |node: Result<u64>| nodes.entry(scope, node?);
        Ok(match self.structure {
            Structure::Hash(nodes) => {
                Box::new(hash_map::raw::Walk::new(scope, at).map(entry(nodes)))
            }
            Structure::RedBlack(nodes) => {
                Box::new(rb_map::raw::Walk::new(scope, at).map(entry(nodes)))
            }
            Structure::BTree(tree) => {
                let all =
                    tree.range(scope, at, core::ops::Bound::Unbounded, core::ops::Bound::Unbounded);
                Box::new(all.map(|entry| entry.map(|(key, value)| Entry { key, value })))
            }
            Structure::Deque { item_bytes } => {
                let ring = deque::raw::Ring::read(scope, at)?;
                let items = (0..).map_while(move |at| ring.get(scope, item_bytes, at).transpose());
                Box::new(items.map(|item| item.map(|value| Entry { key: &[], value })))
            }
        })
    }

    /// An error unless it has the order, balance and counts of its kind. What its keys and values
    /// hold is not looked at.
    pub(crate) fn verify(self, scope: Scope<'_>, at: u64, allowance: &mut Allowance) -> Result<()> {
        match self.structure {
            Structure::Hash(nodes) => hash_map::raw::verify(scope, at, nodes, allowance),
            Structure::RedBlack(nodes) => rb_map::raw::verify(scope, at, nodes, allowance),
            Structure::BTree(tree) => {
                tree.verify(scope, at)?;
                (self.entries(scope, at)?)
                    .try_for_each(|entry| allowance.spend(scope, entry?.key.len().max(1) as u64))
            }
            Structure::Deque { item_bytes } => deque::raw::verify(scope, at, item_bytes, allowance),
        }
    }
}

/// Where the nodes of a hash map or a red-black tree have their key and value.
#[derive(Clone, Copy)]
pub(super) struct NodeFields {
    form: KeyForm,
    key: u64,
    value: u64,
}

impl NodeFields {
    pub fn of(schema: &Schema, node: TypeRef) -> Option<Self> {
        let (key, value) = (schema.field(node, "key")?, schema.field(node, "value")?);
        let form = KeyForm::of(schema, key.of).filter(|_| key.offset >= LINK_BYTES)?;
        Some(Self { form, key: key.offset, value: value.offset })
    }

    pub fn entry(self, scope: Scope<'_>, node: u64) -> Result<Entry<'_>> {
        Ok(Entry { key: self.key(scope, node)?, value: self.value(node) })
    }
}

impl Nodes for NodeFields {
    #[inline]
    fn form(self) -> KeyForm {
        self.form
    }

    #[inline]
    fn key_offset(self) -> u64 {
        self.key
    }

    #[inline]
    fn value_offset(self) -> u64 {
        self.value
    }
}
