//! Files.

use crate::{errors::failed, mapping::Map};
use perdure_engine::Result;
use perdure_engine::platform::{File, Mapping, Sharing};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{Errno, retry_on_intr};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{fs, io, path::Path, sync::Arc};

pub(crate) struct LinuxFile {
    pub file: fs::File,
    pub path: Arc<Path>,
    /// Whether the file system maps persistent memory directly.
    pub is_dax: bool,
}

impl LinuxFile {
    /// Gives blocks to `from..to`, which has none.
    fn allocate(&self, from: u64, to: u64, length: u64) -> io::Result<()> {
        match retry_on_intr(|| fallocate(&self.file, FallocateFlags::empty(), from, to - from)) {
            Err(Errno::OPNOTSUPP) => {
                let zeros = vec![0; 1 << 16];
                (length..to).step_by(zeros.len()).try_for_each(|at| {
                    self.file.write_all_at(&zeros[..zeros.len().min((to - at) as usize)], at)
                })
            }
            other => Ok(other?),
        }
    }
}

/// Passing `ulimit -f` raises a signal, so the limit is looked at first.
fn check_size_limit(length: u64) -> Result<(), Errno> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    if limit.is_some_and(|limit| length > limit) { Err(Errno::FBIG) } else { Ok(()) }
}

impl File for LinuxFile {
    fn length(&self) -> Result<u64> {
        let status = rustix::fs::fstat(&self.file);
        Ok(status.map_err(|error| failed("examine", &self.path, error))?.st_size as u64)
    }

    fn reserve(&self, length: u64) -> Result<()> {
        let status = self.file.metadata().map_err(|error| failed("examine", &self.path, error))?;
        // A copy of a store may have holes, and a store into one on a full disk is a signal.
        let from = if status.blocks() * 512 < status.len() { 0 } else { status.len() };
        if from >= length {
            return Ok(());
        }
        check_size_limit(length).map_err(|error| failed("grow", &self.path, error))?;
        self.allocate(from, length, status.len()).map_err(|error| {
            // Give back what was taken on the way, which may be the last of the disk.
            let _ = self.file.set_len(status.len());
            failed("grow", &self.path, error)
        })
    }

    fn truncate(&self, length: u64) -> Result<()> {
        self.file.set_len(length).map_err(|error| failed("shorten", &self.path, error))
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < out.len() {
            match self.file.read_at(&mut out[done..], offset + done as u64) {
                Ok(0) => break,
                Ok(count) => done += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(failed("read", &self.path, error)),
            }
        }
        Ok(done)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset).map_err(|error| failed("write", &self.path, error))
    }

    fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|error| failed("sync", &self.path, error))
    }

    fn map(&self, length: usize, sharing: Sharing) -> Result<Box<dyn Mapping>> {
        if sharing == Sharing::Shared {
            self.reserve(self.length()?.min(length as u64))?;
        }
        Ok(Box::new(Map::new(self, length, sharing)?))
    }
}
