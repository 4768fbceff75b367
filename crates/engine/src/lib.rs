//! Internal to Perdure: objects, their heaps, locks, transactions and recovery, over a
//! [`Platform`].
//!
//! This crate is unstable: any release may change any of it. Depend on `perdure-store` instead.
//!
//! A [`Store`] is what a process shares between its threads. A [`Session`] runs one transaction at
//! a time and keeps its mappings between them. A [`Scope`] reads one object and an [`Editor`]
//! changes one.

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("objects are used in place, which takes a 64-bit little-endian processor");

mod creation;
mod error;
mod fot;
mod heap;
mod lock;
mod log;
#[allow(unsafe_code)]
mod memory;
#[allow(unsafe_code)]
pub mod platform;
mod ranges;
pub mod served;
mod session;
mod snapshot;
mod store;
#[allow(unsafe_code)]
mod stored;
mod types;
#[allow(unsafe_code)]
mod view;

pub use error::{Error, ErrorKind, Result, if_found};
pub use fot::{Destination, Foreign, LateName};
pub use heap::{Allocation, Layout, Run, Survey};
pub use lock::{Holder, token};
pub use memory::{Frozen, Published, Region, Watched};
pub use platform::{Medium, Platform};
pub use session::{
    Claims, Collector, FindSource, Hold, Lane, Lifetime, Mode, NewObject, Session, Source,
    sweep_files,
};
pub use snapshot::{PinStatus, RawPin, sweep_snapshots};
pub use store::{Settings, Store};
pub use stored::{MAX_ALIGN, Stored};
pub use types::TypeSpec;
pub use view::{Editor, Scope, prefetch};
