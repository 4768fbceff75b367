//! Programs that come through a daemon's socket, on every medium.

use crate::pools::{BANK, LIST, Running, kills};
use crate::rig::{MEDIA, Program, Site, prefix, run};
use perdure::Medium;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, sync::LazyLock, thread};
use tempfile::TempDir;

static SERVED: LazyLock<Program> = LazyLock::new(|| Program::new("served.c").kept_as("served"));

/// Serves a new store until it is dropped, and then checks that.
struct Daemon {
    process: Child,
    site: Site,
    /// For the socket, whose path must be short, and the log.
    directory: TempDir,
}

/// In seconds. No honest client is overdue by this, even on a loaded machine.
const PATIENT: &str = "200";

fn start(site: &Site, directory: &TempDir, patience: &str) -> Child {
    let (socket, log) = (directory.path().join("socket"), directory.path().join("log"));
    let mut command = Command::new(prefix().join("bin/perdure"));
    command.arg("--store").arg(site.path()).args(["--medium", &site.medium.to_string()]);
    command.args(["serve", "--patience", patience, "--socket"]).arg(socket);
    command.stderr(fs::File::create(&log).unwrap());
    let (mut process, start) = (command.spawn().unwrap(), Instant::now());
    loop {
        let said = fs::read_to_string(&log).unwrap();
        if said.contains("serving") {
            return process;
        }
        assert!(process.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 60, "{said}");
        thread::sleep(Duration::from_millis(2));
    }
}

impl Daemon {
    fn new(medium: Medium) -> Self {
        let (site, directory) = (Site::new(medium), tempfile::tempdir().unwrap());
        Self { process: start(&site, &directory, PATIENT), site, directory }
    }

    fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    fn start(&mut self, patience: &str) {
        self.process = start(&self.site, &self.directory, patience);
    }

    fn command(&self, program: &Program) -> Command {
        let mut command = Command::new(program.path());
        command.arg(self.directory.path().join("socket")).arg(self.site.medium.to_string());
        command.env_remove("PERDURE_DEBUG");
        command
    }

    fn case(&self, program: &Program, name: &str) {
        run(self.command(program).arg(name));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if !thread::panicking() {
            self.site.check();
        }
    }
}

fn passes(program: &Program, case: &str) {
    MEDIA.into_iter().for_each(|medium| Daemon::new(medium).case(program, case));
}

#[test]
fn transactions_are_held_to_a_context() {
    passes(&SERVED, "rights");
}

#[test]
fn contexts_are_managed_and_listed() {
    passes(&SERVED, "contexts");
}

#[test]
fn a_gate_carries_bytes_pointers_errors_and_its_caller() {
    passes(&SERVED, "gates");
}

#[test]
fn a_stream_carries_bytes_and_tells_of_a_death() {
    passes(&SERVED, "streams");
}

#[test]
fn a_reader_waits_on_a_word() {
    passes(&SERVED, "words");
}

#[test]
fn threads_share_a_pool() {
    ["side_by_side", "drafts", "own_entries"].iter().for_each(|case| passes(&BANK, case));
}

#[test]
fn a_killed_pool_writer_leaves_whole_transactions() {
    let mut random = fastrand::Rng::with_seed(8);
    for medium in MEDIA {
        let mut daemon = Daemon::new(medium);
        for round in 0..kills() {
            let writer = Running::of(daemon.command(&BANK), "transfers_until_killed");
            thread::sleep(Duration::from_micros(random.u64(..40_000)));
            drop(writer);
            if round % 2 == 1 {
                daemon.kill();
                daemon.start(PATIENT);
            }
            daemon.case(&BANK, "verify");
        }
        for case in ["make", "die_in_a_transaction", "verify"] {
            daemon.case(&LIST, case);
        }
    }
}

#[test]
fn a_pool_stays_open_across_a_restart() {
    for medium in MEDIA {
        let mut daemon = Daemon::new(medium);
        let mut command = daemon.command(&BANK);
        command.arg("restarts").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        for line in lines.map(Result::unwrap) {
            let Some(how) = line.strip_prefix("restart ") else { continue };
            let go_on = || child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
            daemon.kill();
            // A new daemon serves only once the old one's writers have finished or are overdue.
            if how == "meanwhile" {
                go_on();
                daemon.start(PATIENT);
            } else {
                daemon.start(if how == "impatiently" { "0.2" } else { PATIENT });
                go_on();
            }
        }
        assert!(child.wait().unwrap().success(), "on {medium}");
    }
}

#[test]
fn a_revocation_tells_a_pools_writer_to_open_it_again() {
    passes(&BANK, "revoked");
}
