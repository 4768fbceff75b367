//! What the tests are built from.

mod bank;
mod mount;
mod served;
mod site;
mod trace;
mod worker;

pub use bank::Tellers;
pub use mount::{Mount, unshare};
pub use served::Served;
pub use site::Site;
pub use trace::{Call, Trace};
pub use worker::Worker;

use perdure::Medium;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub const MEDIA: [Medium; 3] = [Medium::Memory, Medium::Pmem, Medium::Disk];

/// Whatever takes longer than this, even on a loaded machine, has hung.
const PATIENCE: Duration = Duration::from_secs(240);

/// `usual` iterations, and many more in a soak.
pub fn scaled(usual: usize) -> usize {
    usual * std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().unwrap())
}

#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < PATIENCE, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[track_caller]
pub fn require_root(purpose: &str) {
    assert!(is_root(), "this test needs root, to {purpose}");
}

/// Held by the tests that take gigabytes, so that they do not take them at once.
pub fn take_turns() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
