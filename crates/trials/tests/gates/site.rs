//! A store, its daemon if it has one, and the other parties.

use perdure::security::Rights;
use perdure::{Options, Result, Store};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

pub const MEMORY: &str = "/dev/shm";
pub const DISK: &str = env!("CARGO_TARGET_TMPDIR");
/// Only what hangs takes this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A process, which is killed when this is dropped.
pub struct Party {
    child: Child,
    lines: Receiver<String>,
}

impl Party {
    fn start(path: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_perdure-party"));
        command.arg(path).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (out, complaints) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(out).lines().map_while(|it| it.ok()).try_for_each(|it| sender.send(it))
        });
        // These are shown if the test fails.
        std::thread::spawn(move || {
            BufReader::new(complaints)
                .lines()
                .map_while(|it| it.ok())
                .for_each(|it| eprintln!("{it}"))
        });
        Self { child, lines }
    }

    #[track_caller]
    pub fn says(&self, expected: &str) {
        assert_eq!(self.lines.recv_timeout(PATIENCE).as_deref(), Ok(expected));
    }

    pub fn go_on(&mut self) {
        writeln!(self.child.stdin.as_mut().unwrap()).unwrap();
    }
}

impl Drop for Party {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

pub struct Site {
    /// As its owner.
    pub store: Store,
    pub path: PathBuf,
    pub daemon: Option<Party>,
    directory: tempfile::TempDir,
}

fn start_daemon(directory: &Path) -> Party {
    let (daemon, start) = (Party::start(directory, &[]), Instant::now());
    while std::os::unix::net::UnixStream::connect(directory.join("socket")).is_err() {
        assert!(start.elapsed() < PATIENCE, "the daemon did not start");
        std::thread::sleep(Duration::from_millis(2));
    }
    daemon
}

impl Site {
    pub fn embedded(parent: &str) -> Self {
        let directory = tempfile::tempdir_in(parent).unwrap();
        let path = directory.path().join("store");
        Self { store: Store::open(&path).unwrap(), path, daemon: None, directory }
    }

    pub fn served(parent: &str) -> Self {
        let directory = tempfile::tempdir_in(parent).unwrap();
        let (daemon, path) = (start_daemon(directory.path()), directory.path().join("socket"));
        Self { store: Store::open(&path).unwrap(), path, daemon: Some(daemon), directory }
    }

    /// Kills the daemon, and starts another.
    pub fn restart(&mut self) {
        drop(self.daemon.take().unwrap());
        self.daemon = Some(start_daemon(self.directory.path()));
    }

    /// With no context, it is the owner.
    pub fn start(&self, context: &str, part: &[&str]) -> Party {
        Party::start(&self.path, &[&[context], part].concat())
    }

    #[track_caller]
    pub fn ready(&self, context: &str, part: &[&str]) -> Party {
        let party = self.start(context, part);
        party.says("ready");
        party
    }

    /// Makes a context, and opens the store in it.
    pub fn context(&self, name: &str, grants: &[(&str, Rights)]) -> Result<Store> {
        self.store.contexts().create(name)?;
        for (object, rights) in grants {
            self.store.contexts().grant(name, object, *rights)?;
        }
        Options::new().context(name).open(&self.path)
    }
}
