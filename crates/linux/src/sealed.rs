//! Memory to share with a process that is not trusted, which could otherwise cut it short.

use crate::errors::failed;
use perdure_engine::Result;
use rustix::fs::{MemfdFlags, SealFlags, memfd_create};
use rustix::io::Errno;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;

/// Zeroed memory to share, whose length nobody can change, and that only this user can open anew.
pub fn sealed_memory(name: &str, length: usize) -> Result<OwnedFd> {
    let make = || {
        let memory = memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&memory, length as u64)?;
        rustix::fs::fchmod(&memory, rustix::fs::Mode::RUSR)?;
        rustix::fs::fcntl_add_seals(
            &memory,
            SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL,
        )?;
        Ok::<_, Errno>(memory)
    };
    make().map_err(|error| failed("make", Path::new(name), error))
}

/// Whether it is memory of this length that nobody can shorten.
pub fn is_sealed(memory: BorrowedFd<'_>, length: usize) -> bool {
    rustix::fs::fcntl_get_seals(memory).is_ok_and(|seals| seals.contains(SealFlags::SHRINK))
        && rustix::fs::fstat(memory).is_ok_and(|status| status.st_size == length as i64)
}
