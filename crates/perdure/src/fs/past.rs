//! A volume in a snapshot.

use super::{Metadata, failed, names_of, place, read_all};
use crate::{Result, Snapshot};
use alloc::vec::Vec;
use core::{fmt, marker::PhantomData};
use perdure_fs::{Caller, Image, Status};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const READER: Caller<'static> = Caller::trusted(0, 0);

/// A volume as a [`Snapshot`] has it. Its calls are those of [`Volume`](super::Volume) that read.
///
/// ```
/// use perdure::fs::{Volume, VolumeSnapshot};
/// # let directory = tempfile::tempdir().unwrap();
/// let store = perdure::Store::open(directory.path())?;
/// let volume = Volume::create(&store, "/home")?;
/// volume.write("plan", b"first draft")?;
/// let snapshot = store.snapshot()?;
/// volume.remove("plan")?;
/// assert_eq!(VolumeSnapshot::open(&snapshot, "/home")?.read("plan")?, b"first draft");
/// # Ok::<(), perdure::Error>(())
/// ```
pub struct VolumeSnapshot<'s> {
    image: Image,
    snapshot: PhantomData<&'s Snapshot>,
}

impl<'s> VolumeSnapshot<'s> {
    /// Opens the volume that bears `name` in the snapshot.
    pub fn open(snapshot: &'s Snapshot, name: &str) -> Result<Self> {
        Ok(Self {
            image: snapshot.volume_image(snapshot.volume_parts(name)?)?,
            snapshot: PhantomData,
        })
    }

    fn status(&self, path: &Path, follows: bool) -> perdure_fs::Result<Status> {
        self.image.status(&READER, place(self.image.root(), path, follows))
    }

    /// Of a symbolic link, it is the link's own.
    pub fn metadata(&self, path: impl AsRef<Path>) -> Result<Metadata> {
        self.status(path.as_ref(), false).map(Metadata::of).map_err(failed("find", path.as_ref()))
    }

    /// The names in a directory, in order, without `.` and `..`.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<OsString>> {
        let names = names_of(|each| self.image.list(self.status(path.as_ref(), true)?.node, each));
        names.map_err(failed("list", path.as_ref()))
    }

    /// What a symbolic link holds.
    pub fn read_link(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let target = self.image.read_link(&READER, place(self.image.root(), path.as_ref(), false));
        Ok(OsString::from_vec(target.map_err(failed("read the link", path.as_ref()))?).into())
    }

    /// A copy of a whole file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let read = self.status(path.as_ref(), true).and_then(|file| {
            read_all(file.size_bytes, |offset, out| self.image.read_at(file.node, offset, out))
        });
        read.map_err(failed("read", path.as_ref()))
    }
}

impl fmt::Debug for VolumeSnapshot<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("VolumeSnapshot")
    }
}
