//! Pushing and pulling.

use crate::failure::Outcome;
use crate::source::Source;
use perdure_remote::{PullOptions, PushOptions, Remote, Transfer};
use pyo3::prelude::*;
use std::{ffi::OsString, time::SystemTime};

fn figures(Transfer { version, requests, bytes, .. }: Transfer) -> (u64, u64, u64) {
    (version, requests, bytes)
}

#[pyfunction]
pub fn push(
    py: Python<'_>,
    source: &Source,
    name: &str,
    url: &str,
    force: bool,
) -> Outcome<(u64, u64, u64)> {
    let options = PushOptions::new().force(force);
    source.0.apart(py, "push", |store| Remote::new(url)?.push(store, name, options)).map(figures)
}

#[pyfunction]
pub fn pull(
    py: Python<'_>,
    source: &Source,
    url: &str,
    name: &str,
    lazy: bool,
    force: bool,
    version: Option<u64>,
) -> Outcome<(u64, u64, u64)> {
    let options = PullOptions::new().lazy(lazy).force(force).version(version);
    source.0.apart(py, "pull", |store| Remote::new(url)?.pull(store, name, options)).map(figures)
}

#[pyfunction]
pub fn versions(py: Python<'_>, url: &str) -> Outcome<Vec<(u64, SystemTime, String, u64)>> {
    let versions = py.detach(|| Remote::new(url)?.versions())?;
    Ok(versions.into_iter().map(|it| (it.number, it.time, it.name, it.bytes)).collect())
}

#[pyfunction]
pub fn prune(py: Python<'_>, url: &str, keep: u64) -> Outcome<u64> {
    Ok(py.detach(|| Remote::new(url)?.prune(keep))?)
}

/// Gives the path of a store that holds the version lazily, and its number and content.
#[pyfunction]
pub fn prepare_remote(
    py: Python<'_>,
    url: &str,
    version: Option<u64>,
) -> Outcome<(OsString, u64, String)> {
    let (path, version, content) = py.detach(|| Remote::new(url)?.prepare(version))?;
    Ok((path.into(), version, content))
}
