//! Open files, and their bytes in place.

use super::{Metadata, Volume, failed, read_all};
use crate::Result;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU8;
use perdure_fs::{Handle, Mapped, Run, open};
use std::path::{Path, PathBuf};

/// An open file of a [`Volume`]. It stays the same file if it is renamed or removed. A forked
/// child can use it for as long as its parent keeps it open.
#[derive(Debug)]
pub struct File {
    volume: Volume,
    handle: Handle,
    /// As the process counted them when it opened the file.
    forks: u64,
    /// For messages.
    path: PathBuf,
}

/// A file's own bytes, as `mmap` would share them. They are atomics because any process may write
/// to the file meanwhile. What is cut from the file while this lasts turns to zeros.
#[derive(Debug)]
pub struct Mapping {
    file: File,
    runs: Vec<Run>,
}

impl File {
    pub(super) fn open(volume: &Volume, path: &Path, flags: u32) -> Result<Self> {
        let (place, flags) = (volume.place(path, true), flags | open::READ_WRITE);
        let opened = volume.0.calls.open(&volume.0.caller, place, flags, 0o644);
        let handle = opened.map_err(failed("open", path))?.handle;
        Ok(Self::new(volume, handle, path))
    }

    fn new(volume: &Volume, handle: Handle, path: &Path) -> Self {
        Self { volume: volume.clone(), handle, forks: volume.0.calls.forks(), path: path.into() }
    }

    fn calls(&self) -> &perdure_fs::Volume {
        &self.volume.0.calls
    }

    /// What the volume knows of it.
    pub fn metadata(&self) -> Result<Metadata> {
        let opened = self.calls().opened(self.handle).map_err(failed("examine", &self.path))?;
        Ok(Metadata::of(opened.status))
    }

    /// Fills `out` as far as the file goes, and says how many bytes that was.
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        self.calls().read(self.handle, Some(offset), out).map_err(failed("read", &self.path))
    }

    pub(super) fn read_all(&self) -> Result<Vec<u8>> {
        let read_at = |offset, out: &mut [u8]| self.calls().read(self.handle, Some(offset), out);
        read_all(self.metadata()?.size_bytes, read_at).map_err(failed("read", &self.path))
    }

    /// Writes all of `bytes`. Writing past the end leaves a hole.
    pub fn write_at(&self, mut offset: u64, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let written =
                self.calls().write(&self.volume.0.caller, self.handle, Some(offset), bytes);
            let count = written.map_err(failed("write", &self.path))?;
            (offset, bytes) = (offset + count as u64, &bytes[count..]);
        }
        Ok(())
    }

    /// Cuts the file, or adds a hole to it.
    pub fn set_len(&self, size_bytes: u64) -> Result<()> {
        let resized = self.calls().set_size(&self.volume.0.caller, self.handle, size_bytes);
        resized.map(drop).map_err(failed("resize", &self.path))
    }

    /// [`Volume::sync`], which also covers stores to a [`Mapping`] of this file.
    pub fn sync(&self) -> Result<()> {
        self.calls().sync_file(self.handle).map_err(failed("sync", &self.path))
    }

    /// Reaches the bytes that the file has now, with no copy. The mapping may outlive `self`.
    pub fn map(&self) -> Result<Mapping> {
        let mapped = self.calls().map(self.handle, 0, perdure_fs::MAX_FILE_BYTES, false);
        let Mapped { handle, mut runs, size_bytes } = mapped.map_err(failed("map", &self.path))?;
        if let Some(last) = runs.last_mut() {
            last.length_bytes = last.length_bytes.min(size_bytes - last.file_offset);
        }
        Ok(Mapping { file: Self::new(&self.volume, handle, &self.path), runs })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if self.forks == self.calls().forks() {
            // Should this fail, the handle goes with the process.
            let _ = self.calls().close(self.handle);
        }
    }
}

impl Mapping {
    /// Each stretch of bytes that lie together, with its offset in the file, in order. What they
    /// leave out was a hole. A file that was written alone and in order has few.
    pub fn runs(&self) -> impl Iterator<Item = (u64, &[AtomicU8])> {
        self.runs.iter().map(|run| {
            let bytes = self.file.calls().bytes(run.data_offset, run.length_bytes as usize);
            (run.file_offset, bytes.expect("a run was checked, and a volume never shrinks"))
        })
    }
}
