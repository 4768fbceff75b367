//! Secondary indexes. Each records which of its keys a value has, so any program can keep it up.

use super::value::Place;
use super::{Entry, Kv, PutOptions, Scan, objects};
use crate::{Error, ErrorKind, Handle, ObjectId, PBTreeMap, PBTreeSet, PBytes, Persistent, Ptr};
use crate::{ReadTx, Result, WriteTx};
use alloc::{borrow::Cow, format, string::String, vec::Vec};
use core::ops::{Bound, RangeBounds};
use perdure_engine::if_found;

/// The root of a secondary index's object. Both parts are keyed by [pairs](pair).
#[derive(Persistent, Default)]
#[repr(C)]
pub(super) struct KvSecondary {
    /// By secondary key and key.
    entries: PBTreeMap<PBytes, Ptr<u8>>,
    /// By key and secondary key.
    keys: PBTreeSet<PBytes>,
}

/// What follows a zero in the first part of a pair: it was the end, or a zero.
const END: u8 = 0;
const ZERO: u8 = 255;

/// Two keys as one, in the order of the first and then of the second.
fn pair(first: &[u8], second: &[u8]) -> Vec<u8> {
    let mut pair = Vec::with_capacity(first.len() + 2 + second.len());
    for &byte in first {
        pair.push(byte);
        pair.extend((byte == 0).then_some(ZERO));
    }
    pair.extend([0, END]);
    pair.extend_from_slice(second);
    pair
}

/// The least key above all pairs that start with `first`.
fn after(first: &[u8]) -> Vec<u8> {
    let mut after = pair(first, &[]);
    after.pop();
    after.push(END + 1);
    after
}

fn unpair(pair: &[u8]) -> Option<(Cow<'_, [u8]>, &[u8])> {
    let end = pair.windows(2).position(|two| two == [0, END])?;
    let (mut first, mut last) = (Cow::Borrowed(&pair[..end]), ZERO);
    if first.contains(&0) {
        first.to_mut().retain(|byte| core::mem::replace(&mut last, *byte) != 0);
    }
    Some((first, &pair[end + 2..]))
}

/// Names a secondary index: an object that finds a store's values by other keys, which several
/// values may share.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Index(ObjectId);

/// An entry, and the secondary key that led to it.
#[derive(Clone, Debug)]
pub struct IndexEntry<'t> {
    secondary_key: Cow<'t, [u8]>,
    entry: Entry<'t>,
}

impl<'t> IndexEntry<'t> {
    /// The key in the secondary index.
    pub fn secondary_key(&self) -> &[u8] {
        &self.secondary_key
    }

    /// See [`Entry::key`].
    pub fn key(&self) -> &'t [u8] {
        self.entry.key()
    }

    /// See [`Entry::value`].
    pub fn value(&self) -> Result<&'t [u8]> {
        self.entry.value()
    }

    fn of(Entry { key, pointer }: Entry<'t>) -> Result<Self> {
        let (secondary_key, key) =
            unpair(key).ok_or_else(|| pointer.scope.damaged("a secondary key has no end"))?;
        Ok(Self { secondary_key, entry: Entry { key, pointer } })
    }
}

/// Entries in the order of their secondary keys, and then of their keys.
#[must_use]
pub struct IndexScan<'t>(Scan<'t>);

impl<'t> Iterator for IndexScan<'t> {
    type Item = Result<IndexEntry<'t>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.and_then(IndexEntry::of))
    }
}

impl DoubleEndedIterator for IndexScan<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        Some(self.0.next_back()?.and_then(IndexEntry::of))
    }
}

impl Index {
    /// The index's object.
    pub fn object(self) -> ObjectId {
        self.0
    }

