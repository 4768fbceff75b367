//! Files that the kernel or the loader must read for itself.

use crate::interpose::{Answer, os, require};
use crate::pointer::terminated;
use perdure_fs::{Caller, Errno, Node, Volume, open};
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::CString;
use std::os::fd::{AsRawFd, OwnedFd};

const BUFFER_BYTES: usize = 128 << 10;
const ELF: &[u8] = b"\x7fELF";
/// Linux reads no more of a script's first line.
const MAX_LINE_BYTES: usize = 255;

/// A copy in memory, which is called `name` in `/proc`.
pub fn copy(volume: &Volume, caller: &Caller, node: Node, name: &[u8]) -> Answer<OwnedFd> {
    let name = name.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    let copy = memfd_create(&name[..name.len().min(200)], MemfdFlags::CLOEXEC).map_err(os)?;
    let handle = volume.open(caller, node.into(), open::READ_ONLY, 0)?.handle;
    let (mut buffer, mut offset) = (vec![0; BUFFER_BYTES], 0);
    let mut transfer = || loop {
        match volume.read(handle, Some(offset), &mut buffer)? {
            0 => return Ok(()),
            length => offset += rustix::io::write(&copy, &buffer[..length]).map_err(os)? as u64,
        }
    };
    transfer().and(volume.close(handle)).and(Ok(copy))
}

/// By way of this process, since a spawned child may close its own descriptor first.
pub fn path_to(copy: &OwnedFd) -> Answer<CString> {
    let path = format!("/proc/{}/fd/{}", std::process::id(), copy.as_raw_fd());
    terminated(path)
}

/// A script's interpreter, and its one argument if it has one.
pub fn interpreter(head: &[u8]) -> Answer<Option<Vec<CString>>> {
    let Some(line) = head[..head.len().min(MAX_LINE_BYTES)].strip_prefix(b"#!") else {
        return Ok(None);
    };
    let line = line.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let trimmed = |word: &[u8]| {
        let start = word.iter().position(|byte| !is_blank(byte))?;
        Some(word[start..=word.iter().rposition(|byte| !is_blank(byte))?].to_vec())
    };
    let line = trimmed(line).unwrap_or_default();
    require(!line.is_empty(), Errno(libc::ENOEXEC))?;
    Ok(Some(line.splitn(2, is_blank).filter_map(trimmed).flat_map(CString::new).collect()))
}

/// What kind of program this is, if it is one that would not load this library.
pub fn unservable_kind(head: &[u8], status: &rustix::fs::Stat) -> Option<&'static str> {
    use rustix::process::{getgid, getuid};
    let number = |at: usize, bytes: usize| {
        let digits = head.get(at..at.checked_add(bytes)?)?.iter().rev();
        Some(digits.fold(0, |number, byte| number << 8 | usize::from(*byte)))
    };
    if *head.strip_prefix(ELF)?.first()? != libc::ELFCLASS64 {
        return Some("32-bit");
    }
    if status.st_mode & libc::S_ISUID != 0 && status.st_uid != getuid().as_raw()
        || status.st_mode & libc::S_ISGID != 0 && status.st_gid != getgid().as_raw()
    {
        return Some("set-ID");
    }
    let (headers_at, header_bytes, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    for index in 0..count {
        if number(headers_at.checked_add(index * header_bytes)?, 4)? == libc::PT_INTERP as usize {
            return None;
        }
    }
    Some("static")
}
