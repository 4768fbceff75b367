//! The ordered map on a red-black tree.

mod balance;
pub(crate) mod raw;
mod walk;

use super::nodes::{self, Nodes};
use crate::typed::{item::Of, key::OwnedKey};
use crate::{Handle, Key, PBox, Persistent, ReadTx, Ref, Result, WriteTx};
use alloc::borrow::ToOwned;
use core::{borrow::Borrow, ops::Bound, ops::RangeBounds};
use perdure_derive::Stored;
use raw::{LEFT, RIGHT, Side};

/// A map in the order of its keys, on a red-black tree whose nodes lie in its own object.
///
/// Outside an object there are only empty ones. A value stays in its place until its key is
/// removed, so handles and pointers to it can be kept.
#[derive(Stored)]
#[repr(C)]
pub struct PRbMap<K, V>(RbMapTable<K, V>);

#[derive(Persistent)]
#[repr(C)]
struct RbMapTable<K, V> {
    root: PBox<RbMapNode<K, V>>,
    length: u64,
}

/// It has no link to its parent, which every rotation would have to write three times.
#[derive(Persistent)]
#[repr(C)]
struct RbMapNode<K, V> {
    left: PBox<Self>,
    right: PBox<Self>,
    key: K,
    is_red: bool,
    value: V,
}

impl<K, V> RbMapTable<K, V> {
    const EMPTY: Self = Self { root: PBox::new(), length: 0 };

    #[inline]
    fn length(&self) -> u64 {
        self.length
    }
}

collection!(PRbMap<K, V>, RbMapTable);
node_map!(PRbMap, RbMapNode, RbMapIter, RbMapKeys, RbMapValues, next_back);

impl<'t, K: Key, V: Persistent> Ref<'t, PRbMap<K, V>> {
    fn end(self, side: Side) -> Result<Option<(&'t K::Borrowed, Ref<'t, V>)>> {
        let node = raw::end(self.scope, self.place(), side)?;
        node.map(|node| nodes::entry::<K, V>(self.scope, Self::NODES, node)).transpose()
    }

    /// The least key and its value, if there is one.
    pub fn first_key_value(self) -> Result<Option<(&'t K::Borrowed, Ref<'t, V>)>> {
        self.end(LEFT)
    }

    /// The greatest key and its value, if there is one.
    pub fn last_key_value(self) -> Result<Option<(&'t K::Borrowed, Ref<'t, V>)>> {
        self.end(RIGHT)
    }

    /// The entries whose keys are in a range, such as `3..7` or `"a"..="m"`, in order. A range
    /// that ends before it starts is empty.
    pub fn range<Q: Borrow<K::Borrowed>>(self, range: impl RangeBounds<Q>) -> RbMapIter<'t, K, V> {
        let ends = [range.start_bound(), range.end_bound()];
        let ends = ends.map(|bound| bound.map(|key| K::bytes(key.borrow())));
        let ends: [Bound<&[u8]>; 2] =
            ends.each_ref().map(|bound| bound.as_ref().map(AsRef::as_ref));
        RbMapIter::over(raw::Walk::between(self.scope, self.place(), Self::NODES, ends))
    }
}

impl<K: Key, V: Persistent> Handle<PRbMap<K, V>> {
    fn pop<R>(
        self,
        tx: &mut WriteTx,
        side: Side,
        take: impl FnOnce(&K::Borrowed, Ref<'_, V>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.change(tx, |editor| {
            let Some((key, value)) = self.read(editor)?.end(side)? else { return Ok(None) };
            let taken = take(key, value)?;
            raw::remove_end(editor, self.offset, Self::NODES, side).map(|()| Some(taken))
        })
    }

    /// Frees the least key and its value, if there is one, and gives what `take` made of them.
    pub fn pop_first_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(&K::Borrowed, Ref<'_, V>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.pop(tx, LEFT, take)
    }

    /// Frees the greatest key and its value, if there is one, and gives what `take` made of them.
    pub fn pop_last_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(&K::Borrowed, Ref<'_, V>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.pop(tx, RIGHT, take)
    }
}

impl<K: Key<Borrowed: ToOwned>, V: Persistent + Copy> Handle<PRbMap<K, V>> {
    /// Takes the least key and its value out, if there is one.
    pub fn pop_first(self, tx: &mut WriteTx) -> Result<Option<(OwnedKey<K>, V)>> {
        self.pop(tx, LEFT, |key, value| Ok((ToOwned::to_owned(key), *value)))
    }

    /// Takes the greatest key and its value out, if there is one.
    pub fn pop_last(self, tx: &mut WriteTx) -> Result<Option<(OwnedKey<K>, V)>> {
        self.pop(tx, RIGHT, |key, value| Ok((ToOwned::to_owned(key), *value)))
    }
}
