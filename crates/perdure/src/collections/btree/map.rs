//! The ordered map.

use super::{Entries, Reader, Writer};
use super::{node::BTreeNode, run::Filler};
use crate::typed::{item::Of, key::OwnedKey};
use crate::{Handle, Key, PBox, Persistent, ReadTx, Ref, Result, WriteTx};
use alloc::borrow::ToOwned;
use core::ops::RangeBounds;
use core::{borrow::Borrow, marker::PhantomData};
use perdure_derive::Stored;
use perdure_engine::Scope;

/// A map in the order of its keys, whose entries lie in its own object: a B+tree.
///
/// Outside an object there are only empty ones. Values move when any key is inserted or removed,
/// so do not keep handles or pointers to them across that. Inserting keys in ascending order
/// leaves the nodes full. A key may have up to 256 MiB, and a value needs a size: for keys alone
/// there is [`PBTreeSet`](crate::PBTreeSet).
///
/// ```
/// use perdure::{PBTreeMap, PString};
///
/// # let directory = tempfile::tempdir().unwrap();
/// # let store = perdure::Store::open(directory.path())?;
/// store.write(|tx| {
///     let heights = tx.create("/heights", PBTreeMap::<PString, u32>::new())?;
///     heights.insert(tx, "Denali", 6190)?;
///     heights.insert(tx, "Elbrus", 5642)?;
///     let (name, metres) = tx.get(heights)?.range("E"..).next().unwrap()?;
///     assert_eq!((name, *metres), ("Elbrus", 5642));
///     Ok(())
/// })?;
/// # Ok::<(), perdure::Error>(())
/// ```
#[derive(Stored)]
#[repr(C)]
pub struct PBTreeMap<K, V>(BTreeMapRoot<K, V>);

#[derive(Persistent)]
#[repr(C)]
struct BTreeMapRoot<K, V> {
    root: PBox<BTreeNode<V>>,
    length: u64,
    /// Always empty. Nodes hold keys as bytes, so only this records their type.
    key: PBox<K>,
}

impl<K, V> BTreeMapRoot<K, V> {
    const EMPTY: Self = Self { root: PBox::new(), length: 0, key: PBox::new() };

    #[inline]
    fn length(&self) -> u64 {
        self.length
    }
}

collection!(PBTreeMap<K, V>, BTreeMapRoot);

impl<K: Key, V: Persistent> PBTreeMap<K, V> {
    const READER: Reader = Reader { form: K::FORM, value_bytes: size_of::<V>() as u64 };
}

/// Changes the tree at `at`, whose nodes are those of `V`.
#[inline]
pub(super) fn writer<V: Persistent>(reader: Reader, at: u64) -> Writer<'static> {
    let parts = const { &(Of::<BTreeNode<V>>::IT, Of::<PBox<BTreeNode<V>>>::IT, Of::<V>::IT) };
    Writer { reader, parts, at }
}

#[inline]
pub(super) fn entries<'t, K: Key, Q: Borrow<K::Borrowed>>(
    reader: Reader,
    scope: Scope<'t>,
    at: u64,
    range: impl RangeBounds<Q>,
) -> Entries<'t> {
    let [start, end] =
        [range.start_bound(), range.end_bound()].map(|it| it.map(|key| K::bytes(key.borrow())));
    reader.range(scope, at, start.as_ref().map(AsRef::as_ref), end.as_ref().map(AsRef::as_ref))
}

type Entry<'t, K, V> = (&'t <K as Key>::Borrowed, Ref<'t, V>);

