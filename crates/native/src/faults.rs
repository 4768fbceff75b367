//! Hearing of a piece's first touch, through `userfaultfd`, which needs neither a privilege nor a
//! signal handler. The thread that touched it sleeps until it is woken.

use crate::memory::Region;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::Errno;
use rustix::mm::{UserfaultfdFlags, userfaultfd};
use std::os::fd::{AsRawFd, OwnedFd};
use std::{io, mem::MaybeUninit, ptr, thread};

// From `linux/userfaultfd.h`.
const USER_MODE_ONLY: u32 = 1;
const API: u64 = 0xaa;
const MODE_MISSING: u64 = 1;
const EVENT_PAGE_FAULT: u8 = 0x12;
const IOCTL_API: u32 = 0xc018_aa3f;
const IOCTL_REGISTER: u32 = 0xc020_aa00;
const IOCTL_WAKE: u32 = 0x8010_aa02;

pub(crate) struct Faults {
    faults: OwnedFd,
    stop: OwnedFd,
}

impl Faults {
    /// Fails before Linux 5.11, and where a sandbox forbids the call.
    pub fn new() -> io::Result<Self> {
        let flags = UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK;
        // SAFETY: only our own reserved regions are ever registered with it.
        let faults =
            unsafe { userfaultfd(flags | UserfaultfdFlags::from_bits_retain(USER_MODE_ONLY)) }?;
        let made = Self { faults, stop: eventfd(0, EventfdFlags::CLOEXEC)? };
        made.control(IOCTL_API, [API, 0, 0, 0]).map(|()| made)
    }

    fn control(&self, request: u32, mut words: [u64; 4]) -> io::Result<()> {
        // SAFETY: each of our requests reads and writes at most four words.
        match unsafe { libc::ioctl(self.faults.as_raw_fd(), request as _, words.as_mut_ptr()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn watch(&self, region: &Region) -> io::Result<()> {
        // In this order, or after `mlockall` the pages would be filled with zeros in between.
        self.control(IOCTL_REGISTER, [region.address, region.bytes, MODE_MISSING, 0])?;
        Ok(region.let_fault()?)
    }

    /// Lets those who touched these addresses try again, once something else is mapped there.
    pub fn wake(&self, address: u64, bytes: u64) {
        let _ = self.control(IOCTL_WAKE, [address, bytes, 0, 0]);
    }

    /// Waits for the next touch, and gives its page. `None` once it is stopped.
    pub fn next(&self) -> Option<u64> {
        loop {
            let mut both = [&self.faults, &self.stop].map(|it| PollFd::new(it, PollFlags::IN));
            if poll(&mut both, None).is_ok() && !both[1].revents().is_empty() {
                return None;
            }
            let mut message = [0; 32];
            match rustix::io::read(&self.faults, &mut message) {
                Ok(32) if message[0] == EVENT_PAGE_FAULT => {
                    return perdure_format::word_at(&message, 16);
                }
                Ok(_) | Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => return None,
            }
        }
    }

    pub fn stop(&self) {
        let _ = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
    }
}

/// Starts a thread that runs none of the program's signal handlers, which might touch a pool.
pub(crate) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills one set, and the second the other.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned
}
