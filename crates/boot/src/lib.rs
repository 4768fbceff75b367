//! Internal to Perdure: `perdure boot`. It carries a store's objects onto an NVDIMM's image, runs our
//! kernel on that in QEMU, and brings back what was committed there.

#![deny(unsafe_code)]

mod console;
mod harbour;
mod image;
mod kernel;
mod manifest;
#[allow(unsafe_code)]
mod orphan;
mod qemu;
mod root;

pub use harbour::{Arrival, Harbour};
pub use kernel::Kernel;
pub use perdure_abi::bundle::Item;
pub use qemu::Machine;
pub use root::copy_in;

use perdure::{Error, ErrorKind, Result};
use std::{io, path::Path};

/// Adds what was being done to which file.
trait Doing<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let is_full = error.kind() == io::ErrorKind::StorageFull;
            let kind = if is_full { ErrorKind::NoSpace } else { ErrorKind::Io };
            Error::new(kind, format!("cannot {verb} {}: {error}", path.display()))
        })
    }
}
