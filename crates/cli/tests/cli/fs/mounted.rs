//! A running `perdure fs mount`, and programs that make calls on request.

use super::VOLUME;
use crate::support::{Place, wait_until};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{cell::RefCell, fs, thread, time::Duration};

pub const PYTHON: &str = "/usr/bin/python3";
pub const PRELOADED_DIR: &str = "preloaded";

pub struct Mounted {
    pub dir: PathBuf,
    process: RefCell<Child>,
}

impl Mounted {
    pub fn start(place: &Place, name: &str) -> Self {
        let dir = place.path().join(name);
        fs::create_dir_all(&dir).unwrap();
        let mut command = place.command(&["fs", "mount", VOLUME, name]);
        let process = RefCell::new(command.stderr(Stdio::piped()).spawn().unwrap());
        let mounted = Self { dir, process };
        wait_until(|| mounted.has_ended() || is_mount_point(&mounted.dir));
        assert!(!mounted.has_ended(), "{:?}", mounted.wait());
        mounted
    }

    fn has_ended(&self) -> bool {
        self.process.borrow_mut().try_wait().unwrap().is_some()
    }

    pub fn signal(&self, name: &str) {
        signal(self.process.borrow().id(), name);
    }

    /// Its exit status and its messages.
    pub fn wait(&self) -> (Option<i32>, String) {
        wait_until(|| self.has_ended());
        let (mut process, mut said) = (self.process.borrow_mut(), String::new());
        process.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        (process.wait().unwrap().code(), said)
    }

    #[track_caller]
    pub fn stop(self) {
        self.signal("TERM");
        let (code, said) = self.wait();
        // Another test's mount namespace may hold a copy of this mount for a while.
        let is_quiet = said.lines().all(|line| line.contains("was in use"));
        assert!(code == Some(0) && is_quiet, "{code:?}: {said}");
        assert!(!is_mount_point(&self.dir));
    }

    pub fn actor(&self) -> Actor {
        Actor::start(Command::new(PYTHON), &self.dir)
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        // After a test that passed, there is nothing left for these to do.
        let _ = self.process.get_mut().kill();
        let _ = self.process.get_mut().wait();
        let _ = Command::new("umount").arg("--lazy").arg(&self.dir).output();
    }
}

/// `program` under `fs run`, with the volume at [`PRELOADED_DIR`].
pub fn preloaded(place: &Place, program: &str) -> Command {
    fs::create_dir_all(place.path().join(PRELOADED_DIR)).unwrap();
    let mut command = place.command(&["fs", "run", VOLUME, PRELOADED_DIR, "--", program]);
    // The library beside the program may be left from an older `cargo build`.
    command.env("LD_LIBRARY_PATH", std::env::current_exe().unwrap().parent().unwrap());
    command
}

pub fn is_mount_point(dir: &Path) -> bool {
    dir.metadata().unwrap().dev() != dir.parent().unwrap().metadata().unwrap().dev()
}

fn signal(process_id: u32, name: &str) {
    let mut kill = Command::new("sh");
    assert!(kill.args(["-c", &format!("kill -{name} {process_id}")]).status().unwrap().success());
}

const ACTOR: &str = r#"
import ctypes, errno, mmap, os, signal, struct, subprocess, sys
from fcntl import *
from os import *
from builtins import open

def put(path, text):
    with open(path, "w") as file:
        file.write(text)

def get(path):
    with open(path) as file:
        return file.read()

def lock(file, command, kind, start=0, length=0):
    found = struct.unpack("hhqqi4x", fcntl(file, command, struct.pack("hhqqi4x", kind, 0, start, length, 0)))
    return (found[0], *found[2:]) if command == F_GETLK else None

def interrupted(*_):
    raise OSError(errno.EINTR, "")

signal.signal(signal.SIGUSR1, interrupted)
chdir(sys.argv[1])
umask(0o022)
for line in sys.stdin:
    *statements, last = line.split("; ")
    try:
        exec("\n".join(statements))
        answer = eval(last)
    except OSError as error:
        answer = errno.errorcode[error.errno]
    print("" if answer is None else answer, flush=True)
"#;

/// Runs lines of Python in a directory. It answers with the value of the part after the last
/// semicolon, or with an error's name.
pub struct Actor {
    process: Child,
    answers: Receiver<String>,
}

impl Actor {
    pub fn start(mut python: Command, dir: &Path) -> Self {
        python.args(["-I", "-c", ACTOR]).arg(dir).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut process, (sender, answers)) = (python.spawn().unwrap(), mpsc::channel());
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        thread::spawn(move || lines.try_for_each(|line| sender.send(line.unwrap())));
        Self { process, answers }
    }

    pub fn preloaded(place: &Place) -> Self {
        Self::start(preloaded(place, PYTHON), &place.path().join(PRELOADED_DIR))
    }

    pub fn begin(&self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub fn answer(&self) -> String {
        self.answers.recv_timeout(Duration::from_secs(120)).unwrap()
    }

    /// Starts a call that must not return yet.
    #[track_caller]
    pub fn blocks(&self, line: &str) {
        self.begin(line);
        assert_eq!(self.answers.recv_timeout(Duration::from_millis(100)).ok(), None, "{line}");
    }

    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        self.begin(line);
        self.answer()
    }

    #[track_caller]
    pub fn sees(&self, line: &str, expected: &str) {
        assert_eq!(self.ask(line), expected, "{line}");
    }

    /// Statements that must not fail.
    #[track_caller]
    pub fn does(&self, line: &str) {
        self.sees(&format!("{line}; None"), "");
    }

    pub fn signal(&self, name: &str) {
        signal(self.process.id(), name);
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        if thread::panicking() {
            // It may be waiting for a mount that ends after it.
            let _ = self.process.kill();
        } else {
            self.process.wait().unwrap();
        }
    }
}
