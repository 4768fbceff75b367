//! Internal to Perdure: the engine's `Platform` on Linux.
//!
//! This crate is unstable: any release may change any of it. Depend on `perdure-store` instead.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod cache;
mod errors;
mod file;
#[allow(unsafe_code)]
pub mod futex;
#[allow(unsafe_code)]
mod mapping;
mod platform;
mod sealed;
pub mod sockets;
#[allow(unsafe_code)]
mod tokens;
#[allow(unsafe_code)]
mod unforked;

pub use errors::failed;
pub use file::{descriptor, inode, plain_file};
pub use mapping::map_flags;
pub use platform::{Linux, Waiter};
pub use sealed::{is_sealed, sealed_memory};
pub use tokens::FileTokens;
pub use unforked::Unforked;
