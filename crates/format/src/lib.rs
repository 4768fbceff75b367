//! Internal to Perdure: the bytes on the medium. `docs/format.md` describes the same in prose.
//!
//! The bytes are stable, but this crate's interface is unstable: any release may change it. Depend
//! on `perdure-store` instead.
//!
//! Everything is little-endian and of fixed width, and nothing depends on the page size.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod atom;
pub mod checksum;
pub mod document;
pub mod files;
pub mod fot;
pub mod header;
pub mod heap;
mod id;
pub mod ledger;
pub mod log;
mod pointer;
pub mod schema;

pub use id::ObjectId;
pub use pointer::{MAX_OBJECT_BYTES, RawPointer};

/// The version of the store and object formats that this code reads and writes.
pub const VERSION: u32 = 1;

/// The 64-bit word at `at`, if `bytes` holds all of it.
#[inline]
pub fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The object ID at `at`, if `bytes` holds all of it.
#[inline]
pub fn id_at(bytes: &[u8], at: usize) -> Option<ObjectId> {
    Some(ObjectId::from_bytes(*bytes.get(at..)?.first_chunk()?))
}
