//! Transactions that the program begins and ends. Each belongs to a thread, or to one of its tasks.

use crate::failure::{Failure, Outcome, raise};
use crate::source::Shared;
use crate::{hooks, lock};
use perdure::ErrorKind;
use perdure::dynamic::Transaction;
use perdure_engine::{Mode, Session};
use pyo3::prelude::*;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, TryLockError, Weak};

/// How long to wait for a lock that another task of this thread may have.
const BRIEF_PATIENCE_NS: u64 = 2_000_000;

pub struct Explicit {
    identity: u64,
    /// With none, it is the whole thread's.
    task: Option<usize>,
    /// New for each attempt.
    serial: AtomicU64,
    pub mode: Mode,
    /// How many blocks are open in it.
    depth: AtomicUsize,
    /// The depth from which blocks only read, if it has been reached.
    read_only_from: AtomicUsize,
    is_impatient: AtomicBool,
    /// Locked while it is in use, and empty once it has ended.
    transaction: Mutex<Option<Transaction>>,
}

/// The transactions that this thread has open on one store.
pub struct Running {
    pub own: Option<Arc<Explicit>>,
    pub others: Vec<Arc<Explicit>>,
}

thread_local!(static OPEN: RefCell<Vec<Weak<Explicit>>> = const { RefCell::new(Vec::new()) });

pub fn next_serial() -> u64 {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    SERIAL.fetch_add(1, Relaxed)
}

#[inline]
pub fn all_of_this_thread(identity: u64) -> Vec<Arc<Explicit>> {
    let mut found = Vec::new();
    let _ = OPEN.try_with(|open| {
        open.borrow_mut().retain(|weak| {
            let explicit = weak.upgrade().filter(|it| it.depth.load(Relaxed) != 0);
            explicit.map(|it| found.extend((it.identity == identity).then_some(it))).is_some()
        });
    });
    found
}

#[inline]
pub fn running(py: Python<'_>, identity: u64) -> Outcome<Option<Running>> {
    let mut others = all_of_this_thread(identity);
    if others.is_empty() {
        return Ok(None);
    }
    let task = if others.iter().any(|it| it.task.is_some()) { current_task(py)? } else { None };
    let own = others.iter().rposition(|it| it.task.is_none() || it.task == task);
    Ok(Some(Running { own: own.map(|at| others.remove(at)), others }))
}

fn current_task(py: Python<'_>) -> PyResult<Option<usize>> {
    hooks::current_task(py)?.call0()?.extract()
}

/// For the child of a fork, in which they stay the parent's.
#[pyfunction]
pub fn forget_transactions() {
    OPEN.take();
    crate::document::forget_kept();
}

pub fn refuse_inside(identity: u64, doing: &str) -> Outcome<()> {
    match all_of_this_thread(identity).is_empty() {
        true => Ok(()),
        false => Err(raise(
            "Misuse",
            &format!("cannot {doing} while this thread has a transaction open"),
        )
        .into()),
    }
}

pub fn set_patience(session: &Session, is_impatient: bool) {
    // A reader with no right to write cannot, and never waits for this process.
    let _ = session.limit_waits(if is_impatient { BRIEF_PATIENCE_NS } else { u64::MAX }, false);
}

#[cold]
pub fn busy() -> Failure {
    let message =
        "a transaction or snapshot cannot be used by code that it is in the middle of calling";
    raise("Misuse", message).into()
}

#[cold]
pub fn blame_tasks(failure: Failure) -> Failure {
    match failure {
        Failure::Store(error) if error.kind() == ErrorKind::Timeout => {
            let message = "cannot wait for a lock while another task of this thread has a transaction \
                           open: let tasks take turns with `async with store.transaction()`";
            crate::waiting::take_interruption().unwrap_or_else(|| raise("Conflict", message)).into()
        }
        other => other,
    }
}

