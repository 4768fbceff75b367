//! The part of the chores that tests use too.

#![forbid(unsafe_code)]

pub mod install;
