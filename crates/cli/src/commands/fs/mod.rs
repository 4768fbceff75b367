//! `perdure fs`

mod create;
mod mount;
mod run;

use crate::{failure::Outcome, location::Location};

#[derive(clap::Args)]
pub struct Fs {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make an empty volume
    Create(create::Create),
    /// Serve a volume through FUSE, in the foreground until it is unmounted
    Mount(mount::Mount),
    /// Run a program that sees a volume in a directory, and serves its own file calls
    Run(run::Run),
}

impl Fs {
    pub fn run(self, location: &Location) -> Outcome {
        match self.command {
            Command::Create(command) => command.run(location),
            Command::Mount(command) => command.run(location),
            Command::Run(command) => command.run(location),
        }
    }
}
