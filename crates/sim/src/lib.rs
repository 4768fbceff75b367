//! Internal to Perdure: a simulated machine for the real engine to run on.
//!
//! This crate is unstable: any release may change any of it. Depend on `perdure-store` instead.
//!
//! A [`Machine`] holds one store directory in plain memory. Each [`Process`] on it is a
//! [`Platform`](perdure_engine::Platform), and can be killed or made to fail at any call. Before
//! every call the machine can note a [`CrashPoint`], which gives the [`Image`]s that a power loss
//! could leave. A new machine boots from an image. Everything is deterministic.
//!
//! | Change | Durable after | Until then, a power loss |
//! |---|---|---|
//! | `write_at`, or a mapped store on disk | `sync` of the file | keeps, drops or tears each unit |
//! | A mapped store on pmem | `flush`, then the same process's `fence` | does the same |
//! | Growth, truncation | `sync` of the file | keeps or drops each |
//! | Creation, removal, either half of a rename | `sync_directory` | keeps or drops each |
//!
//! A unit is one version of a 512-byte sector, which tears between any two bytes, or of a 64-byte
//! cache line, which tears between words. Tearing never harms bytes that were not being changed.
//! What a failed `sync` should have written stays visible, and no later one makes it durable.
//!
//! Mapped stores are found by comparing memory at each call. So a value that is overwritten before
//! the next call is never seen, and a private page counts as stored to only once it differs.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod buffer;
mod crash;
mod durable;
mod inode;
mod machine;
#[allow(unsafe_code)]
mod mapping;
mod platform;
mod world;

pub use crash::{CrashPoint, Effort, Fate, Image};
pub use machine::{Machine, Process};
pub use world::{Fault, Site};
