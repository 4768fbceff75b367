//! `perdure cp`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use perdure::{CopyOptions, ErrorKind};

#[derive(clap::Args)]
pub struct Cp {
    /// The object or directory to copy
    name: String,
    /// The copy's full name
    new: String,
    /// Copy all that NAME reaches by ID too, and make the copies link to each other
    #[arg(long)]
    deep: bool,
    /// Take NEW from whatever has it. Only a directory replaces a directory, whose names all go
    #[arg(long)]
    replace: bool,
}

impl Cp {
    pub fn run(self, location: &Location) -> Outcome {
        let options = CopyOptions::new().deep(self.deep).replace(self.replace);
        match location.open_to_change()?.write(|tx| tx.copy(&self.name, &self.new, options)) {
            Ok(_) => Ok(()),
            Err(error)
                if error.kind() == ErrorKind::InvalidInput
                    && error.to_string().ends_with("a deep copy") =>
            {
                Err(Failure::new(format!("{error} with --deep")))
            }
            Err(error) => Err(Failure::offering_replace(error)),
        }
    }
}
