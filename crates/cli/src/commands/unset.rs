//! `perdure unset`

use crate::{failure::Outcome, location::Location};

#[derive(clap::Args)]
pub struct Unset {
    /// The document
    name: String,
    /// The value to remove from its list or map
    pointer: String,
}

impl Unset {
    pub fn run(self, location: &Location) -> Outcome {
        Ok(location.open_to_change()?.write(|tx| tx.unset(&self.name, &self.pointer))?)
    }
}
