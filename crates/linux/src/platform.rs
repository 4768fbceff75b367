//! A store's directory, and what kind of medium it lies on.

use crate::{FileTokens, Unforked, tokens::is_taken_in, unforked::FORKS};
use crate::{cache::Flusher, errors::failed, file::LinuxFile, mapping::Map};
use perdure_engine::platform::{File, Mapping, Medium, Open, Platform, Tokens};
use perdure_engine::{Error, ErrorKind, Result};
use perdure_format::{ObjectId, files};
use rustix::fs::{AtFlags, Dir, Mode, OFlags, StatxFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::time::{ClockId, clock_gettime};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU8, AtomicU64},
};
use std::{any::Any, fs, os::fd::AsFd, os::fd::OwnedFd, time::Duration};

const TMPFS_MAGIC: u32 = 0x0102_1994;
const RAMFS_MAGIC: u32 = 0x8584_58f6;

pub struct Linux {
    path: PathBuf,
    /// Everything is opened from here, so that a store that is moved or replaced is not mixed up
    /// with what takes its place.
    directory: OnceLock<Arc<OwnedFd>>,
    keeps_directory: bool,
    wanted: Option<Medium>,
    found: OnceLock<Medium>,
    flusher: OnceLock<Flusher>,
    waiter: Option<&'static dyn Waiter>,
}

/// How a language with a runtime of its own waits.
pub trait Waiter: Sync {
    fn sleep(&self, duration: Duration);
    fn is_interrupted(&self) -> bool;
}

