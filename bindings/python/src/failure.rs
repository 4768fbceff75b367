//! Errors of the store and of Python, as one type.

use crate::{hooks, waiting};
use perdure::ErrorKind;
use pyo3::prelude::*;

pub enum Failure {
    Store(perdure::Error),
    Python(PyErr),
}

pub type Outcome<T> = Result<T, Failure>;

impl From<perdure::Error> for Failure {
    fn from(error: perdure::Error) -> Self {
        Self::Store(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    #[cold]
    fn from(failure: Failure) -> Self {
        match (waiting::take_interruption(), failure) {
            (Some(error), _) | (None, Failure::Python(error)) => error,
            (None, Failure::Store(error)) => {
                raise(&format!("{:?}", error.kind()), &error.to_string())
            }
        }
    }
}

/// To a view, an object that is not found is one that has gone.
#[cold]
pub fn gone(error: perdure::Error) -> perdure::Error {
    match error.kind() {
        ErrorKind::NotFound => perdure::Error::new(ErrorKind::Stale, error.to_string()),
        _ => error,
    }
}

/// The exception for a kind of error, as `perdure._errors` lists them.
#[cold]
pub fn raise(kind: &str, message: &str) -> PyErr {
    Python::attach(|py| {
        let made = hooks::make_error(py).and_then(|make| make.call1((kind, message)));
        made.map_or_else(|error| error, PyErr::from_value)
    })
}
