//! What the standard library has no call for.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The child gets `child` at once, and so takes over the commands. The parent gets how it ended.
pub fn fork_and_wait() -> io::Result<String> {
    // SAFETY: other threads use only the allocator, which libc keeps usable in a child, and the
    // store, whose behaviour in a child is what is being tested.
    let child = checked(unsafe { libc::fork() })?;
    if child == 0 {
        return Ok("child".into());
    }
    let mut status = 0;
    // SAFETY: `status` is valid for writing.
    checked(unsafe { libc::waitpid(child, &raw mut status, 0) })?;
    Ok(ExitStatus::from_raw(status).to_string())
}

/// Done here rather than before `exec`, since that user may be unable to reach this program.
pub fn become_user(id: u32) -> io::Result<()> {
    // SAFETY: the only pointer is to a list of length zero.
    unsafe {
        checked(libc::setgroups(0, std::ptr::null()))?;
        checked(libc::setgid(id))?;
        checked(libc::setuid(id)).map(drop)
    }
}

pub fn page_faults() -> i64 {
    // SAFETY: all zeros is a valid `rusage`, and it is valid for writing.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_minflt + usage.ru_majflt
}

/// Asks for the right to write to the page at `address`.
pub fn make_writable(address: *mut u8) -> io::Result<()> {
    // SAFETY: a wider protection makes no existing access invalid.
    checked(unsafe { libc::mprotect(address.cast(), 1, libc::PROT_READ | libc::PROT_WRITE) })
        .map(drop)
}

pub fn lock_shared(file: &impl std::os::fd::AsRawFd) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_SH | libc::LOCK_NB) }).map(drop)
}