impl Linux {
    /// `wanted` is the medium that the store must be on. tmpfs may stand in for pmem.
    pub fn new(path: &Path, wanted: Option<Medium>) -> Result<Self> {
        let kind = fs::metadata(path).map(|status| status.file_type());
        if kind.is_ok_and(|kind| kind.is_block_device() || kind.is_char_device()) {
            let message = format!(
                "{} is a device: put a file system on it (mounted with `-o dax`, or tmpfs bound to \
                 its node), and name a directory there",
                path.display()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let path = std::path::absolute(path).map_err(|error| failed("find", path, error))?;
        let (directory, found, flusher) = Default::default();
        Ok(Self { path, directory, keeps_directory: true, wanted, found, flusher, waiter: None })
    }

    pub fn waiting_by(self, waiter: Option<&'static dyn Waiter>) -> Self {
        Self { waiter, ..self }
    }

    /// For a library in a program that may close any descriptor. It finds the store by its path.
    pub fn keeping_no_descriptor(self) -> Self {
        Self { keeps_directory: false, ..self }
    }

    pub fn user() -> u32 {
        rustix::process::geteuid().as_raw()
    }

    pub fn group() -> u32 {
        rustix::process::getegid().as_raw()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether waiting must go through [`Platform::pause`], so that other threads can run.
    pub fn has_waiter(&self) -> bool {
        self.waiter.is_some()
    }

    fn directory(&self) -> Result<Arc<OwnedFd>> {
        if let Some(directory) = self.directory.get() {
            return Ok(directory.clone());
        }
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let opened = rustix::fs::open(&self.path, flags, Mode::empty());
        let opened = Arc::new(opened.map_err(|error| failed("open", &self.path, error))?);
        Ok(if self.keeps_directory {
            self.directory.get_or_init(|| opened).clone()
        } else {
            opened
        })
    }

    pub fn open_at(&self, path: &str, flags: OFlags) -> Result<fs::File> {
        let (directory, name) = (self.directory()?, if path.is_empty() { "." } else { path });
        // Without `NONBLOCK`, a FIFO in the place of a file would make this wait for ever.
        let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let opened =
            retry_on_intr(|| rustix::fs::openat(&directory, name, flags, Mode::from(0o666)));
        opened.map(fs::File::from).map_err(|error| failed("open", &self.path.join(path), error))
    }

    fn open_file(&self, path: &str, how: Open) -> Result<LinuxFile> {
        let flags = match how {
            Open::Read => OFlags::RDONLY,
            Open::Write => OFlags::RDWR,
            Open::Create => OFlags::RDWR | OFlags::CREATE,
        };
        Ok(self.wrap(self.open_at(path, flags)?, path, how))
    }

    /// A file of the store that another process opened.
    pub fn adopt(&self, file: fs::File, path: &str, how: Open) -> Box<dyn File> {
        Box::new(self.wrap(file, path, how))
    }

    pub fn tokens_in(&self, path: &str, flags: OFlags) -> Result<FileTokens> {
        let file = Unforked::open(|| self.open_at(path, flags).map(OwnedFd::from))?;
        Ok(FileTokens::new(file, self.path.join(path)))
    }

    fn wrap(&self, file: fs::File, path: &str, how: Open) -> LinuxFile {
        LinuxFile {
            size_limit: Default::default(),
            file,
            path: self.path.join(path).into(),
            is_dax: self.found.get() == Some(&Medium::Pmem),
            is_in_memory: self.found.get() == Some(&Medium::Memory),
            is_writable: how != Open::Read,
        }
    }

    /// What the file system really is, whatever it stands in for.
    pub fn found_medium(&self) -> Result<Medium> {
        if let Some(found) = self.found.get() {
            return Ok(*found);
        }
        let control = self.open_file(files::CONTROL, Open::Read)?;
        let system = rustix::fs::fstatfs(&control.file);
        let kind = system.map_err(|error| failed("examine", &self.path, error))?.f_type as u32;
        Ok(*self.found.get_or_init(|| match Map::is_dax(&control) {
            true => Medium::Pmem,
            false if matches!(kind, TMPFS_MAGIC | RAMFS_MAGIC) => Medium::Memory,
            false => Medium::Disk,
        }))
    }

    /// For a store whose directory only a daemon can see: what it found, and what it uses it as.
    pub fn told_of(self, found: Medium, used: Medium) -> Self {
        Self { found: found.into(), wanted: self.wanted.or(Some(used)), ..self }
    }

    /// Every ancestor is synced, since whoever made one may have died before doing so.
    fn make_store_directory(&self) -> Result<()> {
        if !self.path.exists()
            && self.path.extension().is_some_and(|it| it == "sock" || it == "socket")
        {
            let message = format!(
                "there is no daemon at {}: start `perdure serve`, or make that directory first if \
                 it is meant as a store",
                self.location()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        fs::create_dir_all(&self.path).map_err(|error| failed("create", &self.path, error))?;
        for ancestor in self.path.ancestors().skip(1) {
            // One that we may not read or sync is not one that we made.
            if let Err(error) = fs::File::open(ancestor).and_then(|directory| directory.sync_all())
                && matches!(Errno::from_io_error(&error), Some(Errno::IO | Errno::NOSPC))
            {
                return Err(failed("sync", ancestor, error));
            }
        }
        Ok(())
    }

    #[inline]
    fn flusher(&self) -> Flusher {
        *self.flusher.get_or_init(Flusher::detect)
    }
}

#[inline]
fn read_clock(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

impl Platform for Linux {
    fn location(&self) -> String {
        self.path.display().to_string()
    }

    fn medium(&self) -> Result<Medium> {
        let found = self.found_medium()?;
        if self.wanted.unwrap_or(found) == Medium::Pmem {
            // A child forked while another thread was finding this out would wait for it for ever.
            self.flusher();
        }
        match self.wanted {
            Some(Medium::Pmem) if found == Medium::Memory => Ok(Medium::Pmem),
            Some(Medium::Pmem) if found == Medium::Disk => Err(Error::new(
                ErrorKind::InvalidInput,
                format!(
                    "the store at {} is on disk, and only tmpfs can stand in for pmem",
                    self.location()
                ),
            )),
            Some(wanted) if wanted != found => Err(Error::new(
                ErrorKind::InvalidInput,
                format!(
                    "the store at {} is on {found}, not {wanted}: choose another place, or name \
                     no medium",
                    self.location()
                ),
            )),
            _ => Ok(found),
        }
    }

    fn make_directory(&self, path: &str) -> Result<()> {
        if path.is_empty() {
            return self.make_store_directory();
        }
        match rustix::fs::mkdirat(self.directory()?, path, Mode::from(0o777)) {
            Ok(()) | Err(Errno::EXIST) => Ok(()),
            Err(error) => Err(failed("create", &self.path.join(path), error)),
        }
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        let unreadable = |error| failed("list", &self.path.join(directory), error);
        let entries = Dir::new(self.open_at(directory, OFlags::RDONLY | OFlags::DIRECTORY)?);
        let mut names = Vec::new();
        for entry in entries.map_err(unreadable)? {
            names.push(entry.map_err(unreadable)?.file_name().to_string_lossy().into_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    fn open(&self, path: &str, how: Open) -> Result<Box<dyn File>> {
        Ok(Box::new(self.open_file(path, how)?))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let renamed = rustix::fs::renameat(self.directory()?, from, self.directory()?, to);
        renamed.map_err(|error| failed("rename", &self.path.join(from), error))
    }

    fn remove(&self, path: &str) -> Result<()> {
        let removed = rustix::fs::unlinkat(self.directory()?, path, AtFlags::empty());
        removed.map_err(|error| failed("remove", &self.path.join(path), error))
    }

    fn sync_directory(&self, path: &str) -> Result<()> {
        let synced = self.open_at(path, OFlags::RDONLY | OFlags::DIRECTORY)?.sync_all();
        synced.map_err(|error| failed("sync", &self.path.join(path), error))
    }

    fn sync_all_files(&self) -> Result<()> {
        let synced = rustix::fs::syncfs(self.open_at("", OFlags::RDONLY | OFlags::DIRECTORY)?);
        synced.map_err(|error| failed("sync", &self.path, error))
    }

    fn anonymous(&self, length: usize) -> Result<Box<dyn Mapping>> {
        Ok(Box::new(Map::anonymous(length, &self.path)?))
    }

    fn flush(&self, bytes: &[u8]) {
        self.flusher().flush(bytes);
    }

    fn write_through(&self, to: &mut [[u8; 8]], from: &[[u8; 8]]) {
        self.flusher().write_through(to, from);
    }

    fn flush_shared(&self, bytes: &[AtomicU8]) {
        self.flusher().flush(bytes);
    }

    fn store_through(&self, to: &[AtomicU64], from: &[[u8; 8]]) {
        self.flusher().store_through(to, from);
    }

    fn fence(&self) {
        self.flusher().fence();
    }

    fn tokens(&self, writable: bool) -> Result<Box<dyn Tokens>> {
        let flags = if writable { OFlags::RDWR } else { OFlags::RDONLY };
        Ok(Box::new(self.tokens_in(files::CONTROL, flags)?))
    }

    /// It takes no lock, so a fork need not wait for it, nor it for a fork.
    fn is_taken(&self, token: u64) -> Result<bool> {
        let taken = is_taken_in(self.open_at(files::CONTROL, OFlags::RDONLY)?.as_fd(), token);
        taken.map_err(|error| failed("lock", &self.path.join(files::CONTROL), error))
    }

    fn keep_tokens(&self, tokens: Box<dyn Tokens>) -> Result<Box<dyn Send>> {
        match (&*tokens as &dyn Any).downcast_ref::<FileTokens>() {
            Some(tokens) => Ok(Box::new(tokens.keep()?)),
            None => Ok(Box::new(tokens)),
        }
    }

    fn is_locked(&self, path: &str) -> Result<bool> {
        self.tokens_in(path, OFlags::RDONLY)?.is_taken(0)
    }

    fn now_ns(&self) -> u64 {
        read_clock(ClockId::Monotonic)
    }

    fn wall_clock_ns(&self) -> i64 {
        let now = clock_gettime(ClockId::Realtime);
        now.tv_sec.saturating_mul(1_000_000_000).saturating_add(now.tv_nsec)
    }

    fn tick(&self) -> u64 {
        read_clock(ClockId::MonotonicCoarse)
    }

    fn pause(&self, duration_ns: u64) {
        match (duration_ns, self.waiter) {
            (0, _) => (0..8).for_each(|_| std::hint::spin_loop()),
            (_, Some(waiter)) => waiter.sleep(Duration::from_nanos(duration_ns)),
            (_, None) => std::thread::sleep(Duration::from_nanos(duration_ns)),
        }
    }

    fn is_interrupted(&self) -> bool {
        self.waiter.is_some_and(Waiter::is_interrupted)
    }

    fn random(&self) -> Result<u128> {
        let mut bytes = [0; 16];
        // A request of up to 256 bytes is never answered in part.
        retry_on_intr(|| {
            rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
        })
        .map_err(|error| failed("get random numbers for", &self.path, error))?;
        Ok(u128::from_le_bytes(bytes))
    }

    fn boot_id(&self) -> Result<u128> {
        let path = Path::new("/proc/sys/kernel/random/boot_id");
        let text = fs::read_to_string(path).unwrap_or_default();
        ObjectId::from_hex(&text.trim().replace('-', "")).map(ObjectId::bits).ok_or_else(|| {
            let message = format!("volatile objects need {}: mount /proc", path.display());
            Error::new(ErrorKind::Unsupported, message)
        })
    }

    fn mount_id(&self) -> Result<u128> {
        // `STATX_MNT_ID_UNIQUE`. Before Linux 6.8 there is only an ID that is used again.
        let wanted = StatxFlags::MNT_ID | StatxFlags::from_bits_retain(0x4000);
        let status = rustix::fs::statx(self.directory()?, "", AtFlags::EMPTY_PATH, wanted);
        Ok(status.map_or(0, |it| {
            u128::from(it.stx_mnt_id) << 64
                | u128::from(it.stx_dev_major) << 32
                | u128::from(it.stx_dev_minor)
        }))
    }

    fn process_id(&self) -> u64 {
        std::process::id().into()
    }

    fn forks(&self) -> &'static AtomicU64 {
        &FORKS
    }
}
