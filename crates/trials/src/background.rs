//! Threads that keep the store busy. A failure in one ends the process.

use crate::bank;
use perdure::{Error, Result, Store};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::{fs, os::unix::fs::FileExt, path::Path, sync::Arc};

#[derive(Default)]
struct Shared {
    rounds: AtomicU64,
    must_stop: AtomicBool,
}

#[derive(Default)]
pub struct Background {
    threads: Vec<(Arc<Shared>, JoinHandle<()>)>,
    /// Whether the tellers that start from now on defer their commits.
    pub defers: bool,
}

impl Background {
    /// Acknowledges each commit in a file beside the store, which outlives a kill.
    pub fn start_teller(&mut self, store: &Store, teller: usize, path: &Path) -> Result<()> {
        let path = path.with_file_name(format!("acknowledged-{teller}"));
        let file = fs::File::options().write(true).create(true).truncate(false).open(path);
        let (file, store) = (file.map_err(Error::other)?, store.clone());
        let defers = self.defers;
        self.repeat(move |_| {
            let serial = bank::transfer(&store, teller, defers)?;
            file.write_all_at(&serial.to_le_bytes(), 0).map_err(Error::other)
        });
        Ok(())
    }

    pub fn start_auditor(&mut self, store: &Store) {
        let store = store.clone();
        self.repeat(move |round| store.read(|tx| bank::audit_totals(tx, round as usize)));
    }

    /// Takes a new snapshot for each audit.
    pub fn start_snapshot_auditor(&mut self, store: &Store) {
        let store = store.clone();
        self.repeat(move |round| bank::audit_totals(&*store.snapshot()?, round as usize));
    }

    pub fn repeat(&mut self, step: impl Fn(u64) -> Result<()> + Send + 'static) {
        let shared = Arc::new(Shared::default());
        let ours = shared.clone();
        let thread = thread::spawn(move || {
            while !shared.must_stop.load(Relaxed) {
                if let Err(error) = step(shared.rounds.load(Relaxed)) {
                    crate::reply(Err(error));
                    std::process::exit(1);
                }
                shared.rounds.fetch_add(1, Relaxed);
            }
        });
        self.threads.push((ours, thread));
    }

    /// How many rounds the slowest thread has done.
    pub fn progress(&self) -> u64 {
        self.threads.iter().map(|(shared, _)| shared.rounds.load(Relaxed)).min().unwrap_or(0)
    }

    pub fn stop(&mut self) {
        for (shared, thread) in self.threads.drain(..) {
            shared.must_stop.store(true, Relaxed);
            thread.join().expect("the thread does not panic");
        }
    }
}
