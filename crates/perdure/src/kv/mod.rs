//! A key-value store: an index object, in byte order, that points into data objects.
//!
//! ```
//! use perdure::kv::{Kv, PutOptions};
//!
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! let users = store.write(|tx| {
//!     let users = Kv::create(tx, "/users")?;
//!     users.put(tx, b"ada", b"likes engines")?;
//!     let options = PutOptions::new().partition("private").indexed("city", b"Oslo");
//!     users.put_with(tx, b"kari", b"likes skis", &options)?;
//!     Ok(users)
//! })?;
//! store.read(|tx| {
//!     assert_eq!(users.get(tx, b"ada")?, Some(&b"likes engines"[..]));
//!     let found = users.index(tx, "city")?.get(tx, b"Oslo")?.next().unwrap()?;
//!     assert_eq!((found.key(), found.value()?), (&b"kari"[..], &b"likes skis"[..]));
//!     Ok(())
//! })?;
//! # Ok::<(), perdure::Error>(())
//! ```

mod change;
mod load;
#[cfg(feature = "std")]
mod rights;
mod scan;
mod secondary;
mod text;
mod value;

pub use change::PutOptions;
pub use load::Loader;
pub use scan::{Entry, Scan};
pub use secondary::{Index, IndexEntry, IndexScan};
#[doc(hidden)]
pub use text::escaped;

use crate::typed::describe::spec;
use crate::{Error, ErrorKind, Handle, Lifetime, ObjectId, Persistent, Ptr, Ref, Result};
use crate::{PBTreeMap, PBytes, PString, ReadTx, WriteTx};
use alloc::{format, string::String, vec::Vec};
use secondary::KvSecondary;
use value::{KvData, Place};

/// The root of the index object. All the store's other objects are tied to that one, but for large
/// values, which are tied to their partitions.
#[derive(Persistent, Default)]
#[repr(C)]
struct KvIndex {
    entries: PBTreeMap<PBytes, Ptr<u8>>,
    /// The partition whose name is empty.
    data: Ptr<KvData>,
    partitions: PBTreeMap<PString, Ptr<KvData>>,
    indexes: PBTreeMap<PString, Ptr<KvSecondary>>,
}

/// Names a key-value store. Like a [`Handle`], it can be kept across transactions and threads.
///
/// Keys are any bytes, up to 256 MiB, and values any bytes, up to 1 TiB.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Kv(ObjectId);

impl Kv {
    /// Makes an empty store, and gives it a name that is not taken.
    pub fn create(tx: &mut WriteTx, name: &str) -> Result<Self> {
        tx.check_bindable(name, false)?;
        tx.whole(|tx| Self::unnamed(tx).and_then(|kv| tx.bind(name, kv.0).map(|()| kv)))
    }

    /// The store that bears `name`.
    pub fn open(tx: &ReadTx, name: &str) -> Result<Self> {
        let id = tx.lookup_or_suggest(name)?;
        if tx.session.scope(id)?.root_if(spec::<KvIndex>())?.is_none() {
            let message = format!("{name} is not a key-value store");
            return Err(Error::new(ErrorKind::TypeMismatch, message));
        }
        Ok(Self(id))
    }

    /// The store that bears `name`, which is made if nothing does.
    pub fn open_or_create(tx: &mut WriteTx, name: &str) -> Result<Self> {
        if tx.exists(name)? { Self::open(tx, name) } else { Self::create(tx, name) }
    }

    fn unnamed(tx: &mut WriteTx) -> Result<Self> {
        let kv = Self(tx.create_object(Lifetime::Persistent)?);
        let root = tx.set_root(kv.0, KvIndex::default())?;
        let data = kv.tied(tx, KvData::default())?;
        tx.point(root.at(|root| &root.data), data).map(|()| kv)
    }

    /// Makes an object that is deleted with the store.
    fn tied<T: Persistent>(self, tx: &mut WriteTx, root: T) -> Result<Handle<T>> {
        let id = tx.create_object(Lifetime::TiedTo(self.0))?;
        tx.set_root(id, root)
    }

    /// The index object. Deleting it deletes the whole store.
    pub fn object(self) -> ObjectId {
        self.0
    }

    #[inline]
    fn root(self, tx: &ReadTx) -> Result<Ref<'_, KvIndex>> {
        tx.root(self.0)
    }

    /// Locks the index for writing before it is read, so that two writers do not deadlock.
    #[inline]
    fn lock(self, tx: &mut WriteTx) -> Result<Handle<KvIndex>> {
        let root = tx.session.edit(self.0)?.scope().root_of(spec::<KvIndex>())?;
        Ok(Handle::new(self.0, root, false))
    }

    /// The number of keys.
    pub fn len(self, tx: &ReadTx) -> Result<usize> {
        Ok(self.root(tx)?.entries.len())
    }

    /// Whether it has no keys.
    pub fn is_empty(self, tx: &ReadTx) -> Result<bool> {
        Ok(self.len(tx)? == 0)
    }

    /// The value of a key, in place, if the key is there.
    #[inline]
    pub fn get<'t>(self, tx: &'t ReadTx, key: &[u8]) -> Result<Option<&'t [u8]>> {
        self.root(tx)?.at(|root| &root.entries).get(key)?.map(value::read).transpose()
    }

    /// Whether a key is there. Its value's object is not touched.
    pub fn contains_key(self, tx: &ReadTx, key: &[u8]) -> Result<bool> {
        self.root(tx)?.at(|root| &root.entries).contains_key(key)
    }

    /// The data object of a partition, which is made if it is new. The empty name is that of the
    /// partition that values go to unless a put [names another](PutOptions::partition).
    pub fn partition(self, tx: &mut WriteTx, name: &str) -> Result<ObjectId> {
        let root = self.lock(tx)?;
        let known = match name {
            "" => Some(tx.get(root)?.at(|root| &root.data)),
            _ => tx.get(root)?.at(|root| &root.partitions).get(name)?,
        };
        if let Some(pointer) = known {
            return Ok(Place::of(pointer)?.object);
        }
        tx.whole(|tx| {
            let data = self.tied(tx, KvData::default())?;
            tx.session.edit(data.object())?.set_apart()?;
            data.at(|data| &data.partition).set(tx, name)?;
            let pointer = root.at(|root| &root.partitions).insert(tx, name, Ptr::null())?;
            tx.point(pointer, data).map(|()| data.object())
        })
    }

    /// The name and data object of each partition, in order, without touching those objects.
    pub fn partitions(self, tx: &ReadTx) -> Result<Vec<(String, ObjectId)>> {
        let root = self.root(tx)?;
        let unnamed = (String::new(), Place::of(root.at(|root| &root.data))?.object);
        Ok([[unnamed].into(), objects(root.at(|root| &root.partitions))?].concat())
    }
}

fn objects<T: Persistent>(
    named: Ref<'_, PBTreeMap<PString, Ptr<T>>>,
) -> Result<Vec<(String, ObjectId)>> {
    let each =
        named.iter().map(|it| it.and_then(|(name, to)| Ok((name.into(), Place::of(to)?.object))));
    each.collect()
}
