//! Internal to Perdure: the engine's `Platform` on Linux.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod cache;
mod errors;
mod file;
#[allow(unsafe_code)]
mod mapping;
mod platform;
#[allow(unsafe_code)]
mod tokens;

pub use file::descriptor;
pub use platform::{Linux, Waiter};
