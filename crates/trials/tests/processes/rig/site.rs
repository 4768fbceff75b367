//! A place for a store, and starting workers on it.

use super::{Mount, Worker};
use perdure::Medium;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};
use tempfile::TempDir;

const WORKER: &str = env!("CARGO_BIN_EXE_perdure-worker");

pub struct Site {
    mount: Option<Mount>,
    scratch: TempDir,
    pub medium: Medium,
}

impl Site {
    pub fn new(medium: Medium) -> Self {
        // Shown if the test fails.
        println!("on {medium}");
        let parent = if medium == Medium::Disk { env!("CARGO_TARGET_TMPDIR") } else { "/dev/shm" };
        Self { mount: None, scratch: tempfile::tempdir_in(parent).unwrap(), medium }
    }

    /// On a file system of its own. For a disk that needs root.
    pub fn with_size(medium: Medium, size_mib: u64) -> Self {
        let site = Self::new(medium);
        let point = site.scratch().join("mount");
        fs::create_dir(&point).unwrap();
        let mount = match medium {
            Medium::Disk => Mount::ext4(&site.scratch().join("image"), &point, size_mib),
            _ => Mount::tmpfs(&point, size_mib),
        };
        Self { mount: Some(mount), ..site }
    }

    /// With room for gigabytes, which `/dev/shm` may lack.
    pub fn roomy(medium: Medium) -> Self {
        if medium == Medium::Disk { Self::new(medium) } else { Self::with_size(medium, 4096) }
    }

    /// A directory that never fills up with the store.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The directory that holds the store.
    pub fn directory(&self) -> &Path {
        self.mount.as_ref().map_or(self.scratch(), |mount| &mount.path)
    }

    pub fn store(&self) -> PathBuf {
        self.directory().join("store")
    }

    /// The files in one of the store's directories.
    pub fn files(&self, directory: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.store().join(directory)).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// A worker with the store open.
    #[track_caller]
    pub fn open(&self) -> Worker {
        self.start(&[]).opened()
    }

    /// A worker that has yet to open the store, run by the command `wrapper` if there is one.
    pub fn start(&self, wrapper: &[&str]) -> Worker {
        self.start_in(self.directory(), wrapper)
    }

    /// Like [`start`](Self::start), by another way to the same directory.
    pub fn start_in(&self, directory: &Path, wrapper: &[&str]) -> Worker {
        self.start_program(&[wrapper, &[WORKER]].concat(), directory)
    }

    /// The worker needs no right to the directories above `directory`.
    pub fn start_program(&self, words: &[&str], directory: &Path) -> Worker {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(directory);
        command.arg("/proc/self/cwd/store").arg(self.medium.to_string());
        Worker::spawn(command)
    }

    /// Runs commands that must succeed in a new process, which closes the store in good order.
    #[track_caller]
    pub fn run(&self, commands: &[&str]) {
        let mut worker = self.open();
        for command in commands {
            worker.ask(command);
        }
        worker.finish();
    }

    /// A new process must find no damage.
    #[track_caller]
    pub fn check(&self) {
        assert_eq!(self.open().ask("check"), "[]");
    }
}
