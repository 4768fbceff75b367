//! Mappings that are not a transaction's objects. Each kind has its own rule for who may change it.

mod atomics;
mod exclusive;
mod frozen;
mod region;
mod watched;

#[cfg(feature = "interleave")]
pub use atomics::BEFORE_SHARED_ACCESS;
pub(crate) use atomics::{Atomics, Short, Word};
pub(crate) use exclusive::Exclusive;
pub use frozen::Frozen;
pub use region::Region;
pub use watched::{Published, Watched};
