//! The working directory.
//!
//! While it is in the volume, the kernel's is a stand-in that has been removed, so a relative path
//! that slips past this library finds nothing. The stand-in's name, which `/proc` still shows, says
//! which directory is meant, and so the kernel carries that across `fork` and `exec`.

use super::{settings, with_volume};
use crate::descriptors;
use crate::interpose::{Answer, HOST, Returned, os, require};
use crate::paths::{PATH_BYTES, Path, on_path};
use crate::pointer::Text;
use perdure_fs::{Caller, Errno, Handle, Node, Place, Volume, mode, open};
use rustix::fs::{CWD, Mode, OFlags};
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::{ffi::c_int, os::fd::OwnedFd};

const UNKNOWN: u64 = u64::MAX;
const ON_HOST: u64 = u64::MAX - 1;
const STAND_IN: &str = ".perdure-cwd";

static CURRENT: AtomicU64 = AtomicU64::new(UNKNOWN);
/// A handle on the directory that this process entered, so that `.` outlives its removal.
static HELD: AtomicU64 = AtomicU64::new(UNKNOWN);

#[inline]
pub fn get() -> Option<Node> {
    let node = match CURRENT.load(Relaxed) {
        UNKNOWN => learn(),
        node => node,
    };
    (node != ON_HOST).then_some(Node(node))
}

#[cold]
fn learn() -> u64 {
    let inherited = || {
        let mut name = [0; 160];
        // `getcwd` is much the cheaper, and fails thus only in a directory that was removed.
        let found = real!(syscall(libc::SYS_getcwd, name.as_mut_ptr(), name.len()) -> i64);
        found.answer().err().filter(|errno| *errno == Errno::NOENT)?;
        let length = rustix::fs::readlinkat_raw(CWD, c"/proc/self/cwd", &mut name[..]).ok()?;
        let mut words = str::from_utf8(&name[..length]).ok()?.split_once(STAND_IN)?.1.split(' ');
        let (device, node) = (words.nth(1)?.parse(), words.next()?.parse().ok());
        node.filter(|_| device.ok() == settings::get().map(|settings| settings.device))
    };
    let node = inherited().unwrap_or(ON_HOST);
    CURRENT.compare_exchange(UNKNOWN, node, Relaxed, Relaxed).map_or_else(|now| now, |_| node)
}

/// After glibc has changed directory by itself.
pub fn forget() {
    CURRENT.store(UNKNOWN, Relaxed);
}

/// The stand-in for a directory that the caller may enter.
pub fn stand_in(volume: &Volume, caller: &Caller, place: Place) -> Answer<(Node, OwnedFd)> {
    let status = volume.status(caller, place)?;
    require(status.mode & mode::KIND == mode::DIRECTORY, Errno::NOTDIR)?;
    volume.access(caller, status.node.into(), libc::X_OK as _)?;
    let (device, node) = (settings::get().ok_or(HOST)?.device, status.node.0);
    let make = |parent: &str| {
        let mut unique = 0u64;
        real!(syscall(libc::SYS_getrandom, &raw mut unique, 8usize, 0usize) -> i64);
        let path = format!("{parent}/{STAND_IN} {device} {node} {unique:x}");
        rustix::fs::mkdir(&path, Mode::from(0o555))?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = rustix::fs::open(&path, flags, Mode::empty());
        rustix::fs::rmdir(&path).and(opened)
    };
    Ok((status.node, make("/dev/shm").or_else(|_| make("/tmp")).map_err(os)?))
}

fn enter(volume: &Volume, caller: &Caller, place: Place) -> Answer {
    let (node, stand_in) = stand_in(volume, caller, place)?;
    rustix::process::fchdir(stand_in).map_err(os)?;
    CURRENT.store(node.0, Relaxed);
    hold(volume.open(caller, node.into(), open::PATH, 0).map_or(UNKNOWN, |it| it.handle.0));
    Ok(0)
}

fn hold(handle: u64) {
    match HELD.swap(handle, Relaxed) {
        UNKNOWN => {}
        old => _ = with_volume(|volume, _| volume.close(Handle(old))),
    }
}

/// In a new child: the handle is its parent's.
pub fn disown() {
    HELD.store(UNKNOWN, Relaxed);
}

fn leave(result: c_int) -> Answer {
    result.answer()?;
    forget();
    hold(UNKNOWN);
    Ok(0)
}

fn change(path: &mut Path) -> Answer {
    match on_path(libc::AT_FDCWD, path, 0, enter) {
        Err(HOST) => leave(real!(chdir(path.text()) -> c_int)),
        answer => answer,
    }
}

/// The whole path of a directory of the volume.
pub fn path_of(node: Node) -> Answer<Vec<u8>> {
    let directory = settings::get().ok_or(HOST)?.directory;
    with_volume(|volume, _| Ok([directory, &volume.path_of(node)?].concat()))
}

fn report(buffer: Text, capacity_bytes: usize) -> Answer {
    let path = path_of(get().ok_or(HOST)?)?;
    require(buffer.is_null() || capacity_bytes > 0, Errno::INVAL)?;
    buffer.fill(if capacity_bytes == 0 { path.len() + 1 } else { capacity_bytes }, &path)
}

interpose! {
    fn chdir(path: Text) -> c_int = [path] change(path);
    fn fchdir(fd: c_int) -> c_int = [] match descriptors::file(fd) {
        Err(HOST) => leave(real!(fchdir(fd) -> c_int)),
        file => with_volume(|volume, caller| enter(volume, caller, file?.node.into())),
    };
    fn getcwd(buffer: Text, capacity_bytes: usize) -> Text = [] report(buffer, capacity_bytes);
    fn __getcwd_chk(buffer: Text, capacity_bytes: usize, room_bytes: usize) -> Text = []
        require(capacity_bytes <= room_bytes, HOST).and_then(|()| report(buffer, capacity_bytes));
    fn getwd(buffer: Text) -> Text = [] report(buffer, PATH_BYTES);
    fn get_current_dir_name() -> Text = [] report(Text::NULL, 0);
}
