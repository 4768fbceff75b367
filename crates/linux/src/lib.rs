//! Internal to Perdure: the engine's `Platform` on Linux.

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
pub mod sockets;
#[allow(unsafe_code)]
mod tokens;
#[allow(unsafe_code)]
mod unforked;

pub use errors::failed;
pub use file::{descriptor, inode, is_sealed, plain_file, sealed_memory};
pub use platform::{Linux, Waiter};
pub use tokens::FileTokens;
pub use unforked::Unforked;
