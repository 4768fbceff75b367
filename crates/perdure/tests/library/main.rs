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

fn used_bytes(store: &perdure::Store, id: perdure::ObjectId) -> u64 {
    let report = store.read(|tx| tx.inspect(id, 0)).unwrap();
    report.size_bytes - report.free_bytes
}
