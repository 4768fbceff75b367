//! The collections, and their iterators.
//!
//! A collection is read through a [`Ref`](crate::Ref) and changed through a
//! [`Handle`](crate::Handle), so its methods are listed with those. Its contents lie in its own
//! object, and are freed with it. Outside an object there are only empty ones.
//!
//! An iterator gives an error if the object is damaged, and then ends.

// Each kind's algorithms work on offsets and bytes, so that Rust types and the run-time types of
// `dynamic` share them.

#[macro_use]
pub(crate) mod common;
#[macro_use]
pub(crate) mod nodes;

pub(crate) mod btree;
pub(crate) mod deque;
pub(crate) mod hash_map;
mod hash_set;
pub(crate) mod rb_map;
pub(crate) mod vec;

pub use btree::{BTreeMapIter, BTreeMapKeys, BTreeMapValues, BTreeSetIter, PBTreeMap, PBTreeSet};
pub use deque::{DequeIter, PDeque};
pub use hash_map::{MapIter, MapKeys, MapValues, PMap};
pub use hash_set::{PSet, SetIter};
pub use rb_map::{PRbMap, RbMapIter, RbMapKeys, RbMapValues};
pub use vec::{PVec, VecIntoIter, VecIter};

use common::Allowance;
