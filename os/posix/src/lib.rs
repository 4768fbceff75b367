//! Internal to Perdure: unmodified Linux programs on our kernel. `docs/linux.md` is the manual.
//!
//! The kernel hands a program's system calls back to a handler in its own process, which is
//! `process`. That serves memory, threads, signals and time itself. For all that processes share, it
//! enters the gate of the `server`, which alone can reach the volume.

#![cfg(target_os = "none")]
#![no_std]
#![deny(unsafe_code)]

extern crate alloc;

mod board;
mod errno;
mod process;
mod server;
mod wire;

pub use process::run as run_process;
pub use server::{Settings, serve};

/// The name by which the server starts the program that calls [`run_process`].
pub const PROCESS_NAME: &str = "linux-process";
