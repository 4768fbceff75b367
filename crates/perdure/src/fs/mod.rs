//! File-system volumes, from a program that links the library.
//!
//! A volume holds files and directories, which `perdure fs run` and `perdure fs mount` show to any
//! program. Its calls are outside transactions: each is atomic, and is seen at once by every process.
//! Whoever opens a volume is trusted with all of it, so modes and owners are not enforced here.
//!
//! ```
//! use perdure::fs::Volume;
//! use std::sync::atomic::Ordering::Relaxed;
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! let volume = Volume::create(&store, "/home")?;
//! volume.create_dir("notes")?;
//! volume.write("notes/today", b"buy milk")?;
//! volume.sync()?;
//!
//! // The file's own bytes, where they lie:
//! let mapping = volume.open_file("notes/today")?.map()?;
//! let (offset, bytes) = mapping.runs().next().unwrap();
//! assert_eq!((offset, bytes.len(), bytes[0].load(Relaxed)), (0, 8, b'b'));
//! # Ok::<(), perdure::Error>(())
//! ```

mod file;
mod past;

pub use file::{File, Mapping};
pub use past::VolumeSnapshot;

use crate::{Error, Result, Store};
use alloc::{sync::Arc, vec::Vec};
use core::fmt;
use perdure_fs::{Caller, Changes, Entry, Errno, Node, Place, Rename, Status, mode, open};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A volume that this process has open. Paths start at its root, with or without a `/`.
///
/// On disk, changes last through a power loss once [`sync`](Self::sync) has returned. Dropping the
/// volume and its files syncs too, but cannot report a failure.
#[derive(Clone)]
pub struct Volume(Arc<Attached>);

struct Attached {
    calls: perdure_fs::Volume,
    caller: Caller<'static>,
}

impl Drop for Attached {
    fn drop(&mut self) {
        if self.calls.has_unsynced() {
            let _ = self.calls.sync();
        }
    }
}

/// What a volume knows of a file.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Metadata {
    /// Its kind and permissions, as in `st_mode`.
    pub mode: u32,
    /// Its owner.
    pub uid: u32,
    /// Its group.
    pub gid: u32,
    /// How many names it has.
    pub links: u32,
    /// Its length.
    pub size_bytes: u64,
    /// When its contents last changed.
    pub modified: SystemTime,
}

impl Metadata {
    fn of(status: Status) -> Self {
        let Status { mode, uid, gid, links, size_bytes, modified_ns, .. } = status;
        let (start, span) =
            (SystemTime::UNIX_EPOCH, Duration::from_nanos(modified_ns.unsigned_abs()));
        let modified = if modified_ns < 0 { start - span } else { start + span };
        Self { mode, uid, gid, links, size_bytes, modified }
    }

    /// Whether it is a directory.
    pub fn is_dir(&self) -> bool {
        self.mode & mode::KIND == mode::DIRECTORY
    }

    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.mode & mode::KIND == mode::REGULAR
    }

    /// Whether it is a symbolic link.
    pub fn is_symlink(&self) -> bool {
        self.mode & mode::KIND == mode::SYMLINK
    }
}

fn place(root: Node, path: &Path, follows: bool) -> Place<'_> {
    Place { start: root, path: path.as_os_str().as_bytes(), follows }
}

fn failed(doing: &str, path: &Path) -> impl Fn(Errno) -> Error {
    move |errno| Error::from(errno).context(format_args!("cannot {doing} {path:?}"))
}

