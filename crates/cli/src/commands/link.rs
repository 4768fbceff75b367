//! `perdure link`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use perdure::{Error, ErrorKind, Result, WriteTx};

#[derive(clap::Args)]
pub struct Link {
    /// The document that gets the link
    name: String,
    /// Where the link goes, as for `set`
    pointer: String,
    /// The document that it leads to
    target: String,
    /// The value in that; left out, the whole document
    target_pointer: Option<String>,
    /// Link by name, to follow whatever bears TARGET later; otherwise by ID
    #[arg(long)]
    late: bool,
    /// With --late, accept a target that does not exist yet
    #[arg(long, requires = "late")]
    allow_missing: bool,
    /// With an empty POINTER, take NAME from any object that has it
    #[arg(long)]
    replace: bool,
}

impl Link {
    pub fn run(self, location: &Location) -> Outcome {
        let store = match self.allow_missing && self.makes_document() {
            true => location.open_to_make(&self.name)?,
            false => location.open_to_change()?,
        };
        store.write(|tx| self.link(tx)).map_err(Failure::offering_replace)
    }

    fn makes_document(&self) -> bool {
        self.pointer.is_empty() && !self.name.starts_with("id:")
    }

    fn link(&self, tx: &mut WriteTx) -> Result<()> {
        let Self { name, pointer, target, .. } = self;
        let target_pointer = self.target_pointer.as_deref().unwrap_or_default();
        if self.makes_document() && !self.replace && tx.exists(name)? {
            return Err(Error::new(ErrorKind::AlreadyExists, format!("{name} exists already")));
        }
        if !self.late {
            return tx.link(name, pointer, target, target_pointer);
        }
        tx.link_late(name, pointer, target, target_pointer)?;
        if self.allow_missing {
            return Ok(());
        }
        // Tried with the link in place, so that one which would lead to itself is refused too.
        match tx.document(target).and_then(|value| value.at(target_pointer)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::other(format!("{error} (pass --allow-missing to link to it anyway)")))
            }
            found => found.map(drop),
        }
    }
}
