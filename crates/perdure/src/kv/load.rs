//! Bulk loading: puts into objects that nobody can see yet, and so need no log. Ascending keys
//! are gathered, and enter the index a leaf at a time.

use super::value::{self, LARGE_BYTES};
use super::{Kv, PutOptions};
use crate::collections::btree::Run;
use crate::typed::key::KeyForm;
use crate::{Error, ObjectId, Result, Store, WriteTx};
use alloc::string::String;
use perdure_format::RawPointer;

/// Fills the store that [`Kv::load`] makes. Its methods are those of [`Kv`].
pub struct Loader<'t> {
    tx: &'t mut WriteTx,
    kv: Kv,
    /// Rising keys whose values are stored, and which the index lacks so far.
    run: Run,
    /// The name and object of the latest value's partition, and its entry in the index's table.
    partition: Option<(String, ObjectId, u64)>,
}

impl Loader<'_> {
    /// See [`Kv::put`].
    #[inline]
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<bool> {
        self.put_with(key, value, &PutOptions::new())
    }

    /// See [`Kv::put_with`].
    pub fn put_with(&mut self, key: &[u8], value: &[u8], options: &PutOptions<'_>) -> Result<bool> {
        let is_plain = value.len() < LARGE_BYTES && options.secondary_keys.is_empty();
        if !(self.run.admits(KeyForm::Bytes, key) && is_plain) {
            self.flush()?;
            return self.kv.put_with(self.tx, key, value, options);
        }
        let (partition, entry) = self.partition(options.partition.unwrap_or_default())?;
        let offset = value::allocate(&mut self.tx.session.edit(partition)?, value)?;
        self.run.push(key, 8).copy_from_slice(&RawPointer::new(entry, offset).0.to_le_bytes());
        if self.run.is_full() {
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
        self.run.admits(KeyForm::Bytes, key);
        self.flush()?;
        self.kv.put_from(self.tx, key, reader, options)
    }

    #[inline]
    fn partition(&mut self, name: &str) -> Result<(ObjectId, u64)> {
        if let Some((known, object, entry)) = &self.partition
            && known.bytes().eq(name.bytes())
        {
            return Ok((*object, *entry));
        }
        let object = self.kv.partition(self.tx, name)?;
        let entry = self.tx.session.edit(self.kv.0)?.pointer_to(object, 0, true)?.index();
        self.partition = Some((name.into(), object, entry));
        Ok((object, entry))
    }

    fn flush(&mut self) -> Result<()> {
        if self.run.is_empty() {
            return Ok(());
        }
        let index = self.kv.lock(self.tx)?.at(|root| &root.entries);
        index.change(self.tx, |editor| self.run.flush(editor, index.writer()))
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
            let mut loader = Loader { tx, kv, run: Run::default(), partition: None };
            fill(&mut loader)?;
            loader.flush()?;
            Ok(kv)
        };
        store.fill_and_publish(fill, |tx, kv| tx.bind_object(name, kv.0, replace))
    }
}
