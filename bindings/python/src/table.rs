//! Reading a table that SQL made.

use crate::document::Document;
use crate::failure::{Outcome, raise};
use perdure::doc::Value;
use perdure::table::Row;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyString};
use std::sync::Arc;

const ROWS_PER_PAGE: usize = 256;

/// A rowid and values. Making a list could start Python's collector, so none is made under a lock.
type Cells<'py> = (i64, Vec<Bound<'py, PyAny>>);

#[pyclass(frozen, module = "perdure._native")]
pub struct Table {
    pub document: Arc<Document>,
    pub table: perdure::table::Table,
}

fn cells<'py>(py: Python<'py>, row: Row<'_>) -> perdure::Result<Cells<'py>> {
    let object = |value| match value {
        Value::Int(number) => PyInt::new(py, number).into_any(),
        Value::Float(number) => PyFloat::new(py, number).into_any(),
        Value::Str(text) => PyString::new(py, text).into_any(),
        Value::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
        _ => py.None().into_bound(py),
    };
    Ok((row.rowid(), row.values().map(|it| it.map(object)).collect::<Result<_, _>>()?))
}

fn key_value<'a>(part: &'a Bound<'_, PyAny>) -> Outcome<Value<'a>> {
    Ok(if let Ok(text) = part.cast::<PyString>() {
        Value::Str(text.to_str()?)
    } else if let Ok(bytes) = part.cast::<PyBytes>() {
        Value::Bytes(bytes.as_bytes())
    } else if let Ok(number) =
        part.extract().map(Value::Int).or_else(|_| part.extract().map(Value::Float))
    {
        number
    } else {
        return Err(raise("TypeMismatch", "a table's key is made of numbers, str and bytes").into());
    })
}

#[pymethods]
impl Table {
    #[getter]
    fn root(&self) -> String {
        self.document.id.to_string()
    }

    fn columns(&self, py: Python<'_>) -> Outcome<Vec<String>> {
        self.document
            .read(py, |tx| Ok(self.table.columns(tx)?.into_iter().map(String::from).collect()))
    }

    fn length(&self, py: Python<'_>) -> Outcome<usize> {
        self.document.read(py, |tx| self.table.len(tx))
    }

    fn nth<'py>(&self, py: Python<'py>, position: usize) -> Outcome<Option<Cells<'py>>> {
        self.document
            .read(py, |tx| self.table.nth(tx, position)?.map(|row| cells(py, row)).transpose())
    }

    fn find<'py>(
        &self,
        py: Python<'py>,
        key: Vec<Bound<'py, PyAny>>,
    ) -> Outcome<Option<Cells<'py>>> {
        let key = key.iter().map(key_value).collect::<Outcome<Vec<_>>>()?;
        self.document
            .read(py, |tx| self.table.find(tx, &key)?.map(|row| cells(py, row)).transpose())
    }

    /// The first few rows from a rowid on, or back from it.
    fn page<'py>(&self, py: Python<'py>, from: i64, is_reverse: bool) -> Outcome<Vec<Cells<'py>>> {
        self.document.read(py, |tx| {
            let mut rows =
                self.table.range(tx, if is_reverse { i64::MIN..=from } else { from..=i64::MAX })?;
            let rows =
                std::iter::from_fn(|| if is_reverse { rows.next_back() } else { rows.next() });
            rows.take(ROWS_PER_PAGE).map(|row| cells(py, row?)).collect()
        })
    }
}
