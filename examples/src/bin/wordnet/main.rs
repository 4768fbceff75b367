//! WordNet as a typed graph, with one object per part of speech. Build it once, and any later
//! process searches it where it lies, on Linux or on our kernel.
//!
//! WordNet 3.0 is the work of Princeton University, copyright 2006. It is read from Debian's
//! `wordnet-base`, which carries its licence.

#![cfg_attr(target_os = "none", no_std)]
#![no_main]
#![forbid(unsafe_code)]

extern crate alloc;

#[cfg(target_os = "linux")]
mod build;
mod graph;
mod search;
#[cfg(target_os = "linux")]
mod source;

use alloc::{format, string::String};
use perdure::{Error, ErrorKind, ReadTx, Result, Store};

const USAGE: &str = "usage: wordnet [--store DIRECTORY] COMMAND
  build [SOURCE]   store Princeton University's WordNet, from /usr/share/wordnet by default
  path WORD WORD   print a shortest path from one word to the other
  count            count the stored nodes and edges
The store is target/wordnet by default. On our kernel it is the one that was booted.";

#[cfg(target_os = "linux")]
fn build(store: &str, source: &str) -> Result<String> {
    let parts = source::read(source)?;
    Store::open(store)?.write(|tx| build::build(tx, &parts))?;
    read(store, graph::count)
}

#[cfg(target_os = "linux")]
fn open(store: &str) -> Result<Store> {
    perdure::Options::new().create(false).open(store)
}

#[cfg(target_os = "none")]
fn build(_: &str, _: &str) -> Result<String> {
    Err(Error::other("WordNet's files are on Linux: build it there"))
}

#[cfg(target_os = "none")]
fn open(_: &str) -> Result<Store> {
    perdure_runtime::store()
}

fn read(store: &str, query: impl FnOnce(&ReadTx) -> Result<String>) -> Result<String> {
    let not_built = || Error::other(format!("{store} holds no WordNet: run `wordnet build` first"));
    match open(store) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(not_built()),
        store => {
            store?.read(|tx| if tx.exists(graph::HOME)? { query(tx) } else { Err(not_built()) })
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    let (store, command) = match arguments {
        ["--store", store, command @ ..] => (*store, command),
        command => ("target/wordnet", command),
    };
    let lines = match command {
        ["build"] => build(store, "/usr/share/wordnet"),
        ["build", source] => build(store, source),
        ["path", from, to] => read(store, |tx| search::path(tx, from, to)),
        ["count"] => read(store, graph::count),
        _ => Err(Error::other(USAGE)),
    };
    perdure_runtime::println!("{}", lines?);
    Ok(())
}

perdure_runtime::main!(run);
