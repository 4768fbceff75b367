//! `perdure fs run`. The work is done by `bindings/preload`, inside the command.

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{env, ffi::OsString, fs, io, thread, time::Duration};

const LIBRARY: &str = "libperdure_preload.so";
const VARIABLE: &str = "PERDURE_FS";
const SYNC_INTERVAL: Duration = Duration::from_secs(5);
const FORWARDED: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// The library replaces this shell with the command. If it is not loaded, the script runs instead.
const LAUNCHER: [&str; 3] = [
    "-c",
    "echo \"perdure: /bin/sh could not load $LD_PRELOAD: use \\`perdure fs mount\\`\" >&2; exit 126",
    "perdure fs run",
];

#[derive(clap::Args)]
pub struct Run {
    /// The volume
    name: String,
    /// An empty directory, where the command sees the volume
    dir: PathBuf,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, location: &Location) -> Outcome {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(Failure::new("`fs run` needs x86-64: use `perdure fs mount`"));
        }
        if env::var_os(VARIABLE).is_some() {
            return Err(Failure::new(
                "this already runs under `fs run`, which serves one volume: use `perdure fs mount`",
            ));
        }
        let (directory, preload) = (empty_directory(&self.dir)?, preload()?);
        let volume = perdure::native::volume(&location.open_to_change()?, &self.name)?;
        let store = fs::canonicalize(location.path()?).map_err(Failure::new)?;

        let ended = thread::scope(|scope| {
            let ((stop, stopped), (tell, told)) = (mpsc::channel::<()>(), mpsc::channel());
            let volume = &volume;
            scope.spawn(move || {
                _ = tell.send(fs::canonicalize("/proc/thread-self"));
                while stopped.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if let Some(Err(errno)) = volume.has_unsynced().then(|| volume.sync()) {
                        output::note(format!("cannot sync the volume: {errno}"));
                    }
                }
            });
            // Programs that outlive that thread sync for themselves.
            let syncer = (told.recv().map_err(Failure::new)?)
                .map_err(|error| Failure::new(format!("`fs run` needs /proc: {error}")))?;
            let (parts, medium, length) =
                (volume.parts(), volume.medium(), directory.as_os_str().len());
            let mut settings =
                OsString::from(format!("{parts};{medium};{};{length};", syncer.display()));
            settings.extend([directory.as_os_str(), store.as_os_str()]);
            let mut shell = Command::new("/bin/sh");
            shell.args(LAUNCHER).args(&self.command);
            let ended = supervise(shell.env(VARIABLE, settings).env("LD_PRELOAD", preload));
            drop(stop);
            ended.map_err(|error| Failure::new(format!("cannot run /bin/sh: {error}")))
        })?;
        if let Some(Err(errno)) = volume.has_unsynced().then(|| volume.sync()) {
            return Err(Failure::new(format!("cannot sync the volume: {errno}")));
        }
        drop(volume);
        if fs::read_dir(&directory).is_ok_and(|mut names| names.next().is_some()) {
            output::note(format!(
                "files have appeared in the real {}, outside the volume: a program that makes its \
                 own system calls needs `perdure fs mount`",
                self.dir.display()
            ));
        }
        end_as(ended)
    }
}

/// Whatever slips past the library must find nothing there.
fn empty_directory(given: &Path) -> Outcome<PathBuf> {
    let shown = given.display();
    let listed = fs::canonicalize(given).and_then(|path| Ok((fs::read_dir(&path)?.next(), path)));
    match listed {
        Ok((None, path)) => Ok(path),
        Ok(_) => Err(Failure::new(format!("{shown} is not empty: name an empty directory"))),
        Err(error) => {
            Err(Failure::new(format!("cannot use {shown}: {error}: name an empty directory")))
        }
    }
}

/// The new `LD_PRELOAD`. Ours goes last, so that other libraries' calls pass through it.
fn preload() -> Outcome<OsString> {
    let program = env::current_exe().map_err(Failure::new)?;
    let searched = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let places = (env::split_paths(&searched).filter(|place| place.is_absolute()))
        .chain([program.with_file_name(""), program.with_file_name("../lib")]);
    let mut found = places.filter_map(|place| fs::canonicalize(place.join(LIBRARY)).ok());
    let library = found.next().ok_or_else(|| {
        Failure::new(format!(
            "{LIBRARY} is not in LD_LIBRARY_PATH, beside {} or in ../lib. Neither pip nor Cargo \
             installs it: use the command of a release's archive or of `cargo xtask install`, or \
             `perdure fs mount`, which needs no library",
            program.display()
        ))
    })?;
    if library.to_string_lossy().contains([' ', ':']) {
        let library = library.display();
        return Err(Failure::new(format!(
            "LD_PRELOAD cannot name {library}: move it to a path with no space or colon"
        )));
    }
    let mut all = env::var_os("LD_PRELOAD").unwrap_or_default();
    if !all.is_empty() {
        all.push(":");
    }
    all.push(library);
    Ok(all)
}

/// Waits for the command, and passes on the signals that other processes send meanwhile.
fn supervise(command: &mut Command) -> io::Result<ExitStatus> {
    // One that is ignored, as under `nohup`, must stay so for the command to inherit.
    let status = fs::read_to_string("/proc/self/status")?;
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    let caught = FORWARDED.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
    // Were `SIGCHLD` ignored, the kernel would discard the command's status.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught.chain([SIGCHLD]))?;
    let mut child = command.spawn()?;
    // The child is reaped only below, so no signal can go to another that has its number.
    let (process, handle) = (Pid::from_child(&child), signals.handle());
    thread::spawn(move || {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let how = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(process), how));
        handle.close();
    });
    for info in signals.forever() {
        // The terminal signals the whole group, except that only its leader hears of a hang-up.
        let is_ours_alone =
            info.si_code <= 0 || info.si_signo == SIGHUP || info.si_signo == SIGALRM;
        if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| is_ours_alone) {
            _ = kill_process(process, signal);
        }
    }
    child.wait()
}

fn end_as(status: ExitStatus) -> Outcome {
    // A shell stops its script only if the command really died of Ctrl-C.
    if let Some(signal @ (SIGHUP | SIGINT | SIGTERM)) = status.signal() {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
