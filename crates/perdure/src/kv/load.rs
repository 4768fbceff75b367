//! Bulk loading: puts into objects that nobody can see yet, and so need no log. Ascending keys
//! are gathered, and enter the index a leaf at a time.

use super::value::{self, LARGE_BYTES};
use super::{Kv, PutOptions};
use crate::{Error, ObjectId, Result, Store, WriteTx};
use alloc::{borrow::ToOwned, string::String, vec::Vec};
use perdure_format::RawPointer;

const RUN_KEYS: usize = 1024;
/// A longer key is put at once, which bounds the memory of a run.
const RUN_KEY_BYTES: usize = 1024;

/// Fills the store that [`Kv::load`] makes. Its methods are those of [`Kv`].
pub struct Loader<'t> {
    tx: &'t mut WriteTx,
    kv: Kv,
    greatest: Option<Vec<u8>>,
    run: Run,
}

/// Rising keys whose values are stored, and which the index lacks so far.
#[derive(Default)]
struct Run {
    /// The name and object of the values' partition.
    partition: Option<(String, ObjectId)>,
    keys: Vec<u8>,
    /// The length of each key, and the offset of its value.
    entries: Vec<(usize, u64)>,
}

impl Loader<'_> {
    /// See [`Kv::put`].
    #[inline]
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<bool> {
        self.put_with(key, value, &PutOptions::new())
    }

    /// See [`Kv::put_with`].
    pub fn put_with(&mut self, key: &[u8], value: &[u8], options: &PutOptions<'_>) -> Result<bool> {
        let is_small = key.len() <= RUN_KEY_BYTES && value.len() < LARGE_BYTES;
        if !(self.note(key) && is_small && options.secondary_keys.is_empty()) {
            self.flush()?;
            return self.kv.put_with(self.tx, key, value, options);
        }
        let partition = self.partition(options.partition.unwrap_or_default())?;
        let offset = value::allocate(&mut self.tx.session.edit(partition)?, value)?;
        self.run.keys.extend_from_slice(key);
        self.run.entries.push((key.len(), offset));
        if self.run.entries.len() == RUN_KEYS {
            self.flush()?;
        }
        Ok(true)
    }

    /// See [`Kv::put_from`].
    #[cfg(feature = "std")]
    pub fn put_from(
        &mut self,
        key: &[u8],
        reader: impl std::io::Read,
        options: &PutOptions<'_>,
    ) -> Result<bool> {
        self.note(key);
        self.flush()?;
        self.kv.put_from(self.tx, key, reader, options)
    }

    /// Says whether a key is above all that came before.
    #[inline]
    fn note(&mut self, key: &[u8]) -> bool {
        let is_greatest = self.greatest.as_deref().is_none_or(|greatest| key > greatest);
        if is_greatest {
            key.clone_into(self.greatest.get_or_insert_default());
        }
        is_greatest
    }

    /// Makes the run one of this partition.
    #[inline]
    fn partition(&mut self, name: &str) -> Result<ObjectId> {
        if let Some((known, object)) = &self.run.partition
            && known.bytes().eq(name.bytes())
        {
            return Ok(*object);
        }
        self.flush()?;
        let object = self.kv.partition(self.tx, name)?;
        Ok(self.run.partition.insert((name.into(), object)).1)
    }

    fn flush(&mut self) -> Result<()> {
        let Run { partition: Some((_, object)), keys, entries } = &mut self.run else {
            return Ok(());
        };
        let Some(&(_, first)) = entries.first() else { return Ok(()) };
        let index = self.kv.lock(self.tx)?.at(|root| &root.entries);
        index.change(self.tx, |editor| {
            let (entry, mut rest) = (editor.pointer_to(*object, first, true)?.index(), &keys[..]);
            let keys = Vec::from_iter(entries.iter().filter_map(|it| rest.split_off(..it.0)));
            let pointer = |it: &(usize, u64)| RawPointer::new(entry, it.1).0.to_le_bytes();
            let pointers = Vec::from_iter(entries.iter().map(pointer));
            index.writer().append(editor, &keys, pointers.as_flattened())
        })?;
        keys.clear();
        entries.clear();
        Ok(())
    }
}

impl Kv {
    /// Makes a new store from what `fill` puts, and gives it a name: all of it, or nothing. With
    /// `replace`, the name may be another object's.
    ///
    /// `fill` runs once, and no lock is held meanwhile. It takes no memory beyond the page cache.
    /// Keys may come in any order, but ascending ones are fastest and take the least space.
    pub fn load<E: From<Error>>(
        store: &Store,
        name: &str,
        replace: bool,
        fill: impl FnOnce(&mut Loader<'_>) -> Result<(), E>,
    ) -> Result<Self, E> {
        store.read(|tx| tx.check_bindable(name, replace))?;
        let fill = |tx: &mut WriteTx| {
            let kv = Self::unnamed(tx)?;
            let mut loader = Loader { tx, kv, greatest: None, run: Run::default() };
            fill(&mut loader)?;
            loader.flush()?;
            Ok(kv)
        };
        store.fill_and_publish(fill, |tx, kv| tx.bind_object(name, kv.0, replace))
    }
}
