//! System errors, in words that say what to do.

use perdure_engine::{Error, ErrorKind};
use rustix::io::Errno;
use std::{io, path::Path};

pub fn failed(doing: &str, path: &Path, error: impl Into<io::Error>) -> Error {
    let error = error.into();
    let (kind, advice) = match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => (ErrorKind::NotFound, ""),
        Some(Errno::ACCESS | Errno::PERM | Errno::ROFS) => (ErrorKind::PermissionDenied, ""),
        Some(Errno::NOSPC | Errno::DQUOT) => {
            (ErrorKind::NoSpace, "; free some space and try again")
        }
        Some(Errno::FBIG) => (ErrorKind::NoSpace, "; raise the limit on file size (`ulimit -f`)"),
        Some(Errno::MFILE) => (ErrorKind::Io, "; raise the limit on open files (`ulimit -n`)"),
        Some(Errno::NOTDIR) => (ErrorKind::InvalidInput, "; a store is a directory"),
        Some(Errno::NOMEM) => (
            ErrorKind::TooLarge,
            "; raise the limit on address space (`ulimit -v`) or on mappings (`vm.max_map_count`)",
        ),
        Some(Errno::NOLCK | Errno::NOSYS | Errno::OPNOTSUPP | Errno::NODEV) => (
            ErrorKind::Unsupported,
            "; a store needs a local file system that can lock and map files",
        ),
        _ => (ErrorKind::Io, ""),
    };
    Error::new(kind, format!("cannot {doing} {}: {error}{advice}", path.display()))
}
