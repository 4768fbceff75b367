//! Iterating over a view. Each step is an access of its own, and holds no lock afterwards.

use crate::failure::Outcome;
use crate::load;
use crate::view::View;
use perdure_format::document::Word;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Keys,
    Values,
    Pairs,
}

/// Past every position, whichever way it runs.
const ENDED: u64 = u64::MAX;

#[pyclass(frozen, module = "perdure._native")]
pub struct Iterator {
    view: Py<View>,
    part: Part,
    is_backwards: bool,
    keys_version: (u64, u64),
    next: AtomicU64,
}

impl Iterator {
    pub fn new(view: &Bound<'_, View>, part: Part, is_backwards: bool) -> Outcome<Self> {
        let (keys_version, positions) = view
            .get()
            .read(view.py(), |scope, it| Ok((it.keys_version(scope)?, it.positions())))?;
        let next = if is_backwards { positions.wrapping_sub(1) } else { 0 }.into();
        Ok(Self { view: view.clone().unbind(), part, is_backwards, keys_version, next })
    }

    #[inline]
    fn after(&self, position: u64) -> u64 {
        if self.is_backwards { position.wrapping_sub(1) } else { position + 1 }
    }
}

#[pymethods]
impl Iterator {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (view, start) = (self.view.get(), self.next.load(Relaxed));
        if start == ENDED {
            return Ok(None);
        }
        let found = view.read(py, |scope, container| {
            if container.keys_version(scope)? != self.keys_version {
                return Err(PyRuntimeError::new_err("keys changed during iteration").into());
            }
            let mut at = start;
            while at < container.positions() {
                let key = container.key(scope, at)?;
                let value = || load::value(py, &view.document, container.value(scope, at)?);
                let item = match (key, self.part) {
                    (Some(key), _) if key.word == Word::REMOVED => {
                        at = self.after(at);
                        continue;
                    }
                    (Some(key), Part::Keys) => load::key(py, key)?,
                    (Some(key), Part::Pairs) => {
                        PyTuple::new(py, [load::key(py, key)?, value()?])?.into_any()
                    }
                    _ => value()?,
                };
                return Ok(Some((item, self.after(at))));
            }
            Ok(None)
        })?;
        self.next.store(found.as_ref().map_or(ENDED, |found| found.1), Relaxed);
        Ok(found.map(|found| found.0))
    }
}
