//! Data structures that live in *objects*. Their pointers stay valid in every process, after a
//! crash and on another machine, so nothing is parsed, loaded or copied.
//!
//! ```
//! use perdure::{PString, Persistent, Ptr, Store};
//!
//! #[derive(Persistent, Default)]
//! #[repr(C)]
//! struct City {
//!     name: PString,
//!     population: u64,
//!     twin: Ptr<City>,
//! }
//!
//! # let directory = tempfile::tempdir().unwrap();
//! # let path = directory.path();
//! let store = Store::open(path)?;
//! store.write(|tx| {
//!     let oslo = tx.create("/oslo", City { population: 717_710, ..City::default() })?;
//!     let vilnius = tx.create("/vilnius", City::default())?;
//!     vilnius.at(|city| &city.name).set(tx, "Vilnius")?;
//!     tx.point(oslo.at(|city| &city.twin), vilnius)
//! })?;
//!
//! // In any process, at any later time:
//! store.read(|tx| {
//!     let twin = tx.open::<City>("/oslo")?.follow(|city| &city.twin)?.unwrap();
//!     assert_eq!(twin.at(|city| &city.name).as_str()?, "Vilnius");
//!     Ok(())
//! })?;
//! # Ok::<(), perdure::Error>(())
//! ```
//!
//! A [`Ref`] reads a value in place and borrows its transaction. A [`Handle`] only names a value,
//! and is what changes take. A [`Ptr`] is how one value stores the place of another. For data
//! with no fixed type, see [`doc`].
//!
//! # What can go wrong
//!
//! - The closure given to [`Store::write`] runs again if it loses a deadlock. Keep other effects
//!   out of it.
//! - A transaction locks each object that it touches until it ends. A long one holds others up,
//!   and they give up after [`Options::timeout`]. Long reads belong in a [`Snapshot`].
//! - A handle or pointer to a value that was freed, or to an item of a [`PVec`] that has since
//!   grown or shrunk, may reach whatever took its place. That is memory-safe, but wrong, and writing through
//!   it can damage the object.
//! - Objects are mapped files. If another program truncates or overwrites one *while it is in
//!   use*, or the device fails to read a page of it, the process can get `SIGBUS` or see bytes
//!   change under a reference. Damage to a file that is not in use gives errors or wrong values,
//!   never undefined behaviour.
//! - A store belongs on a local file system. Machines that share one over a network do not see
//!   each other's locks.

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;
extern crate self as perdure;
#[cfg(feature = "std")]
extern crate std;

pub mod collections;
mod copy;
mod debug;
mod deferred;
pub mod doc;
#[doc(hidden)]
pub mod dynamic;
#[cfg(feature = "std")]
pub mod fs;
#[cfg(feature = "std")]
pub mod gate;
pub mod gc;
pub mod inspect;
pub mod kv;
mod migrate;
mod names;
#[doc(hidden)]
pub mod native;
mod options;
#[cfg(feature = "std")]
mod origins;
mod own;
mod pool;
#[cfg(feature = "std")]
pub mod security;
mod snapshot;
mod spelling;
mod store;
#[cfg(feature = "std")]
pub mod stream;
#[cfg(feature = "std")]
mod syncer;
pub mod table;
mod transaction;
mod typed;
mod volume;

pub use collections::{PBTreeMap, PBTreeSet, PDeque, PMap, PRbMap, PSet, PVec};
pub use copy::CopyOptions;
#[cfg(feature = "pack")]
pub use copy::{UnpackOptions, check_pack_start};
#[cfg(feature = "pack")]
#[doc(hidden)]
pub use copy::{shipment, transfer};
pub use gc::Hold;
pub use migrate::{Migrated, Migration, OldValue};
pub use names::NameEntry;
pub use options::Options;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use options::default_store;
pub use perdure_derive::Persistent;
pub use perdure_engine::{Error, ErrorKind, Lifetime, Medium, Result};
pub use perdure_format::ObjectId;
pub use snapshot::Snapshot;
pub use store::Store;
pub use transaction::{ReadTx, WriteTx};
pub use typed::{Field, Handle, Key, PBox, PBytes, PString, Persistent, Ptr, Ref};

/// What derived code needs. None of it is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::typed::describe::{Types, last_offset, variant};
    pub use crate::typed::owned::Owned;
    pub use alloc::vec::Vec;
    pub use perdure_engine::Stored;
    pub use perdure_format::schema::Shape;
}
