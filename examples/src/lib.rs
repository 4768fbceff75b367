//! Programs written on Perdure's public API are in `src/bin`. This library only makes the Rust in
//! the manuals run as doc tests.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/collections.md")]
struct Collections;

#[cfg(doctest)]
#[doc = include_str!("../../docs/migration.md")]
struct Migration;

#[cfg(doctest)]
#[doc = include_str!("../../docs/volumes.md")]
struct Volumes;

#[cfg(doctest)]
#[doc = include_str!("../../docs/gates.md")]
struct Gates;