/// An iterator over what `$item` makes of each key's bytes and the offset of its value.
macro_rules! iterator {
    ($(#[$doc:meta])* $name:ident: $of:ty = |$scope:ident, $entry:pat_param| $item:expr) => {
        $(#[$doc])*
        #[must_use]
        pub struct $name<'t, K, V>(pub(super) Entries<'t>, pub(super) PhantomData<fn() -> (K, V)>);

        impl<'t, K: Key, V: Persistent> $name<'t, K, V> {
            #[inline(always)]
            fn item(&mut self, entry: Result<(&'t [u8], u64)>) -> Result<$of> {
                let $scope = self.0.scope;
                entry.and_then(|$entry| $item).inspect_err(|_| self.0.stop())
            }
        }

        impl<'t, K: Key, V: Persistent> Iterator for $name<'t, K, V> {
            type Item = Result<$of>;

            #[inline]
            fn next(&mut self) -> Option<Self::Item> {
                self.0.next().map(|entry| self.item(entry))
            }
        }

        impl<K: Key, V: Persistent> DoubleEndedIterator for $name<'_, K, V> {
            #[inline]
            fn next_back(&mut self) -> Option<Self::Item> {
                self.0.next_back().map(|entry| self.item(entry))
            }
        }

        impl<K: Key, V: Persistent> core::iter::FusedIterator for $name<'_, K, V> {}

        impl<K, V> Clone for $name<'_, K, V> {
            fn clone(&self) -> Self {
                Self(self.0.clone(), self.1)
            }
        }
    };
}

iterator! {
    /// The keys and values of a [`PBTreeMap`], in order.
    BTreeMapIter: Entry<'t, K, V> =
        |scope, (key, value)| Ok((K::view(scope, key)?, Ref::new(scope, value)?))
}

iterator! {
    /// The keys of a [`PBTreeMap`], in order.
    BTreeMapKeys: &'t K::Borrowed = |scope, (key, _)| K::view(scope, key)
}

iterator! {
    /// The values of a [`PBTreeMap`], in the order of their keys.
    BTreeMapValues: Ref<'t, V> = |scope, (_, value)| Ref::new(scope, value)
}

impl<'t, K: Key, V: Persistent> IntoIterator for Ref<'t, PBTreeMap<K, V>> {
    type Item = Result<Entry<'t, K, V>>;
    type IntoIter = BTreeMapIter<'t, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'t, K: Key, V: Persistent> Ref<'t, PBTreeMap<K, V>> {
    /// The value of a key, if it is there.
    #[inline]
    pub fn get(self, key: &K::Borrowed) -> Result<Option<Ref<'t, V>>> {
        let (scope, at) = (self.scope, self.place());
        let found = PBTreeMap::<K, V>::READER.get(scope, at, K::bytes(key).as_ref())?;
        found.map(|value| Ref::new(scope, value)).transpose()
    }

    /// Whether a key is there.
    #[inline]
    pub fn contains_key(self, key: &K::Borrowed) -> Result<bool> {
        self.get(key).map(|value| value.is_some())
    }

    /// The entries whose keys are in a range. There are none if its start is past its end.
    #[inline]
    pub fn range<Q: Borrow<K::Borrowed>>(
        self,
        range: impl RangeBounds<Q>,
    ) -> BTreeMapIter<'t, K, V> {
        let (reader, at) = (PBTreeMap::<K, V>::READER, self.place());
        BTreeMapIter(entries::<K, Q>(reader, self.scope, at, range), PhantomData)
    }

    /// Every key and value, in order.
    pub fn iter(self) -> BTreeMapIter<'t, K, V> {
        self.range::<&K::Borrowed>(..)
    }

    /// Every key, in order.
    pub fn keys(self) -> BTreeMapKeys<'t, K, V> {
        BTreeMapKeys(self.iter().0, PhantomData)
    }

    /// Every value, in the order of the keys.
    pub fn values(self) -> BTreeMapValues<'t, K, V> {
        BTreeMapValues(self.iter().0, PhantomData)
    }

    /// The entry with the least key.
    pub fn first_key_value(self) -> Result<Option<Entry<'t, K, V>>> {
        self.iter().next().transpose()
    }

    /// The entry with the greatest key.
    pub fn last_key_value(self) -> Result<Option<Entry<'t, K, V>>> {
        self.iter().next_back().transpose()
    }
}

