//! Paths that start on the host and reach the volume by `..`, a link or `/proc`.
//!
//! Until one does, nothing is allocated, since the caller may be an allocator or a signal handler.

use super::PATH_BYTES;
use crate::descriptors;
use crate::interpose::{Answer, HOST, require};
use crate::process::settings::{self, parse};
use crate::process::{self, cwd};
use perdure_fs::{Errno, Node};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use std::ffi::{CStr, c_int};
use std::io::Write;
use std::os::{fd::BorrowedFd, unix::ffi::OsStrExt};

const MAX_LINKS: usize = 40;

/// The first file of the volume on the way, and the path from there.
pub fn way_in(at: c_int, path: &CStr, follows: bool) -> Answer<(Node, Vec<u8>)> {
    let (last_name, bytes) = (settings::get().ok_or(HOST)?.last_name, path.to_bytes());
    let may_enter = bytes.split(|byte| *byte == b'/').any(|name| name == last_name)
        || ((follows || bytes.contains(&b'/')) && may_have_link(at, path, follows));
    if may_enter { walk(at, bytes, follows) } else { Err(HOST) }
}

/// Asks with an `open` that cannot succeed, and so takes a single system call.
fn may_have_link(at: c_int, path: &CStr, follows: bool) -> bool {
    use rustix::io::Errno;
    let last = if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
    // SAFETY: it is not -1, and the kernel checks the rest.
    let at = if at < 0 { CWD } else { unsafe { BorrowedFd::borrow_raw(at) } };
    let flags = OFlags::WRONLY | OFlags::DIRECTORY | last;
    let opened = rustix::fs::openat2(at, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    !matches!(opened, Err(Errno::ISDIR | Errno::NOTDIR | Errno::NOENT | Errno::ACCESS))
}

/// The part of a path that has been followed: absolute, with no links, and empty for the root.
struct Walked {
    bytes: [u8; PATH_BYTES],
    length: usize,
}

impl Walked {
    fn get(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    fn start_at(&mut self, at: c_int) -> Answer<()> {
        let mut link = [0; 32];
        _ = match at {
            libc::AT_FDCWD => write!(&mut link[..], "/proc/self/cwd"),
            _ => write!(&mut link[..], "/proc/self/fd/{at}"),
        };
        let link = CStr::from_bytes_until_nul(&link).map_err(|_| HOST)?;
        let length =
            rustix::fs::readlinkat_raw(CWD, link, &mut self.bytes[..]).map_err(|_| HOST)?;
        self.length = if length == 1 { 0 } else { length };
        require(self.bytes[0] == b'/', HOST)
    }

    fn push(&mut self, name: &[u8]) -> Answer<()> {
        let room = self.bytes.get_mut(self.length..self.length + name.len() + 2).ok_or(HOST)?;
        (room[0], room[name.len() + 1]) = (b'/', 0);
        room[1..=name.len()].copy_from_slice(name);
        self.length += name.len() + 1;
        Ok(())
    }

    fn pop(&mut self) {
        self.length = self.get().iter().rposition(|byte| *byte == b'/').unwrap_or(0);
    }

    /// Only just after `push`.
    fn read_link(&self, target: &mut [u8]) -> Answer<Option<usize>> {
        let path = CStr::from_bytes_with_nul(&self.bytes[..=self.length]).map_err(|_| HOST)?;
        match rustix::fs::readlinkat_raw(CWD, path, &mut *target) {
            Ok(length) if length < target.len() => Ok(Some(length)),
            Err(rustix::io::Errno::INVAL) => Ok(None),
            _ => Err(HOST),
        }
    }
}

#[inline(never)]
fn walk(at: c_int, path: &[u8], follows: bool) -> Answer<(Node, Vec<u8>)> {
    let settings = settings::get().ok_or(HOST)?;
    let mut walked = Walked { bytes: [0; PATH_BYTES], length: 0 };
    if !path.starts_with(b"/") {
        walked.start_at(at)?;
    }
    // What remains lies at the end, so that a link's target can go before it.
    let (mut rest, mut next, mut links) = ([0; PATH_BYTES], PATH_BYTES - path.len(), 0);
    rest[next..].copy_from_slice(path);
    loop {
        next += rest[next..].iter().position(|byte| *byte != b'/').ok_or(HOST)?;
        let name = rest[next..].split(|byte| *byte == b'/').next().unwrap_or_default();
        next += name.len();
        match name {
            b"." => continue,
            b".." => {
                walked.pop();
                continue;
            }
            _ => walked.push(name)?,
        }
        let onward = super::below(&rest[next..], b"").unwrap_or_default();
        if walked.get() == settings.directory {
            return Ok((process::volume()?.root(), onward.to_vec()));
        }
        require(follows || next < PATH_BYTES, HOST)?;
        if let Some(node) = own_link(walked.get()) {
            return Ok((node?, if next < PATH_BYTES { onward.to_vec() } else { Vec::new() }));
        }
        let Some(length) = walked.read_link(&mut rest[..next])? else { continue };
        // Another process's descriptor of the volume, which must not be opened as what it is.
        let in_store = rest[..length].strip_prefix(settings.store().as_os_str().as_bytes());
        require(
            in_store != Some(b"/control") || !walked.get().starts_with(b"/proc/"),
            Errno::NXIO,
        )?;
        links += 1;
        require(links <= MAX_LINKS, HOST)?;
        walked.pop();
        if rest[0] == b'/' {
            walked.length = 0;
        }
        rest.copy_within(..length, next - length);
        next -= length;
    }
}

/// What this process's `/proc/PID/cwd` or `/proc/PID/fd/N` stands for, if that is in the volume.
pub fn own_link(path: &[u8]) -> Option<Answer<Node>> {
    let mut names = path.strip_prefix(b"/proc/")?.split(|byte| *byte == b'/');
    let process = names.next()?;
    let mut name = names.next()?;
    if name == b"task" {
        name = names.nth(1)?;
    }
    let node = match (name, names.next(), names.next()) {
        _ if process != b"self" && parse(process) != Some(std::process::id()) => return None,
        (b"cwd", None, _) => Ok(cwd::get()?),
        (b"fd", Some(fd), None) => descriptors::file(parse(fd)?).map(|file| file.node),
        _ => return None,
    };
    (node != Err(HOST)).then(|| node.map_err(|_| Errno::NOENT))
}
