//! Managing security contexts.

use crate::failure::Outcome;
use crate::source::{Shared, Source};
use perdure::security::{self, Grant};
use pyo3::prelude::*;
use std::sync::Arc;

/// Each object's ID and name, and the rights on it.
type Grants = Vec<(String, Option<String>, String)>;

#[pyclass(frozen, module = "perdure._native")]
pub struct Contexts(Arc<Shared>);

fn listed(grants: Vec<Grant>) -> Grants {
    let parts = |it: Grant| (format!("id:{}", it.object), it.name, it.rights.to_string());
    grants.into_iter().map(parts).collect()
}

impl Contexts {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        act: impl FnOnce(security::Contexts<'_>) -> perdure::Result<T> + Send,
    ) -> Outcome<T> {
        self.0.apart(py, "manage contexts", |store| act(store.contexts()))
    }
}

#[pymethods]
impl Contexts {
    #[new]
    fn new(source: &Source) -> Self {
        Self(source.0.clone())
    }

    fn create(&self, py: Python<'_>, context: &str) -> Outcome<()> {
        self.with(py, |it| it.create(context))
    }

    fn remove(&self, py: Python<'_>, context: &str) -> Outcome<()> {
        self.with(py, |it| it.remove(context))
    }

    fn allow(&self, py: Python<'_>, context: &str, user: u32) -> Outcome<()> {
        self.with(py, |it| it.allow(context, user))
    }

    fn deny(&self, py: Python<'_>, context: &str, user: u32) -> Outcome<()> {
        self.with(py, |it| it.deny(context, user))
    }

    fn grant(&self, py: Python<'_>, context: &str, name: &str, rights: &str) -> Outcome<()> {
        self.with(py, |it| it.grant(context, name, rights.parse()?))
    }

    fn revoke(&self, py: Python<'_>, context: &str, name: &str) -> Outcome<()> {
        self.with(py, |it| it.revoke(context, name))
    }

    fn mask(&self, py: Python<'_>, context: &str, name: &str, rights: &str) -> Outcome<()> {
        self.with(py, |it| it.mask(context, name, rights.parse()?))
    }

    fn set_default(&self, py: Python<'_>, name: &str, rights: &str) -> Outcome<()> {
        self.with(py, |it| it.set_default(name, rights.parse()?))
    }

    fn names(&self, py: Python<'_>) -> Outcome<Vec<String>> {
        self.with(py, |it| it.list())
    }

    /// Its users, grants and masks.
    fn show(&self, py: Python<'_>, context: &str) -> Outcome<(Vec<u32>, Grants, Grants)> {
        let report = self.with(py, |it| it.show(context))?;
        Ok((report.users, listed(report.grants), listed(report.masks)))
    }

    fn defaults(&self, py: Python<'_>) -> Outcome<Grants> {
        self.with(py, |it| it.defaults()).map(listed)
    }
}
