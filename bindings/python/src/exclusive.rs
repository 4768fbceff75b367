//! What one thread uses at a time without the GIL, and any may close.

use crate::failure::{Outcome, raise};
use crate::waiting;
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, TryLockError};

pub struct Exclusive<T> {
    what: &'static str,
    value: Mutex<Option<T>>,
    is_closed: AtomicBool,
}

impl<T: Send> Exclusive<T> {
    pub fn new(what: &'static str, value: T) -> Self {
        Self { what, value: Mutex::new(Some(value)), is_closed: false.into() }
    }

    /// Nobody waits for it: its user may be this thread, or one that a fork has left behind.
    fn try_lock(&self) -> Option<MutexGuard<'_, Option<T>>> {
        match self.value.try_lock() {
            Ok(value) => Some(value),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    pub fn with<R>(&self, py: Python<'_>, act: impl FnOnce(&mut T) -> Outcome<R>) -> Outcome<R> {
        waiting::enter(py);
        let what = self.what;
        let outcome = match self.try_lock().as_deref_mut() {
            Some(Some(value)) => act(value),
            Some(None) => Err(raise("Closed", &format!("the {what} has been closed")).into()),
            None => {
                let message = format!("the {what} is in use: it serves one thread at a time");
                Err(raise("Misuse", &message).into())
            }
        };
        if self.is_closed() {
            self.close(py);
        }
        outcome
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// If it is in use, its user drops it when done.
    pub fn close(&self, py: Python<'_>) {
        self.is_closed.store(true, SeqCst);
        let value = self.try_lock().and_then(|mut value| value.take());
        py.detach(|| drop(value));
    }
}
