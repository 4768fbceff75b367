//! The `perdure` program. Each command has a file in `commands`; `docs/commands.md` describes them.
//! As a library it is internal to Perdure.

#![forbid(unsafe_code)]

mod choice;
mod commands;
mod examples;
mod failure;
mod location;
mod output;

use clap::{CommandFactory, FromArgMatches, Parser};
use failure::Failure;
use std::{ffi::OsString, sync::OnceLock};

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

/// Parsing, `--help`, completions and the manual pages all come from this.
fn definition() -> clap::Command {
    examples::add(Arguments::command())
}

/// What starts the program again, where that is not simply the running executable.
static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

/// Runs the program, for whatever carries it, and gives its exit status. The first argument is its
/// name. This may end the process.
pub fn run(launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    LAUNCHER.get_or_init(|| launcher);
    perdure_remote::enable();
    let Arguments { command, location } =
        Arguments::from_arg_matches(&definition().get_matches_from(arguments))
            .unwrap_or_else(|error| error.exit());
    let mut out = output::Output::new();
    match command.run(&location, &mut out).and_then(|()| out.flush()) {
        Ok(()) | Err(Failure::ClosedPipe) => 0,
        Err(Failure::Status(status)) => status,
        Err(Failure::Message(message)) => {
            output::note(message);
            1
        }
    }
}
