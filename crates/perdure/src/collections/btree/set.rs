//! The ordered set: a tree whose nodes have no values.

use super::map::{BTreeMapKeys, entries, writer};
use super::{Reader, Writer};
use super::{node::BTreeNode, run::Filler};
use crate::typed::key::OwnedKey;
use crate::{Handle, Key, PBox, Persistent, Ref, Result, WriteTx};
use alloc::borrow::ToOwned;
use core::ops::RangeBounds;
use core::{borrow::Borrow, iter::FusedIterator, marker::PhantomData};
use perdure_derive::Stored;

/// A set in order, which lies in its own object: a [`PBTreeMap`](crate::PBTreeMap) of keys alone.
///
/// Outside an object there are only empty ones.
#[derive(Stored)]
#[repr(C)]
pub struct PBTreeSet<K>(BTreeSetRoot<K>);

#[derive(Persistent)]
#[repr(C)]
struct BTreeSetRoot<K> {
    root: PBox<BTreeNode<u8>>,
    length: u64,
    key: PBox<K>,
}

impl<K> BTreeSetRoot<K> {
    const EMPTY: Self = Self { root: PBox::new(), length: 0, key: PBox::new() };

    #[inline]
    fn length(&self) -> u64 {
        self.length
    }
}

collection!(PBTreeSet<K>, BTreeSetRoot);

impl<K: Key> PBTreeSet<K> {
    const READER: Reader = Reader { form: K::FORM, value_bytes: 0 };
}

/// The members of a [`PBTreeSet`], in order. An error means that the object is damaged.
#[must_use]
pub struct BTreeSetIter<'t, K>(BTreeMapKeys<'t, K, u8>);

impl<'t, K: Key> Iterator for BTreeSetIter<'t, K> {
    type Item = Result<&'t K::Borrowed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl<K: Key> DoubleEndedIterator for BTreeSetIter<'_, K> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.next_back()
    }
}

impl<K: Key> FusedIterator for BTreeSetIter<'_, K> {}

impl<K> Clone for BTreeSetIter<'_, K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<'t, K: Key> IntoIterator for Ref<'t, PBTreeSet<K>> {
    type Item = Result<&'t K::Borrowed>;
    type IntoIter = BTreeSetIter<'t, K>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'t, K: Key> Ref<'t, PBTreeSet<K>> {
    /// Whether a key is a member.
    #[inline]
    pub fn contains(self, key: &K::Borrowed) -> Result<bool> {
        let at = self.place();
        Ok(PBTreeSet::<K>::READER.get(self.scope, at, K::bytes(key).as_ref())?.is_some())
    }

    /// The members in a range. There are none if its start is past its end.
    #[inline]
    pub fn range<Q: Borrow<K::Borrowed>>(self, range: impl RangeBounds<Q>) -> BTreeSetIter<'t, K> {
        let (reader, at) = (PBTreeSet::<K>::READER, self.place());
        BTreeSetIter(BTreeMapKeys(entries::<K, Q>(reader, self.scope, at, range), PhantomData))
    }

    /// Every member, in order.
    pub fn iter(self) -> BTreeSetIter<'t, K> {
        self.range::<&K::Borrowed>(..)
    }

    /// The least member.
    pub fn first(self) -> Result<Option<&'t K::Borrowed>> {
        self.iter().next().transpose()
    }

    /// The greatest member.
    pub fn last(self) -> Result<Option<&'t K::Borrowed>> {
        self.iter().next_back().transpose()
    }
}

impl<K: Key> Handle<PBTreeSet<K>> {
    #[inline]
    fn writer(self) -> Writer<'static> {
        writer::<u8>(PBTreeSet::<K>::READER, self.offset)
    }

    /// Adds a member, and says whether it is new.
    pub fn insert(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
        self.change(tx, |editor| Ok(self.writer().entry(editor, K::bytes(key).as_ref())?.1))
    }

    /// Adds each member. Those that rise above all others go in a leaf at a time.
    pub fn extend<Q: Borrow<K::Borrowed>>(
        self,
        tx: &mut WriteTx,
        keys: impl IntoIterator<Item = Q>,
    ) -> Result<()> {
        self.change(tx, |editor| {
            let mut filler = Filler::new(editor, self.writer())?;
            for key in keys {
                filler.put(editor, K::bytes(key.borrow()).as_ref(), |_| {})?;
            }
            filler.finish(editor)
        })
    }

    /// Removes a member, and says whether it was there.
    pub fn remove(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
        self.change(tx, |editor| self.writer().remove(editor, K::bytes(key).as_ref()))
    }

    /// Removes the members for which `keep` says `false`. It sees them in order.
    pub fn retain(
        self,
        tx: &mut WriteTx,
        mut keep: impl FnMut(&K::Borrowed) -> Result<bool>,
    ) -> Result<()> {
        self.change(tx, |editor| {
            self.writer().retain(editor, &mut |scope, key, _| keep(K::view(scope, key)?))
        })
    }
}

impl<K: Key<Borrowed: ToOwned>> Handle<PBTreeSet<K>> {
    /// Takes out the least member.
    pub fn pop_first(self, tx: &mut WriteTx) -> Result<Option<OwnedKey<K>>> {
        self.pop(tx, false)
    }

    /// Takes out the greatest member.
    pub fn pop_last(self, tx: &mut WriteTx) -> Result<Option<OwnedKey<K>>> {
        self.pop(tx, true)
    }

    fn pop(self, tx: &mut WriteTx, is_last: bool) -> Result<Option<OwnedKey<K>>> {
        self.change(tx, |editor| {
            let set = self.read(editor)?;
            let found = if is_last { set.last() } else { set.first() }?;
            let Some(key) = found.map(ToOwned::to_owned) else { return Ok(None) };
            self.writer().remove_found(editor, K::bytes(key.borrow()).as_ref())?;
            Ok(Some(key))
        })
    }
}