impl Explicit {
    fn with<T>(&self, act: impl FnOnce(&mut Option<Transaction>) -> Outcome<T>) -> Outcome<T> {
        match self.transaction.try_lock() {
            Ok(mut transaction) => act(&mut transaction),
            Err(TryLockError::Poisoned(poisoned)) => act(&mut poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(busy()),
        }
    }

    pub fn access<T>(
        &self,
        running: &Running,
        act: impl FnOnce(&mut Transaction) -> Outcome<T>,
    ) -> Outcome<T> {
        let is_impatient = !running.others.is_empty();
        let outcome = self.with(|transaction| {
            let transaction = transaction.as_mut().ok_or_else(has_ended)?;
            if self.is_impatient.swap(is_impatient, Relaxed) != is_impatient {
                set_patience(transaction.session(), is_impatient);
            }
            act(transaction)
        });
        outcome.map_err(|failure| if is_impatient { blame_tasks(failure) } else { failure })
    }

    pub fn serial(&self) -> u64 {
        self.serial.load(Relaxed)
    }

    fn writes(&self) -> bool {
        self.depth.load(Relaxed) < self.read_only_from.load(Relaxed)
    }

    pub fn check_writes(&self) -> Outcome<()> {
        let refuse = || raise("PermissionDenied", "this transaction was begun as read-only").into();
        self.writes().then_some(()).ok_or_else(refuse)
    }

    /// Otherwise a snapshot that this thread reads would wait for it.
    pub fn notice_snapshots(&self) {
        if let Ok(mut transaction) = self.transaction.try_lock() {
            transaction.as_mut().map(|it| it.session().is_pinned());
        }
    }
}

fn has_ended() -> Failure {
    raise("Misuse", "the transaction has ended").into()
}

/// One `with` block: a transaction, or a savepoint in one.
#[pyclass(frozen, module = "perdure._native")]
pub struct Open {
    source: Arc<Shared>,
    explicit: Mutex<Option<Arc<Explicit>>>,
    /// 1 for the outermost.
    depth: usize,
    savepoint: Option<usize>,
    is_deferred: bool,
}

impl Open {
    pub fn begin(
        py: Python<'_>,
        source: &Arc<Shared>,
        mode: Mode,
        is_deferred: bool,
    ) -> Outcome<Self> {
        let open = |explicit: Arc<Explicit>, savepoint| {
            let (wrote, depth) = (explicit.writes(), explicit.depth.fetch_add(1, Relaxed) + 1);
            if wrote {
                let from = if mode == Mode::Read { depth } else { usize::MAX };
                explicit.read_only_from.store(from, Relaxed);
            }
            Self {
                source: source.clone(),
                explicit: Mutex::new(Some(explicit)),
                depth,
                savepoint,
                is_deferred,
            }
        };
        let may_join = source.snapshot.is_none() && (mode == Mode::Read || !source.is_read_only);
        let running = if may_join { running(py, source.identity)? } else { None };
        if let Some(running @ Running { own: Some(own), .. }) = &running {
            if mode == Mode::Write {
                own.check_writes()?;
            }
            let set = |transaction: &mut Transaction| Ok(transaction.session().set_savepoint()?);
            let savepoint = (mode == Mode::Write).then(|| own.access(running, set));
            return Ok(open(own.clone(), savepoint.transpose()?));
        }
        let (identity, task) = (source.identity, current_task(py)?);
        let transaction = Mutex::new(Some(source.begin(mode, false)?));
        let (depth, is_impatient) = Default::default();
        let explicit = Arc::new(Explicit {
            identity,
            task,
            serial: next_serial().into(),
            mode,
            depth,
            read_only_from: usize::MAX.into(),
            is_impatient,
            transaction,
        });
        OPEN.with_borrow_mut(|open| open.push(Arc::downgrade(&explicit)));
        Ok(open(explicit, None))
    }

    fn explicit(&self) -> Outcome<Arc<Explicit>> {
        let explicit = lock(&self.explicit).clone();
        explicit.filter(|it| it.depth.load(Relaxed) >= self.depth).ok_or_else(has_ended)
    }
}

#[pymethods]
impl Open {
    /// After a failure it is still open, to abort or to run again.
    fn commit(&self, py: Python<'_>) -> Outcome<()> {
        let explicit = self.explicit()?;
        if explicit.depth.load(Relaxed) != self.depth {
            let message = "this transaction was rolled back, since one inside it is still open: a \
                           generator may have yielded in it";
            return Err(raise("Misuse", message).into());
        }
        explicit.with(|slot| {
            let transaction = slot.as_mut().ok_or_else(has_ended)?;
            match self.savepoint {
                Some(savepoint) => transaction.session().release_savepoint(savepoint),
                None if self.depth > 1 => {}
                None => {
                    if explicit.mode == Mode::Write {
                        self.source.commit(py, transaction, self.is_deferred)?;
                    }
                    slot.take().into_iter().for_each(|it| self.source.end(it));
                }
            }
            explicit.depth.store(self.depth - 1, Relaxed);
            lock(&self.explicit).take();
            Ok(())
        })
    }

    /// Does nothing once it has ended.
    fn abort(&self) -> Outcome<()> {
        let Ok(explicit) = self.explicit() else { return Ok(()) };
        explicit.with(|slot| {
            match (self.savepoint, slot.as_mut()) {
                // If this fails, the transaction around it is doomed and says why.
                (Some(savepoint), Some(transaction)) => {
                    drop(transaction.session().roll_back_to(savepoint))
                }
                _ if self.depth > 1 => {}
                _ => slot.take().into_iter().for_each(|it| self.source.end(it)),
            }
            explicit.depth.store(self.depth - 1, Relaxed);
            lock(&self.explicit).take();
            Ok(())
        })
    }

    /// If the outermost transaction has lost a deadlock, begins it again at the same age.
    fn restart(&self) -> Outcome<bool> {
        let Some(explicit) = self.explicit().ok().filter(|_| self.depth == 1) else {
            return Ok(false);
        };
        explicit.with(|slot| {
            let session =
                slot.as_mut().map(Transaction::session).filter(|it| it.has_lost_conflict());
            explicit.depth.store(1, Relaxed);
            explicit.serial.store(next_serial(), Relaxed);
            Ok(session.map(|session| session.restart(None)).is_some())
        })
    }
}
