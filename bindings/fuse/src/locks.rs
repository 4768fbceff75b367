//! Advisory locks. The volume keeps them, so that they exclude processes that bypass the mount.
//!
//! Such a process tells nobody when it unlocks, so a thread retries the requests that wait.

use crate::{convert, files::Files};
use fuser::{ReplyEmpty, RequestId};
use perdure_fs::{Errno, Handle, Lock, LockKind, LockOwner, Result};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{io, thread, time::Duration};

const RETRY_PERIOD: Duration = Duration::from_millis(2);
const EVERYTHING: Lock = Lock { kind: LockKind::Unlock, first: 0, last: u64::MAX, process_id: 0 };
/// By Linux's numbers: `F_RDLCK`, `F_WRLCK` and `F_UNLCK`.
const KINDS: [LockKind; 3] = [LockKind::Shared, LockKind::Exclusive, LockKind::Unlock];

#[derive(Clone, Copy)]
pub struct Claim {
    pub handle: Handle,
    pub owner: LockOwner,
    pub lock: Lock,
}

pub struct Locks {
    files: Arc<Files>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The oldest first.
    waiting: Vec<(RequestId, Claim, ReplyEmpty)>,
    /// Who has locked a range through each handle, and not closed it since. FUSE does not say which
    /// owners are open files (`F_OFD_SETLK`), but only those are left when the handle is released.
    owners: HashMap<Handle, HashSet<u64>>,
}

pub fn describe(kind: i32, first: u64, last: u64, process_id: u32) -> Result<Lock> {
    let kind = *KINDS.get(kind as usize).ok_or(Errno::INVAL)?;
    Ok(Lock { kind, first, last, process_id })
}

pub fn kind_number(kind: LockKind) -> i32 {
    KINDS.iter().take_while(|&&other| other != kind).count() as i32
}

impl Locks {
    pub fn start(files: Arc<Files>) -> io::Result<Arc<Self>> {
        let locks = Arc::new(Self { files, state: Mutex::default(), changed: Condvar::new() });
        let shared = locks.clone();
        thread::Builder::new().spawn(move || shared.retry_for_ever())?;
        Ok(locks)
    }

    pub fn set(&self, request: RequestId, claim: Claim, waits: bool, reply: ReplyEmpty) {
        let mut state = self.state();
        if let LockOwner::Process(owner) = claim.owner {
            state.owners.entry(claim.handle).or_default().insert(owner);
        }
        if let Some(reply) = self.attempt(claim, waits, reply) {
            state.waiting.push((request, claim, reply));
        }
        self.changed.notify_one();
    }

    /// Ends a request's wait, because its process has had a signal.
    pub fn interrupt(&self, request: RequestId) {
        let mut state = self.state();
        let interrupted = state.waiting.extract_if(.., |(waiter, ..)| *waiter == request);
        interrupted.for_each(|(.., reply)| reply.error(fuser::Errno::EINTR));
    }

    /// A process that closes any descriptor of a file loses its locks on that file.
    pub fn flush(&self, handle: Handle, owner: u64) -> Result<()> {
        let mut state = self.state();
        if state.owners.is_empty() {
            return Ok(());
        }
        state.owners.get_mut(&handle).map(|owners| owners.remove(&owner));
        self.files.volume.set_lock(handle, LockOwner::Process(owner), EVERYTHING)
    }

    /// Closes the handle, with the locks that are its own.
    pub fn release(&self, handle: Handle) -> Result<()> {
        let (volume, owners) = (&self.files.volume, self.state().owners.remove(&handle));
        let unlock = |owner| volume.set_lock(handle, LockOwner::Process(owner), EVERYTHING);
        owners.into_iter().flatten().try_for_each(unlock).and(volume.close(handle))
    }

    /// Answers, or gives the reply back if the request must wait.
    fn attempt(&self, claim: Claim, waits: bool, reply: ReplyEmpty) -> Option<ReplyEmpty> {
        match self.files.volume.set_lock(claim.handle, claim.owner, claim.lock) {
            Err(Errno::AGAIN) if waits => return Some(reply),
            Err(errno) => reply.error(convert::errno(errno)),
            Ok(()) => reply.ok(),
        }
        None
    }

    fn retry_for_ever(&self) {
        let mut state = self.state();
        loop {
            state = if state.waiting.is_empty() {
                self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
            } else {
                let woken = self.changed.wait_timeout(state, RETRY_PERIOD);
                woken.unwrap_or_else(PoisonError::into_inner).0
            };
            for (request, claim, reply) in std::mem::take(&mut state.waiting) {
                state
                    .waiting
                    .extend(self.attempt(claim, true, reply).map(|it| (request, claim, it)));
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
