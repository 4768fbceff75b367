//! `perdure fs mount`

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Mount {
    /// The volume
    name: String,
    /// An existing directory. Unmount it with Ctrl-C, `fusermount3 -u DIR` or `umount DIR`
    dir: PathBuf,
}

impl Mount {
    pub fn run(self, location: &Location) -> Outcome {
        let store = location.open_to_change()?;
        let mount = perdure_fuse::Mount {
            volume: perdure::native::volume(&store, &self.name)?,
            name: &self.name,
            store: &location.path()?,
            directory: &self.dir,
            warn: output::note,
        };
        perdure_fuse::serve(mount).map_err(Failure::new)
    }
}
