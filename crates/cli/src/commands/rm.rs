//! `perdure rm`

use crate::{failure::Outcome, location::Location};
use perdure::Error;

#[derive(clap::Args)]
pub struct Rm {
    /// The name to take away
    name: String,
    /// Take a directory away, with all the names in it
    #[arg(short, long)]
    recursive: bool,
}

impl Rm {
    pub fn run(self, location: &Location) -> Outcome {
        let name = &self.name;
        Ok(location.open_to_change()?.write(|tx| {
            // The top directory cannot go, with or without -r.
            if !self.recursive && !name.trim_matches('/').is_empty() && tx.is_directory(name)? {
                let message = format!("{name} is a directory: pass -r to remove it and its names");
                return Err(Error::other(message));
            }
            tx.remove_all(name)
        })?)
    }
}