impl<K: Key, V: Persistent> Handle<PBTreeMap<K, V>> {
    #[inline]
    pub(crate) fn writer(self) -> Writer<'static> {
        writer::<V>(PBTreeMap::<K, V>::READER, self.offset)
    }

    /// The place of a key's value, if it is there.
    #[inline]
    pub fn get(self, tx: &ReadTx, key: &K::Borrowed) -> Result<Option<Handle<V>>> {
        Ok(tx.get(self)?.get(key)?.map(Ref::handle))
    }

    /// Sets a key's value, freeing any that it had, and gives the value's place.
    pub fn insert(self, tx: &mut WriteTx, key: &K::Borrowed, value: V) -> Result<Handle<V>> {
        self.change(tx, |editor| {
            let place =
                self.writer().put(editor, K::bytes(key).as_ref(), |out| value.store(out))?;
            Ok(self.beside(place))
        })
    }

    /// Inserts each key and value. Keys that rise above all others go in a leaf at a time, which
    /// makes this the fastest way to load sorted data.
    pub fn extend<Q: Borrow<K::Borrowed>>(
        self,
        tx: &mut WriteTx,
        entries: impl IntoIterator<Item = (Q, V)>,
    ) -> Result<()> {
        self.change(tx, |editor| {
            let mut filler = Filler::new(editor, self.writer())?;
            for (key, value) in entries {
                filler.put(editor, K::bytes(key.borrow()).as_ref(), |out| value.store(out))?;
            }
            filler.finish(editor)
        })
    }

    /// The place of a key's value, which is `value` if the key was not there.
    pub fn get_or_insert(self, tx: &mut WriteTx, key: &K::Borrowed, value: V) -> Result<Handle<V>> {
        self.change(tx, |editor| match self.writer().entry(editor, K::bytes(key).as_ref())? {
            (place, true) => editor.init(place, &value).map(|()| self.beside(place)),
            (place, false) => Ok(self.beside(place)),
        })
    }

    /// Frees a key and its value, and says whether it was there.
    pub fn remove(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
        self.change(tx, |editor| self.writer().remove(editor, K::bytes(key).as_ref()))
    }

    /// Frees the entries for which `keep` says `false`. It sees them in order.
    pub fn retain(
        self,
        tx: &mut WriteTx,
        mut keep: impl FnMut(&K::Borrowed, Ref<'_, V>) -> Result<bool>,
    ) -> Result<()> {
        self.change(tx, |editor| {
            self.writer().retain(editor, &mut |scope, key, value| {
                keep(K::view(scope, key)?, Ref::new(scope, value)?)
            })
        })
    }

    /// Frees the least key and its value, if there is one, and gives what `take` made of them.
    pub fn pop_first_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(&K::Borrowed, Ref<'_, V>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.pop(tx, false, take)
    }

    /// Frees the greatest key and its value, if there is one, and gives what `take` made of them.
    pub fn pop_last_with<R>(
        self,
        tx: &mut WriteTx,
        take: impl FnOnce(&K::Borrowed, Ref<'_, V>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.pop(tx, true, take)
    }

    fn pop<R>(
        self,
        tx: &mut WriteTx,
        is_last: bool,
        take: impl FnOnce(&K::Borrowed, Ref<'_, V>) -> Result<R>,
    ) -> Result<Option<R>> {
        self.change(tx, |editor| {
            let map = self.read(editor)?;
            let found = if is_last { map.last_key_value() } else { map.first_key_value() }?;
            let Some((key, value)) = found else { return Ok(None) };
            let (taken, key) = (take(key, value)?, K::bytes(key).as_ref().to_vec());
            self.writer().remove_found(editor, &key).map(|()| Some(taken))
        })
    }
}

/// Only values that hold no pointers can be taken out of their object.
impl<K: Key<Borrowed: ToOwned>, V: Persistent + Copy> Handle<PBTreeMap<K, V>> {
    /// Takes out the entry with the least key.
    pub fn pop_first(self, tx: &mut WriteTx) -> Result<Option<(OwnedKey<K>, V)>> {
        self.pop(tx, false, |key, value| Ok((ToOwned::to_owned(key), *value)))
    }

    /// Takes out the entry with the greatest key.
    pub fn pop_last(self, tx: &mut WriteTx) -> Result<Option<(OwnedKey<K>, V)>> {
        self.pop(tx, true, |key, value| Ok((ToOwned::to_owned(key), *value)))
    }
}
