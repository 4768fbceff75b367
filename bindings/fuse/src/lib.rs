//! Internal to Perdure: a volume served through FUSE, for `perdure fs mount`. `docs/fs-mount.md`
//! says what users get.
//!
//! The kernel checks modes and owners, and caches nothing, since other processes change the volume
//! without telling it. One thread answers requests in order, so a file that was closed has lost its
//! locks before the next call is looked at. Syncs and waits for locks have a thread each.

#![forbid(unsafe_code)]

mod chores;
mod convert;
mod files;
mod locks;
mod pins;
mod refusal;
mod requests;

use files::Files;
use fuser::{Config, MountOption, Session, SessionACL};
use perdure_fs::Volume;
use requests::Requests;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::{thread, time::Duration};

/// How long programs that still use the mount are served after a signal.
const GRACE: Duration = Duration::from_secs(1);

pub struct Mount<'a> {
    pub volume: Volume,
    /// For the system's list of mounts.
    pub name: &'a str,
    /// The directory of the volume's store.
    pub store: &'a Path,
    pub directory: &'a Path,
    /// Told of failures that no request can be answered with.
    pub warn: fn(String),
}

/// Serves until it is unmounted, or told to stop by a signal. The process must end soon after.
pub fn serve(mount: Mount<'_>) -> Result<(), String> {
    let Mount { volume, name, store, directory, warn } = mount;
    let cannot = |why| format!("cannot mount {name} on {}: {why}", directory.display());
    let store = store.canonicalize().map_err(|error| cannot(error.to_string()))?;
    refusal::check(directory, &store).map_err(cannot)?;
    let (mut heard, told) = on_signals().map_err(|error| cannot(error.to_string()))?;
    let files = Arc::new(Files::new(volume, store));
    let requests = Requests::start(files.clone(), warn).map_err(|it| cannot(it.to_string()))?;
    let mut session =
        attach(requests, name, directory).map_err(|error| cannot(refusal::explain(&error)))?;

    let (mut unmounter, (ending, ended)) = (session.unmount_callable(), mpsc::channel());
    let answer = move || {
        // Both fail only if nobody waits any longer.
        let _ = ending.send(session.run());
        let _ = (&told).write_all(&[0]);
    };
    thread::Builder::new().spawn(answer).map_err(|error| cannot(error.to_string()))?;
    let outcome = heard.read_exact(&mut [0]).and_then(|()| unmounter.unmount()).and_then(|()| {
        ended.recv_timeout(GRACE).unwrap_or_else(|_| {
            warn(format!("{} was in use: files still open there now fail", directory.display()));
            Ok(())
        })
    });
    files.pins.release_all(&files.volume);
    files.volume.sync().map_err(|errno| format!("cannot sync {name}: {errno}"))?;
    outcome.map_err(|error| format!("the mount on {} failed: {error}", directory.display()))
}

/// The first becomes readable on a signal to stop, or when the second is written to.
fn on_signals() -> io::Result<(UnixStream, UnixStream)> {
    let (heard, told) = UnixStream::pair()?;
    // `nohup` has the first signal ignored.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    for signal in [SIGTERM, SIGINT].into_iter().chain((ignored & 1 == 0).then_some(SIGHUP)) {
        signal_hook::low_level::pipe::register(signal, told.try_clone()?)?;
    }
    Ok((heard, told))
}

/// Mounts for all users if the system allows that, and otherwise for this one.
fn attach(requests: Requests, name: &str, directory: &Path) -> io::Result<Session<Requests>> {
    let mut config = Config::default();
    config.mount_options = vec![
        MountOption::FSName(format!("perdure:{name}")),
        MountOption::DefaultPermissions,
        MountOption::NoAtime,
        MountOption::NoSuid,
        MountOption::NoDev,
    ];
    config.acl = SessionACL::All;
    match Session::new(requests.clone(), directory, &config) {
        Err(error) if error.to_string().contains("user_allow_other") => {
            config.acl = SessionACL::Owner;
            Session::new(requests, directory, &config)
        }
        outcome => outcome,
    }
}
