//! Internal to Perdure: pools whose pointers are plain addresses, for code that knows nothing of us.
//!
//! This crate is unstable: any release may change any of it. Depend on `perdure-store` instead.
//!
//! `perdure::native` says what a pool stores. Here it is mapped at its addresses, and changed by
//! threads that bring their own locks. The pools that a process has open in one store share a
//! *space*, whose *keeper* is the one session that locks their objects.
//!
//! | Medium | The program's mapping | A transaction |
//! |---|---|---|
//! | memory, pmem | shared | saves old bytes in its thread's lane, under the keeper's lease |
//! | disk | private | keeps old bytes in memory, and has the keeper commit the new ones |
//!
//! Mutexes are taken in this order: a space's `opening`, a pool's heap, the keeper, the registry.

#![deny(unsafe_code)]

mod bounds;
mod debug;
mod disk;
mod draft;
#[allow(unsafe_code)]
mod faults;
mod gate;
mod grow;
mod heap;
mod keeper;
#[allow(unsafe_code)]
mod memory;
mod open;
mod piece;
mod pool;
mod registry;
mod run;
mod space;
mod strays;
mod transaction;
mod worker;

pub use memory::Span;
pub use open::Options;
pub use pool::Pool;
pub use worker::check_idle;

use perdure::{Error, ErrorKind};
use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

#[cold]
fn failed(doing: &str, error: impl Into<std::io::Error>) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {doing}: {}", error.into()))
}
