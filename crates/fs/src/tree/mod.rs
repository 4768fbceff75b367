//! The volume's structures, as sequential code that runs in a transaction.

pub(crate) mod blocks;
mod inodes;
mod leap;
pub(crate) mod names;
pub(crate) mod rights;
pub(crate) mod table;
pub(crate) mod users;
pub(crate) mod walk;

pub(crate) use inodes::untidy_slot;
