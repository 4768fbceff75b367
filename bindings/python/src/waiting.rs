//! Waiting for a lock without the GIL, and with an ear for Ctrl-C.

use pyo3::prelude::*;
use std::cell::{Cell, RefCell};
use std::{thread, time::Duration};

/// How many values are loaded or stored between two looks for Ctrl-C.
pub const SIGNAL_INTERVAL: usize = 1 << 14;

thread_local! {
    /// The store's own threads, such as the one that syncs, have nothing to do with Python.
    static IS_PYTHONS: Cell<bool> = const { Cell::new(false) };
    /// What a signal handler raised during a wait.
    static INTERRUPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub struct Waiter;

fn with_python<T>(act: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    (IS_PYTHONS.try_with(Cell::get) == Ok(true)).then(|| Python::try_attach(act)).flatten()
}

impl perdure_linux::Waiter for Waiter {
    fn sleep(&self, duration: Duration) {
        let sleep = || thread::sleep(duration);
        with_python(|py| py.detach(sleep)).unwrap_or_else(sleep);
    }

    fn is_interrupted(&self) -> bool {
        if INTERRUPTION.try_with(|it| it.borrow().is_some()) == Ok(true) {
            return true;
        }
        let Some(Err(raised)) = with_python(|py| py.check_signals()) else { return false };
        INTERRUPTION.set(Some(raised));
        true
    }
}

/// Too many to count are for ever.
pub fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// Call before this thread uses a store.
#[inline]
pub fn enter(_: Python<'_>) {
    IS_PYTHONS.set(true);
}

pub fn take_interruption() -> Option<PyErr> {
    INTERRUPTION.try_with(RefCell::take).ok().flatten()
}

/// Call after work that goes on when a wait has failed.
pub fn check_interruption() -> PyResult<()> {
    take_interruption().map_or(Ok(()), Err)
}
