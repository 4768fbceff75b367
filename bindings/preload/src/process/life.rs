//! A process's start, its forks and its end.

use super::{attached, complain, credentials, cwd, settings, signals, with_volume};
use crate::calls::regions;
use crate::descriptors::{self, sharing};
use crate::interpose::{Answer, HOST, Returned};
use crate::pointer::{Ptr, Text};
use crate::programs;
use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStringExt;

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn(c_int, Ptr<Text>, Ptr<Text>) = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static END: extern "C" fn() = end;

/// `fs run` starts `sh -c COMPLAINT` with this and the command as further arguments. So the
/// command is found as any other is, in the volume too, and never runs without this library.
const FIRST: &[u8] = b"perdure fs run";
const COMPLAINT_START: &[u8] = b"echo \"perdure: /bin/sh could not load ";

extern "C" fn start(_: c_int, arguments: Ptr<Text>, _: Ptr<Text>) {
    if settings::is_foreign() {
        // The program would see the directory underneath.
        complain(format_args!(
            "{} cannot read PERDURE_FS, which another release has set: use the library that came \
             with the `perdure` command",
            String::from_utf8_lossy(programs::own_path())
        ));
        _exit(126);
    } else if settings::get().is_none() {
        return;
    }
    credentials::masked(0);
    // SAFETY: the handlers only take and release a lock, and reset tables.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    // stdio uses these three without a call that would show them to us first.
    (0..3).for_each(|fd| _ = descriptors::file(fd));
    let word = |index| arguments.texts().nth(index).map_or(&[][..], |word| word.bytes());
    if word(1) == b"-c" && word(2).starts_with(COMPLAINT_START) && word(3) == FIRST {
        run_command(arguments.add(4));
    }
    crate::interpose::set_errno(perdure_fs::Errno(0));
}

fn run_command(command: Ptr<Text>) {
    // If that is the directory underneath, this moves into the volume.
    if let Ok(Ok(here)) =
        std::env::current_dir().map(|it| CString::new(it.into_os_string().into_vec()))
        && settings::get().is_some_and(|settings| settings.directory == here.to_bytes())
        && cwd::chdir(Text::of(&here)) != 0
    {
        complain(format_args!("cannot enter the volume: {}", std::io::Error::last_os_error()));
        _exit(126);
    }
    let errno = programs::run_first(command);
    let name = command.get().unwrap_or(Text::NULL).text().to_string_lossy();
    if errno != programs::UNSERVABLE {
        complain(format_args!("cannot run {name}: {}", std::io::Error::from_raw_os_error(errno.0)));
    }
    _exit(if errno.0 == libc::ENOENT { 127 } else { 126 });
}

fn must_sync() -> bool {
    !signals::is_busy()
        && attached().is_some_and(|volume| volume.has_unsynced())
        && settings::get().is_some_and(|settings| rustix::fs::stat(settings.syncer()).is_err())
}

fn sync() {
    if let Err(errno) = with_volume(|volume, _| volume.sync()) {
        complain(format_args!("cannot sync the volume: {errno}"));
    }
}

extern "C" fn end() {
    if attached().is_some_and(|volume| volume.medium() == perdure_engine::Medium::Disk) {
        // glibc would do so only after this. Unlike `fflush`, it waits for no stream's lock.
        real!(fcloseall() -> c_int);
    }
    if must_sync() {
        sync();
    }
}

extern "C" fn before_fork() {
    regions::hold_for_fork();
}

extern "C" fn in_parent() {
    regions::release_after_fork(false);
}

extern "C" fn in_child() {
    regions::release_after_fork(true);
    descriptors::disown_private();
    cwd::disown();
}

fn forking(fork: impl FnOnce() -> c_int) -> Answer {
    if attached().is_some() {
        sharing::share_all(|_| true)?;
        regions::share_all()?;
    }
    // A handler's file call could need a lock that this thread holds for the fork.
    signals::blocking(|| fork().answer())
}

/// For a fork after which glibc replaces the standard descriptors by itself.
fn detaching(fork: impl FnOnce() -> c_int) -> Answer {
    let result = forking(fork);
    (0..3).for_each(descriptors::reconsider);
    cwd::forget();
    result
}

interpose! {
    // A child of `vfork` would change its parent's tables, and `_Fork` tells the volume nothing.
    fn fork | vfork | _Fork() -> c_int = [] forking(|| real!(fork() -> c_int));
    fn daemon(stays: c_int, keeps: c_int) -> c_int = []
        detaching(|| real!(daemon(stays, keeps) -> c_int));
    fn forkpty(master: Ptr, name: Ptr, modes: Ptr, size: Ptr) -> c_int = []
        detaching(|| real!(forkpty(master, name, modes, size) -> c_int));
    fn login_tty(fd: c_int) -> c_int = [] {
        let answer = real!(login_tty(fd) -> c_int).answer();
        (0..3).for_each(descriptors::reconsider);
        answer
    };
    fn _exit | _Exit(status: c_int) -> () = [] {
        must_sync().then(sync);
        Err(HOST)
    };
}