fn names_of(
    list: impl FnOnce(&mut dyn FnMut(Entry<'_>) -> bool) -> perdure_fs::Result<()>,
) -> perdure_fs::Result<Vec<OsString>> {
    let mut names = Vec::new();
    list(&mut |entry| {
        names.extend(
            (!matches!(entry.name, b"." | b"..")).then(|| OsStr::from_bytes(entry.name).into()),
        );
        true
    })?;
    names.sort_unstable();
    Ok(names)
}

/// Reads to the end of a file that was `size_bytes` long a moment ago.
fn read_all(
    size_bytes: u64,
    read_at: impl Fn(u64, &mut [u8]) -> perdure_fs::Result<usize>,
) -> perdure_fs::Result<Vec<u8>> {
    let (mut bytes, mut done) = (Vec::new(), 0);
    bytes.try_reserve_exact(size_bytes as usize + 1).map_err(|_| Errno::FBIG)?;
    loop {
        if done == bytes.len() {
            bytes.try_reserve(1).map_err(|_| Errno::FBIG)?;
            bytes.resize(bytes.capacity(), 0);
        }
        match read_at(done as u64, &mut bytes[done..])? {
            0 => break,
            count => done += count,
        }
    }
    bytes.truncate(done);
    Ok(bytes)
}

impl Volume {
    /// Makes an empty volume that this user owns, and gives it a name that is not taken.
    pub fn create(store: &Store, name: &str) -> Result<Self> {
        Self::make(store, name, false)
    }

    /// Like [`create`](Self::create), but takes the name from whatever has it.
    pub fn replace(store: &Store, name: &str) -> Result<Self> {
        Self::make(store, name, true)
    }

    fn make(store: &Store, name: &str, replaces: bool) -> Result<Self> {
        perdure_fs::Volume::check_store(crate::native::engine(store))?;
        store.write(|tx| {
            tx.check_bindable(name, replaces)?;
            let owner = (perdure_linux::Linux::user(), perdure_linux::Linux::group());
            let head = crate::volume::create(tx, owner, perdure_fs::DEFAULT_LANES)?;
            tx.bind_object(name, head, replaces)
        })?;
        Self::open(store, name)
    }

    /// Opens the volume that bears `name`. It takes the right to write to the store's directory,
    /// and a store that no daemon serves.
    pub fn open(store: &Store, name: &str) -> Result<Self> {
        let caller = Caller::trusted(perdure_linux::Linux::user(), perdure_linux::Linux::group());
        Ok(Self(Arc::new(Attached { calls: crate::volume::attach(store, name)?, caller })))
    }

    fn place<'p>(&self, path: &'p Path, follows: bool) -> Place<'p> {
        place(self.0.calls.root(), path, follows)
    }

    /// Of a symbolic link, it is the link's own.
    pub fn metadata(&self, path: impl AsRef<Path>) -> Result<Metadata> {
        let status = self.0.calls.status(&self.0.caller, self.place(path.as_ref(), false));
        status.map(Metadata::of).map_err(failed("find", path.as_ref()))
    }

    /// The names in a directory, in order, without `.` and `..`.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<OsString>> {
        let status = self.0.calls.status(&self.0.caller, self.place(path.as_ref(), true));
        let names = names_of(|each| self.0.calls.list(status?.node, 0, each));
        names.map_err(failed("list", path.as_ref()))
    }

    /// Makes a directory with mode 755. Its parent must exist.
    pub fn create_dir(&self, path: impl AsRef<Path>) -> Result<()> {
        let (place, bits) = (self.place(path.as_ref(), false), mode::DIRECTORY | 0o755);
        let made = self.0.calls.make(&self.0.caller, place, bits, 0);
        made.map(drop).map_err(failed("make", path.as_ref()))
    }

    /// Makes `path` a symbolic link to `target`.
    pub fn symlink(&self, target: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<()> {
        let (place, target) = (self.place(path.as_ref(), false), target.as_ref().as_os_str());
        let made = self.0.calls.symlink(&self.0.caller, place, target.as_bytes());
        made.map(drop).map_err(failed("make", path.as_ref()))
    }

    /// What a symbolic link holds.
    pub fn read_link(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let target = self.0.calls.read_link(&self.0.caller, self.place(path.as_ref(), false));
        Ok(OsString::from_vec(target.map_err(failed("read the link", path.as_ref()))?).into())
    }

    /// Sets the permission bits, as `chmod(2)` does.
    pub fn set_mode(&self, path: impl AsRef<Path>, bits: u32) -> Result<()> {
        let changes = Changes { mode: Some(bits & 0o7777), ..Changes::default() };
        let changed =
            self.0.calls.change(&self.0.caller, self.place(path.as_ref(), true), &changes);
        changed.map(drop).map_err(failed("change the mode of", path.as_ref()))
    }

    /// Renames atomically, and replaces what `to` names, as `rename(2)` does.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let [old, new] = [from.as_ref(), to.as_ref()].map(|path| self.place(path, false));
        let renamed = self.0.calls.rename(&self.0.caller, old, new, Rename::Replace);
        renamed.map_err(failed("rename", from.as_ref()))
    }

    /// Removes a file, a link or an empty directory. An open file lasts until it is dropped.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        let (Attached { calls, caller }, place) = (&*self.0, self.place(path.as_ref(), false));
        let removed = match calls.unlink(caller, place) {
            Err(Errno::ISDIR) => calls.remove_directory(caller, place),
            other => other,
        };
        removed.map_err(failed("remove", path.as_ref()))
    }

    /// Opens a regular file, to read and write.
    pub fn open_file(&self, path: impl AsRef<Path>) -> Result<File> {
        File::open(self, path.as_ref(), 0)
    }

    /// Makes a file with mode 644, or empties the one that is there, and opens it.
    pub fn create_file(&self, path: impl AsRef<Path>) -> Result<File> {
        File::open(self, path.as_ref(), open::CREATE | open::TRUNCATE)
    }

    /// A copy of a whole file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        self.open_file(path)?.read_all()
    }

    /// [`create_file`](Self::create_file), and a write. To replace a file atomically, write another
    /// and rename it.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        self.create_file(path)?.write_at(0, bytes)
    }

    /// Makes all that has been done to the volume, by any process, last through a power loss.
    pub fn sync(&self) -> Result<()> {
        self.0.calls.sync().map_err(|errno| Error::from(errno).context("cannot sync the volume"))
    }
}

impl fmt::Debug for Volume {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Volume({:?})", self.0.calls.parts().head)
    }
}
