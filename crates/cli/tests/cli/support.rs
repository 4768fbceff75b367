//! A scratch directory with a store in it, and running the program there.

use perdure::{ObjectId, Store};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_perdure");

pub struct Place(TempDir);

#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // A command may fail before it has read everything.
        scope.spawn(move || stdin.write_all(input).is_ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

impl Place {
    pub fn on_disk() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn in_memory() -> Self {
        Self(tempfile::tempdir_in("/dev/shm").unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn store(&self) -> PathBuf {
        self.path().join("store")
    }

    pub fn open(&self) -> Store {
        Store::open(self.store()).unwrap()
    }

    pub fn id(&self, name: &str) -> ObjectId {
        self.open().read(|tx| tx.lookup(name)).unwrap()
    }

    pub fn file_of(&self, id: ObjectId) -> PathBuf {
        self.store().join(perdure_format::files::object(id))
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), bytes).unwrap();
    }

    /// Whatever it does stays in this place.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env("PERDURE_STORE", self.store());
        command.env("HOME", self.path()).env("TMPDIR", self.path()).env_remove("XDG_DATA_HOME");
        command.env("PERDURE_CACHE", self.path().join("cache"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), b"")
    }

    /// What a command that succeeds without a message prints, less the last line break.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{arguments:?}: {}", ran.out);
        ran.out.strip_suffix('\n').unwrap_or(&ran.out).into()
    }

    #[track_caller]
    pub fn change(&self, arguments: &[&str]) {
        assert_eq!(self.ok(arguments), "", "a change prints nothing");
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(arguments)).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str], cause: &str) {
        let ran = self.run(arguments);
        assert_eq!((ran.code, &*ran.out), (Some(1), ""), "{arguments:?}: {}", ran.err);
        assert!(ran.err.contains(cause), "{arguments:?}: {}", ran.err);
    }
}

pub const SOCKET: &str = "d.sock";

/// Serves one of a place's stores at [`SOCKET`], until it is dropped.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(place: &Place, store: &str) -> Self {
        let mut command = place.command(&["--store", store, "serve", "--socket", SOCKET]);
        let daemon = Self(command.stderr(Stdio::null()).spawn().unwrap());
        wait_until(|| place.path().join(SOCKET).exists());
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[track_caller]
pub fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

/// `usual` iterations, and many more in a soak.
pub fn scaled(usual: usize) -> usize {
    usual * std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().unwrap())
}
