//! The store, as the directory `/dev/store`. The library for Linux takes it for one on DAX memory, and
//! so shares objects, logs and locks with the kernel's own programs.

use super::paths::Target;
use super::{Request, Server};
use crate::errno::*;
use alloc::{format, string::String, vec::Vec};
use core::ops::Range;
use linux_raw_sys::general::*;
use perdure::{Error, ErrorKind};
use perdure_engine::platform::{Platform, Tokens};
use perdure_format::files;
use perdure_fs::{Lock, LockKind};
use perdure_runtime::kernel::abi::store::id_of;
use perdure_runtime::kernel::abi::{Description, Id};
use perdure_runtime::kernel::call;
use perdure_runtime::kernel::store::{Holder, Kernel, open_as};

pub const PATH: &str = "/dev/store";

pub struct StoreFile {
    pub id: Id,
    /// Of the control file, whose locks on single bytes are the engine's tokens.
    tokens: Option<Holder>,
}

fn errno(error: Error) -> Errno {
    match error.kind() {
        ErrorKind::NotFound => ENOENT,
        ErrorKind::InvalidInput => ENAMETOOLONG,
        ErrorKind::Unsupported => EXDEV,
        _ => error.into(),
    }
}

pub fn target(parts: &[&str]) -> Result<Target> {
    match *parts {
        [] => Ok(Target::Directory(PATH.into())),
        [name] if files::DIRECTORIES.contains(&name) => {
            Ok(Target::Directory(format!("{PATH}/{name}")))
        }
        [files::META | files::CONTROL | files::LEDGER] => Ok(Target::Store(parts[0].into())),
        [directory, _] if files::DIRECTORIES.contains(&directory) => {
            Ok(Target::Store(parts.join("/")))
        }
        _ => Err(ENOENT),
    }
}

pub fn describe(path: &str) -> Result<Description> {
    call::describe(open_as(path, None).map_err(errno)?.0).map_err(of_refusal)
}

pub fn list(directory: &str) -> Result<Vec<String>> {
    let directory = directory.strip_prefix(PATH).unwrap_or_default().trim_start_matches('/');
    let mut names = Kernel.list(directory).map_err(errno)?;
    names.extend(files::DIRECTORIES.into_iter().filter(|_| directory.is_empty()).map(String::from));
    Ok(names)
}

impl Server {
    /// The volume's head, which programs may read, and then its other objects.
    pub(super) fn guarded(&self) -> [Id; 4] {
        let parts = self.volume.parts();
        let [head, lines, blocks] =
            [parts.head, parts.lines, parts.blocks].map(|it| Id::from_bits(it.bits()));
        [head, lines, blocks, id_of(&files::companion(parts.head))]
    }

    fn check_unguarded(&self, path: &str, writes: bool) -> Result<()> {
        let is_guarded = self.guarded()[usize::from(!writes)..].contains(&id_of(path));
        if is_guarded { Err(EACCES) } else { Ok(()) }
    }

    /// The store cannot do without the files at its top.
    fn check_movable(&self, path: &str) -> Result<()> {
        if path.contains('/') { self.check_unguarded(path, true) } else { Err(EACCES) }
    }
}

impl Request<'_> {
    pub(super) fn open_in_store(&mut self, path: &str, flags: u32) -> Result<StoreFile> {
        self.server.check_unguarded(path, flags & (O_ACCMODE | O_TRUNC) != 0)?;
        let is_served = flags & (O_DIRECTORY | O_EXCL | O_TRUNC | O_APPEND) == 0;
        // A refused call must leave no new object behind.
        if !is_served && flags & O_CREAT != 0 {
            return Err(EINVAL);
        }
        let id = open_as(path, (flags & O_CREAT != 0).then_some(self.me().id)).map_err(errno)?.0;
        if !is_served {
            return Err(EINVAL);
        }
        Ok(StoreFile { id, tokens: (path == files::CONTROL).then(Holder::new).transpose()? })
    }

    pub(super) fn remove_from_store(&self, path: &str) -> Result<()> {
        self.server.check_movable(path)?;
        Kernel.remove(path).map_err(errno)
    }

    pub(super) fn rename_in_store(&self, from: &str, to: &str) -> Result<()> {
        self.server.check_movable(from)?;
        Kernel.rename(from, to).map_err(errno)
    }
}

impl StoreFile {
    /// One that has been removed is empty.
    pub fn describe(&self) -> Result<Description> {
        Ok(call::describe(self.id).unwrap_or(Description::data(0)))
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        Ok(call::read(self.id, offset, out).unwrap_or(0))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<usize> {
        call::write(self.id, offset, bytes).map(|()| bytes.len()).map_err(of_refusal)
    }

    pub fn resize(&self, length: u64) -> Result<()> {
        call::resize(self.id, length).map_err(of_refusal)
    }

    pub fn fill(&self, bytes: Range<u64>) -> Result<()> {
        call::fill(self.id, bytes).map_err(of_refusal)
    }

    fn tokens(&self, lock: Lock) -> Result<&Holder> {
        self.tokens.as_ref().filter(|_| lock.first == lock.last).ok_or(EINVAL)
    }

    pub fn set_token(&self, lock: Lock) -> Result<()> {
        match lock.kind {
            LockKind::Unlock => Ok(self.tokens(lock)?.release(lock.first)?),
            kind => self
                .tokens(lock)?
                .try_take(lock.first, kind == LockKind::Exclusive)?
                .then_some(())
                .ok_or(EAGAIN),
        }
    }

    pub fn test_token(&self, lock: Lock) -> Result<Option<Lock>> {
        let is_barred = self.tokens(lock)?.is_barred(lock.first, lock.kind == LockKind::Exclusive);
        Ok(is_barred.then_some(Lock { kind: LockKind::Exclusive, process_id: u32::MAX, ..lock }))
    }
}
