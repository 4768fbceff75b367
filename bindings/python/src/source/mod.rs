//! An open store or a snapshot, and finding the transaction that an access belongs in.

mod class;

pub use class::Source;

use crate::document::Document;
use crate::failure::{Failure, Outcome, raise};
use crate::transaction::{self, Running};
use crate::{lock, waiting};
use hashbrown::HashMap;
use perdure::dynamic::Transaction;
use perdure::{ErrorKind, Medium, ObjectId, ReadTx, Snapshot, Store, WriteTx};
use perdure_engine::Mode;
use pyo3::prelude::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Weak};
use std::thread::{self, ThreadId};
use std::{path::PathBuf, time::Duration};

enum State {
    /// With the sessions that are not in use.
    Store(Store, Vec<Transaction>),
    Snapshot(Snapshot),
    /// A thread is reading the snapshot.
    Lent(ThreadId),
    Closed,
}

/// Whether commits are deferred, the time-out in seconds, whether pmem is forced, the limits in
/// bytes of a transaction and of a snapshot, and the security context.
type Settings = (bool, f64, bool, u64, u64, Option<String>);

pub struct Shared {
    /// The same for all that have one store open in one context, and so can share a transaction.
    pub identity: u64,
    pub path: PathBuf,
    pub is_read_only: bool,
    /// The number of a snapshot, which no transaction has.
    pub snapshot: Option<u64>,
    pub is_deferred: bool,
    settings: Settings,
    pub medium: Medium,
    pub forks: &'static AtomicU64,
    forks_at_start: u64,
    state: Mutex<State>,
    pub documents: Mutex<HashMap<ObjectId, Weak<Document>>>,
    /// Those taken of this store, which close with it.
    snapshots: Mutex<Vec<Weak<Self>>>,
}

/// The transaction that a read is in.
#[derive(Clone, Copy)]
pub struct Reading<'t> {
    pub tx: &'t ReadTx,
    /// Tells a snapshot or a transaction that outlasts this access from every other.
    pub serial: Option<u64>,
}

impl Shared {
    #[cold]
    fn closed(&self) -> Failure {
        let what = if self.snapshot.is_some() { "a snapshot of the" } else { "the" };
        raise("Closed", &format!("{what} store at {} has been closed", self.path.display())).into()
    }

    pub fn store(&self) -> Outcome<Store> {
        let store = if let State::Store(store, _) = &*lock(&self.state) {
            Some(store.clone())
        } else {
            None
        };
        store.ok_or_else(|| self.closed())
    }

    /// Runs, without the GIL, what makes transactions of its own and so could wait for this thread's.
    pub fn apart<T: Send>(
        &self,
        py: Python<'_>,
        doing: &str,
        act: impl FnOnce(&Store) -> perdure::Result<T> + Send,
    ) -> Outcome<T> {
        waiting::enter(py);
        transaction::refuse_inside(self.identity, doing)?;
        let store = self.store()?;
        let value = py.detach(|| act(&store))?;
        Ok(waiting::check_interruption().map(|()| value)?)
    }

    #[inline]
    pub fn check_open(&self) -> Outcome<()> {
        let is_closed = matches!(*lock(&self.state), State::Closed);
        if is_closed { Err(self.closed()) } else { Ok(()) }
    }

    /// Begins a transaction, which waits only briefly if `is_impatient`.
    #[inline]
    pub fn begin(&self, mode: Mode, is_impatient: bool) -> Outcome<Transaction> {
        if mode == Mode::Write && (self.is_read_only || self.snapshot.is_some()) {
            self.check_open()?;
            let why = if self.snapshot.is_some() {
                "this is a snapshot"
            } else {
                "it was opened read-only"
            };
            let message = format!("cannot change the store at {}: {why}", self.path.display());
            return Err(raise("PermissionDenied", &message).into());
        }
        let idle =
            if let State::Store(_, idle) = &mut *lock(&self.state) { idle.pop() } else { None };
        let mut transaction =
            idle.map_or_else(|| Outcome::Ok(Transaction::new(&self.store()?)?), Ok)?;
        transaction.begin(mode)?;
        if is_impatient {
            transaction::set_patience(transaction.session(), true);
        }
        Ok(transaction)
    }

    #[inline]
    pub fn end(&self, mut transaction: Transaction) {
        transaction.session().abort();
        let mut state = lock(&self.state);
        if let State::Store(_, idle) = &mut *state {
            return idle.push(transaction);
        }
        // Dropping the store's last session may wait, and let other threads in.
        drop(state);
    }

