//! File rights, which a large value's object takes from its partition.

use crate::{Error, ErrorKind, ObjectId, Result, WriteTx};
use alloc::format;
use perdure_engine::platform::Open;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

/// Call before the value is written.
pub(super) fn inherit(tx: &WriteTx, partition: ObjectId, large: ObjectId) -> Result<()> {
    let from = tx.session.open_file(partition, Open::Read)?;
    let to = tx.session.open_file(large, Open::Write)?;
    let both = perdure_linux::descriptor(&*from).zip(perdure_linux::descriptor(&*to));
    both.map_or(Ok(()), |(from, to)| copy(from.0, to.0)).map_err(|error| {
        let message = format!("cannot give a large value the rights of {partition:?}: {error}");
        Error::new(ErrorKind::Io, message)
    })
}

fn copy(from: BorrowedFd<'_>, to: BorrowedFd<'_>) -> io::Result<()> {
    let (wanted, file) = (File::from(from.try_clone_to_owned()?), to.try_clone_to_owned()?);
    let (wanted, file) = (wanted.metadata()?, File::from(file));
    let (now, mut mode) = (file.metadata()?, wanted.mode() & 0o666 | 0o600);
    if now.gid() != wanted.gid() && fchown(&file, None, Some(wanted.gid())).is_err() {
        // Another group gets no more than anyone does.
        mode &= !0o070 | mode << 3;
    }
    if now.mode() & 0o666 != mode {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    if now.uid() != wanted.uid() {
        // Only root may, and otherwise the writer is a fit owner.
        let _ = fchown(&file, Some(wanted.uid()), None);
    }
    Ok(())
}
