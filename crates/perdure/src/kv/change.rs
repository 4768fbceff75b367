//! Putting and deleting.

use super::Kv;
use super::value::{Locked, More, Place};
use crate::{ErrorKind, Ptr, Ref, Result, WriteTx};
use alloc::vec::Vec;

/// Where a value goes, and how else it is found.
///
/// What the options leave unsaid stays as it was: a key that is there keeps its partition and its
/// secondary keys. So a program that knows nothing of those does no harm.
#[derive(Clone, Default, Debug)]
#[must_use]
pub struct PutOptions<'a> {
    pub(super) partition: Option<&'a str>,
    pub(super) secondary_keys: Vec<(&'a str, Option<&'a [u8]>)>,
}

impl<'a> PutOptions<'a> {
    /// What a plain [`put`](Kv::put) does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts the value in this [partition](Kv::partition), which is made if it is new.
    pub fn partition(self, name: &'a str) -> Self {
        Self { partition: Some(name), ..self }
    }

    /// Lets a secondary index, which is made if it is new, find the value by `key`. The keys that
    /// one put gives for an index replace those that the value had there.
    pub fn indexed(mut self, index: &'a str, key: &'a [u8]) -> Self {
        self.secondary_keys.push((index, Some(key)));
        self
    }

    /// Takes away the keys that the value had in a secondary index.
    pub fn unindexed(mut self, index: &'a str) -> Self {
        self.secondary_keys.push((index, None));
        self
    }
}

impl Kv {
    /// Sets a key's value, and says whether the key is new.
    #[inline]
    pub fn put(self, tx: &mut WriteTx, key: &[u8], value: &[u8]) -> Result<bool> {
        self.put_with(tx, key, value, &PutOptions::new())
    }

    /// [`put`](Self::put), with a partition or secondary keys.
    pub fn put_with(
        self,
        tx: &mut WriteTx,
        key: &[u8],
        value: &[u8],
        options: &PutOptions<'_>,
    ) -> Result<bool> {
        tx.whole(|tx| self.put_parts(tx, key, value, None, options))
    }

    /// [`put_with`](Self::put_with) of all that `reader` gives, holding at most 1 MiB in memory.
    ///
    /// The store is locked meanwhile. A transaction may run again, so open or rewind the reader
    /// inside it.
    #[cfg(feature = "std")]
    pub fn put_from(
        self,
        tx: &mut WriteTx,
        key: &[u8],
        mut reader: impl std::io::Read,
        options: &PutOptions<'_>,
    ) -> Result<bool> {
        use {super::value::LARGE_BYTES, std::io::Read};
        let unreadable = |error| {
            crate::Error::new(ErrorKind::Io, alloc::format!("cannot read the value: {error}"))
        };
        let mut start = Vec::new();
        reader.by_ref().take(LARGE_BYTES as u64).read_to_end(&mut start).map_err(unreadable)?;
        let mut more = |buffer: &mut [u8]| loop {
            match reader.read(buffer) {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                read => return read.map_err(unreadable),
            }
        };
        tx.whole(|tx| self.put_parts(tx, key, &start, Some(&mut more), options))
    }

    #[inline]
    fn put_parts(
        self,
        tx: &mut WriteTx,
        key: &[u8],
        value: &[u8],
        more: Option<More<'_>>,
        options: &PutOptions<'_>,
    ) -> Result<bool> {
        let chosen = options.partition.map(|name| self.partition(tx, name)).transpose()?;
        let root = self.lock(tx)?;
        let editor = &mut root.edit(tx)?;
        let (slot, is_new) = root.at(|root| &root.entries).writer().entry(editor, key)?;
        let read = Ref::<super::KvIndex>::new(editor.scope(), root.offset)?;
        let has_indexes = !read.indexes.is_empty() || !options.secondary_keys.is_empty();
        let (old, usual) = if is_new {
            (None, Place::of(read.at(|root| &root.data))?.object)
        } else {
            let place = Place::of(Ref::<Ptr<u8>>::new(editor.scope(), slot)?)?;
            editor.scope().prefetch_in(place.object, place.offset);
            Locked::at(tx, place).map(|old| (Some(old), old.partition))?
        };
        let partition = chosen.unwrap_or(usual);
        let (place, has_moved) = match old {
            Some(old) if partition == usual && old.overwrite(tx, value)? => (old.place, false),
            _ => {
                let place = self.store_value(tx, partition, value, more)?;
                place.store(&mut root.edit(tx)?, slot)?;
                old.map_or(Ok(()), |old| old.free(tx))?;
                (place, !is_new)
            }
        };
        if has_indexes {
            self.update_indexes(tx, key, place, has_moved, options)?;
        }
        Ok(is_new)
    }

    /// Removes a key, its value and its secondary keys, and says whether it was there.
    pub fn delete(self, tx: &mut WriteTx, key: &[u8]) -> Result<bool> {
        tx.whole(|tx| {
            let entries = self.lock(tx)?.at(|root| &root.entries);
            let Some(pointer) = tx.get(entries)?.get(key)? else { return Ok(false) };
            let place = Place::of(pointer)?;
            match Locked::at(tx, place) {
                // Its object was deleted, so only the key is left.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                value => value?.free(tx)?,
            }
            self.remove_from_indexes(tx, key)?;
            entries.remove(tx, key)
        })
    }
}
