//! The thread that syncs, when asked and every few seconds, and lets old pins go.

use crate::files::Files;
use perdure_fs::{Handle, Result};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

const TICK: Duration = Duration::from_millis(500);
const SYNC_PERIOD: Duration = Duration::from_secs(5);

type Job = (Handle, Box<dyn FnOnce(Result<()>) + Send>);

#[derive(Clone)]
pub struct Chores(Sender<Job>);

impl Chores {
    pub fn start(files: Arc<Files>, warn: fn(String)) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        thread::Builder::new().spawn(move || work(&files, &jobs, warn))?;
        Ok(Self(sender))
    }

    pub fn sync_file(&self, handle: Handle, answer: impl FnOnce(Result<()>) + Send + 'static) {
        // A reply that is dropped unsent gives EIO.
        let _ = self.0.send((handle, Box::new(answer)));
    }
}

fn work(files: &Files, jobs: &Receiver<Job>, warn: fn(String)) {
    let (volume, mut synced_at, mut was_failing) = (&files.volume, Instant::now(), false);
    loop {
        match jobs.recv_timeout(TICK.min(SYNC_PERIOD.saturating_sub(synced_at.elapsed()))) {
            Ok((handle, answer)) => answer(volume.sync_file(handle)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        files.pins.release_old(volume);
        if synced_at.elapsed() >= SYNC_PERIOD {
            synced_at = Instant::now();
            let outcome = if volume.has_unsynced() { volume.sync() } else { Ok(()) };
            if let (Err(errno), false) = (outcome, was_failing) {
                warn(format!("cannot sync the volume, and will keep trying: {errno}"));
            }
            was_failing = outcome.is_err();
        }
    }
}
