//! Tokens, as open-file-description locks on single bytes of a file.
//!
//! The kernel drops such a lock with the last descriptor of its description, whatever namespace
//! the process is in.

use crate::{Unforked, errors::failed, unforked::UnforkedMapping};
use perdure_engine::Result;
use perdure_engine::platform::Tokens;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, path::PathBuf};

pub struct FileTokens {
    file: Unforked,
    path: PathBuf,
}

impl FileTokens {
    /// `path` is for messages.
    pub fn new(file: Unforked, path: PathBuf) -> Self {
        Self { file, path }
    }

    fn call(&self, command: libc::c_int, kind: libc::c_int, token: u64) -> io::Result<libc::c_int> {
        call(self.file.get()?, command, kind, token)
    }

    /// A mapping refers to the description too, so the locks outlast the descriptor.
    pub(crate) fn keep(&self) -> Result<UnforkedMapping> {
        self.file.map().map_err(|error| failed("map", &self.path, error))
    }

    /// Whether another holder would keep this one from taking it.
    pub fn is_barred(&self, token: u64, exclusive: bool) -> Result<bool> {
        let found = self.call(libc::F_OFD_GETLK, lock_type(exclusive), token);
        found.map(|kind| kind != libc::F_UNLCK).map_err(|error| failed("lock", &self.path, error))
    }
}

/// Gives the type of lock that the call left in its argument.
fn call(
    file: BorrowedFd<'_>,
    command: libc::c_int,
    kind: libc::c_int,
    token: u64,
) -> io::Result<libc::c_int> {
    // SAFETY: all zeros is a valid `flock`.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    (lock.l_type, lock.l_whence) = (kind as _, libc::SEEK_SET as _);
    (lock.l_start, lock.l_len) = (token as _, 1);
    // SAFETY: both commands take a pointer to a `flock`, and the descriptor is ours.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type.into()),
    }
}

pub(crate) fn is_taken_in(file: BorrowedFd<'_>, token: u64) -> io::Result<bool> {
    call(file, libc::F_OFD_GETLK, libc::F_WRLCK, token).map(|kind| kind != libc::F_UNLCK)
}

fn lock_type(exclusive: bool) -> libc::c_int {
    if exclusive { libc::F_WRLCK } else { libc::F_RDLCK }
}

impl Tokens for FileTokens {
    fn try_take(&self, token: u64, exclusive: bool) -> Result<bool> {
        match self.call(libc::F_OFD_SETLK, lock_type(exclusive), token) {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                Ok(false)
            }
            Err(error) => Err(failed("lock", &self.path, error)),
        }
    }

    fn release(&self, token: u64) -> Result<()> {
        let released = self.call(libc::F_OFD_SETLK, libc::F_UNLCK, token);
        released.map(drop).map_err(|error| failed("unlock", &self.path, error))
    }

    fn is_taken(&self, token: u64) -> Result<bool> {
        self.is_barred(token, true)
    }
}
