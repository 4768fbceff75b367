//! The library, used from one process.

mod btrees;
mod collections;
#[path = "../common/mod.rs"]
mod common;
mod copies;
mod deferred;
mod documents;
mod kv;
mod links;
mod migrations;
mod names;
mod objects;
mod packs;
mod pointers;
mod snapshots;
mod space;
mod suggestions;
mod surface;
mod transactions;
mod transfers;
#[path = "../common/twins.rs"]
mod twins;
mod types;
mod volumes;

use perdure::{ErrorKind, Result};

/// The message of an error that must be of this kind.
#[track_caller]
fn fails<T>(kind: ErrorKind, result: Result<T>) -> String {
    let Err(error) = result else { panic!("expected {kind:?}, but it succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}
