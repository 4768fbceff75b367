//! Bulk loading: puts into objects that nobody can see yet, and so need no log.

use super::{Kv, PutOptions};
use crate::{Error, Result, Store, WriteTx};

/// Fills the store that [`Kv::load`] makes. Its methods are those of [`Kv`].
pub struct Loader<'t> {
    tx: &'t mut WriteTx,
    kv: Kv,
}

impl Loader<'_> {
    /// See [`Kv::put`].
    #[inline]
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<bool> {
        self.kv.put(self.tx, key, value)
    }

    /// See [`Kv::put_with`].
    pub fn put_with(&mut self, key: &[u8], value: &[u8], options: &PutOptions<'_>) -> Result<bool> {
        self.kv.put_with(self.tx, key, value, options)
    }

    /// See [`Kv::put_from`].
    #[cfg(feature = "std")]
    pub fn put_from(
        &mut self,
        key: &[u8],
        reader: impl std::io::Read,
        options: &PutOptions<'_>,
    ) -> Result<bool> {
        self.kv.put_from(self.tx, key, reader, options)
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
            fill(&mut Loader { tx, kv }).map(|()| kv)
        };
        store.fill_and_publish(fill, |tx, kv| tx.bind_object(name, kv.0, replace))
    }
}
