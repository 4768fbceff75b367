//! Internal to Perdure: the library that `perdure fs run` preloads. It defines glibc's file calls
//! again: those on the volume run here, and the rest go on to glibc. `docs/fs-run.md` says what is
//! served. It is for glibc on x86-64, and is empty elsewhere.
//!
//! `calls` and `programs` hold the functions. They rest on `paths`, which tells where a path leads,
//! `descriptors`, which tells what a descriptor stands for, and `process`.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

#[macro_use]
mod interpose;

mod allocator;
mod calls;
mod descriptors;
mod paths;
mod pointer;
mod process;
mod programs;
