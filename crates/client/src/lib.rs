//! Internal to Perdure: a store as its daemon serves it.
//!
//! [`Remote`] is the engine's `Platform` behind a socket, and each session has a link of its own.
//! The daemon hands out descriptors and says who else has an object. Locks are then taken among
//! those, with no word to it ([`slot`]).

#![forbid(unsafe_code)]

pub mod frame;
pub mod gate;
mod line;
mod link;
mod remote;
pub mod slot;
mod tokens;
pub mod wire;

pub use remote::{Remote, open};
