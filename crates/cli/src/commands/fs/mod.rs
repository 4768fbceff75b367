//! `perdure fs`

mod create;
mod mount;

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
}

impl Fs {
    pub fn run(self, location: &Location) -> Outcome {
        match self.command {
            Command::Create(command) => command.run(location),
            Command::Mount(command) => command.run(location),
        }
    }
}
