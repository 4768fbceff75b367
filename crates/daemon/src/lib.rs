//! Internal to Perdure: the daemon. It owns a store, and hands its clients descriptors that are no
//! stronger than their contexts allow. `docs/security.md` says what that does and does not stop.
//!
//! Each connection has a thread, and all share one `State`. Once it serves, the daemon maps no
//! file that a client can shorten, and believes no byte that a client can write.

#![forbid(unsafe_code)]

mod chores;
mod commit;
mod connection;
mod drafts;
mod files;
mod gates;
mod life;
mod log;
mod pins;
mod records;
mod replace;
mod rights;
mod seats;
mod sessions;
mod state;
mod tokens;

pub use life::serve;

use perdure::{Medium, Store};
use perdure_engine::served::board::Board;
use perdure_engine::{Platform, Published};
use perdure_linux::Linux;
use state::State;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock};
use std::{path::PathBuf, time::Duration};

pub struct Config {
    pub store: PathBuf,
    pub socket: PathBuf,
    pub medium: Option<Medium>,
    /// How long a client may hold others up before its objects are taken from it.
    pub patience: Duration,
    /// What each user but the owner may have at once.
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// Objects that its sessions have open, each session counted by itself.
    pub objects: usize,
    pub snapshots: usize,
    pub snapshot_bytes: u64,
}

struct Daemon {
    config: Config,
    user: u32,
    store: Store,
    engine: Arc<perdure_engine::Store>,
    linux: Linux,
    board: Board,
    epochs: Published,
    log: log::Log,
    /// The locks are taken in this order. Every request shares this one, and stopping takes it.
    running: RwLock<()>,
    /// While objects get new files.
    surgery: Mutex<()>,
    /// From before a record goes into the redo log until the board says so.
    appending: Mutex<()>,
    state: Mutex<State>,
    /// Wakes the thread that does the chores in `state`.
    chores: Condvar,
}

impl Daemon {
    fn platform(&self) -> &dyn Platform {
        self.engine.platform()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// A panic ends the process, so nobody meets a poisoned lock for long.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
