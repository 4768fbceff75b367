//! Internal to Perdure: SQL over objects, through SQLite's virtual tables.
//!
//! `ffi` is the border with SQLite. Behind it, each connection has one `link` to a store, which maps
//! SQLite's transactions to Perdure's. `tables` has a kind of table for each kind of object, `query`
//! finds their rows, and `declare` makes and drops them.

#![deny(unsafe_code)]

mod catalog;
mod declare;
mod failure;
#[allow(unsafe_code)]
mod ffi;
mod joiner;
mod lexer;
mod link;
mod query;
mod readers;
mod settings;
mod shell;
mod tables;
mod versions;

pub use failure::{Failure, Outcome};
pub use ffi::{Connection, Statement, sqlite3_extension_init};
pub use lexer::split;
pub use perdure::table::raw::Cell;
pub use settings::Location;
pub use shell::{Listener, Shell};
