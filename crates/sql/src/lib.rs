//! SQL over objects, through SQLite's virtual tables. Internal to Perdure.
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
mod lexer;
mod link;
mod query;
mod settings;
mod shell;
mod tables;

pub use failure::{Failure, Outcome};
pub use ffi::{Connection, Statement, sqlite3_extension_init};
pub use perdure::table::raw::Cell;
pub use settings::Location;
pub use shell::{Listener, Shell, split};
