//! Where the benchmarks keep their files.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use perdure::{Medium, Store};
use rustix::fs::{FlockOperation, flock, statfs, statvfs, syncfs};

const MEMORY_SETTING: &str = "PERDURE_BENCH_MEMORY";
const DEFAULT_MEMORY_DIR: &str = "/dev/shm";
const MEMORY_NEEDED_BYTES: u64 = 512 << 20;
const TMPFS_MAGIC: u32 = 0x0102_1994;
const RAMFS_MAGIC: u32 = 0x8584_58f6;
const SCRATCH_PREFIX: &str = "perdure-bench-scratch-";

/// `bench/` in Cargo's target directory, which holds inputs, results and disk scratch.
pub fn bench_dir() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let target_dir = program.parent().and_then(Path::parent);
    let dir = target_dir.context("no target directory")?.join("bench");
    fs::create_dir_all(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
    Ok(dir)
}

/// Where the workloads that are not about disks keep their files: `/dev/shm`, or the directory on a
/// tmpfs or a DAX file system that `PERDURE_BENCH_MEMORY` names.
pub fn memory_dir() -> Result<PathBuf> {
    let chosen = std::env::var_os(MEMORY_SETTING).filter(|dir| !dir.is_empty());
    let dir = PathBuf::from(chosen.unwrap_or(DEFAULT_MEMORY_DIR.into()));
    let way_out = || format!("cannot find {}: set {MEMORY_SETTING} to a directory", dir.display());
    dir.canonicalize().with_context(way_out)
}

/// The medium that contestants get when they ask for `wanted`. Perdure always flushes on real pmem,
/// so if [`memory_dir`] lies there, PMDK must too.
pub fn medium(wanted: Medium) -> Result<Medium> {
    let dir = memory_dir()?;
    if wanted != Medium::Memory || is_in_memory(&dir)? {
        return Ok(wanted);
    }
    let probe = OwnedDir::create_in(&dir)?;
    let found = Store::open(probe.subdirectory("store")?)?.medium();
    ensure!(
        found == Medium::Pmem,
        "{} is on a disk: set {MEMORY_SETTING} to a directory on tmpfs, or on a file system that \
         is mounted with `-o dax`",
        dir.display()
    );
    Ok(found)
}

/// One workload's room on disk and in memory, removed when this is dropped.
pub struct Scratch {
    disk: OwnedDir,
    memory: OwnedDir,
    /// Nothing is measured, so the directories need not be fit for that.
    is_trial: bool,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::create(false)
    }

    /// Room for what outlives one workload.
    pub fn another(&self) -> Result<Self> {
        Self::create(self.is_trial)
    }

    pub(crate) fn create(is_trial: bool) -> Result<Self> {
        Ok(Self {
            is_trial,
            disk: OwnedDir::create_in(&bench_dir()?)?,
            memory: OwnedDir::create_in(&memory_dir()?)?,
        })
    }

    /// A new, empty directory on a real disk.
    pub fn on_disk(&self, name: &str) -> Result<PathBuf> {
        ensure!(
            self.is_trial || !is_in_memory(&self.disk.path)?,
            "{} is in memory, where a sync costs nothing; \
             set CARGO_TARGET_DIR to a directory on a disk",
            bench_dir()?.display()
        );
        self.disk.subdirectory(name)
    }

    /// A new, empty directory from which programs may be run.
    pub fn for_programs(&self, name: &str) -> Result<PathBuf> {
        self.disk.subdirectory(name)
    }

    /// A new, empty directory in [`memory_dir`].
    pub fn in_memory(&self, name: &str) -> Result<PathBuf> {
        self.need_memory(MEMORY_NEEDED_BYTES)?;
        self.memory.subdirectory(name)
    }

    pub fn room(&self, name: &str, is_on_disk: bool) -> Result<PathBuf> {
        if is_on_disk { self.on_disk(name) } else { self.in_memory(name) }
    }

    /// Fails unless [`memory_dir`] has this much room.
    pub fn need_memory(&self, bytes: u64) -> Result<()> {
        let space = statvfs(&self.memory.path)?;
        ensure!(
            space.f_bavail * space.f_frsize >= bytes || self.is_trial,
            "{} must have {} MiB free (in Docker, pass --shm-size), \
             or a filter must leave this benchmark out",
            memory_dir()?.display(),
            bytes >> 20
        );
        Ok(())
    }
}

/// Makes or replaces a file, which no interruption leaves half written.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let partial_path = path.with_extension("partial");
    let write = || {
        let mut file = BufWriter::with_capacity(1 << 20, File::create(&partial_path)?);
        fill(&mut file)?;
        // Written back now, or that would happen in the middle of someone's round.
        file.into_inner()?.sync_all()?;
        fs::rename(&partial_path, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Leaves a directory empty, and its file system with nothing to write back for the next turn.
pub fn empty(dir: &Path) -> Result<()> {
    fs::remove_dir_all(dir)?;
    fs::create_dir(dir)?;
    Ok(syncfs(File::open(dir)?)?)
}

fn is_in_memory(path: &Path) -> Result<bool> {
    Ok([TMPFS_MAGIC, RAMFS_MAGIC].contains(&(statfs(path)?.f_type as u32)))
}

/// A directory that is locked while in use, so that a later run can tell when it was abandoned.
struct OwnedDir {
    path: PathBuf,
    _lock: File,
}

impl OwnedDir {
    fn create_in(parent: &Path) -> Result<Self> {
        let create = || {
            remove_abandoned(parent)?;
            // It takes its name only once locked, or another run could sweep it away.
            let name = format!("{SCRATCH_PREFIX}{:016x}", fastrand::u64(..));
            let (hidden, path) = (parent.join(format!(".{name}")), parent.join(name));
            fs::create_dir(&hidden)?;
            let _lock = lock(&hidden)?;
            fs::rename(&hidden, &path)?;
            anyhow::Ok(Self { path, _lock })
        };
        create().with_context(|| format!("cannot make a directory in {}", parent.display()))
    }

    fn subdirectory(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::create_dir(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }
}

impl Drop for OwnedDir {
    fn drop(&mut self) {
        remove_or_warn(&self.path);
    }
}

fn lock(dir: &Path) -> Result<File> {
    let file = File::open(dir)?;
    flock(&file, FlockOperation::NonBlockingLockExclusive)?;
    Ok(file)
}

/// Removes what interrupted runs left behind.
fn remove_abandoned(parent: &Path) -> Result<()> {
    for entry in fs::read_dir(parent)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX)
            && let Ok(_lock) = lock(&entry.path())
        {
            remove_or_warn(&entry.path());
        }
    }
    Ok(())
}

fn remove_or_warn(dir: &Path) {
    if let Err(error) = fs::remove_dir_all(dir) {
        eprintln!("bench: cannot remove {}: {error}", dir.display());
    }
}
