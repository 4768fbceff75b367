//! WordNet as a typed graph, with one object per part of speech. Build it once, and any later
//! process searches it where it lies.
//!
//! WordNet 3.0 is the work of Princeton University, copyright 2006. It is read from Debian's
//! `wordnet-base`, which carries its licence.

#![forbid(unsafe_code)]

mod graph;
mod search;
mod source;

use perdure::{Error, ErrorKind, Options, ReadTx, Result, Store};
use std::process::ExitCode;

const USAGE: &str = "usage: wordnet [--store DIRECTORY] COMMAND
  build [SOURCE]   store Princeton University's WordNet, from /usr/share/wordnet by default
  path WORD WORD   print a shortest path from one word to the other
  count            count the stored nodes and edges
The store is target/wordnet by default.";

fn build(store: &str, source: &str) -> Result<String> {
    let parts = source::read(source)?;
    Store::open(store)?.write(|tx| graph::build(tx, &parts))?;
    read(store, graph::count)
}

fn read(store: &str, query: impl FnOnce(&ReadTx) -> Result<String>) -> Result<String> {
    let not_built = || Error::other(format!("{store} holds no WordNet: run `wordnet build` first"));
    match Options::new().create(false).open(store) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(not_built()),
        store => {
            store?.read(|tx| if tx.exists(graph::HOME)? { query(tx) } else { Err(not_built()) })
        }
    }
}

fn run(arguments: &[&str]) -> Result<String> {
    let (store, command) = match arguments {
        ["--store", store, command @ ..] => (*store, command),
        command => ("target/wordnet", command),
    };
    match command {
        ["build"] => build(store, "/usr/share/wordnet"),
        ["build", source] => build(store, source),
        ["path", from, to] => read(store, |tx| search::path(tx, from, to)),
        ["count"] => read(store, graph::count),
        _ => Err(Error::other(USAGE)),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(lines) => println!("{lines}"),
        Err(error) => {
            eprintln!("wordnet: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
