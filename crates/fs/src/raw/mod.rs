//! Atomic batches of lines.
//!
//! An operation reads lines without locking them, noting the version of each, and keeps its changes
//! to itself ([`tx`]). To commit, it takes a *lane*, locks the lines that it changes, sees that what
//! it read is still so, logs the new lines, and stores them ([`commit`]). It never waits while it
//! holds a line, so nothing deadlocks. Whoever meets a dead holder's lock finishes the batch if its
//! log is whole, and otherwise has nothing to undo.
//!
//! On disk all that happens in a working copy, which [`disk`] takes to the object.

pub(crate) mod attach;
mod attempts;
mod commit;
mod data;
mod disk;
mod growth;
mod line;
pub(crate) mod log;
pub(crate) mod member;
pub(crate) mod pins;
mod space;
pub(crate) mod state;
mod tx;
mod wait;

pub(crate) use data::Data;
pub(crate) use line::set_bits;
pub(crate) use space::Area;
pub(crate) use tx::Tx;
use wait::Held;
