//! Files, which get their blocks before a mapping can store to them.

use crate::errors::failed;
use crate::mapping::{HUGE_PAGE_BYTES, Map};
use perdure_engine::Result;
use perdure_engine::platform::{File, Mapping, Sharing, copy_by_reading};
use rustix::fs::{FallocateFlags, SeekFrom, copy_file_range, fallocate, seek};
use rustix::io::{Errno, retry_on_intr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{any::Any, fs, io, path::Path, sync::Arc};

pub(crate) struct LinuxFile {
    pub file: fs::File,
    pub path: Arc<Path>,
    /// Whether the file system maps persistent memory directly.
    pub is_dax: bool,
    /// `ulimit -f`, as it was at the first write.
    pub size_limit: std::cell::OnceCell<Option<u64>>,
    /// Whether it lies on tmpfs, where even reading a hole through a mapping takes a page.
    pub is_in_memory: bool,
    pub is_writable: bool,
}

impl LinuxFile {
    fn status(&self) -> Result<fs::Metadata> {
        self.file.metadata().map_err(|error| failed("examine", &self.path, error))
    }

    /// A write past `ulimit -f` raises a signal, even one within the file, so this comes first.
    fn check_size_limit(&self, doing: &str, end: u64) -> Result<()> {
        let limit = self
            .size_limit
            .get_or_init(|| rustix::process::getrlimit(rustix::process::Resource::Fsize).current);
        if limit.is_some_and(|limit| end > limit) {
            return Err(failed(doing, &self.path, Errno::FBIG));
        }
        Ok(())
    }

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

    /// Leaves the length alone, since the caller may lack the lock that guards it.
    fn fill_holes(&self, most: u64) -> Result<()> {
        let status = self.status()?;
        let end = status.len().min(most);
        if end == 0 || !has_holes(&status) {
            return Ok(());
        }
        match retry_on_intr(|| fallocate(&self.file, FallocateFlags::KEEP_SIZE, 0, end)) {
            Ok(()) | Err(Errno::OPNOTSUPP) => Ok(()),
            Err(error) => Err(failed("fill the holes in", &self.path, error)),
        }
    }
}

/// The descriptor of a file that this platform opened, and whether it maps persistent memory.
pub fn descriptor(file: &dyn File) -> Option<(BorrowedFd<'_>, bool)> {
    (file as &dyn Any).downcast_ref::<LinuxFile>().map(|it| (it.file.as_fd(), it.is_dax))
}

/// Tells a file from any other that is open or mapped.
pub fn inode(file: &dyn File) -> Result<u64> {
    let file = (file as &dyn Any).downcast_ref::<LinuxFile>();
    file.map_or(Ok(0), |file| Ok(file.status()?.ino()))
}

/// A file whose mappings take room only where they are touched. `name` is for messages.
pub fn plain_file(descriptor: OwnedFd, name: &str) -> Box<dyn File> {
    Box::new(LinuxFile {
        file: descriptor.into(),
        path: Path::new(name).into(),
        is_dax: false,
        size_limit: Default::default(),
        is_in_memory: false,
        is_writable: false,
    })
}

/// A copy of a store may have holes, and filling one through a mapping on a full disk is a signal.
fn has_holes(status: &fs::Metadata) -> bool {
    status.blocks() * 512 < status.len()
}

impl File for LinuxFile {
    fn length(&self) -> Result<u64> {
        let status = rustix::fs::fstat(&self.file);
        Ok(status.map_err(|error| failed("examine", &self.path, error))?.st_size as u64)
    }

    fn stored_bytes(&self) -> Result<u64> {
        self.status().map(|status| status.len().min(status.blocks() * 512))
    }

    fn reserve(&self, length: u64) -> Result<()> {
        let status = self.status()?;
        if length <= status.len() {
            return if has_holes(&status) { self.fill_holes(length) } else { Ok(()) };
        }
        self.check_size_limit("grow", length)?;
        let from = if has_holes(&status) { 0 } else { status.len() };
        self.allocate(from, length, status.len()).map_err(|error| {
            // Give back what was taken on the way, which may be the last of the disk.
            let _ = self.file.set_len(status.len());
            failed("grow", &self.path, error)
        })
    }

    /// In memory, a huge page costs a third of its 512 small ones and their faults, and spares
    /// random reads most of their misses in the TLB.
    fn reserve_to_fill(&self, length: u64) -> Result<()> {
        let (old, huge) = (self.length()?, HUGE_PAGE_BYTES as u64);
        let (first, end) = (old / huge * huge, length / huge * huge);
        if !self.is_in_memory || first >= end {
            return self.reserve(length);
        }
        self.check_size_limit("grow", length)?;
        // The kernel collapses only what has a page, and lies within the file.
        let has_room = rustix::fs::fstatvfs(&self.file).is_ok_and(|it| {
            it.f_blocks == 0 || it.f_bavail.saturating_mul(it.f_frsize) > length - first
        });
        if let Some(Ok(map)) = has_room.then(|| Map::new(self, end as usize, Sharing::Shared)) {
            let collapse = |start: u64| {
                self.file.write_all_at(&[0], start + huge - 1).is_ok()
                    && map.collapse(start as usize)
            };
            (first..end).step_by(HUGE_PAGE_BYTES).all(collapse);
        }
        self.reserve(length).inspect_err(|_| _ = self.file.set_len(old))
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
        self.check_size_limit("write", offset.saturating_add(bytes.len() as u64))?;
        self.file.write_all_at(bytes, offset).map_err(|error| failed("write", &self.path, error))
    }

    /// `copy_file_range` makes a reflink where the file system has them.
    fn copy_from(&self, source: &dyn File, length: u64) -> Result<()> {
        self.check_size_limit("write", length)?;
        let mut done = 0;
        while let Some(from) = (source as &dyn Any).downcast_ref::<Self>().filter(|_| done < length)
        {
            let (mut at, left) = (done, (length - done) as usize);
            match copy_file_range(&from.file, Some(&mut at), &self.file, Some(&mut done), left) {
                Ok(1..) | Err(Errno::INTR) => {}
                // If the failure is more than a lack of support, plain writes meet it too.
                Ok(0) | Err(_) => break,
            }
        }
        if done == length { Ok(()) } else { copy_by_reading(source, self, length) }
    }

    fn copy_with_holes(&self, source: &dyn File, length: u64) -> Result<()> {
        let from = (source as &dyn Any).downcast_ref::<Self>();
        let Some(from) = from.filter(|it| it.status().is_ok_and(|status| has_holes(&status)))
        else {
            return self.copy_from(source, length);
        };
        let (mut at, mut buffer) = (0, vec![0; 256 << 10]);
        while at < length {
            at = match seek(&from.file, SeekFrom::Data(at)) {
                Err(Errno::NXIO) => break,
                found => found.map_err(|error| failed("read", &from.path, error))?.min(length),
            };
            let wanted = buffer.len().min((length - at) as usize);
            let count = from.read_at(at, &mut buffer[..wanted])?;
            // Up to the next hole, so that scattered pages stay as small as they are.
            let hole = seek(&from.file, SeekFrom::Hole(at)).unwrap_or(length).max(at + 1);
            self.write_at(at, &buffer[..count.min((hole - at) as usize)])?;
            at = hole.min(at + wanted.max(1) as u64);
        }
        self.truncate(length)
    }

    fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|error| failed("sync", &self.path, error))
    }

    fn map(&self, length: usize, sharing: Sharing) -> Result<Box<dyn Mapping>> {
        if self.is_writable && sharing != Sharing::ReadOnly {
            // Private changes are written to the file after their commit, too late to refuse them.
            if sharing == Sharing::Private {
                self.check_size_limit("change", length as u64)?;
            }
            self.fill_holes(length as u64)?;
            return Ok(Box::new(Map::new(self, length, sharing)?));
        }
        let map = Map::new(self, length, sharing)?;
        if self.is_in_memory && has_holes(&self.status()?) {
            map.populate(self.length()? as usize)?;
        }
        Ok(Box::new(map))
    }
}