    /// The entries that have a secondary key.
    pub fn get<'t>(self, tx: &'t ReadTx, secondary_key: &[u8]) -> Result<IndexScan<'t>> {
        self.scan(tx, secondary_key..=secondary_key)
    }

    /// The entries whose secondary keys are in a range, once for each such key.
    pub fn scan<'t, 'k>(
        self,
        tx: &'t ReadTx,
        range: impl RangeBounds<&'k [u8]>,
    ) -> Result<IndexScan<'t>> {
        let start = match range.start_bound() {
            Bound::Excluded(key) => Bound::Included(after(key)),
            bound => bound.map(|key| pair(key, &[])),
        };
        let end = match range.end_bound() {
            Bound::Included(key) => Bound::Excluded(after(key)),
            bound => bound.map(|key| pair(key, &[])),
        };
        let entries = tx.root::<KvSecondary>(self.0)?.at(|root| &root.entries);
        Ok(IndexScan(Scan(entries.range::<Vec<u8>>((start, end)))))
    }

    /// The secondary keys that the value of `key` has.
    fn keys_of(self, tx: &ReadTx, key: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (keys, start) = (tx.root::<KvSecondary>(self.0)?.at(|root| &root.keys), pair(key, &[]));
        let length = start.len();
        let pairs = keys.range(start..after(key));
        pairs.map(|pair| Ok(pair?.get(length..).unwrap_or_default().to_vec())).collect()
    }

    fn root(self, tx: &ReadTx) -> Result<Handle<KvSecondary>> {
        Ok(tx.root::<KvSecondary>(self.0)?.handle())
    }

    fn insert(self, tx: &mut WriteTx, key: &[u8], secondary: &[u8], value: Place) -> Result<()> {
        let root = self.root(tx)?;
        root.at(|root| &root.keys).insert(tx, &pair(key, secondary))?;
        let slot = root.at(|root| &root.entries).insert(tx, &pair(secondary, key), Ptr::null())?;
        value.store(&mut slot.edit(tx)?, slot.offset)
    }

    /// Removes the secondary keys of `key` that `is_kept` refuses.
    fn retain(self, tx: &mut WriteTx, key: &[u8], is_kept: impl Fn(&[u8]) -> bool) -> Result<()> {
        let root = self.root(tx)?;
        for secondary in self.keys_of(tx, key)?.into_iter().filter(|it| !is_kept(it)) {
            root.at(|root| &root.keys).remove(tx, &pair(key, &secondary))?;
            root.at(|root| &root.entries).remove(tx, &pair(&secondary, key))?;
        }
        Ok(())
    }
}

impl Kv {
    /// The secondary index of this name. The first put that [uses it](PutOptions::indexed) makes it.
    pub fn index(self, tx: &ReadTx, name: &str) -> Result<Index> {
        self.find_index(tx, name)?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("no secondary index is named {name:?}"))
        })
    }

    /// The secondary indexes, in the order of their names.
    pub fn indexes(self, tx: &ReadTx) -> Result<Vec<(String, Index)>> {
        let found = objects(self.root(tx)?.at(|root| &root.indexes))?;
        Ok(found.into_iter().map(|(name, id)| (name, Index(id))).collect())
    }

    /// Deletes a secondary index, and says whether it was there.
    pub fn remove_index(self, tx: &mut WriteTx, name: &str) -> Result<bool> {
        let indexes = self.lock(tx)?.at(|root| &root.indexes);
        let Some(index) = self.find_index(tx, name)? else { return Ok(false) };
        tx.whole(|tx| {
            if_found(tx.delete_object(index.0))?;
            indexes.remove(tx, name)
        })
    }

    fn find_index(self, tx: &ReadTx, name: &str) -> Result<Option<Index>> {
        let pointer = self.root(tx)?.at(|root| &root.indexes).get(name)?;
        pointer.map(|pointer| Ok(Index(Place::of(pointer)?.object))).transpose()
    }

    /// After a put of `key`, whose value is now at `value`.
    pub(super) fn update_indexes(
        self,
        tx: &mut WriteTx,
        key: &[u8],
        value: Place,
        has_moved: bool,
        options: &PutOptions<'_>,
    ) -> Result<()> {
        let given = &options.secondary_keys;
        for &(name, secondary) in given {
            if secondary.is_some() && self.find_index(tx, name)?.is_none() {
                let (root, made) = (self.lock(tx)?, self.tied(tx, KvSecondary::default())?);
                let pointer = root.at(|root| &root.indexes).insert(tx, name, Ptr::null())?;
                tx.point(pointer, made)?;
            }
        }
        for (name, index) in self.indexes(tx)? {
            let mut given = given.iter().filter(|it| it.0 == name).map(|it| it.1);
            if given.clone().next().is_some() {
                index.retain(tx, key, |old| given.clone().any(|new| new == Some(old)))?;
                given.try_for_each(|new| {
                    new.map_or(Ok(()), |new| index.insert(tx, key, new, value))
                })?;
            } else if has_moved {
                let kept = index.keys_of(tx, key)?;
                kept.iter().try_for_each(|secondary| index.insert(tx, key, secondary, value))?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_from_indexes(self, tx: &mut WriteTx, key: &[u8]) -> Result<()> {
        if self.root(tx)?.indexes.is_empty() {
            return Ok(());
        }
        self.indexes(tx)?.into_iter().try_for_each(|(_, index)| index.retain(tx, key, |_| false))
    }
}
