//! `perdure._native`: what the Python package must do quickly, or with the engine.
//!
//! The package's own modules add the methods that can be made of these, and say how values that are
//! not plain JSON are taken apart and put together again ([`hooks`]).

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod buffer;
mod contexts;
mod document;
mod exclusive;
mod failure;
mod gate;
mod hooks;
mod iterator;
mod key;
mod kv;
mod list;
mod load;
mod map;
mod names;
mod remote;
mod route;
mod save;
mod source;
mod stream;
mod table;
mod transaction;
mod typed;
mod view;
mod waiting;

// This module is SQLite's extension too, so the wheel needs no second library.
pub use perdure_sql::sqlite3_extension_init;

use pyo3::prelude::*;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// None of our mutexes is held while Python code runs, except a transaction's own.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyfunction]
fn run_command(py: Python<'_>, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| perdure_cli::run(launcher, arguments))
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    perdure_remote::enable();
    module.add("version", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<buffer::Buffer>()?;
    module.add_class::<contexts::Contexts>()?;
    module.add_class::<gate::Gate>()?;
    module.add_class::<gate::Service>()?;
    module.add_class::<iterator::Iterator>()?;
    module.add_class::<kv::Kv>()?;
    module.add_class::<list::List>()?;
    module.add_class::<map::Map>()?;
    module.add_class::<map::Set>()?;
    module.add_class::<source::Source>()?;
    module.add_class::<stream::Reader>()?;
    module.add_class::<stream::Writer>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<transaction::Open>()?;
    module.add_class::<typed::Place>()?;
    module.add_class::<view::View>()?;
    module.add_function(wrap_pyfunction!(gate::follow, module)?)?;
    module.add_function(wrap_pyfunction!(remote::prepare_remote, module)?)?;
    module.add_function(wrap_pyfunction!(remote::prune, module)?)?;
    module.add_function(wrap_pyfunction!(remote::pull, module)?)?;
    module.add_function(wrap_pyfunction!(remote::push, module)?)?;
    module.add_function(wrap_pyfunction!(remote::versions, module)?)?;
    module.add_function(wrap_pyfunction!(stream::create_stream, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(transaction::forget_transactions, module)?)
}
