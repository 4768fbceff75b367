//! What the maps share that keep each entry in a node of its own.

use crate::typed::{item::Item, key::KeyForm};
use crate::{Key, Persistent, Ref, Result};
use perdure_engine::{Editor, Scope};

/// A node starts with two words that belong to its map.
pub(crate) const LINK_BYTES: u64 = 16;

/// Where a map's nodes have their key and value.
pub(crate) trait Nodes: Copy {
    fn form(self) -> KeyForm;
    fn key_offset(self) -> u64;
    fn value_offset(self) -> u64;

    /// How much of a value is worth fetching along with its key.
    #[inline(always)]
    fn value_bytes(self) -> u64 {
        0
    }

    #[inline(always)]
    fn key<'t>(self, scope: Scope<'t>, node: u64) -> Result<&'t [u8]> {
        self.form().read(scope, node.wrapping_add(self.key_offset()))
    }

    #[inline(always)]
    fn value(self, node: u64) -> u64 {
        node.wrapping_add(self.value_offset())
    }
}

/// More nodes than an object has room for mean that a walk runs in a circle.
#[inline]
pub(super) fn most_nodes(scope: Scope<'_>) -> u64 {
    scope.size() / LINK_BYTES
}

/// A node with this key, and zeros but for what `prepare` writes.
#[inline]
pub(super) fn allocate(
    editor: &mut Editor<'_>,
    nodes: impl Nodes + Item,
    key: &[u8],
    prepare: impl FnOnce(&mut [u8]),
) -> Result<u64> {
    let layout = nodes.layout(editor, 1)?;
    let node = editor.allocate(layout)?;
    let bytes = editor.fill(node, layout.bytes)?;
    bytes.fill(0);
    prepare(bytes);
    match nodes.form().fixed_bytes() {
        Some(_) => bytes[nodes.key_offset() as usize..][..key.len()].copy_from_slice(key),
        None => nodes.form().write(editor, node + nodes.key_offset(), key)?,
    }
    Ok(node)
}

/// Frees a node that has left its map, with its key and value but not the nodes that it led to.
#[inline]
pub(super) fn free(editor: &mut Editor<'_>, nodes: impl Item, node: u64) -> Result<()> {
    let layout = nodes.layout(editor, 1)?;
    editor.set(node, &[0u64; 2])?;
    nodes.free_contents(editor, node, 1)?;
    editor.free(node, layout)
}

#[inline]
pub(super) fn entry<'t, K: Key, V: Persistent>(
    scope: Scope<'t>,
    nodes: impl Nodes,
    node: u64,
) -> Result<(&'t K::Borrowed, Ref<'t, V>)> {
    Ok((K::view(scope, nodes.key(scope, node)?)?, value(scope, nodes, node)?))
}

#[inline]
pub(super) fn value<V: Persistent>(
    scope: Scope<'_>,
    nodes: impl Nodes,
    node: u64,
) -> Result<Ref<'_, V>> {
    Ref::new(scope, nodes.value(node))
}

/// An iterator over what `$item` makes of each node that the module's `raw::Walk` gives.
macro_rules! node_iterator {
    ($(#[$doc:meta])* $name:ident: $of:ty = $item:expr; $($backwards:ident)?) => {
        $(#[$doc])*
        #[must_use]
        pub struct $name<'t, K, V>(raw::Walk<'t>, core::marker::PhantomData<fn() -> (K, V)>);

        impl<'t, K: Key, V: Persistent> $name<'t, K, V> {
            #[inline]
            fn over(walk: raw::Walk<'t>) -> Self {
                Self(walk, core::marker::PhantomData)
            }

            #[inline]
            fn item(&mut self, node: Result<u64>) -> Result<$of> {
                let item = node.and_then(|node| $item(self.0.scope, node));
                item.inspect_err(|_| self.0.stop())
            }
        }

        impl<'t, K: Key, V: Persistent> Iterator for $name<'t, K, V> {
            type Item = Result<$of>;

            #[inline]
            fn next(&mut self) -> Option<Self::Item> {
                self.0.next().map(|node| self.item(node))
            }
        }

        $(impl<K: Key, V: Persistent> DoubleEndedIterator for $name<'_, K, V> {
            #[inline]
            fn $backwards(&mut self) -> Option<Self::Item> {
                self.0.next_back().map(|node| self.item(node))
            }
        })?

        impl<K: Key, V: Persistent> core::iter::FusedIterator for $name<'_, K, V> {}

        impl<K, V> Clone for $name<'_, K, V> {
            fn clone(&self) -> Self {
                Self(self.0.clone(), self.1)
            }
        }
    };
}

