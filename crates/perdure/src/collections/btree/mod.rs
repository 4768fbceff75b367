//! The B+tree. Its algorithm sees keys as bytes and values as places, so one copy of it serves
//! every type, whether Rust or a schema describes it.
//!
//! Every node is a sorted list of entries. In a leaf an entry is a key and its value. Elsewhere it
//! is a child and a key that is at most the child's least, and above all keys of the child before.

mod change;
mod column;
mod cursor;
mod keys;
mod map;
mod node;
mod open;
mod run;
mod set;
mod verify;

pub(crate) use change::Writer;
pub(crate) use cursor::Stretch;
pub use cursor::{Entries, Reader};
pub use keys::MAX_KEY_BYTES;
pub use map::{BTreeMapIter, BTreeMapKeys, BTreeMapValues, PBTreeMap};
pub(crate) use node::NODE_BYTES;
pub(crate) use run::Run;
pub use set::{BTreeSetIter, PBTreeSet};
