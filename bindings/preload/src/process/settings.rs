//! What `perdure fs run` says in the environment, as
//! `PERDURE_FS=PARTS;MEDIUM;SYNCER;LENGTH;DIRSTORE`, where `LENGTH` is that of `DIR`.
//!
//! That is version 1. A later one starts with its number and a colon, which no `PARTS` does, so that
//! this library refuses it.

use crate::paths::PATH_BYTES;
use crate::pointer::{Ptr, Text};
use perdure_engine::Medium;
use perdure_fs::Parts;
use std::path::{Path, PathBuf};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, str::FromStr, sync::OnceLock};

pub const VARIABLE: &[u8] = b"PERDURE_FS=";
const MAX_BYTES: usize = 2 * PATH_BYTES + 256;

pub struct Settings {
    /// The variable, with its name.
    pub whole: &'static [u8],
    /// Where the volume appears: absolute, with no links and no slash at the end.
    pub directory: &'static [u8],
    pub last_name: &'static [u8],
    /// The volume's `st_dev`.
    pub device: u64,
    pub parts: Parts,
    medium: &'static [u8],
    syncer: &'static [u8],
    store: &'static [u8],
}

/// It allocates nothing, since an allocator that is starting up may be the first to ask.
#[inline]
pub fn get() -> Option<&'static Settings> {
    static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
    SETTINGS.get_or_init(read).as_ref()
}

/// Whether the variable is set, but not in a form that this library knows.
pub fn is_foreign() -> bool {
    get().is_none() && variable(environment(), VARIABLE).is_some_and(|value| !value.is_empty())
}

pub fn environment() -> Ptr<Text> {
    // SAFETY: a copy of the pointer is read, as `getenv` does.
    Ptr::new(unsafe { libc::environ }.cast())
}

/// `name` ends in `=`. Shells have a `getenv` of their own, which is why that is not used.
pub fn variable<'a>(environment: Ptr<Text>, name: &[u8]) -> Option<&'a [u8]> {
    environment.texts().find_map(|entry| entry.bytes().strip_prefix(name))
}

pub fn parse<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

#[cold]
fn read() -> Option<Settings> {
    // Some programs write their title over the environment.
    static COPY: OnceLock<[u8; MAX_BYTES]> = OnceLock::new();
    let found = environment().texts().map(Text::bytes).find(|it| it.starts_with(VARIABLE))?;
    let copy = COPY.get_or_init(|| {
        let mut copy = [0; MAX_BYTES];
        copy.iter_mut().zip(found).for_each(|(to, from)| *to = *from);
        copy
    });
    let whole = copy.get(..found.len())?;
    let mut fields = whole[VARIABLE.len()..].splitn(5, |byte| *byte == b';');
    let (parts, medium, syncer) = (fields.next()?, fields.next()?, fields.next()?);
    let directory_bytes = parse(fields.next()?)?;
    let (directory, store) = fields.next()?.split_at_checked(directory_bytes)?;
    let last_name = directory.rsplit(|byte| *byte == b'/').next()?;
    // Linux counts the minor numbers of its diskless file systems up from 0, so stay far above.
    let hash = parts.iter().fold(0u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(*byte));
    let device = libc::makedev(0, 1 << 19 | hash & 0x7_ffff);
    let parts = parse(parts)?;
    Some(Settings { whole, directory, last_name, device, parts, medium, syncer, store })
}

impl Settings {
    pub fn medium(&self) -> Option<Medium> {
        let mut media = [Medium::Memory, Medium::Pmem, Medium::Disk].into_iter();
        media.find(|medium| medium.to_string().as_bytes() == self.medium)
    }

    /// A path under `/proc` that exists for as long as `fs run` has a sync still to come.
    pub fn syncer(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.syncer))
    }

    pub fn store(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.store))
    }

    pub fn control(&self) -> PathBuf {
        self.store().join("control")
    }
}