/// The methods of a map whose module's `raw` has `find`, `entry`, `remove` and `Walk`.
macro_rules! node_map {
    ($map:ident, $node:ident, $iter:ident, $keys:ident, $values:ident $(, $backwards:ident)?) => {
        impl<K: Key, V: Persistent> Nodes for Of<$node<K, V>> {
            #[inline(always)]
            fn form(self) -> $crate::typed::key::KeyForm {
                K::FORM
            }

            #[inline(always)]
            fn key_offset(self) -> u64 {
                core::mem::offset_of!($node<K, V>, key) as u64
            }

            #[inline(always)]
            fn value_offset(self) -> u64 {
                core::mem::offset_of!($node<K, V>, value) as u64
            }

            #[inline(always)]
            fn value_bytes(self) -> u64 {
                size_of::<V>() as u64
            }
        }

        node_iterator! {
            /// A map's keys and values.
            $iter: (&'t K::Borrowed, Ref<'t, V>) =
                |scope, node| nodes::entry::<K, V>(scope, Of::<$node<K, V>>::IT, node);
            $($backwards)?
        }

        node_iterator! {
            /// A map's keys.
            $keys: &'t K::Borrowed =
                |scope, node| K::view(scope, Of::<$node<K, V>>::IT.key(scope, node)?);
            $($backwards)?
        }

        node_iterator! {
            /// A map's values.
            $values: Ref<'t, V> = |scope, node| nodes::value(scope, Of::<$node<K, V>>::IT, node);
            $($backwards)?
        }

        impl<'t, K: Key, V: Persistent> Ref<'t, $map<K, V>> {
            const NODES: Of<$node<K, V>> = Of::IT;

            #[inline]
            fn find(self, key: &K::Borrowed) -> Result<Option<u64>> {
                raw::find(self.scope, self.place(), Self::NODES, K::bytes(key).as_ref())
            }

            /// The value of a key, if it is there.
            #[inline]
            pub fn get(self, key: &K::Borrowed) -> Result<Option<Ref<'t, V>>> {
                self.find(key)?.map(|node| nodes::value(self.scope, Self::NODES, node)).transpose()
            }

            /// Whether a key is there.
            #[inline]
            pub fn contains_key(self, key: &K::Borrowed) -> Result<bool> {
                Ok(self.find(key)?.is_some())
            }

            /// Every key and value.
            pub fn iter(self) -> $iter<'t, K, V> {
                $iter::over(raw::Walk::new(self.scope, self.place()))
            }

            /// Every key.
            pub fn keys(self) -> $keys<'t, K, V> {
                $keys::over(raw::Walk::new(self.scope, self.place()))
            }

            /// Every value.
            pub fn values(self) -> $values<'t, K, V> {
                $values::over(raw::Walk::new(self.scope, self.place()))
            }
        }

        impl<'t, K: Key, V: Persistent> IntoIterator for Ref<'t, $map<K, V>> {
            type Item = Result<(&'t K::Borrowed, Ref<'t, V>)>;
            type IntoIter = $iter<'t, K, V>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<K: Key, V: Persistent> Handle<$map<K, V>> {
            const NODES: Of<$node<K, V>> = Of::IT;

            /// The place of a key's value, if it is there.
            #[inline]
            pub fn get(self, tx: &ReadTx, key: &K::Borrowed) -> Result<Option<Handle<V>>> {
                Ok(tx.get(self)?.get(key)?.map(Ref::handle))
            }

            /// The place of a key's value, and whether the key is new.
            #[inline]
            pub(crate) fn put(
                self,
                tx: &mut WriteTx,
                key: &K::Borrowed,
                value: &V,
                replaces: bool,
            ) -> Result<(Handle<V>, bool)> {
                self.change(tx, |editor| {
                    let (node, is_new) =
                        raw::entry(editor, self.offset, Self::NODES, K::bytes(key).as_ref())?;
                    let place = Self::NODES.value(node);
                    if is_new && size_of::<V>() != 0 {
                        editor.init(place, value)?;
                    } else if replaces {
                        $crate::typed::replace(editor, place, value)?;
                    }
                    Ok((self.beside(place), is_new))
                })
            }

            /// Sets a key's value, freeing any that it had, and gives the value's place.
            #[inline]
            pub fn insert(self, tx: &mut WriteTx, key: &K::Borrowed, value: V) -> Result<Handle<V>> {
                Ok(self.put(tx, key, &value, true)?.0)
            }

            /// The place of a key's value, which is `value` if the key was not there.
            #[inline]
            pub fn get_or_insert(
                self,
                tx: &mut WriteTx,
                key: &K::Borrowed,
                value: V,
            ) -> Result<Handle<V>> {
                Ok(self.put(tx, key, &value, false)?.0)
            }

            /// Inserts each key and value.
            pub fn extend<Q: core::borrow::Borrow<K::Borrowed>>(
                self,
                tx: &mut WriteTx,
                entries: impl IntoIterator<Item = (Q, V)>,
            ) -> Result<()> {
                tx.whole(|tx| {
                    (entries.into_iter())
                        .try_for_each(|(key, value)| self.insert(tx, key.borrow(), value).map(drop))
                })
            }

            /// Frees a key and its value, and says whether it was there.
            #[inline]
            pub fn remove(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
                self.change(tx, |editor| {
                    raw::remove(editor, self.offset, Self::NODES, K::bytes(key).as_ref())
                })
            }

            /// Frees the entries for which `keep` gives `false`. If it fails, all stay.
            pub fn retain(
                self,
                tx: &mut WriteTx,
                mut keep: impl FnMut(&K::Borrowed, Ref<'_, V>) -> Result<bool>,
            ) -> Result<()> {
                self.change(tx, |editor| {
                    let mut doomed = alloc::vec::Vec::new();
                    for entry in self.read(editor)? {
                        let (key, value) = entry?;
                        if !keep(key, value)? {
                            doomed.push(K::bytes(key).as_ref().to_vec());
                        }
                    }
                    let remove = |key: &[u8]| raw::remove(editor, self.offset, Self::NODES, key);
                    doomed.iter().map(|key| &key[..]).map(remove).try_for_each(|it| it.map(drop))
                })
            }
        }
    };
}
