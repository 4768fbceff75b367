//! `perdure fs create`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use perdure::fs::Volume;

#[derive(clap::Args)]
pub struct Create {
    /// The volume's name
    name: String,
    /// Take NAME from whatever has it
    #[arg(long)]
    replace: bool,
}

impl Create {
    pub fn run(self, location: &Location) -> Outcome {
        let store = location.open_to_make(&self.name)?;
        let make = if self.replace { Volume::replace } else { Volume::create };
        make(&store, &self.name).map_err(Failure::offering_replace)?;
        Ok(())
    }
}
