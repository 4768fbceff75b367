//! The collections.

pub(crate) mod btree;
