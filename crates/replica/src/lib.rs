//! Node replication: a sequential structure, used by many threads as if one at a time.
//!
//! The structure has a copy, a *replica*, for each NUMA node. Updates go through a shared log, and
//! every replica applies them in its order. A read uses its own replica, and writes to no memory
//! that another thread does unless that replica has fallen behind. Every operation is linearizable.
//!
//! ```
//! use perdure_replica::{Config, Replicated, Sequential};
//!
//! struct Counter(u64);
//!
//! impl Sequential for Counter {
//!     type Update = u64;
//!     type Outcome = u64;
//!
//!     fn apply(&mut self, amount: &u64) -> u64 {
//!         self.0 += amount;
//!         self.0
//!     }
//! }
//!
//! let config = Config::new(2, 1).waiting_by(std::thread::yield_now);
//! let counter = Replicated::new(config, |_replica| Counter(0));
//! std::thread::scope(|scope| {
//!     for replica in 0..2 {
//!         let mut handle = counter.join(replica).unwrap();
//!         scope.spawn(move || (0..1000).for_each(|_| _ = handle.update(1)));
//!     }
//! });
//! assert_eq!(counter.join(0).unwrap().read(|counter| counter.0), 2000);
//! ```
//!
//! Updates that commute can go through several logs at once: see [`Partitioned`].
//!
//! # What can go wrong
//!
//! - Replicas must start equal, and [`Sequential::apply`] must depend on nothing but its arguments.
//!   Otherwise they drift apart, and nothing notices.
//! - Every update is applied once for each replica, by any thread. Updates do not scale with nodes.
//! - Waiting is by spinning, unless you [say otherwise](Config::waiting_by). A thread that is stopped
//!   inside an operation holds the others up. One that is merely idle does not.
//! - Using the structure from within one of its own operations can wait for ever.
//! - If an update panics, so does every later operation that needs it.

#![no_std]
#![deny(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;

mod config;
#[allow(unsafe_code)]
mod lock;
#[allow(unsafe_code)]
mod log;
mod partitioned;
mod protocol;
mod replicated;

// The tests build the modules above a second time, on a scheduler's atomics.
use core::sync::atomic;

pub use config::{Config, Partition, Sequential};
pub use partitioned::{Partitioned, PartitionedHandle};
pub use replicated::{Handle, Replicated};
