//! The hash set.

use super::hash_map::MapKeys;
use crate::{Handle, Key, PMap, Persistent, Ref, Result, WriteTx};
use core::{borrow::Borrow, iter::FusedIterator};
use perdure_derive::Stored;

/// A hash set, whose keys lie in its own object. Its order is arbitrary.
///
/// Outside an object there are only empty ones. It grows and shrinks as a [`PMap`] does.
#[derive(Stored)]
#[repr(C)]
pub struct PSet<K>(SetTable<K>);

#[derive(Persistent)]
#[repr(C)]
struct SetTable<K> {
    map: PMap<K, ()>,
}

impl<K> SetTable<K> {
    const EMPTY: Self = Self { map: PMap::new() };

    #[inline]
    fn length(&self) -> u64 {
        self.map.len() as u64
    }
}

collection!(PSet<K>, SetTable);

impl<'t, K: Key> Ref<'t, PSet<K>> {
    /// Whether a key is there.
    #[inline]
    pub fn contains(self, key: &K::Borrowed) -> Result<bool> {
        self.at(|set| &set.0.map).contains_key(key)
    }

    /// Every key.
    pub fn iter(self) -> SetIter<'t, K> {
        SetIter(self.at(|set| &set.0.map).keys())
    }

    /// Whether `other` has every key of this set.
    pub fn is_subset(self, other: Ref<'_, PSet<K>>) -> Result<bool> {
        Ok(self.len() <= other.len() && !self.any_is(false, other)?)
    }

    /// Whether this set has every key of `other`.
    pub fn is_superset(self, other: Ref<'_, PSet<K>>) -> Result<bool> {
        other.is_subset(self)
    }

    /// Whether the two have no key in common.
    pub fn is_disjoint(self, other: Ref<'_, PSet<K>>) -> Result<bool> {
        let (smaller, larger) =
            if self.len() <= other.len() { (self, other) } else { (other, self) };
        Ok(!smaller.any_is(true, larger)?)
    }

    fn any_is(self, present: bool, other: Ref<'_, PSet<K>>) -> Result<bool> {
        for key in self {
            if other.contains(key?)? == present {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<K: Key> Handle<PSet<K>> {
    fn map(self) -> Handle<PMap<K, ()>> {
        self.beside(self.offset)
    }

    /// Adds a key, and says whether it is new.
    #[inline]
    pub fn insert(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
        Ok(self.map().put(tx, key, &(), false)?.1)
    }

    /// Adds each key.
    pub fn extend<Q: Borrow<K::Borrowed>>(
        self,
        tx: &mut WriteTx,
        keys: impl IntoIterator<Item = Q>,
    ) -> Result<()> {
        self.map().extend(tx, keys.into_iter().map(|key| (key, ())))
    }

    /// Frees a key, and says whether it was there.
    #[inline]
    pub fn remove(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
        self.map().remove(tx, key)
    }

    /// Frees the keys for which `keep` gives `false`. If it fails, all stay.
    pub fn retain(
        self,
        tx: &mut WriteTx,
        mut keep: impl FnMut(&K::Borrowed) -> Result<bool>,
    ) -> Result<()> {
        self.map().retain(tx, |key, _| keep(key))
    }
}

/// A set's keys.
#[must_use]
pub struct SetIter<'t, K>(MapKeys<'t, K, ()>);

impl<'t, K: Key> Iterator for SetIter<'t, K> {
    type Item = Result<&'t K::Borrowed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl<K: Key> FusedIterator for SetIter<'_, K> {}

impl<K> Clone for SetIter<'_, K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<'t, K: Key> IntoIterator for Ref<'t, PSet<K>> {
    type Item = Result<&'t K::Borrowed>;
    type IntoIter = SetIter<'t, K>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
