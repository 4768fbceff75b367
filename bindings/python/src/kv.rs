//! Reading a key-value store.

use crate::document::Document;
use crate::failure::Outcome;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

const KEYS_PER_PAGE: usize = 256;

#[pyclass(frozen, module = "perdure._native")]
pub struct Kv {
    pub document: Arc<Document>,
    pub kv: perdure::kv::Kv,
}

#[pymethods]
impl Kv {
    #[getter]
    fn root(&self) -> String {
        self.document.id.to_string()
    }

    fn length(&self, py: Python<'_>) -> Outcome<usize> {
        self.document.read(py, |tx| self.kv.len(tx))
    }

    fn has(&self, py: Python<'_>, key: &[u8]) -> Outcome<bool> {
        self.document.read(py, |tx| self.kv.contains_key(tx, key))
    }

    fn get<'py>(&self, py: Python<'py>, key: &[u8]) -> Outcome<Option<Bound<'py, PyBytes>>> {
        self.document.read(py, |tx| Ok(self.kv.get(tx, key)?.map(|value| PyBytes::new(py, value))))
    }

    /// The first few keys from `start` on, and before `stop`.
    fn keys<'py>(
        &self,
        py: Python<'py>,
        start: &[u8],
        stop: Option<&[u8]>,
    ) -> Outcome<Vec<Bound<'py, PyBytes>>> {
        self.document.read(py, |tx| {
            let entries = self.kv.scan(tx, (Included(start), stop.map_or(Unbounded, Excluded)))?;
            entries.take(KEYS_PER_PAGE).map(|entry| Ok(PyBytes::new(py, entry?.key()))).collect()
        })
    }
}
