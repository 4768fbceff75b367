//! For the bindings: values whose types are known only at run time. None of it is stable.

#![allow(missing_docs)]

pub mod btree;
pub(crate) mod catalog;
mod collection;
mod describe;
pub mod hash_map;
mod keys;
mod transaction;
mod types;
pub mod vector;

pub use crate::migrate::DescribedMigration;
pub use crate::typed::item::{Item, Of};
pub use crate::typed::key::KeyForm;
pub use collection::{Collection, Entries, Entry};
pub use describe::{Describer, Parameter};
pub use transaction::Transaction;
pub use types::{Part, Type};

use crate::{Handle, ObjectId, ReadTx, Result, WriteTx};
use perdure_engine::{Scope, Session};
use perdure_format::RawPointer;

pub fn session(tx: &ReadTx) -> &Session {
    &tx.session
}

pub fn session_mut(tx: &mut WriteTx) -> &mut Session {
    &mut tx.session
}

/// The caller vouches that a `T` lies there.
pub fn handle<T>(object: ObjectId, offset: u64) -> Handle<T> {
    Handle::new(object, offset, false)
}

/// Runs a change of several steps, and dooms the transaction if it fails after the first.
#[inline]
pub fn whole<T>(tx: &mut WriteTx, change: impl FnOnce(&mut WriteTx) -> Result<T>) -> Result<T> {
    tx.whole(change)
}

/// The object and offset that a pointer leads to. Offset 0 is the object's root.
pub fn resolve(holder: Scope<'_>, pointer: RawPointer) -> Result<(Scope<'_>, u64)> {
    crate::typed::resolve(holder, pointer)
}
