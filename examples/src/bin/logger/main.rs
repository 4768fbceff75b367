//! A logging service, and its client. The log is in objects that only the service may map.
//!
//! Clients need the right to read `/logger/gate`. One that logs through a stream also needs the
//! right to write that stream, as does the service. `docs/gates.md` says more.

#![forbid(unsafe_code)]

mod client;
mod journal;
mod service;

use perdure::{Error, Options, Result};
use std::process::ExitCode;

const GATE: &str = "/logger/gate";
/// Takes the text of one entry, and replies once that is committed.
const LOG: &str = "log";
/// Takes a pointer to a stream, each line of which becomes an entry.
const FOLLOW: &str = "follow";
/// Takes how many entries to skip, and replies with as many of the next as fit, one to a line.
const READ: &str = "read";

const USAGE: &str = "usage: logger STORE CONTEXT (serve | log TEXT | stream NAME | read)";

fn run(arguments: &[&str]) -> Result<()> {
    let [store, context, ref verb @ ..] = *arguments else { return Err(Error::other(USAGE)) };
    let open = || Options::new().context(context).open(store);
    match *verb {
        ["serve"] => service::serve(&open()?),
        ["log", text] => client::log(&open()?, text),
        ["stream", name] => client::stream_input(&open()?, name),
        ["read"] => client::print_entries(&open()?),
        _ => Err(Error::other(USAGE)),
    }
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let Err(error) = run(&Vec::from_iter(arguments.iter().map(String::as_str))) {
        eprintln!("logger: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
