//! `perdure mv`

use crate::failure::{Failure, Outcome};
use crate::location::Location;

#[derive(clap::Args)]
pub struct Mv {
    /// The name or directory to move
    old: String,
    /// Its full new name
    new: String,
    /// Take NEW from any object that has it
    #[arg(long)]
    replace: bool,
}

impl Mv {
    pub fn run(self, location: &Location) -> Outcome {
        let moved = location.open_to_change()?.write(|tx| match self.replace {
            true => tx.rename_over(&self.old, &self.new),
            false => tx.rename(&self.old, &self.new),
        });
        moved.map_err(Failure::offering_replace)
    }
}