    /// Runs `body` in this thread's transaction, or else in one of its own. A transaction that
    /// writes locks `object` for writing at once, so that two which read and then write it queue.
    #[inline]
    pub fn read<T>(
        &self,
        py: Python<'_>,
        object: Option<ObjectId>,
        body: impl Fn(Reading<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        waiting::enter(py);
        if self.snapshot.is_some() {
            return self.read_snapshot(py, &body);
        }
        match transaction::running(py, self.identity)? {
            None => self.read_alone(false, &body),
            Some(running) => self.read_beside(running, object, &body),
        }
    }

    #[inline]
    fn read_alone<T>(
        &self,
        is_impatient: bool,
        body: &impl Fn(Reading<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut transaction = self.begin(Mode::Read, is_impatient)?;
        let outcome = body(Reading { tx: transaction.reader(), serial: None });
        self.end(transaction);
        outcome
    }

    #[inline(never)]
    fn read_beside<T>(
        &self,
        running: Running,
        object: Option<ObjectId>,
        body: &impl Fn(Reading<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        self.check_open()?;
        if let Some(own) = &running.own {
            return own.access(&running, |transaction| {
                if let Some(object) = object.filter(|_| own.mode == Mode::Write) {
                    let session = transaction.session();
                    match session.try_lock(object) {
                        // It may only be read, or is gone, which the read will say.
                        Err(error)
                            if matches!(
                                error.kind(),
                                ErrorKind::PermissionDenied | ErrorKind::NotFound
                            ) => {}
                        locked => locked.map_err(|error| session.doom(error))?,
                    }
                }
                body(Reading { tx: transaction.reader(), serial: Some(own.serial()) })
            });
        }
        match self.read_alone(true, body) {
            // The writer in the way may be a task of this thread, which cannot go on while we wait.
            Err(Failure::Store(error)) if error.kind() == ErrorKind::Timeout => {
                waiting::check_interruption()?;
                let past = self.store()?.snapshot()?;
                running.others.iter().for_each(|other| other.notice_snapshots());
                body(Reading { tx: &past, serial: None })
            }
            outcome => outcome,
        }
    }

    #[inline(never)]
    fn read_snapshot<T>(
        &self,
        py: Python<'_>,
        body: &impl Fn(Reading<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let me = thread::current().id();
        let mut past = loop {
            let mut state = lock(&self.state);
            let borrower = match std::mem::replace(&mut *state, State::Lent(me)) {
                State::Snapshot(past) => break past,
                State::Lent(borrower) => Some(borrower),
                _ => None,
            };
            *state = borrower.map_or(State::Closed, State::Lent);
            drop(state);
            match borrower {
                None => return Err(self.closed()),
                Some(borrower) if borrower == me => return Err(transaction::busy()),
                Some(_) if self.forks.load(Relaxed) != self.forks_at_start => {
                    let message = "a snapshot does not carry over into a forked child";
                    return Err(raise("Misuse", message).into());
                }
                Some(_) => {
                    py.detach(|| thread::sleep(Duration::from_micros(50)));
                    py.check_signals()?;
                }
            }
        };
        transaction::all_of_this_thread(self.identity).iter().for_each(|it| it.notice_snapshots());
        let outcome = body(Reading { tx: &past, serial: self.snapshot });
        past.release();
        let mut state = lock(&self.state);
        if let State::Lent(_) = *state {
            *state = State::Snapshot(past);
        } else {
            drop(state);
        }
        outcome
    }

    /// Runs `body` as a part of this thread's transaction that is undone if it fails, or else as a
    /// transaction of its own, again after each conflict.
    pub fn write<T>(
        &self,
        py: Python<'_>,
        mut body: impl FnMut(&mut WriteTx) -> Outcome<T>,
    ) -> Outcome<T> {
        waiting::enter(py);
        let may_join = !self.is_read_only && self.snapshot.is_none();
        let running = if may_join { transaction::running(py, self.identity)? } else { None };
        if let Some(running @ Running { own: Some(own), .. }) = &running {
            self.check_open()?;
            own.check_writes()?;
            return own.access(running, |transaction| {
                let savepoint = transaction.session().set_savepoint()?;
                let outcome = body(transaction.writer());
                match outcome {
                    Ok(_) => transaction.session().release_savepoint(savepoint),
                    // If that fails too, the transaction is doomed and says why.
                    Err(_) => drop(transaction.session().roll_back_to(savepoint)),
                }
                outcome
            });
        }
        let mut transaction = self.begin(Mode::Write, running.is_some())?;
        let outcome = loop {
            let outcome = body(transaction.writer());
            let outcome = outcome.and_then(|value| {
                self.commit(py, &mut transaction, self.is_deferred).map(|()| value)
            });
            if outcome.is_ok() || !transaction.session().has_lost_conflict() {
                break outcome;
            }
            transaction.session().restart(None);
        };
        self.end(transaction);
        outcome.map_err(
            |failure| if running.is_some() { transaction::blame_tasks(failure) } else { failure },
        )
    }

    pub fn commit(
        &self,
        py: Python<'_>,
        transaction: &mut Transaction,
        is_deferred: bool,
    ) -> Outcome<()> {
        self.check_open()?;
        if is_deferred {
            transaction.defer()?;
        }
        let session = transaction.session();
        Ok(if self.medium == Medium::Disk && !is_deferred {
            py.detach(|| session.commit())
        } else {
            session.commit()
        }?)
    }
}
