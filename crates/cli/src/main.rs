//! The `perdure` program. Each command has a file in `commands`; `docs/commands.md` describes them.

#![forbid(unsafe_code)]

mod commands;
mod failure;
mod location;
mod output;

use clap::Parser;
use failure::Failure;
use std::process::ExitCode;

/// Linked data that lives in objects: nothing to load, atomic to change, shared by every process.
#[derive(Parser)]
#[command(name = "perdure", version, after_help = CONVENTIONS)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    location: location::Location,
}

const CONVENTIONS: &str = "\
NAME is a path such as /data/cities, or `id:` and 32 hex digits.
POINTER is a JSON Pointer such as /cities/0/name; empty, it is the whole document.
Exit status 0 is success, 1 failure, 2 wrong usage. To see it work, run `perdure demo`.";

fn main() -> ExitCode {
    let Arguments { command, location } = Arguments::parse();
    let mut out = output::Output::new();
    match command.run(&location, &mut out).and_then(|()| out.flush()) {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(Failure::Message(message)) => {
            output::note(message);
            ExitCode::FAILURE
        }
    }
}
