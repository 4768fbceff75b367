//! What a process has one of.

pub mod credentials;
pub mod cwd;
mod life;
pub mod settings;
pub mod signals;

use crate::interpose::{Answer, HOST, errno_cell};
use crate::pointer::Ptr;
use perdure_engine::{ErrorKind, Settings, Store};
use perdure_fs::{Caller, Errno, Volume};
use perdure_linux::Linux;
use signals::Busy;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use std::{fmt::Display, ptr};

static VOLUME: AtomicPtr<Volume> = AtomicPtr::new(ptr::null_mut());

/// Runs `act` with signal handlers put off, and leaves `errno` as it was.
#[inline]
pub fn with_volume<T>(act: impl FnOnce(&Volume, &Caller) -> Answer<T>) -> Answer<T> {
    let _busy = Busy::begin();
    let errno = errno_cell();
    let before = errno.read()?;
    let answer = act(volume()?, &credentials::effective());
    errno.write(before)?;
    answer
}

#[inline]
pub fn attached() -> Option<&'static Volume> {
    // SAFETY: it is null, or a box that is never freed.
    unsafe { VOLUME.load(Acquire).as_ref() }
}

#[inline]
pub fn volume() -> Answer<&'static Volume> {
    attached().map_or_else(attach, Ok)
}

/// Threads that race each attach, since a lock could be left held in a forked child.
#[cold]
fn attach() -> Answer<&'static Volume> {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    let (settings, _busy) = (settings::get().ok_or(HOST)?, Busy::begin());
    let open = || {
        let linux = Linux::new(settings.store(), settings.medium())?.keeping_no_descriptor();
        let store = Store::open(Box::new(linux), Settings { create: false, ..Settings::default() });
        Volume::attach(store?, settings.parts)
    };
    let volume = open().and_then(|volume| crate::calls::streams::divert().map(|()| volume));
    let volume = Box::into_raw(Box::new(volume.map_err(|error| {
        if !HAS_COMPLAINED.swap(true, Relaxed) {
            complain(format_args!("this process cannot reach the volume: {error}"));
        }
        if error.kind() == ErrorKind::PermissionDenied { Errno::ACCES } else { Errno::IO }
    })?));
    if VOLUME.compare_exchange(ptr::null_mut(), volume, AcqRel, Acquire).is_err() {
        // SAFETY: the box was made above, and nobody else has seen it.
        drop(unsafe { Box::from_raw(volume) });
    }
    attached().ok_or(Errno::IO)
}

pub fn complain(message: impl Display) {
    let line = format!("perdure: {message}\n");
    crate::calls::transfer::write(libc::STDERR_FILENO, Ptr::new(line.as_ptr()), line.len());
}
